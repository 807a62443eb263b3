"""Arrival order from a column of times, however they are spelled."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from crowdbayes._errors import InputError, quoted

SERIALS = 18_264, 73_051  # a spreadsheet's days, from 1950 to 2100
_REMEDY = "write times as 2024-01-31 14:05:00, or ignore them (--column time=) to use the order of the rows"


class UnclearTimesError(InputError):
    rows: Any = np.zeros(0, bool)  # which are at fault, if it is not the column as a whole


def _unclear(problem: str, rows: Any = UnclearTimesError.rows) -> UnclearTimesError:
    error = UnclearTimesError(f"{problem}; {_REMEDY}")
    error.rows = np.asarray(rows)
    return error


def arrival_order(times: "pd.Series[Any]") -> NDArray[np.intp]:
    """The rows from first to last. Equal times keep their order."""
    return _order(_checked_readings(times)[0])


def parsed_times(times: "pd.Series[Any]") -> "pd.Series[Any]":
    """Times or numbers. Dates that could be day first or month first stay text, provided that their order is clear."""
    readings = _checked_readings(times)
    return readings[0] if all(readings[0].equals(other) for other in readings[1:]) else times


def as_dates(times: "pd.Series[Any]") -> "pd.Series[Any]":
    """For parsed times that must be dates: a spreadsheet's serial numbers become those, and all else stays."""
    if times.dtype.kind not in "iuf" or not times.between(*SERIALS).all():
        return times
    return pd.to_datetime((times * 86400.0).round(), unit="s", origin="1899-12-30", utc=True).dt.as_unit("us")


def clock_times(values: "pd.Series[Any]") -> "pd.Series[Any]":
    """By the clock time that is written, whatever its zone. A camera's 2024:01:31 14:05:00 is read too."""
    words = values.reset_index(drop=True).replace("", None).dropna().astype(str).str.strip()
    words = words.str.replace(r"^(\d{4}):(\d\d):", r"\1-\2-", regex=True)
    words = words.str.replace(r"(:\d\d(?:\.\d+)?) ?(?:Z|[-+]\d\d:?\d\d)$", r"\1", regex=True)
    try:
        times = as_dates(parsed_times(words))
    except UnclearTimesError as error:
        raise InputError(f"{quoted(values.name)}: {str(error).split(';')[0]}; write dates as 2024-01-31") from None
    if times.dtype.kind != "M":
        raise InputError(f"{quoted(values.name)} does not hold clear dates; write them as 2024-01-31")
    return times.reindex(range(len(values)))


def _checked_readings(times: "pd.Series[Any]") -> "list[pd.Series[Any]]":
    missing = times.isna()
    if missing.any():
        raise _unclear(f"row {times.index[missing][0]} has no time", missing)
    if times.dtype.kind in "iufmM":
        return [times]
    readings = _readings(times.astype(str).str.strip())
    if any((_order(other) != _order(readings[0])).any() for other in readings[1:]):
        example = times[readings[0] != readings[1]].iloc[0]
        raise _unclear(f"the time {quoted(example)} could be day first or month first")
    return readings


def _order(times: "pd.Series[Any]") -> NDArray[np.intp]:
    return np.asarray(times.array.argsort(kind="stable"))


def _readings(words: "pd.Series[str]") -> "list[pd.Series[Any]]":
    """Every way in which the whole column can be read."""
    if words.empty or words.str.fullmatch(r"-?\d+([.,]\d+)?([eE][-+]?\d+)?").all():
        return [pd.to_numeric(words.str.replace(",", "."))]
    words = words.str.removesuffix(" UTC")
    best = pd.to_datetime(words, format="ISO8601", utc=True, errors="coerce")
    if best.notna().all():
        return [best]
    readings = []
    for layout in _layouts(words.iloc[0]) or _layouts(words.iloc[len(words) // 2]):
        parsed = pd.to_datetime(words, format=layout, utc=True, errors="coerce")
        if parsed.notna().all():
            readings.append(parsed)
        elif parsed.count() > best.count():
            best = parsed
    if not readings:
        unread = words[best.isna()]
        raise _unclear(f"row {unread.index[0]} has the time {quoted(unread.iloc[0])}, which is not clear", best.isna())
    return readings


def _layouts(example: str) -> list[str]:
    # pandas guesses no layout for two-digit years, so ask about the date with a full year.
    full = re.sub(r"^(\d{1,2}[-/. ]\w{1,3}[-/. ])(\d\d)\b(?![-/.:])", r"\g<1>20\2", example)
    morning = re.sub(r"\b\d{1,2}(:\d\d(:\d\d)? ?)[AP]M\b", r"09\1AM", full, flags=re.IGNORECASE)
    with warnings.catch_warnings(action="ignore"):
        guesses = {guess_datetime_format(morning, dayfirst=dayfirst) for dayfirst in (False, True)}
    layouts = sorted(guess for guess in guesses if guess and not re.match(r"%Y.%d", guess))
    return layouts if full == example else [layout.replace("%Y", "%y") for layout in layouts]
