"""The array types that kernels exchange."""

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


def log(values: Reals) -> Reals:
    """The logarithm, with -inf for 0 and no warning."""
    with np.errstate(divide="ignore"):
        return np.log(values)
