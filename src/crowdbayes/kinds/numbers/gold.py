"""What known values say of the errors that the whole crowd shares, which no agreement between workers can show."""

import numpy as np
from scipy.special import expit, stdtrit

from crowdbayes.kernels.arrays import Flags, Offsets, Reals
from crowdbayes.kinds.numbers.scorer import HIGH, LOW, MIDDLE, NINETY, SHARED, Correction, NumberScorer, Posterior

SLOPE_DOUBT, SLOPES = 0.3, (0.1, 10.0)  # the standard deviation of the prior on the slope, round 1; and its limits
ODDS = np.log([1, 0.25])  # before any gold, that a shift and a slope are needed
CROWD_WORTH = 1.0  # the doubt that there is without gold counts as so many gold tasks
LINE_FROM = 5  # gold tasks. With fewer, one wild task could move every label, so they only widen the intervals
COUNTED_FROM = 19  # gold tasks, from which the interval is found by counting and not from the normal distribution
FAR = 3.0  # times the error of a usual answer, beyond the farthest answer


def spans(indptr: Offsets, values: Reals) -> Reals:
    """(tasks, 2): the lowest and the highest of each one's numbers, or NaN."""
    found, some = np.full((len(indptr) - 1, 2), np.nan), np.diff(indptr) > 0
    if some.any():
        found[some] = np.column_stack([way.reduceat(values, indptr[:-1][some]) for way in (np.fmin, np.fmax)])
    return found


def strays(scorer: NumberScorer, span: Reals, truth: Reals) -> Flags:
    """The known values that look like slips: far from every answer, as few others are. truth is NaN where unknown."""
    found, known = np.zeros(len(truth), bool), np.flatnonzero(~np.isnan(truth + span[:, 0]))
    (low, high), true = scorer.places(span[known].T), scorer.places(truth[known])
    beyond, size, usual = true - np.clip(true, low, high), np.sqrt(scorer.single), 0.0
    if len(known) >= LINE_FROM:
        usual = float(np.median(beyond))
        size = max(size, 1.48 * np.median(np.abs(beyond - usual)))
    far = np.minimum(np.abs(beyond), np.abs(beyond - usual)) > FAR * size
    found[known] = far & (far.sum() <= np.ceil(np.sqrt(len(known)) / 3))
    return found


def correction(posterior: Posterior, truth: Reals, spread: float) -> Correction:
    """A robust line through the gold tasks, in places. Its shift and its slope each count by the evidence for them."""
    quantiles, scatter = posterior
    middle, own = quantiles[:, MIDDLE], ((quantiles[:, HIGH] - quantiles[:, LOW]) / (2 * NINETY)) ** 2
    n, misses, usual = len(truth), truth - middle, max(float(np.median(own + SHARED**2 * scatter)), 1e-18)
    priors, left = np.array([spread, SLOPE_DOUBT]) ** 2, misses - np.median(misses)
    variance = max(usual, float(1.48 * np.median(np.abs(left))) ** 2)
    for _ in range(20):
        weight = 5 / (4 + left**2 / variance)
        pivot = weight @ middle / weight.sum()
        terms = np.array([np.ones(n), middle - pivot])
        information, slope = terms**2 @ weight / variance, terms @ (weight * misses) / variance
        doubt = 1 / (information + 1 / priors)
        needed = (n >= LINE_FROM) * expit((n * np.log1p(slope**2 * doubt / n) + np.log(doubt / priors)) / 2 + ODDS)
        line, used = needed * slope * doubt, needed @ (information * doubt)
        left = misses - line @ terms
        variance = (weight @ left**2 + CROWD_WORTH * usual) / (n - used + CROWD_WORTH)
    factor = float(np.clip(1 + line[1], *SLOPES))
    if n >= COUNTED_FROM:
        excess = np.sort(((left / NINETY) ** 2 * (n + used) / (n - used) - factor**2 * own) / scatter)
        shared = excess[int(np.ceil(0.9 * (n + 1))) - 1]
    else:
        freedom = n - used + CROWD_WORTH
        whole = (
            (left**2 @ (1 / scatter) + CROWD_WORTH * np.median(own / scatter + SHARED**2)) / freedom * (1 + used / n)
        )
        shared = whole * (stdtrit(max(freedom, 2), 0.95) / NINETY) ** 2 - factor**2 * np.median(own / scatter)
    return Correction(float(line[0] - (factor - 1) * pivot), factor, 0.0, n, max(float(shared), 0.0))
