"""What every command shares: groups of options, and how messages, warnings and errors reach the user."""

import dataclasses
import functools
import inspect
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import typer

from crowdbayes._errors import CrowdWarning, InputError
from crowdbayes.kernels.progress import shown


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
            for name, group in groups.items():
                arguments[name] = group(**{key: arguments.pop(key) for key in inspect.signature(group).parameters})
            function(**arguments)

    flat = [entry.replace(kind=entry.KEYWORD_ONLY) for entry in parameters]
    vars(run)["__signature__"] = inspect.Signature(flat)
    run.__annotations__ = {entry.name: entry.annotation for entry in flat}
    return run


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
