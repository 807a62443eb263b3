"""How good a crowd is taken to be where each task has one answer, and only machines can check it.

Their agreement cannot tell a good machine and poor workers from the reverse. So the workers who agree most with the
machines are taken to be very good, and the others follow from that.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from crowdbayes.data.predictions import Said
from crowdbayes.kernels.arrays import Reals, normalised
from crowdbayes.kinds.classes.problem import Problem

BEST, ABOVE = 0.85, 1.0  # how far from guessing to perfect such a worker is; so many standard deviations above the mean
MOST_LEAD = 2.5  # log-odds, beyond which a vote needs no benefit of the doubt


class Surer(NamedTuple):
    crowd: Reals
    power: float  # on a usual task's probabilities


def sharpened(problem: Problem, said: Mapping[str, Said], crowd: Reals, unchecked: float) -> Surer | None:
    """crowd, the probabilities from the answers alone, with surer ones for lone votes; or None if they are sure enough.

    unchecked is how far those rest on a guess, from 0 to 1.
    """
    answers, n_classes = problem.answers, crowd.shape[1]
    theirs = np.zeros_like(crowd)
    for own in said.values():
        theirs[own.tasks, own.votes] += 1
    lone = np.flatnonzero((answers.sizes == 1) & theirs.any(axis=1))
    lone = lone[problem.named[answers.indptr[lone]] >= 0]
    if n_classes < 2 or len(lone) < 2 or not unchecked:
        return None
    at, theirs = answers.indptr[lone], normalised(theirs[lone])
    agreement = (theirs - theirs.mean(axis=0))[np.arange(len(lone)), problem.named[at]]
    mean = max(float(agreement.mean()), 1e-3)
    n, sums, squares = (np.bincount(answers.worker[at], (agreement - mean) ** power) for power in range(3))
    weight = 1 / (n + 10)
    between = max(weight @ (sums**2 - squares) / (weight @ (n * (n - 1)) + 100), 0)
    skill = BEST * mean / (mean + ABOVE * np.sqrt(between))
    wanted = min(np.log1p(n_classes * skill / (1 - skill)), MOST_LEAD)
    second, best = np.sort(crowd[lone], axis=1)[:, -2:].T
    if (power := wanted / max(np.median(np.log(best / (second + 1e-300))), 0.1)) <= 1:
        return None
    crowd, power = crowd.copy(), 1 + (power - 1) * unchecked
    crowd[lone] = normalised(crowd[lone] ** power)
    return Surer(crowd, 1 + (power - 1) * len(lone) / np.count_nonzero(answers.sizes))
