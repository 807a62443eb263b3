"""What every command shares: groups of options, and how messages, warnings and errors reach the user."""

import dataclasses
import functools
import inspect
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer

from crowdbayes._errors import CrowdWarning, InputError
from crowdbayes.io.atomic import check_destination
from crowdbayes.kernels.progress import shown

RESULTS = ("output", "save_model", "plot", "checkpoint")  # the parameters that name a file to write, with those in _out
UNWRITTEN = (".xls", ".xlsm", ".ods", ".bz2")  # endings that are read; a result under one would not open again


def say(message: object) -> None:
    print(message, file=sys.stderr)


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Lets a command take a dataclass of options as one parameter, and runs it with the command's manners."""
    own = inspect.signature(function).parameters.values()
    groups: dict[str, Any] = {
        entry.name: entry.annotation for entry in own if dataclasses.is_dataclass(entry.annotation)
    }
    parameters = [entry for entry in own if entry.name not in groups]
    for group in groups.values():
        parameters += inspect.signature(group).parameters.values()

    @functools.wraps(function)
    def run(**arguments: Any) -> None:
        with _manners():
            _check_files({name: value for name, value in arguments.items() if isinstance(value, Path)})
            for name, group in groups.items():
                arguments[name] = group(**{key: arguments.pop(key) for key in inspect.signature(group).parameters})
            function(**arguments)

    flat = [entry.replace(kind=entry.KEYWORD_ONLY) for entry in parameters]
    vars(run)["__signature__"] = inspect.Signature(flat)
    run.__annotations__ = {entry.name: entry.annotation for entry in flat}
    return run


def _check_files(paths: dict[str, Path]) -> None:
    """Finds at once a result that has nowhere to go, or that would replace an input or another result."""
    results = [name for name in paths if name in RESULTS or name.endswith("_out")]
    for name in results:
        check_destination(path := paths[name])
        if path.suffix.lower() in UNWRITTEN:
            raise InputError(f"cannot write {path}: {path.suffix} files are only read; use .xlsx, .csv or .csv.gz")
        for other in paths.keys() - {name}:
            if paths[other].resolve() == path.resolve() and not path.is_char_device():
                clash = "named for two results" if other in results else "also an input"
                raise InputError(f"{path} is {clash}; choose another name")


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
