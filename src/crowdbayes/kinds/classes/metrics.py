"""How good some probabilities are."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, RareClassWarning, listed, quoted, warn
from crowdbayes.data.books import Names, locate_label
from crowdbayes.data.gold import align_gold
from crowdbayes.data.priors import probabilities
from crowdbayes.data.scheme import Scheme, graded
from crowdbayes.kernels.arrays import Codes, Flags, Reals, normalised
from crowdbayes.kernels.sequential import decide

BINS = 10
RECALL_LOSS = 0.05  # beyond this, a rare class pays for the saving
LEAST_PROBABILITY = 1e-15  # so that one certain mistake does not make the log loss infinite


@dataclass(frozen=True)
class Evaluation:
    """Scores over the tasks that have both probabilities and truth. A tie among k classes counts 1/k.

    Attributes:
        balanced_accuracy: The mean of the classes' recalls.
        brier: The squared error, summed over classes.
        calibration_error: The mean gap between confidence and accuracy, over ten equal-width bins of confidence.
        reliability: Those bins: n_tasks, confidence and accuracy.
        mean_error: Among grades, by how many the label is off on average. Otherwise None.
    """

    n_tasks: int
    accuracy: float
    balanced_accuracy: float
    log_loss: float
    brier: float
    calibration_error: float
    reliability: pd.DataFrame
    mean_error: float | None = None

    @property
    def scores(self) -> "pd.Series[float]":
        return pd.Series({name: value for name, value in vars(self).items() if isinstance(value, float)})

    def __repr__(self) -> str:
        return f"Evaluation({self.n_tasks:,} tasks: {', '.join(f'{name} {x:.4f}' for name, x in self.scores.items())})"


def evaluate(probas: pd.DataFrame, truth: "pd.Series[Any]", *, order: Names = None) -> Evaluation:
    """Scores probabilities (task × class) against true classes (by task).

    Args:
        order: The classes from lowest to highest, if they are grades. A task's label is then its median grade.
    """
    values = probabilities(probas, getattr(probas, "columns", pd.Index([])), "probas")
    gold = align_gold(truth, probas.index, "the truth", quiet=True)
    lookup = locate_label(gold.values, probas.columns)
    if (lookup < 0).all():
        raise InputError(
            f"the truth ({listed(gold.values) or 'empty'}) names none of the classes ({listed(probas.columns)})"
        )
    if (lookup < 0).any():
        warn(f"the truth has the class {listed(gold.values[lookup < 0])}, which is never predicted; it counts as wrong")
    known = gold.codes >= 0
    values, actual = values[known], lookup[gold.codes[known]]
    given = np.where(actual >= 0, values[np.arange(len(values)), actual], 0)
    right, confidence, mean_error = credit(values, actual), values.max(axis=1), None
    if order is not None:
        scheme = graded(probas.columns, order)
        support = scheme.support(values)
        shares = normalised(leading(support).astype(float))
        right, confidence = credit(support, actual), (shares * values).sum(axis=1)
        mean_error = grade_error(shares, actual, scheme)
    log_loss = float(-np.log(np.maximum(given, LEAST_PROBABILITY)).mean())
    brier = float(((values**2).sum(axis=1) - 2 * given + 1).mean())
    return scored(right, confidence, gold.codes[known], log_loss, brier, mean_error)


def scored(
    right: Reals,
    confidence: Reals,
    classes: Codes,
    log_loss: float = np.nan,
    brier: float = np.nan,
    mean_error: float | None = None,
) -> Evaluation:
    """From how right each label is, its confidence or else NaN, and its task's true class."""
    rows = pd.DataFrame({"confidence": confidence, "accuracy": right}).dropna()
    groups = rows.groupby(np.clip(np.ceil(rows["confidence"].to_numpy() * BINS - 1e-9) - 1, 0, BINS - 1).astype(int))
    reliability = pd.concat([groups.size().rename("n_tasks"), groups.mean()], axis=1)
    gaps = (reliability["confidence"] - reliability["accuracy"]).abs()
    error = np.average(gaps, weights=reliability["n_tasks"]) if len(rows) else np.nan
    reliability = reliability.reindex(range(BINS)).fillna({"n_tasks": 0}).astype({"n_tasks": int})
    reliability.index = pd.IntervalIndex.from_breaks(np.arange(BINS + 1) / BINS, name="bin")
    return Evaluation(
        n_tasks=len(right),
        accuracy=float(right.mean()),
        balanced_accuracy=float(pd.Series(right).groupby(classes).mean().mean()),
        log_loss=log_loss,
        brier=brier,
        calibration_error=float(error),
        reliability=reliability,
        mean_error=mean_error,
    )


def credit(probas: Reals, actual: Codes) -> Reals:
    """By task: 1/k if the true class is among the k most probable, else 0. A class of -1 is never among them."""
    best, n_tied = decide(probas)
    rows = np.arange(len(probas))
    return np.asarray(((probas[rows, actual] >= probas[rows, best] * (1 - 1e-9)) & (actual >= 0)) / n_tied)


def leading(support: Reals) -> Flags:
    """By task and class: whether it is the label, or ties for that."""
    return np.asarray(support >= support.max(axis=1, keepdims=True) * (1 - 1e-9))


def grade_error(labels: Reals | Flags, actual: Codes, scheme: Scheme) -> float:
    """The mean number of grades by which labels, task × class, are off. A task whose class is under 0 is left out."""
    assert scheme.rank is not None
    gaps = np.abs(scheme.rank - scheme.rank[actual[actual >= 0], None])
    return float(np.average(gaps, axis=1, weights=labels[actual >= 0]).mean())


def check_rare_classes(stopped: Any, full: Any, actual: Codes, classes: pd.Index, remedy: str) -> None:
    """Warns if a saving costs a rare class its recall. stopped and full each hold recall_<class>."""
    sizes = np.bincount(actual[actual >= 0], minlength=len(classes))
    for name, size in zip(classes, sizes, strict=True):
        now, before = stopped[f"recall_{name}"], full[f"recall_{name}"]
        if size < 0.7 * sizes.mean() and before - now > max(RECALL_LOSS, 1 / max(size, 1)):
            warn(
                f"the saving comes at the cost of the rare class {quoted(name)}: its recall falls from {before:.0%} to "
                f"{now:.0%}; {remedy}",
                RareClassWarning,
            )
