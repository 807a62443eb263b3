"""The rows that a spreadsheet has below its data, such as "Total"."""

import re
from collections.abc import Sequence
from typing import Any

import pyarrow.compute as pc

from crowdbayes.data.columns import key
from crowdbayes.data.numerals import NUMERAL

DEPTH = 5  # rows
TOTAL = "a total or other summary"
_TOTAL = re.compile(r"(grand|sub|column|row)?totals?\d*|gesamt(summe|ergebnis)?|totale|totaal|totalg[eé]n[eé]ral")
_FIGURE = re.compile(r"sum|summe|somme|mean|average|avg|median|count|n|sd|stdev|min|max|agreement|percent")


def is_summary(name: object) -> bool:
    return bool(_TOTAL.fullmatch(key(name)) or _FIGURE.fullmatch(key(name)))


def is_total(name: object) -> bool:
    return bool(_TOTAL.fullmatch(key(name)))


def footer(columns: Sequence[Any], rows: Sequence[int]) -> list[int]:
    """Which of the last rows sum up the others. The columns are Arrow arrays of text, from left to right.

    A task may be called "mean", so such a row must also hold something that its column has nowhere else.
    """
    found: list[int] = []
    for row in rows[::-1]:
        cells = [(column, cell) for column in columns if (cell := column[row].as_py())]
        if not cells or not is_summary(cells[0][1]):
            break
        new = [pc.index(column, cell).as_py() == row for column, cell in cells]
        figures = [bool(re.fullmatch(NUMERAL + " ?%?", cell)) for _, cell in cells[1:]]
        if is_total(cells[0][1]):
            sums = all(one or other for one, other in zip(new[1:], figures, strict=True))
        else:
            sums = all(figures) and any(new[1:])
        if not (row and new[0] and sums):
            break
        found.append(row)
    return found
