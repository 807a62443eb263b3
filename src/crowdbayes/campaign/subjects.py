"""The judge of a campaign whose tasks are whole subjects: a survey, or a workflow of several questions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed, quoted
from crowdbayes.campaign.judge import Answer
from crowdbayes.campaign.sides import SidedJudge, sides
from crowdbayes.campaign.tasks import UNSURE, Tasks
from crowdbayes.data.answers import Coded
from crowdbayes.data.books import as_list
from crowdbayes.data.replies import parsed
from crowdbayes.models.subjects.choices import ChoicePart
from crowdbayes.models.subjects.estimators import (
    SubjectModel,
    Survey,
    blank_start,
    has_fit,
    rows_of,
    subject_scorer,
    with_scorer,
)
from crowdbayes.models.subjects.learning import learn
from crowdbayes.models.subjects.parts import Sheet
from crowdbayes.models.subjects.results import Judged
from crowdbayes.models.subjects.scorer import Examiner, SubjectScorer
from crowdbayes.models.subjects.truth import check_choices, known, strange_choices, whole_label
from crowdbayes.retirement.policy import Policy, subject_stops


class SubjectJudge(SidedJudge):
    nothing = "{}"

    def __init__(self, model: SubjectModel) -> None:
        self.model, self.subjects = model, scorer_for(model)
        workers = list(dict.fromkeys(name for part in self.subjects.parts.values() for name in part.workers))
        super().__init__(pd.Index(workers, dtype=object), self.subjects.errors([*workers, ""]), model.repeats)

    def rows(self, data: Any) -> Any:
        return rows_of(self.model, pd.DataFrame([data]) if isinstance(data, Mapping) else data)

    def questions(self, data: Any) -> list[str]:
        """An option, as in T0:deer, stands for its question. A survey takes its own from among several."""
        names = list(dict.fromkeys(name.split(":")[0] for name in super().questions(data)))
        if len(names) < 2 or not isinstance(self.model, Survey):
            return names
        surveys = [name for name in getattr(data, "surveys", ()) if name in names]
        return [self.model.question] if self.model.question else surveys if len(surveys) == 1 else []

    def spelled(self, labels: list[str]) -> list[str]:
        self.subjects.check(parsed(labels))
        return labels

    def vote(self, label: str) -> Any:
        return self.subjects.label(self.subjects.outcome(*parsed([label])))

    def judged(self, tasks: Tasks, answers: Sequence[Sequence[Answer]], first: Any = None) -> Tasks:
        sheet, tasks = self._sheet(answers), tasks.copy()
        starts, ends = sheet.spans
        ends = ends if first is None else np.minimum(ends, starts + first)
        found = Examiner(self.subjects.deciding, sheet)(starts, ends)
        tasks["label"], tasks["probas"] = found.label, sides(found.confidence)
        tasks["answers_used"] = tasks["votes"] = ends - starts
        tasks["stake"] = (found.risk + 1e-12) / (tasks["probas"][:, 1] + 1e-12)
        tasks["flags"] = tasks["flags"] & ~UNSURE | UNSURE * (found.confidence <= found.floor)
        return tasks

    def walk(self, tasks: Tasks, answers: Sequence[Sequence[Answer]], policy: Policy) -> None:
        ends, tasks["status"] = subject_stops(self.subjects, self._sheet(answers), policy)
        tasks["label"], tasks["probas"], tasks["answers_used"] = ends.label, sides(ends.confidence), ends.used

    def whole(self, tasks: Tasks, answers: Sequence[Sequence[Answer]], ids: pd.Index) -> Judged:
        """Every question, as the experts have ruled or else as all answers say."""
        sheet, verdicts = self._sheet(answers), parsed(verdict or "{}" for verdict in tasks["verdict"])
        return Judged(self.subjects, ids, sheet, Examiner(self.subjects, sheet, verdicts)(*sheet.spans, True))

    def shown(self, labels: Any) -> dict[str, Any]:
        return self.subjects.shown(labels)

    def verdicts(self, truth: Any, what: str) -> dict[str, Any]:
        labels = {task: whole_label(self.subjects, own) for task, own in known(truth, self.subjects, what).items()}
        if partial := [task for task, label in labels.items() if label is None]:
            raise InputError(
                f"{what} must answer each of {listed(self.subjects.required)} that applies, and does not for task "
                f"{quoted(partial[0])}"
            )
        return labels

    def check_choices(
        self, verdicts: Mapping[str, str], declared: list[Any], named: Callable[[], Iterable[str]], what: str
    ) -> None:
        """named gives the labels that the campaign holds, which are read only if the model lacks a choice."""
        given, declared = parsed(verdicts.values()), [*declared, *as_list(self.model.choices)]
        if strange_choices(given, self.subjects, (), declared):
            check_choices(given, self.subjects, parsed(named()), declared, what)

    def _sheet(self, answers: Sequence[Sequence[Answer]]) -> Sheet:
        kept, workers, labels = self._counted(answers), dict[str, int](), dict[str, int]()
        worker, reply = (
            np.array([book.setdefault(answer[at], len(book)) for own in kept for answer in own], np.int32)
            for at, book in enumerate((workers, labels))
        )
        return Sheet(np.cumsum([0, *map(len, kept)], dtype=np.int64), worker, reply, list(workers), parsed(labels))


def scorer_for(model: SubjectModel) -> SubjectScorer:
    return replace(subject_scorer(model) if has_fit(model) else blank_start(model), n_jobs=1)


def check_subjects(model: SubjectModel) -> None:
    parts = scorer_for(model).parts.values()
    if any(isinstance(part, ChoicePart) and part.needs_more for part in parts):
        raise InputError(
            "a Workflow's campaign keeps no attributes and may have no gold, so its model must need neither"
        )


def learned(first: SubjectModel, answers: Coded, verdicts: "pd.Series[Any]") -> SubjectModel:
    """A model of all that the first one knew, and of these answers."""
    gold = parsed(verdicts.reindex(answers.tasks, fill_value="{}"))
    scorer, _ = learn(replace(scorer_for(first), n_jobs=first.n_jobs), Sheet.of(answers), gold)
    return with_scorer(first, scorer, answers.tasks)
