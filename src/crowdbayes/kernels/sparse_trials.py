"""The trials of the study, for any design. One pass over an order serves every threshold."""

from typing import Any

import numpy as np

from crowdbayes.kernels import lanes
from crowdbayes.kernels.jit import compiled, inlined, internal, shuffled
from crowdbayes.kernels.splits import (
    LOSSES,
    MARGIN,
    MV_POSITIVE_RIGHT,
    MV_RIGHT,
    POSITIVE_RIGHT,
    RIGHT,
    USED,
    WINS,
    Design,
    draw_split,
    group_tables,
)

WIDTH, TINY = lanes.REAL_WIDTH, 2.0**-100  # weights are scaled up only once they are that small
BATCH = 64
LEVEL, LEADING, N_LEADING = range(3)  # of a task: the thresholds that it has passed, the most votes, and who has those


@inlined
def _credit(scores: Any, own: int, n_classes: int, truth: int) -> float:
    """1/k if the true class is among the k that tie for the highest score."""
    top, n_tied = 0.0, 0
    for j in range(own, own + n_classes):
        top = max(top, scores[j])
    for j in range(own, own + n_classes):
        n_tied += scores[j] >= top * (1 - MARGIN)
    return 1 / n_tied if scores[own + truth] >= top * (1 - MARGIN) else 0.0


@inlined
def _update(weights: Any, own: int, chances: Any, row: int, stride: int, truth: int) -> tuple[float, float, bool]:
    """Multiplies an answer in. Returns the sum and the highest of the products, and whether that is the truth's."""
    sums = tops = first = lanes.times(lanes.load(weights, own), lanes.load(chances, row))
    for j in range(WIDTH, stride, WIDTH):
        products = lanes.times(lanes.load(weights, own + j), lanes.load(chances, row + j))
        sums, tops = lanes.add(sums, products), lanes.most(tops, products)
    total, top = lanes.total(sums), lanes.highest(tops)
    right = weights[np.uint64(own + truth)] * chances[np.uint64(row + truth)] == top
    if total > 0:
        scale = 1.0 if total > TINY else 1 / TINY
        lanes.store(weights, own, lanes.times(first, scale))
        for j in range(WIDTH, stride, WIDTH):
            products = lanes.times(lanes.load(weights, own + j), lanes.load(chances, row + j))
            lanes.store(weights, own + j, lanes.times(products, scale))
    return total, top, right


@inlined
def _passed(odds: Any, top: float, rest: float) -> Any:
    passed = lanes.n_greater(top, lanes.times(lanes.load(odds, 0), rest))
    passed += lanes.n_greater(top, lanes.times(lanes.load(odds, WIDTH), rest))
    for at in range(2 * WIDTH, len(odds), WIDTH):
        passed += lanes.n_greater(top, lanes.times(lanes.load(odds, at), rest))
    return passed


