"""The trials of the Monte Carlo study. One pass over an order serves every threshold.

There are two paths with the same results. `sparse_trials` takes any design. `dense_trials` takes two classes and
keeps the thresholds in vector lanes, so that a step has no branch.
"""

from typing import Any, NamedTuple

import numpy as np

from crowdbayes.kernels import lanes
from crowdbayes.kernels.arrays import Codes, Offsets, Reals
from crowdbayes.kernels.jit import compiled, inlined, shuffled

MARGIN = 1e-7  # in log-odds: wide enough for the dense path's 32-bit thresholds
USED, RIGHT, MV_RIGHT, POSITIVE_RIGHT, MV_POSITIVE_RIGHT, WINS, LOSSES = range(7)
N_SUMS = 7
MOST_DENSE_WORKERS = 16_000  # a lane holds the lead in votes (15 bits), the answers used (15) and the credit (2)
UNROLLED = 4


class Design(NamedTuple):
    """The answers to gold tasks, by worker. Tasks are sorted by class."""

    indptr: Offsets  # (workers + 1,)
    task: Codes
    label: Codes
    label_class: Codes
    class_start: Offsets  # (classes + 1,)
    truth: Codes
    groups: Codes  # (choices, workers)
    prior: Reals
    log_odds: Reals  # the thresholds, ascending
    pseudo_count: float
    positive: int
    n_train: int
    n_scored: Offsets  # by class: all of its tasks, or as many as are held out
    seed: int


@compiled
def draw_split(design: Design, split: int) -> tuple[Any, Any, Any]:
    """The workers, with those who train first; and for each task, whether it trains and whether it is scored."""
    n_workers, n_tasks = len(design.indptr) - 1, len(design.truth)
    workers, tasks = np.empty(n_workers, np.int32), np.empty(n_tasks, np.int32)
    numbers = np.arange(max(n_workers, n_tasks)).astype(np.int32)
    shuffled(numbers, workers, n_workers, design.seed, split, -1)
    trains, scored = np.ones(n_tasks, np.bool_), np.ones(n_tasks, np.bool_)
    for j in range(len(design.n_scored)):
        start, size = design.class_start[j], design.class_start[j + 1] - design.class_start[j]
        if design.n_scored[j] < size:
            shuffled(numbers, tasks, size, design.seed, split, -2 - j)
            for i in range(size):
                scored[start + tasks[i]] = i < design.n_scored[j]
                trains[start + tasks[i]] = i >= design.n_scored[j]
    return workers, trains, scored


@compiled
def group_tables(design: Design, workers: Any, trains: Any) -> Any:
    """(choices, groups, labels, classes): P(label | class, group), as DemographicBayes counts it."""
    n_choices, n_labels, n_classes = len(design.groups), len(design.label_class), len(design.prior)
    pooled = design.groups.max() + 1
    tables = np.zeros((n_choices, pooled + 1, n_labels, n_classes))
    seen, own = np.zeros((n_choices, pooled + 1), np.bool_), np.empty((n_labels, n_classes))
    for worker in workers[: design.n_train]:
        own[:] = 0
        answered = False
        for a in range(design.indptr[worker], design.indptr[worker + 1]):
            own[design.label[a], design.truth[design.task[a]]] += trains[design.task[a]]
            answered |= trains[design.task[a]]
        for choice in range(n_choices):
            group = design.groups[choice, worker]
            seen[choice, group] |= answered
            for label in range(n_labels):
                for j in range(n_classes):
                    tables[choice, group, label, j] += own[label, j]
                    tables[choice, pooled, label, j] += own[label, j]
    for choice in range(n_choices):
        for group in range(pooled, -1, -1):
            for j in range(n_classes):
                total = n_labels * design.pseudo_count
                for label in range(n_labels):
                    total += tables[choice, group, label, j]
                for label in range(n_labels):
                    if total > 0 and (group == pooled or seen[choice, group]):
                        tables[choice, group, label, j] = (
                            tables[choice, group, label, j] + design.pseudo_count
                        ) / total
                    else:
                        tables[choice, group, label, j] = (
                            1 / n_labels if group == pooled else tables[choice, pooled, label, j]
                        )
    return tables


@inlined
def _credit(scores: Any, task: int, truth: int, slack: float) -> float:
    """1/k if the true class is among the k that tie for the highest score."""
    top, n_tied = 0.0, 0
    for j in range(scores.shape[1]):
        top = max(top, scores[task, j])
    for j in range(scores.shape[1]):
        n_tied += scores[task, j] >= top * (1 - slack)
    return 1 / n_tied if scores[task, truth] >= top * (1 - slack) else 0.0


