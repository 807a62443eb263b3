"""How good some objects are, against the truth."""

from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed
from crowdbayes.base.measure import outcome_of
from crowdbayes.base.scores import Scores
from crowdbayes.data.books import encode, extended, locate
from crowdbayes.data.gold import check_known
from crowdbayes.data.marks import marked
from crowdbayes.data.numerals import numbers
from crowdbayes.kinds.marks.comparison import paired
from crowdbayes.kinds.marks.estimator import MarkConsensus


def object_scores(
    model: MarkConsensus, truth: pd.DataFrame, within: float | None = None, gold: Any = None
) -> dict[str, Any] | None:
    """Of the objects above 0.5, pooled over any images that have truth and no gold. Points match within a distance."""
    scorer = outcome_of(model).scorer
    truth = truth if gold is None else truth[locate(pd.Index(truth["task"]), pd.Index(gold["task"].unique())) < 0]
    radius = scorer.radius if within is None else within
    return _matched(model.objects_, model.table_.index, truth, scorer.shape, radius) if len(truth) else None


def score_objects(table: pd.DataFrame, truth: pd.DataFrame, shape: str, within: float | None) -> Scores:
    """Of a table of objects by task. An image of the truth that it does not name counts as one with none found."""
    if shape == "points" and within is None:
        raise InputError("points need --within: how near one must be to a true one")
    if absent := [name for name in ("x", "y", *["width", "height"] * (shape == "boxes")) if name not in table]:
        raise InputError(f"found no column {listed(absent)} among {listed(table.columns, 12)}")
    names = table.columns.intersection(["x", "y", "width", "height", "confidence"])
    objects = pd.DataFrame({"confidence": 1.0} | {name: numbers(table[name], "task").to_numpy() for name in names})
    named, true = (encode(ids)[1] for ids in (table.index, truth["task"]))
    check_known(true, locate(true, named), named, "the truth", quiet=True)
    tasks = extended(named, true)[1]
    objects = objects.assign(task=table.index).iloc[np.argsort(locate(table.index, tasks), kind="stable")]
    found = _matched(objects.dropna(subset="x"), tasks, truth, shape, within or 0.0)
    return Scores({name: found[name] for name in ("precision", "recall", "f1")}, found["n_tasks"], 0)


def _matched(objects: pd.DataFrame, tasks: pd.Index, truth: pd.DataFrame, shape: Any, radius: float) -> dict[str, Any]:
    """objects are in the order of tasks."""
    known = marked(truth.drop(columns=["answer_id", "time"], errors="ignore").assign(worker=0), shape)
    if ((places := locate(known.tasks, tasks)) < 0).all():
        raise InputError(f"no task of the truth ({listed(known.tasks, 3)}) is among the marks' ({listed(tasks, 3)})")
    true, firsts = np.zeros((len(known.places), 4)), known.starts[known.indptr]
    true[:, :2], true[:, 2:] = known.places[:, :2], known.places[:, -2:] - known.places[:, :2]
    objects = objects.query("confidence > 0.5")
    found = objects.reindex(columns=["x", "y", "width", "height"], fill_value=0).to_numpy(float)
    starts = np.searchsorted(locate(pd.Index(objects["task"]), tasks), np.arange(len(tasks) + 1))
    n_found = n_true = n_right = 0
    for at in np.flatnonzero(places >= 0):
        ours, theirs = found[starts[places[at]] : starts[places[at] + 1]], true[firsts[at] : firsts[at + 1]]
        n_found, n_true = n_found + len(ours), n_true + len(theirs)
        n_right += int(paired(ours, theirs, known.boxes, radius).sum())
    rule = "an overlap of half" if known.boxes else f"a distance of {radius:.3g}"
    shares = {"precision": n_right / max(n_found, 1), "recall": n_right / max(n_true, 1)}
    return {"n_tasks": int((places >= 0).sum()), "rule": rule, **shares, "f1": 2 * n_right / max(n_found + n_true, 1)}
