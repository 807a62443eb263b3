"""From a task's posterior to its label, its interval and its confidence."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, quoted
from crowdbayes.data.values import Valued
from crowdbayes.kernels.arrays import Reals
from crowdbayes.models.numbers.scorer import HIGH, LOW, MIDDLE, NumberScorer, chance_under

USUAL_TOLERANCE = 0.1  # of the standard deviation between tasks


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


def judged(scorer: NumberScorer, given: Valued, tolerance: Tolerance, n_jobs: int | None) -> pd.DataFrame:
    quantiles = scorer.quantiles(given, n_jobs)
    label, low, high = (scorer.values(quantiles[:, place]) for place in (MIDDLE, LOW, HIGH))
    if tolerance.counts:
        label, low, high = np.round([label, low, high])
    least, most = band(scorer, label, tolerance)
    under = np.where(least <= scorer.scale.least, 0, chance_under(quantiles, scorer.places(least)))
    confidence = np.where(np.isnan(label), 0, chance_under(quantiles, scorer.places(most)) - under)
    columns = {"label": label, "low": low, "high": high, "confidence": confidence, "n_answers": given.answers.sizes}
    return pd.DataFrame(columns, given.answers.tasks)
