"""The judge of pairs. A task's label is the side that a usual worker would choose most often, or a tie."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson
import pandas as pd
from scipy.special import ndtri

from crowdbayes._errors import InputError, listed, quoted
from crowdbayes.base.beside import as_table
from crowdbayes.base.judge import ballot_question
from crowdbayes.base.measure import MeasureJudge
from crowdbayes.base.ratings import Level, Ratings
from crowdbayes.base.sheet import Examine, Judgement, Sheet, positions
from crowdbayes.base.workers import FEWEST
from crowdbayes.data.answers import Coded, check_one_question
from crowdbayes.data.books import as_words, fold, text
from crowdbayes.data.gold import clean_truth
from crowdbayes.kernels.arrays import Codes, Offsets, Reals, normalised
from crowdbayes.kernels.segments import sum_rows
from crowdbayes.kinds.pairs.fitting import CARE, LEFT, RIGHT, SPREAD_GUESS, TIE, TIES, PairScorer, chances

SIDES = pd.Index(["left", "tie", "right"])  # a side's code is 1 less its value
WORDS = {"left": LEFT, "a": LEFT, "model_a": LEFT, "first": LEFT, "right": RIGHT, "b": RIGHT, "model_b": RIGHT}
WORDS |= {"second": RIGHT} | dict.fromkeys(
    ["tie", "draw", "equal", "same", "both_bad", "tie (bothbad)", "neither"], TIE
)
ALIASES = {"model_a": "left", "model_b": "right", "winner": "label", "judge": "worker"}  # as arenas log their battles
NODES = ndtri((np.arange(41) + 0.5) / 41) * 1.3  # of a task's margin, in standard deviations, with tails to spare
CARELESS = 0.6  # of a usual worker's care
PART = 1000  # votes at a time, whose grids then stay in the cache
TEMPER = 0.05  # n votes on a task are worth n / (1 + TEMPER (n - 1)), since workers share their tastes


class Battles(NamedTuple):
    """By distinct answer."""

    left: Codes
    right: Codes
    side: Reals
    items: pd.Index


class PairJudge(MeasureJudge[PairScorer]):
    in_cells = False

    def rows(self, data: Any) -> pd.DataFrame:
        """With no column for the task, each row is one; and with none for the worker, all are by one."""
        if not isinstance(table := as_table(data), pd.DataFrame):
            check_one_question(table)  # which says what is wanted
        table = table.rename(columns={old: new for old, new in ALIASES.items() if new not in table})
        if (
            not {"left", "right"} & set(table)
            and "label" in table
            and (table["label"].dropna().astype(str).str[:1] == "[").all()
        ):
            stored: pd.DataFrame = super().rows(table)
            return stored
        if absent := [name for name in ("left", "right", "label") if name not in table]:
            raise InputError(f"pairs need a column named {listed(absent)}; they have {listed(table.columns, 12)}")
        codes, books = zip(
            *(pd.factorize(table[name], use_na_sentinel=False) for name in ("left", "right", "label")), strict=True
        )
        place, distinct = pd.factorize((codes[0] * len(books[1]) + codes[1]) * len(books[2]) + codes[2])
        parts = np.unravel_index(distinct, [max(len(own), 1) for own in books])
        given = zip(
            *(
                np.asarray(pd.Series(as_words(pd.Series(own))).fillna(""), object)[at]
                for own, at in zip(books, parts, strict=True)
            ),
            strict=True,
        )
        label, book = pd.factorize(np.array([_stored(*own) if own[2].strip() else None for own in given], object))
        rows: pd.DataFrame = table.assign(label=pd.Categorical.from_codes(label[place], pd.Index(book)))
        rows = rows if "task" in rows else rows.assign(task=np.arange(len(rows)))
        check_one_question(rows := rows if "worker" in rows else rows.assign(worker="anybody"))
        return rows

    def spelled(self, labels: list[Any]) -> list[str]:
        def one(label: Any) -> str:
            try:
                own = orjson.loads(label) if isinstance(label, str) else label
                left, right, side = [own[name] for name in ("left", "right", "label")] if isinstance(own, dict) else own
            except (ValueError, TypeError, KeyError):
                raise InputError(
                    f'an answer must be a list such as ["a", "b", "left"], and not {quoted(label)}'
                ) from None
            return _stored(text(left), text(right), text(side))

        return list(map(one, labels))

    def parsed(self, labels: list[str]) -> Battles:
        given = np.array([orjson.loads(label) for label in labels], object).reshape(-1, 3)
        codes, items = pd.factorize(given[:, :2].ravel(), sort=True)
        left, right = codes.astype(np.int32).reshape(-1, 2).T
        return Battles(
            left, right, 1 - SIDES.get_indexer(pd.Index(given[:, 2])).astype(float), pd.Index(items, dtype=object)
        )

    def vote(self, label: str) -> Any:
        return orjson.loads(label)[2]

    def said(self, label: str) -> str:
        left, right, side = orjson.loads(label)
        return f"{left} {'>=<'[SIDES.get_loc(side)]} {right}"  # type: ignore[index]

    def known(self, truth: Any, what: str) -> dict[str, str]:
        if isinstance(truth, pd.DataFrame) and {"left", "right", "task"} <= set(truth):
            truth = (
                self.rows(truth.assign(worker=what)).set_index("task")["label"].dropna().astype(object).map(self.vote)
            )
        given = clean_truth(
            truth.set_index("task")["label"] if {"task", "label"} <= set(getattr(truth, "columns", ())) else truth, what
        )
        return dict(zip(map(text, given.index), self.typed(given.tolist()), strict=True))

    def typed(self, labels: list[Any]) -> list[Any]:
        if strange := [label for label in labels if fold(label) not in WORDS]:
            raise InputError(f"a verdict must be left, right or tie, and not {listed(strange)}")
        return [SIDES[1 - WORDS[fold(label)]] for label in labels]

    def ballot(self, answers: Sequence[str] = ()) -> list[dict[str, Any]]:
        left, right, _ = orjson.loads(answers[0]) if answers else SIDES[[0, 2, 1]]
        return [ballot_question(choices=list(SIDES), titles=[f"{left} is better", "a tie", f"{right} is better"])]

    def split(self, answers: Sequence[str]) -> str:
        """Each is worded alike, whichever side it was shown on."""
        given = [orjson.loads(label) for label in answers]
        flipped = [
            own if own[0] == given[0][0] else [own[1], own[0], SIDES[::-1][list(SIDES).index(own[2])]] for own in given
        ]
        return super().split([_stored(*own) for own in flipped])

    def worker_table(self) -> pd.DataFrame:
        table = super().worker_table()
        if self.scorer is None:
            return table
        traits = self.scorer.traits
        return table.assign(careless=(traits.values[:-1, CARE] < CARELESS) & (traits.sizes >= FEWEST))

    def level(self, labels: list[str], answers: Coded) -> tuple[Any, Level]:
        return np.arange(len(labels)), Level("pairs", pd.Index(labels))

    def ratings(self, data: Any, machines: Any = None) -> Ratings:
        """Each side is as the task's first answer has them."""
        found = super().ratings(data, machines)
        battles, first = self.parsed(found.level.words.tolist()), found.label[np.searchsorted(found.task, found.task)]
        side = battles.side[found.label] * turned(battles, found.label, first)
        return found._replace(label=(1 - side).astype(np.int32), level=Level.of_classes(SIDES))

    def _examiner(self, sheet: Sheet) -> Examine:
        """A task's margin lies about the difference of its items' scores, and its votes say where."""
        battles, scorer, replies = sheet.replies, self.scorer, np.append(sheet.reply, 0)
        usual = scorer.traits.values[-1] if scorer else np.array([1.0, 0, -0.5])
        traits = scorer.traits.of(sheet.workers, sheet.kin) if scorer else np.tile(usual[:, None], len(sheet.workers))
        known = np.append(scorer.scores, 0)[scorer.items.get_indexer(battles.items)] if scorer else 0.0
        scores, spread = known + np.zeros(len(battles.items)), scorer.spread if scorer else 2 * SPREAD_GUESS
        # What varies from task to task had blurred the odds by which the scores and the workers were fitted.
        sharp, width = np.sqrt(1 + spread / 4), np.sqrt(spread)
        edge = max(2 * usual[TIES], 0) / (sharp * max(usual[CARE], 0.1))

        def posteriors(starts: Offsets, ends: Offsets) -> Reals:
            """(tasks, sides)"""
            (at, owner), sizes = positions(starts, ends), ends - starts
            if not len(at):
                return np.full((len(starts), 3), 1 / 3)
            reply, first = sheet.reply[at], replies[np.where(sizes > 0, starts, -1)]
            middle = (scores[battles.left[first]] - scores[battles.right[first]]) * (sizes > 0)
            margins, side = middle[:, None] + width * NODES, battles.side[reply, None]
            care, lean, ties = traits[:, sheet.worker[at], None]
            way = sharp * turned(battles, reply, first[owner])[:, None]
            half = np.clip(care * way * margins[owner] + lean, -60, 60) / 2
            total = np.exp(half)
            total += 1 / total + np.exp(ties)
            logs = np.log(np.exp(half * side + ties * (side == TIE)) / total + 1e-3)
            sums = sum_rows(np.append(0, np.cumsum(sizes)), np.arange(len(at), dtype=np.int32), logs, 1)
            sums *= 1 / (1 + TEMPER * np.maximum(sizes - 1, 0))[:, None]
            sums -= NODES**2 / 2 * (1 - 1 / 1.3**2) + sums.max(axis=1, keepdims=True)
            weights = normalised(np.exp(sums, out=sums))
            above, below = (
                np.einsum("ij,ij->i", weights, np.clip(margins * (sign * 6 / width) + (0.5 - 6 * edge / width), 0, 1))
                for sign in (1, -1)
            )
            return np.asarray(np.column_stack([above, np.maximum(1 - above - below, 0), below]) * 0.997 + 0.001)

        def examine(starts: Offsets, ends: Offsets) -> Judgement:
            parts = np.flatnonzero(np.diff(np.cumsum(ends - starts) // PART)) + 1
            probas = np.vstack(list(map(posteriors, np.split(starts, parts), np.split(ends, parts))))
            labels = np.where(ends > starts, SIDES.to_numpy(object)[probas.argmax(axis=1)], "")
            return Judgement(labels.__getitem__, probas.max(axis=1))

        return examine

    def _error_rates(self, scorer: PairScorer, traits: Reals) -> Reals:
        """How often a vote is not for the better of two that are a usual distance apart."""
        margin = np.full(traits.shape[1], np.sqrt(2 * scorer.variance + scorer.spread))
        return np.asarray(1 - (chances(margin, traits)[0] + chances(-margin, traits)[2]) / 2)

    def _takes(self, form: Any) -> bool:
        return False


def turned(battles: Battles, reply: Codes, first: Codes) -> Reals:
    """By answer: 1 if it has the sides as the first answer to its task does, and -1 if they are swapped."""
    left, right, one, other = battles.left[reply], battles.right[reply], battles.left[first], battles.right[first]
    same, swapped = (left == one) & (right == other), (left == other) & (right == one)
    if len(wrong := np.flatnonzero(~same & ~swapped)):
        names = battles.items[[one[wrong[0]], other[wrong[0]], left[wrong[0]], right[wrong[0]]]].map(quoted)
        raise InputError(
            "one task compares {} with {}, and also {} with {}; give each pair a task of its own, or leave out the "
            "column task".format(*names)
        )
    return np.where(same, 1.0, -1.0)


def _stored(left: str, right: str, label: str) -> str:
    """The label may also be the winner's name, as crowd-kit has it."""
    left, right, label = left.strip(), right.strip(), label.strip()
    if not left or not right or left == right:
        raise InputError(f"a pair needs two different items, and one has {quoted(left)} and {quoted(right)}")
    side = LEFT if label == left else RIGHT if label == right else WORDS.get(fold(label))
    if side is None:
        raise InputError(f"the label {quoted(label)} is not left, right or tie, nor {quoted(left)} or {quoted(right)}")
    return orjson.dumps([left, right, SIDES[1 - side]]).decode()
