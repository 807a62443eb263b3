"""Sorting and summing over the segments of a sparse array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdbayes import _core
from crowdbayes.kernels.arrays import Codes, Offsets, Reals
from crowdbayes.kernels.runner import CHUNK, bounds, run, segment_spans, spans


def recode(values: NDArray[Any], lookup: Codes, least: int = 0, n_jobs: int | None = 1) -> Codes:
    """lookup[values - least], with -1 for a value outside it."""
    out = np.empty(len(values), np.int32)
    run(lambda span: _core.recode(values[span], least, lookup, out[span]), spans(len(values), 4 * CHUNK), n_jobs)
    return out


def group(codes: Codes, n_codes: int) -> tuple[Offsets, Codes]:
    """A segment per code, listing the positions at which it occurs."""
    indptr, positions = np.empty(n_codes + 1, np.int64), np.empty(len(codes), np.int32)
    _core.group(codes, indptr, positions)
    return indptr, positions


def sort_within(indptr: Offsets, key: Codes, positions: Codes, sorted_key: Codes | None, n_jobs: int | None) -> int:
    """Sorts each segment of positions by key[position], in place. Returns the number of repeated keys."""

    def sort(span: slice) -> int:
        return _core.sort_segments(bounds(indptr, span), key, positions, sorted_key)

    return sum(run(sort, segment_spans(indptr), n_jobs))


def sum_rows(indptr: Offsets, index: Codes, table: Reals, n_jobs: int | None, out: Reals | None = None) -> Reals:
    """For each segment, the sum of the rows of table that it lists."""
    sums = np.empty((len(indptr) - 1, table.shape[1])) if out is None else out
    run(lambda span: _core.gather(bounds(indptr, span), index, table, sums[span]), segment_spans(indptr), n_jobs)
    return sums


def owners(indptr: Offsets) -> Codes:
    """The segment of each entry."""
    return np.repeat(np.arange(len(indptr) - 1, dtype=np.int32), np.diff(indptr))
