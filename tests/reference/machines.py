"""Ridge regression without one fold, and prediction-powered inference, as a textbook writes them."""

import math

import numpy as np


def ridge_outputs(hidden, targets, folds, ridge):
    """Each row's output, from a regression on the rows of all other folds."""
    outputs = np.zeros_like(targets)
    for fold in set(folds):
        x, y = hidden[folds != fold], targets[folds != fold]
        outputs[folds == fold] = hidden[folds == fold] @ np.linalg.solve(x.T @ x + ridge * np.eye(x.shape[1]), x.T @ y)
    return outputs


def powered_total(predictions, truth, slope):
    """For one class. truth maps the sampled tasks to 0 or 1. Returns the estimate and its standard error."""
    size, n = len(predictions), len(truth)
    misses = [value - slope * predictions[task] for task, value in truth.items()]
    mean = sum(misses) / n
    spread = sum((miss - mean) ** 2 for miss in misses) / (n - 2) + 1 / n
    return slope * sum(predictions) + size * mean, size * math.sqrt((1 - n / size) * spread / n)
