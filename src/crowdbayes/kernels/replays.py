"""Replays each task's answers under three stopping rules, all settings in one pass."""

from typing import Any

import numpy as np

from crowdbayes.kernels.arrays import Codes, Offsets, Reals
from crowdbayes.kernels.jit import compiled, inlined, shuffled
from crowdbayes.kernels.sequential import Evidence

MARGIN = 1e-9


@inlined
def _credit(scores: Any, truth: int) -> float:
    top, n_tied = -np.inf, 0
    for j in range(len(scores)):
        top = max(top, scores[j])
    for j in range(len(scores)):
        n_tied += scores[j] >= top - MARGIN
    return 1 / n_tied if truth >= 0 and scores[truth] >= top - MARGIN else 0.0


@inlined
def _leaders(scores: Any) -> tuple[float, float]:
    top = second = -np.inf
    for j in range(len(scores)):
        second = max(second, min(top, scores[j]))
        top = max(top, scores[j])
    return top, second


@compiled
def replay_tasks(
    evidence: Evidence,
    label_class: Codes,  # by row of the table
    recorded: Codes,  # positions in order of arrival
    tasks: Offsets,
    truth: Codes,  # (2, all tasks): the class that the Bayes rule is scored against, and the vote rules; or -1
    log_odds: Reals,  # the settings of each rule, ascending. The last of each never stops
    counts: Offsets,
    margins: Offsets,
    first: int,
    end: int,  # the random orders to run. The order -1 is the recorded one
    seed: int,
) -> Any:
    """Returns differences down the settings, with a spare row after each rule. The columns are the credit for each
    true class, one for unknown classes, and the answers used."""
    indptr, worker, label, source, rows, _, table, priors, power = evidence
    n_classes = table.shape[2]
    offsets = (0, len(log_odds) + 1, len(log_odds) + len(counts) + 2)
    changes = np.zeros((offsets[2] + len(margins) + 1, n_classes + 2))  # added at a run's start, taken away after it
    sums, scores, votes = np.empty(n_classes), np.empty(n_classes), np.empty(n_classes)
    for task in tasks:
        own, size = recorded[indptr[task] : indptr[task + 1]], indptr[task + 1] - indptr[task]
        order = own.copy()
        prior = priors[task if len(priors) > 1 else 0]
        for number in range(first, end):
            if number >= 0:
                shuffled(own, order, size, seed, task, number)
            for j in range(n_classes):
                sums[j], votes[j] = 0.0 if prior[j] > -np.inf else -np.inf, 0.0
            n_votes = bayes = fixed = margin = 0  # and how many of each rule's settings have stopped
            for step in range(1, size + 1):
                a = order[step - 1]
                row, matrix, last = rows[label[a]], source[worker[a]], step == size
                if row >= 0:
                    if label_class[row] >= 0:
                        votes[label_class[row]] += 1
                    possible = False
                    for j in range(n_classes):
                        possible |= sums[j] + table[matrix, row, j] > -np.inf
                    if possible:
                        n_votes += label_class[row] >= 0
                        for j in range(n_classes):
                            sums[j] += table[matrix, row, j]
                for j in range(n_classes):
                    scores[j] = prior[j] + power[min(n_votes, len(power) - 1)] * sums[j]
                top, second = _leaders(scores)
                stop = len(log_odds) if last else bayes
                if not last and top - second > log_odds[bayes]:  # the lead bounds the log-odds
                    odds = top - second
                    if n_classes > 2 and second > -np.inf:
                        rest = 0.0
                        for j in range(n_classes):
                            rest += np.exp(scores[j] - second) if scores[j] < top or top == second else 0.0
                        odds -= np.log(rest)
                    while odds > log_odds[stop] + MARGIN:
                        stop += 1
                if stop > bayes:
                    _record(changes, bayes, stop, truth[0, task], _credit(scores, truth[0, task]), step)
                    bayes = stop
                top, second = _leaders(votes)
                next_fixed, next_margin = len(counts) if last else fixed, len(margins) if last else margin
                while not last and step >= counts[next_fixed]:
                    next_fixed += 1
                while not last and top - max(second, 0.0) >= margins[next_margin]:
                    next_margin += 1
                if next_fixed > fixed or next_margin > margin:
                    credit = _credit(votes, truth[1, task])
                    _record(changes, offsets[1] + fixed, offsets[1] + next_fixed, truth[1, task], credit, step)
                    _record(changes, offsets[2] + margin, offsets[2] + next_margin, truth[1, task], credit, step)
                    fixed, margin = next_fixed, next_margin
    return changes


@inlined
def _record(changes: Any, start: int, stop: int, truth: int, credit: float, used: int) -> None:
    column = truth if truth >= 0 else changes.shape[1] - 2
    changes[start, column] += credit
    changes[stop, column] -= credit
    changes[start, -1] += used
    changes[stop, -1] -= used
