"""What further answers to a task are worth, looking any number of them ahead.

A task is reduced to the log-odds of its best class and the number of its votes. One more vote moves those log-odds as a
normal signal would, one that errs as often as an average worker and fades as the scorer's discount does. For each of a
ladder of prices, backward induction then gives the best time to stop.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit, ndtr, ndtri

from crowdbayes.base.skill import Signal, discount
from crowdbayes.kernels.arrays import Offsets, Reals

STEP, HORIZON = 0.1, 40  # of the log-odds; answers that are looked ahead
ODDS = np.arange(91) * STEP
ERRORS = expit(-ODDS)
PRICES = np.geomspace(1e-5, 0.5, 64)  # of an answer, in wrong labels
BEST_ERROR = 0.08  # of a vote, as far as an uncalibrated model is believed
RAREST = 0.01  # a rarer class weighs as much as one of this share


class Outlook(NamedTuple):
    """Tasks as a plan sees them."""

    row: Offsets  # the number of votes
    place: Reals  # in ODDS
    size: Reals  # the task's error over the table's, which is more than 1 where the best class has under half
    weight: Reals  # of that error
    value: Reals  # the highest price at which another answer is worth buying


@dataclass(frozen=True, eq=False)
class Plan:
    proportions: Reals
    information: float  # in an average vote
    worth: float  # of an average vote, in the discount
    power: Reals
    ceiling: Reals  # by votes: the log-odds that are believed at most
    values: Reals  # (votes, odds)
    answers: Reals  # (votes, odds, prices): how many more a task will take, if it takes one
    errors: Reals  # and the error that it will end with

    @classmethod
    def of(cls, signal: Signal, most: int) -> Self:
        error, worth, power = signal.error, signal.worth, signal.power
        counts, ceiling = np.arange(min(most, HORIZON) + 1), np.full(HORIZON + 1, ODDS[-1])
        if not signal.calibrated:
            # A model that does not allow for workers erring together is far too sure, most of all on few answers.
            error, votes = max(error, BEST_ERROR), np.arange(1, HORIZON + 1)
            ceiling[1:] = np.log(1 / BEST_ERROR - 1) * votes * discount(power, votes)
        information = strength(error)
        gains = np.diff(information * counts * discount(power, counts * worth))
        return cls(signal.proportions, information, max(worth, 0.01), power, ceiling, *_solve(np.maximum(gains, 1e-6)))

    @cached_property
    def weights(self) -> Reals:
        """Of missing each class: half counts every task alike, and half every class."""
        return np.asarray(0.5 + 0.5 / (len(self.proportions) * np.maximum(self.proportions, RAREST)))

    def risk(self, probas: Reals) -> Reals:
        """The chance that the best class is wrong, weighted by what would be missed."""
        weighted = probas * self.weights
        weighted[np.arange(len(probas)), probas.argmax(axis=1)] = 0
        return np.asarray(weighted.sum(axis=1))

    def outlook(self, probas: Reals, votes: Reals, factor: Any = 1.0) -> Outlook:
        """factor multiplies the weight of each task's error."""
        error = np.maximum(1 - probas.max(axis=1), 1e-12)
        count = np.minimum(np.rint(votes / self.worth).astype(np.int64), HORIZON)
        place = np.minimum(np.maximum(np.log((1 - error) / error), 0), self.ceiling[count]) / STEP
        row = np.minimum(count, len(self.values) - 1)
        size, low = np.maximum(2 * error, 1), np.minimum(place.astype(np.int64), len(ODDS) - 2)
        # Where the ceiling holds, the rivals' probabilities may have underflowed.
        weight = factor * size * np.where(error > 1e-9, self.risk(probas) / error, 1)
        below, above = self.values[row, low], self.values[row, low + 1]
        return Outlook(row, place, size, weight, weight * (below + (place - low) * (above - below)))

    def forecast(self, outlook: Outlook, price: float) -> tuple[Reals, Reals]:
        """For tasks that take another answer, and then go on while it pays: how many they take, and their error."""
        rung = np.log(max(price, PRICES[0]) / outlook.weight / PRICES[0]) / np.log(PRICES[1] / PRICES[0])
        at = outlook.row, np.rint(outlook.place).astype(int), np.clip(np.rint(rung), 0, len(PRICES) - 1).astype(int)
        return self.answers[at], self.errors[at] * outlook.size

    def batch(self, outlook: Outlook, votes: Reals, n: int) -> Reals:
        """The weighted error that n more answers take away, if they are bought together."""
        return np.asarray(outlook.weight * self._mended(outlook, votes, n))

    def at_best(self, outlook: Outlook, votes: Reals) -> Reals:
        """The error that would be left after a great many more answers."""
        return np.asarray(expit(-outlook.place * STEP) - self._mended(outlook, votes, 10 * HORIZON))

    def _mended(self, outlook: Outlook, votes: Reals, n: int) -> Reals:
        before, after = (count / self.worth * discount(self.power, count) for count in (votes, votes + n * self.worth))
        signal, odds = np.maximum(self.information * (after - before), 1e-9), outlook.place * STEP
        # Both terms are small where the label is sure, so their difference keeps its digits.
        found, spoiled = (ndtr((sign * signal - odds) / np.sqrt(2 * signal)) for sign in (1, -1))
        return np.asarray(np.maximum(expit(-odds) * found - expit(odds) * spoiled, 0))


def strength(error: Any) -> float:
    """The mean log-likelihood ratio of a normal signal that points the wrong way so often."""
    return float(2 * ndtri(min(max(error, 1e-6), 0.5)) ** 2)


def _solve(gains: Reals) -> tuple[Reals, Reals, Reals]:
    """gains holds the strength of each vote in turn."""
    values = np.empty((len(gains), len(ODDS)))
    answers, errors = np.empty((2, *values.shape, len(PRICES)))
    count, error = np.zeros(answers.shape[1:]), np.tile(ERRORS[:, None], len(PRICES))
    for row in reversed(range(len(gains))):
        moves = _moves(gains[row]).reshape(
            7, -1, len(ODDS)
        )  # too small for BLAS to wake threads, which a busy machine stalls
        answers[row], errors[row] = 1 + (moves @ count).reshape(count.shape), (moves @ error).reshape(error.shape)
        rate = (ERRORS[:, None] - errors[row]) / answers[row]
        values[row] = np.maximum(rate.max(axis=1), 1e-6 * ERRORS)  # the floor ranks tasks that no answer can turn
        count, error = np.where(rate > PRICES, answers[row], 0), np.where(rate > PRICES, errors[row], ERRORS[:, None])
    return values, answers, errors


_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(15)


def _moves(gain: float) -> Reals:
    """(odds, odds): where one vote takes a task. Between two points it is shared so that the mean error is kept."""
    ends = np.abs(ODDS[:, None, None] + np.array([[gain], [-gain]]) + np.sqrt(2 * gain) * _NODES)
    chances = np.stack([1 - ERRORS, ERRORS], axis=1)[:, :, None] * _WEIGHTS / _WEIGHTS.sum()
    place, n = np.interp(-expit(-ends), -ERRORS, np.arange(len(ODDS))), len(ODDS)
    low = np.minimum(place.astype(np.int64), n - 2)
    cells, upper = (np.arange(n)[:, None, None] * n + low).ravel(), (chances * (place - low)).ravel()
    moves = np.bincount(cells, chances.ravel() - upper, n * n) + np.bincount(cells + 1, upper, n * n)
    return np.asarray(moves.reshape(n, n), float)
