"""A campaign's SQLite file: how it is opened and made, its transactions and its errors."""

import json
import os
import secrets
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import orjson

from crowdbayes._errors import InputError, warn
from crowdbayes.campaign.schema import APPLICATION, VERSION, migrate
from crowdbayes.io.atomic import PRIVATE, PathLike, check_destination, draft_of

PATIENCE = 120.0  # seconds to wait for another process
ROWS = 64  # to one INSERT
AMONG = "IN (SELECT value FROM json_each(?))"  # takes the result of `keys`
_REMEDIES = {
    "SQLITE_FULL": "free some disk space and try again",
    "SQLITE_IOERR": "check that the disk has space, and try again",
    "SQLITE_BUSY": "another process has held it for too long; try again",
    "SQLITE_READONLY": "make it and its folder writable",
    "SQLITE_CORRUPT": "it is truncated or damaged, so restore it from a copy",
}


class StoreError(InputError):
    """The file is at fault, and not what was to go into it."""


class Store:
    """One connection, which threads take in turn."""

    def __init__(self, path: PathLike) -> None:
        self.path, self._lock, file = path, threading.RLock(), Path(path).resolve()
        self.durable = True  # whether any change waits for the disk
        self._syncs = True
        if not file.is_file():
            raise InputError(f"{path}: no such campaign; start one with Campaign.create or campaign init")
        writable = os.access(file, os.W_OK) and os.access(file.parent, os.W_OK)
        logged = any(_beside(file, ending).exists() for ending in ("-wal", "-journal"))
        with self._reporting():
            self.db = _connect(file.as_uri() + ("?mode=rw" if writable or logged else "?immutable=1"))
            try:
                self._prepare(self._version(file), writable)
            except BaseException:
                self.db.close()
                raise

    @staticmethod
    def create(path: PathLike, fill: Callable[["Store"], None]) -> None:
        """The file appears complete or not at all, never replaces another, and is for its owner's eyes alone."""
        if Path(path).is_file():
            raise InputError(f"{path} exists already; open it, or choose another name")
        check_destination(path)
        draft = draft_of(Path(path))
        try:
            draft.touch(PRIVATE, exist_ok=False)  # SQLite gives its logs the same permissions
            with closing(sqlite3.connect(draft, isolation_level=None)) as db:
                db.execute("BEGIN")
                migrate(db)
                db.execute("COMMIT")
            with closing(Store(draft)) as store:
                store.path = path
                with store.transaction(write=True):
                    fill(store)
                store.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # unlike closing, it reports a full disk
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, PRIVATE))  # claims the name, in case of a race
            _set_log_aside(Path(path))
            draft.replace(path)
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"cannot create {path}: {error}") from error
        finally:
            for ending in ("", "-wal", "-shm"):
                _beside(draft, ending).unlink(missing_ok=True)

    @contextmanager
    def transaction(self, write: bool = False, durable: bool = True) -> Iterator[bool]:
        """Yields whether it is the outermost one. An inner one commits or rolls back with that.

        A change that is not durable survives a killed process, but may be lost in a power cut.
        """
        with self._lock, self._reporting():
            if self.db.in_transaction:
                yield False
                return
            if write and self._syncs != (durable and self.durable):
                self._syncs = not self._syncs
                self.db.execute(f"PRAGMA synchronous = {'FULL' if self._syncs else 'NORMAL'}")
            self.db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            try:
                yield True
                self.db.execute("COMMIT")
            finally:
                if self.db.in_transaction:
                    self.db.execute("ROLLBACK")

    def joined(self) -> bool:
        """Whether this thread is inside a transaction."""
        with self._lock:
            return self.db.in_transaction

    def setting(self, name: str) -> Any:
        return json.loads(self.db.execute("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()[0])

    def set(self, **values: Any) -> None:
        self.db.executemany(
            "REPLACE INTO settings VALUES (?, ?)", [(name, json.dumps(x)) for name, x in values.items()]
        )

    def close(self) -> None:
        with self._lock:
            self.db.close()

    def _version(self, file: Path) -> int:
        """Checks that the file is a whole campaign that this release can read."""
        pragmas = "pragma_application_id, pragma_user_version, pragma_page_size, pragma_page_count"
        self.db.execute("BEGIN")  # so that no other process changes the sizes meanwhile
        [(application, version, page, n_pages)] = self.db.execute(f"SELECT * FROM {pragmas}")
        log = _beside(file, "-wal")
        logged, size = log.stat().st_size if log.exists() else 0, file.stat().st_size
        if application != APPLICATION:
            raise InputError(f"{self.path} is not a crowdbayes campaign")
        if version > VERSION:
            raise InputError(
                f"{self.path} has format version {version}, and this release reads up to {VERSION}; upgrade"
            )
        # SQLite reads what a file lacks as zeros. Only a log can make up for it, as after a full disk.
        if size + logged < page * n_pages or (size % page and not self._intact()):
            raise InputError(f"{self.path} is truncated; restore it from a copy, with its -wal file if it had one")
        self.db.execute("COMMIT")
        return int(version)

    def _intact(self) -> bool:
        return bool(self.db.execute("PRAGMA quick_check(1)").fetchone() == ("ok",))

    def _prepare(self, version: int, writable: bool) -> None:
        if writable:
            self.db.execute("PRAGMA journal_mode = WAL")
        elif version < VERSION:  # it is read from a migrated copy
            with closing(self.db) as original:
                self.db = _connect("file:?mode=rwc")
                original.backup(self.db)
        for pragma in ("synchronous = FULL", "cache_size = -65536", "trusted_schema = OFF"):
            self.db.execute(f"PRAGMA {pragma}")
        self.db.execute(f"PRAGMA journal_size_limit = {64 << 20}")
        if version < VERSION:
            with self.transaction(write=True):
                migrate(self.db)
        self.db.execute(f"PRAGMA query_only = {int(not writable)}")

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            name = getattr(error, "sqlite_errorname", "")
            if name == "SQLITE_NOTADB":
                raise InputError(f"{self.path} is not a crowdbayes campaign") from error
            remedy = next((f"; {advice}" for prefix, advice in _REMEDIES.items() if name.startswith(prefix)), "")
            raise StoreError(f"{self.path}: {error}. Nothing was changed{remedy}") from error


def insert(db: sqlite3.Connection, command: str, rows: Sequence[tuple[Any, ...]]) -> None:
    """Many rows to a statement, which is quicker than executemany alone."""
    if rows:
        whole, row = len(rows) - len(rows) % ROWS, f"({', '.join('?' * len(rows[0]))})"
        if whole:
            groups = (tuple(chain.from_iterable(rows[at : at + ROWS])) for at in range(0, whole, ROWS))
            db.executemany(f"{command} VALUES {', '.join([row] * ROWS)}", groups)
        db.executemany(f"{command} VALUES {row}", rows[whole:])


def keys(names: Sequence[str]) -> str:
    return orjson.dumps(names).decode()


def _connect(uri: str) -> sqlite3.Connection:
    return sqlite3.connect(uri, timeout=PATIENCE, uri=True, isolation_level=None, check_same_thread=False)


def _beside(file: Path, ending: str) -> Path:
    return file.with_name(file.name + ending)


def _set_log_aside(file: Path) -> None:
    """SQLite would play the log of an earlier file of this name into the new one."""
    _beside(file, "-shm").unlink(missing_ok=True)
    if (log := _beside(file, "-wal")).exists() and log.stat().st_size:
        kept = log.replace(_beside(log, f".{secrets.token_hex(4)}"))
        warn(f"{log.name} was left by an earlier campaign of this name, and is now {kept.name}")
