"""The judge of a survey, or of any question on which several choices can be ticked; and its fit."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from crowdbayes import _core
from crowdbayes._errors import InputError, listed
from crowdbayes.base.iteration import iterate
from crowdbayes.base.sheet import Sheet
from crowdbayes.base.traits import Kin, Traits
from crowdbayes.data.books import fold
from crowdbayes.data.replies import NOTHING, means_nothing, ticked
from crowdbayes.kernels.arrays import Codes, Offsets, Reals
from crowdbayes.kernels.runner import results, segment_spans
from crowdbayes.kernels.segments import owners
from crowdbayes.kinds.ticks.rates import (
    MISNAME,
    MISS_ALONE,
    STRAY_AMONG,
    USUAL_MIX,
    Counts,
    Factors,
    Tables,
    estimate,
)
from crowdbayes.kinds.workflow.parts import Finding, PartJudge, Value

MOST_CHOICES = 1000
PIECE = 20_000  # answers in one piece of work
N_ITER, TOL = 200, 2e-4
DEPENDENCE = 0.05  # workers err together more than the kinds of subject allow for, as toward one wrong species
FAVOUR = 3.0  # the power of a choice's stake by which it is preferred, so that a rare one is not lost to a doubt
ENOUGH = 6  # from so many answers, confidence alone decides whether a blank may retire
SPARE = ""
USUAL_RECORD = 5.0  # answers for each error that a usual worker would have made


class Replies(NamedTuple):
    """A question's distinct sets of ticks."""

    choices: list[str]  # the model's, and then any that are new to it
    code: Codes  # of each of the values that were given, or -1
    indptr: Offsets
    ticks: Codes


