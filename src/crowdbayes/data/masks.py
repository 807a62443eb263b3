"""Masks of pixels, as polygons."""

from typing import Any

import numpy as np


def outline_of_mask(mask: Any) -> Any:
    """A shapely geometry that covers the pixels which are set."""
    import shapely

    steps = np.diff(np.pad(np.asarray(mask) > 0, ((0, 0), (1, 1))).astype(np.int8), axis=1)
    (rows, starts), ends = np.nonzero(steps > 0), np.nonzero(steps < 0)[1]
    return shapely.simplify(shapely.union_all(shapely.box(starts, rows, ends, rows + 1)), 0)
