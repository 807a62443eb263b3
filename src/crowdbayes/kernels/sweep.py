"""Drives the compiled sweep that every iterative model shares."""

from functools import cached_property, reduce
from math import prod
from operator import iadd
from typing import Any

import numpy as np

from crowdbayes import _core
from crowdbayes.kernels.arrays import Codes, Offsets, Reals
from crowdbayes.kernels.runner import CHUNK, bounds, run, segment_spans, spans, thread_count
from crowdbayes.kernels.segments import group, owners, recode, sum_rows, tally

MOST_COPIES, HUGE_PAGE = 16, 2 << 20


class Sweep:
    """Steps 2 and 3 over one set of answers, whose rows are source × n_labels + label.

    Where the table is small, each chunk of tasks fills a copy of the counts in the same pass that computes q. Where
    the copies would cost more than 8 bytes an answer, q is computed by task and then summed by row.
    """

    def __init__(self, indptr: Offsets, rows: Codes, shape: tuple[int, int, int], n_jobs: int | None) -> None:
        self.indptr, self.rows, self.shape, self.n_jobs = indptr, rows, shape, n_jobs
        self.affordable, wanted = len(rows) // prod(shape), -(-len(rows) // CHUNK)
        self.fused = wanted <= 1 or self.affordable >= min(wanted, 2)
        count = max(1, min(wanted, self.affordable, MOST_COPIES))
        self.spans = segment_spans(indptr, 1 << (count.bit_length() - 1) if self.fused else None)

    def count(self, q: Reals) -> Reals:
        """Step 3 alone, for a given q."""

        def step(span: slice) -> Reals:
            counts = np.zeros(self.shape)
            _core.scatter(bounds(self.indptr, span), self.rows, q[span], _flat(counts))
            return counts

        if self.fused:
            return self._summed(run(step, self.spans, self.n_jobs))
        return sum_rows(*self._by_row, q, self.n_jobs).reshape(self.shape)

    def expect(
        self,
        table: Reals,
        prior: Reals,
        offset: Reals | None = None,
        gold: Codes | None = None,
        room: Reals | None = None,
    ) -> tuple[Reals, Reals, float, float]:
        """Step 2, then step 3. Returns the fields of Stats.

        offset is added to each task's log prior. room is earlier counts, which it may overwrite.
        """
        q, width = self._q, len(prior)

        def step(span: slice) -> tuple[Reals, Any]:
            sums, counts = np.zeros(width + 2), _flat(np.zeros(self.shape)) if self.fused else None
            given = _flat(table), prior, None if offset is None else offset[span], None if gold is None else gold[span]
            sums[width:] = _core.sweep(bounds(self.indptr, span), self.rows, *given, q[span], sums[:width], counts)
            return sums, counts

        parts = run(step, self.spans, self.n_jobs)
        sums = sum((own for own, _ in parts), np.zeros(width + 2))
        counts = self._summed([own for _, own in parts]) if self.fused else self.count(q)
        return counts, sums[:width], sums[width], sums[width + 1]

    def q(self, tasks: Codes | Offsets | None = None) -> Reals:
        """A copy of what the last step 2 found."""
        return self._q.copy() if tasks is None else self._q.take(tasks, axis=0)

    def _summed(self, copies: list[Reals]) -> Reals:
        return reduce(iadd, copies or [np.zeros(self.shape)]).reshape(self.shape)

    @cached_property
    def sizes(self) -> Offsets:
        """The answers of each row."""
        return tally(self.rows, self.shape[0] * self.shape[1])

    @cached_property
    def _q(self) -> Reals:
        return np.empty((len(self.indptr) - 1, self.shape[2]))

    @cached_property
    def _by_row(self) -> tuple[Offsets, Codes]:
        starts, positions = group(self.rows, self.shape[0] * self.shape[1])
        return starts, recode(positions, owners(self.indptr), n_jobs=self.n_jobs)


