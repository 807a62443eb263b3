"""The table of labels that the commands write."""

from typing import Any

import numpy as np
import pandas as pd

from crowdbayes.base.per_question import UNANSWERED
from crowdbayes.base.policy import blanked
from crowdbayes.data.answers import Coded
from crowdbayes.data.scheme import Scheme
from crowdbayes.kernels.arrays import Flags, Offsets, Reals, highest
from crowdbayes.kernels.segments import sum_rows
from crowdbayes.kernels.sequential import decide

SETTLED = 0.8  # the probability from which a model has settled a tied vote


def label_table(
    probas: pd.DataFrame,
    n_answers: Any = None,
    scheme: Scheme | None = None,
    blank: Flags | None = None,
    split: Offsets | None = None,
) -> pd.DataFrame:
    """blank marks the tasks that have no label, and split lists those of `split_votes`."""
    values, blank = probas.to_numpy(), unanswered(probas) if blank is None else blank
    best, n_tied = scheme.decide(values) if scheme else decide(values)
    if split is not None:
        n_tied[split] += 1
    shown = scheme.shown if scheme and scheme.rank is not None else slice(None)
    values = np.where(blank[:, None], np.nan, values) if blank.any() else values
    columns = {"label": blanked(probas.columns.take(best), blank), "confidence": values[np.arange(len(values)), best]}
    columns |= {} if n_answers is None else {"n_answers": n_answers}
    first = pd.DataFrame(columns | {"tie": (n_tied > 1) & ~blank}, probas.index, copy=False)
    # In one block: pandas warns whoever adds a column to a table of more than a hundred.
    chances = pd.DataFrame(values[:, shown], probas.index, [f"p_{name}" for name in probas.columns[shown]], copy=False)
    return pd.concat([first, chances], axis=1)


def split_votes(scheme: Scheme, answers: Coded, probas: Reals) -> Offsets:
    """The tasks whose votes tie, and which the model has not settled."""
    pointing = np.vstack([scheme.pointing, np.zeros(len(scheme.classes))])[scheme.label_codes(answers.labels)]
    n_tied = scheme.decide(sum_rows(answers.indptr, answers.label, pointing, 1))[1]
    tasks = np.flatnonzero((n_tied > 1) & (answers.sizes > 1))
    return np.asarray(tasks[highest(probas[tasks]) < SETTLED])


def unanswered(probas: pd.DataFrame) -> Flags:
    tasks = probas.attrs.get(UNANSWERED)
    return np.asarray(probas.index.isin(tasks)) if tasks else np.zeros(len(probas), bool)


def unlabelled(probas: Reals, n_answers: Any, prior: Reals) -> Flags:
    """The tasks of which nothing is known: no answer, and no gold, machine or prior of their own either."""
    blank = np.asarray(n_answers == 0)
    blank[blank] = np.isclose(probas[blank], prior, rtol=1e-7, atol=0).all(axis=1)
    return blank
