"""The iteration: classes from the workers' matrices, and the matrices from the classes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from crowdbayes.kernels.arrays import Reals, highest, normalised
from crowdbayes.kinds.classes.consensus.dependence import dependence
from crowdbayes.kinds.classes.consensus.design import Term
from crowdbayes.kinds.classes.consensus.hierarchy import Hierarchy
from crowdbayes.kinds.classes.consensus.roster import Roster
from crowdbayes.kinds.classes.consensus.screening import NO_VOTE, ONE_VOTE
from crowdbayes.kinds.classes.majority import pairs, vote_weight
from crowdbayes.kinds.classes.problem import Problem, every_task

FULL_ANCHOR = 0.3  # the dependence at which the class proportions are those of the vote alone
CHECKS = (6, 12, 24)  # the iterations after which the dependence is measured
WATCHED = 15_000  # the most tasks whose probabilities are followed


class State(NamedTuple):
    hierarchy: Hierarchy
    proportions: Reals
    counts: Reals
    moved: float  # the mean change in a task's probabilities, once the dependence has had its say


def steps(roster: Roster, known: Reals, terms: list[Term]) -> Iterator[tuple[float, State]]:
    """Yields the log-likelihood of the votes, each to the power of its weight."""
    problem, weight = roster.problem, roster.weight
    skill, majority = opening(roster)
    sample = problem.sample(every_task, most=WATCHED)
    votes = sample.problem.votes(weight)
    checked = np.flatnonzero(np.einsum("ij->i", votes) > ONE_VOTE)  # a lone vote tells nothing new
    hierarchy = Hierarchy(problem.scheme, known, terms, skill, roster.members, problem.n_jobs, roster.n_fitted)
    proportions = majority if problem.class_prior is None else problem.class_prior
    hierarchy.table[:] = skill * hierarchy.nearness
    stats = problem.expect(hierarchy.table * weight[:, None, None], np.log(proportions))
    anchor, iteration, q = 1.0, 0, problem.q(sample)
    while True:
        observed = _observed_share(votes, q)
        for _ in range(1 if iteration else 3):
            hierarchy.update(stats.counts * (roster.trust / roster.members)[:, None, None], observed)
        stats = problem.expect(hierarchy.table * weight[:, None, None], np.log(proportions), stats.counts)
        before, q, moved = q, problem.q(sample), np.inf
        if iteration >= CHECKS[0]:
            moved = float(np.abs(q - before).take(checked, 0).sum() / len(before))
        yield stats.log_evidence, State(hierarchy, proportions, stats.counts, moved)
        iteration += 1
        if problem.class_prior is None:
            # Workers who err together drag free proportions along with them. Independent ones reveal the true ones.
            if iteration in CHECKS:
                anchor = min(1.0, dependence(roster, hierarchy) / FULL_ANCHOR) ** 2
            proportions = anchor * majority + (1 - anchor) * normalised(stats.totals + 1)


def opening(roster: Roster) -> tuple[float, Reals]:
    """The crowd's skill and the class proportions, as the vote has them."""
    (paired, wins), earlier = roster.problem.total(_opening, roster.weight), roster.problem.earlier
    skill = vote_weight(paired, len(wins), float(roster.weight**2 @ roster.n_votes))
    if earlier:
        skill += earlier.share * (vars(earlier.fit.scorer.newcomers)["level"] - skill)
    return skill, normalised(1 + wins + (earlier.stats.totals if earlier else 0))


def _opening(problem: Problem, weight: Reals) -> tuple[Reals, Reals]:
    """The pairs of votes, and each class's wins."""
    votes = problem.votes(weight)
    return pairs(votes), np.einsum("ij->j", problem.with_gold(winners(votes)))


def winners(votes: Reals) -> Reals:
    """Each task's share of a win for each class, or nothing where it has no vote to speak of."""
    wins = (votes > highest(votes)[:, None] - 0.1) & (votes > NO_VOTE)
    return np.asarray(wins / np.maximum(np.einsum("ij->i", wins, dtype=float), 1)[:, None])


def _observed_share(votes: Reals, q: Reals) -> float:
    """1 - the variance of "this vote is right" that is due to not knowing the class, as a share of the whole."""
    hits = (votes * q).ravel()
    total, right = votes.sum(), hits.sum()
    doubt = right - np.einsum("i,i", hits, q.ravel())
    return float(np.clip(1 - doubt / (right * (1 - right / max(total, 1)) + 1e-9), 0.25, 1))
