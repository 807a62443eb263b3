"""Ids that a spreadsheet, pandas or R has taken for numbers."""

from decimal import Decimal
from typing import Any

import pandas as pd
import pyarrow as pa

from crowdbayes._errors import InputError, counted, quoted
from crowdbayes.data.numerals import doubtful
from crowdbayes.io.account import Account
from crowdbayes.io.cells import may_hold

_WHOLE = r"-?(0|[1-9]\d*)\.0+|[1-9](\.\d+)?[eE]\+\d\d"
_FRACTION = r"-?\d+\.\d*[1-9]\d*"
ROUNDED = 1e11  # from here on, a spreadsheet shows and saves only the first digits


def plain_ids(ids: "pd.Series[Any]", role: str, account: Account) -> "pd.Series[Any]":
    """7.0 is 7 and 1e+05 is 100000, unless the column also has ids such as 7.1. 007 stays."""
    if not may_hold(pa.array(ids, pa.large_string(), from_pandas=True), b".0", b"+"):
        return ids
    distinct = pd.Series(ids.dropna().unique())
    if distinct.str.fullmatch(_FRACTION).any():
        return ids
    thousands = distinct.str.fullmatch(doubtful("."))  # 1.000 beside 999
    respelled = distinct.str.fullmatch(_WHOLE) & ~(thousands & bool(distinct.str.fullmatch(r"\d+").any()))
    whole = {old: Decimal(old) for old in distinct[respelled]}
    new = {old: str(int(number)) for old, number in whole.items() if number == int(number)}
    if role != "answer_id" and (lost := [old for old in new if "E" in old and whole[old] >= ROUNDED]):
        raise InputError(
            f"the {role} {quoted(lost[0])} is an id that a spreadsheet has rounded, so that others may have become the "
            "same; use the file as it was downloaded, or open that column as text"
        )
    if not new:
        return ids
    old = next(iter(new))
    account.notes.append(
        f"matched {counted(len(new), f'{role} id')} as whole numbers: {quoted(old)} is {quoted(new[old])}"
    )
    return ids.map(new).fillna(ids).astype(ids.dtype)
