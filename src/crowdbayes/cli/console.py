"""What every command shares: groups of options, and how messages, warnings and errors reach the user."""

import sys
import warnings
from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, get_type_hints

import typer
from typer.core import TyperCommand

from crowdbayes._errors import CrowdWarning, InputError, printable
from crowdbayes.cli.companions import check_companions
from crowdbayes.cli.options import GROUPS
from crowdbayes.io.atomic import note_input, own_inputs, raw_csv
from crowdbayes.io.endings import (
    JSON,
    JSON_LINES,
    MODEL,
    PAGE,
    PICTURE,
    TABLE,
    TAGS,
    WORKBOOKS,
    check_written,
    holds_parquet,
    suffix,
    without_sheet,
)
from crowdbayes.kernels.progress import shown

# What each parameter that names a file to write will hold: by command and name, by name, or else a table.
RESULTS = {
    "output": TABLE,
    "labels": TABLE,
    "save_model": MODEL,
    "checkpoint": MODEL,
    "plot": PICTURE,
    "coco_out": JSON,
    "conll_out": TAGS,
    "jsonl_out": JSON_LINES,
}
RESULTS |= {"report output": PAGE, "certify output": JSON}
PATHS = (Path, Path | None, list[Path], list[Path] | None)


def say(message: object) -> None:
    print(printable(str(message)), file=sys.stderr)


class Command(TyperCommand):
    """Takes a dataclass of options as one parameter, and runs with the command's manners."""

    def __init__(self, *, params: list[Any], **settings: Any) -> None:
        self.groups = {entry.name: _group(entry.name) for entry in params if entry.name in GROUPS}
        shared = [entry for group in self.groups.values() for entry in group.params]
        if any(entry.name.endswith("_out") or ".csv" in (getattr(entry, "help", None) or "") for entry in params):
            shared += _group("writing").params
            self.groups["writing"] = _group("writing")
        super().__init__(params=[entry for entry in params if entry.name not in GROUPS] + shared, **settings)

    def invoke(self, ctx: Any) -> Any:
        with _manners(), own_inputs():
            hints = ChainMap(*map(get_type_hints, [self.callback, *map(GROUPS.get, self.groups)]))
            given = {name: x if isinstance(x, list | tuple) else [x] for name, x in ctx.params.items() if x}
            paths = [(name, Path(x)) for name, own in given.items() if hints[name] in PATHS for x in own]
            _check_files(str(self.name), paths)
            self._check_flags(ctx, [path for name, path in paths if name not in RESULTS])
            for name, group in self.groups.items():
                ctx.params[name] = group.callback(**{entry.name: ctx.params.pop(entry.name) for entry in group.params})
            writing = ctx.params.pop("writing", None)
            token = raw_csv.set(bool(writing and writing.raw_csv))
            try:
                return super().invoke(ctx)
            finally:
                raw_csv.reset(token)

    def _check_flags(self, ctx: Any, paths: list[Path]) -> None:
        flags = {
            str(entry.name): entry.opts[0] if entry.opts[0].startswith("-") else f"a file of {entry.name}"
            for entry in self.params
        }
        given = [name for name in flags if ctx.get_parameter_source(name).name == "COMMANDLINE"]
        check_companions(str(self.name), [name for name in given if ctx.params[name] not in (None, (), [])], flags)
        if "sheet" in given and not any(suffix(without_sheet(path)[0]) in (*WORKBOOKS, ".zip") for path in paths):
            raise InputError("--sheet does nothing without a workbook; leave it out")


@cache
def _group(name: str) -> Any:
    """A dataclass as a command, whose options are its fields and whose callback makes one."""
    app = typer.Typer(add_completion=False)
    app.command()(GROUPS[name])
    return typer.main.get_command(app)


def _check_files(command: str, paths: list[tuple[str, Path]]) -> None:
    """Finds at once a result that has nowhere to go, or that would replace an input, a campaign or another result."""
    results = {name: path for name, path in paths if name in RESULTS or name.endswith("_out")}
    for name, path in paths:
        if name not in results:
            note_input(without_sheet(path)[0])
    for name, path in results.items():
        for other, own in paths:
            if other != name and without_sheet(own)[0].resolve() == path.resolve() and not path.is_char_device():
                clash = "named for two results" if other in results else "also an input"
                raise InputError(f"{path} is {clash}; choose another name")
        if not (name == "output" and path.is_dir() and _on_dask(paths)):
            check_written(path, RESULTS.get(f"{command} {name}", RESULTS.get(name, TABLE)))


def _on_dask(paths: list[tuple[str, Path]]) -> bool:
    """Then the result may be a folder."""
    return any(name == "answers" and holds_parquet(path) for name, path in paths)


@contextmanager
def _manners() -> Iterator[None]:
    """Shows progress, gives each warning once on a line of its own, and turns bad input into one line and exit 2."""
    said: set[str] = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in said:
            said.add(str(message))
            say(f"warning: {message}")

    token = shown.set(True)
    try:
        with warnings.catch_warnings(action="always", category=CrowdWarning):
            warnings.showwarning = show
            yield
    except BrokenPipeError:
        raise  # as when the output goes to head; Typer ends quietly
    except (InputError, ModuleNotFoundError, OSError, MemoryError) as error:
        say("error: " + " ".join((str(error) or "out of memory").splitlines()))
        raise typer.Exit(2) from error
    finally:
        shown.reset(token)
