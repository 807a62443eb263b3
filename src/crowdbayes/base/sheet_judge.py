"""The judge of any kind whose label is no class: a set of choices, a number, the objects on an image.

A kind says how its answers are stored, examines spans of a `Sheet`, and says how often each worker errs. The rest is
here. For planning, a task has two sides, its label and that label's rivals, and a vote tells them apart so often.
"""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, about, listed, warn
from crowdbayes.base.beside import Beside, as_table, beside_of, with_beside, with_free
from crowdbayes.base.judge import Answer, Case, Judge, Stored, ballot_question, of_one_question
from crowdbayes.base.model import Model, answer_kind
from crowdbayes.base.policy import Policy
from crowdbayes.base.ratings import Level, Ratings
from crowdbayes.base.records import Guesses, Lesson
from crowdbayes.base.sheet import Examine, Judgement, Sheet, Trail
from crowdbayes.base.sheet_case import SheetCase, sides, stops_along
from crowdbayes.base.skill import Signal, Skill
from crowdbayes.base.tasks import CONFIRMED, GUIDED, UNSURE, Tasks, filled, marked
from crowdbayes.base.totals.census import Amounts, Censuses, Sampling
from crowdbayes.base.traits import Kin
from crowdbayes.data.answers import Coded, check_one_question, coded
from crowdbayes.data.attributes import align_attributes
from crowdbayes.data.books import as_list, locate, words
from crowdbayes.data.gold import check_known, clean_truth, declared_in, stray_words
from crowdbayes.data.predictions import by_column
from crowdbayes.kernels.arrays import Codes, Flags, Offsets, Reals
from crowdbayes.kernels.segments import owners

if TYPE_CHECKING:
    from crowdbayes.base.sheet_model import SheetModel

SIDES = pd.Index(["label", "rivals"])
POWER = 1 / (1 + 0.05 * np.maximum(np.arange(200) - 1, 0))  # workers err together, so each further vote tells less


