"""The classifier of De Lellis, Nakayama and Porfiri: one table for each group of workers, counted from gold."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import real
from crowdbayes.data.attributes import crossed, group_codes
from crowdbayes.data.books import Names, locate
from crowdbayes.kernels.arrays import Codes, Reals, log, normalised
from crowdbayes.kernels.sequential import Evidence
from crowdbayes.kinds.classes.estimator import Estimator
from crowdbayes.kinds.classes.fitted import Fit
from crowdbayes.kinds.classes.problem import Earlier, Problem
from crowdbayes.kinds.classes.scorer import Newcomers, Scorer

IMPOSSIBLE = -1e6  # stands for log 0 where all of a task's answers are taken together


@dataclass(frozen=True, kw_only=True)
class Groups(Newcomers):
    by: list[Any]
    groups: list[tuple[str, ...]]

    def place(self, attributes: pd.DataFrame, scorer: Scorer) -> tuple[Reals, Codes]:
        return scorer.table, group_codes(attributes, self.groups)


class Frequencies(Scorer):
    def posterior(self, evidence: Evidence) -> Reals:
        # With plain frequencies, answers can rule out every class between them. The sequential rule then believes
        # the earliest. An aggregate must not depend on order, so it keeps the classes that are ruled out least often.
        table = np.where(np.isinf(evidence.table).all(axis=2, keepdims=True), 0, np.maximum(evidence.table, IMPOSSIBLE))
        return super().posterior(evidence._replace(table=table))


@dataclass(eq=False, repr=False)
class DemographicBayes(Estimator):
    """P(label | class, group), counted from the answers to gold tasks. The class prior is uniform by default.

    Args:
        by: The attributes whose combinations form the groups. None puts all workers in one group.
        pseudo_count: Added to every count. 0 gives the paper's plain frequencies.
    """

    by: Names = None
    _: KW_ONLY
    pseudo_count: float = 1.0
    _kinds, _needs_gold, _takes_shards = (Frequencies, Groups), True, True

    def _estimate(self, problem: Problem) -> Fit:
        pseudo_count = real("pseudo_count", self.pseudo_count, 0, float("inf"), "[)")
        scheme, attributes, earlier = problem.scheme, problem.attributes.copy(), problem.earlier
        fresh = problem
        if earlier:  # its workers keep their groups, and its gold is counted already
            old = earlier.fit.scorer
            attributes.iloc[earlier.workers] = np.array(vars(old.newcomers)["groups"], object)[old.source]
            if problem.gold is not None:
                new = locate(problem.answers.tasks, earlier.gold) < 0
                fresh = replace(problem, gold=np.where(new, problem.gold, -1))
        group, groups = crossed(attributes)
        counts = np.zeros((len(groups) + 1, len(scheme.labels), len(scheme.classes)))
        np.add.at(counts, group, fresh.total(Problem.gold_counts))
        counts[-1] = counts.sum(axis=0)
        if earlier:
            places = np.full(len(old.table), -1)
            places[old.source] = group[earlier.workers]
            counts[np.ix_(places, earlier.labels)] += _counted(earlier, pseudo_count)
        # A group that answered no gold takes the pooled table, and so does a class row with nothing to go on.
        empty = ~counts.any(axis=(1, 2), keepdims=True) | ((counts + pseudo_count).sum(axis=1, keepdims=True) == 0)
        frequencies = normalised(counts + pseudo_count, axis=1)
        table = log(np.where(empty, frequencies[-1], frequencies))
        prior, newcomers = np.log(problem.fixed_prior), Groups(by=list(attributes), groups=groups)
        return problem.fit(Frequencies(scheme, problem.answers.workers, table, group, prior, newcomers=newcomers))

    def _confusion(self, workers: Codes | slice) -> Reals:
        return np.exp(self._fit.scorer.table[self._fit.scorer.source[workers]])


def _counted(earlier: Earlier, pseudo_count: float) -> Reals:
    """The counts behind a fit's frequencies, if every group gave the same share of its answers to gold."""
    fit = earlier.fit
    table, known = fit.scorer.table, locate(fit.tasks, earlier.gold) >= 0
    shares = np.zeros((len(table), 1, table.shape[2]))
    np.add.at(shares[:, 0], fit.scorer.source, normalised(fit.counts.sum(axis=1), axis=0))
    shares[-1] = 1
    sizes = shares * (fit.n_answers[known] @ fit.probas[known])
    return np.asarray(np.exp(table) * (sizes + table.shape[1] * pseudo_count) - pseudo_count)
