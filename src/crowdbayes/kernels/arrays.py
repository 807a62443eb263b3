"""The array types that kernels exchange."""

from functools import reduce

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.float64]
Codes = NDArray[np.int32]
Offsets = NDArray[np.int64]
Flags = NDArray[np.bool_]


def normalised(values: Reals, axis: int = -1) -> Reals:
    """Scales to sum 1 along an axis. Where there is nothing to scale, the result is uniform."""
    total = np.expand_dims(np.einsum("...j->...", np.moveaxis(values, axis, -1)), axis)  # sum is slow on a short axis
    if total.all():
        return np.asarray(np.divide(values, total))
    return np.asarray(np.divide(values, total, out=np.full(values.shape, 1 / values.shape[axis]), where=total > 0))


def by_group(values: Reals, group: Codes, n_groups: int) -> Reals:
    """(groups, columns): the sums of the rows."""
    return np.stack([np.bincount(group, column, n_groups) for column in values.T], axis=1).astype(float)


def log(values: Reals) -> Reals:
    """The logarithm, with -inf for 0 and no warning."""
    with np.errstate(divide="ignore"):
        return np.log(values)


def first_faults(faults: dict[str, Flags]) -> tuple[dict[str, Flags], Flags]:
    """The faults that occur, with each row under the first that it has; and the rows that have none."""
    found, sound = {}, np.ones_like(next(iter(faults.values())))
    for reason, rows in faults.items():
        if (rows := rows & sound).any():
            found[reason], sound = rows, sound & ~rows
    return found, sound


def highest(values: Reals) -> Reals:
    """Of each row. max is slow on a short axis."""
    return np.asarray(reduce(np.maximum, values.T) if values.shape[1] < 10 else values.max(axis=1))
