"""The coefficients of agreement. Each is given for the tasks as they are, and then for each resample of them."""

from typing import Any

import numpy as np

from crowdbayes.base.ratings import Ratings
from crowdbayes.evaluation.raters.metrics import Metric, Nominal, Squared
from crowdbayes.evaluation.raters.resampling import Resampler
from crowdbayes.kernels.arrays import Codes, Reals

MOST_COLUMNS = 30  # workers, for a figure that needs each of them to answer every task


def alpha(paired: Ratings, metric: Metric, over: Resampler) -> Reals:
    """Krippendorff's, for ratings whose tasks each have two or more. A resample keeps the labels' distances."""
    task, label, width = paired.task, paired.label, len(paired.level.words)
    n, observed = over(task), over(task, metric.sums(task, label) / (paired.sizes[task] - 1))
    if isinstance(metric, Nominal) and paired.level.name != "sets":
        expected = n**2 - np.sum(over(task, None, label, width) ** 2, axis=1)
    elif isinstance(metric, Squared):
        values = metric.values[label] - metric.values[label].mean()
        expected = 2 * (n * over(task, values**2) - over(task, values) ** 2)
    else:  # to the first order in each task's weight
        means = over(task, metric.sums(np.zeros_like(task), label) / len(task)) / n
        expected = n**2 * (2 * means - means[0])
    return np.asarray(1 - (n - 1) * observed / np.where(expected > 1e-12 * expected[0], expected, np.nan))


def plain(paired: Ratings, metric: Metric, over: Resampler) -> Reals:
    """1 less the mean distance between two answers to a task, with each task counting once."""
    sizes = paired.sizes[paired.task]
    apart = metric.sums(paired.task, paired.label) / (sizes * (sizes - 1))
    return 1 - over(paired.task, apart) / over(paired.task, 1 / sizes)


def by_chance(ratings: Ratings, paired: Ratings, over: Resampler, graded: bool) -> tuple[Reals, Reals]:
    """Fleiss' kappa and Gwet's AC1, as Gwet (2014) has them for missing answers. Graded, the weights are quadratic."""
    n_classes, values, sizes = len(ratings.level.words), ratings.level.values, ratings.sizes[ratings.task]
    shares = over(ratings.task, 1 / sizes, ratings.label, n_classes)
    shares /= shares.sum(axis=1, keepdims=True)
    observed, squares, total = plain(paired, Nominal(), over), np.sum(shares**2, axis=1), float(n_classes)
    chance = squares
    if graded and values is not None:
        scaled = values / np.ptp(values)
        weights = 1 - (scaled - scaled[:, None]) ** 2
        observed, chance, total = (
            plain(paired, Squared(scaled), over),
            np.sum(shares @ weights * shares, 1),
            weights.sum(),
        )
    gwet = total / max(n_classes * (n_classes - 1), 1) * (1 - squares)
    return (observed - chance) / (1 - chance), (observed - gwet) / (1 - gwet)


def cohen(task: Any, first: Codes, second: Codes, values: Reals | None, over: Resampler) -> dict[str, Reals]:
    """Of two workers' labels on the same tasks; and with values, with linear and quadratic weights too."""
    distinct, codes = np.unique(np.r_[first, second], return_inverse=True)
    one, other = (over(task, None, own, len(distinct)) for own in np.split(codes, 2))
    n = one.sum(axis=1)
    found = {"cohen_kappa": 1 - n * over(task, first != second) / (n**2 - np.sum(one * other, axis=1))}
    for name, power in () if values is None else (("linear", 1), ("quadratic", 2)):
        assert values is not None
        costs = np.abs(values[distinct] - values[distinct, None]) ** power
        observed = over(task, np.abs(values[first] - values[second]) ** power)
        found[f"cohen_kappa_{name}"] = 1 - n * observed / np.sum(one @ costs * other, axis=1)
    return found


def intraclass(paired: Ratings, over: Resampler) -> dict[str, Reals]:
    """Shrout and Fleiss's (1979) ICC(1, 1) and ICC(1, k); and if all answer every task, ICC(2, 1) and ICC(3, 1)."""
    assert paired.level.values is not None
    task, values, sizes = paired.task, paired.level.values[paired.label], paired.sizes[paired.task]
    values = values - values.mean()
    means = np.bincount(task, values)[task] / sizes
    n, n_tasks, grand = over(task), over(task, 1 / sizes), over(task, values)
    within = over(task, (values - means) ** 2)
    between, error = (over(task, means**2) - grand**2 / n) / (n_tasks - 1), within / (n - n_tasks)
    k = (n - over(task, sizes) / n) / (n_tasks - 1)
    found = {"icc": (between - error) / (between + (k - 1) * error), "icc_of_mean": 1 - error / between}
    workers, column = np.unique(paired.worker, return_inverse=True)
    if len(workers) <= MOST_COLUMNS and (sizes == len(workers)).all():
        raters = np.sum(over(task, values, column, len(workers)) ** 2, axis=1) / n_tasks - grand**2 / n
        error = (within - raters) / ((n_tasks - 1) * (k - 1))
        total = between + (k - 1) * error
        found["icc_agreement"] = (between - error) / (total + k * (raters / (k - 1) - error) / n_tasks)
        found["icc_consistency"] = (between - error) / total
    return found
