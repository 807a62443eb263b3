"""Drives the compiled sweep that every iterative model shares."""

import numpy as np

from crowdbayes import _core
from crowdbayes.kernels.arrays import Codes, Offsets, Reals
from crowdbayes.kernels.runner import CHUNK, bounds, run, segment_spans, spans
from crowdbayes.kernels.segments import group, owners, sum_rows

MOST_COPIES = 64


class Sweep:
    """Steps 2 and 3 over one set of answers, whose rows are source × n_labels + label.

    Where the table is small, each chunk of tasks fills a copy of the counts in the same pass that computes q. Where
    the copies would cost more than 8 bytes an answer, q is computed by task and then summed by row.
    """

    def __init__(self, indptr: Offsets, rows: Codes, shape: tuple[int, int, int], n_jobs: int | None) -> None:
        self.indptr, self.rows, self.shape, self.n_jobs = indptr, rows, shape, n_jobs
        n_rows, width = shape[0] * shape[1], shape[2]
        self.q = np.empty((len(indptr) - 1, width))
        wanted = -(-len(rows) // CHUNK)
        affordable = min(len(rows) // (n_rows * width), MOST_COPIES)
        self.fused = wanted <= 1 or affordable >= min(wanted, 4)
        if self.fused:
            count = max(1, min(wanted, affordable))
            self.spans = segment_spans(indptr, 1 << (count.bit_length() - 1))
            self._copies = np.empty((len(self.spans) - 1, n_rows, width))
        else:
            self.spans = segment_spans(indptr)
            self._row_indptr, positions = group(rows, n_rows)
            self._row_tasks = owners(indptr)[positions]

    def count(self, q: Reals) -> Reals:
        """Step 3 alone, for a given q."""
        counts = np.empty((self.shape[0] * self.shape[1], self.shape[2]))
        if self.fused:

            def scatter(chunk: int) -> None:
                span = self.spans[chunk]
                _core.scatter(bounds(self.indptr, span), self.rows, q[span], self._cleared(chunk, counts))

            run(scatter, range(len(self.spans)), self.n_jobs)
        return self._finish(q, counts)

    def expect(
        self, table: Reals, prior: Reals, offset: Reals | None = None, gold: Codes | None = None
    ) -> tuple[Reals, Reals, float, float]:
        """Step 2 into self.q, then step 3. offset is added to each task's log prior. Returns the fields of Stats."""
        flat = table.reshape(-1, self.shape[2])
        counts = np.empty_like(flat)
        totals = np.zeros((len(self.spans), self.shape[2] + 8))  # padded, so that no two threads share a cache line

        def step(chunk: int) -> tuple[float, float]:
            span = self.spans[chunk]
            return _core.sweep(
                bounds(self.indptr, span),
                self.rows,
                flat,
                prior,
                None if offset is None else offset[span],
                None if gold is None else gold[span],
                self.q[span],
                totals[chunk, :-8],
                self._cleared(chunk, counts) if self.fused else None,
            )

        entropy, log_evidence = np.sum(run(step, range(len(self.spans)), self.n_jobs), axis=0)
        return self._finish(self.q, counts), totals[:, :-8].sum(axis=0), entropy, log_evidence

    def _cleared(self, chunk: int, counts: Reals) -> Reals:
        copy: Reals = self._copies[chunk - 1] if chunk else counts
        copy.fill(0)
        return copy

    def _finish(self, q: Reals, counts: Reals) -> Reals:
        if self.fused:
            for copy in self._copies:
                counts += copy
        else:
            sum_rows(self._row_indptr, self._row_tasks, q, self.n_jobs, out=counts)
        return counts.reshape(self.shape)


def expected_logs(counts: Reals, alpha0: Reals, n_jobs: int | None = 1) -> tuple[Reals, float]:
    """Step 1 for alpha = alpha0 + counts, of shape (workers, labels, classes): E[ln π], and the sum of ln B(alpha).

    alpha0 has one matrix for all workers or one for each.
    """
    table = np.empty_like(counts)

    def step(span: slice) -> float:
        return _core.dirichlet(counts[span], alpha0[span] if len(alpha0) > 1 else alpha0, table[span])

    return table, sum(run(step, spans(len(counts), CHUNK // 4 // counts[0].size), n_jobs))
