"""What the report says about numbers, and about marks."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import CrowdWarning, figure_of
from crowdbayes.data.answers import coded
from crowdbayes.data.books import locate
from crowdbayes.data.marks import checked_marks
from crowdbayes.evaluation.measures import number_scores, object_scores
from crowdbayes.models.base import clone
from crowdbayes.models.kinds import assessor_of
from crowdbayes.models.marks.estimator import MarkConsensus
from crowdbayes.models.measures import Measure
from crowdbayes.models.numbers.estimator import NumberConsensus
from crowdbayes.report.drawings import draw_marks
from crowdbayes.report.sections import MOST_ROWS, embedded, rehearsed
from crowdbayes.report.style import COLOURS, GREY, figure

MOST_DRAWN = 4  # images
MOST_REHEARSED = 8_000  # rows; a larger project is rehearsed on a sample of its tasks


def number_section(name: str, rows: Any, template: NumberConsensus, gold: Any, truth: Any) -> dict[str, Any]:
    model = clone(template).fit(rows, gold)
    table, workers = model.table_.dropna(), model.workers_
    with figure(9.5, 3.2) as picture:
        left, right = picture.subplots(1, 2)
        some = table.sort_values("label").iloc[:: 1 + len(table) // 150]
        left.vlines(range(len(some)), some["low"], some["high"], color=COLOURS[5], linewidth=1)
        left.plot(some["label"].to_numpy(), ".", markersize=3)
        left.set(title="Labels in order, with their 90% intervals", xticks=[], xlabel="tasks")
        if model.scale_ == "logarithmic" and some["label"].max() > 0:
            left.set_yscale("symlog", linthresh=some["label"][some["label"] > 0].min())
        _workers(right, workers, "bias", "scatter")
        if workers["scatter"].max() > 30 * workers["scatter"].min() > 0:
            right.set_yscale("log")
        right.axvline(0, color=GREY, linewidth=1, linestyle="--")
    with warnings.catch_warnings(action="ignore", category=CrowdWarning):
        scores = None if truth is None else number_scores(model, rows, truth, gold)
    doubted = table.nsmallest(MOST_ROWS, "confidence")
    given = assessor_of(model).rows(rows).dropna(subset="label")
    said = given["label"].groupby(locate(pd.Index(given["task"]), doubted.index)).head(8)
    said = said.groupby(locate(pd.Index(given["task"][said.index]), doubted.index)).agg(", ".join)
    return _common(name, model, rows, gold, truth) | {
        "kind": "counts" if model.counts else "numbers",
        "about": f"Errors have one size on a {model.scale_} scale. A label counts as right within the tolerance, "
        f"which is {figure_of(model.tolerance_)} for a task of the median value, {figure_of(table['label'].median())}.",
        "picture": embedded(picture),
        "uncertain": doubted.assign(given=said.reindex(range(len(doubted))).to_numpy()).reset_index(),
        "scores": scores,
    }


def mark_section(marks: Any, template: MarkConsensus, truth: Any) -> dict[str, Any]:
    marks = checked_marks(marks)
    model = clone(template).fit(marks)
    table, objects = model.table_, model.objects_
    real, doubted = objects[objects["confidence"] > 0.5], table.nsmallest(MOST_ROWS, "confidence")
    with figure(9.5, 3.2) as picture:
        left, right = picture.subplots(1, 2)
        left.hist(objects["confidence"], np.linspace(0, 1, 21))
        left.set(title="Candidates by their chance of being real", xlabel="confidence", ylabel="candidates")
        _workers(right, model.workers_, "miss_rate", "false_marks")
    drawn = doubted.index[doubted.index.isin(objects["task"])][:MOST_DRAWN]
    with figure(9.5, 4.2 * -(-len(drawn) // 2) + 0.4) as gallery:
        keys: dict[str, Any] = {}
        for at, task in enumerate(drawn, 1):
            axes = gallery.add_subplot(-(-len(drawn) // 2), 2, at)
            keys |= {key.get_label(): key for key in draw_marks(axes, model, objects, marks, task)}
        gallery.legend(list(keys.values()), list(keys), loc="outside upper center", ncols=5)
    expected = table["expected_objects"].sum()
    labels = ", ".join(f"{name} {n:,}" for name, n in real["label"].value_counts()[:12].items())
    return _common("", model, marks, None, truth) | {
        "kind": model.shape_,
        "about": f"{len(real):,} objects are above 0.5{f' ({labels})' * ('label_confidence' in objects)}. "
        f"With doubtful ones in part, and those that all missed, about {expected:,.0f} are expected.",
        "picture": embedded(picture),
        "gallery": embedded(gallery) if len(drawn) else None,
        "uncertain": doubted.reset_index(),
        "found": None if truth is None else object_scores(model, truth),
    }


def _workers(axes: Any, workers: pd.DataFrame, x: str, y: str) -> None:
    sizes = 6 + 90 * workers["n_answers"] / workers["n_answers"].max()
    axes.scatter(workers[x], workers[y], sizes, COLOURS[2], alpha=0.55, linewidths=0)
    axes.set(title="Workers, with an area for their answers", xlabel=x.replace("_", " "), ylabel=y.replace("_", " "))


def _common(name: str, model: Any, rows: Any, gold: Any, truth: Any) -> dict[str, Any]:
    table, workers = model.table_, model.workers_
    return {
        "is_measure": True,
        "name": name,
        "model": repr(clone(model, n_jobs=None)),
        "n_tasks": len(table),
        "n_answers": int(table["n_answers"].sum()),
        "n_workers": len(workers),
        "sure": float((table["confidence"] > 0.95).mean()),
        "classes": [],
        "dropped": model.dropped_,
        "diagnoses": model.diagnoses_,
        "workers": workers.nlargest(MOST_ROWS, "n_answers").round({"false_marks": 2}).reset_index(),
        "saving": _saving(model, rows, gold, truth),
    }


def _saving(model: Measure[Any], rows: Any, gold: Any, truth: Any) -> dict[str, Any]:
    with warnings.catch_warnings(action="ignore", category=CrowdWarning):
        answers = coded(assessor_of(model).rows(rows), model.repeats, model.n_jobs)
        return rehearsed(answers, clone(model), gold, truth, None, MOST_REHEARSED / len(rows))
