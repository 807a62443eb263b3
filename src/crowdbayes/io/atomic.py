"""Files that appear whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from crowdbayes._errors import InputError

PathLike = str | os.PathLike[str]
raw_csv = ContextVar("raw_csv", default=False)  # whether a CSV file keeps what a spreadsheet would run


def check_destination(path: PathLike) -> None:
    """Finds the usual mistakes before long work starts, and not after it."""
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder; name a file")
    if not Path(path).parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {Path(path).parent} does not exist")


def make_folder(folder: PathLike) -> None:
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from error


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    check_destination(path)
    target = Path(path).resolve()
    partial = target.with_name(f".{target.name}.{secrets.token_hex(4)}.partial")
    try:
        if Path(path).exists() and not Path(path).is_file():  # a pipe or a device is written to, never replaced
            with Path(path).open("wb") as file:
                yield file
            return
        try:
            with partial.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write {path}: {os.strerror(error.errno) if error.errno else error}") from error
