"""Learns each worker's bias and precision, and how wild the errors are, by expectation-maximisation."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import digamma, polygamma

from crowdbayes.base.traits import Traits
from crowdbayes.data.values import Valued
from crowdbayes.kernels.arrays import Codes, Flags, Offsets, Reals
from crowdbayes.kernels.segments import owners
from crowdbayes.kinds.numbers.scale import Scale, medians
from crowdbayes.kinds.numbers.scorer import HEDGE, SHARED, Correction, NumberScorer, weigh

ROUNDS, SETTLED = 60, 0.003  # the most; and the change in the parameters, as a share of an error, that ends them
TAILS, USUAL_TAIL, USUAL_STRENGTH, USUAL_RATIO = (1.0, 50.0), 4.0, 6.0, 0.1
WIDE = 2.0  # times the tasks' spread is the scale of the prior on a value
PILE, PILE_LEAD = 0.2, 2.5  # a value with this share of the answers, and so many times the next one's
PILOT = 100_000  # a large fit first settles on about so many answers
LEAST_ERROR = 1e-6  # in places


class _Lesson(NamedTuple):
    indptr: Offsets
    worker: Any  # these are by answer
    value: Any
    rounding: Any
    shared: Any  # whether its task has another answer, so that it shows a bias
    teaches: Any  # whether it also shows a precision


def learn(given: Valued, scale: Scale, n_jobs: int | None) -> NumberScorer:
    answers, on_scale = given.answers, scale.forward(given.value)
    middle, task, worker = medians(given, on_scale), owners(answers.indptr), answers.worker
    centre, shared = float(np.nanmedian(middle)), answers.sizes[task] > 1
    teaches = shared & ~_piled(given)[task]
    teaches = teaches if teaches.any() else shared
    noise = _size((on_scale - middle[task])[teaches])
    spread = _size(middle[answers.sizes > 0] - centre)
    unit = WIDE * max(spread, noise) or abs(centre) or 1.0
    value, rounding = (on_scale - centre) / unit, scale.rounding(given.value) / unit**2
    crowd = _Crowd(len(answers.workers), max(noise / unit if shared.any() else 1 / WIDE / 2, LEAST_ERROR) ** 2)
    lesson, rounds = _Lesson(answers.indptr, worker, value, rounding, shared, teaches), ROUNDS * int(shared.any())
    if (stride := len(answers) // PILOT) > 2:
        some, _, starts = answers.of(np.arange(0, len(middle), stride))
        if teaches[some].any():
            crowd.study(_Lesson(np.append(starts, len(some)), *(own[some] for own in lesson[1:])), rounds, n_jobs)
    crowd.study(lesson, rounds, n_jobs)
    values = np.vstack([np.column_stack([crowd.bias, np.log(crowd.variance), crowd.doubt]), crowd.newcomer])
    traits = Traits(answers.workers, values, np.bincount(worker, minlength=len(answers.workers)).astype(float))
    n_checks = len(answers) - int(np.count_nonzero(answers.sizes))
    spread = max(spread, noise / 2) / unit or 1 / WIDE
    correction = Correction(variance=crowd.common, shared=SHARED**2)
    return NumberScorer(scale, centre, unit, crowd.tail, traits, spread, n_checks, correction, HEDGE)


def _size(deviations: Reals) -> float:
    """As a standard deviation, but unmoved by wild values and not 0 where most are."""
    sizes = np.abs(deviations[deviations != 0])
    return float(1.48 * np.median(sizes) * np.sqrt(len(sizes) / len(deviations))) if len(sizes) else 0.0


def _piled(given: Valued) -> Flags:
    """The tasks at a value that stands for "none", on which workers agree far better than they can measure."""
    distinct, times = np.unique(given.value, return_counts=True)
    second, first = np.append(0, np.sort(times))[-2:]
    if first > PILE * len(given.value) and first > PILE_LEAD * second:
        return np.asarray(medians(given, given.value) == distinct[times.argmax()])
    return np.zeros(len(given.answers.tasks), bool)


class _Crowd:
    def __init__(self, n_workers: int, variance: float) -> None:
        self.bias, self.doubt, self.variance = np.zeros(n_workers), np.zeros(n_workers), np.full(n_workers, variance)
        self.usual, self.tail = variance, USUAL_TAIL
        self.common = 0.0  # the variance of the mean of these workers' biases, which shifts every value
        self.strength = USUAL_STRENGTH  # the prior on a worker's variance counts as so many answers
        self.ratio = USUAL_RATIO  # the prior variance of a worker's bias, as a share of that of the usual error

    @property
    def newcomer(self) -> Reals:
        return np.array([0, np.log(self.usual), self.ratio * self.usual])

    def study(self, lesson: _Lesson, rounds: int, n_jobs: int | None) -> None:
        indptr, worker, value, rounding, shared, teaches = lesson
        taught = np.bincount(owners(indptr), teaches, len(indptr) - 1) > 0
        for _ in range(rounds):
            bias, before = self.bias, self.variance
            variance = (self.variance + self.doubt)[worker] + rounding
            found = weigh(indptr, value - bias[worker], variance, self.tail, True, n_jobs)
            weight, pull, squares = found.moments
            self.refit_biases(worker, shared / variance, weight, pull * np.sqrt(variance))
            self.refit_variances(worker[teaches], squares[teaches])
            self.refit_tail(squares[teaches], found.penalty[taught].sum())
            moved = np.abs(self.bias - bias) / np.sqrt(variance.mean()) + np.abs(np.log(self.variance / before)) / 2
            if moved[worker].mean() < SETTLED:
                return

    def refit_biases(self, worker: Codes, precision: Reals, weight: Reals, pull: Reals) -> None:
        """The prior is Student's t with three degrees of freedom, so that a few workers may be far off."""
        n = len(self.bias)
        curve, slope = np.bincount(worker, precision * weight, n), np.bincount(worker, precision * pull, n)
        prior = (3 * self.ratio * self.usual + self.bias**2 + self.doubt) / 4
        bias = (slope + curve * self.bias) / (curve + 1 / prior)
        information = np.bincount(worker, precision, n) * (self.tail + 1) / (self.tail + 3)
        known = information / (information + 1 / prior)
        anchor = known / prior  # the answers cannot tell a shift of all biases from one of all values: the prior does
        self.bias, self.doubt = bias - known * (anchor @ bias) / (anchor @ known), prior * (1 - known)
        self.common = float(1 / anchor.sum())
        ratio = (self.ratio * (self.bias**2 / prior).sum() + USUAL_RATIO) / (known.sum() + 1)
        self.ratio = float(np.clip(ratio, 1e-3, 25))

    def refit_variances(self, worker: Codes, squares: Reals) -> None:
        n, least = len(self.bias), LEAST_ERROR**2
        sizes, own = np.bincount(worker, minlength=n), self.variance * np.bincount(worker, squares, n)
        self.variance = np.maximum((own + self.strength * self.usual) / (sizes + self.strength), least)
        determined = sizes / (sizes + self.strength)
        raw = np.log(self.variance / self.usual) / np.maximum(determined, 1e-9)
        self.usual = max(self.usual * _factor((1 - self.usual / self.variance).sum() / (determined.sum() + 1)), least)
        worth = 0.8 * sizes * self.tail / (self.tail + 3)  # as normal errors from known values
        signal = worth / (worth + self.strength)
        between = (((signal * raw) ** 2).sum() + 2 / USUAL_STRENGTH) / (signal.sum() + 1)
        self.strength = float(np.clip(np.sqrt(self.strength * 2 / between), 3, 100))

    def refit_tail(self, squares: Reals, penalty: float) -> None:
        """One step of Fisher scoring in its logarithm."""
        n, tail = len(squares), self.tail
        score = (digamma((tail + 1) / 2) - digamma(tail / 2) - 1 / tail - penalty / n + squares.mean() / tail) / 2
        information = (polygamma(1, tail / 2) - polygamma(1, (tail + 1) / 2)) / 4
        information -= (tail + 5) / (2 * tail * (tail + 1) * (tail + 3))
        step = (n * score * tail - np.log(tail / USUAL_TAIL)) / (n * information * tail**2 + 1)
        self.tail = float(np.clip(tail * _factor(step), *TAILS))


def _factor(step: float) -> float:
    return float(np.exp(np.clip(step, -0.5, 0.5)))
