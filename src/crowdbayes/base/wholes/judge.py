"""The judge of a kind whose label is right by its distance from the truth."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import orjson
import pandas as pd

from crowdbayes._errors import InputError, about, quoted
from crowdbayes.base.beside import as_table
from crowdbayes.base.judge import Rows, ballot_question
from crowdbayes.base.measure import GUESS, MeasureJudge
from crowdbayes.base.model import answer_kind
from crowdbayes.base.ratings import Level
from crowdbayes.base.sheet import Examine, Judgement, Sheet, positions
from crowdbayes.base.totals.census import Amounts, Doubt
from crowdbayes.base.wholes.rows import gathered
from crowdbayes.base.wholes.scorer import SHARED, USUAL, WholeScorer
from crowdbayes.data.answers import Coded, check_one_question
from crowdbayes.data.books import text
from crowdbayes.kernels.arrays import Codes, Offsets, Reals

MOST_COUNTED = 500  # different things, in the totals
OTHERS = "(others)"
TOGETHER = 0.6  # of a label's expected loss leans the same way in all tasks


class Gathered(NamedTuple):
    """The answers of some tasks, with each task's together."""

    replies: Any  # as `parsed` gives them
    reply: Codes
    owner: Offsets
    indptr: Offsets
    traits: Reals  # (traits, answers)

    @property
    def errors(self) -> Reals:
        """Each author's usual distance from the truth."""
        return np.asarray(np.exp(self.traits[0]))


class Combined(NamedTuple):
    labels: Callable[[], list[str]]  # as they are stored
    apart: Reals  # by answer: its distance from its task's label
    details: Callable[[Reals], pd.DataFrame]  # from each task's shared loss, a row for each part; its task is a place
    least: Any = 0.0  # by task: a loss that no number of answers would mend


