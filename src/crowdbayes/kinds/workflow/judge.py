"""The judge of whole subjects: a survey, or a workflow of several questions. Answers and labels are JSON."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed, quoted
from crowdbayes.base.beside import as_table, beside_of
from crowdbayes.base.judge import Rows, Stored, Tallied, ballot_question
from crowdbayes.base.model import is_fitted
from crowdbayes.base.ratings import Level
from crowdbayes.base.sheet import Examine, Sheet
from crowdbayes.base.sheet_judge import SheetJudge
from crowdbayes.base.tasks import Tasks
from crowdbayes.base.totals.census import Amounts
from crowdbayes.base.traits import Kin
from crowdbayes.data.answers import Coded
from crowdbayes.data.books import as_list, fold, locate_label, text
from crowdbayes.data.replies import JOIN, SURVEY, UNNAMED, parsed, written
from crowdbayes.io import archive
from crowdbayes.io.export import Export
from crowdbayes.io.zooniverse.workflows import Design
from crowdbayes.kernels.arrays import Reals
from crowdbayes.kinds.ticks.part import SPARE, TickPart
from crowdbayes.kinds.workflow.census import amounts_in, present
from crowdbayes.kinds.workflow.choices import ChoicePart
from crowdbayes.kinds.workflow.estimators import (
    SubjectModel,
    Workflow,
    blank_start,
    fitted_tasks,
    rows_of,
    subject_scorer,
    with_scorer,
)
from crowdbayes.kinds.workflow.learning import learn
from crowdbayes.kinds.workflow.outline import one_survey
from crowdbayes.kinds.workflow.results import Judged
from crowdbayes.kinds.workflow.scorer import Examiner, SubjectScorer, examiner
from crowdbayes.kinds.workflow.truth import check_choices, known, strange_choices, true_labels, whole_label


class SubjectJudge(SheetJudge):
    guessing = 0.2  # a common choice, such as nothing, is often right by luck
    nothing, tallied = "{}", Tallied("Choices found", "Choice")
    model: SubjectModel

    def __init__(self, model: SubjectModel) -> None:
        self.model, self.has_questions = model, isinstance(model, Workflow)

    @cached_property
    def subjects(self) -> SubjectScorer:
        scorer = subject_scorer(self.model) if is_fitted(self.model) else blank_start(self.model)
        return replace(scorer, n_jobs=1) if self.records else scorer

    def rows(self, data: Any) -> Any:
        return rows_of(self.model, data if isinstance(data, Export) else as_table(data))

    def coded(self, data: Any) -> Coded:
        answers = super().coded(data)
        if isinstance(tasks := answers.tasks, pd.CategoricalIndex):
            return replace(answers, tasks=tasks.astype(tasks.categories.dtype))
        return answers

    def questions(self, data: Any) -> list[str]:
        """An option, as in T0:deer, stands for its question. A survey takes its own from among several."""
        names = list(dict.fromkeys(name.split(":")[0] for name in super().questions(data)))
        if len(names) < 2 or self.has_questions:
            return names
        surveys, own = [name for name in getattr(data, "surveys", ()) if name in names], self.subjects.stands_for
        return [own] if own else surveys if len(surveys) == 1 else []

    def spelled(self, labels: list[Any]) -> list[str]:
        self.parsed(labels)
        return labels

    def parsed(self, labels: list[str]) -> Any:
        self.subjects.check(replies := parsed(labels))
        return replies

    def delivered(self, rows: Rows) -> tuple[Rows, list[str]]:
        """The rows of one classification become one answer."""
        given = pd.DataFrame(rows, dtype=object).dropna(axis=1, how="all")
        given = given.drop(columns="time") if "time" in given and given["time"].isna().any() else given
        frame = self.rows(
            given.assign(time=pd.to_datetime(given["time"].astype(float), unit="s")) if "time" in given else given
        )
        choices = set(self.subjects.parts) - set(self.subjects.surveys)
        single = given[given["question"].isin(choices)] if "question" in given else given[:0]
        lost = int(single.drop(columns=["label", "price"], errors="ignore").duplicated().sum())
        if lost := lost or int(frame["label"].isna().sum()) + sum(frame.attrs.get("dropped", {}).values()):
            raise InputError(f"{lost} of these rows repeat a question, or answer none that this campaign has")
        return [rows[at] for at in frame.index], self.spelled(list(map(text, frame["label"])))

    def vote(self, label: str) -> Any:
        return self.subjects.label(self.subjects.outcome(*parsed([label])))

    def known(self, truth: Any, what: str) -> dict[str, str]:
        return {task: written(own) for task, own in known(truth, self.subjects, what).items() if own}

    def verdicts(self, truth: Any, what: str) -> dict[str, Any]:
        labels = {task: whole_label(self.subjects, own) for task, own in known(truth, self.subjects, what).items()}
        if partial := [task for task, label in labels.items() if label is None]:
            raise InputError(
                f"{what} must answer each of {listed(self.subjects.required)} that applies, and does not for task "
                f"{quoted(partial[0])}"
            )
        return labels

    def true_labels(self, truth: Any, tasks: pd.Index, what: str) -> Any:
        if pd.isna(labels := true_labels(truth, self.subjects, tasks, what)).all():
            raise InputError(
                f"no subject has truth for all of {listed(self.subjects.required)}; name fewer as required"
            )
        return labels

    def typed(self, labels: list[Any]) -> list[Any]:
        return labels

    def check_new(
        self, verdicts: Mapping[str, Any], declared: Any, named: Callable[[], Iterable[str]], what: str
    ) -> None:
        """named gives the labels that the campaign holds, which are read only if the model lacks a choice."""
        given, declared = parsed(verdicts.values()), [*as_list(declared), *as_list(self.model.choices)]
        if strange_choices(given, self.subjects, (), declared):
            check_choices(given, self.subjects, parsed(named()), declared, what)

    def level(self, labels: list[str], answers: Coded) -> tuple[Any, Level]:
        from scipy.sparse import csr_array

        part = self.subjects.parts[UNNAMED]
        assert isinstance(part, TickPart)
        replies = part.coded([reply.get(UNNAMED) for reply in parsed(labels)])
        shape = len(replies.indptr) - 1, len(replies.choices)
        members = csr_array((np.ones(len(replies.ticks)), replies.ticks, replies.indptr), shape)
        used, names = np.unique(replies.ticks), np.array(replies.choices, object)
        said = [JOIN.join(sorted(names[own])) or part.blank for own in np.split(replies.ticks, replies.indptr[1:-1])]
        return replies.code, Level("sets", pd.Index(said), None, members[:, used], pd.Index(names[used]))

    def examiner(self, sheet: Sheet) -> Examine:
        return examiner(self.subjects, sheet)

    @property
    def workers(self) -> pd.Index:
        return pd.Index(list({name: 0 for part in self.subjects.parts.values() for name in part.workers}), dtype=object)

    def errors(self, workers: pd.Index, kin: Kin | None = None) -> Reals:
        return self.subjects.errors(workers.tolist(), kin)

    def fingerprint(self) -> str:
        own, attributes = self.subjects.fingerprint(), beside_of(self.model).attributes
        return own if attributes is None else archive.fingerprint([own, attributes])

    @property
    def tasks(self) -> pd.Index:
        return fitted_tasks(self.model)

    @property
    def n_taught(self) -> int:
        return len(fitted_tasks(self.model)) if is_fitted(self.model) else 0

    def check_start(self, gold: Mapping[str, Any], declared: list[Any]) -> None:
        if is_fitted(self.model) or declared or self.model.choices:  # otherwise the gold is the first to name any
            super().check_start(gold, declared)
        if any(isinstance(part, ChoicePart) and part.needs_more for part in self.subjects.parts.values()):
            raise InputError(
                "a Workflow's campaign keeps no attributes and may have no gold, so its model must need neither"
            )

    def refitted(self, answers: Coded, gold: "pd.Series[Any]", free: Any) -> SubjectModel:
        ruled, sheet = parsed(gold.reindex(answers.tasks, fill_value="{}")), replace(Sheet.of(answers), free=free)
        return with_scorer(self.model, learn(self.subjects, sheet, ruled)[0], answers.tasks)

    def amounts(self, sheet: Sheet) -> dict[str | None, Amounts]:
        return amounts_in(Examiner(self.subjects, sheet)(*sheet.spans, True))

    def chosen(self, amounts: dict[str | None, Amounts], question: str | None) -> dict[str | None, Amounts]:
        if question is None:
            return (
                {name: amounts[name] for name in self.subjects.surveys} if len(self.subjects.surveys) == 1 else amounts
            )
        if (place := locate_label([question], names := list(amounts))[0]) < 0:
            raise InputError(f"the questions are {listed(names)}, and not {quoted(question)}")
        return {names[place]: amounts[names[place]]}

    def counted(self, labels: Any, question: str | None, columns: pd.Index) -> pd.DataFrame:
        assert question is not None
        said = {
            at: own[question] for at, own in enumerate(map(self.subjects.outcome, parsed(labels))) if question in own
        }
        options = list(columns)
        if question in self.subjects.surveys:
            new = {fold(name): name for value in said.values() for name in value or ()}
            new = {key: name for key, name in new.items() if key not in map(fold, options)}
            options = [*sorted([*options[:-1], *new.values()]), options[-1]]
        return pd.DataFrame(present(list(said.values()), options), list(said), options, float)

    def shown(self, labels: Any) -> dict[str, Any]:
        return self.subjects.shown(labels)

    def said(self, label: str) -> str:
        reply = {
            name: one if isinstance(one, str) else JOIN.join(one) or "none" for name, one in parsed([label])[0].items()
        }
        return " | ".join(f"{name}: " * (len(self.subjects.parts) > 1) + said for name, said in reply.items())

    def tally(self, labels: Any) -> Counter[str]:
        """A subject counts for each choice that is in it."""
        counts, scorer = Counter[str](), self.subjects
        for label, n in Counter(labels).items():
            for name, value in parsed([label])[0].items():
                before = f"{name}: " * (len(scorer.required) > 1)
                choices = value if isinstance(value, list) and value else [scorer.word(name, value)]
                counts.update({before + choice: n for choice in choices if value is not None})
        return counts

    def ballot(self, answers: Sequence[str] = ()) -> list[dict[str, Any]]:
        scorer, declared = self.subjects, as_list(self.model.choices) if len(self.subjects.surveys) == 1 else []
        return [
            ballot_question(
                name,
                _offered(part, declared),
                none=part.blank if isinstance(part, TickPart) else None,
                branch=bool(scorer.branches.get(name)),
            )
            for name in scorer.order
            if name in scorer.required
            for part in [scorer.parts[name]]
        ]

    def detailed(self, tasks: Tasks, answers: Stored, ids: pd.Index, question: str | None) -> pd.DataFrame:
        """As the experts have ruled, or else as all answers say."""
        sheet, verdicts = (
            self.stored_sheet(tasks, self._counted(answers)),
            parsed(own or "{}" for own in tasks["verdict"]),
        )
        found = Judged(self.subjects, ids, sheet, Examiner(self.subjects, sheet, verdicts)(*sheet.spans, True))
        return found.survey(one_survey(self.subjects, question))

    def asks(self, design: Design, names: Sequence[str]) -> list[str]:
        if (parts := list(self.subjects.parts)) == [UNNAMED]:
            return super().asks(design, names)
        return design.chosen([name for name in parts if name in design.questions] or parts)

    def from_reply(self, said: Mapping[str, Any]) -> str:
        unnamed = list(self.subjects.parts) == [UNNAMED]
        return self.spelled([written({UNNAMED: next(iter(said.values()))} if unnamed else said)])[0]

    def _takes(self, form: Any) -> bool:
        return bool(form == SURVEY)


def _offered(part: Any, declared: list[Any]) -> list[str]:
    """A survey also has the choices that were declared, and that no worker has named."""
    known = [choice for choice in part.choices if choice != SPARE]
    more = {fold(own): text(own) for own in declared} if isinstance(part, TickPart) else {}
    return known + [own for key, own in more.items() if key not in map(fold, known)]
