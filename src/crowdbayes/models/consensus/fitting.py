"""The iteration: classes from the workers' matrices, and the matrices from the classes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from crowdbayes.kernels.arrays import Codes, Reals, normalised
from crowdbayes.models.consensus.dependence import dependence
from crowdbayes.models.consensus.design import Term
from crowdbayes.models.consensus.hierarchy import Hierarchy
from crowdbayes.models.majority import vote_weight
from crowdbayes.models.problem import Passes

FULL_ANCHOR = 0.2  # the dependence at which the class proportions are those of majority vote alone
CHECKS = (6, 12, 24)  # the iterations after which the dependence is measured


class State(NamedTuple):
    hierarchy: Hierarchy
    proportions: Reals
    counts: Reals
    moved: float  # the mean change in a task's probabilities, once the dependence has had its say


def steps(passes: Passes, known: Reals, terms: list[Term]) -> Iterator[tuple[float, State]]:
    """Yields the log-likelihood of the votes. The posterior is left in sweep.q."""
    problem, sweep, gold = passes
    votes, earlier = problem.votes(), problem.earlier
    skill = vote_weight(votes)
    majority = normalised(_majority_totals(votes, gold) + (earlier.stats.totals if earlier else 0))
    if earlier:
        skill += earlier.share * (vars(earlier.fit.scorer.newcomers)["level"] - skill)
    sample = slice(None, None, 1 + len(votes) // 50_000)
    votes = votes[sample].copy()
    hierarchy = Hierarchy(problem.scheme, known, terms, skill, problem.n_jobs)
    proportions = majority if problem.class_prior is None else problem.class_prior
    hierarchy.table[:] = skill * problem.scheme.pointing
    stats = passes.expect(hierarchy.table, np.log(proportions))
    anchor, iteration = 1.0, 0
    while True:
        before = sweep.q[sample].copy()
        observed = _observed_share(votes, before)
        for _ in range(1 if iteration else 3):
            hierarchy.update(stats.counts, observed)
        del stats
        stats = passes.expect(hierarchy.table, np.log(proportions))
        moved = float(np.abs(sweep.q[sample] - before).sum() / len(before)) if iteration >= CHECKS[0] else np.inf
        yield stats.log_evidence, State(hierarchy, proportions, stats.counts, moved)
        iteration += 1
        if problem.class_prior is None:
            # Workers who err together drag free proportions along with them. Independent ones reveal the true ones.
            if iteration in CHECKS:
                anchor = min(1.0, dependence(problem, hierarchy, sweep.q) / FULL_ANCHOR) ** 2
            proportions = anchor * majority + (1 - anchor) * normalised(stats.totals + 1)


def _majority_totals(votes: Reals, gold: Codes | None) -> Reals:
    top = votes.max(axis=1, keepdims=True)
    wins = (votes == top) & (top > 0)
    totals = np.ones(votes.shape[1])
    if gold is not None:
        wins[gold >= 0] = False
        totals += np.bincount(gold[gold >= 0], minlength=len(totals))
    return np.asarray(totals + np.einsum("ij,i->j", wins, 1 / np.maximum(np.einsum("ij->i", wins, dtype=float), 1)))


def _observed_share(votes: Reals, q: Reals) -> float:
    """1 - the variance of "this vote is right" that is due to not knowing the class, as a share of the whole."""
    total, right, doubt = votes.sum(), np.einsum("ij,ij", votes, q), np.einsum("ij,ij,ij", votes, q, 1 - q)
    return float(np.clip(1 - doubt / (right * (1 - right / max(total, 1)) + 1e-9), 0.25, 1))
