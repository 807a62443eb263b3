"""Davidson's model of comparisons with ties, with each worker's care, lean and taste for ties."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from crowdbayes.base.traits import Traits
from crowdbayes.kernels.arrays import Codes, Offsets, Reals

CARE, LEAN, TIES = range(3)  # the columns of the traits
GUESSES = np.array([0.16, 0.05, 0.5])  # of their variances among workers
ROUNDS, SETTLED = 30, 2e-3
LEAST_CARE = 0.25  # its variance: however alike the others are, one worker may not look at all
SCORE_GUESS, SPREAD_GUESS = 1.0, 1.0  # the variances of the items' scores, and of a task's own margin
LEFT, TIE, RIGHT = 1, 0, -1


class Votes(NamedTuple):
    left: Codes
    right: Codes
    worker: Codes
    side: Reals  # LEFT, TIE or RIGHT
    weight: Reals


@dataclass(frozen=True)
class PairScorer:
    traits: Traits
    n_checks: int
    items: pd.Index
    scores: Reals
    information: Reals  # (items, items), without the prior
    variance: float  # of that prior
    spread: float  # the variance of a task's margin about the difference of its items' scores
    usual: Reals  # the traits of an answer whose author is not known
    wins: Reals  # (items, 3): won, tied and lost

    def joined(self, later: Self) -> Self:
        """With a fit to other answers: each score is as sure as both make it."""
        items = self.items.union(later.items)
        information, pull, wins = np.zeros((len(items),) * 2), np.zeros(len(items)), np.zeros((len(items), 3))
        for one in (self, later):
            at = items.get_indexer(one.items)
            information[np.ix_(at, at)] += one.information
            pull[at] += one.information @ one.scores + one.scores / one.variance
            wins[at] += one.wins
        more = max(self, later, key=lambda own: own.wins.sum())
        scores = np.linalg.solve(information + np.eye(len(items)) / more.variance, pull)
        both = {"traits": self.traits.blended(later.traits), "n_checks": self.n_checks + later.n_checks}
        return replace(more, items=items, scores=scores, information=information, wins=wins, **both)  # type: ignore[arg-type]

    @property
    def covariance(self) -> Reals:
        """Of the scores about their mean."""
        found = np.linalg.inv(self.information + np.eye(len(self.items)) / self.variance)
        return np.asarray(found - found.mean(axis=0) - found.mean(axis=1, keepdims=True) + found.mean())


def chances(margin: Reals, traits: Reals) -> tuple[Reals, Reals, Reals]:
    """Of left, a tie and right."""
    left, tie = np.exp(np.clip(traits[CARE] * margin + traits[LEAN], -60, 60) / 2), np.exp(traits[TIES])
    total = left + 1 / left + tie
    return left / total, tie / total, 1 / left / total


def learn(votes: Votes, n_items: int, n_workers: int) -> tuple[Reals, Reals, float, Reals, Reals]:
    """The scores, their information and prior variance, the traits with a newcomer's last, and a usual answer's.

    Newton steps for the scores and for the workers take turns. Each variance is learned as MacKay does.
    """
    left, right, worker, side, weight = votes
    tied, cell = 1.0 * (side == TIE), left.astype(np.int64) * n_items + right
    start = np.array([1, 0, np.log(2 * (weight @ tied + 0.5) / (weight @ (1 - tied) + 1))])
    scores, centre, own = np.zeros(n_items), start.copy(), np.tile(start[:, None], n_workers)
    variance, variances, sizes = SCORE_GUESS, GUESSES.copy(), np.bincount(worker, weight, n_workers) + 1e-9
    for _ in range(ROUNDS):
        traits = own[:, worker]
        slope, curve, *_ = _derivatives(scores[left] - scores[right], traits, side, tied, weight)
        pairs = np.bincount(cell, curve * traits[CARE] ** 2, n_items**2).reshape(n_items, n_items)
        information, slope = np.diag(pairs.sum(axis=0) + pairs.sum(axis=1)) - pairs - pairs.T, slope * traits[CARE]
        covariance = np.linalg.inv(information + np.eye(n_items) / variance)
        step = covariance @ (np.bincount(left, slope, n_items) - np.bincount(right, slope, n_items) - scores / variance)
        scores = scores + np.clip(step, -2, 2)
        variance = float((scores @ scores + SCORE_GUESS) / (n_items - covariance.trace() / variance + 1))
        margin = scores[left] - scores[right]
        slope, curve, *ties = _derivatives(margin, traits, side, tied, weight)
        for at, pair in enumerate([(slope * margin, curve * margin**2), (slope, curve), ties]):
            pull, firm = (np.bincount(worker, values, n_workers) for values in pair)
            pull += firm * (own[at] - centre[at])
            kept = 1 / (1 + variances[at] * firm)
            shift = (kept @ pull - (centre[at] - start[at])) / (kept @ firm + 1)
            moved = variances[at] * kept * (pull - shift * firm)
            centre[at], variances[at] = centre[at] + shift, (moved @ moved + GUESSES[at]) / (np.sum(1 - kept) + 1)
            variances[CARE] = max(variances[CARE], LEAST_CARE)
            own[at] += np.clip(centre[at] + moved - own[at], -1, 1)
        own[CARE] = np.maximum(own[CARE], 0)  # nobody's votes count in reverse
        unit = max(float(sizes @ own[CARE] / sizes.sum()), 0.1)  # the scores are those that a usual answer goes by
        own[CARE], centre[CARE], scores = own[CARE] / unit, centre[CARE] / unit, scores * unit
        if np.abs(step).max(initial=0) < SETTLED:
            break
    return scores, information, variance, np.vstack([own.T, centre]), _usual(scores[left] - scores[right], votes, start)


def _derivatives(margin: Reals, traits: Reals, side: Reals, tied: Reals, weight: Reals) -> list[Reals]:
    """The slope and curvature of the log-likelihood in a vote's log-odds, and then in those of a tie."""
    left, tie, right = chances(margin, traits)
    lead = left - right
    return [weight * own for own in ((side - lead) / 2, (1 - tie - lead**2) / 4, tied - tie, tie * (1 - tie))]


