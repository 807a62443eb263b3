"""Which species each site had on each occasion, as occupancy models take it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, counted, listed, real, warn, whole
from crowdbayes.base.totals.census import Census
from crowdbayes.base.totals.table import MOST_ROWS
from crowdbayes.data.books import encode, locate
from crowdbayes.data.times import clock_times


def history(present: Census, site: Any, time: Any, days: int, threshold: float) -> pd.DataFrame:
    """As `Survey.detections`. present is of the subjects that show each choice, and last of the blank ones."""
    days, threshold = whole("days", days, 1), real("threshold", threshold, 0, 1, "(]")
    chance = present.probas[:, :-1].astype(float)
    chance[present.known] = present.truth[:, :-1]
    sites, times = _by_task(site, present.tasks, "site"), _by_task(time, present.tasks, "time")
    times = clock_times(times.rename(getattr(time, "name", None) or "time"))
    placed = (sites.notna() & times.notna()).to_numpy()
    if not (kept := placed & ~present.blank).any():
        raise InputError("no subject has a site, a time and an answer; check that both are indexed by task")
    if not placed.all():
        absent = present.tasks[~placed]
        n_absent = counted(len(absent), "subject is", "subjects are")
        warn(f"{n_absent} left out for want of a site or a time ({listed(absent, 3)})")
    (place, names), dates = encode(sites[kept]), times[kept].dt.normalize()
    occasion, species = ((dates - dates.min()).dt.days // days).to_numpy(np.int64), present.classes[:-1]
    if len(species) * len(names) * (n := int(occasion.max()) + 1) > 10 * MOST_ROWS:
        span = f"{dates.min():%Y-%m-%d} to {dates.max():%Y-%m-%d}"
        raise InputError(f"{span} makes {n:,} occasions, which is too many; check the cameras' clocks, or raise days")
    seen, pictured = np.zeros((len(names), n, len(species)), bool), np.zeros((len(names), n), bool)
    np.logical_or.at(seen, (place, occasion), chance[kept] >= threshold)
    pictured[place, occasion] = True
    working = np.maximum.accumulate(pictured, axis=1) & np.maximum.accumulate(pictured[:, ::-1], axis=1)[:, ::-1]
    cells = np.where(working, np.moveaxis(seen, 2, 0), np.nan).reshape(-1, n)
    index = pd.MultiIndex.from_product([species, names], names=["species", "site"])
    starts = pd.date_range(dates.min(), periods=n, freq=f"{days}D").strftime("%Y-%m-%d")
    return pd.DataFrame(cells, index, starts).astype("Int8")


def _by_task(values: Any, tasks: pd.Index, what: str) -> "pd.Series[Any]":
    if not isinstance(values, pd.Series | Mapping):
        raise InputError(f"{what} must be a Series, indexed by task")
    given = pd.Series(values)
    if (clashes := given.groupby(level=0).nunique() > 1).any():
        raise InputError(f"task {listed(clashes.index[clashes], 3)} has more than one {what}; keep one")
    given = given[~given.index.duplicated()]
    found = given.reset_index(drop=True).reindex(locate(tasks, given.index)).reset_index(drop=True)
    return found.mask(found.astype(object) == "")
