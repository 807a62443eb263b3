"""Dawid and Skene's model, by expectation-maximisation."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from crowdbayes.base.iteration import iterate
from crowdbayes.kernels.arrays import Reals, normalised
from crowdbayes.kinds.classes.estimator import IterativeEstimator
from crowdbayes.kinds.classes.fitted import Fit
from crowdbayes.kinds.classes.problem import Problem
from crowdbayes.kinds.classes.scorer import Scorer

FLOOR = 1e-10  # the least count, so that no single answer rules a class out


@dataclass(eq=False, repr=False)
class DawidSkene(IterativeEstimator):
    """A confusion matrix for each worker, at its maximum likelihood. `loss_history_` is the log-likelihood."""

    n_iter: int = 500
    tol: float = 1e-6
    _takes_shards = True

    def _estimate(self, problem: Problem) -> Fit:
        problem = replace(problem, narrow=False)  # the logarithm of a count near 0 needs all of its digits
        (table, prior, counts), history, converged = iterate(
            "DawidSkene", _steps(problem), self.n_iter, self.tol, problem.n_answers
        )
        pooled = np.log(normalised(np.maximum(counts.sum(axis=0), FLOOR), axis=0))
        # A label that a worker never gave has no estimate of its own, and means what it means from anyone.
        np.copyto(table, pooled, where=~counts.any(axis=2, keepdims=True))
        scorer = Scorer.by_worker(problem.scheme, problem.answers.workers, table, pooled, prior)
        return problem.fit(scorer, counts, history, converged)


def point_estimates(counts: Reals) -> Reals:
    """The M step: each worker's log frequencies, over the labels that they gave."""
    given = np.einsum("klj->kl", counts)[:, :, None] > 0
    table = np.maximum(counts, np.where(given, FLOOR, FLOOR**3))
    table /= np.einsum("klj->kj", table)[:, None]
    return np.log(table, out=table)


def _steps(problem: Problem) -> Iterator[tuple[float, tuple[Reals, Reals, Reals]]]:
    stats, fixed = problem.start(), problem.class_prior
    while True:
        table = point_estimates(stats.counts)
        prior = np.log(np.maximum(normalised(stats.totals), FLOOR) if fixed is None else fixed)
        stats = problem.expect(table, prior, stats.counts)
        yield stats.log_evidence, (table, prior, stats.counts)
