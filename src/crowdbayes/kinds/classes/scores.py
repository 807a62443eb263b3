"""How good some classes are, against the truth."""

from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed, quoted
from crowdbayes.base.scores import Scores, class_rates, one_each
from crowdbayes.data.books import as_list, book_of, encode, locate_label, text
from crowdbayes.data.gold import align_gold, clean_truth
from crowdbayes.data.numerals import numbers
from crowdbayes.data.scheme import graded
from crowdbayes.kernels.arrays import Reals, normalised
from crowdbayes.kinds.classes.metrics import Evaluation, evaluate, leading, scored


def score_classes(table: pd.DataFrame, truth: "pd.Series[Any]", order: Any = None) -> Scores:
    """table is by task, with label and any confidence, or probabilities, or both. If they differ, label counts."""
    truth = clean_truth(truth, "the truth")
    probas = _probabilities(table, truth)
    if probas is None and "label" not in table:
        raise InputError(f"found no column for the label, or p_<class>, among {listed(table.columns, 12)}")
    has = table["label"].notna() if probas is None else probas.notna().any(axis=1)
    table, probas = one_each(table[has]), None if probas is None else probas[has].fillna(0)
    gold = align_gold(truth, table.index, "the truth", quiet=True)
    if probas is not None:
        tops = leading(probas.to_numpy() if order is None else graded(probas.columns, order).support(probas.to_numpy()))
        named = locate_label(table["label"], probas.columns) if "label" in table else tops.argmax(axis=1)
        if (tops[np.arange(len(tops)), named] & (named >= 0)).all():
            classes, shares, found = (
                probas.columns,
                normalised(tops.astype(float)),
                evaluate(probas, truth, order=order),
            )
            return _with_classes(found, shares, classes, gold, len(truth))
    codes, classes = encode(table["label"])
    if (locate_label(gold.values, classes) < 0).all():
        raise InputError(f"the truth ({listed(gold.values)}) names none of the labels ({listed(classes)})")
    sure, known = _confidence(table), gold.codes >= 0
    if probas is not None:
        sure = np.where(named >= 0, probas.to_numpy()[np.arange(len(named)), named], 0)
    actual = locate_label(gold.values, classes)[gold.codes]
    off = None
    if order is not None:
        ranks = [locate_label(values, as_list(order)) for values in (classes, gold.values)]
        if any((own < 0).any() for own in ranks):
            raise InputError(
                f"order lists {listed(as_list(order))}, but there are {listed(book_of([*classes, *gold.values]))}"
            )
        off = float(np.abs(ranks[0][codes] - ranks[1][gold.codes])[known].mean())
    found = scored(((codes == actual) & (codes >= 0))[known] * 1.0, sure[known], gold.codes[known], mean_error=off)
    return _with_classes(found, codes[:, None] == np.arange(len(classes)), classes, gold, len(truth))


def _probabilities(table: pd.DataFrame, truth: "pd.Series[Any]") -> pd.DataFrame | None:
    """The p_<class> columns; or, with no label, the columns if they are named for the classes."""
    names = {name: text(name)[2:] for name in table if text(name).startswith("p_")}
    if not names and "label" not in table and (locate_label(truth.unique(), table.columns) >= 0).any():
        names = {name: text(name) for name in table if name not in ("worker", "confidence")}
    columns = {new: numbers(table[name], "task").to_numpy() for name, new in names.items()}
    return pd.DataFrame(columns, table.index) if len(columns) > 1 else None


def _confidence(table: pd.DataFrame) -> Reals:
    """NaN throughout, unless every label has one."""
    values = numbers(table["confidence"], "task").to_numpy() if "confidence" in table else np.full(len(table), np.nan)
    if len(bad := np.flatnonzero((values < 0) | (values > 1))):
        raise InputError(
            f"task {quoted(table.index[bad[0]])} has the confidence {values[bad[0]]:g}, which is not from 0 to 1; "
            "correct it, or leave the column out with --column confidence="
        )
    return np.asarray(values if np.isfinite(values).all() else values * np.nan)


def _with_classes(found: Evaluation, shares: Any, classes: pd.Index, gold: Any, n_truth: int) -> Scores:
    """shares is (tasks, classes): each task's label, divided among those that tie."""
    places = locate_label(gold.values, classes)
    names = pd.Index([*classes, *gold.values[places < 0]])
    places[places < 0] = np.arange(len(classes), len(names))
    shares = np.pad(shares[gold.codes >= 0], ((0, 0), (0, len(names) - len(classes))))
    actual = places[gold.codes[gold.codes >= 0]]
    hits = np.bincount(actual, shares[np.arange(len(actual)), actual], len(names))
    rates = class_rates(shares.sum(axis=0), np.bincount(actual, minlength=len(names)), hits, names)
    figures = {str(name): value for name, value in found.scores.dropna().items()}
    return Scores(figures, found.n_tasks, n_truth - found.n_tasks, rates, found)
