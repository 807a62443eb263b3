"""Numbers that were written as text."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdbayes._errors import InputError, quoted
from crowdbayes.kernels.arrays import Flags, Reals

NUMERAL = r"[-+]?[\d.,]*\d([eE][-+]?\d+)?"  # in any way of writing commas and points
THOUSANDS = r"[-+]?[1-9]\d{0,2}(,\d{3})+"


def numerals(values: "pd.Series[Any]", noun: str) -> tuple[Reals, Flags]:
    """The numbers, with NaN for all else; and which cells are empty.

    A decimal comma is read, unless it could as well separate thousands. It does if the column shows that it does.
    """
    try:
        given = values.to_numpy(float, na_value=np.nan) if values.dtype.kind in "iuf" else values
        plain: Reals = pa.array(given).cast(pa.float64()).to_numpy(zero_copy_only=False)
        return plain, np.isnan(plain)
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError):
        pass  # some cell is no plain number: look closer
    words = values.astype("string").fillna("").str.strip().str.replace("\N{MINUS SIGN}", "-")
    commas = words[words.str.fullmatch(NUMERAL) & words.str.contains(",")]
    grouped = commas.str.fullmatch(THOUSANDS + r"(\.\d+)?")
    if len(commas) and commas.str.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}").all():
        raise InputError(
            f"{noun} {commas.index[0]} has {quoted(commas.iloc[0])} as its {values.name}, which is ambiguous; "
            "write 1234 or 1.234"
        )
    if (
        len(commas)
        and not grouped.all()
        and (unclear := commas[commas.str.fullmatch(THOUSANDS + r"(,\d{3}|\.\d+)")]).size
    ):
        raise InputError(
            f"{noun} {unclear.index[0]} has {quoted(unclear.iloc[0])} as its {values.name}, but in "
            f"{quoted(commas[~grouped].iloc[0])} the comma does not separate thousands; write all numbers one way"
        )
    plainer = words.str.replace(",", "" if len(commas) and grouped.all() else ".")
    parsed = pd.to_numeric(plainer, errors="coerce").to_numpy(float, na_value=np.nan)
    return parsed, words.str.casefold().isin(["", "na", "nan"]).to_numpy(bool)


def numbers(values: "pd.Series[Any]", noun: str) -> "pd.Series[float]":
    """NaN where a cell is empty. Any other text is refused."""
    if values.dtype.kind in "iuf":
        return values.astype(float)
    parsed, blank = numerals(values, noun)
    if (bad := ~np.isfinite(parsed) & ~blank).any():
        found = quoted(str(values[bad].iloc[0]).strip())
        raise InputError(f"{noun} {values.index[bad][0]} has {found} as its {values.name}, which is not a number")
    return pd.Series(parsed, values.index, name=values.name)