class SheetJudge(Judge):
    hope = 1.3  # a plan does not foresee the answers that a stray tick or a wild number calls for
    sides, prior = SIDES, np.full(2, 0.5)
    nothing: ClassVar[str] = ""  # the label of a task without answers
    in_cells: ClassVar[bool] = True  # whether an answer is one cell of a table
    model: "SheetModel"

    def __init__(self, model: "SheetModel") -> None:
        self.model = model

    @abstractmethod
    def parsed(self, labels: list[str]) -> Any:
        """Stored answers, as a sheet's replies."""

    @abstractmethod
    def examiner(self, sheet: Sheet) -> Examine: ...

    @property
    @abstractmethod
    def workers(self) -> pd.Index:
        """Those whom the model knows, as text."""

    @property
    @abstractmethod
    def tasks(self) -> pd.Index:
        """Those that it was fitted on."""

    @abstractmethod
    def errors(self, workers: pd.Index, kin: Kin | None = None) -> Reals:
        """How wrong an answer by each worker is, on average."""

    def rows(self, data: Any) -> Any:
        frame = as_table(data)
        check_one_question(frame)
        given = frame["label"].dropna()
        return frame.assign(label=pd.Series(self.spelled(given.tolist()), given.index, object))

    def read(self, data: Any) -> tuple[Coded, Sheet]:
        """A user's answers. A kind may spare itself the way through text, and then the first has no labels."""
        answers = self.coded(data)
        return answers, self.sheet(answers)

    def sheet(self, answers: Coded) -> Sheet:
        return Sheet.of(answers, self.parsed(answers.labels.tolist()))

    def written(self, labels: Any) -> Any:
        """As text. A kind whose judgements give labels in a cheaper form must take either form everywhere."""
        return labels

    def vote(self, label: str) -> Any:
        return label

    def ratings(self, data: Any, machines: Any = None) -> Ratings:
        people = self.coded(data)
        both = people if machines is None else self.joined(people, machines)[0]
        names = words(both.workers).difference(words(people.workers))
        return Ratings.of(both, *self.level(words(both.labels).tolist(), people), names)

    def level(self, labels: list[str], answers: Coded) -> tuple[Any, Level]:
        """Each of these stored answers' code in a level, or -1 for an abstention. answers are those of the people."""
        codes, book = pd.factorize(np.array([self.vote(label) for label in labels], object))

        def distance(first: Codes, second: Codes) -> Reals:
            return 1 - self.agreement(book[first], book[second])

        return codes, Level(answer_kind(self.model), pd.Index([self.said(label) for label in book]), distance=distance)

    def known(self, truth: Any, what: str) -> dict[str, str]:
        """What some truth says of each task, which may be less than a verdict must."""
        series = clean_truth(truth, what)
        return dict(zip(words(series.index), self.spelled(series.tolist()), strict=True))

    def verdicts(self, truth: Any, what: str) -> dict[str, Any]:
        return self.known(of_one_question(truth), what)

    def true_labels(self, truth: Any, tasks: pd.Index, what: str) -> Any:
        """By task, and None where it is not wholly known."""
        known = self.known(truth, what)
        places = locate(tasks, ids := pd.Index(list(known), dtype=object))
        check_known(ids, locate(ids, tasks), tasks, what, quiet=True)
        return np.array([*known.values(), None], object)[places]

    def amounts(self, sheet: Sheet) -> dict[str | None, Amounts]:
        """What totals count, by question: here, the tasks that have each label."""
        return self.label_amounts(self.examiner(sheet)(*sheet.spans))

    def label_amounts(self, found: Judgement) -> dict[str | None, Amounts]:
        labelled = self.counted(found.label, None, pd.Index([])).reindex(range(len(found.confidence)), fill_value=0)
        given, sure = labelled.to_numpy(float), found.confidence[:, None]
        others = (1 - given) * given.mean(axis=0)  # the doubt goes to the other labels, as common as they are
        expected = sure * given + (1 - sure) * others / np.maximum(others.sum(axis=1, keepdims=True), 1e-300)
        return {None: Amounts(labelled.columns, expected, given)}

    def counted(self, labels: Any, question: str | None, columns: pd.Index) -> pd.DataFrame:
        """The amounts in those of some labels that speak of a question, by their place; with at least these columns."""
        codes, distinct = pd.factorize(np.asarray(labels), use_na_sentinel=False)
        counts = pd.get_dummies(pd.Series(np.array(self.worded(distinct), object)[codes]).dropna(), dtype=float)
        return counts.reindex(columns=columns.union(counts.columns), fill_value=0.0)

    def chosen(self, amounts: dict[str | None, Amounts], question: str | None) -> dict[str | None, Amounts]:
        """Those that a user asks for."""
        if question is not None:
            raise InputError(f"a model of {answer_kind(self.model)} has one question; leave out question")
        return amounts

    def shown(self, labels: Any) -> dict[str, Any]:
        return {"label": np.array([label or None for label in labels], object)}

    def ballot(self, answers: Sequence[str] = ()) -> list[dict[str, Any]]:
        return [ballot_question(typed="text")]

    def split(self, answers: Sequence[str]) -> str:
        if not self.partly_right or len(answers) < 2:
            return super().split(answers)
        alike = self.agreement(np.array(answers[:-1], object), np.array(answers[1:], object)).mean()
        return f"its {len(answers):,} answers are {alike:.0%} alike"

    def with_others(self, answers: Sequence[str]) -> list[str]:
        """These stored answers and some to other tasks, which show what the project's labels are."""
        return [*answers, *(self.records.some_answers() if self.records else ())]

    def unsure(self, found: Judgement, votes: Any) -> Flags:
        """The tasks that a campaign which runs itself must not retire yet, whatever another answer costs."""
        return np.asarray(found.confidence <= found.floor)

    def standing(self, found: Judgement) -> tuple[Reals, Any]:
        """As a plan takes it: the probabilities that further answers can move, and what an error would cost."""
        if found.own:
            probas = sides(np.maximum(found.own(), found.confidence))
            return probas, np.maximum(found.confidence, 1e-6) / probas[:, 0]
        probas = sides(found.confidence)
        return probas, 1.0 if found.risk is None else (found.risk + 1e-12) / (probas[:, 1] + 1e-12)

    def strays_in(self, span: Reals | None, gold: Any, ids: pd.Index) -> Flags:
        """As strays, from the span of each task's amounts. gold is None where there is none."""
        return np.zeros(len(gold), bool)

    def joined(self, answers: Coded, machines: Any) -> tuple[Coded, Offsets]:
        """With machines' predictions as the first answers of their tasks; and how many of those each task has."""
        return with_free(answers, self.predicted(machines))

    def prepared(self, data: Any, workers: Any = None, machines: Any = None, tasks: Any = ()) -> tuple[Coded, Sheet]:
        """From a user's arguments. The first holds only the answers of people."""
        if machines is None:
            answers, sheet = self.read(data)
            if (wider := answers.with_tasks(pd.Index(as_list(tasks)))) is not answers:
                answers, sheet = wider, replace(sheet, indptr=wider.indptr)
        else:
            answers, guesses = self.coded(data).with_tasks(pd.Index(as_list(tasks))), self.predicted(machines)
            self._check_weighed(guesses)
            both, free = with_free(answers, guesses)
            answers, sheet = (
                replace(answers.with_tasks(both.tasks), dropped=both.dropped),
                replace(self.sheet(both), free=free),
            )
        if workers is not None and not self.by:
            raise InputError("this model was fitted without workers=, so it has no use for their attributes")
        return answers, replace(sheet, kin=self._kin(workers, pd.Index(sheet.workers)))

    def case(
        self, data: Any, workers: Any = None, task_prior: Any = None, machines: Any = None, tasks: Any = ()
    ) -> Case:
        if task_prior is not None:
            raise InputError(f"a {type(self.model).__name__} takes no task_prior; give a model's answers as machines")
        return SheetCase(self, *self.prepared(data, workers, machines, tasks))

    def taught(self) -> tuple[pd.Index, pd.Index]:
        gold = beside_of(self.model).gold
        return self.tasks, pd.Index([]) if gold is None else gold.index

    def signal(self) -> Signal:
        return Signal(self.prior, self.skill(None).confusion(self.prior), 1.0, POWER)

    def skill(self, worker: str | None, by_group: bool = False) -> Skill:
        error, known = self._errors.get(worker, self._errors[None]), worker is not None and worker in self._errors
        if by_group and not known and (kin := self._stored_kin([worker])):
            [error] = self.errors(pd.Index([worker]), kin)
        half = min(max(error / 2, 0.01), 0.5)  # a half is a guess
        return Skill(np.where(np.eye(2), 1 - half, half), np.eye(2), POWER, float(known))

    def judged(self, tasks: Tasks, answers: Stored, first: Any = None) -> Tasks:
        sheet, tasks = self.stored_sheet(tasks, self._counted(answers, first)), tasks.copy()
        found, sizes = self.examiner(sheet)(*sheet.spans), np.diff(sheet.indptr)
        tasks["label"], (tasks["probas"], tasks["stake"]) = self.written(found.label), self.standing(found)
        tasks["answers_used"], tasks["votes"] = sizes - sheet.free, sizes if found.votes is None else found.votes
        tasks["flags"] = tasks["flags"] & ~UNSURE | UNSURE * self.unsure(found, tasks["votes"])
        return tasks

    def walk(self, tasks: Tasks, answers: Stored, policy: Policy) -> None:
        sheet = self.stored_sheet(tasks, self._counted(answers))
        trail = Trail(self.examiner(sheet), sheet, policy.thresholds[0], policy.least, policy.most)
        label, _, tasks["probas"], tasks["answers_used"], tasks["status"] = stops_along(trail, policy)
        tasks["label"] = self.written(label)

    def stored_sheet(self, tasks: Tasks, answers: Stored) -> Sheet:
        """With any predictions first."""
        free: Any = 0
        if self.records and len(guided := np.flatnonzero(marked(tasks, GUIDED))):
            given: list[list[Answer]] = [[] for _ in answers]
            for machine, place, _, label in sorted(self.records.predictions(tasks["task"][guided].tolist())):
                given[guided[place]].append((machine, cast(bytes, label).decode()))
            free, answers = (
                np.array(list(map(len, given))),
                [[*one, *own] for one, own in zip(given, answers, strict=True)],
            )
        workers, labels = dict[str, int](), dict[str, int]()
        worker, reply = (
            np.array([book.setdefault(answer[at], len(book)) for own in answers for answer in own], np.int32)
            for at, book in enumerate((workers, labels))
        )
        indptr = np.cumsum([0, *map(len, answers)], dtype=np.int64)
        return Sheet(indptr, worker, reply, list(workers), self.parsed(list(labels)), free, self._stored_kin(workers))

    def labels(self, tasks: Tasks) -> Any:
        return np.where(filled(tasks["label"]), tasks["label"], self.nothing)

    def chances(self, tasks: Tasks, labels: Any) -> Reals:
        """A rival is given all of the probability that the label lacks."""
        best, same = self.confidence(tasks), self.agreement(labels, self.labels(tasks))
        return same * best + (1 - same) * (1 - best)

    def ruled(self, tasks: Tasks, labels: Any) -> Tasks:
        tasks = tasks.copy()
        tasks["verdict"] = tasks["label"] = np.array(labels, object)
        tasks["probas"], tasks["stake"], tasks["flags"] = (1, 0), 1, tasks["flags"] & ~UNSURE
        return tasks

    def censuses(self, tasks: Tasks, answers: Stored, ids: pd.Index, sampled: Flags, sampling: Sampling) -> Censuses:
        sheet = self.stored_sheet(tasks, self._counted(answers))
        blank, confirmed = np.diff(sheet.indptr) == 0, marked(tasks, CONFIRMED)
        return self.censuses_from(ids, blank, self.amounts(sheet), tasks["verdict"], sampled, sampling, confirmed)

    def censuses_from(
        self,
        ids: pd.Index,
        blank: Flags,
        amounts: dict[str | None, Amounts],
        gold: Any,
        sampled: Flags,
        sampling: Sampling,
        confirmed: Any = False,
    ) -> Censuses:
        """gold is by task, and None where there is none. The sampling's own truth takes the place of the sample."""
        if sampling.truth is not None:
            new = SheetJudge.true_labels(self, sampling.truth, ids, "the gold")
            self.check_new(
                dict(zip(words(ids[filled(new)]), new[filled(new)], strict=True)),
                declared_in(sampling.truth),
                lambda: gold[filled(gold)],
                "the gold",
            )
            gold, sampled = np.where(filled(new), new, gold), filled(new)
        ruled, chosen = np.flatnonzero(filled(gold)), self.chosen(amounts, sampling.question)
        censuses, sampled = {}, sampling.among(ids, blank, sampled)
        for question, own in chosen.items():
            if (stray := sampled & self.strays_in(own.span, gold, ids) & ~np.asarray(confirmed)).any():
                warn(stray_words("the gold", ids[stray], "confirmed= or --confirm"))
            truth = self.counted(gold[ruled], question, own.columns)
            known = ruled[truth.index.to_numpy(np.int64)]
            censuses[question] = own.census(ids, blank, known, truth, (sampled & ~stray)[known])
        return dict(zip([None], censuses.values(), strict=True)) if len(censuses) == 1 else censuses

    @property
    def by(self) -> list[Any]:
        return [] if (known := beside_of(self.model).attributes) is None else list(known.columns)

    def guesses(self, machines: Any, learns: bool) -> Guesses:
        found = self.predicted(machines)
        if not learns:
            self._check_weighed(found)
        names, labels = words(found.workers)[found.worker], words(found.labels)[found.label]
        given = zip(names, owners(found.indptr).tolist(), labels, strict=True)
        return Guesses(found.tasks, [(name, task, 0, label.encode()) for name, task, label in given], found.dropped)

    def learned(self, lesson: Lesson, latest: Judge) -> Model | None:
        answers, free, names = lesson.answers, cast(Any, 0), sorted({row[0] for row in lesson.predictions})
        if names:
            rows = [
                (answers.tasks[task], name, cast(bytes, label).decode())
                for name, task, _, label in sorted(lesson.predictions)
            ]
            answers, free = with_free(answers, coded(pd.DataFrame(rows, columns=["task", "worker", "label"]), "all"))
        before = beside_of(self.model)
        model = self.refitted(answers, lesson.gold[lesson.gold.index.isin(answers.tasks)], free)
        return model and with_beside(model, Beside(before.attributes, sorted({*before.machines, *names})))

    @abstractmethod
    def refitted(self, answers: Coded, gold: "pd.Series[Any]", free: Any) -> "SheetModel | None":
        """A model of all that this one knows and of these answers and verdicts; or None if they teach nothing.

        free is as a `Sheet` has it.
        """

    def worker_table(self) -> pd.DataFrame:
        return pd.DataFrame({"accuracy": 1 - self.errors(self.workers)}, self.workers)

    @cached_property
    def _errors(self) -> dict[str | None, float]:
        return dict(zip([*self.workers, None], self.errors(pd.Index([*self.workers, ""])).tolist(), strict=True))

    def _kin(self, attributes: Any, workers: pd.Index) -> Kin | None:
        known = beside_of(self.model).attributes
        return (
            None
            if known is None or attributes is None
            else Kin(known, align_attributes(attributes, self.by, workers)[0])
        )

    def _stored_kin(self, workers: Iterable[Any]) -> Kin | None:
        if not self.records or not self.by:
            return None
        return self._kin(self.records.attributes(ids := pd.Index(list(workers), dtype=object)), ids)

    def predicted(self, machines: Any) -> Coded:
        """A machine's last prediction for a task counts."""
        if not isinstance(machines, pd.DataFrame):
            raise InputError("machines must be a DataFrame like the answers, whose worker names each machine")
        machines = by_column(machines) if self.in_cells else machines
        with about("the machines"):
            found = coded(rows := self.rows(machines.drop(columns=["time", "answer_id"], errors="ignore")), "last")
        dropped = Counter(found.dropped) + Counter(rows.attrs.get("dropped"))
        return replace(found, dropped={f"a prediction: {reason}": n for reason, n in dropped.items()})

    def _check_weighed(self, guesses: Coded) -> None:
        if unknown := sorted(set(words(guesses.workers)) - set(beside_of(self.model).machines)):
            raise InputError(f"the model has not weighed the machine {listed(unknown)}; fit it with those predictions")
