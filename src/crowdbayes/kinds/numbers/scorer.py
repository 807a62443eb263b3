"""What a fit to numbers learns, and what it makes of a task's answers."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import ndtr

from crowdbayes import _core
from crowdbayes.base.traits import Kin, Traits
from crowdbayes.data.values import Valued
from crowdbayes.kernels.arrays import Codes, Offsets, Reals
from crowdbayes.kernels.runner import CHUNK, bounds, run, segment_spans
from crowdbayes.kernels.segments import owners
from crowdbayes.kinds.numbers.scale import Scale

NINETY = 1.6448536269514722  # standard deviations
SCORES = np.arange(-12, 13) * NINETY / 6  # a posterior is kept as its quantiles at these normal scores
LOW, MIDDLE, HIGH = 6, 12, 18
# What misleads one worker about a task misleads the others too. Until gold has measured that, its standard deviation is
# taken to be this part of the scatter of the task's answers.
SHARED = 0.65
# The more answers a task has, the less there is to gain by weighing them, and the more to lose if those who agree are
# merely timid. So the value moves toward their plain mean: halfway once HEDGE answers follow the first. In that mean,
# no answer is more than TAME usual errors off.
HEDGE, TAME = 4.0, 2.0
USUAL_WORTH, WILD = 4, 9  # in that scatter the usual one counts as so many answers, and no answer as more usual ones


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
) -> Weighed:
    """As _core.weigh_numbers: the moments for a fit, or else the quantiles."""
    n, levels, sharp = len(indptr) - 1, np.zeros(0) if teaching else ndtr(SCORES), 1 / np.sqrt(variance)
    found = Weighed(np.empty((n, len(levels))), np.empty((3, len(value))) if teaching else None, np.empty(n))

    def step(span: slice) -> None:
        outputs = found.quantiles[span], found.moments, found.penalty[span]
        _core.weigh_numbers(bounds(indptr, span), value, sharp, tail, levels, *outputs)

    if len(value):
        run(step, segment_spans(indptr, 1 + 16 * len(value) // CHUNK), n_jobs)
    return found


class Posterior(NamedTuple):
    """Of the value on which an endless crowd would settle, in places. NaN for a task without answers."""

    quantiles: Reals  # (tasks, SCORES)
    scatter: Reals  # the variance of each task's answers


class Correction(NamedTuple):
    """For the errors that the whole crowd shares. The truth is shift + slope × the crowd's value, and an error that is
    left however many answer, whose variance is variance + shared × the task's scatter."""

    shift: float = 0.0
    slope: float = 1.0
    variance: float = 0.0
    n_gold: int = 0
    shared: float = 0.0

    def applied(self, posterior: Posterior) -> Reals:
        middle, left = posterior.quantiles[:, MIDDLE, None], self.variance + self.shared * posterior.scatter[:, None]
        apart = (posterior.quantiles - middle) * self.slope
        apart *= apart
        apart += SCORES**2 * left
        np.sqrt(apart, out=apart)
        apart *= np.sign(SCORES)
        apart += self.shift + self.slope * middle
        return np.asarray(apart)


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
    hedge: float | None = None  # as HEDGE

    def places(self, values: Any) -> Reals:
        return (self.scale.forward(values) - self.centre) / self.unit

    def values(self, places: Reals) -> Reals:
        return self.scale.back(self.centre + self.unit * places)

    def weighed(self, value: Reals, workers: pd.Index, worker: Codes, kin: Kin | None = None) -> tuple[Reals, Reals]:
        """Each answer's place without its author's bias, and its variance. No group removes the doubt about a bias."""
        (bias, log_variance, _), doubt = self.traits.of(workers, kin), self.traits.of(workers)[2]
        variance = (np.exp(log_variance) + doubt)[worker] + self.scale.rounding(value) / self.unit**2
        return self.places(value) - bias[worker], variance

    @cached_property
    def single(self) -> float:
        """The variance of a usual answer round the crowd's value."""
        (bias, log_variance, doubt), sizes = self.traits.values[:-1].T, self.traits.sizes
        return float(np.exp(np.average(np.log(np.exp(log_variance) + bias**2 + doubt), weights=sizes + 1e-9)))

    @property
    def left(self) -> float:
        """The variance of a usual task's value after any number of answers."""
        return self.correction.variance + self.correction.shared * self.single

    def posterior(self, indptr: Offsets, value: Reals, place: Reals, variance: Reals, n_jobs: int | None) -> Posterior:
        """place and variance are from `weighed`."""
        quantiles, sizes = weigh(indptr, place, variance, self.tail, False, n_jobs).quantiles, np.diff(indptr)
        quantiles[sizes == 0] = np.nan
        squares = np.minimum((place - np.repeat(quantiles[:, MIDDLE], sizes)) ** 2, WILD * self.single)
        summed = np.bincount(owners(indptr), squares, len(sizes))
        if self.hedge is not None:
            middle, reach, more = quantiles[:, MIDDLE], TAME * np.sqrt(self.single), np.maximum(sizes - 1, 0)
            tamed = np.clip(value, *(np.repeat(self.values(middle + way * reach), sizes) for way in (-1, 1)))
            mean = np.bincount(owners(indptr), tamed, len(sizes)) / np.maximum(sizes, 1)
            shift = ((self.places(mean) - middle) * more / (more + self.hedge))[:, None]
            apart = np.sign(SCORES) * np.hypot(quantiles - middle[:, None], SCORES * shift)  # either may be right
            quantiles = middle[:, None] + shift + apart
        return Posterior(quantiles, (summed + USUAL_WORTH * self.single) / (sizes - 1 + USUAL_WORTH))

    def of(self, given: Valued, n_jobs: int | None) -> Posterior:
        answers = given.answers
        weighed = self.weighed(given.value, answers.workers, answers.worker)
        return self.posterior(answers.indptr, given.value, *weighed, n_jobs)

    def joined(self, later: "NumberScorer") -> Self:
        """With a fit to other answers on the same scale."""
        ratio, n_checks = later.unit / self.unit, self.n_checks + later.n_checks
        values = later.traits.values * [ratio, 1, ratio**2] + [0, 2 * np.log(ratio), 0]
        tail = self.tail * (later.tail / self.tail) ** (later.n_checks / max(n_checks, 1))
        traits = self.traits.blended(later.traits._replace(values=values))
        return replace(self, tail=tail, traits=traits, n_checks=n_checks, hedge=later.hedge)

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
