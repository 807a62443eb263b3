"""A judgement as the tables that users get."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes.base.sheet import Sheet, positions
from crowdbayes.data.books import fold
from crowdbayes.data.replies import JOIN, NO, YES, ticked, written
from crowdbayes.kernels.arrays import Offsets
from crowdbayes.kernels.segments import owners
from crowdbayes.kinds.ticks.follow_ups import follow_ups
from crowdbayes.kinds.ticks.part import TickPart
from crowdbayes.kinds.ticks.plurality import Tally, tally
from crowdbayes.kinds.workflow.scorer import NOT_APPLICABLE, Findings, Result, SubjectScorer

MOST_OTHERS = 5


@dataclass(frozen=True)
class Judged:
    scorer: SubjectScorer
    tasks: pd.Index
    sheet: Sheet
    judgement: Findings  # with its probas

    def decisions(self) -> pd.DataFrame:
        shown = self.scorer.shown(self.judgement.label)
        confidence = np.where(pd.isna(shown["label"]), np.nan, self.judgement.confidence)
        columns = {"label": shown["label"], "confidence": confidence, "n_answers": self._sizes}
        return pd.DataFrame(columns, self.tasks)

    def wide(self) -> pd.DataFrame:
        """Each question's label and confidence; and after those, each option of a survey as a yes or no."""
        columns: dict[str, Any] = {"n_answers": self._sizes}
        for name in self.scorer.parts:
            own = self.judgement.results[name]
            words = np.array([self.scorer.word(name, value) for value in own.finding.values], object)
            columns |= _pair(name, own, pd.Categorical(words[own.finding.code]), own.confidence)
        for name in self.scorer.surveys:
            own = self.judgement.results[name]
            for option, chance in sorted(
                zip(own.finding.options, own.finding.probas.T, strict=True), key=lambda x: x[0]
            ):
                named = [option in (value or [own.finding.options[-1]]) for value in own.finding.values]
                yes = np.array(named, bool)[own.finding.code]
                confidence = np.where(own.applies, own.reach * np.where(yes, chance, 1 - chance), 1 - own.reach)
                columns |= _pair(
                    f"{name}:{option}", own, pd.Categorical.from_codes(1 * yes, pd.Index([NO, YES])), confidence
                )
        return pd.DataFrame(columns, self.tasks)

    def survey(self, question: str) -> pd.DataFrame:
        """A row for each subject and choice that is judged present, or one that says that none is."""
        own, part = self.judgement.results[question], self.scorer.parts[question]
        assert isinstance(part, TickPart)
        finding, blank = own.finding, len(own.finding.options) - 1
        places = {option: at for at, option in enumerate(finding.options)}
        sets = [[places[name] for name in value or ()] or [blank] for value in finding.values] + [
            [blank + 1],
            [blank + 2],
        ]
        code = np.where(own.applies, np.where(own.n_answers > 0, finding.code, len(sets) - 1), len(sets) - 2)
        ends = np.cumsum([0, *map(len, sets)])
        at, subject = positions(ends[code], ends[code + 1])
        choice = np.concatenate(sets)[at]
        confidence = np.where(choice <= blank, finding.probas[subject, np.minimum(choice, blank)], np.nan)
        confidence = np.where(own.applies[subject], own.reach[subject] * confidence, 1 - own.reach[subject])
        columns = {
            "choice": np.array([*finding.options, NOT_APPLICABLE, None], object)[choice],
            "confidence": confidence,
            "n_answers": self._sizes[subject],
        }
        rows = pd.Index(subject * (blank + 3) + choice)
        votes = tally(part, self.sheet, question, *self.sheet.spans)
        lookup = np.array([places.get(name, -1) for name in votes.choices], np.int64)
        row = rows.get_indexer(pd.Index(votes.subject * (blank + 3) + lookup[votes.choice]))
        chose = (
            np.bincount(row[row >= 0], votes.votes[row >= 0], len(rows)) + (choice == blank) * votes.n_blank[subject]
        )
        with np.errstate(invalid="ignore"):
            usual = {
                "subject_confidence": np.where(own.applies & (own.n_answers == 0), np.nan, own.confidence)[subject],
                "n_votes": chose.astype(np.int64),
                "support": np.where(choice <= blank, chose / votes.n_answers[subject], np.nan),
                "blank_share": (votes.n_blank / votes.n_answers)[subject],
                "evenness": np.where(votes.n_answers > 0, votes.evenness, np.nan)[subject],
                "plurality": self._plurality(question, votes)[subject],
                "also_named": _others(votes, row < 0)[subject],
            }
        more = dict(follow_ups(*self._details(question, places, rows, blank + 3), choice))
        columns |= {f"{name}_answer" if name in [*columns, *usual, "task"] else name: one for name, one in more.items()}
        return pd.DataFrame(columns | usual, self.tasks[subject])

    def workers(self) -> pd.DataFrame:
        sheet = self.sheet
        columns: dict[str, Any] = {"n_answers": np.bincount(sheet.worker, minlength=len(sheet.workers))}
        for name, part in self.scorer.parts.items():
            answered = np.array([name in reply for reply in sheet.replies], bool)[sheet.reply]
            known = np.bincount(sheet.worker[answered], minlength=len(sheet.workers)) > 0
            accuracy = np.where(known, 1 - part.errors(sheet.workers), np.nan)
            columns["accuracy" if len(self.scorer.parts) == 1 else f"{name}_accuracy"] = accuracy
        return pd.DataFrame(columns, pd.Index(sheet.workers, name="worker"))

    @cached_property
    def _sizes(self) -> Offsets:
        return np.diff(self.sheet.indptr)

    def _plurality(self, question: str, votes: Tally) -> Any:
        words = np.array([self.scorer.word(question, value) for value in votes.winners()], object)
        return np.where(votes.n_answers > 0, words, np.array(None))

    def _details(self, question: str, places: dict[str, int], rows: pd.Index, stride: int) -> tuple[Any, Any, Any]:
        """The distinct sets of follow-up answers; and for each tick of a row's choice, its set and that row."""
        folded, book = {fold(name): at for name, at in list(places.items())[:-1]}, dict[str, tuple[int, Any]]()
        replies = [ticked(value) if isinstance(value, str) else value or {} for value in self.sheet.values(question)]
        lookup = {name: folded.get(fold(name), stride - 1) for name in {name for own in replies for name in own}}
        choice = np.array([lookup[name] for own in replies for name in own], np.int64)
        given = [book.setdefault(written(more), (len(book), more))[0] for own in replies for more in own.values()]
        indptr = np.cumsum([0, *map(len, replies)])
        at, answer = positions(indptr[self.sheet.reply], indptr[self.sheet.reply + 1])
        row = rows.get_indexer(pd.Index(owners(self.sheet.indptr)[answer].astype(np.int64) * stride + choice[at]))
        kept = (row >= 0) & (choice[at] < stride - 1)
        return [more for _, more in book.values()], np.array(given, np.int64)[at[kept]], row[kept]


def _pair(name: str, own: Result, labels: Any, confidence: Any) -> dict[str, Any]:
    """A question that applies and that nobody answered is missing."""
    labels = labels.set_categories(labels.categories.union([NOT_APPLICABLE])).copy()
    labels[~own.applies] = NOT_APPLICABLE
    labels[missing := own.applies & (own.n_answers == 0)] = np.nan
    return {name: labels.remove_unused_categories(), f"{name}_confidence": np.where(missing, np.nan, confidence)}


def _others(votes: Tally, overruled: Any) -> Any:
    """By subject, the choices that were ticked and are not judged present, with their votes."""
    found: list[list[str]] = [[] for _ in votes.n_answers]
    pairs = (values[overruled].tolist() for values in (votes.subject, votes.choice, votes.votes))
    for subject, choice, n in zip(*pairs, strict=True):
        found[subject].append(f"{votes.choices[choice]} ({n})")
    return np.array([JOIN.join(names[:MOST_OTHERS]) or None for names in found], object)
