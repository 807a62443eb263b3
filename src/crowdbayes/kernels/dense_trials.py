"""The trials of the study for two classes, in vector lanes, so that a step has no branch."""

from typing import Any

import numpy as np

from crowdbayes.kernels import lanes
from crowdbayes.kernels.jit import compiled, inlined, internal, shuffled
from crowdbayes.kernels.splits import (
    LOSSES,
    MARGIN,
    MV_POSITIVE_RIGHT,
    MV_RIGHT,
    N_SUMS,
    POSITIVE_RIGHT,
    RIGHT,
    USED,
    WINS,
    Design,
    counting,
    draw_split,
    group_tables,
)

# A task's state packs its credit and the vote's, in halves, and the answers used. Those of BLOCK tasks can be added.
MV_SHIFT, USED_SHIFT, FIELD = 7, 14, 127
MOST_DENSE_WORKERS, MOST_DENSE_ODDS = 4000, 10.0  # that those bits hold; log-odds that 31 bits resolve within MARGIN
UNROLLED, PASSED = 4, 2**31 - 1
# Tasks in a vector, few enough for their course to stay in AVX2's registers; in a block; and thresholds in a vector.
TASKS, BLOCK, LEVELS = 16, 32, 32
(load_tasks, no_tasks), (load_levels, no_levels) = lanes.of_width(TASKS), lanes.of_width(LEVELS)
HIGH, LOW, COUNT = range(3)  # what an answer adds: to the log-odds above and below their 16th bit, and to the counts


