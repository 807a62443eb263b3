"""What both paths of the Monte Carlo study share: the design, a split, its tables, and the sums that they fill."""

from typing import Any, NamedTuple

import numpy as np

from crowdbayes.kernels.arrays import Codes, Offsets, Reals
from crowdbayes.kernels.jit import compiled, inlined, internal, shuffled

MARGIN = 1e-7  # in log-odds: wide enough for the dense path's 32-bit thresholds
USED, RIGHT, MV_RIGHT, POSITIVE_RIGHT, MV_POSITIVE_RIGHT, WINS, LOSSES = range(7)
N_SUMS = 7
WORKERS_PART: Any = np.int64(-1)  # of a split's random streams; orders have 0 and up


class Design(NamedTuple):
    """The answers to gold tasks, by worker. Tasks are sorted by class."""

    indptr: Offsets  # (workers + 1,)
    task: Codes
    label: Codes
    label_class: Codes
    class_start: Offsets  # (classes + 1,)
    truth: Codes
    groups: Codes  # (choices, workers)
    n_groups: int  # the most that a choice has
    prior: Reals
    log_odds: Reals  # the thresholds, ascending
    pseudo_count: float
    positive: int
    n_train: int
    n_scored: Offsets  # by class: all of its tasks, or as many as are held out
    seed: int


@internal
def counting(n: int) -> Any:
    numbers = np.empty(n, np.int32)
    for i in range(n):
        numbers[i] = i
    return numbers


@compiled
def draw_split(design: Design, split: int) -> tuple[Any, Any, Any]:
    """The workers, with those who train first; and for each task, whether it trains and whether it is scored."""
    n_workers, n_tasks = len(design.indptr) - 1, len(design.truth)
    workers, tasks = np.empty(n_workers, np.int32), np.empty(n_tasks, np.int32)
    numbers, trains, scored = (
        counting(max(n_workers, n_tasks)),
        np.empty(n_tasks, np.bool_),
        np.empty(n_tasks, np.bool_),
    )
    shuffled(numbers, workers, n_workers, design.seed, split, WORKERS_PART)
    trains[:] = scored[:] = True
    for j in range(len(design.n_scored)):
        start, size = design.class_start[j], design.class_start[j + 1] - design.class_start[j]
        if design.n_scored[j] < size:
            shuffled(numbers, tasks, size, design.seed, split, -2 - j)
            for i in range(size):
                scored[start + tasks[i]] = i < design.n_scored[j]
                trains[start + tasks[i]] = i >= design.n_scored[j]
    return workers, trains, scored


@inlined
def _count(design: Design, worker: int, trains: Any, own: Any) -> bool:
    """Fills own with the worker's answers to the tasks that train, and says whether there are any."""
    own[:] = 0
    answered = False
    for a in range(design.indptr[worker], design.indptr[worker + 1]):
        task = np.uint32(design.task[np.uint64(a)])
        own[np.uint32(design.label[np.uint64(a)]), np.uint32(design.truth[task])] += trains[task]
        answered |= trains[task]
    return answered


@internal
def group_tables(design: Design, workers: Any, trains: Any) -> Any:
    """(choices, groups, labels, classes): P(label | class, group), as DemographicBayes counts it."""
    n_choices, n_labels, n_classes = len(design.groups), len(design.label_class), len(design.prior)
    pooled = design.n_groups
    tables = np.empty((n_choices, pooled + 1, n_labels, n_classes))
    seen, own = np.empty((n_choices, pooled + 1), np.bool_), np.empty((n_labels, n_classes), np.int32)
    tables[:], seen[:] = 0, False
    for worker in workers[: design.n_train]:
        answered = _count(design, worker, trains, own)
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
