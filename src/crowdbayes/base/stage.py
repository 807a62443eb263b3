"""What a rehearsal needs of a kind: the campaign to run, and how to score what comes of it."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from crowdbayes._errors import CrowdWarning, InputError
from crowdbayes.base.beside import as_rows
from crowdbayes.base.model import Described, Model, answer_kind, clone, judge_of
from crowdbayes.base.sheet_judge import SheetJudge
from crowdbayes.base.tasks import Tasks, filled
from crowdbayes.base.votes import settings_up_to
from crowdbayes.data.answers import Coded
from crowdbayes.data.books import encode, locate, words
from crowdbayes.data.gold import check_known, declared_in
from crowdbayes.data.numerals import EXACT
from crowdbayes.kernels.arrays import Flags, Offsets
from crowdbayes.kernels.segments import owners

Rules = dict[tuple[str, Any], "pd.Series[float]"]  # by rule and setting


class Project(NamedTuple):
    """A finished one, as a user gives it."""

    model: Model
    data: Any
    truth: Any
    gold: Any
    workers: Any
    machines: Any
    features: Any


class Run(NamedTuple):
    """What a campaign did."""

    order: Offsets  # each task's answers, shuffled as they were on offer
    given: Flags  # by answer: whether it was bought
    looks: dict[int, Tasks]  # by the answers paid for so far; the last is the end
    status: pd.DataFrame
    model: Model


class Stage(ABC):
    """The campaign knows the tasks, and their gold and guides, by their codes."""

    template: Model
    answers: Coded
    gold: Any
    guides: dict[str, Any]  # for `Campaign.add_tasks`

    @abstractmethod
    def scores(self, run: Run) -> Rules:
        """Of the rule "campaign" at each look, of its rivals, and of ("all", 0) for every answer. If that is
        another method, ("model", 0) is the campaign's own on every answer."""

    def labels(self, run: Run) -> pd.DataFrame:
        return run.status

    def check(self, result: "pd.Series[float]", full_crowd: "pd.Series[float]") -> None:
        """Warns of what the saving has cost. It is called only if there is truth."""
        return


class SheetStage(Stage):
    """The rivals are the same model, fitted to the first so many answers of every task. A label is as right as the fit
    to all answers says, which sets a tolerance or how near a point must be."""

    def __init__(self, project: Project) -> None:
        self.project, self.template = project, cold(project.model)
        blank = cast(SheetJudge, judge_of(self.template))
        self.answers = checked_answers(judge_of(clone(project.model)).coded(project.data))
        tasks, self.guides = words(self.answers.tasks), sheet_guides(project, blank, self.answers)
        known = {} if project.gold is None else blank.verdicts(project.gold, "the gold")
        gold = pd.Series({code: known[task] for code, task in enumerate(tasks) if task in known}, dtype=object)
        gold.attrs = {"decimal": EXACT, "declared": declared_in(project.gold)}
        self.gold = gold if len(gold) else None
        self.judge, self.everything = self._from(self.answers)
        actual = self.everything if project.truth is None else self.judge.true_labels(project.truth, tasks, "the truth")
        self.scored = filled(actual) & ~tasks.isin(list(known))
        self.actual = actual[self.scored]
        if not self.scored.any():
            raise InputError("no task has truth that is not also gold, so nothing can be scored")

    def scores(self, run: Run) -> Rules:
        answers = self.answers
        rows: Rules = {("campaign", paid): self._score(own["label"], paid) for paid, own in run.looks.items()}
        step = np.argsort(run.order) - answers.indptr[owners(answers.indptr)]
        for n in settings_up_to(answers.sizes.max()):
            rows["fixed", n] = self._score(self._from(answers.select(step < n))[1], int((step < n).sum()))
        return rows | {("all", 0): self._score(self.everything, len(answers))}

    def _from(self, answers: Coded) -> tuple[SheetJudge, Any]:
        """A fit to these answers alone, and its labels."""
        answers, machines = replace(answers, tasks=pd.RangeIndex(len(answers.tasks))), self.guides["machines"]
        blank = cast(SheetJudge, judge_of(self.template))
        both, free = (answers, 0) if machines is None else blank.joined(answers, machines)
        with warnings.catch_warnings(action="ignore", category=CrowdWarning):
            model = blank.refitted(both, pd.Series(dtype=object) if self.gold is None else self.gold, free)
        judge = blank if model is None else cast(SheetJudge, judge_of(model))
        sheet = judge.sheet(both)
        return judge, judge.written(judge.examiner(sheet)(*sheet.spans).label)

    def _score(self, labels: Any, paid: int) -> "pd.Series[float]":
        own = np.where(pd.isna(labels), "", labels)[self.scored]
        figures = {"answers_used": paid / len(labels), "share": paid / len(self.answers)}
        figures["accuracy"] = self.judge.agreement(own, self.actual).mean()
        ours, true = (pd.Series(self.judge.shown(side)["label"]) for side in (own, self.actual))
        return pd.Series(
            figures
            | (
                {"mean_error": (ours.astype(float) - true.astype(float)).abs().mean()}
                if true.dtype.kind in "iuf"
                else {}
            )
        )


def cold(model: Described) -> Described:
    """An unfitted copy that a campaign can run."""
    return clone(model, repeats="all" if cast(Model, model).repeats == "all" else "first")


def checked_answers(answers: Coded) -> Coded:
    if not len(answers):
        raise InputError("there are no answers to rehearse: no row has a task, a worker and a label")
    return answers


def sheet_guides(project: Project, judge: SheetJudge, answers: Coded) -> dict[str, Any]:
    if project.features is not None:
        judge.check_features()
    if project.workers is not None:
        raise InputError(f"a campaign of {answer_kind(project.model)} that starts from nothing has no use for workers=")
    rows = None if project.machines is None else as_rows(judge.predicted(project.machines))
    return {"machines": None if rows is None else by_codes(rows, answers.tasks, "the machines")}


def by_codes(rows: pd.DataFrame, tasks: pd.Index, what: str) -> pd.DataFrame:
    codes, ids = encode(rows["task"])
    check_known(ids, places := locate(ids, tasks), tasks, what, quiet=True)
    return rows.assign(task=(codes := np.append(places, -1)[codes]))[codes >= 0]
