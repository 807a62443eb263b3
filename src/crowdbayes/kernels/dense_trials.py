"""The trials of the study for two classes, with the thresholds in vector lanes, so that a step has no branch."""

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

MOST_DENSE_WORKERS = 16_000  # a lane holds the lead in votes (15 bits), the answers used (15) and the credit (2)
UNROLLED = 4


@internal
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
    tasks, row, n_tasks = counting(len(scored)), counting(len(scored)), 0
    for task in range(len(scored)):
        tasks[n_tasks], row[task] = task, n_tasks
        n_tasks += scored[task]
    n_first, stride = design.n_scored[0], (n_tested + UNROLLED) // UNROLLED * UNROLLED
    unit = 2.0**46 / (design.log_odds[-1] + 1)  # so that a threshold fits 31 bits once the lowest 16 are dropped
    ratios = np.empty(tables.shape[:3], np.int64)
    for choice in range(n_choices):
        for group in range(tables.shape[1]):
            for label in range(tables.shape[2]):
                ratio = tables[choice, group, label, 0] / tables[choice, group, label, 1]
                ratios[choice, group, label] = round(unit * np.log(ratio))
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
    places, order = counting(stride), counting(stride)  # padded with nobody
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
    for task in tasks[:n_tasks]:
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
