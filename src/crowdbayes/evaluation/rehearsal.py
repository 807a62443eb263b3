"""A campaign from a cold start, on the answers of a finished project."""

import math
import numbers
import warnings
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes import __version__
from crowdbayes._errors import AbsenceWarning, counted, figure_of, whole
from crowdbayes.base.model import Model, Table, Truth, check_model, kind_of
from crowdbayes.base.registry import default_model
from crowdbayes.base.stage import Project, Run, SheetStage, Stage
from crowdbayes.base.tasks import Tasks
from crowdbayes.campaign.project import Campaign, disposable, shuffled_summary, tasks_of
from crowdbayes.campaign.summary import Summary
from crowdbayes.data.answers import Coded
from crowdbayes.evaluation.platform import Platform
from crowdbayes.kernels.progress import track

USUAL_LIMIT = 0.95  # the project's own limit on answers is taken to be this quantile of its tasks' lengths
LOOKS = 1.25  # the labels are scored whenever the answers have grown by this factor


@dataclass(frozen=True, repr=False)
class Rehearsal:
    """What `rehearse` returns. Printing it states the saving.

    Attributes:
        labels: By task, what the campaign ends with: label, confidence, answers_used, status, tie and p_<class>.
            Of whole subjects, the survey's or the workflow's table instead, with answers_used and status.
        result: Its answers_used per task, their share of all, its accuracy and recall_<class>.
        full_crowd: The same for majority vote over every answer.
        table: Those columns for each rule and setting: "campaign" (as it went; the setting is the answers paid for),
            "fixed" (a count) and "margin" (a lead in votes). The last two label by majority vote.
            Grades add mean_error. Numbers and marks have it (of an image's count of objects) and no recalls, and
            their rivals, "fixed" and full_crowd, are fits of the same model.
        summary: What the campaign itself said at the end, without seeing the truth.
        has_truth: If False, accuracy and recall are agreement with what the same rule says on every answer.
        all_answers: The accuracy of the same model on every answer, against which the cost of the saving is stated.
    """

    labels: pd.DataFrame
    result: "pd.Series[float]"
    full_crowd: "pd.Series[float]"
    table: pd.DataFrame
    summary: Summary
    has_truth: bool
    settings: dict[str, Any]
    all_answers: float

    def __repr__(self) -> str:
        ours, full = self.result, self.full_crowd
        left = self.summary.n_needs_expert
        spent = (
            f"From a cold start, a campaign pays for {ours['answers_used']:.1f} of {full['answers_used']:.1f} answers "
            f"a task, and saves {1 - ours['share']:.0%}. It leaves {counted(left, 'task')} "
            f"({left / self.summary.n_tasks:.0%}) to experts, whose work is not counted."
        )
        if self.summary.target is not None:
            spent += " No expert takes part in a rehearsal, so the error that was asked for is unverified."
        if not self.has_truth:
            return (
                f"{spent} Of its labels, {ours['accuracy']:.1%} are those that all answers give (with no truth, this "
                "is agreement, not accuracy)."
            )
        voted = (self.table["rule"] == "margin").any()
        cost = 100 * (self.all_answers - ours["accuracy"])
        said = (
            f"{spent} Its labels are {ours['accuracy']:.1%} right, and the same model's from all answers "
            f"{self.all_answers:.1%}, so the saving costs {f'{cost:.1f} points' if cost >= 0.05 else 'no accuracy'}."
        )
        said += f" A vote of all answers is {full['accuracy']:.1%} right." * bool(voted)
        if "mean_error" in ours:
            said += f" On average they are off by {figure_of(ours['mean_error'])} and {figure_of(full['mean_error'])}."
        return said


def rehearse(
    data: Table,
    truth: "Truth | None" = None,
    *,
    budget: float | None = None,
    error: float | None = None,
    route: bool = False,
    model: Model | None = None,
    min_answers: int | None = None,
    max_answers: int | None = None,
    true_labels: "Truth | None" = None,
    workers: pd.DataFrame | None = None,
    machines: pd.DataFrame | None = None,
    features: pd.DataFrame | None = None,
    seed: int = 0,
) -> Rehearsal:
    """Runs a `Campaign` that knows nothing on a finished project, and counts every answer that it asks for.

    A task can be given only the answers that it really has. No expert takes part, so a task that is sent to the experts
    keeps the crowd's label.

    Args:
        truth: Only scores.
        budget, error, min_answers, true_labels: As in `Campaign.create`.
        machines, features: As in `Campaign.add_tasks`. Those of tasks that nobody answered take no part.
        route: Whether workers get their tasks from `Campaign.next`. Otherwise a random open task gets a random answer.
        model: `Consensus()` by default. Its settings are used, and never its fit. With a `Survey` or a
            `Workflow`, a subject is right if all of its required questions are. A number is right within the tolerance,
            and an image by the share of its objects, true or found, that are both.
        max_answers: By default the length that all but 5% of the project's tasks stay within, or a budget if higher.
    """
    aims: dict[str, Any] = {"budget": budget, "error": error, "min_answers": min_answers, "max_answers": max_answers}
    model, seed = default_model() if model is None else check_model(model), whole("seed", seed, 0)
    stage = (kind_of(model).stage or SheetStage)(Project(model, data, truth, true_labels, workers, machines, features))
    if max_answers is None:
        aims["max_answers"] = _limit(stage.answers, budget, min_answers)
    run, summary = _run(stage, workers, route, seed, aims)
    rows = stage.scores(run)
    full, result = rows.pop(("all", 0)).rename("full_crowd"), rows["campaign", max(run.looks)].rename("campaign")
    best = float(rows.pop(("model", 0), full)["accuracy"])
    if truth is not None:
        stage.check(result, full)
    table = pd.DataFrame(rows).T.rename_axis(["rule", "setting"]).reset_index()
    settings = {"model": repr(stage.template), **aims, "route": route, "seed": seed, "version": __version__}
    return Rehearsal(stage.labels(run), result, full, table, summary, truth is not None, settings, best)


def _run(stage: Stage, workers: Any, route: bool, seed: int, aims: dict[str, Any]) -> tuple[Run, Summary]:
    answers, looks = stage.answers, {}
    platform = Platform(answers, seed)
    with TemporaryDirectory() as folder, track("Rehearsing, answers", None) as advance:
        created = Campaign.create(Path(folder, "c.db"), stage.template, true_labels=stage.gold, seed=seed, **aims)
        with disposable(created) as campaign, warnings.catch_warnings(action="ignore", category=AbsenceWarning):
            if workers is not None:
                campaign.add(pd.DataFrame(columns=["task", "worker", "label"]), workers=workers)
            before, look = 0, len(answers.tasks) / 2
            for paid in platform.run(campaign, route, **stage.guides):
                advance(paid - before)
                before = paid
                if paid >= look:
                    looks[paid], look = _by_code(campaign), paid * LOOKS
            looks[before] = _by_code(campaign)
            status = campaign.status().set_axis(answers.tasks)
            return Run(platform.order, platform.given, looks, status, campaign.model), shuffled_summary(campaign)


def _limit(answers: Coded, budget: Any, least: Any) -> int:
    usual = int(np.quantile(answers.sizes[answers.sizes > 0], USUAL_LIMIT, method="higher"))
    asked = [value for value in (budget, least) if isinstance(value, numbers.Real) and np.isfinite(float(value))]
    return max([usual, *(math.ceil(float(value)) for value in asked)])


def _by_code(campaign: Campaign) -> Tasks:
    tasks = tasks_of(campaign)
    return tasks[np.argsort(tasks["task"].astype(np.int64))]