@internal
def dense_trials(
    design: Design, split: int, first: int, end: int, sums: Any, task_sums: Any, times_scored: Any
) -> None:
    """As sparse_trials, for two classes and no zero probabilities.

    Log-odds are integers that point toward the true class. First the lanes have tasks, and note their course. Then
    they have thresholds: each takes a task's state after every answer until it is passed, and so ends with the state
    at which it stopped.
    """
    workers, trains, scored = draw_split(design, split)
    tables, tested = group_tables(design, workers, trains), workers[design.n_train :]
    n_choices, n_tested, n_levels = len(tables), len(tested), len(design.log_odds)
    tasks, row, n_tasks = counting(len(scored)), counting(len(scored)), 0
    for task in range(len(scored)):
        tasks[n_tasks], row[task] = task, n_tasks
        n_tasks += scored[task]
    n_rows, stride = (n_tasks + TASKS - 1) // TASKS, (n_tested + UNROLLED - 1) // UNROLLED * UNROLLED
    ratios, longest = np.empty(tables.shape[:3]), 0.0
    for choice in range(n_choices):
        for group in range(tables.shape[1]):
            for label in range(tables.shape[2]):
                ratios[choice, group, label] = np.log(tables[choice, group, label, 0] / tables[choice, group, label, 1])
                longest = max(longest, abs(ratios[choice, group, label]))
    unit = 2.0**47 / (design.log_odds[-1] + longest + 1)  # so that 31 bits hold a step past the highest threshold
    steps = np.zeros((n_choices, n_rows, stride, 3, TASKS), np.int32)
    for choice in range(n_choices):
        for place, worker in enumerate(tested):
            _lay_out(
                design,
                worker,
                scored,
                row,
                ratios[choice, design.groups[choice, worker]],
                unit,
                steps[choice, :, place],
            )
    prior, starts = round(unit * np.log(design.prior[0] / design.prior[1])), np.zeros((n_rows, 2, TASKS), np.int32)
    for i in range(n_rows * TASKS):  # log-odds and their peak
        starts[i // TASKS, 0, i % TASKS] = prior * (1 if i < design.n_scored[0] else -1) >> 16
        starts[i // TASKS, 1, i % TASKS] = 0 if i < n_tasks else PASSED
    places, order, tie = counting(stride), counting(stride), round(unit * MARGIN) >> 16  # padded with nobody
    limits, lengths, course = (
        np.empty(LEVELS, np.int32),
        np.empty(BLOCK, np.int32),
        np.empty(stride * 2 * BLOCK, np.int32),
    )
    totals, credits = np.empty((n_choices, N_SUMS, LEVELS), np.int32), np.empty((n_choices, n_tasks, LEVELS), np.int32)
    batch = max(PASSED // (2 * n_tasks * stride), 1)  # trials whose totals fit

    for level in range(0, n_levels, LEVELS):
        for lane in range(LEVELS):
            limits[lane] = round(unit * (design.log_odds[min(level + lane, n_levels - 1)] + MARGIN)) >> 16
        limit = load_levels(limits, 0)
        for begin in range(first, end, batch):
            totals[:] = 0
            credits[:] = 0
            for number in range(begin, min(begin + batch, end)):
                shuffled(places, order, n_tested, design.seed, split, number)
                for choice in range(n_choices):
                    lead = no_levels()
                    for block in range(0, n_tasks, BLOCK):
                        size = min(n_tasks - block, BLOCK)
                        for i in range(0, size, TASKS):
                            own = (block + i) // TASKS
                            _note_course(
                                steps,
                                (choice * n_rows + own) * stride,
                                order,
                                starts,
                                own,
                                limits[-1],
                                tie,
                                course,
                                lengths,
                                i,
                            )
                        middle = min(max(design.n_scored[0] - block, 0), size)
                        for truth in range(2):
                            packed = no_levels()
                            for i in range(truth * middle, size if truth else middle):
                                start = (i & -TASKS) * 2 * stride + (i & TASKS - 1)
                                state, cell = (
                                    _stopped(course, start, lengths[np.uint64(i)], limit),
                                    (choice * n_tasks + block + i) * LEVELS,
                                )
                                packed = lanes.add(packed, state)
                                lanes.store(
                                    credits, cell, lanes.add(load_levels(credits, cell), lanes.masked(state, FIELD))
                                )
                            lead = lanes.add(lead, _add_states(totals, choice, packed, truth == design.positive))
                    _add(totals, choice, WINS, lanes.if_greater(lead, 0, 1, 0))
                    _add(totals, choice, LOSSES, lanes.if_greater(0, lead, 1, 0))
            for choice in range(n_choices):
                for lane in range(min(LEVELS, n_levels - level)):
                    for field in range(N_SUMS):
                        halves = RIGHT <= field <= MV_POSITIVE_RIGHT
                        sums[choice, field, level + lane] += totals[choice, field, lane] * (0.5 if halves else 1.0)
                    for i in range(n_tasks):
                        task_sums[choice, tasks[i], level + lane] += 0.5 * credits[choice, i, lane]
    for task in tasks[:n_tasks]:
        times_scored[task] += end - first


@inlined
def _lay_out(design: Design, worker: int, scored: Any, row: Any, ratios: Any, unit: float, steps: Any) -> None:
    """steps is this worker's: (blocks of tasks, 3, lanes)."""
    for a in range(design.indptr[worker], design.indptr[worker + 1]):
        task, label = np.uint32(design.task[np.uint64(a)]), np.uint32(design.label[np.uint64(a)])
        if scored[task]:
            block, lane = np.uint64(row[task]) // np.uint64(TASKS), np.uint64(row[task]) % np.uint64(TASKS)
            sign, named = 1 - 2 * design.truth[task], design.label_class[label]
            ratio = sign * np.int64(np.rint(unit * ratios[label]))
            steps[block, HIGH, lane], steps[block, LOW, lane] = ratio >> 16, ratio & 0xFFFF
            steps[block, COUNT, lane] = (sign * (named >= 0) * (1 - 2 * named) << 16) + 1


@inlined
def _note_course(
    steps: Any,
    own: int,
    order: Any,
    starts: Any,
    block: int,
    highest: int,
    tie: int,
    course: Any,
    lengths: Any,
    first: int,
) -> None:
    """For each answer, the peak of each task's log-odds before it and the state after it; and how many it needs."""
    high, peak = load_tasks(starts, 2 * block * TASKS), load_tasks(starts, (2 * block + 1) * TASKS)
    low = count = length = no_tasks()
    step, start = 0, first * 2 * len(order)
    while step < len(order) and lanes.n_greater(peak, highest) < TASKS:
        length = lanes.add(length, lanes.if_greater(peak, highest, 0, UNROLLED))
        for ahead in range(UNROLLED):
            at = (own + order[np.uint64(step + ahead)]) * 3 * TASKS
            high = lanes.add(high, load_tasks(steps, at + HIGH * TASKS))
            low = lanes.add(low, load_tasks(steps, at + LOW * TASKS))
            count = lanes.add(count, load_tasks(steps, at + COUNT * TASKS))
            odds, used = lanes.add(high, lanes.shifted(low, 16)), lanes.masked(count, 0xFFFF)
            state = lanes.if_greater(odds, tie, 2, lanes.if_greater(-tie - 1, odds, 0, 1))
            vote = lanes.if_greater(count, 0xFFFF, 2 << MV_SHIFT, lanes.if_greater(0, count, 0, 1 << MV_SHIFT))
            lanes.store(course, start + 2 * (step + ahead) * TASKS, peak)
            lanes.store(
                course,
                start + (2 * (step + ahead) + 1) * TASKS,
                lanes.add(lanes.add(state, vote), lanes.times(used, 1 << USED_SHIFT)),
            )
            peak = lanes.if_greater(used, 0, lanes.most(peak, lanes.magnitude(odds)), peak)
        step += UNROLLED
    lanes.store(lengths, first, length)


@inlined
def _stopped(course: Any, start: int, length: int, limit: Any) -> Any:
    state = no_levels()
    for step in range(0, length, UNROLLED):
        for ahead in range(UNROLLED):
            at = 2 * (step + ahead) * TASKS + start
            state = lanes.if_greater(course[np.uint64(at)], limit, state, course[np.uint64(at + TASKS)])
    return state


@inlined
def _add_states(totals: Any, choice: int, packed: Any, positive: bool) -> Any:
    """Returns the credit of Bayes less that of the vote."""
    right, mv_right = lanes.masked(packed, FIELD), lanes.masked(lanes.shifted(packed, MV_SHIFT), FIELD)
    _add(totals, choice, USED, lanes.shifted(packed, USED_SHIFT))
    _add(totals, choice, RIGHT, right)
    _add(totals, choice, MV_RIGHT, mv_right)
    if positive:
        _add(totals, choice, POSITIVE_RIGHT, right)
        _add(totals, choice, MV_POSITIVE_RIGHT, mv_right)
    return lanes.add(right, lanes.times(mv_right, -1))


@inlined
def _add(totals: Any, choice: int, field: int, values: Any) -> None:
    at = (choice * N_SUMS + field) * LEVELS
    lanes.store(totals, at, lanes.add(load_levels(totals, at), values))


@compiled
def dense_splits(
    design: Design, split: int, first: int, end: int, sums: Any, task_sums: Any, times_scored: Any
) -> None:
    for at in range(len(sums)):
        dense_trials(design, split + at, first, end, sums[at], task_sums, times_scored)
