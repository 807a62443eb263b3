"""Dawid and Skene's model, by expectation-maximisation."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from crowdbayes.kernels.arrays import Reals, normalised
from crowdbayes.models.base import IterativeEstimator
from crowdbayes.models.fitted import Estimate, Problem, worker_tables
from crowdbayes.models.iteration import iterate

FLOOR = 1e-10  # the least count, so that no single answer rules a class out


class DawidSkene(IterativeEstimator):
    """A confusion matrix for each worker, at its maximum likelihood. `loss_history_` is the log-likelihood."""

    def __init__(
        self,
        n_iter: int = 500,
        tol: float = 1e-6,
        *,
        classes: Any = None,
        abstain: Any = None,
        label_classes: Mapping[Any, Any] | None = None,
        class_prior: Any = None,
        repeats: str = "first",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _estimate(self, problem: Problem) -> Estimate:
        (table, prior, counts), history, converged = iterate(
            "DawidSkene", _steps(problem), self.n_iter, self.tol, len(problem.answers)
        )
        pooled = np.log(normalised(np.maximum(counts.sum(axis=0), FLOOR), axis=0))
        # A label that a worker never gave has no estimate of its own, and means what it means from anyone.
        np.copyto(table, pooled, where=~counts.any(axis=2, keepdims=True))
        return Estimate(worker_tables(table, pooled, prior), counts, history, converged)


def point_estimates(counts: Reals) -> Reals:
    """The M step: each worker's log frequencies, over the labels that they gave."""
    given = np.einsum("klj->kl", counts)[:, :, None] > 0
    table = np.maximum(counts, np.where(given, FLOOR, FLOOR**3))
    table /= np.einsum("klj->kj", table)[:, None]
    return np.log(table, out=table)


def _steps(problem: Problem) -> Iterator[tuple[float, tuple[Reals, Reals, Reals]]]:
    sweep, shares = problem.sweep(), problem.vote_shares()
    counts, totals = sweep.count(shares), shares.sum(axis=0)
    del shares
    while True:
        table = point_estimates(counts)
        prior = np.log(np.maximum(normalised(totals), FLOOR) if problem.class_prior is None else problem.class_prior)
        counts, totals, _, log_likelihood = sweep.expect(table, prior, gold=problem.gold)
        yield log_likelihood, (table, prior, counts)
