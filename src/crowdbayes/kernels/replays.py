"""Shuffles each task's answers, and scores a walk of them beside two vote rules, all settings in one pass."""

from typing import Any

import numpy as np

from crowdbayes.kernels.arrays import Codes, Offsets, Reals
from crowdbayes.kernels.jit import compiled, inlined, shuffled

MARGIN = 1e-9


@inlined
def _credit(scores: Any, truth: int) -> float:
    top, n_tied = -np.inf, 0
    for j in range(len(scores)):
        top = max(top, scores[j])
    for j in range(len(scores)):
        n_tied += scores[j] >= top - MARGIN
    return 1 / n_tied if truth >= 0 and scores[truth] >= top - MARGIN else 0.0


@compiled
def shuffle_tasks(indptr: Offsets, recorded: Codes, order: Codes, seed: int, first_task: int, number: int) -> None:
    for task in range(len(indptr) - 1):
        start, stop = indptr[task], indptr[task + 1]
        shuffled(recorded[start:stop], order[start:stop], stop - start, seed, first_task + task, number)


@compiled
def tally_tasks(
    indptr: Offsets,
    order: Codes,
    named: Codes,  # by position: the class that the answer names, or -1
    rungs: Codes,
    trail: Reals,  # these two are the walk's trace
    truth: Codes,  # (2, tasks): the class that the Bayes rule is scored against, and the vote rules; or -1
    counts: Offsets,  # the settings of both vote rules, ascending. The last never stops
    changes: Reals,  # (rules, settings + 1, classes + 2), added to: differences down the settings
) -> None:
    """The columns of changes are the credit for each true class, one for unknown classes, and the answers used."""
    votes, end = np.empty(trail.shape[1]), changes.shape[1] - 1
    for task in range(len(indptr) - 1):
        start, size = indptr[task], indptr[task + 1] - indptr[task]
        for j in range(len(votes)):
            votes[j] = 0.0
        top = second = 0.0
        bayes = fixed = margin = 0  # how many of each rule's settings have stopped
        for step in range(1, size + 1):
            at, last = start + step - 1, step == size
            stop = end if last else rungs[at]
            if stop > bayes:
                _record(changes, 0, bayes, stop, truth[0, task], _credit(trail[at], truth[0, task]), step)
                bayes = stop
            j = named[order[at]]
            if j >= 0:
                votes[j] += 1
                second = second if votes[j] > top else max(second, votes[j])
                top = max(top, votes[j])
            next_fixed, next_margin = end if last else fixed, end if last else margin
            while not last and step >= counts[next_fixed]:
                next_fixed += 1
            while not last and top - second >= counts[next_margin]:
                next_margin += 1
            if next_fixed > fixed or next_margin > margin:
                credit = _credit(votes, truth[1, task])
                _record(changes, 1, fixed, next_fixed, truth[1, task], credit, step)
                _record(changes, 2, margin, next_margin, truth[1, task], credit, step)
                fixed, margin = next_fixed, next_margin


@inlined
def _record(changes: Any, rule: int, start: int, stop: int, truth: int, credit: float, used: int) -> None:
    column = truth if truth >= 0 else changes.shape[2] - 2
    changes[rule, start, column] += credit
    changes[rule, stop, column] -= credit
    changes[rule, start, -1] += used
    changes[rule, stop, -1] -= used
