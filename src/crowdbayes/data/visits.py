"""Which rows make up one answer, where an answer is several ticks or marks.

Rows with different ids are different answers, and so are rows that lie far apart in time. But some tables give every
tick or mark an id or a time of its own, and there those part nothing.
"""

from typing import Any

import numpy as np
import pandas as pd

from crowdbayes.data.books import encode
from crowdbayes.data.times import arrival_order, parsed_times
from crowdbayes.kernels.arrays import Offsets

PAUSE = np.timedelta64(30, "m")
MANY = 10  # workers with several rows on a task, among whom a true repeat would show


def share_ids(data: pd.DataFrame, contents: list[Any]) -> bool:
    """Whether an answer_id ever joins rows that say different things."""
    if "answer_id" not in data:
        return False
    keys = pd.DataFrame({name: encode(data[name])[0] for name in ("task", "worker", "answer_id")})
    distinct = keys[~keys.assign(**{str(at): own for at, own in enumerate(contents)}).duplicated()]
    return bool(distinct[distinct["answer_id"] >= 0].duplicated().any())


def visits(data: pd.DataFrame, choices: Any = None) -> Offsets:
    """A code for each row's answer, which rises with the time of arrival. choices are the codes of a survey's ticks.

    A survey's rows are also parted by any difference in time, unless ids say otherwise. Marks take a while to draw.
    """
    order = arrival_order(data["time"]) if "time" in data else np.arange(len(data))
    rows = pd.DataFrame({name: encode(data[name])[0][order] for name in ("task", "worker")})
    rows["pair"] = rows.groupby(["task", "worker"], sort=False).ngroup()
    named = "answer_id" in data and data["answer_id"].notna().any()
    stamp = "answer_id" if named else "time" if "time" in data and choices is not None else None
    rows["stamp"] = 0 if stamp is None else pd.factorize(data[stamp].iloc[order], use_na_sentinel=False)[0]
    shared = rows.duplicated(["pair", "stamp"]).any()
    if not shared and _number_the_rows(rows, None if choices is None else choices[order]):
        rows["stamp"] = 0
    if "time" in data and not (named and shared) and (times := parsed_times(data["time"])).dtype.kind == "M":
        rows["sitting"] = times.iloc[order].reset_index(drop=True).groupby(rows["pair"]).diff() >= PAUSE
        rows["sitting"] = rows.groupby("pair")["sitting"].cumsum()
    codes = np.empty(len(data), np.int64)
    codes[order] = rows.groupby(list(rows.columns[2:]), sort=False).ngroup()
    return codes


def _number_the_rows(rows: pd.DataFrame, choices: Any) -> bool:
    """Several things on a task are seen by most of its workers, each in a run of rows. Whoever comes back to a task is
    alone in that, and mostly ticks the same again."""
    places = rows.assign(place=rows.groupby("task").cumcount(), choice=-1 if choices is None else choices)
    pairs = places.groupby("pair").agg(
        task=("task", "first"),
        n=("place", "size"),
        low=("place", "min"),
        high=("place", "max"),
        kinds=("choice", "nunique"),
    )
    several = pairs["n"] > 1
    if not several.any():
        return False
    others = several.groupby(pairs["task"])
    company = ((others.transform("sum") > 1) & (others.transform("mean") >= 0.5))[several].mean() >= 0.5
    pairs = pairs[several]
    if (pairs["high"] - pairs["low"] < pairs["n"]).mean() < 0.5:
        return False
    if choices is None:
        return bool(company)
    return bool((pairs["kinds"] < pairs["n"]).mean() < 0.2 and (company or len(pairs) >= MANY))
