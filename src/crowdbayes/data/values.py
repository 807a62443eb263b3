"""Answers that are numbers."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, counted, listed, quoted, warn
from crowdbayes.data.answers import Answers, Coded, check_one_question, coded
from crowdbayes.data.books import as_list, locate, locate_label
from crowdbayes.data.gold import check_known, clean_truth
from crowdbayes.data.numerals import numerals
from crowdbayes.kernels.arrays import Reals, first_faults

LARGEST = 1e100  # so that squares stay finite
SAMPLE = 100_000  # values that are enough to tell their rounding and their scale
ABSTAINED = "an abstention"


class Valued(NamedTuple):
    answers: Coded  # whose labels mean nothing
    value: Reals  # by answer


def usable(labels: "pd.Series[Any]", abstain: Any, counts: bool) -> tuple[Reals, dict[str, "pd.Series[Any]"]]:
    """The numbers, with NaN in place of all else; and the labels that are set aside, by reason and position."""
    values, blank = numerals(labels, "row", counts)
    abstains = np.zeros(len(values), bool)
    if words := as_list(abstain):
        codes, distinct = pd.factorize(labels)
        abstains = np.append(locate_label(distinct, words) >= 0, False)[codes]
    reasons = {
        ABSTAINED: abstains,
        "not a number": np.isnan(values) & ~blank,
        "infinite": np.abs(values) > LARGEST,
        "a count under 0": (values < 0) & counts,
    }
    aside, sound = first_faults(reasons)
    return np.where(sound, values, np.nan), {
        reason: labels.reset_index(drop=True)[rows] for reason, rows in aside.items()
    }


def valued(data: Any, repeats: str, abstain: Any, counts: bool, n_jobs: int | None) -> Valued:
    """A task that has no usable answer stays, with none."""
    before = dict(data.dropped) if isinstance(data, Answers) else {}
    data = data.to_frame() if isinstance(data, Answers) else data
    check_one_question(data)
    values, aside = usable(data["label"], abstain, counts)
    if len(words := aside.get("not a number", data["label"].iloc[:0])) > np.isfinite(values).sum():
        raise InputError(
            f"most labels are no numbers ({listed(pd.unique(words), 3)}); take them for classes, or for abstentions"
        )
    for reason, labels in aside.items():
        if reason != ABSTAINED:
            warn(f"set aside {counted(len(labels), 'answer')} as {reason}: {listed(labels.unique(), 3)}")
    rows = pd.arrays.IntegerArray(np.arange(len(values)), np.isnan(values))
    answers = coded(data.assign(label=rows if np.isnan(values).any() else np.arange(len(values))), repeats, n_jobs)
    dropped = before | answers.dropped | {reason: len(labels) for reason, labels in aside.items()}
    dropped["no label"] = dropped.get("no label", 0) - sum(map(len, aside.values()))
    answers = replace(answers, dropped={reason: n for reason, n in dropped.items() if n > 0})
    return Valued(answers, values[answers.labels.to_numpy(np.int64)[answers.label]])


def known_numbers(truth: Any, what: str, counts: bool = False) -> "pd.Series[float]":
    series = clean_truth(truth, what)
    values, blank = numerals(series.rename("value"), f"in {what}, task", counts)
    if (bad := ~(np.abs(values) <= LARGEST) & ~blank).any():
        raise InputError(
            f"{what} gives task {quoted(series.index[bad][0])} the value {quoted(series[bad].iloc[0])}, "
            "which is not a finite number"
        )
    return pd.Series(values[~blank], series.index[~blank])


def by_task(truth: Any, tasks: pd.Index, what: str, quiet: bool = False, counts: bool = False) -> Reals:
    """Known values in the order of these tasks, with NaN for the others."""
    known, values = known_numbers(truth, what, counts), np.full(len(tasks), np.nan)
    places = locate(known.index, tasks)
    check_known(known.index, places, tasks, what, quiet)
    values[places[places >= 0]] = known.to_numpy()[places >= 0]
    return values


def step_of(values: Reals) -> float:
    """The usual gap between the values that are given again and again, or 0 if there are none."""
    distinct, times = np.unique(values[:: 1 + len(values) // SAMPLE], return_counts=True)
    gaps = np.diff(distinct)[(times[1:] > 1) & (times[:-1] > 1)]
    return float(np.quantile(gaps, 0.25, method="lower")) if len(gaps) else 0.0
