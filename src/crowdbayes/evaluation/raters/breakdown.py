"""Agreement by class, by pair of workers, and without each worker."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes.base.ratings import Ratings
from crowdbayes.evaluation.raters.coefficients import MOST_COLUMNS, cohen
from crowdbayes.evaluation.raters.metrics import Metric, Nominal, metrics
from crowdbayes.evaluation.raters.resampling import Resampler
from crowdbayes.kernels.arrays import Codes, Reals


def by_class(paired: Ratings, over: Resampler) -> pd.DataFrame:
    """Each class against all others. agreement is how often a second worker names it where one has."""
    from scipy.sparse import csr_array

    level, sizes, index = paired.level, paired.sizes, pd.Index([], name="class")
    if level.classes is None:
        return pd.DataFrame(index=index, columns=["n_answers", "agreement", "krippendorff_alpha", "low", "high"])
    given = csr_array((np.ones(len(paired.task)), (paired.task, paired.label)), (len(sizes), len(level.words)))
    cells, width = (given @ level.members).tocoo(), len(level.classes)
    n, named = over(paired.task)[:, None], over(cells.row, cells.data, cells.col, width)
    apart = over(cells.row, cells.data * (sizes[cells.row] - cells.data) / (sizes[cells.row] - 1), cells.col, width)
    found = over.interval(1 - (n - 1) * apart / (named * (n - named)))
    columns = {"n_answers": np.rint(named[0]).astype(np.int64), "agreement": 1 - apart[0] / named[0]}
    return pd.DataFrame(columns | {"krippendorff_alpha": found.pop("estimate")} | found, level.classes.rename("class"))


def by_worker(paired: Ratings, metric: Metric) -> pd.DataFrame:
    """agreement is the share of the others' answers to their tasks that are the same."""
    task, worker, label, n_workers = paired.task, paired.worker, paired.label, len(paired.workers)
    sizes, own = paired.sizes[task], metric.sums(task, label)
    n = np.bincount(worker, minlength=n_workers)
    same = np.bincount(worker, 1 - Nominal().sums(task, label) / (sizes - 1), n_workers) / n
    # Without a worker, a task of two loses its other answer too.
    total, to_all = np.bincount(task, own)[task], metric.sums(np.zeros_like(task), label)
    lost = total / (sizes - 1) - (sizes > 2) * (total - 2 * own) / np.maximum(sizes - 2, 1)
    two = np.flatnonzero(sizes == 2)
    partner = two.reshape(-1, 2)[:, ::-1].ravel()
    whose, gone = np.r_[worker, worker[two]], np.r_[np.arange(len(task)), partner]
    removed = np.bincount(whose, 2 * to_all[gone] - metric.sums(whose, label[gone]), n_workers)
    observed, left = np.sum(own / (sizes - 1)), len(task) - np.bincount(whose, minlength=n_workers)
    without = 1 - (left - 1) * (observed - np.bincount(worker, lost, n_workers)) / (to_all.sum() - removed)
    if paired.level.name == "ordinal" and n_workers <= MOST_COLUMNS:  # the ranks move too
        without = np.array([_alpha(pairable(paired.where(worker != one))) for one in range(n_workers)])
    without = np.where((left > 1) & np.isfinite(without), without, np.nan)
    columns = {"n_answers": n, "agreement": same, "alpha_without": without}
    change = without - (1 - (len(task) - 1) * observed / to_all.sum())
    return pd.DataFrame(columns | {"change": change}, paired.workers.rename("worker"))[n > 0]


def pairable(ratings: Ratings) -> Ratings:
    return ratings.where(ratings.sizes[ratings.task] > 1)


def _alpha(paired: Ratings) -> float:
    if not len(task := paired.task):
        return np.nan
    metric = next(iter(metrics(paired.level, paired.label).values()))
    observed = np.sum(metric.sums(task, paired.label) / (paired.sizes[task] - 1))
    return float(1 - (len(task) - 1) * observed / metric.sums(np.zeros_like(task), paired.label).sum())


def meetings(paired: Ratings) -> Iterator[tuple[int, int, Any, Codes, Codes]]:
    """For each two of the busiest workers who share tasks: those tasks, and their labels."""
    busy = np.sort(np.argsort(-np.bincount(paired.worker), kind="stable")[:MOST_COLUMNS])
    kept, grid = np.isin(paired.worker, busy), np.full((len(busy), len(paired.tasks)), -1, np.int32)
    grid[np.searchsorted(busy, paired.worker[kept]), paired.task[kept]] = paired.label[kept]
    done = [np.flatnonzero(row >= 0) for row in grid]
    for one, other in combinations(range(len(busy)), 2):
        if len(tasks := done[one][grid[other, done[one]] >= 0]):
            yield int(busy[one]), int(busy[other]), tasks, grid[one, tasks], grid[other, tasks]


def pair_figures(paired: Ratings, metric: Metric, over: Resampler) -> dict[tuple[int, int], dict[str, Reals]]:
    """Cohen's kappa for classes. For other kinds it is alpha, against the chance disagreement of all workers."""
    level, found, n = paired.level, {}, len(paired.task)
    classes = level.name in ("nominal", "ordinal")
    expected = 1.0 if classes else metric.sums(np.zeros_like(paired.task), paired.label).sum() / (n * (n - 1))
    for one, other, tasks, first, second in meetings(paired):
        shared = over(tasks)
        own = {"n_tasks": shared, "agreement": over(tasks, first == second) / shared}
        if classes:
            found[one, other] = own | cohen(tasks, first, second, level.values, over)
        else:
            found[one, other] = own | {"krippendorff_alpha": 1 - over(tasks, metric(first, second)) / shared / expected}
    return found


def pair_table(found: dict[tuple[int, int], dict[str, Reals]], workers: pd.Index, over: Resampler) -> pd.DataFrame:
    """The interval is of the last figure."""
    rows = []
    for own in found.values():
        ends = over.interval([*own.values()][-1])
        rows.append({name: values[0] for name, values in own.items()} | {"low": ends["low"], "high": ends["high"]})
    codes = np.array(list(found), np.int64).reshape(-1, 2).T
    index = pd.MultiIndex.from_arrays([workers.take(own) for own in codes], names=["first", "second"])
    table = pd.DataFrame(rows, index, None if rows else ["n_tasks", "agreement", "low", "high"])
    return table.replace([np.inf, -np.inf], np.nan).astype({"n_tasks": np.int64})
