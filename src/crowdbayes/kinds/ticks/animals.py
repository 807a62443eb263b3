"""From a survey's presences and counts to the number of animals."""

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed, quoted
from crowdbayes.base.totals.census import Census, Doubt
from crowdbayes.base.totals.intervals import SHARED_ERROR
from crowdbayes.data.bins import in_order, ranges
from crowdbayes.data.books import locate, locate_label
from crowdbayes.kernels.arrays import Reals

NINETY = 3.29  # standard deviations from low to high
TOGETHER, MISCOUNT = 0.5, 0.03  # of the doubt about a count leans the same way in all; and this share of any count does
NOTE = (
    "These are animals summed over subjects, so one that several subjects show counts in each. A bin counts as the "
    "geometric mean of its ends, and one with no upper end as reaching three times its lower one. The intervals allow "
    "for the bins' widths and for a usual bias of crowds."
)


def count_column(table: pd.DataFrame, wanted: str | None) -> str:
    counts = [name for name in table if f"{name}_low" in table]
    if wanted is not None and (place := locate_label([wanted], counts)[0]) >= 0:
        return str(counts[place])
    if not counts:
        raise InputError("the survey has no follow-up that is a count; name its column with follow_ups= or --follow-up")
    if wanted is not None or len(counts) > 1:
        problem = "the survey has several counts" if wanted is None else f"the survey has no count {quoted(wanted)}"
        raise InputError(f"{problem}; choose among {listed(counts)} with count= or --count")
    return str(counts[0])


def of_animals(present: Census, table: pd.DataFrame, count: str) -> Census:
    """present is of the subjects that show each choice, and last of the blank ones. table is the survey's.

    Where a species may be present and nobody's count of it stands, it has its mean count elsewhere, or else 1.
    """
    species, chance = present.classes[:-1], present.probas[:, :-1].astype(float)
    chance[present.known] = present.truth[:, :-1]
    labels = present.labels[:, :-1].astype(float)
    labels[present.known] = present.truth[:, :-1]
    rows = table[table[count].notna() & table["choice"].isin(species)]
    column, (sizes, variances) = species.get_indexer(pd.Index(rows["choice"])), _sizes(rows, count)
    n = np.maximum(np.bincount(column, minlength=len(species)), 1)
    usual = np.maximum(np.bincount(column, sizes, len(species)) / n, 1)
    spread = np.bincount(column, variances + (sizes - usual[column]) ** 2, len(species)) / n
    size, variance = np.tile(usual, (len(chance), 1)), np.tile(spread, (len(chance), 1))
    at = locate(rows.index, present.tasks), column
    size[at], variance[at] = sizes, variances
    unsure = chance * (1 - chance)
    shared = np.hypot(SHARED_ERROR * unsure * size, chance * np.hypot(TOGETHER * np.sqrt(variance), MISCOUNT * size))
    doubt, nobody = Doubt(unsure * size**2 + chance * variance, shared, "animals"), np.zeros(0, np.int64)
    given = chance * size, np.round(labels * size), nobody, np.zeros((0, len(species))), np.zeros(0, bool)
    return Census(present.tasks, species, *given, present.blank, False, doubt)


def _sizes(rows: pd.DataFrame, count: str) -> tuple[Reals, Reals]:
    """Each row's animals, and their variance: within its bin, and from the doubt about that."""
    columns = rows[[f"{count}_low", count, f"{count}_high"]].astype(str).to_numpy(object)
    distinct = sorted(set(columns.ravel()))
    bins = in_order(distinct) or distinct
    fewest, most = ranges(bins).T
    middle, places = np.sqrt(fewest * most), pd.Index(bins).get_indexer(pd.Index(columns.ravel())).reshape(-1, 3).T
    low, size, high = middle[places]
    return size, (most - fewest)[places[1]] ** 2 / 12 + ((high - low) / NINETY) ** 2
