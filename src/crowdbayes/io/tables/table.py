"""A header, and the rows below it."""

import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdbayes._errors import InputError, quoted
from crowdbayes.data.books import text
from crowdbayes.data.columns import key, places_of
from crowdbayes.data.numerals import EXACT, doubtful
from crowdbayes.io.account import Account
from crowdbayes.io.tables.footer import DEPTH, TOTAL, footer

Batch = tuple[Any, list[Any]]  # row numbers, as a spreadsheet shows them, and an Arrow array of text for each column


class Table:
    header: list[str]
    comments = False  # whether a line that starts with # and does not fit the header is one
    nested = False  # whether a cell may hold a list or an object, which then comes as JSON, as it does in a CSV file
    ticks: str | None = None  # the column that may hold lists of words in any case

    def __init__(self, header: Sequence[Any], rows: Batch, account: Account) -> None:
        self.header, self._rows, self.account = [cell_text(name).strip() for name in header], rows, account

    def has(self, *names: str) -> bool:
        return set(map(key, names)) <= set(map(key, self.header))

    def batches(self, places: Sequence[int], ragged: bool = False, checked: bool = False) -> Iterator[Batch]:
        """The chosen columns. With ragged, a row may end early. checked also looks for faults in the others."""
        numbers, columns = self._rows
        self.account.rows += len(numbers)
        yield numbers, [self._as_text(columns[place], self.header[place]) for place in places]

    def frame(self, places: Sequence[int], ragged: bool = False) -> pd.DataFrame:
        """The chosen columns, trimmed, named by their place and indexed by row number. An empty cell is ""."""
        names, batches = [str(place) for place in places], self.batches(places, ragged, checked=True)
        parts = [pa.table([numbers, *columns], ["row", *names]) for numbers, columns in batches]
        whole = pa.concat_tables(parts).sort_by("row") if len(parts) > 1 else parts[0]
        columns = [self._tidy(whole[name]) for name in names]
        keep = np.ones(len(whole), bool)
        for reason, cells in (("blank", [""] * len(names)), ("repeated header", [self.header[at] for at in places])):
            same = keep.copy()
            for column, cell in zip(columns, cells, strict=True):
                if same.any():
                    same &= pc.equal(column, cell).to_numpy(zero_copy_only=False)
            self.account.drop(reason, same.sum())
            keep &= ~same
        ordered = [columns[at] for at in np.argsort(places)]
        totals = footer(ordered, np.flatnonzero(keep)[-DEPTH:].tolist())
        self.account.drop(TOTAL, len(totals))
        keep[totals] = False
        frame: pd.DataFrame = pa.table(columns, names).to_pandas().set_axis(list(places), axis=1)
        frame.index = pd.Index(whole["row"].to_numpy())
        return frame if keep.all() else frame[keep]

    def named(self, names: Sequence[str], ragged: bool = False) -> pd.DataFrame:
        """As frame, by name. A list or an object is JSON."""
        self.nested, places = True, places_of(self.header, names)
        cells = self.frame(sorted(set(places.values())), ragged)
        return pd.DataFrame({name: cells[place] for name, place in places.items()})

    def _tidy(self, column: Any) -> Any:
        return tidied(column)

    def _as_text(self, column: Any, name: str) -> Any:
        if isinstance(column, pd.Series) and (column.dtype.kind in "iuM" or isinstance(column.dtype, pd.StringDtype)):
            return pa.array(column).cast(pa.large_string()).fill_null("")
        inner = (x for value in column for x in (value if isinstance(value, list | np.ndarray) else [value]))
        if not self.nested and any(
            isinstance(x, list | dict | np.ndarray) for x in (inner if name == self.ticks else column)
        ):
            raise InputError(f"the column {quoted(name)} holds lists or objects; give each answer a row of its own")
        cells = pa.array([cell_text(value) for value in column], pa.large_string())
        unsure = np.flatnonzero(pc.match_substring_regex(cells, f"^{doubtful('.')}$").to_numpy(zero_copy_only=False))
        if len(unsure) and not any(isinstance(value, str) for value in pd.Series(column, dtype=object).iloc[unsure]):
            self.account.decimal = self.account.decimal or EXACT
        return cells


def tidied(column: Any) -> Any:
    """A chunked array of text, trimmed and in Unicode NFC."""
    if not pc.all(pc.string_is_ascii(column), min_count=0).as_py():
        column = pa.chunked_array([_composed(chunk) for chunk in column.chunks], column.type)
    return pc.utf8_trim_whitespace(column)


def cell_text(value: Any) -> str:
    if isinstance(value, list | dict | np.ndarray):
        return orjson.dumps(value, lambda part: part.tolist() if hasattr(part, "tolist") else str(part)).decode()
    return "" if value is None or value is pd.NA or value != value else text(value)


def _composed(cells: Any) -> Any:
    """The cells in Unicode NFC. Arrow's own `utf8_normalize` leaves accents decomposed in pyarrow 17 to 23."""
    coded = cells.dictionary_encode()
    distinct = [unicodedata.normalize("NFC", cell) for cell in coded.dictionary.to_pylist()]
    return pa.array(distinct, cells.type).take(coded.indices)
