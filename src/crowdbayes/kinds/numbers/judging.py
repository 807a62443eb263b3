"""From a task's posterior to its label, its interval and its confidence."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, quoted
from crowdbayes.base.totals.census import Amounts, Doubt
from crowdbayes.kernels.arrays import Reals
from crowdbayes.kinds.numbers.gold import LINE_FROM
from crowdbayes.kinds.numbers.scorer import HIGH, LOW, MIDDLE, NINETY, NumberScorer, chance_under

USUAL_TOLERANCE = 0.1  # of the standard deviation between tasks
LEANING = 0.5


class Tolerance(NamedTuple):
    size: float  # NaN leaves it to the fit
    share: bool  # whether it is a share of the label
    counts: bool


def tolerance_of(given: Any, counts: bool) -> Tolerance:
    if given is None:
        return Tolerance(np.nan, False, counts)
    word = str(given).strip()
    share, size = word.endswith("%"), float(pd.to_numeric(word.removesuffix("%").strip(), errors="coerce"))
    if not (0 < size < np.inf or (size == 0 and counts)):
        raise InputError(f"tolerance must be a number above 0, or a share such as 10%, not {quoted(given)}")
    return Tolerance(size / 100 if share else size, share, counts)


def band(scorer: NumberScorer, labels: Reals, tolerance: Tolerance) -> tuple[Reals, Reals]:
    """The lowest and highest true value for which each label is right."""
    if np.isnan(tolerance.size):
        room = max(USUAL_TOLERANCE * scorer.spread, np.exp(scorer.traits.values[-1, 1] / 2))
        low, high = (scorer.values(scorer.places(labels) + way * room) for way in (-1, 1))
    else:
        width = tolerance.size * np.abs(labels) if tolerance.share else tolerance.size
        low, high = labels - width, labels + width
    return (np.ceil(low - 1e-9) - 0.5, np.floor(high + 1e-9) + 0.5) if tolerance.counts else (low, high)


def labelled(scorer: NumberScorer, quantiles: Reals, tolerance: Tolerance) -> tuple[Reals, Reals]:
    """Each task's label and confidence."""
    label = scorer.values(quantiles[:, MIDDLE])
    least, most = band(scorer, label := np.round(label) if tolerance.counts else label, tolerance)
    under = np.where(least <= scorer.scale.least, 0, chance_under(quantiles, scorer.places(least)))
    return label, np.where(np.isnan(label), 0, chance_under(quantiles, scorer.places(most)) - under)


def judged(scorer: NumberScorer, quantiles: Reals, tolerance: Tolerance) -> dict[str, Reals]:
    (label, confidence), ends = labelled(scorer, quantiles, tolerance), scorer.values(quantiles[:, [LOW, HIGH]].T)
    low, high = np.round(ends) if tolerance.counts else ends
    return {"label": label, "low": low, "high": high, "confidence": np.where(np.isnan(label), np.nan, confidence)}


def summed(scorer: NumberScorer, quantiles: Reals, counts: bool, span: Reals) -> Amounts:
    """For totals. Unless gold has measured it, the whole crowd is taken to be about as biased as one of its workers;
    and a part of what misleads it about each task is taken to lean the same way in all."""
    unmeasured = scorer.traits.values[-1, 2] * (scorer.correction.n_gold < LINE_FROM)
    middle, shared = (
        quantiles[:, [MIDDLE]],
        np.sqrt(scorer.correction.variance + unmeasured + LEANING**2 * scorer.correction.shared * scorer.single),
    )
    label, low, high = (scorer.values(quantiles[:, [place]]) for place in (MIDDLE, LOW, HIGH))
    together = (scorer.values(middle + shared) - scorer.values(middle - shared)) / 2
    doubt = np.nan_to_num([((high - low) / (2 * NINETY)) ** 2, together])
    label = np.nan_to_num(label)
    return Amounts(
        pd.Index(["sum"]), label, np.round(label) if counts else label, Doubt(doubt[0], doubt[1], "sum"), span
    )
