"""The rehearsal of classes. Its rivals label by majority vote."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError
from crowdbayes.base.model import clone, crowd_model, is_fitted
from crowdbayes.base.stage import Project, Rules, Run, Stage, by_codes, checked_answers, cold
from crowdbayes.base.votes import leads, settings_up_to
from crowdbayes.data.answers import Coded, coded
from crowdbayes.data.books import locate_label
from crowdbayes.data.features import feature_table
from crowdbayes.data.free_text import check_classes
from crowdbayes.data.gold import align_gold, check_given
from crowdbayes.data.predictions import prediction_rows, predictions
from crowdbayes.data.scheme import Scheme, scheme_for
from crowdbayes.io.export import Export
from crowdbayes.kernels.arrays import Codes, Flags, Offsets, Reals
from crowdbayes.kernels.segments import owners
from crowdbayes.kinds.classes.estimator import Estimator, solved
from crowdbayes.kinds.classes.label_table import label_table
from crowdbayes.kinds.classes.machines.network import Described, folds_for
from crowdbayes.kinds.classes.metrics import check_rare_classes, grade_error, leading
from crowdbayes.kinds.classes.posing import pose


class ClassStage(Stage):
    def __init__(self, project: Project) -> None:
        self.project, model = project, cast(Estimator, project.model)
        model, data = crowd_model(model) if is_fitted(model) else model, project.data
        answers = coded(data.answers if isinstance(data, Export) else data, model.repeats, model.n_jobs)
        self.answers = checked_answers(answers)
        gold = None if project.gold is None else align_gold(project.gold, answers.tasks)
        check_classes(model, answers)
        if gold:
            check_given(model, answers.labels, gold.values, project.gold)
        self.scheme = scheme_for(model, answers.labels, gold and gold.values)
        self.template: Estimator = cold(
            clone(model, classes=list(self.scheme.classes) if model.classes is None else model.classes)
        )
        self.scored = np.ones(len(answers.tasks), bool) if gold is None else gold.codes < 0
        self.actual = None if project.truth is None else _actual(answers, project.truth, self.scheme, self.scored)
        self.gold = gold and pd.Series(gold.values[gold.codes[~self.scored]], np.flatnonzero(~self.scored))
        self.guides = {"machines": None, "features": None}
        if project.machines is not None:
            self.guides["machines"] = by_codes(prediction_rows(project.machines), answers.tasks, "the machines")
        if project.features is not None:
            table = feature_table(project.features).rename_axis("task").reset_index()
            self.guides["features"] = by_codes(table, answers.tasks, "the features")

    def scores(self, run: Run) -> Rules:
        answers, scheme = self.answers, self.scheme
        votes, ours, theirs = _vote_rules(answers, run.order, scheme), self.actual, self.actual
        everything = _from_everything(self.template, answers, self.project.gold, self.project.workers, **self.guides)
        if ours is None or theirs is None:
            ours, theirs = (
                np.where(self.scored, scheme.decide(end)[0], -2) for end in (everything, votes["all", 0][0])
            )
        rows: Rules = {("campaign", n): _score(own["probas"], n, ours, answers, scheme) for n, own in run.looks.items()}
        rows["model", 0] = _score(everything, len(answers), ours, answers, scheme)
        return rows | {key: _score(*own, theirs, answers, scheme) for key, own in votes.items()}

    def labels(self, run: Run) -> pd.DataFrame:
        probas = pd.DataFrame(run.looks[max(run.looks)]["probas"], run.status.index, self.scheme.classes)
        table = label_table(probas, None, self.scheme, run.status["label"].isna().to_numpy())
        return run.status.assign(label=table["label"]).join(table.drop(columns=["label", "confidence"]))

    def check(self, result: "pd.Series[float]", full_crowd: "pd.Series[float]") -> None:
        assert self.actual is not None
        check_rare_classes(result, full_crowd, self.actual, self.scheme.classes, "allow more answers")


def _from_everything(
    template: Estimator, answers: Coded, gold: Any, workers: Any, machines: Any, features: Any
) -> Reals:
    """The probabilities of a campaign that had bought every answer. The last two have the tasks' codes."""
    problem = pose(template, answers, gold, workers)
    if machines is not None:
        problem = replace(
            problem, machines=predictions(machines, problem.scheme).among(pd.RangeIndex(len(answers.tasks)))
        )
    if features is not None:
        codes, values = features["task"].to_numpy(np.int32), features.drop(columns="task").to_numpy(np.float32)
        problem = replace(problem, described=Described(codes, values, folds_for(map(str, codes))))
    return solved(clone(template), problem).probas


def _actual(answers: Coded, truth: Any, scheme: Scheme, scored: Flags) -> Codes:
    """By task: its class, -1 for one that no answer names, or -2 if it is not scored."""
    known = align_gold(truth, answers.tasks, "the truth", quiet=True)
    lookup = locate_label(known.values, scheme.classes)
    if (lookup < 0).all():
        scheme.class_codes(known.values, "the truth")
    if not (scored := scored & (known.codes >= 0)).any():
        raise InputError("no task has truth that is not also gold, so nothing can be scored")
    return np.where(scored, np.append(lookup, -2)[known.codes], -2).astype(np.int32)


def _vote_rules(answers: Coded, order: Offsets, scheme: Scheme) -> dict[tuple[str, int], tuple[Reals, int]]:
    """The votes and the answers paid for, if each task's shuffled answers stop at a count, or at a lead."""
    task, n_classes = owners(answers.indptr), len(scheme.classes)
    named = np.append(scheme.label_class, -1)[scheme.label_codes(answers.labels)][answers.label[order]]
    step, sizes = np.arange(len(answers)) - answers.indptr[task], answers.sizes
    lead = leads(task, named)

    def taking(kept: Any) -> tuple[Reals, int]:
        cells = (task.astype(np.int64) * n_classes + named)[kept & (named >= 0)]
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
