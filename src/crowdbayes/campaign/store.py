"""A campaign's SQLite file: its schema, its transactions and its errors."""

import json
import os
import secrets
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from crowdbayes._errors import InputError
from crowdbayes.io.atomic import PathLike, check_destination

APPLICATION = 0x43426179  # "CBay"
VERSION = 1
PATIENCE = 120.0  # seconds to wait for another process

SCHEMA = f"""
PRAGMA application_id = {APPLICATION};
PRAGMA user_version = {VERSION};
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);  -- JSON
CREATE TABLE model (generation INTEGER PRIMARY KEY, file BLOB NOT NULL);
CREATE TABLE workers (worker TEXT PRIMARY KEY, attributes TEXT NOT NULL) WITHOUT ROWID;  -- JSON
CREATE TABLE answers (
    task TEXT NOT NULL,
    arrival INTEGER NOT NULL,
    worker TEXT NOT NULL,
    label TEXT NOT NULL,
    answer_id TEXT,
    PRIMARY KEY (task, arrival)
) WITHOUT ROWID;
CREATE TABLE tasks (
    task TEXT PRIMARY KEY,
    status INTEGER NOT NULL,  -- 0 open, 1 retired, 2 needs an expert
    answers_used INTEGER NOT NULL,
    probas BLOB NOT NULL,  -- little-endian doubles, one for each class
    prior BLOB,  -- likewise, where the task has its own
    verdict TEXT
) WITHOUT ROWID;
"""


class Store:
    def __init__(self, path: PathLike) -> None:
        self.path = path
        if not Path(path).is_file():
            raise InputError(f"{path}: no such campaign; start one with Campaign.create or campaign init")
        with self._reporting():
            uri = Path(path).resolve().as_uri() + "?mode=rw"
            self.db = sqlite3.connect(uri, timeout=PATIENCE, uri=True, isolation_level=None)
        try:
            with self.transaction():
                [(application, version)] = self.db.execute("SELECT * FROM pragma_application_id, pragma_user_version")
            if application != APPLICATION:
                raise InputError(f"{path} is not a crowdbayes campaign")
            if version > VERSION:
                raise InputError(
                    f"{path} has format version {version}, and this release reads up to {VERSION}; upgrade"
                )
        except InputError:
            self.db.close()
            raise
        self.db.executescript("PRAGMA synchronous = EXTRA; PRAGMA cache_size = -65536; PRAGMA trusted_schema = OFF")

    @staticmethod
    def create(path: PathLike, fill: Callable[["Store"], None]) -> None:
        """The file appears complete or not at all, and never replaces another."""
        check_destination(path)
        if Path(path).exists():
            raise InputError(f"{path} exists already; open it, or choose another name")
        draft = Path(path).with_name(f".{Path(path).name}.{secrets.token_hex(4)}.partial")
        try:
            db = sqlite3.connect(draft)
            db.executescript(f"BEGIN; {SCHEMA} COMMIT;")
            db.close()
            store = Store(draft)
            store.path = path
            try:
                with store.transaction(write=True):
                    fill(store)
            finally:
                store.db.close()
            os.close(os.open(path, os.O_CREAT | os.O_EXCL))  # claims the name, in case of a race
            draft.replace(path)
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"cannot create {path}: {error}") from error
        finally:
            draft.unlink(missing_ok=True)

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[None]:
        if self.db.in_transaction:  # part of a larger change, which commits or rolls back as a whole
            yield
            return
        with self._reporting():
            self.db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            try:
                yield
                self.db.execute("COMMIT")
            finally:
                if self.db.in_transaction:
                    self.db.execute("ROLLBACK")

    def setting(self, name: str) -> Any:
        return json.loads(self.db.execute("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()[0])

    def set(self, **values: Any) -> None:
        self.db.executemany(
            "REPLACE INTO settings VALUES (?, ?)", [(name, json.dumps(x)) for name, x in values.items()]
        )

    def select(self, table: str, columns: Sequence[str], keys: Iterable[str] | None = None) -> pd.DataFrame:
        """All of a table's rows, or those whose first column is among keys, which costs no more than finding them."""
        query = f"SELECT {', '.join(columns)} FROM {table}"
        if keys is None:
            rows = self.db.execute(query)
        else:
            rows = self.db.execute(
                f"{query} WHERE {columns[0]} IN (SELECT value FROM json_each(?))", (json.dumps(list(keys)),)
            )
        return pd.DataFrame(rows.fetchall(), columns=list(columns), dtype=object)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            name = getattr(error, "sqlite_errorname", "")
            if name == "SQLITE_NOTADB":
                raise InputError(f"{self.path} is not a crowdbayes campaign") from error
            remedies = {
                "SQLITE_FULL": "free some disk space and try again",
                "SQLITE_IOERR": "check that the disk has space, and try again",
                "SQLITE_BUSY": "another process has held it for too long; try again",
                "SQLITE_READONLY": "make it and its folder writable",
                "SQLITE_CORRUPT": "restore it from a copy",
            }
            remedy = next((f"; {advice}" for prefix, advice in remedies.items() if name.startswith(prefix)), "")
            raise InputError(f"{self.path}: {error}. Nothing was changed{remedy}") from error