@compiled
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
def dense_trials(
    design: Design, split: int, first: int, end: int, sums: Any, task_sums: Any, times_scored: Any
) -> None:
    """As sparse_trials, for two classes and no zero probabilities.

    Log-odds are integers that point toward the true class. Every lane whose threshold the task has not yet passed
    takes the task's state after each answer, and so ends with the state at which it stopped.
    """
    workers, trains, scored = draw_split(design, split)
    tables, tested = group_tables(design, workers, trains), workers[design.n_train :]
    n_choices, n_tested, n_levels, width = len(tables), len(tested), len(design.log_odds), lanes.WIDTH
    tasks, row = np.flatnonzero(scored), np.cumsum(scored) - 1
    n_tasks, n_first, stride = len(tasks), design.n_scored[0], (n_tested + UNROLLED) // UNROLLED * UNROLLED
    unit = 2.0**46 / (design.log_odds[-1] + 1)  # so that a threshold fits 31 bits once the lowest 16 are dropped
    ratios = np.empty(tables.shape[:3], np.int64)
    for at in np.ndindex(ratios.shape):
        ratios[at] = round(unit * np.log(tables[(*at, 0)] / tables[(*at, 1)]))
    evidence, counts = np.zeros(n_choices * n_tasks * stride, np.int64), np.zeros(n_tasks * stride, np.int32)
    for place, worker in enumerate(tested):
        for a in range(design.indptr[worker], design.indptr[worker + 1]):
            task, label = design.task[a], design.label[a]
            if scored[task]:
                sign, cell = 1 - 2 * design.truth[task], row[task] * stride + place
                counts[cell] = (sign * (design.label_class[label] >= 0) * (1 - 2 * design.label_class[label]) << 17) + 4
                for choice in range(n_choices):
                    evidence[choice * n_tasks * stride + cell] = (
                        sign * ratios[choice, design.groups[choice, worker], label]
                    )
    start, tie = round(unit * np.log(design.prior[0] / design.prior[1])), round(unit * MARGIN)
    places, order = np.arange(stride).astype(np.int32), np.arange(stride).astype(np.int32)  # padded with nobody
    limits, trial = np.empty(width, np.int32), np.empty((2, 3, width), np.int32)
    totals, credits = np.empty((n_choices, N_SUMS, width), np.int64), np.empty((n_choices, n_tasks, width), np.int32)

    for block in range(0, n_levels, width):
        for lane in range(width):
            limits[lane] = round(unit * (design.log_odds[min(block + lane, n_levels - 1)] + MARGIN)) >> 16
        limit, highest = lanes.load(limits, 0), int(limits[-1]) + 1 << 16
        totals[:] = 0
        credits[:] = 0
        for number in range(first, end):
            shuffled(places, order, n_tested, design.seed, split, number)
            for choice in range(n_choices):
                for truth in range(2):
                    used = right = mv_right = lanes.add(0, 0)
                    for i in range(truth * n_first, n_tasks if truth else n_first):
                        own, shared = np.uint64((choice * n_tasks + i) * stride), np.uint64(i * stride)
                        total, count, state = start * (1 - 2 * truth), 0, lanes.add(0, 0)
                        peak: Any = 0
                        step = 0
                        while step < stride and peak < highest:
                            for ahead in range(UNROLLED):
                                who = np.uint32(order[np.uint64(step + ahead)])
                                total += evidence[own + who]
                                answer = counts[shared + who]
                                count += answer
                                state = lanes.if_greater(
                                    min(peak, highest) >> 16, limit, state, count + 2 * (total > 0)
                                )
                                peak = max(peak, abs(total) if answer else 0)
                            step += UNROLLED
                        credit = (total > tie) + (total >= -tie)
                        state = lanes.if_greater(min(peak, highest) >> 16, limit, state, count + credit)
                        gained, lead = lanes.masked(state, 3), lanes.shifted(state, 17)
                        used = lanes.add(used, lanes.masked(lanes.shifted(state, 2), 0x7FFF))
                        right = lanes.add(right, gained)
                        mv_right = lanes.add(mv_right, lanes.if_greater(lead, 0, 2, lanes.if_greater(0, lead, 0, 1)))
                        cell = (choice * n_tasks + i) * width
                        lanes.store(credits, cell, lanes.add(lanes.load(credits, cell), gained))
                    lanes.store(trial, truth * 3 * width, used)
                    lanes.store(trial, (truth * 3 + 1) * width, right)
                    lanes.store(trial, (truth * 3 + 2) * width, mv_right)
                _add_trial(trial, totals, choice, design.positive)
        for choice in range(n_choices):
            for lane in range(min(width, n_levels - block)):
                for field in range(N_SUMS):  # credits were counted in halves
                    halves = RIGHT <= field <= MV_POSITIVE_RIGHT
                    sums[choice, field, block + lane] += totals[choice, field, lane] * (0.5 if halves else 1.0)
                for i in range(n_tasks):
                    task_sums[choice, tasks[i], block + lane] += 0.5 * credits[choice, i, lane]
    for task in tasks:
        times_scored[task] += end - first


@inlined
def _add_trial(trial: Any, totals: Any, choice: int, positive: int) -> None:
    for lane in range(lanes.WIDTH):
        right, mv_right = trial[0, 1, lane] + trial[1, 1, lane], trial[0, 2, lane] + trial[1, 2, lane]
        totals[choice, USED, lane] += trial[0, 0, lane] + trial[1, 0, lane]
        totals[choice, RIGHT, lane] += right
        totals[choice, MV_RIGHT, lane] += mv_right
        totals[choice, POSITIVE_RIGHT, lane] += trial[positive, 1, lane]
        totals[choice, MV_POSITIVE_RIGHT, lane] += trial[positive, 2, lane]
        totals[choice, WINS, lane] += right > mv_right
        totals[choice, LOSSES, lane] += right < mv_right


@compiled
def dense_splits(
    design: Design, split: int, first: int, end: int, sums: Any, task_sums: Any, times_scored: Any
) -> None:
    for at in range(len(sums)):
        dense_trials(design, split + at, first, end, sums[at], task_sums, times_scored)


@compiled
def sparse_splits(
    design: Design, split: int, first: int, end: int, sums: Any, task_sums: Any, times_scored: Any
) -> None:
    for at in range(len(sums)):
        sparse_trials(design, split + at, first, end, sums[at], task_sums, times_scored)
