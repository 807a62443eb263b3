"""A model as everything else sees it: the one place where stopping, campaigns, pages and platforms meet a kind.

Answers are stored as text. A task's label is in the judge's own form, which `shown` turns into what users get.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed
from crowdbayes.base.model import Model, Truth, answer_kind
from crowdbayes.base.policy import THRESHOLD, Policy, Stops
from crowdbayes.base.records import Guesses, Lesson, Records
from crowdbayes.base.skill import Signal, Skill
from crowdbayes.base.tasks import Tasks
from crowdbayes.base.totals.census import Censuses, Sampling
from crowdbayes.data.answers import Coded, coded
from crowdbayes.data.books import text
from crowdbayes.data.replies import is_missing
from crowdbayes.io.export import Export
from crowdbayes.io.zooniverse.workflows import Design
from crowdbayes.kernels.arrays import Codes, Flags, Reals

Answer = tuple[Any, ...]  # as it is stored: worker, label, answer_id, and anything after those
Stored = Sequence[Sequence[Answer]]  # by task, in order of arrival
Rows = Sequence[Mapping[str, Any]]  # of a request: task, worker and label; perhaps answer_id, question, time and price


class Tallied(NamedTuple):
    """How to show a tally."""

    title: str
    name: str  # of what is listed
    unit: str = "Tasks"
    ordered: bool = False  # whether it has an order of its own


class Case(ABC):
    """Some tasks' answers, ready to be judged under any policy."""

    answers: Coded
    attrs: dict[str, int]  # the rows that were set aside, and the workers whom the model has not seen

    @abstractmethod
    def stops(self, policy: Policy) -> Stops:
        """Takes each task's answers in order of arrival, until it retires or they end."""

    @abstractmethod
    def standing(self) -> tuple[Reals, Reals, Any]:
        """From all answers: each task's probabilities by side, its votes, and what an error in it would cost."""

    @abstractmethod
    def audited(self, truth: "Truth | None") -> tuple[Codes, Callable[[Stops], Reals]]:
        """Each task's true side, or -1; and what gives the loss of each label. With no truth, all answers decide."""

    @abstractmethod
    def unlabelled(self, stops: Stops) -> Flags:
        """The tasks of which nothing is known."""


