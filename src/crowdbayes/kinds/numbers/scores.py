"""How good some numbers are, against the truth."""

from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed
from crowdbayes.base.scores import Scores, one_each
from crowdbayes.data.numerals import numbers
from crowdbayes.data.values import by_task, valued
from crowdbayes.kernels.segments import owners
from crowdbayes.kinds.numbers.estimator import NumberConsensus


def number_scores(model: NumberConsensus, answers: Any, truth: Any, gold: Any) -> dict[str, Any] | None:
    """On the tasks that have truth and no gold, if there are any: errors by method, and how often intervals cover."""
    table, given = model.table_, valued(answers, model.repeats, model.abstain, model.counts, model.n_jobs)
    true = pd.Series(by_task(truth, table.index, "the truth", quiet=True, counts=model.counts))
    scored = true.notna().to_numpy() & (table["n_answers"] > 0).to_numpy()
    if gold is not None:
        scored = scored & np.isnan(by_task(gold, table.index, "the gold", quiet=True, counts=model.counts))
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


def score_numbers(table: pd.DataFrame, truth: "pd.Series[Any]") -> Scores:
    if "label" not in table:
        raise InputError(f"found no column for the label among {listed(table.columns, 12)}")
    table = one_each(table[table["label"].notna()])
    true = by_task(truth, table.index, "the truth", quiet=True)
    misses = (numbers(table["label"], "task") - true).dropna()
    figures = {"mean_absolute_error": misses.abs().mean(), "median_absolute_error": misses.abs().median()}
    figures |= {"root_mean_squared_error": np.sqrt((misses**2).mean()), "bias": misses.mean()}
    if {"low", "high"} <= set(table.columns):
        inside = (numbers(table["low"], "task") <= true) & (true <= numbers(table["high"], "task"))
        figures["coverage"] = inside[misses.index].mean()
    return Scores(figures, len(misses), len(truth) - len(misses))
