"""The judge of rankings. A label is right by the share of the pairs of items that it has in the true order."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np
import orjson
import pandas as pd
from scipy.special import ndtr

from crowdbayes._errors import InputError, listed, one_of
from crowdbayes.base.judge import Tallied, ballot_question
from crowdbayes.base.sheet import Sheet, positions
from crowdbayes.base.wholes.judge import Combined, Gathered, WholeJudge
from crowdbayes.base.wholes.rows import by_answer, numeric, refuse, stored
from crowdbayes.base.wholes.scorer import WholeScorer
from crowdbayes.data.books import as_words
from crowdbayes.kernels.arrays import Codes, Offsets, Reals
from crowdbayes.kinds.ranks.lists import Lists, lists_of, scores

if TYPE_CHECKING:
    from crowdbayes.kinds.ranks.estimator import RankConsensus

MOST_ITEMS = 1_000  # in a list
TOP = 3.0  # standard errors by which the items that more lists have must lie higher in them, for the lists to be tops


class RankJudge(WholeJudge):
    columns, example, unit = ("item", "rank"), '["best", "second", ["third", "tied with it"]]', "first places"
    guessing, tallied = 0.5, Tallied("First places", "Item")

    def __init__(self, model: "RankConsensus") -> None:
        super().__init__(model)
        self.unranked = one_of("unranked", model.unranked, ("auto", "below", "unknown"))

    @property
    def below(self) -> bool:
        return (
            bool(self.scorer.crowd.get("below"))
            if self.scorer and self.unranked == "auto"
            else self.unranked == "below"
        )

    def packed(self, table: pd.DataFrame) -> list[Any]:
        """An item with no rank is below the others. Equal ranks are a tie."""
        if "item" not in table:
            raise InputError(f"the answers need a column named 'item'; they have {listed(table.columns[:-1], 12)}")
        ranks, items = numeric(table, "rank"), pd.Series(as_words(table["item"]), table.index).str.strip().fillna("")
        kept = (items != "").to_numpy(bool)
        refuse(table, ~kept & ~np.isnan(ranks), "a rank with no item")
        refuse(
            table,
            kept & pd.DataFrame({"answer": table["answer"], "item": items}).duplicated(),
            "a second rank for one item",
        )
        refuse(table, table.groupby("answer").cumcount() >= MOST_ITEMS, f"a list of more than {MOST_ITEMS:,} items")
        found = by_answer(table, kept, np.nan_to_num(ranks, nan=np.inf, posinf=np.inf), items.to_numpy(object))
        return [[[item for _, item in group] for _, group in groupby(own, lambda part: part[0])] for own in found]

    def as_rows(self, parts: Any) -> list[dict[str, Any]]:
        if all(isinstance(own, Mapping) for own in parts):
            return super().as_rows(parts)
        groups = [own if isinstance(own, list | tuple) else [own] for own in parts]
        return [{"item": item, "rank": rank} for rank, group in enumerate(groups) for item in group]

    def typed(self, labels: list[Any]) -> list[Any]:
        """As `said` words them too."""
        worded = [isinstance(label, str) and not label.lstrip().startswith("[") for label in labels]
        return [
            [own.split("=") for own in label.split(">")] if words else label
            for label, words in zip(labels, worded, strict=True)
        ]

    def parsed(self, labels: list[str]) -> Lists:
        return lists_of(labels)

    def distances(self, replies: Lists, first: Codes, second: Codes) -> Reals:
        return replies.distances(first, second, self.below)

    def holds(self, label: str) -> Mapping[str, float]:
        first: list[str] = [*orjson.loads(label), []][0]
        return dict.fromkeys(first, 1 / max(len(first), 1))

    def said(self, label: str) -> str:
        return " > ".join(map(" = ".join, orjson.loads(label)))

    def ballot(self, answers: Sequence[str] = ()) -> list[dict[str, Any]]:
        return [ballot_question(choices=list(lists_of(list(answers)).names), typed="ranks")]

    def shown(self, labels: Any) -> dict[str, Any]:
        return {"label": np.array([self.said(label) if label else None for label in labels], object)}

    def learn(self, scorer: WholeScorer, sheet: Sheet, gold: Offsets) -> WholeScorer:
        """Lists are the tops of longer ones if an item that more of them have lies higher in those."""
        lists = sheet.replies
        at, answer = positions(lists.indptr[sheet.reply], lists.indptr[sheet.reply + 1])
        cell = np.unique(positions(*sheet.spans)[1][answer] * len(lists.names) + lists.items[at], return_inverse=True)[
            1
        ]
        sizes, times = np.maximum(np.bincount(answer), 1), np.bincount(cell)[cell].astype(float)
        times, height = (own - (np.bincount(answer, own) / sizes)[answer] for own in (times, -lists.ranks[at]))
        products = np.bincount(cell, times * height)
        return replace(scorer, crowd={"below": bool(products.sum() > TOP * np.sqrt(np.sum(products**2)) + 1e-9)})

    def combined(self, answers: Gathered) -> Combined:
        lists, found, n = answers.replies, scores(answers, self.below), len(answers.indptr) - 1
        ends = np.searchsorted(found.task, np.arange(n + 1))
        new = (np.diff(found.task, prepend=-1) > 0) | (np.diff(found.score, prepend=0) < -1e-9)
        rank = np.maximum.accumulate(np.where(new, np.arange(len(new)), 0)) - ends[found.task] + 1
        both = Lists(
            np.r_[lists.indptr, lists.indptr[-1] + ends[1:]],
            np.r_[lists.items, found.item],
            np.r_[lists.ranks, rank],
            lists.names,
        )
        apart = both.distances(answers.reply, (len(lists.indptr) - 1 + answers.owner).astype(np.int32), self.below)

        def labels() -> list[str]:
            groups: list[list[list[str]]] = [[] for _ in range(n)]
            for task, starts, name in zip(found.task.tolist(), new.tolist(), lists.names[found.item], strict=True):
                groups[task] += [[]] * starts
                groups[task][-1].append(name)
            return list(map(stored, groups))

        def details(shared: Reals) -> pd.DataFrame:
            """An error that all share is as much noise as would turn so many of the pairs."""
            variance = found.error**2 + np.tan(np.pi * np.minimum(shared, 0.45))[found.task] ** 2 / 2
            other, own = positions(ends[found.task], ends[found.task + 1])
            above = ndtr((found.score[other] - found.score[own]) / np.sqrt(variance[other] + variance[own] + 1e-12))
            right = np.where(rank[other] < rank[own], above, 1 - above)
            confidence = (np.bincount(own, right, len(rank)) - 0.5 + 1e-9) / (np.diff(ends)[found.task] - 1 + 1e-9)
            columns = {"task": found.task, "item": lists.names[found.item], "rank": rank, "score": found.score}
            return pd.DataFrame(columns | {"confidence": confidence, "n_lists": found.n_lists})

        return Combined(labels, apart, details)
