"""Which objects of two lists are the same."""

from typing import Any

import numpy as np

from crowdbayes.kernels.arrays import Codes, Flags, Reals

OVERLAP = 0.5  # the least intersection of two boxes, as a share of their union


def paired(found: Reals, true: Reals, boxes: bool, radius: float, labels: Any = None) -> Flags:
    """Which of the found objects have a partner."""
    return np.asarray(partners(found, true, boxes, radius, labels) >= 0)


def partners(found: Reals, true: Reals, boxes: bool, radius: float, labels: Any = None) -> Codes:
    """Each found object's true one or -1, in a largest one-to-one pairing. Rows are x, y, width and height.

    labels are those of both. Partners have the same, unless one has none.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_bipartite_matching
    from scipy.spatial import KDTree

    if not len(found) or not len(true):
        return np.full(len(found), -1, np.int32)
    reach = np.hypot(*found[:, 2:].T) if boxes else radius  # boxes that overlap so much have centres as near as that
    near = KDTree(true[:, :2] + true[:, 2:] / 2).query_ball_point(found[:, :2] + found[:, 2:] / 2, reach)
    rows, columns = np.repeat(np.arange(len(found)), [len(own) for own in near]), np.concatenate(near).astype(np.int64)
    if boxes:
        one, other = found[rows], true[columns]
        sides = np.minimum(one[:, :2] + one[:, 2:], other[:, :2] + other[:, 2:]) - np.maximum(one[:, :2], other[:, :2])
        both = np.maximum(sides, 0).prod(axis=1)
        kept = both >= OVERLAP * (one[:, 2:].prod(axis=1) + other[:, 2:].prod(axis=1) - both)
        rows, columns = rows[kept], columns[kept]
    if labels is not None:
        kept = (labels[0][rows] == labels[1][columns]) | (labels[0][rows] == "") | (labels[1][columns] == "")
        rows, columns = rows[kept], columns[kept]
    links = csr_array((np.ones(len(rows)), (rows.astype(np.int32), columns.astype(np.int32))), (len(found), len(true)))
    return np.asarray(maximum_bipartite_matching(links, perm_type="column"))
