"""What the report says about one question. Each part is cut to a length that a person can read."""

import warnings
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd

from crowdbayes._errors import CrowdWarning, InputError
from crowdbayes.base.brief import MOST_ROWS, Brief, trust_in_words
from crowdbayes.base.model import judge_of
from crowdbayes.data.answers import Coded
from crowdbayes.data.attributes import MISSING, align_attributes
from crowdbayes.data.books import as_list, locate
from crowdbayes.data.gold import align_gold, held_out
from crowdbayes.kernels.arrays import normalised
from crowdbayes.kinds.classes.estimator import Estimator, confusion_of, fit_of, with_classes
from crowdbayes.kinds.classes.majority import MajorityVote
from crowdbayes.kinds.classes.metrics import evaluate
from crowdbayes.kinds.classes.plots import draw_reliability
from crowdbayes.pictures.embedding import embedded
from crowdbayes.pictures.style import COLOURS, figure

MOST_MATRICES, MOST_CLASSES, MOST_GROUPS = 8, 12, 12

LEAST_GOLD, FOLDS = 10, 3


@dataclass(frozen=True)
class Question:
    answers: Coded
    model: Estimator  # fitted
    gold: "pd.Series[Any] | None"
    truth: "pd.Series[Any] | None"
    workers: pd.DataFrame | None
    tasks: pd.DataFrame | None
    machines: Any


def section(brief: Brief) -> dict[str, Any]:
    model = cast(Estimator, brief.model)
    answers = judge_of(model).coded(brief.data).with_tasks(fit_of(model).tasks)
    question = Question(answers, model, brief.gold, brief.truth, brief.workers, brief.tasks, brief.machines)
    return _overview(question) | (_details(question) if brief.detailed else {"workers": None})


def _overview(question: Question) -> dict[str, Any]:
    model, labelled = question.model, ~fit_of(question.model).blank
    probas, labels = model.probas_[labelled], model.labels_[labelled]
    confidence = probas.max(axis=1)
    codes = model.classes_.get_indexer(pd.Index(labels))
    totals = {
        "name": model.classes_,
        "n": np.bincount(codes, minlength=len(model.classes_)),
        "expected": probas.sum().to_numpy(),
        "sure": np.bincount(codes[confidence > 0.95], minlength=len(model.classes_)),
    }
    scheme, classes = fit_of(model).scorer.scheme, pd.DataFrame(totals)
    graded = scheme.rank is not None
    classes = classes.iloc[scheme.shown] if graded else classes.sort_values("n", ascending=False, kind="stable")
    return {
        "template": "kinds/classes/section.html",
        "n_answers": len(question.answers),
        "n_tasks": len(labels),
        "n_workers": len(question.answers.workers),
        "sure": float((confidence > 0.95).mean()),
        "n_classes": len(classes),
        "graded": graded,
        "classes": classes.head(2 * MOST_ROWS).to_dict("records"),
        "uncertain": _uncertain(question, model.probas_),
    }


def _details(question: Question) -> dict[str, Any]:
    everyone = question.model.workers_
    records, machines = everyone.iloc[: (n := len(question.answers.workers))], everyone.iloc[n:]
    with warnings.catch_warnings(action="ignore", category=CrowdWarning):
        calibration = _calibration(question)
    return {
        "workers": _workers(question, records),
        "machines": machines.reset_index().to_dict("records"),
        "attributes": _attributes(question, records),
        "calibration": calibration,
    }


def _uncertain(question: Question, probas: pd.DataFrame) -> list[dict[str, Any]]:
    answers, rows = question.answers, []
    chosen = np.argsort(probas.to_numpy().max(axis=1), kind="stable")
    chosen = chosen[~fit_of(question.model).blank[chosen]][:MOST_ROWS]
    kept = question.tasks
    places = np.full(len(chosen), -1) if kept is None else locate(answers.tasks[chosen], kept.index)
    for task, place in zip(chosen.tolist(), places, strict=True):
        given = answers.labels[answers.label[answers.indptr[task] : answers.indptr[task + 1]]].value_counts()
        rows.append(
            {
                "task": answers.tasks[task],
                "fields": [] if kept is None or place < 0 else kept.iloc[place].dropna().tolist(),
                "best": list(probas.iloc[task].nlargest(2).items()),
                "given": list(given[given > 0].head(4).items()),
            }
        )
    return rows


