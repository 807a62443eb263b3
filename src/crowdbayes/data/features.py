"""A table of features, as numbers."""

from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed, quoted
from crowdbayes.data.books import empty_or_repeated, locate, text
from crowdbayes.data.numerals import NUMERAL


def feature_table(given: Any, wanted: list[str] | None = None) -> pd.DataFrame:
    """Finite numbers by task, in the wanted columns or else all."""
    if not isinstance(given, pd.DataFrame):
        raise InputError(
            "features must be a DataFrame of numbers indexed by task; neural.embed makes one of texts or images"
        )
    table = given.set_index("task") if "task" in given.columns else given
    if table.empty:
        raise InputError("the features have no rows, or no columns")
    check_tasks(table.index)
    values = as_numbers(table, wanted := wanted or [text(name) for name in table.columns])
    if len(bad := np.flatnonzero(~np.isfinite(values).all(axis=1))):
        raise not_finite(table.index[bad[0]])
    return pd.DataFrame(values, table.index, wanted, copy=False)


def not_finite(task: Any) -> InputError:
    return InputError(f"the features of task {quoted(task)} hold NaN or infinity; fill them in or drop the task")


def check_tasks(ids: pd.Index) -> None:
    if len(culprits := empty_or_repeated(ids)):
        raise InputError(f"the features have an empty or repeated task, {quoted(culprits[0])}")


def as_numbers(frame: pd.DataFrame, wanted: list[str]) -> Any:
    places = locate(pd.Index(wanted), pd.Index([text(name) for name in frame.columns]))
    if (places < 0).any() or len(set(wanted)) < len(wanted):
        absent = [name for name, place in zip(wanted, places, strict=True) if place < 0]
        raise InputError(
            f"the features lack the column {listed(absent)}" if absent else "two feature columns have one name"
        )
    try:
        return frame.iloc[:, places].to_numpy(np.float32, na_value=np.nan)
    except (TypeError, ValueError):
        bad = frame.apply(pd.to_numeric, errors="coerce").isna() & frame.notna()
        row, column = np.argwhere(bad.to_numpy())[0]
        raise InputError(
            f"the feature {quoted(frame.columns[column])} of task {quoted(frame.index[row])} is "
            f"{quoted(frame.iat[row, column])}, which is not a number such as 1.5"
        ) from None


def texts_in(source: Any) -> "pd.Series[Any] | None":
    """A Series, or a frame's only column, if it holds text that is not numbers."""
    if isinstance(source, pd.DataFrame):
        table = source.set_index("task") if "task" in source.columns else source
        source = table.iloc[:, 0] if table.shape[1] == 1 else None
    if not isinstance(source, pd.Series) or source.dtype.kind in "biuf":
        return None
    return source if source.dropna().iloc[:1000].astype(str).str.strip().str.fullmatch(NUMERAL).mean() < 0.5 else None
