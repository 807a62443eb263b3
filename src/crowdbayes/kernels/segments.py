"""Sorting and summing over the segments of a sparse array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdbayes import _core
from crowdbayes.kernels.arrays import Codes, Offsets, Reals
from crowdbayes.kernels.runner import CHUNK, bounds, run, segment_spans, spans

HEAP, MOST_HEAPS = 1 << 15, 1024  # answers that are sorted within the cache; places that are written to by turns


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


def tally(codes: Codes, n_codes: int) -> Offsets:
    """As np.bincount, which would first widen the codes."""
    counts = np.zeros(n_codes, np.int64)
    _core.tally(codes, 0, counts)
    return counts


def sort_within(indptr: Offsets, key: Codes, positions: Codes, n_jobs: int | None) -> None:
    """Sorts each segment of positions by key[position], in place."""
    run(lambda span: _core.sort_segments(bounds(indptr, span), key, positions), segment_spans(indptr), n_jobs)


def by_task(columns: list[Codes], n_tasks: int, n_jobs: int | None) -> tuple[Offsets, list[Codes], int]:
    """Sorts the columns task, worker and label by the first two, and uses up their arrays.

    Returns a segment for each task; worker, label and the original position; and how many pairs repeat another.
    """
    n = len(columns[0])
    shift = min(max(n_tasks // min(1 + n // HEAP, MOST_HEAPS), 1).bit_length(), 30)
    chunks, heaps = spans(n, max(CHUNK, n // 64)), np.empty((n, 4), np.int32)
    sizes = np.zeros((len(chunks), 1 + (n_tasks >> shift) + 8), np.int64)  # padded, so that threads share no cache line
    run(lambda at: _core.tally(columns[0][chunks[at]], shift, sizes[at]), range(len(chunks)), n_jobs)
    edges = np.append(0, np.cumsum(sizes.sum(axis=0)))
    places, indptr = edges[:-1] + np.cumsum(sizes, axis=0) - sizes, np.zeros(n_tasks + 1, np.int64)

    def deal(at: int) -> None:
        task, worker, label = (column[chunks[at]] for column in columns)
        _core.deal(task, worker, label, chunks[at].start, shift, places[at], heaps)

    def sort(heap: int) -> int:
        part, ends = slice(edges[heap], edges[heap + 1]), indptr[1:][heap << shift : heap + 1 << shift]
        repeats = _core.sort_heap(heaps[part], ends, *(column[part] for column in columns))
        ends += edges[heap]
        return repeats

    run(deal, range(len(chunks)), n_jobs)
    return indptr, columns, sum(run(sort, range(1 + (n_tasks >> shift)), n_jobs))


def sum_rows(indptr: Offsets, index: Codes, table: Reals, n_jobs: int | None) -> Reals:
    """For each segment, the sum of the rows of table that it lists."""
    sums = np.empty((len(indptr) - 1, table.shape[1]))
    run(lambda span: _core.gather(bounds(indptr, span), index, table, sums[span]), segment_spans(indptr), n_jobs)
    return sums


def owners(indptr: Offsets) -> Codes:
    """The segment of each entry."""
    return np.repeat(np.arange(len(indptr) - 1, dtype=np.int32), np.diff(indptr))