@internal
def sparse_trials(
    design: Design, split: int, first: int, end: int, sums: Any, task_sums: Any, times_scored: Any
) -> None:
    """Adds orders first..end of one split to sums (choices, N_SUMS, thresholds), each task's credit to task_sums
    (choices, tasks, thresholds) and their number to times_scored (tasks,)."""
    workers, trains, scored = draw_split(design, split)
    tables, tested = group_tables(design, workers, trains), workers[design.n_train :]
    indptr, tasks, labels, truth = design.indptr, design.task, design.label, design.truth
    n_tasks, n_classes, n_levels, label_class = len(truth), len(design.prior), len(design.log_odds), design.label_class
    stride, n_groups, n_labels = (n_classes + WIDTH - 1) // WIDTH * WIDTH, tables.shape[1], tables.shape[2]
    nothing = len(tables) * n_groups * n_labels * stride  # the row after the last says nothing
    chances, prior = np.zeros(nothing + stride), np.zeros(stride)
    for row, values in enumerate(tables.reshape(-1, n_classes)):
        for j in range(n_classes):
            chances[row * stride + j], chances[nothing + j], prior[j] = values[j], 1, design.prior[j]
    odds, order = np.empty(max((n_levels + WIDTH - 1) // WIDTH, 2) * WIDTH), np.empty_like(tested)
    for at in range(len(odds)):
        odds[at] = np.exp(design.log_odds[at] + MARGIN) if at < n_levels else np.nan
    weights, votes = np.empty(n_tasks * stride), np.empty(n_tasks * stride, np.int32)
    states, credits = np.empty((n_tasks, 3), np.int32), np.empty((n_tasks, 2))
    task: Any
    longest = 0
    for worker in tested:
        longest = max(longest, indptr[worker + 1] - indptr[worker])
    waiting = np.empty((BATCH + longest, 2), np.int64)
    # An answer changes the result for all thresholds that its task has not passed: note that at the first of them.
    changes, task_changes = np.empty((n_levels + 1, 2, 3)), np.zeros((len(tables), n_tasks, n_levels + 1))

    for number in range(first, end):
        shuffled(tested, order, len(tested), design.seed, split, number)
        for choice in range(len(tables)):
            changes[:], credits[:], votes[:] = 0, 0, 0
            n_open = 0
            for task in range(n_tasks):
                states[task, LEVEL], states[task, LEADING] = 0 if scored[task] else n_levels, 0
                states[task, N_LEADING] = n_classes
                n_open += scored[task]
                for j in range(0, stride, WIDTH):
                    lanes.store(weights, task * stride + j, lanes.load(prior, j))
            place = 0
            while n_open and place < len(order):
                n_waiting = 0  # answers to open tasks, which are picked out first so that no branch has to guess
                while n_waiting < BATCH and place < len(order):
                    worker, place = order[place], place + 1
                    rows = (choice * n_groups + design.groups[choice, worker]) * n_labels
                    for a in range(indptr[worker], indptr[worker + 1]):
                        waiting[np.uint64(n_waiting), 0], waiting[np.uint64(n_waiting), 1] = a, rows
                        n_waiting += states[np.uint32(tasks[np.uint64(a)]), LEVEL] < n_levels
                for turn in range(n_waiting):
                    a, rows = waiting[turn, 0], waiting[turn, 1]
                    task = np.uint32(tasks[np.uint64(a)])
                    if states[task, LEVEL] == n_levels:
                        continue
                    level, label, own = np.uint32(states[task, LEVEL]), np.uint32(labels[np.uint64(a)]), task * stride
                    total, top, right = _update(weights, own, chances, (rows + label) * stride, stride, truth[task])
                    if total == 0:  # an answer that would leave no class possible changes nothing
                        total, top, right = _update(weights, own, chances, nothing, stride, truth[task])
                    if label_class[label] >= 0:
                        cell = np.uint64(own + label_class[label])
                        votes[cell] += 1
                        ahead = votes[cell] - states[task, LEADING]  # at most 1, and then that class leads alone
                        states[task, N_LEADING] = (states[task, N_LEADING] & (ahead - 1) >> 31) + (ahead >= 0)
                        states[task, LEADING] += ahead > 0
                    vote = (votes[np.uint64(own + truth[task])] == states[task, LEADING]) / states[task, N_LEADING]
                    side = np.uint32(truth[task] == design.positive)
                    changes[level, side, USED] += 1
                    changes[level, side, RIGHT] += right - credits[task, 0]
                    changes[level, side, MV_RIGHT] += vote - credits[task, 1]
                    task_changes[choice, task, level] += right - credits[task, 0]
                    credits[task, 0], credits[task, 1], passed = right, vote, _passed(odds, top, total - top)
                    states[task, LEVEL] = max(passed, level)
                    n_open -= passed == n_levels
            for task in range(n_tasks):
                if states[task, LEVEL] < n_levels:
                    level, side = states[task, LEVEL], np.uint32(truth[task] == design.positive)
                    credit = _credit(weights, task * stride, n_classes, truth[task])
                    vote = (votes[task * stride + truth[task]] == states[task, LEADING]) / states[task, N_LEADING]
                    changes[level, side, RIGHT] += credit - credits[task, 0]
                    changes[level, side, MV_RIGHT] += vote - credits[task, 1]
                    task_changes[choice, task, level] += credit - credits[task, 0]
            for at in range(n_levels):
                for field in range(3):
                    sums[choice, field, at] += changes[at, 0, field] + changes[at, 1, field]
                    changes[at + 1, 0, field] += changes[at, 0, field]
                    changes[at + 1, 1, field] += changes[at, 1, field]
                sums[choice, POSITIVE_RIGHT, at] += changes[at, 1, RIGHT]
                sums[choice, MV_POSITIVE_RIGHT, at] += changes[at, 1, MV_RIGHT]
                lead = (
                    changes[at, 0, RIGHT] + changes[at, 1, RIGHT] - changes[at, 0, MV_RIGHT] - changes[at, 1, MV_RIGHT]
                )
                sums[choice, WINS, at] += lead > 1e-6
                sums[choice, LOSSES, at] += lead < -1e-6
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
