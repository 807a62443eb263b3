"""The model and judge of a kind whose fit is one scorer and a few tables, as those of numbers and marks are."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError
from crowdbayes.base.beside import as_rows, beside_of
from crowdbayes.base.codec import decoded, encoded
from crowdbayes.base.model import Table, Truth, clone, fitted, is_fitted
from crowdbayes.base.sheet import Examine, Judgement, Sheet
from crowdbayes.base.sheet_judge import SheetJudge
from crowdbayes.base.sheet_model import SheetModel
from crowdbayes.base.tasks import Tasks, filled
from crowdbayes.base.totals.census import Amounts
from crowdbayes.base.traits import Kin, Traits
from crowdbayes.data.answers import Coded
from crowdbayes.data.books import words
from crowdbayes.data.numerals import EXACT

# ruff: noqa: SLF001
from crowdbayes.io import archive
from crowdbayes.kernels.arrays import Flags, Offsets, Reals

Learned = TypeVar("Learned", bound="Learning")
FEW_CHECKS = 20  # answers beyond the first of their task. With fewer, the size of the errors is a guess
GUESS = 0.5  # the most confidence that such a model has
USUAL_ERROR = 0.4  # of an answer, before any fit


class Learning(Protocol):
    """A scorer: a dataclass of what a fit has learned."""

    @property
    def traits(self) -> Traits: ...

    @property
    def n_checks(self) -> int:
        """The answers beyond the first of their task, which are what shows the errors."""


@dataclass(frozen=True)
class Outcome(Generic[Learned]):
    """A fit, as it is saved."""

    scorer: Learned
    tasks: pd.DataFrame  # the three tables have their ids in a column; this one also has n_answers
    results: pd.DataFrame
    workers: pd.DataFrame
    dropped: dict[str, int]
    diagnoses: list[str]
    amounts: Amounts | None
    details: pd.DataFrame | None = None  # a row for each part of a label


class Measure(SheetModel, Generic[Learned]):
    _scorer: ClassVar[type[Learning]]

    @property
    def dropped_(self) -> dict[str, int]:
        """How many rows the fit set aside, by reason."""
        return {**beside_of(self).dropped, **outcome_of(self).dropped}

    @property
    def diagnoses_(self) -> list[str]:
        """What to know about the fit, each in plain words and with what to do about it."""
        return list(outcome_of(self).diagnoses)

    @abstractmethod
    def _fitted(self, data: Any, gold: "Truth | None", earlier: Learned | None) -> Outcome[Learned]:
        """A fit to a user's answers or to stored ones, which adds to an earlier one."""

    def _learn(self, rows: Any, gold: "Truth | None", workers: pd.DataFrame | None, source: Table) -> None:
        self._state: Outcome[Learned] = self._fitted(rows, gold, None)

    def _written(self) -> pd.DataFrame:
        """The table that a command writes, by task."""
        return self.table_

    def _own_table(self) -> pd.DataFrame:
        return pd.concat([outcome_of(self).results, outcome_of(self).tasks], axis=1).set_index("task")

    def _worker_table(self) -> pd.DataFrame:
        return outcome_of(self).workers.set_index("worker")

    def _amounts(self) -> tuple[Flags, dict[str | None, Amounts]] | None:
        own = self._state
        return None if own.amounts is None else (own.tasks["n_answers"].to_numpy() == 0, {None: own.amounts})

    def _content(self) -> dict[str, Any]:
        return super()._content() | {"fit": encoded(self._state)}

    def _restore(self, content: dict[str, Any]) -> None:
        super()._restore(content)
        scorer = content["fit"]["scorer"]
        self._state = decoded(Outcome, content["fit"] | {"scorer": decoded(self._scorer_in(scorer), scorer)})

    def _scorer_in(self, content: Any) -> Any:
        """The class of a stored scorer."""
        return self._scorer


