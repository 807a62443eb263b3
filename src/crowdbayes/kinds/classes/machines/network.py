"""A small network that trains in a moment, so that a campaign can retrain it whenever it learns.

Its hidden layer is fixed: the standardised features, and Gaussian units around some of the tasks. Its output layer is a
ridge regression on the crowd's probabilities. Each fold of the tasks has its own, which saw no answer to them.
"""

import zlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdbayes.data.predictions import Said, said_of
from crowdbayes.kernels.arrays import Codes, Reals, normalised

NETWORK = "(network)"  # among the machines
FOLDS, UNITS, FEWEST = 10, 256, 20  # the last is of the tasks to learn from
RIDGES = np.geomspace(0.03, 30, 7)  # the one that best predicts the held-out folds is taken
SHARPNESS = 6.0  # from outputs to log-odds, which the panel then calibrates


class Described(NamedTuple):
    """The tasks that have features."""

    tasks: Codes
    values: NDArray[np.float32]  # (tasks, features)
    folds: Codes

    def part(self, rows: Any) -> "Described":
        return Described(self.tasks[rows], self.values[rows], self.folds[rows])


class Network(NamedTuple):
    mean: Reals
    scale: Reals
    centres: NDArray[np.float32]  # (units, features)
    mixing: Reals  # (units, units): makes the units' outputs uncorrelated at the centres
    weights: Reals  # (folds, hidden, classes)

    def hidden(self, values: Any) -> Reals:
        x = _standard(values, self.mean, self.scale)
        return np.hstack([x, _units(x, self.centres) @ self.mixing, np.ones((len(x), 1))])

    def said(self, described: Described) -> Said:
        outputs = np.empty((len(described.tasks), self.weights.shape[2]))
        for fold in np.unique(described.folds):
            rows = described.folds == fold
            outputs[rows] = self.hidden(described.values[rows]) @ self.weights[fold]
        odds = np.exp(SHARPNESS * (outputs - outputs.max(axis=1, keepdims=True)))
        return said_of(described.tasks, normalised(odds))


def folds_for(names: Iterable[str]) -> Codes:
    """From each task's id alone, so that it keeps its fold."""
    return np.array([zlib.crc32(name.encode()) % FOLDS for name in names], np.int32)


def train(described: Described, crowd: Reals) -> Network | None:
    """crowd holds the probabilities of each of these tasks, from its answers alone."""
    _, values, folds = described
    if len(values) < FEWEST:
        return None
    mean, deviation = values.mean(axis=0, dtype=float), values.std(axis=0, dtype=float)
    scale = np.where(deviation > 0, deviation, np.inf)
    centres = _standard(values[:: 1 + len(values) // UNITS], mean, scale).astype(np.float32)
    spectrum, axes = np.linalg.eigh(_units(centres.astype(float), centres))
    kept = spectrum > 1e-6 * spectrum[-1]
    network = Network(mean, scale, centres, axes[:, kept] / np.sqrt(spectrum[kept]), np.zeros(0))
    hidden, targets = network.hidden(values), crowd - crowd.mean(axis=0)
    if hidden.shape[1] > len(hidden):  # the same regression, in no more directions than there are tasks
        axes, triangle = np.linalg.qr(hidden.T)
        return network._replace(weights=axes @ _ridge(triangle.T, targets, folds))
    return network._replace(weights=_ridge(hidden, targets, folds))


def _ridge(inputs: Reals, targets: Reals, folds: Codes) -> Reals:
    """(folds, inputs, classes): the weights from all other folds."""
    from scipy.linalg import cho_factor, cho_solve

    gram, pull = inputs.T @ inputs, inputs.T @ targets
    weights, errors = np.empty((len(RIDGES), FOLDS, *pull.shape)), np.zeros(len(RIDGES))
    for fold in range(FOLDS):
        own, wanted = inputs[folds == fold], targets[folds == fold]
        rest, toward = gram - own.T @ own, pull - own.T @ wanted
        for at, ridge in enumerate(RIDGES):
            factor = cho_factor(rest + ridge * np.eye(len(rest)), overwrite_a=True, check_finite=False)
            weights[at, fold] = cho_solve(factor, toward, check_finite=False)
            errors[at] += np.sum((own @ weights[at, fold] - wanted) ** 2)
    return np.array(weights[errors.argmin()])


def _standard(values: Any, mean: Reals, scale: Reals) -> Reals:
    """Of length 1, on average."""
    return np.asarray(np.clip((values - mean) / scale, -10, 10) / np.sqrt(len(mean)))


def _units(x: Reals, centres: Any) -> Reals:
    distances = np.sum(x * x, axis=1)[:, None] + np.sum(centres * centres, axis=1) - 2 * x @ centres.T
    return np.asarray(np.exp(-np.maximum(distances, 0) / 2))