@dataclass(frozen=True)
class TickPart:
    choices: list[str]  # the last is SPARE
    nothing: list[str]  # the choices that the user says mean none; if empty, they are known by their names
    blank: str  # what to call none
    tables: Tables
    counts: Counts
    workers: list[str]
    records: Reals  # (workers, 6): their misses, misnamings and strays; and what the usual worker would have had
    prior: Factors
    favour: float | None = None  # as FAVOUR
    enough: int | None = None  # as ENOUGH

    @classmethod
    def start(cls, nothing: Sequence[str]) -> Self:
        """Before any answer, a choice is taken to be one of a dozen."""
        counts, records = Counts.zeros(12), np.zeros((0, 6))
        known = [SPARE] * 12, list(nothing), nothing[0] if nothing else NOTHING
        return cls(*known, estimate(counts), counts, [], records, Factors.of(*np.hsplit(records, 2)), FAVOUR, ENOUGH)

    def content(self) -> dict[str, Any]:
        own = vars(replace(self)) | {"counts": self.counts.arrays()}
        return {name: value for name, value in own.items() if value is not None}

    @cached_property
    def skills(self) -> Reals:
        """Each worker's three factors, and last a newcomer's."""
        return np.vstack([self.prior(*np.hsplit(self.records, 2)), np.ones(3)])

    def skills_of(self, workers: Sequence[str], kin: Kin | None) -> Reals:
        rows = self.rows(workers)
        if kin is None or (rows >= 0).all():
            return np.asarray(self.skills[rows])
        sizes = self.records[:, 3:].sum(axis=1) * USUAL_RECORD
        return np.asarray(np.exp(Traits(pd.Index(self.workers), np.log(self.skills), sizes).of(workers, kin).T))

    def errors(self, workers: Sequence[str], kin: Kin | None = None) -> Reals:
        """How often each one's ticks are wrong, on a subject with one choice present."""
        rates = np.exp(self.tables.log_mix[1]) @ self.tables.rates[:, [MISS_ALONE, MISNAME, STRAY_AMONG]]
        miss, misname, stray = (rates * self.skills_of(workers, kin)).T
        return np.asarray(1 - np.maximum(1 - miss, 0) * np.maximum(1 - misname, 0) * np.exp(-stray))

    def confusions(self) -> pd.DataFrame:
        n = len(self.choices) - 1
        counts, names = self.counts.look[:n, :n], np.array(self.choices, object)
        true, given = np.nonzero(counts >= 0.5)
        index = pd.MultiIndex.from_arrays([names[true], names[given]], names=["choice", "named"])
        rates = np.exp(self.tables.log_mix[1]) @ self.tables.rates[:, MISNAME] * self.tables.factors[true, 1]
        table = pd.DataFrame({"n_answers": counts[true, given], "share": rates * self.tables.look[true, given]}, index)
        return table.sort_values("n_answers", ascending=False, kind="stable")

    def plain(self, value: Any) -> Value:
        """A reply or a known result, as the choices that it says are present, in the model's spelling."""
        names = self._names(value)
        spelled = {self._spelling.get(fold(name), name) for name in names if not means_nothing(name, self.nothing)}
        return sorted(spelled)

    def coded(self, values: Sequence[Any]) -> Replies:
        choices, places = list(self.choices), dict(self._places)
        known: dict[str, int] = {}
        distinct: dict[tuple[int, ...], int] = {}

        def place(name: str) -> int:
            if name not in known:
                known[name] = -1 if means_nothing(name, self.nothing) else places.setdefault(fold(name), len(choices))
                if known[name] == len(choices):
                    choices.append(name)
            return known[name]

        def code(value: Any) -> int:
            ticks = {place(name) for name in self._names(value)} - {-1}
            return distinct.setdefault(tuple(sorted(ticks)), len(distinct))

        codes = np.array([-1 if value is None else code(value) for value in values], np.int32)
        if len(places) > MOST_CHOICES:
            raise InputError(
                f"a survey takes up to {MOST_CHOICES:,} choices, and there are {len(places):,}: {listed(known, 3)}"
            )
        indptr = np.cumsum([0, *map(len, distinct)], dtype=np.int64)
        return Replies(choices, codes, indptr, np.array([tick for ticks in distinct for tick in ticks], np.int32))

    def judge(self, sheet: Sheet, question: str, gold: Sequence[Any], n_jobs: int | None) -> PartJudge:
        replies = self.coded([*sheet.values(question), *gold])
        n_new = len(replies.choices) - len(self.choices)
        tables = self.tables.with_new(n_new) if n_new else self.tables
        answers = _Answers(replies, replies.code[sheet.reply], self.skills_of(sheet.workers, sheet.kin)[sheet.worker])

        def judged(starts: Offsets, ends: Offsets, with_probas: bool) -> Finding:
            known = replies.code[-len(gold) :] if gold else np.full(len(starts), -1, np.int32)
            return self.finding(
                replies, _sweep(tables, answers, starts, ends, known, self.favour or 0, with_probas, n_jobs)
            )

        return judged

    def fitted(
        self, sheet: Sheet, question: str, gold: Sequence[Any], n_jobs: int | None
    ) -> tuple["TickPart", Finding]:
        """Adds a sheet to what it knows. gold has an entry for each subject, which is None where there is none."""
        values = sheet.values(question)
        named = sorted({name for value in [*values, *gold] if value for name in self._names(value)})
        old = [name for name in self.choices if name != SPARE]
        choices = replace(self, choices=old).coded([named]).choices
        blank = self.blank if self.workers else next((x for x in named if means_nothing(x, self.nothing)), self.blank)
        part = replace(self, choices=[*choices, SPARE], blank=blank)
        replies = part.coded([*values, *gold])
        reply, known = replies.code[sheet.reply], replies.code[len(values) :]

        workers = list(dict.fromkeys([*self.workers, *sheet.workers]))
        part = replace(part, workers=workers)
        author, earlier = part.rows(sheet.workers)[sheet.worker], np.zeros((len(workers), 6))
        earlier[: len(self.workers)] = self.records
        counts = self.counts.widened(len(part.choices)) if self.workers else Counts.zeros(len(part.choices))
        course = _steps(
            part, _Answers(replies, reply, np.ones((len(reply), 3))), sheet, known, author, earlier, counts, n_jobs
        )
        (fitted, answers), _, _ = iterate("the survey", course, N_ITER, TOL, max(int((reply >= 0).sum()), 100))
        return fitted, fitted.finding(
            replies, _sweep(fitted.tables, answers, *sheet.spans, known, self.favour or 0, True, n_jobs)
        )

    @staticmethod
    def _names(value: Any) -> Iterable[str]:
        return ticked(value) if isinstance(value, str) else value

    @cached_property
    def _places(self) -> dict[str, int]:
        return {fold(name): code for code, name in enumerate(self.choices) if name != SPARE}

    @cached_property
    def _spelling(self) -> dict[str, str]:
        return {name: self.choices[code] for name, code in self._places.items()}

    @cached_property
    def _book(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.workers)}

    def rows(self, workers: Iterable[str]) -> Codes:
        return np.fromiter(map(self._book.get, workers, repeat(-1)), np.int32)

    def finding(self, replies: Replies, swept: "_Swept") -> Finding:
        distinct, code = np.unique(swept.best.view(f"V{swept.best.shape[1]}").ravel(), return_inverse=True)
        bits = np.unpackbits(distinct.view(np.uint8).reshape(-1, swept.best.shape[1]), axis=1, bitorder="little")
        values: list[Value] = [sorted(replies.choices[at] for at in np.flatnonzero(row)) for row in bits]
        options = [*replies.choices, self.blank]
        shown = [at for at, name in enumerate(options) if name != SPARE]
        probas = None if swept.present is None else swept.present[:, shown]
        confidence, risk, _ = swept.figures.T
        return Finding(code.astype(np.int32), values, confidence, risk, probas, [options[at] for at in shown])