def _workers(question: Question, records: pd.DataFrame) -> dict[str, Any]:
    model, table = question.model, records.reset_index().assign(code=np.arange(len(records)))
    table["copy_group"] = table["copy_group"].fillna(0) if "copy_group" in table else 0
    lists = {"Most active": table.nlargest(MOST_ROWS, "n_answers")}
    if table["copy_group"].any():
        lists["Accounts that count as one"] = table.query("copy_group > 0").nsmallest(MOST_ROWS, "copy_group")
    if len(table) > MOST_ROWS:
        lists["Least accurate, judged by the top of their interval"] = table.nsmallest(MOST_ROWS, "accuracy_high")
    fit = fit_of(model)
    scheme = fit.scorer.scheme
    classes = np.sort(np.argsort(-model.priors_.to_numpy(), kind="stable")[:MOST_CLASSES])
    labels = np.flatnonzero(np.isin(scheme.label_class, [*classes, -1]))[: 2 * MOST_CLASSES]
    if scheme.rank is not None:
        classes = classes[np.argsort(scheme.rank[classes])]
        labels = labels[np.argsort(np.append(scheme.rank, len(scheme.rank))[scheme.label_class[labels]], kind="stable")]
    half = MOST_MATRICES // 2
    shown = pd.concat([table.nlargest(half, "n_answers"), table.nsmallest(half, "accuracy_high")])
    matrices = {"The whole crowd": normalised(fit.counts.sum(axis=0), axis=0)}
    confusion = confusion_of(model, shown["code"].to_numpy())
    matrices |= {f"Worker {name}": own for name, own in zip(shown["worker"], confusion, strict=True)}
    with figure(9.5, 2.8) as picture:
        left, right = picture.subplots(1, 2)
        left.hist(records["accuracy"], np.linspace(0, 1, 41), color=COLOURS[0])
        left.set(title="Workers by estimated accuracy", xlabel="accuracy", ylabel="workers")
        right.hist(records["accuracy"], np.linspace(0, 1, 41), weights=records["n_answers"], color=COLOURS[2])
        right.set(title="Answers by their author's accuracy", xlabel="accuracy", ylabel="answers")
    spam = records[records["spammer"]] if "spammer" in records else None
    return {
        "picture": embedded(picture),
        "spam": None if spam is None else (len(spam), spam["n_answers"].sum() / records["n_answers"].sum()),
        "lists": {title: rows.to_dict("records") for title, rows in lists.items()},
        "labels": scheme.labels[labels],
        "cut": len(classes) < len(scheme.classes),
        "matrices": {
            title: list(zip(scheme.classes[classes], m[labels][:, classes].T, strict=True))
            for title, m in matrices.items()
        },
    }


def _attributes(question: Question, records: pd.DataFrame) -> dict[str, list[dict[str, Any]]]:
    """Each group's share of right votes, with an interval that takes the worker as the unit."""
    if question.workers is None:
        return {}
    fit, by = fit_of(question.model), as_list(getattr(question.model, "by", None))
    by = by or [name for name in question.workers.columns if name != "worker"][:6]
    votes = fit.given @ (fit.scorer.scheme.label_class >= 0)
    tally = pd.DataFrame({"right": fit.hits, "votes": votes})
    result = {}
    for name, values in align_attributes(question.workers, by, fit.scorer.workers)[0].reset_index(drop=True).items():
        numbers = pd.to_numeric(values, errors="coerce")
        if numbers.nunique() > MOST_GROUPS:
            bands = pd.qcut(numbers, 5, duplicates="drop", precision=2).cat.rename_categories(
                lambda band: f"{band.left:g} to {band.right:g}"
            )
            groups = bands.cat.add_categories("(missing)").fillna("(missing)")
        else:
            common = values.isin(values.value_counts().index[:MOST_GROUPS])
            groups = values.where(common, "(others)").replace(MISSING, "(missing)")
        rows = []
        for group, members in tally[votes > 0].groupby(groups[votes > 0], observed=True):
            total, n = members["votes"].sum(), len(members)
            accuracy = members["right"].sum() / total
            spread = ((members["right"] - accuracy * members["votes"]) ** 2).sum() * n / max(n - 1, 1)
            error = 1.96 * np.sqrt(max(spread, total * accuracy * (1 - accuracy), 1)) / total
            ends = {"accuracy_low": max(accuracy - error, 0), "accuracy_high": min(accuracy + error, 1)}
            rows.append({"group": group, "n_workers": n, "n_answers": round(total), "accuracy": accuracy, **ends})
        if len(rows) > 1:
            result[str(name)] = rows
    return result


def _calibration(question: Question) -> dict[str, Any] | None:
    """Against truth that the fit never saw, or else against gold, each part judged by a fit without it."""
    model, answers, truth = question.model, question.answers, question.truth
    gold = None if question.gold is None else align_gold(question.gold, answers.tasks, quiet=True)
    known = np.zeros(0, int) if gold is None else np.flatnonzero(gold.codes >= 0)
    probas = model.probas_.drop(answers.tasks[known])
    cross_fitted = truth is None or (locate(truth.index, probas.index) < 0).all()
    if cross_fitted:
        if gold is None or len(known) < LEAST_GOLD:
            return None
        truth, parts = pd.Series(gold.values[gold.codes[known]], answers.tasks[known]), []
        for hidden, rest in held_out(gold.codes, FOLDS):
            try:
                other = with_classes(model, model.classes_)
                other.fit(
                    answers, true_labels=truth[rest[known] >= 0], workers=question.workers, machines=question.machines
                )
                parts.append(other.probas_.iloc[hidden])
            except InputError:  # a model that needs gold of every class, and a class that has one task
                return None
        probas = pd.concat(parts)
    assert truth is not None
    votes = MajorityVote(classes=list(model.classes_), abstain=model.abstain, label_classes=model.label_classes)
    sides = probas, votes.fit(answers).probas_.loc[probas.index]
    ours, theirs = (evaluate(side, truth, order=getattr(model, "order", None)) for side in sides)
    bins = ours.reliability[ours.reliability["n_tasks"] > 0]
    verdict = trust_in_words(ours.accuracy, np.average(bins["confidence"], weights=bins["n_tasks"]), ours.n_tasks)
    return {
        "verdict": verdict,
        "ours": ours,
        "majority": theirs,
        "cross_fitted": cross_fitted,
        "picture": embedded(draw_reliability(ours)),
    }
