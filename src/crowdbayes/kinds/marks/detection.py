"""Which objects are real, from who marked each and who looked and did not.

Every candidate has a visibility: the chance that a usual worker marks it. Real objects may have any, and false ones
only a small one. A worker shifts the odds of marking, by one amount for real objects and another for false ones.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, logit

from crowdbayes.data.marks import Marked
from crowdbayes.kernels.arrays import Reals, normalised
from crowdbayes.kinds.marks.matching import Objects

SEEN = np.array([0.04, 0.12, 0.22, 0.35, 0.5, 0.65, 0.78, 0.88, 0.95, 0.99])  # the visibilities of real objects,
LURES = np.array([0.002, 0.02, 0.06])  # and of false ones: from a slip of the hand to a spot that tempts many
ODDS, FALSE = logit(np.append(SEEN, LURES)), np.repeat([0, 1], [len(SEEN), len(LURES)])
KINDS = np.eye(2)[FALSE]
# The spread of the real objects' visibility is a mixture of these, none of which rises toward 0.
BASES = normalised(np.array([np.diff(np.r_[0, (SEEN[1:] + SEEN[:-1]) / 2, 1] ** power) for power in (1, 2, 4, 10, 40)]))
BASES = np.vstack([np.pad(BASES, ((0, 0), (0, len(LURES)))), np.eye(len(ODDS))[len(SEEN) :]])
PSEUDO = np.array([1, 1, 1, 0.7, 0.3, 0.6, 0.1, 0.05])  # objects that each base is given before any is seen
BELIEF = 2.0  # and for each object so many more, over the square of its image's views
ROUNDS, SETTLED = 40, 2e-4  # the most; and the mean change in the objects' probabilities that ends them


class Rates(NamedTuple):
    objects: Reals  # by visibility, in a usual image
    evenness: Reals  # of real and of false objects between images: the shape of a gamma distribution


class Detected(NamedTuple):
    real: Reals  # by object: its probability
    missed: Reals  # by task: the expected number of real objects that nobody marked


class _Scene:
    """What stays the same from round to round."""

    def __init__(self, marks: Marked, objects: Objects, known: Reals | None = None) -> None:
        """known is 1 for an object that is real, 0 for one that is false, and otherwise NaN."""
        n_tasks, n_workers, n = len(marks.tasks), len(marks.workers), len(objects.task)
        self.views = csr_array((np.ones(len(marks.worker)), marks.worker, marks.indptr), (n_tasks, n_workers))
        self.marks = csr_array(
            (np.ones(len(objects.of_mark)), (objects.of_mark, marks.worker[marks.view])), (n, n_workers)
        )
        self.within = csr_array((np.ones(n), (objects.task, np.arange(n))), (n_tasks, n))
        self.task, self.odds = objects.task, objects.size[:, None] * ODDS
        if known is not None:
            self.odds[known[:, None] == FALSE] = -np.inf
        self.plenty = np.ones((n_tasks, 2))

    def weigh(self, rates: Rates, shifts: Reals) -> tuple[Reals, Reals, Reals]:
        """Each object's probabilities by visibility; their sums by task; and there the chance to go unmarked."""
        unmarked = self.views @ -np.logaddexp(0, ODDS + shifts[:, FALSE])
        scores = (unmarked + np.log(rates.objects * self.plenty[:, FALSE]))[self.task] + self.odds
        scores += (self.marks @ shifts)[:, FALSE]
        chances = normalised(np.exp(scores - scores.max(axis=1, keepdims=True)))
        found, unmarked = self.within @ chances, np.exp(unmarked)
        self.plenty = (rates.evenness + found @ KINDS) / (rates.evenness + (rates.objects * (1 - unmarked)) @ KINDS)
        return chances, found, unmarked


