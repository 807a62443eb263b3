"""What a fit to numbers learns, and what it makes of a task's answers."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import ndtr

from crowdbayes import _core
from crowdbayes.base.traits import Kin, Traits
from crowdbayes.data.values import Valued
from crowdbayes.kernels.arrays import Codes, Offsets, Reals
from crowdbayes.kernels.runner import CHUNK, bounds, run, segment_spans
from crowdbayes.kinds.numbers.scale import Scale

NINETY = 1.6448536269514722  # standard deviations
SCORES = np.arange(-12, 13) * NINETY / 6  # a posterior is kept as its quantiles at these normal scores
LOW, MIDDLE, HIGH = 6, 12, 18


class Weighed(NamedTuple):
    quantiles: Reals
    moments: Any
    penalty: Reals


def weigh(
    indptr: Offsets,
    value: Reals,
    variance: Reals,
    tail: float,
    teaching: bool,
    n_jobs: int | None,
    correction: "Correction | None" = None,
) -> Weighed:
    """As _core.weigh_numbers: the moments for a fit, or else the quantiles."""
    n, levels, sharp = len(indptr) - 1, np.zeros(0) if teaching else ndtr(SCORES), 1 / np.sqrt(variance)
    found = Weighed(np.empty((n, len(levels))), np.empty((3, len(value))) if teaching else None, np.empty(n))

    def step(span: slice) -> None:
        outputs = found.quantiles[span], found.moments, found.penalty[span]
        _core.weigh_numbers(bounds(indptr, span), value, sharp, tail, levels, *outputs)
        if correction:
            outputs[0][:] = correction.applied(outputs[0])

    if len(value):
        run(step, segment_spans(indptr, 1 + 16 * len(value) // CHUNK), n_jobs)
    return found


class Correction(NamedTuple):
    """What gold says of the errors that the whole crowd shares. The truth is shift + slope × the crowd's value."""

    shift: float = 0.0
    slope: float = 1.0
    variance: float = 0.0  # that is left however many answer
    n_gold: int = 0

    def applied(self, quantiles: Reals) -> Reals:
        middle = quantiles[:, MIDDLE, None]
        apart = np.sign(SCORES) * np.sqrt((self.slope * (quantiles - middle)) ** 2 + SCORES**2 * self.variance)
        return np.asarray(self.shift + self.slope * middle + apart)


@dataclass(frozen=True)
class NumberScorer:
    """All but the scale, the centre and the unit are in places: (the value on the scale - centre) / unit."""

    scale: Scale
    centre: float
    unit: float
    tail: float  # degrees of freedom of the errors
    traits: Traits  # bias, the logarithm of the errors' squared scale, and the variance of the doubt about the bias
    spread: float  # the standard deviation between tasks
    n_checks: int  # answers beyond the first of their task, which are what shows the errors
    correction: Correction = field(default_factory=Correction)

    def places(self, values: Any) -> Reals:
        return (self.scale.forward(values) - self.centre) / self.unit

    def values(self, places: Reals) -> Reals:
        return self.scale.back(self.centre + self.unit * places)

    def weighed(self, value: Reals, workers: pd.Index, worker: Codes, kin: Kin | None = None) -> tuple[Reals, Reals]:
        """Each answer's place without its author's bias, and its variance. No group removes the doubt about a bias."""
        (bias, log_variance, _), doubt = self.traits.of(workers, kin), self.traits.of(workers)[2]
        variance = (np.exp(log_variance) + doubt)[worker] + self.scale.rounding(value) / self.unit**2
        return self.places(value) - bias[worker], variance

    def posterior(self, indptr: Offsets, place: Reals, variance: Reals, n_jobs: int | None) -> Reals:
        """(tasks, SCORES), in places. NaN for a task without answers."""
        found = weigh(indptr, place, variance, self.tail, False, n_jobs, self.correction).quantiles
        found[np.diff(indptr) == 0] = np.nan
        return found

    def quantiles(self, given: Valued, n_jobs: int | None) -> Reals:
        answers = given.answers
        return self.posterior(answers.indptr, *self.weighed(given.value, answers.workers, answers.worker), n_jobs)

    def joined(self, later: "NumberScorer") -> Self:
        """With a fit to other answers on the same scale."""
        ratio, n_checks = later.unit / self.unit, self.n_checks + later.n_checks
        values = later.traits.values * [ratio, 1, ratio**2] + [0, 2 * np.log(ratio), 0]
        tail = self.tail * (later.tail / self.tail) ** (later.n_checks / max(n_checks, 1))
        traits = self.traits.blended(later.traits._replace(values=values))
        return replace(self, tail=tail, traits=traits, n_checks=n_checks)

    def checked(self) -> Self:
        if self.traits.values.shape[1] != 3:
            raise ValueError("its arrays do not fit together")
        return self


def chance_under(quantiles: Reals, places: Reals) -> Reals:
    """By task: the probability that its value is under its entry of places."""
    rows, above = (
        np.arange(len(places)),
        np.clip(np.einsum("ij->i", (quantiles < places[:, None]).view(np.int8)), 1, len(SCORES) - 1),
    )
    low, high = quantiles[rows, above - 1], quantiles[rows, above]
    part = np.clip((places - low) / np.maximum(high - low, 1e-12), -1, 2)
    return np.asarray(ndtr(SCORES[above - 1] + part * (SCORES[1] - SCORES[0])))
