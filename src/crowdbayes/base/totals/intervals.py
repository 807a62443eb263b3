"""The estimates and their errors: from the model alone, or corrected by a random sample of gold."""

from typing import Any, NamedTuple

import numpy as np

from crowdbayes.base.totals.census import Doubt
from crowdbayes.kernels.arrays import Codes, Reals, by_group, normalised

# In log-odds, how far all of a model's probabilities are off together. On real crowds that is mostly far less and now
# and then far more, so the first is set for the tail. The second is what is left in a group once gold corrects all.
SHARED_ERROR, LOCAL_ERROR = 1.35, 0.6
ROUNDS = 200


class Estimate(NamedTuple):
    """Each is (groups, classes)."""

    total: Reals
    variance: Reals


def localised(probas: Reals, group: Codes, n_groups: int) -> tuple[Reals, float]:
    """Probabilities under each group's own class proportions, and the number of tasks that the prior on those is worth.

    A model takes one mix of classes for all tasks, and so finds a little of every class in every group. The groups'
    mixes have a Dirichlet prior around that one, as strong as their spread suggests.
    """
    sizes, usual = np.bincount(group, minlength=n_groups), probas.mean(axis=0)
    shares = by_group(probas, group, n_groups) / sizes[:, None]
    if n_groups < 2 or len(group) <= n_groups:
        return probas, 0.0 if n_groups < 2 else np.inf
    between, spread = sizes @ np.sum((shares - usual) ** 2, axis=1), float(probas.var(axis=0).sum())
    within = (len(group) * spread - between) / (len(group) - n_groups)
    excess = (between - (n_groups - 1) * within) / (len(group) - sizes @ sizes / len(group))
    if excess <= 1e-12:
        return probas, np.inf
    strength = max(spread**2 / (usual @ (1 - usual)) / excess - 1, 1.0)  # a blurred class shows a part of each change
    likelihood, shares = probas / np.maximum(usual, 1e-300), np.tile(usual, (n_groups, 1))
    for _ in range(ROUNDS):
        own = normalised(likelihood * shares[group])
        before, shares = shares, normalised(by_group(own, group, n_groups) + strength * usual)
        if np.abs(shares - before).max() < 1e-5:
            break
    return own, strength


def by_model(probas: Reals, group: Codes, sizes: Reals, strength: Any, bias: float) -> tuple[Estimate, Reals]:
    """With the doubt of each group and class: the variance that it would have if the probabilities were exact.

    That is widened for the class proportions, which were estimated too (Louis 1982), and for an error that all of
    the probabilities share.
    """
    total, doubt = (by_group(values, group, len(sizes)) for values in (probas, probas * (1 - probas)))
    information = total * (1 - total / sizes[:, None]) * (1 + np.minimum(strength, 1e12) / sizes[:, None])
    variance = doubt / np.maximum(1 - doubt / np.maximum(information, 1e-12), 0.1) + (bias * doubt) ** 2
    return Estimate(total, variance), doubt


def by_amounts(expected: Reals, doubt: Doubt, known: Any, group: Codes, n_groups: int) -> tuple[Estimate, Reals, Reals]:
    """As by_model, for amounts of any size; and by column, the square of a usual mistake. Known tasks have no doubt."""
    unknown = np.ones((len(group), 1))
    unknown[known] = 0
    own, shared = (by_group(values * unknown, group, n_groups) for values in (doubt.variance, doubt.shared))
    return Estimate(by_group(expected, group, n_groups), own + shared**2), own, doubt.variance.mean(axis=0) + 1e-300


def slopes(predicted: Reals, truth: Reals) -> Reals:
    """By class: how far to follow the predictions (the λ of PPI++). A rare class takes that of all classes."""
    ours, theirs = predicted - predicted.mean(axis=0), truth - truth.mean(axis=0)
    products, squares = np.sum(ours * theirs, axis=0), np.sum(ours * ours, axis=0)
    return np.asarray(np.maximum((products + 2 * (products.sum() + 1) / (squares.sum() + 1)) / (squares + 2), 0))


def by_gold(
    totals: Reals, sizes: Reals, predicted: Reals, truth: Reals, group: Codes, slope: Reals, mistake: Reals
) -> Estimate:
    """Prediction-powered inference: the summed predictions, plus their mean error on the sample for every task.

    predicted, truth and group are of the sample. The variance counts one more mistake than the sample has, since one
    with few of them would otherwise claim to be certain. mistake is the square of its size.
    """
    n, residuals = np.bincount(group, minlength=len(sizes))[:, None].clip(1), truth - slope * predicted
    mean, size = by_group(residuals, group, len(sizes)) / n, sizes[:, None]
    squares = by_group((residuals - mean[group]) ** 2, group, len(sizes))
    return Estimate(
        slope * totals + size * mean, size * (size - n) / n * (squares / np.maximum(n - 2, 1) + mistake / n)
    )
