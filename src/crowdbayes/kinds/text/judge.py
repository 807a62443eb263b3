"""The judge of free text. A label is right by the share of its words that need no change."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes import _core
from crowdbayes._errors import InputError, quoted
from crowdbayes.base.bands import banded
from crowdbayes.base.beside import as_table
from crowdbayes.base.judge import Tallied, ballot_question
from crowdbayes.base.sheet import positions
from crowdbayes.base.wholes.judge import Combined, Gathered, WholeJudge
from crowdbayes.data.answers import check_one_question
from crowdbayes.data.books import as_words, text
from crowdbayes.kernels.arrays import Codes, Offsets, Reals
from crowdbayes.kinds.text.words import Worded, spaced, worded

SKILL, LOCAL, NEAR = 1.2, 0.5, 0.05  # the powers on an author's record and on an answer's distance; a floor for that
GAP = 0.85  # a vote for no word counts so much, since words are dropped more often than made up
PARAPHRASE = 0.25  # a text that is spliced, and this far from every answer, gives way to the nearest of them
MOST_ALIGNED = 30  # of a task's answers: those of the best workers
SHARP = 1.6  # the power on the odds of a word's share of the votes


class TextJudge(WholeJudge):
    columns, example, unit, in_cells = ("label",), "what was said or written", "words", True
    tallied = Tallied("Lengths of the texts", "Words", ordered=True)

    def rows(self, data: Any) -> pd.DataFrame:
        """crowd-kit calls the column text, or output."""
        table = as_table(data)
        name = next((name for name in ("label", "text", "output") if name in getattr(table, "columns", ())), "label")
        check_one_question(table := table if name == "label" else table.rename(columns={name: "label"}))
        return table.assign(label=pd.Series(as_words(table["label"]), table.index).str.strip())

    def spelled(self, labels: list[Any]) -> list[str]:
        for label in [label for label in labels if isinstance(label, list | dict) or not text(label).strip()]:
            raise InputError(f"an answer must be some text, and not {quoted(label)}")
        return [text(label).strip() for label in labels]

    def packed(self, table: pd.DataFrame) -> list[Any]:
        return self.spelled(table["label"].tolist())

    def parsed(self, labels: list[str]) -> Worded:
        return worded(labels)

    def distances(self, replies: Worded, first: Codes, second: Codes) -> Reals:
        return replies.distances(first, second)

    def holds(self, label: str) -> Mapping[str, float]:
        return {"words": len(label.split())}

    def tally(self, labels: Any) -> Counter[str]:
        return banded(np.diff(worded(list(filter(None, labels))).indptr).astype(float))

    def ballot(self, answers: Sequence[str] = ()) -> list[dict[str, Any]]:
        return [ballot_question(typed="text")]

    def combined(self, answers: Gathered) -> Combined:
        """A first vote shows which answers are off on this task, and a second weighs them by that too."""
        replies, weights, n = answers.replies, answers.errors**-SKILL, len(answers.indptr) - 1
        apart = _apart(answers, *_voted(answers, weights)[:2])
        indptr, winners, shares = _voted(answers, weights * (apart + NEAR) ** -LOCAL)
        apart = _apart(answers, indptr, winners)
        order = np.lexsort((-weights, apart, answers.owner))
        nearest = np.append(order, -1)[np.where(np.diff(answers.indptr) > 0, answers.indptr[:-1], -1)]
        whole = np.append(apart, 0)[nearest] > PARAPHRASE
        chosen = np.append(answers.reply, np.int32(0))[nearest]
        if (some := whole[answers.owner]).any():
            apart[some] = replies.distances(answers.reply[some], chosen[answers.owner[some]])
        owner = np.repeat(np.arange(n), np.diff(indptr))
        at, of = positions(replies.indptr[chosen[whole]], replies.indptr[chosen[whole] + 1])
        task, places = np.r_[owner[~whole[owner]], np.flatnonzero(whole)[of]], np.r_[winners[~whole[owner]], at]
        sizes = np.maximum(np.diff(answers.indptr), 1)
        scatter = np.bincount(answers.owner, apart, n) / np.maximum(sizes - 1, 1)
        shares = np.r_[shares[~whole[owner]], 1 - scatter[whole][of]]
        order = np.argsort(task, kind="stable")
        task, places, shares = task[order], places[order], shares[order]

        def labels() -> list[str]:
            words = spaced(replies.book)[replies.forms[places]].tolist()
            ends = np.searchsorted(task, np.arange(n + 1)).tolist()
            return ["".join(words[start:end]).strip() for start, end in pairwise(ends)]

        def details(shared: Reals) -> pd.DataFrame:
            votes = (shares * sizes[task] + 1.5) / (sizes[task] + 1.5 + 2 * shared[task])
            chance = votes**SHARP / (votes**SHARP + (1 - votes) ** SHARP) * (1 - shared[task] / 2)
            word = np.array([own.strip() for own in replies.book], object)[replies.forms[places]]
            position = np.arange(len(task)) - np.searchsorted(task, task)
            return pd.DataFrame({"task": task, "position": position, "word": word, "confidence": chance})

        return Combined(labels, apart, details, whole * np.minimum(scatter, 0.9))


def _voted(answers: Gathered, weights: Reals) -> tuple[Offsets, Offsets, Reals]:
    """Each task's words, as places among the replies' words; and their shares of the votes."""
    replies, order = answers.replies, np.lexsort((-weights, answers.owner))
    order = order[np.arange(len(order)) - answers.indptr[answers.owner] < MOST_ALIGNED]
    tasks = np.append(0, np.cumsum(np.minimum(np.diff(answers.indptr), MOST_ALIGNED)))
    starts, ends = replies.indptr[answers.reply[order]], replies.indptr[answers.reply[order] + 1]
    at, indptr = positions(starts, ends)[0], np.append(0, np.cumsum(ends - starts))
    winner, share, n_slots = np.empty(len(at), np.int64), np.empty(len(at)), np.empty(len(tasks) - 1, np.int64)
    given = replies.words[at], replies.forms[at], weights[order], int(replies.words.max(initial=0)) + 1
    _core.align_words(tasks, indptr, *given, GAP, winner, share, n_slots)
    slots, owner = positions(indptr[tasks[:-1]], indptr[tasks[:-1]] + n_slots)
    kept = winner[slots] >= 0
    return (
        np.append(0, np.cumsum(np.bincount(owner[kept], minlength=len(n_slots)))),
        at[winner[slots[kept]]],
        share[slots[kept]],
    )


def _apart(answers: Gathered, indptr: Offsets, winners: Offsets) -> Reals:
    replies: Worded = answers.replies
    at, _ = positions(starts := replies.indptr[answers.reply], ends := replies.indptr[answers.reply + 1])
    both = replies._replace(
        indptr=np.r_[indptr, indptr[-1] + np.cumsum(ends - starts)], words=replies.words[np.r_[winners, at]]
    )
    return both.distances(
        answers.owner.astype(np.int32), np.arange(len(starts), dtype=np.int32) + np.int32(len(indptr) - 1)
    )
