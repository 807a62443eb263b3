"""The crowd as a whole, from which a new worker's matrix follows."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd

from crowdbayes.data.attributes import crossed
from crowdbayes.kernels.arrays import Codes, Reals, normalised
from crowdbayes.kinds.classes.consensus.design import terms
from crowdbayes.kinds.classes.consensus.fallback import Evidence
from crowdbayes.kinds.classes.consensus.hierarchy import Hierarchy
from crowdbayes.kinds.classes.consensus.roster import Roster
from crowdbayes.kinds.classes.problem import Problem
from crowdbayes.kinds.classes.scorer import Newcomers, Scorer


@dataclass(frozen=True, kw_only=True)
class Crowd(Newcomers):
    by: list[Any]
    design: list[dict[str, Any]]
    effects: list[Reals]
    level: float
    pattern: Reals
    skill_variance: float
    abstention: Reals  # (labels, classes)
    nearness: Reals | None = None  # among grades, what a skill multiplies

    def traits(self, attributes: pd.DataFrame) -> Reals:
        """What the attributes add to each worker's skill and biases."""
        parts = (term.effects(own) for term, own in zip(terms(self.design, attributes), self.effects, strict=True))
        return sum(parts, np.zeros((len(attributes), 1 + len(self.pattern))))

    def place(self, attributes: pd.DataFrame, scorer: Scorer) -> tuple[Reals, Codes]:
        group = crossed(attributes)[0]
        distinct = attributes.iloc[np.unique(group, return_index=True)[1]]
        traits = self.traits(distinct)
        traits[:, 0] += self.level
        known = np.any([term.low < term.size for term in terms(self.design, distinct)], axis=0)
        table = np.concatenate([scorer.table, self.table(scorer.scheme.pointing, traits)])
        return table, np.where(known[group], len(scorer.table) + group, -1).astype(np.int32)

    def table(self, pointing: Reals, traits: Reals, more_variance: float = 0.0) -> Reals:
        """Log-likelihoods for workers of whom only the mean traits are known."""
        votes, spread = pointing.any(axis=1), np.sqrt(self.skill_variance + more_variance)
        near = pointing[votes] if self.nearness is None else self.nearness
        odds = np.exp(self.pattern + traits[:, 1:, None] + traits[:, :1, None] * near)
        nodes, weights = np.polynomial.hermite_e.hermegauss(5)  # the average over the skills that they might have
        matrices = np.zeros_like(odds)
        for node, weight in zip(nodes, weights / weights.sum(), strict=True):
            matrices += weight * normalised(odds * np.exp(node * spread * near), axis=1)
        table = np.repeat(self.abstention[None], len(traits), axis=0)
        table[:, votes] = np.log(matrices)
        return table


def earlier_crowd(problem: Problem) -> Crowd | None:
    """That of the fit which this one continues, unless all of its answers are fitted again."""
    return cast(Crowd, problem.earlier.fit.scorer.newcomers) if problem.earlier and problem.earlier.share else None


def crowd_of(
    roster: Roster, hierarchy: Hierarchy, evidence: Evidence, design: list[dict[str, Any]], abstention: Reals
) -> tuple[Crowd, Reals]:
    """With the pooled table. A newcomer's is a plain vote so far as nothing was learned, and they may only guess."""
    problem, learned = roster.problem, evidence.learned
    level = (
        (learned * hierarchy.level + (1 - learned) * evidence.strength)
        * (1 + float(np.average(roster.trust, weights=roster.members)))
        / 2
    )
    means = learned * hierarchy.means
    means[:, 0] += level - learned * hierarchy.level
    variance, effects = float(hierarchy.variances[0]), [learned * own for own in hierarchy.effects[: len(design)]]
    if problem.earlier and (old := earlier_crowd(problem)):  # only it knew its own workers' attributes
        share = problem.earlier.share
        level, variance = level + share * (old.level - level), variance + share * (old.skill_variance - variance)
        design, effects = design + old.design, [(1 - share) * own for own in effects] + old.effects
    crowd = Crowd(
        by=list(problem.attributes),
        design=design,
        effects=effects,
        level=level,
        pattern=learned * hierarchy.pattern,
        skill_variance=variance,
        abstention=abstention,
        nearness=None if problem.scheme.rank is None else hierarchy.nearness[hierarchy.votes],
    )
    mean = np.average(means, axis=0, weights=roster.members)
    spread = np.average((means[:, 0] - mean[0]) ** 2, weights=roster.members)
    return crowd, crowd.table(problem.scheme.pointing, mean[None], spread)[0]