def _usual(margin: Reals, votes: Votes, traits: Reals) -> Reals:
    """Careless workers blur the odds, so an answer from anybody has traits of its own."""
    few = slice(None, None, 1 + len(margin) // 50_000)
    margin, side, weight, start = margin[few], votes.side[few], votes.weight[few], traits
    for _ in range(8):
        slope, curve, *ties = _derivatives(margin, traits, side, 1.0 * (side == TIE), weight)
        pull, firm = (
            np.array([own @ margin**power, own.sum(), more.sum()])
            for own, power, more in ((slope, 1, ties[0]), (curve, 2, ties[1]))
        )
        traits = traits + np.clip((pull - (traits - start)) / (firm + 1), -1, 1)
    return np.array([min(traits[CARE], 1), *traits[1:]])


def spread_of(residuals: Reals, slopes: Reals, task: Offsets) -> tuple[float, float]:
    """The variance of the tasks' own margins, and the correlation between two residuals on one task.

    Both are by vote, as its task is oriented: its side less the expected one, and how that moves with the margin.
    """

    def paired(values: Reals) -> float:
        return float(np.sum(np.bincount(task, values) ** 2) - values @ values)

    together, worth = paired(residuals), 20 * float(np.mean(slopes**2))
    correlation = together / (paired(np.ones(len(task))) * np.mean(residuals**2) + 1e-9)
    spread = (together + worth * SPREAD_GUESS) / (paired(slopes) + worth + 1e-12)
    return float(np.clip(spread, 0.05, 6)), float(np.clip(correlation, 0, 0.95))
