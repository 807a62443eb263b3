"""Copies SQLite's log into the file beside the writer, which would otherwise stop to do so itself."""

import sqlite3
import threading
from collections.abc import Callable
from contextlib import closing, suppress

from crowdbayes.campaign.store import Store

EVERY, PAGES = 0.5, 8000  # seconds between copies; and the length at which the log should start again


def copy_log(store: Store, between_writes: Callable[[Callable[[], object]], object], stop: threading.Event) -> None:
    """A log starts again only if all of it has been copied, so the writer copies the little that is left."""
    between_writes(lambda: store.db.execute("PRAGMA wal_autocheckpoint = 0"))
    with closing(Store(store.path)) as own:
        while not stop.wait(EVERY):
            with suppress(sqlite3.Error):  # the writer meets the same fault, and reports it
                if _copy(own)[0] > PAGES and all(copied == pages for pages, copied in (_copy(own), _copy(own))):
                    between_writes(lambda: _copy(store))


def _copy(store: Store) -> tuple[int, int]:
    """The pages in the log, and those now copied: fewer, while a reader needs the file as it was."""
    [(_, pages, copied)] = store.db.execute("PRAGMA wal_checkpoint(PASSIVE)")
    return pages, copied