class _Answers(NamedTuple):
    replies: Replies
    reply: Codes
    skill: Reals


class _Swept(NamedTuple):
    best: Any
    figures: Reals
    present: Any
    counts: Counts | None


def _sweep(
    tables: Tables,
    answers: _Answers,
    starts: Offsets,
    ends: Offsets,
    known: Codes,
    favour: float,
    with_probas: bool,
    n_jobs: int | None,
    by_answer: Reals | None = None,
) -> _Swept:
    """With by_answer, it also counts."""
    n, width = len(starts), len(tables.look)
    best, figures = np.empty((n, width // 8 + 1), np.uint8), np.empty((n, 3))
    present = np.zeros((n, width + 1), np.float32) if with_probas else None

    def step(span: slice) -> Counts | None:
        sets, counts = _core.Sets(answers.replies.indptr, answers.replies.ticks, *tables), None
        if by_answer is not None:
            sets.count_into(by_answer, *(counts := Counts.zeros(width)).arrays())
        given = starts[span], ends[span], answers.reply, answers.skill, known[span], DEPENDENCE, favour
        sets.judge(*given, best[span], figures[span], None if present is None else present[span])
        return counts

    work, total = np.append(0, np.cumsum(ends - starts)), None
    for counts in results(step, segment_spans(work, 1 + int(work[-1]) // PIECE), n_jobs):
        total = total + counts if total and counts else counts
    return _Swept(best, figures, present, total)


def _steps(
    part: TickPart,
    answers: _Answers,
    sheet: Sheet,
    known: Codes,
    author: Codes,
    earlier_records: Reals,
    earlier: Counts,
    n_jobs: int | None,
) -> Iterator[tuple[float, tuple[TickPart, _Answers]]]:
    """Expectation and maximisation. An answer is weighed by its author's record on their other answers.

    An answer that nothing checks says nothing of errors: a run of blanks may be the camera's, and not the volunteer's.
    Nor does a machine check a person. Where it differs from the only one, the error is the machine's.
    """
    tables, subject = estimate(earlier + _votes(answers, sheet, len(part.choices))), owners(sheet.indptr)
    starts, ends = sheet.spans
    machine = np.arange(len(subject)) < (starts + sheet.free)[subject]
    person, only = (answers.reply >= 0) & ~machine, np.full(len(known), -1, np.int32)
    checked, only[subject[person]] = (
        (np.bincount(subject, person, len(known)) > 1) | (known >= 0),
        answers.reply[person],
    )
    vouched = ~checked & (only >= 0) & (np.asarray(sheet.free) > 0)
    while True:
        by_answer, counts, evidence = np.zeros((len(author), 6)), earlier, 0.0
        for some, out in ((checked, by_answer), (~checked, np.zeros_like(by_answer))):
            swept = _sweep(tables, answers, starts[some], ends[some], known[some], 0, False, n_jobs, out)
            evidence += float(swept.figures[:, 2].sum())
            if swept.counts:
                counts += swept.counts if some is checked else swept.counts.of_subjects()
        if vouched.any():
            out = np.zeros_like(by_answer)
            _sweep(tables, answers, starts[vouched], ends[vouched], only[vouched], 0, False, n_jobs, out)
            by_answer += out * (machine & vouched[subject])[:, None]
        records = earlier_records + np.stack([np.bincount(author, own, len(part.workers)) for own in by_answer.T], 1)
        tables, prior = estimate(counts, tables), Factors.of(*np.hsplit(np.delete(records, author[machine], 0), 2))
        answers = answers._replace(skill=prior(*np.hsplit(np.maximum(records[author] - by_answer, 0), 2)))
        part = replace(part, tables=tables, counts=counts, records=records, prior=prior)
        yield evidence, (part, answers)


def _votes(answers: _Answers, sheet: Sheet, n_choices: int) -> Counts:
    """To start from: as if each subject were one of its answers, at random."""
    replies, counts, sizes = answers.replies, Counts.zeros(n_choices), np.diff(sheet.indptr)
    given = answers.reply >= 0
    shares = np.bincount(
        answers.reply[given], np.repeat(1 / np.maximum(sizes, 1), sizes)[given], len(replies.indptr) - 1
    )
    lengths = np.diff(replies.indptr)
    counts.by_choice[:, 5] = np.bincount(replies.ticks, np.repeat(shares, lengths), n_choices + 1)
    counts.sizes[:] = np.outer(np.bincount(lengths, shares, n_choices + 2), USUAL_MIX)
    return counts