def detect(marks: Marked, objects: Objects, rates: Rates, shifts: Reals) -> Detected:
    """shifts is (workers, 2). As six rounds of `_Scene.weigh`, in which only the two plenties of each image change."""
    scene = _Scene(marks, objects)
    unmarked = scene.views @ -np.logaddexp(0, ODDS + shifts[:, FALSE])
    scores, own = (unmarked + np.log(rates.objects))[scene.task] + scene.odds, scene.marks @ shifts
    odds = _log_sum(scores[:, : len(SEEN)]) - _log_sum(scores[:, len(SEEN) :]) + own[:, 0] - own[:, 1]
    unmarked, plenty = rates.objects * np.exp(unmarked), scene.plenty
    exposure, sizes = (
        rates.evenness + (rates.objects - unmarked) @ KINDS,
        np.bincount(scene.task, minlength=len(plenty)),
    )
    for _ in range(6):
        real = expit(odds + np.log(plenty[:, 0] / plenty[:, 1])[scene.task])
        found = np.bincount(scene.task, real, len(plenty))
        plenty = (rates.evenness + np.column_stack([found, sizes - found])) / exposure
    return Detected(real, plenty[:, 0] * (unmarked @ KINDS[:, 0]))


def _log_sum(scores: Reals) -> Reals:
    top = reduce(np.maximum, scores.T)
    return np.asarray(top + np.log(np.exp(scores - top[:, None]) @ np.ones(scores.shape[1])))


def learn_detection(marks: Marked, objects: Objects, known: Reals | None = None) -> tuple[Rates, Reals]:
    """The rates and the workers' shifts, by expectation-maximisation."""
    scene, shifts, spread = _Scene(marks, objects, known), np.zeros((len(marks.workers), 2)), np.ones(2)
    unmarked = np.exp(scene.views @ -np.logaddexp(0, ODDS + shifts[:, FALSE]))
    amounts = normalised(PSEUDO) * (len(objects.task) + 1) / (BASES @ (1 - unmarked).sum(axis=0) + 1e-9)
    rates, real = Rates(amounts @ BASES, np.full(2, 2.0)), np.zeros(len(objects.task))
    # With few views the marks cannot tell real from false, and what else they show must not decide it.
    views = np.diff(marks.indptr)[objects.task]
    pseudo = PSEUDO + normalised(PSEUDO) * BELIEF * np.sum(1.0 / views**2)
    for _ in range(ROUNDS * bool((views > 1).any())):
        chances, found, unmarked = scene.weigh(rates, shifts)
        plenty, before, real = scene.plenty[:, FALSE], real, chances @ KINDS[:, 0]
        exposure = BASES @ (plenty * (1 - unmarked)).sum(axis=0) + 1e-9
        for _ in range(5):
            amounts = (amounts * (BASES @ (found.sum(axis=0) / (amounts @ BASES))) + pseudo) / exposure
            amounts *= (len(real) + 1e-3) / (len(real) + pseudo.sum())
        rates = Rates(amounts @ BASES, _evenness(found @ KINDS, ((amounts @ BASES) * (1 - unmarked)) @ KINDS))
        offered, chance = scene.views.T @ (found + plenty * rates.objects * unmarked), expit(ODDS + shifts[:, FALSE])
        given, expected = scene.marks.T @ (chances @ KINDS), (offered * chance) @ KINDS
        curve = (offered * chance * (1 - chance)) @ KINDS
        shifts = shifts + np.clip((given - expected - shifts / spread) / (curve + 1 / spread), -1, 1)
        known = curve / (curve + 1 / spread)
        shifts -= known * shifts.sum(axis=0) / (known.sum(axis=0) + 1e-9)
        spread = np.clip(((shifts**2).sum(axis=0) + 2) / (known.sum(axis=0) + 2), 0.05, 4)
        if not len(real) or np.abs(real - before).mean() < SETTLED:
            break
    return rates, shifts


def _evenness(counts: Reals, expected: Reals) -> Reals:
    """By the moments of the images' counts, drawn toward 2."""
    usual = expected.mean(axis=0) ** 2 + 1e-9
    excess = (((counts - expected) ** 2 - counts).sum(axis=0) + 3 * usual / 2) / ((expected**2).sum(axis=0) + 3 * usual)
    return np.asarray(1 / np.clip(excess, 0.02, 10))