class WholeJudge(MeasureJudge[WholeScorer]):
    partly_right, in_cells = True, False
    columns: ClassVar[tuple[str, ...]]  # of a part. The first tells a table of parts from one of whole answers
    example: ClassVar[str]  # of a whole answer
    usual_traits: ClassVar[tuple[float, ...]] = (float(np.log(USUAL)),)
    sure_traits: ClassVar[tuple[float, ...]] = (-7.0,)  # of a worker who never errs
    unit: ClassVar[str]  # of the totals

    @abstractmethod
    def packed(self, table: pd.DataFrame) -> list[Any]:
        """Each answer's parts as they are stored, from rows whose column answer numbers it. Bad ones are refused."""

    @abstractmethod
    def distances(self, replies: Any, first: Codes, second: Codes) -> Reals:
        """Between pairs of replies, from 0 to 1."""

    @abstractmethod
    def combined(self, answers: Gathered) -> Combined: ...

    @abstractmethod
    def holds(self, label: str) -> Mapping[str, float]:
        """What totals count in a label."""

    def learn(self, scorer: WholeScorer, sheet: Sheet, gold: Offsets) -> WholeScorer:
        """With what else the kind learns. gold has each task's true reply, or -1."""
        return scorer

    def revised(self, labels: Any, details: pd.DataFrame, tasks: pd.Index) -> tuple[Any, pd.DataFrame]:
        """With what the tasks of one table say of each other."""
        return labels, details

    def described(self, traits: Reals) -> dict[str, Any]:
        """The columns of workers_."""
        return {"accuracy": 1 - np.exp(traits[0])}

    def parts(self, sheet: Sheet) -> pd.DataFrame:
        """The details of a sheet with one sure answer to each task."""
        answers = self.gather(sheet)(*sheet.spans)
        sure = np.tile(np.array(self.sure_traits)[:, None], len(answers.reply))
        return self.combined(answers._replace(traits=sure)).details(np.zeros(len(answers.reply)))

    def tidied(self, table: pd.DataFrame) -> pd.DataFrame:
        """With the kind's own names for the columns."""
        return table

    def rows(self, data: Any) -> pd.DataFrame:
        if not isinstance(table := as_table(data), pd.DataFrame):
            check_one_question(table)  # which says what is wanted
        if self.columns[0] in (table := self.tidied(table)) or "label" not in table:
            check_one_question(rows := gathered(table, self.packed))
            return rows
        check_one_question(table)
        given = table["label"].dropna()
        return table.assign(label=pd.Series(self.spelled(given.tolist()), given.index, object))

    def spelled(self, labels: list[Any]) -> list[str]:
        """A whole answer is a list of its parts, or that as JSON."""
        rows: list[dict[str, Any]] = []
        for at, label in enumerate(labels):
            try:
                parts = orjson.loads(label) if isinstance(label, str) else label
                if not isinstance(parts, list | tuple):
                    raise TypeError
                rows += [own | {"answer": at} for own in self.as_rows(parts)] or [{"answer": at}]
            except (ValueError, TypeError):
                raise InputError(f"an answer must be a list such as {self.example}, and not {quoted(label)}") from None
        table = pd.DataFrame(rows, columns=[*self.columns, "answer"]).astype({"answer": np.int64})
        return [orjson.dumps(own).decode() for own in self.packed(table.assign(task=table["answer"] + 1, worker=""))]

    def as_rows(self, parts: Any) -> list[dict[str, Any]]:
        """Each part is a mapping, or its values in the order of the columns."""
        if any(isinstance(own, str) for own in parts):
            raise TypeError
        return [dict(own) if isinstance(own, Mapping) else dict(zip(self.columns, own, strict=False)) for own in parts]

    def delivered(self, rows: Rows) -> tuple[Rows, list[str]]:
        return rows, self.spelled([row["label"] for row in rows])

    def known(self, truth: Any, what: str) -> dict[str, str]:
        with about(what):
            if isinstance(truth, pd.DataFrame):
                rows = self.rows(truth.drop(columns=["answer_id", "time"], errors="ignore").assign(worker=""))
                return dict(zip(map(text, rows["task"]), rows["label"], strict=True))
            if not isinstance(truth, pd.Series | Mapping):
                raise InputError("it must be a table like the answers, without workers")
            given = pd.Series(truth, dtype=object).dropna()
            return dict(zip(map(text, given.index), self.spelled(given.tolist()), strict=True))

    def agreement(self, labels: Any, truth: Any) -> Reals:
        codes, book = pd.factorize(np.array([own or "" for own in (*labels, *truth)], object))
        first, second = np.split(codes.astype(np.int32), 2)
        found = 1 - self.distances(self.parsed(list(book)), first, second)
        return np.where(first == second, 1, found * (book[first] != "") * (book[second] != ""))

    def level(self, labels: list[str], answers: Coded) -> tuple[Any, Level]:
        replies, said = self.parsed(labels), pd.Index([self.said(label) for label in labels])

        def distance(one: Any, other: Any) -> Reals:
            return self.distances(replies, one.astype(np.int32), other.astype(np.int32))

        return np.arange(len(labels)), Level(answer_kind(self.model), said, distance=distance)

    def gather(self, sheet: Sheet) -> Callable[[Offsets, Offsets], Gathered]:
        usual = np.tile(np.array(self.usual_traits)[:, None], len(sheet.workers))
        traits = self.scorer.traits.of(sheet.workers, sheet.kin) if self.scorer else usual

        def of(starts: Offsets, ends: Offsets) -> Gathered:
            at, owner = positions(starts, ends)
            indptr = np.append(0, np.cumsum(ends - starts))
            return Gathered(sheet.replies, sheet.reply[at], owner, indptr, traits[:, sheet.worker[at]])

        return of

    def weighed(self, answers: Gathered) -> tuple[Combined, Reals, Reals]:
        """With each task's expected loss: the part that more answers would mend, and the rest."""
        found, sizes = self.combined(answers), np.diff(answers.indptr)
        scorer = self.scorer or WholeScorer(None, 0)  # type: ignore[arg-type]  # its traits are not read
        own, shared = scorer.losses(answers.owner, len(sizes), answers.errors, found.apart)
        return found, np.where(sizes > 0, own, 1 - GUESS), np.maximum(shared, found.least - own)

    def _examiner(self, sheet: Sheet) -> Examine:
        gather = self.gather(sheet)

        def examine(starts: Offsets, ends: Offsets) -> Judgement:
            found, own, shared = self.weighed(gather(starts, ends))

            def labels(rows: Offsets) -> Any:
                return np.where(ends > starts, np.array(found.labels(), object), "")[rows]

            return Judgement(labels, 1 - own - shared, own=lambda: 1 - own)

        return examine

    @property
    def ceiling(self) -> float:
        if self.scorer is None:
            return 1.0
        usual = float(np.exp(self.scorer.traits.values[-1, 0]))
        return max(1 - self.scorer.shared * min(SHARED[0] + SHARED[1] * usual, 1) * usual, 0.05)

    def _error_rates(self, scorer: WholeScorer, traits: Reals) -> Reals:
        return np.asarray(np.minimum(np.exp(traits[0]), 0.99))

    def counted(self, labels: Any, question: str | None, columns: pd.Index) -> pd.DataFrame:
        held, totals = [self.holds(label) if label else {} for label in labels], Counter[str]()
        for own in held:
            totals.update(own)
        kept = (
            columns
            if OTHERS in columns
            else columns.union(pd.Index([name for name, _ in totals.most_common(MOST_COUNTED)]))
        )
        names = kept.union(pd.Index([OTHERS])) if totals.keys() - set(kept) else kept
        places, counts = {name: at for at, name in enumerate(names)}, np.zeros((len(held), len(names)))
        for row, own in enumerate(held):
            for name, n in own.items():
                counts[row, places.get(name, places.get(OTHERS))] += n
        return pd.DataFrame(counts, columns=names)

    def amounts(self, sheet: Sheet) -> dict[str | None, Amounts]:
        found = self.examiner(sheet)(*sheet.spans)
        return {None: self.amounts_of(found.label, 1 - found.confidence)}

    def amounts_of(self, labels: Any, loss: Reals) -> Amounts:
        table = self.counted(labels, None, pd.Index([]))
        given = table.to_numpy(float)
        wrong = loss[:, None] * (given + given.mean(axis=0)) / 2 if len(given) else given
        return Amounts(table.columns, given, given, Doubt(wrong, TOGETHER * wrong, self.unit))

    def tally(self, labels: Any) -> Counter[str]:
        return Counter({str(name): int(n) for name, n in self.counted(labels, None, pd.Index([])).sum().items()})

    def ballot(self, answers: Sequence[str] = ()) -> list[dict[str, Any]]:
        labels = {name for label in self.with_others(answers) for name in self.holds(label)}
        return [ballot_question(choices=sorted(labels), typed=answer_kind(self.model))]

    def typed(self, labels: list[Any]) -> list[Any]:
        return labels

    def _takes(self, form: Any) -> bool:
        return False
