"""A stray quotation mark makes one cell of many rows. This tells that from a cell that has several lines."""

from collections.abc import Callable, Collection, Sequence
from functools import cache
from typing import Any

import pyarrow.compute as pc

from crowdbayes._errors import InputError
from crowdbayes.io.cells import may_hold

SHORT = 2  # by how many cells a platform's rows can fall short of its header


def stray_quote(row: int) -> InputError:
    return InputError(f"row {row} opens a quotation mark that swallows the rows below it; close or remove it")


def holds_rows(row: str, separator: str, width: int, usual: Callable[[int], Collection[str]] = lambda _: ()) -> bool:
    """Whether a later line of a row has the cells of a row. Prose has a space after its commas, and so it counts only
    if a cell is one that its column has anyway."""
    first, *later = (line.split(separator) for line in row.splitlines())
    for cells in later:
        if max(2, width - SHORT * (width > 4)) <= len(cells) <= width:
            if len(cells) == width and not any(cell.startswith(" ") for cell in cells):
                return True
            if any(cell.strip() and (cell in first[at : at + 1] or cell in usual(at)) for at, cell in enumerate(cells)):
                return True
    return False


def check_batch(numbers: Any, columns: Sequence[Any], separator: str) -> None:
    """For rows that fit the header, with all of their columns."""

    def words(cells: Any) -> list[str]:
        return [cell.decode(errors="replace") if isinstance(cell, bytes) else cell for cell in cells.to_pylist()]

    usual = cache(lambda place: set(words(columns[place].unique())))
    for column in columns:
        if may_hold(column, b"\n", b"\r"):
            suspects = pc.match_substring_regex(column, rf"[\r\n][^\r\n]*[{separator}]")
            rows = zip(*(words(cells.filter(suspects)) for cells in columns), strict=True)
            for number, cells in zip(numbers[suspects.to_numpy(zero_copy_only=False)], rows, strict=True):
                if holds_rows(separator.join(cells), separator, len(columns), usual):
                    raise stray_quote(number)
