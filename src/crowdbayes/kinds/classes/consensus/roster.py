"""Who counts, and for how much: settled from the votes alone, before the fit."""

from typing import NamedTuple

import numpy as np

from crowdbayes.kernels.arrays import Codes, Flags, Reals
from crowdbayes.kinds.classes.consensus.blocs import Blocs, blocs
from crowdbayes.kinds.classes.consensus.copies import copy_groups
from crowdbayes.kinds.classes.consensus.design import Term, categories
from crowdbayes.kinds.classes.consensus.drift import stretches
from crowdbayes.kinds.classes.consensus.runs import runs
from crowdbayes.kinds.classes.consensus.screening import given, screen
from crowdbayes.kinds.classes.problem import Problem, Sample

PAIRED = 1 << 16  # answers; more would not change the estimate of the dependence


class Roster(NamedTuple):
    """The arrays have an entry for each worker of problem: a real one, one stretch of their answers, or all
    the one-off workers who have the same record."""

    problem: Problem
    paired: Sample  # of the tasks with several answers
    members: Reals  # how many workers it stands for
    owner: Codes  # the real worker
    terms: list[Term]  # what stretches have in common: their owner, and being an apprenticeship
    tally: Reals  # (workers, labels): votes
    n_votes: Reals
    trust: Reals  # the probability that they look at the task
    group: Codes  # of copies, or -1
    share: Reals  # of one vote, which a group's members divide among them
    runs: float  # the correlation between the classes of one worker's tasks
    camps: bool  # as `Blocs` has it
    n_fitted: float = 0.0  # the effective number of skills by which workers were sorted into its rows

    @property
    def weight(self) -> Reals:
        return self.trust * self.share

    @property
    def latest(self) -> Codes:
        """Each real worker's last stretch."""
        latest = np.zeros(self.owner.max() + 1, np.int32)
        np.maximum.at(latest, self.owner, np.arange(len(self.owner), dtype=np.int32))
        return latest


def roster(problem: Problem, members: Reals) -> Roster:
    tally, earlier = given(problem), problem.earlier
    group, crowding, camps = _voices(problem, tally)
    before = earlier.fit.details if earlier and earlier.share else None
    if earlier and before:
        kept = (before["copy_group"] >= 0) & (group[earlier.workers] < 0)
        group[earlier.workers[kept]] = group.max() + 1 + before["copy_group"][kept]
        crowding[earlier.workers[kept]] = 1 / before["share"][kept]
    share, owner, terms = 1 / crowding, np.arange(len(tally), dtype=np.int32), []
    order = runs(problem, tally, members)
    problem = order.problem
    result = screen(problem, tally, share, members, order)
    trust = result.trust
    if problem.answers.timed and (parts := stretches(problem, result.voices, members == 1)):
        owner, problem = parts.owner, parts.problem
        terms = ([] if parts.early is None else [categories(parts.early, 2)]) + [categories(owner, len(tally))]
        tally, members = given(problem), members[owner]
        trust = np.where(parts.abrupt[owner], screen(problem, tally, share[owner], members, order).trust, trust[owner])
    trust = np.maximum(trust, 1e-4)  # so that among workers who all guess, the votes still decide
    n_votes = tally.sum(axis=1)
    if earlier:
        old = earlier.n_answers[earlier.workers]
        old /= np.maximum(old + n_votes[earlier.workers], 1)
        trust[earlier.workers] += old * ((before["trust"] if before else 1) - trust[earlier.workers])
    paired = problem.sample(_has_pairs, most=PAIRED, of="answers")
    whole = order.correlation, camps
    return Roster(problem, paired, members, owner, terms, tally, n_votes, trust, group[owner], share[owner], *whole)


def _has_pairs(problem: Problem) -> Flags:
    return problem.answers.sizes > 1


def _voices(problem: Problem, tally: Reals) -> Blocs:
    """Copies, and then blocs among the others. A camp would look like copies to the other camp, so those come first."""
    found = blocs(problem, tally, np.ones(len(tally), bool))
    if found.camps:
        return found
    group, crowding = copy_groups(problem, tally)
    if group.max() >= 0:
        found = blocs(problem, tally, group < 0)
    number = np.where(found.number < 0, group, group.max() + 1 + found.number)
    return Blocs(number, crowding * found.crowding, found.camps)
