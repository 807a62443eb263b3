"""Known classes, aligned with the tasks."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdbayes._errors import AbsenceWarning, InputError, counted, listed, nearest, quoted, warn
from crowdbayes.data.books import as_list, encode, fold, locate, text
from crowdbayes.data.scheme import Scheme, declared
from crowdbayes.kernels.arrays import Codes, Offsets


class Gold(NamedTuple):
    codes: Codes  # by task: a position in values, or -1
    values: pd.Index

    def classes(self, scheme: Scheme, what: str = "the gold") -> Codes:
        """By task: its class, or -1."""
        lookup = scheme.class_codes(self.values, what)
        respelled = [
            f"{quoted(value)} as {quoted(scheme.classes[code])}"
            for value, code in zip(self.values, lookup, strict=True)
            if text(value) != text(scheme.classes[code]) and text(value) not in map(text, scheme.labels)
        ]
        if respelled:
            warn(f"in {what}, read {', '.join(respelled[:5])}")
        return np.append(lookup, np.int32(-1))[self.codes]


def declared_in(truth: Any) -> list[Any]:
    """The classes of some gold that are known to be meant: a platform offered them, or the user has said so."""
    return list(getattr(truth, "attrs", {}).get("declared", ()))


def check_given(settings: Any, labels: pd.Index, values: pd.Index, truth: Any) -> None:
    """A slip in the gold would become a class of its own, with full confidence."""
    if declared(settings) is not None:
        return
    mapping = settings.label_classes if isinstance(settings.label_classes, Mapping) else {}
    known = [*labels, *mapping, *mapping.values(), *declared_in(truth), *as_list(settings.abstain)]
    folded = set(map(fold, known))
    folded |= {"yes", "no"} if folded & {"yes", "no"} else set()  # an option that nobody ticked
    for value in [value for value in values if fold(value) not in folded]:
        raise InputError(
            f"the gold has {quoted(value)}, which no worker gave{nearest(value, labels)}; correct it, or if it is a "
            "class, declare it with --new-class or classes="
        )


def clean_truth(truth: Any, what: str = "the gold") -> "pd.Series[Any]":
    """A Series with one class for each task, without the empty entries."""
    if isinstance(truth, Mapping):
        truth = pd.Series(truth, dtype=object).infer_objects()
    if not isinstance(truth, pd.Series) or isinstance(truth.index, pd.MultiIndex):
        raise InputError(f"{what} must be a Series of classes indexed by task, as read_truth returns for one question")
    value = encode(truth)[0]
    truth, value = truth[value >= 0], value[value >= 0]
    task = encode(truth.index)[0]
    if (task < 0).any():
        raise InputError(f"{what} has a class with no task; fill it in or remove the row")
    first = np.unique(task, return_index=True)[1]
    conflicts = np.flatnonzero(value != value[first][task])
    if len(conflicts):
        name, both = truth.index[conflicts[0]], truth.iloc[[first[task[conflicts[0]]], conflicts[0]]]
        raise InputError(f"{what} gives task {quoted(name)} conflicting classes ({listed(both)}); keep one")
    cleaned: pd.Series[Any] = truth.iloc[np.sort(first)]
    return cleaned


def align_gold(truth: Any, tasks: pd.Index, what: str = "the gold", *, quiet: bool = False) -> Gold:
    """quiet is for truth that is expected to cover more tasks than the answers do."""
    series = clean_truth(truth, what)
    places = locate(series.index, tasks)
    check_known(series.index, places, tasks, what, quiet)
    found, values = encode(series[places >= 0])
    codes = np.full(len(tasks), -1, np.int32)
    codes[places[places >= 0]] = found
    return Gold(codes, values)


def check_known(ids: pd.Index, places: Codes | Offsets, tasks: pd.Index, what: str, quiet: bool) -> None:
    """places holds where each of the ids is among the tasks."""
    unknown = ids[places < 0].unique()
    if len(ids) and (places < 0).all():
        raise InputError(
            f"no task of {what} ({listed(unknown, 3)}) is among the answers' tasks ({listed(tasks, 3)}); "
            "check that both use the same ids"
        )
    if len(unknown) and not quiet:
        warn(
            f"ignored {what} for {counted(len(unknown), 'task')} with no answers: {listed(unknown, 3)}", AbsenceWarning
        )


def held_out(gold: Codes, n_folds: int) -> Iterator[tuple[Codes, Codes]]:
    """For cross-fitting: each fold's tasks, and the gold without them. Every fold has its share of each class."""
    by_class = np.argsort(gold, kind="stable")[np.count_nonzero(gold < 0) :].astype(np.int32)
    for part in range(n_folds):
        rest = gold.copy()
        rest[by_class[part::n_folds]] = -1
        yield by_class[part::n_folds], rest


def stray_words(what: str, tasks: Any, how: str) -> str:
    return (
        f"in {what}, the value of task {listed(tasks, 5)} is far from every answer, and may be a slip. It counts for "
        f"that task alone until you correct it, or confirm it with {how}"
    )
