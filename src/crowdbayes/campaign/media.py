"""What an expert is shown of a task: its images, sounds, films and text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import orjson
import pandas as pd

from crowdbayes._errors import InputError, listed
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.store import AMONG, keys
from crowdbayes.data.books import fold, text
from crowdbayes.data.replies import is_missing

KINDS = "image", "audio", "video", "text"
Item = tuple[str, str]  # a kind, and an address, a file's name or the text itself
_COLUMN = re.compile(rf"({'|'.join(KINDS)})([ _-]?(url|path|file|\d+))?")


def kind_of(column: Any) -> str | None:
    """Image, image_url and image_2 all hold images."""
    found = _COLUMN.fullmatch(fold(column))
    return found[1] if found else None


def media_in(table: pd.DataFrame) -> dict[str, list[Item]]:
    """A cell may hold a list."""
    kinds = {name: kind for name in getattr(table, "columns", ()) if (kind := kind_of(name))}
    if not kinds:
        raise InputError(f"media must be a frame, indexed by task, with one of the columns {listed(KINDS)}")
    rows = table[list(kinds)].itertuples(name=None)
    return {text(task): items for task, *cells in rows if (items := items_of(zip(kinds.values(), cells, strict=True)))}


def items_of(cells: Iterable[tuple[str, Any]]) -> list[Item]:
    lists = ((kind, cell if isinstance(cell, list | tuple) else [cell]) for kind, cell in cells)
    return [(kind, text(value)) for kind, values in lists for value in values if not is_missing(value)]


def store_media(ledger: Ledger, media: Mapping[str, Sequence[Item]]) -> None:
    query = (
        "INSERT INTO media VALUES (?, ?) ON CONFLICT (task) DO UPDATE SET items = excluded.items "
        "WHERE items != excluded.items"
    )
    ledger.db.executemany(query, ((task, orjson.dumps(items).decode()) for task, items in media.items()))


def media_of(ledger: Ledger, tasks: Sequence[str]) -> dict[str, list[Item]]:
    found = ledger.db.execute(f"SELECT task, items FROM media WHERE task {AMONG}", (keys(tasks),))
    return {task: [(kind, value) for kind, value in orjson.loads(items)] for task, items in found}
