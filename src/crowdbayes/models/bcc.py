"""Independent Bayesian classifier combination, by variational Bayes."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from crowdbayes.kernels.arrays import Reals, normalised
from crowdbayes.kernels.sweep import expected_logs
from crowdbayes.models.base import Data, IterativeEstimator
from crowdbayes.models.dirichlet_prior import PUBLISHED, dirichlet_prior
from crowdbayes.models.fitted import Estimate, Problem, worker_tables
from crowdbayes.models.iteration import iterate

LEAST_PROPORTION = 0.01  # the proportions' prior must be positive, even for a class that nobody voted for


class BCC(IterativeEstimator):
    """A confusion matrix for each worker, with a Dirichlet prior on each row. `loss_history_` is the lower bound.

    Args:
        alpha0: The prior. One for all workers: a pair (where the label names the class, elsewhere), a classes × labels
            array in sorted order, or a frame with a row per label and a column per class. One for each: a mapping
            from worker to any of those, a frame shaped like `errors_`, or a workers × classes × labels array.
            Workers who are left out get the default.
    """

    alpha0: Any

    def __init__(
        self,
        n_iter: int = 500,
        tol: float = 1e-6,
        *,
        alpha0: Any = PUBLISHED,
        classes: Any = None,
        abstain: Any = None,
        label_classes: Mapping[Any, Any] | None = None,
        class_prior: Any = None,
        repeats: str = "first",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def fit(
        self,
        data: Data,
        true_labels: "pd.Series[Any] | Mapping[Any, Any] | None" = None,
        *,
        workers: pd.DataFrame | None = None,
        task_prior: pd.DataFrame | None = None,
    ) -> Self:
        """task_prior holds a classifier's probabilities, task × class, which replace the class prior for its tasks."""
        return self._fit_problem(self._problem(data, true_labels, workers, task_prior))

    def _estimate(self, problem: Problem) -> Estimate:
        alpha0 = dirichlet_prior(self.alpha0, problem.scheme, problem.answers.workers)
        (table, prior, counts), history, converged = iterate(
            "BCC", _steps(problem, alpha0), self.n_iter, self.tol, len(problem.answers)
        )
        tables = worker_tables(table, pooled_table(counts, alpha0), prior)
        return Estimate(tables, counts, history, converged, {"alpha0": alpha0})

    def _confusion(self) -> Reals:
        return normalised(self._fit.counts + self._fit.details["alpha0"], axis=1)


def pooled_table(counts: Reals, alpha0: Reals) -> Reals:
    return np.log(normalised(alpha0.mean(axis=0) + counts.sum(axis=0), axis=0))


def prior_log_beta(alpha0: Reals, n_workers: int) -> float:
    """The sum of ln B(alpha0) over all workers and classes."""
    return expected_logs(np.zeros_like(alpha0), alpha0)[1] * (n_workers // len(alpha0))


def _steps(problem: Problem, alpha0: Reals) -> Iterator[tuple[float, tuple[Reals, Reals, Reals]]]:
    sweep, shares, own = problem.sweep(), problem.vote_shares(), problem.prior_tasks
    table = expected_logs(sweep.count(shares), alpha0, problem.n_jobs)[0]
    constant = prior_log_beta(alpha0, len(table))
    offset = None
    if own is not None:
        shares[own] = 0  # tasks with a prior of their own are not drawn from the class proportions
        offset = np.zeros_like(shares)
    totals = shares.sum(axis=0)
    del shares
    nu0 = np.maximum(totals, LEAST_PROPORTION)[None, :, None]

    def proportions(totals: Reals) -> tuple[Reals, float]:
        """The log prior of a task, and the proportions' term in the bound."""
        if problem.class_prior is not None:
            return np.log(problem.class_prior), float(totals @ np.log(problem.class_prior))
        logs, log_beta = expected_logs(totals.reshape(nu0.shape), nu0)
        return logs.ravel(), log_beta - prior_log_beta(nu0, 1)

    prior = proportions(totals)[0]
    while True:
        if offset is not None and problem.task_prior is not None:
            offset[own] = problem.task_prior - prior
        counts, totals, bound, _ = sweep.expect(table, prior, offset, problem.gold)
        if problem.task_prior is not None:
            q = sweep.q[own]
            bound += float(np.vdot(q[q > 0], problem.task_prior[q > 0]))
            totals = np.maximum(totals - q.sum(axis=0), 0)
        next_table, log_beta = expected_logs(counts, alpha0, problem.n_jobs)
        next_prior, term = proportions(totals)
        yield bound + log_beta - constant + term, (table, prior, counts)
        table, prior = next_table, next_prior
        del counts