class MeasureJudge(SheetJudge, Generic[Learned]):
    model: Measure[Learned]

    def __init__(self, model: Measure[Learned]) -> None:
        self.model, self.scorer = model, outcome_of(model).scorer if is_fitted(model) else None

    @abstractmethod
    def _examiner(self, sheet: Sheet) -> Examine:
        """There may be no scorer yet."""

    @abstractmethod
    def _error_rates(self, scorer: Learned, traits: Reals) -> Reals:
        """How wrong an answer is, on average, for each column of traits."""

    def examiner(self, sheet: Sheet) -> Examine:
        examine = self._examiner(sheet)

        def guess(starts: Offsets, ends: Offsets) -> Judgement:
            found = examine(starts, ends)
            return found._replace(confidence=np.minimum(found.confidence, GUESS), own=None)

        return examine if self.n_taught >= FEW_CHECKS else guess

    def stored(self, labels: list[str]) -> list[str]:
        return labels

    def confidence(self, tasks: Tasks) -> Reals:
        """The stake is the part of the crowd's own that is left after the errors that it shares."""
        return np.asarray(tasks["probas"][:, 0] * tasks["stake"])

    def unsure(self, found: Judgement, votes: Any) -> Flags:
        """Any answer can be wild, and only a second one shows that, or teaches the model how often it is."""
        return np.asarray((votes < 2) | (self.n_taught < FEW_CHECKS))

    @property
    def workers(self) -> pd.Index:
        return words(self.scorer.traits.workers) if self.scorer else pd.Index([], dtype=object)

    def errors(self, workers: pd.Index, kin: Kin | None = None) -> Reals:
        if self.scorer is None:
            return np.full(len(workers), USUAL_ERROR)
        return self._error_rates(self.scorer, self.scorer.traits.of(workers, kin))

    @property
    def n_taught(self) -> int:
        return self.scorer.n_checks if self.scorer else 0

    @property
    def tasks(self) -> pd.Index:
        return outcome_of(self.model).tasks.set_index("task").index

    def fingerprint(self) -> str:
        params, beside = clone(self.model, n_jobs=None).get_params(), beside_of(self.model)
        params.pop("confirmed", None)  # it bears on the fit, and not on what that decides
        return archive.fingerprint([params, encoded(outcome_of(self.model).scorer), beside.attributes])

    def teaches(self, rows: pd.DataFrame) -> bool:
        """Whether stored answers are enough for a fit."""
        return any(self.vote(label) is not None for label in rows["label"].unique())

    def refitted(self, answers: Coded, gold: "pd.Series[Any]", free: Any) -> Measure[Learned] | None:
        if not self.teaches(rows := as_rows(answers)):
            return None
        other, known = clone(self.model), gold.copy()
        known.attrs = gold.attrs | {"decimal": EXACT, "checked": True}
        other._state = other._fitted(rows, known if len(known) else None, self.scorer)
        return other


def plain_outcome(
    model: Measure[Learned], data: Any, gold: "Truth | None", learn: Callable[[Sheet, Any], Learned]
) -> Outcome[Learned]:
    """A fit whose tables hold no more than those of any kind. learn gets the answers, and each task's gold or None."""
    blank = clone(model)._judge()
    answers, sheet = blank.read(data)
    if not len(answers):
        raise InputError("there are no answers to fit: no row has a task, a worker and a label")
    known = np.full(len(answers.tasks), None) if gold is None else blank.true_labels(gold, answers.tasks, "the gold")
    other, nothing = clone(model), pd.DataFrame()
    other._state = Outcome(scorer := learn(sheet, known), nothing, nothing, nothing, answers.dropped, [], None)
    judge, sizes = other._judge(), answers.sizes
    found, ruled = judge.examiner(sheet)(*sheet.spans), filled(known)
    confidence = np.where(ruled, 1, np.where(sizes > 0, found.confidence, np.nan))
    results = pd.DataFrame(judge.shown(np.where(ruled, known, judge.written(found.label))) | {"confidence": confidence})
    workers = {"worker": answers.workers, "n_answers": np.bincount(sheet.worker, minlength=len(answers.workers))}
    accuracy = {"accuracy": 1 - judge.errors(pd.Index(sheet.workers))}
    tables = pd.DataFrame({"task": answers.tasks, "n_answers": sizes}), results, pd.DataFrame(workers | accuracy)
    return Outcome(scorer, *tables, answers.dropped, [], judge.label_amounts(found)[None])


def outcome_of(model: Measure[Learned]) -> Outcome[Learned]:
    fitted(model)
    return model._state


def details_of(model: Measure[Any]) -> pd.DataFrame:
    details = outcome_of(model).details
    assert details is not None
    return details.copy()


def written_of(model: Measure[Any]) -> pd.DataFrame:
    return model._written()