class Judge(ABC):
    """Making one is cheap."""

    model: Model
    sides: pd.Index
    prior: Reals  # by side
    records: Records | None = None  # in a campaign
    hope: ClassVar[float]  # the share of the answers that a plan forecasts which is budgeted for
    has_classes: ClassVar[bool] = False  # whether the sides mean the same for every task
    partly_right: ClassVar[bool] = False  # whether a label can be
    has_strays: ClassVar[bool] = False  # whether a verdict can be so far from the answers that it looks like a slip
    guessing = 0.0  # the accuracy of a worker who does not look
    poorly: ClassVar[str] = "has an accuracy of"  # starts the warning on a poor one
    tallied = Tallied("Labels found", "Label")
    has_questions = False  # whether an answer is to several

    # What an answer is.

    @abstractmethod
    def rows(self, data: Any) -> Any:
        """A user's answers, with a row for each that is to be stored. attrs["dropped"] counts those that are gone."""

    def coded(self, data: Any) -> Coded:
        """Those that count."""
        return self._coded(self.rows(data))

    def _coded(self, rows: Any) -> Coded:
        answers = coded(rows, self.model.repeats, self.model.n_jobs)
        dropped = Counter(answers.dropped) + Counter(getattr(rows, "attrs", {}).get("dropped"))
        return answers if dropped == answers.dropped else replace(answers, dropped=dict(dropped))

    def questions(self, data: Any) -> list[str]:
        """Those that a user's answers or verdicts are to."""
        return questions_in(data)

    @abstractmethod
    def spelled(self, labels: list[Any]) -> list[str]:
        """As they are stored. One that is of no use is refused."""

    def stored(self, labels: list[str]) -> list[str]:
        """As spelled, for the labels that `rows` has given."""
        return self.spelled(labels)

    def delivered(self, rows: Rows) -> tuple[Rows, list[str]]:
        """The first row of each answer in a request, and its label as it is stored."""
        return rows, self.spelled([row["label"] for row in rows])

    @abstractmethod
    def vote(self, label: str) -> Any:
        """What one stored answer says that the task is, or None."""

    # What is true.

    @abstractmethod
    def verdicts(self, truth: Any, what: str) -> dict[str, Any]:
        """An expert's labels by task."""

    def typed(self, labels: list[Any]) -> list[Any]:
        """The verdicts of a request, as `verdicts` takes them."""
        return self.spelled(labels)

    def check_new(
        self, verdicts: Mapping[str, Any], declared: Any, named: Callable[[], Iterable[str]], what: str
    ) -> None:
        """Refuses verdicts with a word that no worker gave and that is not declared. named gives the stored answers."""
        return

    def strays(self, tasks: Tasks, answers: Stored) -> Flags:
        """Which of these tasks have a verdict that looks like a slip, and that is not confirmed."""
        return np.zeros(len(tasks), bool)

    def agreement(self, labels: Any, truth: Any) -> Reals:
        """How right each label is, from 0 to 1. The rest is its loss."""
        return np.asarray(np.asarray(labels) == np.asarray(truth), float)

    # Stopping.

    @abstractmethod
    def case(
        self, data: Any, workers: Any = None, task_prior: Any = None, machines: Any = None, tasks: Any = ()
    ) -> Case:
        """From a user's arguments. tasks are further ones, which have no answers."""

    def levels(self, threshold: Any) -> list[Any]:
        """A user's threshold, for each side."""
        return [threshold] * len(self.sides)

    @property
    def ceiling(self) -> float:
        """The confidence of a usual task after any number of answers, given the errors that the crowd shares."""
        return 1.0

    @property
    def usual_threshold(self) -> float:
        """The default: at which the crowd's own doubt, without those errors, is under 5%."""
        return max(THRESHOLD * self.ceiling, 0.5)

    @abstractmethod
    def fingerprint(self) -> str:
        """The same for two fitted judges only if they make the same decisions."""

    @abstractmethod
    def taught(self) -> tuple[pd.Index, pd.Index]:
        """The tasks that the model was fitted on, and those that it was given as gold."""

    @abstractmethod
    def signal(self) -> Signal: ...

    @abstractmethod
    def skill(self, worker: str | None, by_group: bool = False) -> Skill:
        """None is a newcomer. With by_group, a newcomer's attributes in the records count."""

    # A campaign's tasks.

    @abstractmethod
    def judged(self, tasks: Tasks, answers: Stored, first: Any = None) -> Tasks:
        """A copy, with what all of each task's answers say, or the first so many of each that count."""

    @abstractmethod
    def walk(self, tasks: Tasks, answers: Stored, policy: Policy) -> None:
        """Gives tasks the label, answers and status at which a policy stops."""

    @abstractmethod
    def labels(self, tasks: Tasks) -> Any: ...

    def confidence(self, tasks: Tasks) -> Reals:
        """In those labels."""
        return np.asarray(tasks["probas"].max(axis=1))

    @abstractmethod
    def chances(self, tasks: Tasks, labels: Any) -> Reals:
        """That other labels are right."""

    @abstractmethod
    def ruled(self, tasks: Tasks, labels: Any) -> Tasks:
        """A copy, with an expert's labels."""

    def restored(self, verdicts: Sequence[str]) -> Any:
        """Verdicts as tasks store them, in the form that `ruled` takes."""
        return list(verdicts)

    def relabelled(self, before: Tasks, after: Tasks, among: Flags) -> Flags:
        """Which of these tasks have a label that the earlier one would be wrong for."""
        changed = np.zeros(len(before), bool)
        if among.any():
            changed[among] = self.agreement(self.labels(before)[among], self.labels(after)[among]) < 1
        return changed

    @abstractmethod
    def censuses(self, tasks: Tasks, answers: Stored, ids: pd.Index, sampled: Flags, sampling: Sampling) -> Censuses:
        """For totals. sampled marks the tasks whose verdicts, if they have any, are a random sample."""

    # A campaign's learning.

    @property
    @abstractmethod
    def by(self) -> list[Any]:
        """The workers' attributes that the model uses."""

    @property
    @abstractmethod
    def n_taught(self) -> int:
        """How much the model had learned from before the campaign."""

    def check_start(self, gold: Mapping[str, Any], declared: list[Any]) -> None:
        """Refuses a model that a campaign with this gold could not keep up, and slips in the gold."""
        self.check_new(gold, declared, list, "the gold")

    @abstractmethod
    def guesses(self, machines: Any, learns: bool) -> Guesses:
        """From a user's predictions. A campaign that does not learn takes only machines that its model has weighed."""

    def check_features(self) -> None:
        raise InputError(
            f"a campaign of {answer_kind(self.model)} takes no features; give a model's answers as machines"
        )

    @abstractmethod
    def learned(self, lesson: Lesson, latest: "Judge") -> Model | None:
        """A model of all that this one knows and of the lesson, or None if that teaches nothing."""

    # What people see.

    @abstractmethod
    def shown(self, labels: Any) -> dict[str, Any]:
        """The column label, and any others."""

    def worded(self, labels: Any) -> list[str | None]:
        return [None if pd.isna(label) else text(label) for label in self.shown(labels)["label"].tolist()]

    def said(self, label: str) -> str:
        """One stored answer, in a few words."""
        return label

    def tally(self, labels: Any) -> Counter[str]:
        """How many of some labels say each thing."""
        return Counter(filter(None, self.worded(labels)))

    def split(self, answers: Sequence[str]) -> str:
        """How a task's stored answers differ, as the start of a sentence."""
        counts = Counter(map(self.said, answers)).most_common()
        parts = [f"{n:,} said {said}" for said, n in counts[:3]]
        parts += [f"{sum(n for _, n in counts[3:]):,} said something else"] * (len(counts) > 3)
        return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))

    @abstractmethod
    def ballot(self, answers: Sequence[str] = ()) -> list[dict[str, Any]]:
        """The questions for an expert on a task with these stored answers, each made by `ballot_question`."""

    @abstractmethod
    def worker_table(self) -> pd.DataFrame:
        """By worker, as text: accuracy, and any of accuracy_low, accuracy_high and the flags of `workers.WARNINGS`."""

    def detailed(self, tasks: Tasks, answers: Stored, ids: pd.Index, question: str | None) -> pd.DataFrame:
        """The table of a survey."""
        raise InputError("this campaign has no survey")

    # A platform's form.

    def asks(self, design: Design, names: Sequence[str]) -> list[str]:
        """Those of these questions that the model is for. One that it holds without a name must be the only such."""
        if len(fitting := [name for name in names if self._takes(design.questions[name])]) != 1:
            raise InputError(
                f"the campaign is for one question of {answer_kind(self.model)}; choose it with --question among "
                f"{listed(design.questions)}"
            )
        return fitting

    def from_reply(self, said: Mapping[str, Any]) -> str:
        """What a worker said to those questions, as it is stored."""
        return self.spelled(list(said.values()))[0]

    def _takes(self, form: Any) -> bool:
        """Whether it judges a question of this form."""
        return bool(form == answer_kind(self.model))

    def _counted(self, answers: Stored, first: Any = None) -> Stored:
        """Those that count, or the first so many of each task's that do."""
        kept = [_firsts(own) for own in answers] if self.model.repeats == "first" else answers
        return kept if first is None else [own[:n] for own, n in zip(kept, first, strict=True)]


