"""Among many classes, most workers give fewer votes than there are labels, and those show no more than their skill.
So workers of like skill, weight and attributes share one matrix, and the tables grow with the answers alone."""

from typing import Any, NamedTuple

import numpy as np

from crowdbayes.kernels.arrays import Codes, Flags, Offsets, Reals, by_group, highest, normalised
from crowdbayes.kinds.classes.consensus.design import Term
from crowdbayes.kinds.classes.consensus.fitting import opening
from crowdbayes.kinds.classes.consensus.hierarchy import SKILL_GUESS
from crowdbayes.kinds.classes.consensus.roster import Roster
from crowdbayes.kinds.classes.problem import MANY_CELLS, Problem

FEWEST = 64  # workers whose matrices are worth sharing
SKILL_STEP, TRUST_STEP, SHARE_STEP = 0.25, 0.25, 0.35  # in log-odds, in probability, and in the logarithm
ROUNDS, SETTLED = 20, 0.02


class Skills(NamedTuple):
    """By worker, if their errors were spread evenly."""

    excess: Reals  # over the crowd's skill, in log-odds
    error: Reals  # the standard error of that
    hits: Reals  # their expected number of right votes
    fitted: Reals  # how far their votes, and not the prior, determine their skill


class Tiers(NamedTuple):
    """What the iteration takes. Unless there is a row, it is by worker."""

    roster: Roster
    known: Reals  # the given effects on the traits
    terms: list[Term]
    row: Codes | None = None  # by worker
    skills: Skills | None = None

    def recoded(self, problem: Problem) -> Problem:
        """Another problem of the same workers, in the same rows."""
        return problem if self.row is None else problem.changed(Problem.merged, self.row)


def tiers(who: Roster, known: Reals, design: list[Term]) -> Tiers:
    """design has the terms of the attributes."""
    problem, (_, n_labels, n_classes) = who.problem, who.problem.shape
    shared = who.n_votes + _earlier(who)[0] < n_labels * who.members
    sparse = problem.many_labels and shared.sum() >= max(FEWEST, MANY_CELLS / (n_labels * n_classes))
    if not (problem.records if problem.earlier else sparse and problem.scheme.rank is None):
        return Tiers(who, known, design + who.terms)
    found, size = skills(who), who.members
    group = _numbered([np.where(shared, -1, np.arange(len(shared))), *(term.low for term in design)])
    # A group's own effect is left to the regression, which newcomers need.
    excess, trusted = found.excess - _means(group, found.excess, size)[group], np.rint(who.trust / TRUST_STEP)
    steps = np.rint(excess / SKILL_STEP) * (trusted > 0), trusted, np.rint(np.log(who.share) / SHARE_STEP)
    row = _numbered([group, *steps, who.group >= 0])
    first, members, votes = np.unique(row, return_index=True)[1], np.bincount(row, size), who.n_votes + 1e-9
    known = known[first]
    known[:, 0] += _means(row, excess, size) * (members > 1)  # a row of one worker has traits of its own
    terms = [Term(term.low[first], term.high[first], _means(row, term.share, size), term.size) for term in design]
    terms += [_unknown_for(term, first, members > 1) for term in who.terms]
    tally = by_group(who.tally, row, len(first))
    roster = who._replace(
        problem=problem.changed(Problem.merged, row),
        paired=who.paired._replace(problem=who.paired.problem.merged(row)),
        members=members.astype(float),
        owner=who.owner[first],
        terms=terms[len(design) :],
        tally=tally,
        n_votes=tally.sum(axis=1),
        trust=_means(row, who.trust, votes),
        group=who.group[first],
        share=_means(row, who.share, votes),
        n_fitted=float(found.fitted[members[row] > 1].sum()),
    )
    return Tiers(roster, known, terms, row, found)


def skills(who: Roster) -> Skills:
    """Newton's method, under a normal prior whose mean and variance are learned."""
    problem, own, others = who.problem, who.members == 1, max(who.problem.shape[2] - 1, 1)
    level, proportions = opening(who)
    prior = np.log(proportions if problem.class_prior is None else problem.class_prior)
    excess, variance, (old_votes, old_hits) = np.zeros(len(own)), SKILL_GUESS, _earlier(who)
    votes = who.n_votes + old_votes
    for _ in range(ROUNDS):
        hits, doubt = problem.total(_hits, who.weight * (level + excess), prior)
        hits, accuracy = hits + old_hits, 1 / (1 + others * np.exp(-level - excess))
        slope, curve = who.trust * (hits - votes * accuracy), who.trust * votes * accuracy * (1 - accuracy)
        information = own * np.maximum(curve - who.trust * doubt, 0)  # Louis' formula
        before, kept = level + excess, 1 / (1 + own * variance * curve)
        level += (shift := np.clip(kept @ (slope + curve * excess) / (kept @ curve + 1), -1, 1))
        excess += own * np.clip((slope - curve * shift - excess / variance) / (curve + 1 / variance), -1, 1)
        variance = (excess @ excess + SKILL_GUESS) / (np.sum(1 - 1 / (1 + variance * information)) + 1)
        if np.average(np.abs(level + excess - before), weights=votes + 1e-9) < SETTLED:
            break
    return Skills(excess, 1 / np.sqrt(information + 1 / variance), hits, 1 - 1 / (1 + own * variance * curve))


def _earlier(who: Roster) -> Reals:
    """(2, workers): the votes in an earlier fit's records, and the right ones."""
    found = np.zeros((2, len(who.owner)))
    if records := who.problem.records:
        found[:, : len(records.hits)] = records.tally @ (who.problem.scheme.label_class >= 0), records.hits
    return found


def _hits(problem: Problem, strength: Reals, prior: Reals) -> tuple[Any, Any]:
    """By worker: the mean and the variance of their number of right votes."""
    logs = problem.votes(strength) + (prior if problem.offset is None else prior + problem.offset)
    if problem.task_prior is not None:
        logs[problem.task_prior.tasks] += problem.task_prior.logs - prior
    logs -= highest(logs)[:, None]
    right = problem.of_votes(problem.with_gold(normalised(np.exp(logs, out=logs))))
    worker, n_workers = problem.answers.worker, len(strength)
    return np.bincount(worker, right, n_workers), np.bincount(worker, right * (1 - right), n_workers)


def _numbered(columns: list[Any]) -> Codes:
    """The same number for workers who are alike in every column."""
    return np.unique(np.array(columns, np.int64).T, axis=0, return_inverse=True)[1].ravel().astype(np.int32)


def _means(row: Codes, values: Reals, weights: Reals) -> Reals:
    return np.bincount(row, values * weights) / np.bincount(row, weights)


def _unknown_for(term: Term, first: Offsets, rows: Flags) -> Term:
    codes = np.where(rows, term.size, term.low[first]).astype(np.int32)
    return Term(codes, codes, np.zeros(len(codes)), term.size)
