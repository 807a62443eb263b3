"""How much workers err together, measured without gold."""

import numpy as np

from crowdbayes.kernels.arrays import Reals, normalised
from crowdbayes.kinds.classes.consensus.hierarchy import Hierarchy
from crowdbayes.kinds.classes.consensus.roster import Roster
from crowdbayes.kinds.classes.problem import Problem

# A task that misleads most workers is fitted as an easy task of the wrong class, so residuals show only a part of the
# dependence: none where pairs of votes come from tasks of BLIND votes, and 1 / HIDDEN of it from CLEAR votes on.
HIDDEN, BLIND, CLEAR = 6.0, 2.5, 5.5
ABSORBED, UNSURE = 0.2, 0.1  # the correlation that one fitted number a vote takes away, and the doubt about that
SELECTED = 0.15  # the correlation that votes of doubtful trust add, having been picked for agreeing
INDEPENDENT, USUAL = 0.1, 0.4  # the prior: this chance of none, and otherwise exponential with this mean


def dependence(roster: Roster, hierarchy: Hierarchy) -> float:
    """The posterior mean, from 0 to 1, of how much of a vote the other votes on its task repeat.

    It goes by the lengths of the tasks that supply the pairs, and not by the mean length, which early stopping cuts.
    """
    problem, weight = roster.problem, roster.trust * (roster.group < 0)
    recall = np.einsum("klj,lj->kj", np.exp(hierarchy.table), problem.scheme.pointing)
    habits = normalised(roster.tally @ problem.scheme.pointing + 0.5)
    recall += (1 - roster.trust[:, None]) * (habits - recall)
    correlation, error, length = residual_correlation(roster.paired.problem, recall, problem.q(roster.paired), weight)
    votes = roster.trust * roster.n_votes
    fitted, doubted = hierarchy.n_fitted / (votes.sum() + 1), votes @ (1 - roster.trust) / (votes.sum() + 1)
    correlation += ABSORBED * fitted - SELECTED * doubted
    grid, shown = np.linspace(0, 1, 201), np.clip((length - BLIND) / (CLEAR - BLIND), 0, 1) / HIDDEN
    prior = np.exp(-grid / USUAL)
    prior *= (1 - INDEPENDENT) / prior.sum()
    prior[0] += INDEPENDENT
    gap = (correlation - shown * grid) / (error + 0.002 + UNSURE * fitted)
    log_posterior = np.log(prior) - gap**2 / 2
    weights = np.exp(log_posterior - log_posterior.max())
    own, earlier = float(weights @ grid / weights.sum()), problem.earlier
    if not earlier:
        return own
    return float(own + earlier.share * (earlier.fit.details["measured"] - own))


def residual_correlation(problem: Problem, recall: Reals, q: Reals, weight: Reals) -> tuple[float, float, float]:
    """The correlation between two votes on a task being right, which is 0 if the model holds; its standard error; and
    the number of votes on the task of a random pair. recall is (workers, classes), and weight is by worker."""
    answers = problem.answers
    tasks = np.flatnonzero(answers.sizes > 1)
    owner, classes = np.nonzero(q[tasks] > 0.003)  # each plausible class of each task
    if len(tasks) < 2 or not len(owner):
        return 0.0, np.inf, 0.0
    position, pair, starts = answers.of(tasks[owner], 1000)
    worker, named, actual = answers.worker[position], problem.named[position], classes[pair]
    expected = recall[worker, actual]
    voted, chance = (named >= 0) * weight[worker], q[tasks[owner], classes]

    def by_task(values: Reals) -> Reals:
        return np.bincount(owner, values * chance, len(tasks)).astype(float)

    def over_pairs(values: Reals) -> Reals:
        """The sum over pairs of different votes of the product of their values, averaged over the task's classes."""
        return by_task(np.add.reduceat(values, starts) ** 2 - np.add.reduceat(values * values, starts))

    products = over_pairs(((named == actual) - expected) * voted)
    scales = over_pairs(np.sqrt(np.maximum(expected * (1 - expected), 0)) * voted)
    if scales.sum() < 1e-6:
        return 0.0, np.inf, 0.0
    correlation, lengths = products.sum() / scales.sum(), by_task(np.add.reduceat(voted, starts))
    error = np.sqrt(np.sum((products - correlation * scales) ** 2) + 0.25) / scales.sum()
    length = np.average(lengths, weights=lengths * np.maximum(lengths - 1, 0) + 1e-12)
    return float(correlation), float(error), float(length)
