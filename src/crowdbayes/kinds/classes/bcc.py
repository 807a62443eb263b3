"""Independent Bayesian classifier combination, by variational Bayes."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from crowdbayes.base.iteration import iterate
from crowdbayes.base.model import Table, Truth
from crowdbayes.kernels.arrays import Reals, normalised
from crowdbayes.kernels.sweep import expected_logs
from crowdbayes.kinds.classes.dirichlet_prior import PUBLISHED, dirichlet_prior
from crowdbayes.kinds.classes.estimator import IterativeEstimator
from crowdbayes.kinds.classes.fitted import Fit
from crowdbayes.kinds.classes.problem import Problem
from crowdbayes.kinds.classes.scorer import Scorer

LEAST_PROPORTION = 0.01  # the proportions' prior must be positive, even for a class that nobody voted for
FIRM = 0.5  # under a weaker prior, counts near 0 need all of their digits


@dataclass(eq=False, repr=False)
class BCC(IterativeEstimator):
    """A confusion matrix for each worker, with a Dirichlet prior on each row. `loss_history_` is the lower bound.

    Args:
        alpha0: The prior. One for all workers: a pair (where the label names the class, elsewhere), a classes × labels
            array in sorted order, or a frame with a row per label and a column per class. One for each: a mapping
            from worker to any of those, a frame shaped like `errors_`, or a workers × classes × labels array.
            Workers who are left out get the default.
    """

    n_iter: int = 500
    tol: float = 1e-6
    _: KW_ONLY
    alpha0: "float | ArrayLike | pd.DataFrame | None" = PUBLISHED
    _takes_shards = True

    def fit(
        self,
        data: Table,
        true_labels: "Truth | None" = None,
        *,
        workers: pd.DataFrame | None = None,
        task_prior: pd.DataFrame | None = None,
        machines: pd.DataFrame | None = None,
    ) -> Self:
        """task_prior holds probabilities, task × class, which replace the class prior and are not recalibrated.

        A classifier's belong in machines, which learns how far to trust them.
        """
        return self._fit_to(data, true_labels, workers, task_prior=task_prior, machines=machines)

    def _estimate(self, problem: Problem) -> Fit:
        return variational(problem, self.alpha0, self.n_iter, self.tol)


def variational(problem: Problem, given: Any, n_iter: int, tol: float) -> Fit:
    alpha0 = dirichlet_prior(given, problem.scheme, problem.answers.workers)
    problem = problem if alpha0.min() >= FIRM else replace(problem, narrow=False)
    (table, prior, counts), history, done = iterate("BCC", _steps(problem, alpha0), n_iter, tol, problem.n_answers)
    return problem.fit(dirichlet_scorer(problem, table, counts, alpha0, prior), counts, history, done, alpha0=alpha0)


def dirichlet_scorer(problem: Problem, table: Reals, counts: Reals, alpha0: Reals, log_prior: Reals) -> Scorer:
    pooled = np.log(normalised(alpha0.mean(axis=0) + counts.sum(axis=0), axis=0))
    return Scorer.by_worker(problem.scheme, problem.answers.workers, table, pooled, log_prior)


def prior_log_beta(alpha0: Reals, n_workers: int) -> float:
    """The sum of ln B(alpha0) over all workers and classes."""
    return expected_logs(np.zeros_like(alpha0), alpha0)[1] * (n_workers // len(alpha0))


def _steps(problem: Problem, alpha0: Reals) -> Iterator[tuple[float, tuple[Reals, Reals, Reals]]]:
    stats = problem.start()
    table = expected_logs(stats.counts, alpha0, problem.n_jobs)[0]
    constant, nu0 = prior_log_beta(alpha0, len(table)), np.maximum(stats.totals, LEAST_PROPORTION)[None, :, None]
    own_constant = prior_log_beta(nu0, 1)

    def proportions(totals: Reals) -> tuple[Reals, float]:
        """The log prior of a task, and the proportions' term in the bound."""
        if problem.class_prior is not None:
            return np.log(problem.class_prior), float(totals @ np.log(problem.class_prior))
        logs, log_beta = expected_logs(totals.reshape(nu0.shape), nu0)
        return logs.ravel(), log_beta - own_constant

    prior, spare = proportions(stats.totals)[0], None
    while True:  # fresh memory for a large table would cost a third of an iteration
        stats = problem.expect(table, prior, stats.counts)
        next_table, log_beta = expected_logs(stats.counts, alpha0, problem.n_jobs, spare)
        next_prior, term = proportions(stats.totals)
        yield stats.bound + log_beta - constant + term, (table, prior, stats.counts)
        spare, table, prior = table, next_table, next_prior
