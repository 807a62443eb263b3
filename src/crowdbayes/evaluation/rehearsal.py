"""A campaign from a cold start, on the answers of a finished project."""

import math
import numbers
import warnings
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import orjson
import pandas as pd

from crowdbayes import __version__
from crowdbayes._errors import CrowdWarning, InputError, figure_of, whole
from crowdbayes.campaign.project import Campaign, disposable, shuffled_summary, tasks_of
from crowdbayes.campaign.subjects import scorer_for
from crowdbayes.campaign.summary import Summary
from crowdbayes.campaign.tasks import Tasks
from crowdbayes.data.answers import Coded, Data, coded
from crowdbayes.data.books import as_list, locate_label, words
from crowdbayes.data.features import feature_table
from crowdbayes.data.free_text import check_classes
from crowdbayes.data.gold import align_gold, check_given
from crowdbayes.data.predictions import prediction_rows
from crowdbayes.data.replies import parsed
from crowdbayes.data.scheme import Scheme, scheme_for
from crowdbayes.evaluation.metrics import check_rare_classes, grade_error, leading
from crowdbayes.evaluation.platform import Platform
from crowdbayes.evaluation.rehearsed_guides import by_codes, from_everything
from crowdbayes.evaluation.rehearsed_measures import MeasureMarker, from_answers
from crowdbayes.evaluation.subjects import Marker, reordered, truth_marker, vote_rules
from crowdbayes.evaluation.votes import leads, settings_up_to
from crowdbayes.io.export import Export
from crowdbayes.kernels.arrays import Codes, Flags, Reals
from crowdbayes.kernels.progress import track
from crowdbayes.models.base import Estimator, clone, crowd_model, is_fitted
from crowdbayes.models.consensus.estimator import Consensus
from crowdbayes.models.kinds import assessor_of
from crowdbayes.models.label_table import label_table
from crowdbayes.models.measures import Measure
from crowdbayes.models.subjects.estimators import (
    SubjectModel,
    Workflow,
    described,
    own_judgement,
    sheet_of,
    subject_scorer,
    table_of,
)
from crowdbayes.models.subjects.parts import Sheet
from crowdbayes.models.subjects.results import Judged
from crowdbayes.models.subjects.scorer import NOT_APPLICABLE, Examiner
from crowdbayes.models.subjects.truth import true_labels as subject_truth
from crowdbayes.retirement.policy import check_model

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
    """

    labels: pd.DataFrame
    result: "pd.Series[float]"
    full_crowd: "pd.Series[float]"
    table: pd.DataFrame
    summary: Summary
    has_truth: bool
    settings: dict[str, Any]

    def __repr__(self) -> str:
        ours, full = self.result, self.full_crowd
        spent = (
            f"From a cold start, a campaign pays for {ours['answers_used']:.1f} of {full['answers_used']:.1f} answers "
            f"a task, and saves {1 - ours['share']:.0%}."
        )
        if not self.has_truth:
            return (
                f"{spent} Of its labels, {ours['accuracy']:.1%} are those that all answers give (with no truth, this "
                "is agreement, not accuracy)."
            )
        rival = "a vote of" if (self.table["rule"] == "margin").any() else "those from"
        said = f"{spent} Its labels are {ours['accuracy']:.1%} right, and {rival} all answers {full['accuracy']:.1%}."
        if "mean_error" in ours:
            said += f" On average they are off by {figure_of(ours['mean_error'])} and {figure_of(full['mean_error'])}."
        return said


def rehearse(
    data: Data | Export,
    truth: "pd.Series[Any] | None" = None,
    *,
    budget: float | None = None,
    error: float | None = None,
    route: bool = False,
    model: Estimator | SubjectModel | Measure[Any] | None = None,
    min_answers: int | None = None,
    max_answers: int | None = None,
    true_labels: "pd.Series[Any] | None" = None,
    workers: pd.DataFrame | None = None,
    machines: Any = None,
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
    plan = _Plan(aims, route, whole("seed", seed, 0))
    if isinstance(model, SubjectModel | Measure) and (machines is not None or features is not None):
        raise InputError(f"a {type(model).__name__} takes no machines or features")
    if isinstance(model, SubjectModel):
        return _of_subjects(model, data, truth, true_labels, plan)
    if isinstance(model, Measure):
        return _of_measures(model, data, truth, true_labels, plan)
    return _of_classes(
        Consensus() if model is None else check_model(model),
        data,
        truth,
        true_labels,
        workers,
        plan,
        machines,
        features,
    )


class _Run(NamedTuple):
    platform: Platform
    looks: dict[int, Tasks]  # by the answers paid for so far; the last is the end
    status: pd.DataFrame
    summary: Summary
    model: Any
    settings: dict[str, Any]

    def result(self, labels: pd.DataFrame, rows: dict[Any, Any], has_truth: bool) -> Rehearsal:
        full, result = rows.pop(("all", 0)).rename("full_crowd"), rows["campaign", max(self.looks)].rename("campaign")
        table = pd.DataFrame(rows).T.rename_axis(["rule", "setting"]).reset_index()
        return Rehearsal(labels, result, full, table, self.summary, has_truth, self.settings)


class _Plan(NamedTuple):
    aims: dict[str, Any]
    route: bool
    seed: int

    def run(self, template: Any, answers: Coded, gold: Any, workers: Any = None, **guides: Any) -> _Run:
        """The campaign knows the tasks, and their gold and guides, by their codes."""
        aims, platform, looks = dict(self.aims), Platform(answers, self.seed), {}
        if aims["max_answers"] is None:
            aims["max_answers"] = _limit(answers, aims["budget"], aims["min_answers"])
        with TemporaryDirectory() as folder, track("Rehearsing, answers", None) as advance:
            created = Campaign.create(Path(folder, "c.db"), template, true_labels=gold, seed=self.seed, **aims)
            with disposable(created) as campaign:
                if workers is not None:
                    campaign.add(pd.DataFrame(columns=["task", "worker", "label"]), workers=workers)
                before, look = 0, len(answers.tasks) / 2
                for paid in platform.run(campaign, self.route, **guides):
                    advance(paid - before)
                    before = paid
                    if paid >= look:
                        looks[paid], look = _by_code(campaign), paid * LOOKS
                looks[before] = _by_code(campaign)
                status, summary = campaign.status().set_axis(answers.tasks), shuffled_summary(campaign)
                settings = {
                    "model": repr(template),
                    **aims,
                    "route": self.route,
                    "seed": self.seed,
                    "version": __version__,
                }
                return _Run(platform, looks, status, summary, campaign.model, settings)


def _of_classes(
    template: Estimator,
    data: Any,
    truth: Any,
    true_labels: Any,
    workers: Any,
    plan: _Plan,
    machines: Any,
    features: Any,
) -> Rehearsal:
    template = crowd_model(template) if is_fitted(template) else template
    answers = _checked(coded(data.answers if isinstance(data, Export) else data, template.repeats, template.n_jobs))
    gold = None if true_labels is None else align_gold(true_labels, answers.tasks)
    check_classes(template, answers)
    if gold:
        check_given(template, answers.labels, gold.values, true_labels)
    scheme = scheme_for(template, answers.labels, gold and gold.values)
    classes = list(scheme.classes) if template.classes is None else template.classes
    template = clone(template, classes=classes, repeats="all" if template.repeats == "all" else "first")
    scored = np.ones(len(answers.tasks), bool) if gold is None else gold.codes < 0
    actual = _actual(answers, truth, scheme, scored) if truth is not None else None
    if machines is not None:
        machines = by_codes(prediction_rows(machines), answers.tasks, "the machines")
    if features is not None:
        features = by_codes(feature_table(features).rename_axis("task").reset_index(), answers.tasks, "the features")
    run = plan.run(
        template,
        answers,
        gold and pd.Series(gold.values[gold.codes[~scored]], np.flatnonzero(~scored)),
        workers,
        machines=machines,
        features=features,
    )

    votes, probas = _vote_rules(run.platform, scheme), run.looks[max(run.looks)]["probas"]
    if actual is None:
        everything = from_everything(template, answers, true_labels, workers, machines, features)
        targets = [np.where(scored, scheme.decide(end)[0], -2) for end in (everything, votes["all", 0][0])]
    else:
        targets = [actual, actual]
    rows = {("campaign", n): _score(own["probas"], n, targets[0], answers, scheme) for n, own in run.looks.items()}
    rows |= {key: _score(*own, targets[1], answers, scheme) for key, own in votes.items()}
    blank = run.status["label"].isna().to_numpy()
    table = label_table(pd.DataFrame(probas, run.status.index, scheme.classes), None, scheme, blank)
    labels = run.status.assign(label=table["label"]).join(table.drop(columns=["label", "confidence"]))
    found = run.result(labels, rows, truth is not None)
    if truth is not None:
        check_rare_classes(found.result, found.full_crowd, targets[0], scheme.classes, "allow more answers")
    return found


def _of_subjects(model: SubjectModel, data: Any, truth: Any, true_labels: Any, plan: _Plan) -> Rehearsal:
    """The campaign is told the workflow's questions and branches, as a real one is, and nothing of its answers."""
    whole_fit = clone(model).fit(data, true_labels)
    everything, (answers, sheet) = own_judgement(whole_fit), sheet_of(model, data)
    scorer = subject_scorer(whole_fit)
    template = described(model, scorer).set_params(repeats="all" if model.repeats == "all" else "first")
    gold = (
        np.full(len(answers.tasks), None)
        if true_labels is None
        else subject_truth(true_labels, scorer, answers.tasks, "the gold")
    )
    scored = pd.isna(gold)
    marker = None if truth is None else truth_marker(scorer, truth, answers.tasks, len(answers), scored)
    known = {(name, task): value for task in np.flatnonzero(~scored) for name, value in parsed([gold[task]])[0].items()}
    known = {key: NOT_APPLICABLE if value is None else value for key, value in known.items()}
    with warnings.catch_warnings():  # a rare choice comes late, and the whole fit has spoken of one that never does
        warnings.filterwarnings("ignore", "there is a threshold for", CrowdWarning)
        given = pd.Series(known, dtype=object)
        given.attrs["declared"] = {choice for value in known.values() for choice in as_list(value)}  # by the whole fit
        run = plan.run(template, answers, given if known else None)

    platform = run.platform
    votes = vote_rules(scorer, reordered(sheet, answers, platform.order), settings_up_to(answers.sizes.max()))
    ours, theirs = (
        marker or Marker(scorer, np.where(scored, end, np.array(None)), len(answers))
        for end in (everything.judgement.label, votes["all", 0][0])
    )
    rows = {("campaign", paid): ours(own["label"], paid) for paid, own in run.looks.items()}
    rows |= {key: theirs(*own) for key, own in votes.items()}
    bought, final = Sheet.of(answers.select(platform.given)), scorer_for(run.model)
    verdicts = parsed(label or "{}" for label in gold)
    judged = Judged(final, answers.tasks, bought, Examiner(final, bought, verdicts)(*bought.spans, True))
    surveys = [name for name in (data.surveys if isinstance(data, Export) else ()) if name in scorer.required]
    table = judged.survey(surveys[0]) if surveys and isinstance(model, Workflow) else table_of(model, judged)
    found = run.result(table.join(run.status[["answers_used", "status"]]), rows, truth is not None)
    if marker:
        marker.check_rare(found.result, found.full_crowd, "allow more answers, or give them a stricter threshold")
    return found


