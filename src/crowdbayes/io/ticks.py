"""Cells that hold several ticks: as a list, one a line, or with a sign between them."""

import ast
import re
from collections.abc import Mapping
from typing import Any

import orjson
import pandas as pd
import pyarrow as pa

from crowdbayes.data.numerals import NUMERAL
from crowdbayes.io.cells import may_hold
from crowdbayes.io.tables.table import cell_text

LINES, SIGNS = r"[\r\n]+", (r"[;|]", ",")
SAMPLE, MOST = 5_000, 1_000  # cells that are looked at, and ticks: more are words of free text
Ticks = tuple[str, ...]


def as_ticks(labels: "pd.Series[Any]") -> "pd.Series[Any] | None":
    """Each cell of a table as a tuple, and an empty one as it is; or None, if they are single labels."""
    if not may_hold(pa.array(labels, pa.large_string()), b"[", b"\n", b"\r", b";", b"|", b","):
        return None
    codes, distinct = pd.factorize(labels)
    cells = [cell for cell in distinct[:SAMPLE] if cell]
    if _are_lists(cells):
        split = {cell: (cell,) if (own := _listed(cell)) is None else own for cell in distinct}
    else:
        signs = [sign for sign in SIGNS if sign != "," or not any(re.fullmatch(NUMERAL, cell) for cell in cells)]
        if not (sign := next((one for one in (LINES, *signs) if are_joined(cells, one, usual=one == LINES)), None)):
            return None
        split = {cell: parted(cell, sign) for cell in distinct}
    return pd.Series([cell and split[cell] for cell in distinct], dtype=object).take(codes).set_axis(labels.index)


def parted(cell: str, sign: str) -> Ticks:
    return tuple(word for part in re.split(sign, cell) if (word := part.strip()))


def are_joined(cells: list[str], sign: str, usual: bool) -> bool:
    """A label may have the sign in it. Ticks also come alone, and in another order.

    usual says that the format is known to join ticks so. One of those two signs is then enough.
    """
    split = [parted(cell, sign) for cell in cells]
    several = {one for one in split if len(one) > 1}
    words, alone = {word for one in several for word in one}, {one[0] for one in split if len(one) == 1}
    if not several or len(words) > MOST:
        return False
    turned = len({frozenset(one) for one in several}) < len(several)
    return (turned or 2 * len(words & alone) > len(words)) if usual else turned and bool(words & alone)


def _are_lists(cells: list[str]) -> bool:
    """Not where each has the same count of numbers, as ranges and positions do, or where each ranks the same words."""
    lists: Mapping[str, Ticks] = {cell: own for cell in cells if (own := _listed(cell)) is not None}
    words, sizes = {word for one in lists.values() for word in one}, set(map(len, lists.values()))
    if 2 * len(lists) < len(cells) or not lists or len(words) > MOST:
        return False
    ranked = len(set(lists.values())) > 1 and sizes == {len(words)}
    return not ranked and not (len(sizes) == 1 and sizes != {1} and all(re.fullmatch(NUMERAL, x) for x in words))


def _listed(cell: str) -> Ticks | None:
    """From JSON, or from what pandas writes of a list."""
    if not (cell.startswith("[") and cell.endswith("]")):
        return None
    try:
        items = orjson.loads(cell)
    except orjson.JSONDecodeError:
        try:
            items = ast.literal_eval(re.sub(r"(?<=')\s+(?=')", ",", cell))  # NumPy's has no commas
        except (ValueError, SyntaxError, RecursionError, MemoryError):
            return None
    if not isinstance(items, list) or any(isinstance(item, list | dict | tuple | set) for item in items):
        return None
    return tuple(word for item in items if (word := cell_text(item).strip()))
