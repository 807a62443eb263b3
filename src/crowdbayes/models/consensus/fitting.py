"""The iteration: classes from the workers' matrices, and the matrices from the classes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from crowdbayes.kernels.arrays import Reals, normalised
from crowdbayes.models.consensus.dependence import dependence
from crowdbayes.models.consensus.design import Term
from crowdbayes.models.consensus.hierarchy import Hierarchy
from crowdbayes.models.consensus.roster import Roster
from crowdbayes.models.consensus.screening import NO_VOTE, ONE_VOTE
from crowdbayes.models.majority import vote_weight

FULL_ANCHOR = 0.3  # the dependence at which the class proportions are those of the vote alone
CHECKS = (6, 12, 24)  # the iterations after which the dependence is measured


class State(NamedTuple):
    hierarchy: Hierarchy
    proportions: Reals
    counts: Reals
    moved: float  # the mean change in a task's probabilities, once the dependence has had its say


def steps(roster: Roster, known: Reals, terms: list[Term]) -> Iterator[tuple[float, State]]:
    """Yields the log-likelihood of the votes, each to the power of its weight. The posterior is left in sweep.q."""
    passes, weight = roster.passes, roster.weight
    (problem, sweep, gold), votes = passes, passes.problem.votes(weight)
    skill, wins, earlier = vote_weight(votes, float(weight**2 @ roster.n_votes)), winners(votes), problem.earlier
    if gold is not None:
        wins[gold >= 0] = np.eye(votes.shape[1])[gold[gold >= 0]]
    majority = normalised(1 + wins.sum(axis=0) + (earlier.stats.totals if earlier else 0))
    if earlier:
        skill += earlier.share * (vars(earlier.fit.scorer.newcomers)["level"] - skill)
    sample = slice(None, None, 1 + len(votes) // 50_000)
    votes = votes[sample].copy()
    checked = np.flatnonzero(np.einsum("ij->i", votes) > ONE_VOTE)  # a lone vote tells nothing new
    del wins
    hierarchy = Hierarchy(problem.scheme, known, terms, skill, problem.n_jobs)
    proportions = majority if problem.class_prior is None else problem.class_prior
    hierarchy.table[:] = skill * hierarchy.nearness
    stats = passes.expect(hierarchy.table * weight[:, None, None], np.log(proportions))
    anchor, iteration = 1.0, 0
    while True:
        before = sweep.q[sample].copy()
        observed = _observed_share(votes, before)
        for _ in range(1 if iteration else 3):
            hierarchy.update(stats.counts * roster.trust[:, None, None], observed)
        del stats
        stats = passes.expect(hierarchy.table * weight[:, None, None], np.log(proportions))
        moved = np.inf
        if iteration >= CHECKS[0]:
            moved = float(np.abs(sweep.q[sample] - before).take(checked, 0).sum() / len(before))
        yield stats.log_evidence, State(hierarchy, proportions, stats.counts, moved)
        iteration += 1
        if problem.class_prior is None:
            # Workers who err together drag free proportions along with them. Independent ones reveal the true ones.
            if iteration in CHECKS:
                anchor = min(1.0, dependence(roster, hierarchy) / FULL_ANCHOR) ** 2
            proportions = anchor * majority + (1 - anchor) * normalised(stats.totals + 1)


def winners(votes: Reals) -> Reals:
    """Each task's share of a win for each class, or nothing where it has no vote to speak of."""
    wins = (votes > votes.max(axis=1, keepdims=True) - 0.1) & (votes > NO_VOTE)
    return np.asarray(wins / np.maximum(np.einsum("ij->i", wins, dtype=float), 1)[:, None])


def _observed_share(votes: Reals, q: Reals) -> float:
    """1 - the variance of "this vote is right" that is due to not knowing the class, as a share of the whole."""
    total, right, doubt = votes.sum(), np.einsum("ij,ij", votes, q), np.einsum("ij,ij,ij", votes, q, 1 - q)
    return float(np.clip(1 - doubt / (right * (1 - right / max(total, 1)) + 1e-9), 0.25, 1))
