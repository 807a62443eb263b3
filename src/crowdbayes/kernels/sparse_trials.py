"""The trials of the study, for any design. One pass over an order serves every threshold."""

from typing import Any

import numpy as np

from crowdbayes.kernels.jit import compiled, inlined, internal, shuffled
from crowdbayes.kernels.splits import LOSSES, MARGIN, MV_RIGHT, RIGHT, WINS, Design, draw_split, group_tables


@inlined
def _credit(scores: Any, task: int, truth: int, slack: float) -> float:
    """1/k if the true class is among the k that tie for the highest score."""
    top, n_tied = 0.0, 0
    for j in range(scores.shape[1]):
        top = max(top, scores[task, j])
    for j in range(scores.shape[1]):
        n_tied += scores[task, j] >= top * (1 - slack)
    return 1 / n_tied if scores[task, truth] >= top * (1 - slack) else 0.0


@internal
def sparse_trials(
    design: Design, split: int, first: int, end: int, sums: Any, task_sums: Any, times_scored: Any
) -> None:
    """Adds orders first..end of one split to sums (choices, N_SUMS, thresholds), each task's credit to task_sums
    (choices, tasks, thresholds) and their number to times_scored (tasks,)."""
    workers, trains, scored = draw_split(design, split)
    tables, tested = group_tables(design, workers, trains), workers[design.n_train :]
    indptr, tasks, labels, truth, label_class = (
        design.indptr,
        design.task,
        design.label,
        design.truth,
        design.label_class,
    )
    n_tasks, n_classes, n_levels = len(truth), len(design.prior), len(design.log_odds)
    odds, order = np.exp(design.log_odds + MARGIN), np.empty_like(tested)
    weights, votes = np.empty((n_tasks, n_classes)), np.empty((n_tasks, n_classes))
    used, level = np.empty(n_tasks, np.int64), np.empty(n_tasks, np.int64)
    changes = np.empty((n_levels + 1, 5))  # a task stops for a run of thresholds at once: add at its start, and
    task_changes = np.zeros((len(tables), n_tasks, n_levels + 1))  # take away after its end

    def record(choice: int, task: int, stop: int, credit: float) -> None:
        mv_credit, positive, start = _credit(votes, task, truth[task], 0.0), truth[task] == design.positive, level[task]
        for field, value in enumerate((float(used[task]), credit, mv_credit, credit * positive, mv_credit * positive)):
            changes[start, field] += value
            changes[stop, field] -= value
        task_changes[choice, task, start] += credit
        task_changes[choice, task, stop] -= credit
        level[task] = stop

    for number in range(first, end):
        shuffled(tested, order, len(tested), design.seed, split, number)
        for choice in range(len(tables)):
            changes[:] = 0
            n_open = 0
            for task in range(n_tasks):
                used[task], level[task] = 0, 0 if scored[task] else n_levels
                n_open += scored[task]
                for j in range(n_classes):
                    weights[task, j], votes[task, j] = design.prior[j], 0
            for worker in order:
                group = design.groups[choice, worker]
                for a in range(indptr[worker], indptr[worker + 1]):
                    task, label = tasks[a], labels[a]
                    if level[task] == n_levels:
                        continue
                    used[task] += 1
                    if label_class[label] >= 0:
                        votes[task, label_class[label]] += 1
                    total = top = 0.0
                    for j in range(n_classes):
                        total += weights[task, j] * tables[choice, group, label, j]
                    if total > 0:  # an answer that would leave no class possible changes nothing
                        for j in range(n_classes):
                            weights[task, j] *= tables[choice, group, label, j] * (1 / total)
                    for j in range(n_classes):
                        top = max(top, weights[task, j])
                    stop = level[task]
                    while stop < n_levels and top > odds[stop] * (1 - top):
                        stop += 1
                    if stop > level[task]:
                        record(choice, task, stop, 1.0 * (weights[task, truth[task]] == top))
                        n_open -= stop == n_levels
                if not n_open:
                    break
            for task in range(n_tasks):
                if level[task] < n_levels:
                    record(choice, task, n_levels, _credit(weights, task, truth[task], MARGIN))
            for at in range(n_levels):
                for field in range(5):
                    sums[choice, field, at] += changes[at, field]
                    changes[at + 1, field] += changes[at, field]
                sums[choice, WINS, at] += changes[at, RIGHT] > changes[at, MV_RIGHT] + 1e-6
                sums[choice, LOSSES, at] += changes[at, RIGHT] < changes[at, MV_RIGHT] - 1e-6
    for task in range(n_tasks):
        times_scored[task] += scored[task] * (end - first)
        for choice in range(len(tables)):
            for at in range(n_levels):
                task_sums[choice, task, at] += task_changes[choice, task, at]
                task_changes[choice, task, at + 1] += task_changes[choice, task, at]


@compiled
def sparse_splits(
    design: Design, split: int, first: int, end: int, sums: Any, task_sums: Any, times_scored: Any
) -> None:
    for at in range(len(sums)):
        sparse_trials(design, split + at, first, end, sums[at], task_sums, times_scored)
