"""From probabilities, gold and the tasks' fields to the table that users get."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import AbsenceWarning, InputError, about, counted, listed, quoted, real, warn
from crowdbayes.base.totals.census import LEAST_SAMPLE, Census, Censuses, Doubt
from crowdbayes.base.totals.intervals import (
    LOCAL_ERROR,
    SHARED_ERROR,
    Estimate,
    by_amounts,
    by_gold,
    by_model,
    localised,
    slopes,
)
from crowdbayes.data.books import encode, locate
from crowdbayes.data.gold import check_known
from crowdbayes.kernels.arrays import Codes, Flags, Reals, by_group

UNUSUAL = 4.0  # standard errors by which gold must differ from the other tasks to be called hand-picked
MOST_ROWS = 5_000_000
MISSING = "(missing)"
NOTES = {
    "gold": "Corrected by {} gold tasks (prediction-powered inference). The intervals hold whatever the crowd gets "
    "wrong, provided that those tasks were drawn at random.",
    "pooled": "A group with fewer than {} gold tasks takes the correction of all groups together, so its interval "
    "leaves out errors that are peculiar to it.",
    "model": "No random gold sample corrects these totals, so the intervals allow for as large a bias as crowds "
    "usually have. To narrow them, draw {} or more tasks for an expert with `crowdbayes sample` or `draw_sample`.",
    "picked": "The {} gold tasks count for themselves alone. If they were drawn at random, say so with --random-gold "
    "or random_gold=True.",
}


def all_totals(censuses: Censuses, by: Any, confidence: float) -> pd.DataFrame:
    """With several questions, the question comes first."""
    if list(censuses) == [None]:
        return totals(censuses[None], by, confidence)
    parts = {}
    for question, census in censuses.items():
        with about(f"question {quoted(question)}"), warnings.catch_warnings(action="ignore", category=AbsenceWarning):
            parts[question] = totals(census, by, confidence)
    table: pd.DataFrame = pd.concat(parts, names=["question"])
    notes = " ".join({own.attrs["note"]: 0 for own in parts.values()})
    table.attrs = next(iter(parts.values())).attrs | {"note": notes}
    return table


def totals(census: Census, by: Any, confidence: float) -> pd.DataFrame:
    from scipy.special import ndtri, stdtrit

    level = (1 + real("confidence", confidence, 0, 1, "()")) / 2
    every, counts = census.tasks, ~census.blank
    counts[census.known] = True
    if not counts.any():
        raise InputError("there are no tasks to count" + ": none has an answer yet" * bool(len(every)))
    (group, groups), n_classes, census = task_groups(by, every), len(census.classes), _among(census, counts)
    present, places = np.unique(group[counts], return_inverse=True)
    group, groups = places.astype(np.int32), groups.iloc[present]
    if len(groups) * n_classes > MOST_ROWS:
        raise InputError(f"{len(groups):,} groups would make more than {MOST_ROWS:,} rows; choose a coarser field")
    sizes, sampled = np.bincount(group).astype(float), census.sampled & (census.sampled.sum() >= LEAST_SAMPLE)
    sample, truth, probas = census.known[sampled], census.truth[sampled], census.probas.copy()
    probas[census.known[~sampled]] = census.truth[~sampled]
    probas, strength = (probas, 0.0) if census.doubt else _localised(probas, group, len(groups), census.exclusive)
    predicted, n_gold = probas[sample], np.bincount(group[sample], minlength=len(groups))
    sums = by_group(probas, group, len(groups))
    if len(sample):
        _check_random(probas, sample)
    probas[sample], bias = truth, LOCAL_ERROR if len(sample) else SHARED_ERROR
    if census.doubt:
        (total, variance), doubt, mistake = by_amounts(probas, census.doubt, census.known, group, len(groups))
        mistake = mistake if (census.truth % 1).any() else np.maximum(mistake, 1)  # a count is off by one at least
    else:
        ((total, variance), doubt), mistake = by_model(probas, group, sizes, strength, bias), np.ones(1)
    half, own = ndtri(level) * np.sqrt(variance), n_gold >= LEAST_SAMPLE
    if len(sample):
        slope = np.ones(1) if census.doubt else slopes(predicted, truth)
        whole = by_gold(sums.sum(axis=0), sizes.sum(keepdims=True), predicted, truth, 0 * group[sample], slope, mistake)
        pooled = _pooled(Estimate(total, variance), doubt / mistake, sizes, whole)
        found = by_gold(sums, sizes, predicted, truth, group[sample], slope, mistake)
        total, variance = (np.where(own[:, None], *pair) for pair in zip(found, pooled, strict=True))
        half = stdtrit(np.where(own, n_gold, len(sample)) - 2, level)[:, None] * np.sqrt(variance)
    labels = census.labels.astype(float)
    labels[census.known] = census.truth
    (least, most), labelled = _bounds(census, group, sizes), by_group(labels, group, len(groups))
    total = np.clip(total, least, most)
    basis = np.where(own, "gold", "pooled" if len(sample) else "model")
    columns = {"estimate": total, "low": np.maximum(total - half, least), "high": np.minimum(total + half, most)}
    columns["labelled"] = (
        labelled if (labelled % 1).any() or np.abs(labelled).max(initial=0) > 2**53 else labelled.astype(np.int64)
    )
    each = {"n_tasks": sizes.astype(np.int64), "n_gold": n_gold, "basis": basis}
    table = pd.DataFrame(
        {name: values.ravel() for name, values in columns.items()}
        | {name: np.repeat(values, n_classes) for name, values in each.items()},
        _index(groups, census.classes),
    )
    notes = [NOTES["gold"].format(len(sample))] * bool(len(sample))
    notes += [NOTES[name].format(LEAST_SAMPLE) for name in ("pooled", "model") if name in basis]
    notes += [NOTES["picked"].format(len(census.known))] * (len(census.known) >= LEAST_SAMPLE and not len(sample))
    if n_blank := len(every) - len(census.tasks):
        notes.insert(0, f"They leave out {counted(n_blank, 'task')} that nobody has answered.")
    table.attrs.update(
        confidence=float(confidence), note=" ".join(notes), unit=census.doubt.unit if census.doubt else "tasks"
    )
    return table


def _bounds(census: Census, group: Codes, sizes: Reals) -> tuple[Reals, Reals]:
    """What the gold leaves possible."""
    known = by_group(census.truth, group[census.known], len(sizes))
    rest = (sizes - np.bincount(group[census.known], minlength=len(sizes)))[:, None]
    if census.doubt is None:
        return known, known + rest
    signed, room = (census.probas < 0).any() or (census.truth < 0).any(), np.where(rest > 0, np.inf, 0)
    return known - room if signed else known, known + room


def _among(census: Census, kept: Flags) -> Census:
    """Gold on a task without answers says nothing of how the crowd errs."""
    rows = {name: getattr(census, name)[kept] for name in ("tasks", "probas", "labels", "blank")}
    sampled = census.sampled & ~census.blank[census.known]
    if doubt := census.doubt:
        rows["doubt"] = Doubt(doubt.variance[kept], doubt.shared[kept], doubt.unit)
    return census._replace(**rows, known=(np.cumsum(kept) - 1)[census.known], sampled=sampled)


def _localised(probas: Reals, group: Codes, n_groups: int, exclusive: bool) -> tuple[Reals, Any]:
    if exclusive:
        return localised(probas, group, n_groups)
    parts = [localised(np.stack([column, 1 - column], axis=1), group, n_groups) for column in probas.T]
    return np.stack([own[:, 0] for own, _ in parts], axis=1), np.array([strength for _, strength in parts])


def _pooled(model: Estimate, doubt: Reals, sizes: Reals, whole: Estimate) -> Estimate:
    """The correction of all tasks together goes mostly to the groups whose tasks are in doubt."""
    parts = doubt + 0.005 * sizes[:, None]
    parts /= parts.sum(axis=0)
    return Estimate(
        model.total + parts * (whole.total - model.total.sum(axis=0)), model.variance + parts**2 * whole.variance
    )


def _check_random(probas: Reals, sample: Any) -> None:
    traits = np.column_stack([probas, probas.max(axis=1)])
    gaps = np.abs(traits[sample].mean(axis=0) - traits.mean(axis=0)) - 1 / len(sample)
    if (gaps > UNUSUAL * traits.std(axis=0) / np.sqrt(len(sample))).any():
        warn(
            "the gold does not look like a random sample: its tasks differ from the others in their classes or in how "
            "clear they are. If it was hand-picked the totals are biased; leave out random_gold or --random-gold"
        )


def task_groups(by: Any, tasks: pd.Index) -> tuple[Codes, pd.DataFrame]:
    """Each task's group, and a row of fields for each group."""
    if by is None:
        return np.zeros(len(tasks), np.int32), pd.DataFrame(index=[0])
    fields = pd.Series(by) if isinstance(by, Mapping) else by
    if isinstance(fields, pd.Series):
        fields = fields.to_frame("group" if fields.name in (None, "task") else fields.name)
    if not isinstance(fields, pd.DataFrame):
        raise InputError("by must be a Series of each task's group, indexed by task, or a DataFrame of several fields")
    fields = fields.set_index("task") if "task" in fields.columns else fields
    ids, book = encode(fields.index)
    places = locate(tasks, book)
    check_known(book, locate(book, tasks), tasks, "the groups", quiet=False)
    first, keys, books = np.unique(ids[ids >= 0], return_index=True)[1], [], []
    for name, column in fields[ids >= 0].items():
        codes, values = encode(column)
        if (differs := codes != codes[first][ids[ids >= 0]]).any():
            raise InputError(f"task {quoted(column.index[differs][0])} has more than one {name}; keep one")
        keys.append(np.append(codes[first], -1)[places])
        if (absent := keys[-1] < 0).any():
            n, examples = counted(int(absent.sum()), "task has", "tasks have"), listed(tasks[absent], 3)
            warn(f"{n} no {name} ({examples}), and count under {MISSING}")
            keys[-1][absent], values = len(values), pd.Index([*values, MISSING], dtype=object)
        books.append(values)
    if not keys:
        raise InputError("by has no fields")
    distinct, group = np.unique(np.column_stack(keys), axis=0, return_inverse=True)
    columns = {name: values.take(codes) for name, values, codes in zip(fields, books, distinct.T, strict=True)}
    return group.ravel().astype(np.int32), pd.DataFrame(columns)


def _index(groups: pd.DataFrame, classes: pd.Index) -> pd.Index:
    if not groups.shape[1]:
        return classes.rename("class")
    rows = groups.iloc[np.repeat(np.arange(len(groups)), len(classes))]
    taken = ("class", "estimate", "low", "high", "labelled", "n_tasks", "n_gold", "basis")
    names = [f"{name}_group" if name in taken else name for name in groups]
    every = classes.take(np.tile(np.arange(len(classes)), len(groups)))
    return pd.MultiIndex.from_arrays([*(rows[name] for name in groups), every], names=[*names, "class"])
