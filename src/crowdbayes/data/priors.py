"""Users' numbers by class: class priors, task priors and thresholds."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed, quoted
from crowdbayes.data.answers import Coded
from crowdbayes.data.books import as_list, empty_or_repeated, locate, locate_label
from crowdbayes.kernels.arrays import Codes, Reals, log, normalised

NO_CHANCE, DOUBT = 1e-6, 0.01


class TaskPrior(NamedTuple):
    tasks: Codes  # that have a prior of their own,
    logs: Reals  # and its logarithm


def numbers(values: Any, what: str) -> Reals:
    try:
        return np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold numbers ({error})") from None


def column_order(names: Any, book: pd.Index, what: str, noun: str = "class") -> Codes:
    """Where each entry of the book stands among names, which must list each one once."""
    codes = locate_label(names, book)
    if sorted(codes) != list(range(len(book))):
        raise InputError(f"{what} must name each {noun} once ({listed(book)}), but names {listed(names) or 'none'}")
    return np.argsort(codes).astype(np.int32)


def by_class(values: Any, classes: pd.Index, what: str, declared: Any = None) -> Reals:
    """A number for each class, from a mapping, or from a sequence in the declared order or else the sorted one."""
    if isinstance(values, Mapping | pd.Series):
        names, array = list(values.keys()), numbers([value for _, value in values.items()], what)
    else:
        names, array = as_list(declared) or list(classes), numbers(values, what)
    if array.shape != (len(names),):
        raise InputError(f"{what} needs one number for each class ({listed(classes)})")
    return array[column_order(names, classes, what)]


def class_prior(values: Any, classes: pd.Index, declared: Any = None) -> Reals | None:
    if values is None:
        return None
    if isinstance(values, str) and values == "uniform":
        return np.full(len(classes), 1 / len(classes))
    prior = by_class(values, classes, "class_prior", declared)
    if not (np.isfinite(prior) & (prior > 0)).all():
        raise InputError(f"class_prior must be above 0 for every class, not {prior.tolist()}")
    return normalised(prior)


def probabilities(table: Any, classes: pd.Index, what: str) -> Reals:
    """The checked rows of a frame of probabilities by task, with columns in the order of classes."""
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"{what} must be a DataFrame indexed by task, with a column for each class")
    if len(culprits := empty_or_repeated(table.index)):
        raise InputError(f"{what} has an empty or repeated task, {quoted(culprits[0])}; keep one row for each task")
    values = numbers(table.iloc[:, column_order(table.columns, classes, what)], what)
    bad = ~((values >= 0).all(axis=1) & (np.abs(values.sum(axis=1) - 1) <= 0.02))
    if bad.any():
        raise InputError(
            f"{what} for task {quoted(table.index[bad][0])} is {values[bad][0].tolist()}; "
            "each row must hold probabilities that sum to 1"
        )
    return np.ascontiguousarray(normalised(values))


def doubted(priors: Reals) -> Reals:
    """No answers could outweigh a chance of 0, which is a rounding or a hard label. So such a row keeps a doubt."""
    certain = (priors < NO_CHANCE).any(axis=1, keepdims=True)
    if not certain.any():
        return priors
    return np.where(certain, normalised(np.maximum(priors, DOUBT / (1 - DOUBT) / (priors.shape[1] - 1))), priors)


def with_task_prior(answers: Coded, task_prior: Any, classes: pd.Index) -> tuple[Coded, TaskPrior]:
    """The answers with the prior's tasks added, and the prior in their codes."""
    values = probabilities(task_prior, classes, "task_prior")
    answers = answers.with_tasks(task_prior.index)
    return answers, TaskPrior(locate(task_prior.index, answers.tasks), log(doubted(values)))
