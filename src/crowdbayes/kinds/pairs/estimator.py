"""Leaderboard, as users meet it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from crowdbayes._errors import InputError, counted, listed, whole
from crowdbayes.base.measure import Measure, Outcome, outcome_of, plain_outcome
from crowdbayes.base.model import Truth
from crowdbayes.base.sheet import Sheet, positions
from crowdbayes.base.tasks import filled
from crowdbayes.base.traits import Traits
from crowdbayes.data.books import locate
from crowdbayes.kinds.pairs.fitting import CARE, LEAN, TIES, PairScorer, Votes, chances, learn, spread_of
from crowdbayes.kinds.pairs.judge import ALIASES, SIDES, PairJudge, turned

MOST_ITEMS, DRAWS, LEVEL = 3_000, 1000, 0.95
GOLD = 3.0  # a known winner counts as so many votes


@dataclass(eq=False, repr=False, kw_only=True)
class Leaderboard(Measure[PairScorer]):
    """Ranks items from comparisons of two: a table of task, worker, left, right and label, which is left, right or tie.

    It learns how much care each worker takes, their lean to one side and their taste for ties. Without a column task,
    each row is a task. A task's label says which side is better on that task.

    Args:
        repeats: Which of a worker's answers to one task count: "first", "last" or "all".
        n_jobs: Threads; None uses every core. It never changes a result.
    """

    repeats: str = "first"
    n_jobs: int | None = None
    _kind, _scorer = "pairs", PairScorer

    def predict_proba(self, pairs: pd.DataFrame) -> pd.DataFrame:
        """By row of left and right: how probably a usual worker says left, right or tie. A new item is average."""
        scorer = outcome_of(self).scorer
        pairs = pairs.rename(columns={old: new for old, new in ALIASES.items() if new not in pairs})
        if absent := [name for name in ("left", "right") if name not in pairs]:
            raise InputError(f"pairs need a column named {listed(absent)}; they have {listed(pairs.columns, 12)}")
        left, right = (locate(pd.Index(pairs[name]), scorer.items) for name in ("left", "right"))
        scores, covariance = np.append(scorer.scores, 0), np.pad(scorer.covariance, (0, 1))
        covariance[-1, -1] = scorer.variance
        doubt = covariance[left, left] + covariance[right, right] - 2 * covariance[left, right]
        found = chances((scores[left] - scores[right]) / np.sqrt(1 + np.pi * doubt / 8), scorer.usual)
        return pd.DataFrame(dict(zip(SIDES, found, strict=True)), pairs.index)[["left", "right", "tie"]]

    def suggest(self, n: int) -> pd.DataFrame:
        """The n pairs to ask next, as left and right: each the one that best tells neighbours in the ranking apart."""
        scorer, chosen = outcome_of(self).scorer, list[tuple[int, int]]()
        covariance, margins = scorer.covariance, scorer.scores[:, None] - scorer.scores
        left, tie, right = chances(margins, scorer.usual)
        gain = scorer.usual[CARE] ** 2 * (1 - tie - (left - right) ** 2) / 4 + 1e-9
        for number in range(min(whole("n", n, 1), 100_000)):
            doubt = np.maximum(covariance.diagonal()[:, None] + covariance.diagonal() - 2 * covariance, 1e-12)
            worth = np.triu(gain * doubt / (1 + gain * doubt) * (0.05 + np.exp(-(margins**2) / (2 * doubt))), 1)
            one, other = map(int, np.unravel_index(worth.argmax(), worth.shape))
            apart = covariance[one] - covariance[other]
            covariance = covariance - np.outer(apart, apart) / (1 / gain[one, other] + doubt[one, other])
            chosen.append((one, other) if number % 2 else (other, one))
        return pd.DataFrame(scorer.items.to_numpy()[np.array(chosen)], columns=["left", "right"])

    @property
    def scores_(self) -> pd.DataFrame:
        """By item, the best first: score, rank, each with a 95% interval; and wins, ties and losses.

        A difference of two scores is the log-odds that a usual worker prefers the first. Their mean is 0.
        """
        scorer = outcome_of(self).scorer
        covariance, scores = scorer.covariance, scorer.scores - scorer.scores.mean()
        half = ndtri((1 + LEVEL) / 2) * np.sqrt(np.maximum(covariance.diagonal(), 0))
        root = np.linalg.cholesky(covariance + 1e-9 * np.eye(len(scores)))
        drawn = scores + np.random.default_rng(0).standard_normal((DRAWS, len(scores))) @ root.T
        ranks = np.argsort(np.argsort(-np.vstack([np.round(scores, 9), drawn]), kind="stable")) + 1
        best, worst = np.quantile(ranks[1:], [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=0, method="nearest")
        columns = {"score": scores, "low": scores - half, "high": scores + half, "rank": ranks[0]}
        columns |= {"rank_low": np.minimum(best, ranks[0]), "rank_high": np.maximum(worst, ranks[0])}
        columns |= dict(zip(("wins", "ties", "losses"), scorer.wins.astype(np.int64).T, strict=True))
        return pd.DataFrame(columns, scorer.items.rename("item")).sort_values("rank")

    @property
    def workers_(self) -> pd.DataFrame:
        """By worker: n_answers; accuracy on a usual pair; care, which is 1 for a usual worker and 0 for one who
        guesses; lean, the log-odds for the left side; and tie_rate between equals."""
        return super().workers_

    def _judge(self) -> PairJudge:
        return PairJudge(self)

    def _fitted(self, data: Any, gold: "Truth | None", earlier: PairScorer | None) -> Outcome[PairScorer]:
        def learned(sheet: Sheet, known: Any) -> PairScorer:
            return earlier.joined(_scorer(sheet, known)) if earlier else _scorer(sheet, known)

        found = plain_outcome(self, data, gold, learned)
        traits = found.scorer.traits.of(found.workers["worker"])
        own = {"care": traits[CARE], "lean": traits[LEAN], "tie_rate": 1 / (1 + 2 * np.exp(-traits[TIES]))}
        return replace(found, workers=found.workers.assign(**own), diagnoses=_diagnoses(found.scorer))


def _scorer(sheet: Sheet, known: Any) -> PairScorer:
    """Votes on one task share what is particular to it, so they count for less. That takes a second fit."""
    battles, n, sizes = sheet.replies, len(sheet.workers), np.diff(sheet.indptr)
    if (n_items := len(battles.items)) > MOST_ITEMS:
        raise InputError(f"there are {n_items:,} items ({listed(battles.items, 3)}), and the limit is {MOST_ITEMS:,}")
    task, ruled = positions(*sheet.spans)[1], np.flatnonzero(filled(known) & (sizes > 0))
    way = turned(battles, sheet.reply, sheet.reply[sheet.indptr[task]])
    given = battles.left[sheet.reply], battles.right[sheet.reply], sheet.worker, battles.side[sheet.reply]
    first = sheet.reply[sheet.indptr[ruled]]
    gold = (
        battles.left[first],
        battles.right[first],
        np.full(len(ruled), n),
        1.0 - SIDES.get_indexer(pd.Index(known[ruled])),
    )
    correlation, spread = 0.2, 0.0
    for _ in range(1 + (sizes.max() > 1)):
        weight = np.r_[1 / (1 + correlation * (sizes[task] - 1)), np.full(len(ruled), GOLD)]
        votes = Votes._make([*(np.r_[pair] for pair in zip(given, gold, strict=True)), weight])
        scores, information, variance, traits, usual = learn(_merged(votes, n_items, n + 1), n_items, n + 1)
        own = traits[sheet.worker].T
        left, tie, right = chances(scores[given[0]] - scores[given[1]], own)
        slopes = own[CARE] * (1 - tie - (left - right) ** 2) / 2
        spread, correlation = spread_of(way * (given[3] - left + right), slopes, task)
    wins = np.bincount(
        np.r_[3 * given[0] + 1 - given[3], 3 * given[1] + 1 + given[3]].astype(np.int64), None, 3 * n_items
    )
    records = Traits(
        pd.Index(sheet.workers), np.delete(traits, n, 0), np.bincount(sheet.worker, minlength=n).astype(float)
    )
    return PairScorer(
        records,
        len(task),
        battles.items,
        scores,
        information,
        variance,
        spread,
        usual,
        wins.reshape(-1, 3).astype(float),
    )


def _merged(votes: Votes, n_items: int, n_workers: int) -> Votes:
    """Those that are alike become one."""
    shape = n_items, n_items, n_workers, 3
    place, keys = pd.factorize(np.ravel_multi_index((*votes[:3], (votes.side + 1).astype(np.int64)), shape))
    left, right, worker, side = (own.astype(np.int32) for own in np.unravel_index(keys, shape))
    return Votes(left, right, worker, side.astype(float) - 1, np.bincount(place, votes.weight).astype(float))


def _diagnoses(scorer: PairScorer) -> list[str]:
    from scipy.sparse.csgraph import connected_components

    notes = []
    if (n := connected_components(scorer.information != 0)[0]) > 1:
        notes.append(
            f"The items fall into {counted(n, 'group')} that never meet, so scores of different groups cannot be "
            "compared. Ask the pairs that suggest names."
        )
    if abs(lean := scorer.usual[LEAN]) > 0.2:
        notes.append(
            f"Between equals, workers choose the {'left' if lean > 0 else 'right'} one {expit(abs(lean)):.0%} "
            "of the time. The scores allow for that; keep showing each item on both sides."
        )
    return notes
