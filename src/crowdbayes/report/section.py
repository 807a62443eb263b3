"""What the report says about one fit, of any kind. The kind may add to that, or have a template of its own."""

import warnings
from collections.abc import Callable
from typing import Any

import pandas as pd

from crowdbayes._errors import CrowdWarning, counted
from crowdbayes.base.brief import MOST_ROWS, Brief, trust_in_words
from crowdbayes.base.judge import Judge
from crowdbayes.base.model import Model, answer_kind, clone, judge_of, kind_of
from crowdbayes.base.policy import Policy
from crowdbayes.base.workers import FEWEST, worker_records
from crowdbayes.data.books import locate, words
from crowdbayes.evaluation.raters.agreement import NoPairsError, agreement
from crowdbayes.pictures.embedding import embedded
from crowdbayes.pictures.totals import draw_totals
from crowdbayes.report.saving import saving

MOST_SAID = 8  # of a task's answers
SURE = 0.95
FIGURES = {
    "krippendorff_alpha": "Krippendorff's alpha",
    "fleiss_kappa": "Fleiss' kappa",
    "cohen_kappa": "Cohen's kappa, the mean over pairs",
    "cohen_kappa_quadratic": "The same with quadratic weights",
    "gwet_ac1": "Gwet's AC1",
    "icc": "Intraclass correlation",
    "agreement": "Share of identical answers",
}


def section(brief: Brief, by: Any, random_gold: bool | None, advance: Callable[[int], None]) -> dict[str, Any]:
    model = clone(brief.model).fit(brief.data, true_labels=brief.gold, workers=brief.workers, machines=brief.machines)
    brief, kind, confidence = brief._replace(model=model), kind_of(model), model.confidence_
    found = {
        "name": brief.name,
        "kind": answer_kind(model),
        "model": repr(clone(model, n_jobs=None)),
        "n_tasks": int(confidence.notna().sum()),
        "n_workers": len(model.workers_),
        "sure": float((confidence.dropna() > SURE).mean()),
        "classes": [],
        "dropped": model.dropped_,
        "diagnoses": model.diagnoses_,
    }
    with warnings.catch_warnings(action="ignore", category=CrowdWarning):  # the fit has given them
        found |= {"shown": None} | _shown_by_truth(brief, judge_of(model)) | _worst(model)
    advance(1)
    own = kind.section(brief) if kind.section else {}
    found |= own if "template" in own else _usual(brief) | own
    advance(1)
    if brief.detailed:
        found["totals"] = _totals(model, by, random_gold)
        found["agreement"] = _agreement(brief)
        advance(1)
        found["saving"] = brief.rehearsed and saving(brief, kind.most_rehearsed)
    return found


def _usual(brief: Brief) -> dict[str, Any]:
    model, judge = brief.model, judge_of(brief.model)
    if "confidence" not in (table := model.table_):
        table = pd.DataFrame({"label": model.labels_, "confidence": model.confidence_})
    with warnings.catch_warnings(action="ignore", category=CrowdWarning):  # the fit has given them
        answers = judge.coded(brief.data)
    doubted = table.loc[model.confidence_.dropna().nsmallest(MOST_ROWS).index]
    labels, given = words(answers.labels), []
    for task in locate(doubted.index, answers.tasks).tolist():
        own = answers.order[answers.indptr[task] : answers.indptr[task + 1]][: MOST_SAID * (task >= 0)]
        given.append(", ".join(map(judge.said, labels[answers.label[own]])))
    doubted = doubted.assign(given=given)
    if brief.tasks is not None:
        kept = brief.tasks.reset_index(drop=True).reindex(locate(doubted.index, brief.tasks.index))
        doubted = pd.concat(
            [doubted, kept.set_axis(doubted.index).drop(columns=list(doubted), errors="ignore")], axis=1
        )
    return {
        "template": "report/section.html",
        "n_answers": len(answers),
        "uncertain": doubted.reset_index(),
        "workers": model.workers_.nlargest(MOST_ROWS, "n_answers").reset_index(),
    }


def _shown_by_truth(brief: Brief, judge: Judge) -> dict[str, str]:
    if brief.truth is None:
        return {}
    case = judge.case(brief.data, machines=brief.machines)
    (sides, loss), stops = case.audited(brief.truth), case.stops(Policy.endless(len(judge.sides)))
    if not (
        scored := (sides >= 0) & (locate(case.answers.tasks, judge.taught()[1]) < 0) & ~case.unlabelled(stops)
    ).any():
        return {}
    right, confidence = 1 - loss(stops)[scored], stops.confidence[scored]
    said = (
        f"On {counted(len(right), 'task')} whose truth the fit never saw, the labels were {right.mean():.1%} right, "
        f"where the model expected {confidence.mean():.1%}."
    )
    if (sure := confidence > SURE).any():
        said += (
            f" Of the {counted(int(sure.sum()), 'label')} above {SURE:.0%} sure, {right[sure].mean():.1%} were right."
        )
    return {"shown": said, "verdict": trust_in_words(right.mean(), confidence.mean(), len(right))}


def _worst(model: Model) -> dict[str, Any]:
    """Those with a warning come first."""
    sizes = model.workers_["n_answers"]
    table = worker_records(judge_of(model), sizes.groupby(words(sizes.index).to_numpy()).sum()).dropna(
        subset="accuracy"
    )
    order = table.assign(fine=table["warning"] == "", few=table["n_answers"] < FEWEST).sort_values(
        ["fine", "few", "accuracy"]
    )
    n_warned = int((~order["fine"]).sum())
    return {"worst": order[: min(max(n_warned, 10), MOST_ROWS)].reset_index().to_dict("records"), "n_warned": n_warned}


def _agreement(brief: Brief) -> dict[str, Any] | None:
    """A workflow's is in the sections of its questions."""
    try:
        with warnings.catch_warnings(action="ignore", category=CrowdWarning):  # the fit has given them
            found = None if judge_of(brief.model).has_questions else agreement(brief.data, model=brief.model)
    except NoPairsError:
        return None
    if found is None or found.table.index.nlevels > 1:
        return None
    figures = {FIGURES[name]: row for name, row in found.table.to_dict("index").items() if name in FIGURES}
    return {"figures": figures, "advice": found.advice, "methods": found.methods.split("\n\n")}


def _totals(model: Model, by: Any, random_gold: bool | None) -> dict[str, Any]:
    """Overall, and by any groups."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", CrowdWarning)
        tables = [model.totals(random_gold=random_gold)]
        tables += [] if by is None else [model.totals(by, random_gold=random_gold)]
    return {
        "what": "number of tasks of each class" if tables[0].attrs["unit"] == "tasks" else "totals",
        "note": tables[-1].attrs["note"],
        "pictures": [embedded(draw_totals(table)) for table in tables if len(table) > 1],
        "warnings": list(dict.fromkeys(str(one.message) for one in caught if issubclass(one.category, CrowdWarning))),
        "by_class": tables[0].to_dict("index"),
        "table": tables[0]
        .nlargest(MOST_ROWS, "estimate")[["estimate", "low", "high", "labelled"]]
        .reset_index()
        .rename(columns={"class": "total"}),
    }
