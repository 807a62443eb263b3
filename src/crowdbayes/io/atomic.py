"""Files that appear whole or not at all, and never in place of a campaign or an input."""

import os
import re
import secrets
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from crowdbayes._errors import InputError

PathLike = str | os.PathLike[str]
PRIVATE = 0o600
raw_csv = ContextVar("raw_csv", default=False)  # whether a CSV file keeps what a spreadsheet would run
_LOG = re.compile(r"(?<=.)-(wal|shm|journal)$")  # what SQLite keeps beside a database
_inputs: set[tuple[int, ...]] = set()


def note_input(path: PathLike) -> None:
    """From now on no result replaces this file, by whatever name, for as long as it stays the same."""
    if identity := _identity(Path(path)):
        _inputs.add(identity)


@contextmanager
def own_inputs() -> Iterator[None]:
    """For one command, whose result may replace what another has read."""
    _inputs.clear()
    try:
        yield
    finally:
        _inputs.clear()


def check_destination(path: PathLike) -> None:
    """Finds the usual mistakes before long work starts, and not after it."""
    file = Path(path)
    if file.is_dir():
        raise InputError(f"{path} is a folder; name a file")
    if not file.parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {file.parent} does not exist")
    if _identity(file) in _inputs:
        raise InputError(f"{path} is also an input; choose another name")
    if file.is_file() and not os.access(file, os.R_OK | os.W_OK):
        raise InputError(f"{path} is protected; choose another name, or change its permissions")
    if _is_database(file) or _is_database(file.with_name(_LOG.sub("", file.name))):
        raise InputError(f"{path} belongs to a campaign or another database; choose another name")


def make_folder(folder: PathLike) -> None:
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from error


def draft_of(target: Path) -> Path:
    return target.with_name(f".{target.name}.{secrets.token_hex(4)}.partial")


def inherit_permissions(draft: Path, target: Path) -> None:
    """Those of the file or folder that it will replace, if there is one, so that no more people can read it."""
    if not target.exists():
        return
    old = target.stat()
    mode = stat.S_IMODE(old.st_mode)
    if hasattr(os, "chown"):
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):
                os.chown(draft, owner, group)
    if draft.stat().st_gid != old.st_gid:
        mode &= ~stat.S_IRWXG
    if stat.S_IMODE(draft.stat().st_mode) != mode:
        draft.chmod(mode)


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    check_destination(path)
    target = Path(path).resolve()
    partial = draft_of(target)
    try:
        if Path(path).exists() and not Path(path).is_file():  # a pipe or a device is written to, never replaced
            with Path(path).open("wb") as file:
                yield file
            return
        try:
            partial.touch(PRIVATE if target.exists() else 0o666, exist_ok=False)
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            inherit_permissions(partial, target)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write {path}: {os.strerror(error.errno) if error.errno else error}") from error


def _identity(file: Path) -> tuple[int, ...] | None:
    if not file.is_file():
        return None
    found = file.stat()
    return found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns


def _is_database(file: Path) -> bool:
    """It asks SQLite, since closing a file in any other way would drop this process's locks on an open campaign."""
    if not file.is_file():
        return False
    import sqlite3

    try:
        with closing(sqlite3.connect(f"{file.resolve().as_uri()}?immutable=1", uri=True)) as db:
            return bool(db.execute("PRAGMA page_count").fetchone()[0])
    except sqlite3.Error as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_CORRUPT  # what is left of one may still be saved
