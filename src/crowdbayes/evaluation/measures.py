"""How good some numbers or objects are, against the truth."""

from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed
from crowdbayes.data.books import locate
from crowdbayes.data.marks import marked
from crowdbayes.data.values import by_task, valued
from crowdbayes.kernels.segments import owners
from crowdbayes.models.marks.comparison import paired
from crowdbayes.models.marks.estimator import MarkConsensus
from crowdbayes.models.measures import outcome_of
from crowdbayes.models.numbers.estimator import NumberConsensus


def number_scores(model: NumberConsensus, answers: Any, truth: Any, gold: Any) -> dict[str, Any] | None:
    """On the tasks that have truth and no gold, if there are any: errors by method, and how often intervals cover."""
    table, given = model.table_, valued(answers, model.repeats, model.abstain, model.counts, model.n_jobs)
    true = pd.Series(by_task(truth, table.index, "the truth", quiet=True))
    scored = true.notna().to_numpy() & (table["n_answers"] > 0).to_numpy()
    if gold is not None:
        scored = scored & np.isnan(by_task(gold, table.index, "the gold", quiet=True))
    if not scored.any():
        return None
    table, values = table.reset_index(drop=True), pd.Series(given.value).groupby(owners(given.answers.indptr))
    labels = pd.DataFrame({"this model": table["label"], "mean": values.mean(), "median": values.median()})
    misses = labels.sub(true, axis=0)[scored]
    errors = {
        "mean absolute error": misses.abs().mean(),
        "median absolute error": misses.abs().median(),
        "bias": misses.mean(),
    }
    coverage = float(((table["low"] <= true) & (true <= table["high"]))[scored].mean())
    return {"n_tasks": int(scored.sum()), "errors": pd.DataFrame(errors).T, "coverage": coverage}


def object_scores(model: MarkConsensus, truth: pd.DataFrame, within: float | None = None) -> dict[str, Any]:
    """Of the objects above 0.5, pooled over the images that the truth names. Points match within a distance."""
    scorer, tasks = outcome_of(model).scorer, model.table_.index
    known = marked(truth.drop(columns="answer_id", errors="ignore").assign(worker=0), scorer.shape)
    if ((places := locate(known.tasks, tasks)) < 0).all():
        raise InputError(f"no task of the truth ({listed(known.tasks, 3)}) is among the marks' ({listed(tasks, 3)})")
    true, firsts = np.zeros((len(known.places), 4)), known.starts[known.indptr]
    true[:, :2], true[:, 2:] = known.places[:, :2], known.places[:, -2:] - known.places[:, :2]
    objects, radius = model.objects_.query("confidence > 0.5"), scorer.radius if within is None else within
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