def _of_measures(model: Measure[Any], data: Any, truth: Any, true_labels: Any, plan: _Plan) -> Rehearsal:
    """Its rivals are the same model, fitted to the first so many answers of every task."""
    template = clone(model, repeats="all" if model.repeats == "all" else "first")
    blank = assessor_of(template)
    answers = _checked(coded(blank.rows(data), model.repeats, model.n_jobs))
    gold = {} if true_labels is None else blank.known(true_labels, "the gold")
    marker = MeasureMarker(blank, answers, truth, gold)
    by_code = {code: orjson.loads(gold[task]) for code, task in enumerate(words(answers.tasks)) if task in gold}
    run = plan.run(template, answers, by_code or None)
    rows = {("campaign", paid): marker(own["label"], paid) for paid, own in run.looks.items()}
    step = np.argsort(run.platform.order) - answers.indptr[run.platform.task]
    for n in settings_up_to(answers.sizes.max()):
        rows["fixed", n] = marker(from_answers(blank, answers.select(step < n), gold)[1], int((step < n).sum()))
    return run.result(run.status, rows | {("all", 0): marker(marker.everything, len(answers))}, truth is not None)


def _checked(answers: Coded) -> Coded:
    if not len(answers):
        raise InputError("there are no answers to rehearse: no row has a task, a worker and a label")
    return answers