def ballot_question(name: str | None = None, choices: Sequence[str] = (), **more: Any) -> dict[str, Any]:
    """more may have none, the word for no tick where several may be ticked; branch, if the question may not apply;
    titles, which stand for the choices on the page; and typed, the kind of ballot where the answer is no choice. The
    choices are then the labels of its parts, or the items to rank."""
    return {"name": name, "choices": list(choices), "none": None, "branch": False} | more


def of_one_question(truth: Any) -> Any:
    """Without the level that names it. Whether it is the right one is for the caller to check."""
    several = isinstance(truth, pd.Series) and truth.index.nlevels > 1
    return truth.droplevel(0) if several and len(truth.index.unique(0)) < 2 else truth


def questions_in(data: Any) -> list[str]:
    """The questions that answers, predictions or verdicts name."""
    if isinstance(data, Export):
        names: Any = data.questions
    elif isinstance(data, pd.Series):
        names = data.index.unique(0) if data.index.nlevels > 1 else ()
    elif isinstance(data, pd.DataFrame | Mapping) and "question" in data:
        names = data["question"].unique() if isinstance(data, pd.DataFrame) else [data["question"]]
    else:
        return []
    return [text(name) for name in names if not is_missing(name)]


def _firsts(answers: Sequence[Answer]) -> Sequence[Answer]:
    if len({answer[0] for answer in answers}) == len(answers):
        return answers
    first: dict[str, Answer] = {}
    for answer in answers:
        first.setdefault(answer[0], answer)
    return list(first.values())