class NarrowSweep(Sweep):
    """For many answers: `expect` works in the fixed point of src/core/narrow.h.

    With few classes each thread fills counts of its own as it goes, and since they are integers, it does not matter
    which takes what. With many, q is computed by task and then summed by row.
    """

    def expect(
        self,
        table: Reals,
        prior: Reals,
        offset: Reals | None = None,
        gold: Codes | None = None,
        room: Reals | None = None,
    ) -> tuple[Reals, Reals, float, float]:
        (sizes, narrow, q, sure, copies), flat, width = self._room, _flat(table), len(prior)
        pieces, idle = spans(len(flat), CHUNK // width), list(copies)
        left_out = sum(run(lambda span: _core.narrow(flat[span], sizes[span], narrow[span]), pieces, self.n_jobs))

        def step(span: slice) -> Reals:
            sums, own = np.zeros(width + 2), idle.pop() if len(copies) else None
            given = narrow, prior, None if offset is None else offset[span], None if gold is None else gold[span]
            found = q[span], sure[span], sums[:width], own
            sums[width:] = _core.narrow_sweep(bounds(self.indptr, span), self.rows, *given, *found)
            if own is not None:
                idle.append(own)
            return sums

        sums = sum(run(step, segment_spans(self.indptr), len(copies) or self.n_jobs), np.zeros(width + 2))
        counts = np.empty_like(flat) if room is None else _flat(room)
        if len(copies):
            run(lambda span: _core.collect(copies, span.start, sizes[span], counts[span]), pieces, self.n_jobs)
        else:
            starts, tasks = self._by_row
            pieces = segment_spans(starts)
            run(
                lambda span: _core.narrow_count(bounds(starts, span), tasks, q, sure, counts[span]), pieces, self.n_jobs
            )
        return counts.reshape(self.shape), sums[:width], sums[width], sums[width + 1] + left_out

    def q(self, tasks: Codes | Offsets | None = None) -> Reals:
        q, sure = (own if tasks is None else own.take(tasks, axis=0) for own in self._room[2:4])
        probas = np.empty((len(q), self.shape[2]))
        _core.widen(q, sure, probas)
        return probas

    @cached_property
    def _room(self) -> tuple[Reals, Codes, Codes, Codes, Offsets]:
        """The answers of each row; and space for the table, q, the sure classes and the threads' counts."""
        n_tasks, n_rows, width = len(self.indptr) - 1, self.shape[0] * self.shape[1], _core.narrow_width(self.shape[2])
        n_copies = min(thread_count(self.n_jobs), 1 + self.affordable) * (self.shape[2] <= _core.FEW_CLASSES)
        narrow = _aligned((n_rows, width), np.int32), _aligned((n_tasks, width), np.int32), np.zeros(n_tasks, np.int32)
        return self.sizes.astype(float), *narrow, _aligned((n_copies, n_rows, width), np.int64)


def _flat(table: Reals) -> Reals:
    return table.reshape(-1, table.shape[2])


def _aligned(shape: tuple[int, ...], dtype: Any) -> Any:
    """Zeros on whole huge pages, which NumPy asks Linux for: on small ones, most scattered reads miss the TLB too."""
    size = prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(size + 2 * HUGE_PAGE, np.uint8)
    return room[-room.ctypes.data % HUGE_PAGE :][:size].view(dtype).reshape(shape)


def expected_logs(
    counts: Reals, alpha0: Reals, n_jobs: int | None = 1, room: Reals | None = None
) -> tuple[Reals, float]:
    """Step 1 for alpha = alpha0 + counts, of shape (workers, labels, classes): E[ln π], and the sum of ln B(alpha).

    alpha0 has one matrix for all workers or one for each. room is an earlier table, to be overwritten.
    """
    table = np.empty_like(counts) if room is None else room

    def step(span: slice) -> float:
        return _core.dirichlet(counts[span], alpha0[span] if len(alpha0) > 1 else alpha0, table[span])

    return table, sum(run(step, spans(len(counts), CHUNK // 4 // counts[0].size), n_jobs))
