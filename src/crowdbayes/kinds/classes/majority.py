"""Majority vote."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError
from crowdbayes.data.answers import Data
from crowdbayes.kernels.arrays import Codes, Reals, normalised
from crowdbayes.kernels.segments import sum_rows
from crowdbayes.kernels.sequential import Evidence
from crowdbayes.kinds.classes.estimator import Estimator
from crowdbayes.kinds.classes.fitted import Fit
from crowdbayes.kinds.classes.problem import Problem
from crowdbayes.kinds.classes.scorer import Newcomers, Scorer


class Shares(Scorer):
    def posterior(self, evidence: Evidence) -> Reals:
        pointing = np.vstack([self.scheme.pointing, np.zeros(len(self.log_prior))])[np.append(evidence.row, -1)]
        return normalised(sum_rows(evidence.indptr, evidence.label, pointing, self.n_jobs))


class MajorityVote(Estimator):
    """The baseline: a task's probabilities are its vote shares, and abstentions cast no vote.

    A share is no confidence, since one answer has all of the votes. In `retire`, every vote therefore counts as the
    answer of an average worker, whose accuracy follows from how often two answers to a task agree.
    """

    _kinds = Shares, Newcomers
    _takes_shards = _shares_matrices = True

    def fit(  # type: ignore[override]  # crowd-kit has skills in the second place, so true_labels is keyword-only
        self,
        data: Data,
        *,
        true_labels: "pd.Series[Any] | Mapping[Any, Any] | None" = None,
        workers: pd.DataFrame | None = None,
        machines: pd.DataFrame | None = None,
    ) -> Self:
        check_weighs(self, machines)
        return super().fit(data, true_labels, workers=workers)

    def predict_proba(
        self,
        data: Data | None,
        *,
        workers: pd.DataFrame | None = None,
        task_prior: pd.DataFrame | None = None,
        machines: pd.DataFrame | None = None,
    ) -> pd.DataFrame:
        check_weighs(self, machines)
        if task_prior is not None:
            raise InputError("vote shares take no task_prior; use another model, or retire")
        return super().predict_proba(data, workers=workers)

    def _estimate(self, problem: Problem) -> Fit:
        scheme, workers = problem.scheme, problem.answers.workers
        weight = vote_weight(problem.total(_pairs), len(scheme.classes))
        if problem.earlier:
            weight += problem.earlier.share * (problem.earlier.fit.scorer.table.max() - weight)
        source = np.zeros(len(workers), np.int32)
        scorer = Shares(scheme, workers, weight * scheme.pointing[None], source, np.log(problem.fixed_prior))
        if not (problem.records if problem.earlier else problem.many_labels):
            return problem.fit(scorer)
        (counts, hits), tally = problem.total(_records, source), problem.total(Problem.row_tally)
        if old := problem.records:
            counts, hits, tally = counts + old.counts(source), hits + old.hits, tally + old.tally.astype(np.int64)
        return problem.fit(scorer, counts, tally=tally.astype(np.int32), hits=hits)


def check_weighs(model: Any, *given: Any) -> None:
    if isinstance(model, MajorityVote) and any(one is not None for one in given):
        raise InputError("a majority vote cannot weigh machines or features; use Consensus")


def _records(problem: Problem, source: Codes) -> tuple[Reals, Any]:
    """The counts of the whole crowd, and each worker's expected number of right votes."""
    shares = problem.vote_shares()
    hits = np.bincount(problem.answers.worker, problem.of_votes(shares), len(source))
    return problem.merged(source).sweep.count(shares), hits


def _pairs(problem: Problem) -> Reals:
    return pairs(problem.votes())


def pairs(votes: Reals) -> Reals:
    """The votes; and the ordered pairs of them on a task, each with itself too: those that agree, and all."""
    totals = np.einsum("ij->i", votes)
    return np.array([totals.sum(), np.einsum("ij,ij", votes, votes), np.einsum("i,i", totals, totals)])


def vote_weight(counted: Reals, n: int, own: float | None = None) -> float:
    """The log-likelihood ratio of an average worker's vote among n classes, from the `pairs` of votes.

    Where votes have weights, own is the sum of their squares.
    """
    own = counted[0] if own is None else own
    agreement = (counted[1] - own + 1.5) / (counted[2] - own + 2)
    # Two workers of accuracy p, who err evenly, agree with chance p² + (1 - p)² / (n - 1). Solve for p.
    accuracy = (1 + np.sqrt((n - 1) * max(n * agreement - 1, 0.01))) / n
    return float(np.log(accuracy * (n - 1) / (1 - accuracy))) if n > 1 else 0.0
