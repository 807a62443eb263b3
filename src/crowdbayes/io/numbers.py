"""Columns of numbers that were read as text."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdbayes._errors import InputError, quoted
from crowdbayes.kernels.arrays import Reals


def numbers(values: "pd.Series[Any]", noun: str) -> "pd.Series[float]":
    """NaN where a cell is empty. A decimal comma is read, unless it could as well separate thousands."""
    if values.dtype.kind in "iuf":
        return values.astype(float)
    try:
        plain: Reals = pa.array(values).cast(pa.float64()).to_numpy(zero_copy_only=False)
        if not np.isinf(plain).any():
            return pd.Series(plain, values.index, name=values.name)
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError):
        pass  # some cell is no plain number: look closer
    words = values.astype("string").fillna("").str.strip()

    def refuse(bad: Any, why: str) -> None:
        if bad.any():
            raise InputError(
                f"{noun} {words.index[bad][0]} has {quoted(words[bad].iloc[0])} as its {values.name}, {why}"
            )

    if words.str.fullmatch(r"(-?[1-9]\d{0,2}(,\d{3})+|[^,]*)").all():
        refuse(words.str.contains(","), "which is ambiguous; write 1234 or 1.234")
    parsed = pd.to_numeric(words.str.replace(",", "."), errors="coerce").astype(float)
    refuse(~np.isfinite(parsed) & ~words.str.casefold().isin(["", "na", "nan"]), "which is not a number")
    return parsed