def _limit(answers: Coded, budget: Any, least: Any) -> int:
    usual = int(np.quantile(answers.sizes[answers.sizes > 0], USUAL_LIMIT, method="higher"))
    asked = [value for value in (budget, least) if isinstance(value, numbers.Real) and np.isfinite(float(value))]
    return max([usual, *(math.ceil(float(value)) for value in asked)])


def _actual(answers: Coded, truth: Any, scheme: Scheme, scored: Flags) -> Codes:
    """By task: its class, -1 for one that no answer names, or -2 if it is not scored."""
    known = align_gold(truth, answers.tasks, "the truth", quiet=True)
    lookup = locate_label(known.values, scheme.classes)
    if (lookup < 0).all():
        scheme.class_codes(known.values, "the truth")
    if not (scored := scored & (known.codes >= 0)).any():
        raise InputError("no task has truth that is not also gold, so nothing can be scored")
    return np.where(scored, np.append(lookup, -2)[known.codes], -2).astype(np.int32)


def _by_code(campaign: Campaign) -> Tasks:
    tasks = tasks_of(campaign)
    return tasks[np.argsort(tasks["task"].astype(np.int64))]


def _vote_rules(platform: Platform, scheme: Scheme) -> dict[tuple[str, int], tuple[Reals, int]]:
    """The votes and the answers paid for, if each task's shuffled answers stop at a count, or at a lead."""
    answers, n_classes = platform.answers, len(scheme.classes)
    named = np.append(scheme.label_class, -1)[scheme.label_codes(answers.labels)][answers.label[platform.order]]
    step, sizes = np.arange(len(answers)) - answers.indptr[platform.task], answers.sizes
    lead = leads(platform.task, named)

    def taking(kept: Any) -> tuple[Reals, int]:
        cells = (platform.task.astype(np.int64) * n_classes + named)[kept & (named >= 0)]
        return np.bincount(cells, minlength=len(sizes) * n_classes).reshape(-1, n_classes).astype(float), int(
            kept.sum()
        )

    settings = settings_up_to(sizes.max())
    rules = {("fixed", n): taking(step < n) for n in settings}
    return rules | {("margin", n): taking(lead < n) for n in settings} | {("all", 0): taking(step >= 0)}


def _score(support: Reals, paid: int, actual: Codes, answers: Coded, scheme: Scheme) -> "pd.Series[float]":
    """A tie among k classes counts 1/k."""
    top = leading(scheme.support(support))
    credit = (top[np.arange(len(top)), np.maximum(actual, 0)] / top.sum(axis=1) * (actual >= 0))[actual > -2]
    sums, sizes = (np.bincount(actual[actual > -2] + 1, values, top.shape[1] + 1)[1:] for values in (credit, None))
    figures = {"answers_used": paid / len(answers.tasks), "share": paid / len(answers), "accuracy": credit.mean()}
    if scheme.rank is not None:
        figures["mean_error"] = grade_error(top, actual, scheme)
    return pd.Series(
        figures | {f"recall_{name}": sums[j] / (sizes[j] or np.nan) for j, name in enumerate(scheme.classes)}
    )
