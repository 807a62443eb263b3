"""Who counts, and for how much: settled from the votes alone, before the fit."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from crowdbayes.kernels import segments
from crowdbayes.kernels.arrays import Codes, Reals
from crowdbayes.models.consensus.copies import copy_groups
from crowdbayes.models.consensus.design import Term, categories
from crowdbayes.models.consensus.drift import stretches
from crowdbayes.models.consensus.screening import given, screen
from crowdbayes.models.problem import Passes, Problem


class Roster(NamedTuple):
    """The arrays have an entry for each worker of passes: a real one, or one stretch of their answers."""

    passes: Passes
    owner: Codes  # the real worker
    terms: list[Term]  # what stretches have in common: their owner, and being an apprenticeship
    tally: Reals  # (workers, labels): votes
    n_votes: Reals
    trust: Reals  # the probability that they look at the task
    group: Codes  # of copies, or -1
    share: Reals  # of one vote, which a group's members divide among them

    @property
    def weight(self) -> Reals:
        return self.trust * self.share

    @property
    def latest(self) -> Codes:
        """Each real worker's last stretch."""
        latest = np.zeros(self.owner.max() + 1, np.int32)
        np.maximum.at(latest, self.owner, np.arange(len(self.owner), dtype=np.int32))
        return latest


def roster(problem: Problem) -> Roster:
    passes, tally, earlier = problem.passes(), given(problem), problem.earlier
    by_worker = segments.group(problem.answers.worker, len(tally))
    group, crowding = copy_groups(problem, tally, by_worker)
    before = earlier.fit.details if earlier and earlier.share and "trust" in earlier.fit.details else None
    if earlier and before:
        kept = (before["copy_group"] >= 0) & (group[earlier.workers] < 0)
        group[earlier.workers[kept]] = group.max() + 1 + before["copy_group"][kept]
        crowding[earlier.workers[kept]] = 1 / before["share"][kept]
    share, owner, terms = 1 / crowding, np.arange(len(tally), dtype=np.int32), []
    result = screen(passes, tally, share)
    trust = result.trust
    if problem.answers.timed and (parts := stretches(problem, result, *by_worker)):
        owner, problem = parts.owner, _split(problem, parts.worker, parts.owner)
        terms = ([] if parts.early is None else [categories(parts.early, 2)]) + [categories(owner, len(tally))]
        passes, tally = problem.passes(), given(problem)
        trust = np.where(parts.abrupt[owner], screen(passes, tally, share[owner]).trust, trust[owner])
    trust = np.maximum(trust, 1e-4)  # so that among workers who all guess, the votes still decide
    n_votes = tally.sum(axis=1)
    if earlier:
        old = earlier.stats.counts[earlier.workers].sum(axis=(1, 2))
        old /= np.maximum(old + n_votes[earlier.workers], 1)
        trust[earlier.workers] += old * ((before["trust"] if before else 1) - trust[earlier.workers])
    return Roster(passes, owner, terms, tally, n_votes, trust, group[owner], share[owner])


def _split(problem: Problem, worker: Codes, owner: Codes) -> Problem:
    answers, earlier = replace(problem.answers, workers=pd.RangeIndex(len(owner)), worker=worker), problem.earlier
    if earlier:  # its answers belong to the first stretches
        counts = np.pad(earlier.stats.counts, ((0, len(owner) - len(problem.attributes)), (0, 0), (0, 0)))
        earlier = earlier._replace(stats=replace(earlier.stats, counts=counts))
    return replace(problem, answers=answers, attributes=problem.attributes.iloc[owner], earlier=earlier)
