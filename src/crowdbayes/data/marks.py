"""Answers that are drawn points or boxes. A view is all that one worker marked on one image, which may be nothing."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, counted, listed, one_of, quoted, warn
from crowdbayes.data.answers import REPEATS
from crowdbayes.data.books import encode, fold
from crowdbayes.data.boxes import boxed
from crowdbayes.data.numerals import numerals
from crowdbayes.data.replies import means_nothing
from crowdbayes.data.visits import visits
from crowdbayes.kernels.arrays import Codes, Flags, Offsets, Reals, first_faults
from crowdbayes.kernels.segments import owners

SHAPES = ("points", "boxes")
BESIDE = "another in the same view that has no position"
FILE_ROW = "row of the file"  # the name of an index that holds those
LARGEST = 1e15
MOST_IN_IMAGE = 1_000_000


class Marked(NamedTuple):
    tasks: pd.Index
    workers: pd.Index
    labels: pd.Index
    indptr: Offsets  # a segment of views for each task
    worker: Codes  # by view
    starts: Offsets  # a segment of marks for each view
    places: Reals  # by mark: x and y, or left, top, right and bottom
    label: Codes  # by mark, and -1 for none
    dropped: dict[str, int]

    @property
    def boxes(self) -> bool:
        return bool(self.places.shape[1] == 4)

    @property
    def view(self) -> Codes:
        """By mark."""
        return owners(self.starts)


def marked(data: Any, shape: str | None = None, repeats: str = "first") -> Marked:
    """In an order that does not depend on that of the rows. A worker whose marks are all set aside has no view."""
    data = checked_marks(data)
    one_of("repeats", repeats, REPEATS)
    (task, tasks), (worker, workers) = encode(data["task"]), encode(data["worker"])
    for name, codes in (("task", task), ("worker", worker)):
        if (codes < 0).any():
            raise InputError(f"row {data.index[codes < 0][0]} has no {name}; fill it in or remove the row")
    places, drawn, faults = positions(data, shape)
    label, labels = encode(data["label"]) if "label" in data else (np.full(len(data), -1, np.int32), pd.Index([]))
    pair = task.astype(np.int64) * len(workers) + worker
    visit, again = _visits(data, pair, repeats)
    if (unplaced := ~drawn & names_something(label, labels) & ~again).any():
        seen = pair * (visit.max() + 1) + visit
        faults["a label and no position"], faults[BESIDE] = unplaced, np.isin(seen, seen[unplaced])
    aside, kept = first_faults({"repeated view": again} | faults)
    dropped = {reason: int(bad.sum()) for reason, bad in aside.items()}
    for reason, bad in aside.items():
        if reason in faults:
            warn(f"set aside {counted(dropped[reason], 'mark')} with {reason}, first {first_of(data, bad)}")
    rows = np.flatnonzero(kept)
    view = np.unique(pair[rows] * (visit.max(initial=0) + 1) + visit[rows], return_index=True, return_inverse=True)
    first, owner, rows = rows[view[1]], view[2][drawn[rows]], rows[drawn[rows]]
    order = np.lexsort((label[rows], *places[rows].T[::-1], owner))
    rows, owner = rows[order], owner[order]
    twice = np.zeros(len(rows), bool)
    twice[1:] = (np.diff(owner) == 0) & (np.diff(label[rows]) == 0) & ~np.diff(places[rows], axis=0).any(axis=1)
    if twice.any():
        dropped["the same mark twice"], rows, owner = int(twice.sum()), rows[~twice], owner[~twice]
    indptr, starts = (
        np.searchsorted(task[first], np.arange(len(tasks) + 1)),
        np.searchsorted(owner, range(len(first) + 1)),
    )
    if (sizes := np.diff(starts[indptr])).max(initial=0) > MOST_IN_IMAGE:
        raise InputError(
            f"task {quoted(tasks[int(sizes.argmax())])} has {sizes.max():,} marks, and the limit is {MOST_IN_IMAGE:,}; "
            "cut the image into tiles"
        )
    books = tasks.rename("task"), workers.rename("worker"), labels.rename("label")
    return Marked(*books, indptr, worker[first], starts, places[rows], label[rows], dropped)


def first_of(marks: pd.DataFrame, which: Flags) -> str:
    """Where the first of some marks is to be found. Those that were read from a file are numbered afresh."""
    first = marks.iloc[int(np.argmax(which))]
    whose = f"by {quoted(first['worker'])} on {quoted(first['task' if 'task' in first else 'tile'])}"
    if "rows" not in marks.attrs:
        return f"in row {first.name}"
    return f"in row {first.name} ({whose})" if marks.index.name == FILE_ROW else whose


def names_something(label: Codes, labels: pd.Index) -> Flags:
    """With no position, such a row is a shape that could not be placed, and its view does not say "nothing here"."""
    empty = [
        means_nothing(word) or re.match(r"(no|not|none|undamaged|intact|0|false)(\b|_|$)", word)
        for word in map(fold, labels)
    ]
    return np.array([not one for one in empty] + [False])[label]


def checked_marks(data: Any) -> pd.DataFrame:
    """Takes an export too, and tile for task."""
    data = data if isinstance(data, pd.DataFrame) else getattr(data, "marks", data)
    if not isinstance(data, pd.DataFrame):
        raise InputError(f"marks must be a DataFrame, not {type(data).__name__}; read_marks reads a file into one")
    marks: pd.DataFrame = boxed(data if "task" in data else data.rename(columns={"tile": "task"}))
    for name in ("task", "worker", "x", "y"):
        if list(marks.columns).count(name) != 1:
            raise InputError(f"the marks need one column named {name!r}; they have {listed(marks.columns) or 'none'}")
    if "question" in marks and len(questions := marks["question"].dropna().unique()) > 1:
        raise InputError(f"the marks are for several questions ({listed(questions)}); choose one with --question")
    if "frame" in marks and len(frames := marks["frame"].dropna().unique()) > 1:
        warn(
            f"the marks are on {len(frames)} frames, which are taken to show one scene; if not, make each frame a task"
        )
    return marks


def positions(data: pd.DataFrame, shape: str | None) -> tuple[Reals, Flags, dict[str, Flags]]:
    """Each row's place, whether it is a mark, and the rows that cannot be used, by fault."""
    read = [numerals(data[name], "row") for name in ("x", "y", "width", "height") if name in data]
    values, blank = (np.column_stack(parts) for parts in zip(*read, strict=True))
    drawn, sized = np.asarray(~blank.all(axis=1)), ~blank[:, 2:].all(axis=1)
    boxes = 2 * sized.sum() > drawn.sum() if shape is None else one_of("shape", shape, SHAPES) == "boxes"
    faults = {
        "text in place of a number": (np.isnan(values) & ~blank).any(axis=1),
        "an infinite number": (np.abs(values) > LARGEST).any(axis=1),
        "no x or no y": drawn & blank[:, :2].any(axis=1),
    }
    values = np.where(np.abs(values) <= LARGEST, values, 0)
    corner, size = values[:, :2], values[:, 2:] if values.shape[1] == 4 else np.zeros((len(data), 2))
    if not boxes:
        if shape is None and sized.any():
            warn(f"most marks are points, so the centres stand for {counted(int(sized.sum()), 'box', 'boxes')}")
        return corner + size / 2, drawn, faults
    if drawn.any() and not sized.any():
        raise InputError("boxes need a width and a height, and no mark has them")
    places = np.hstack([np.minimum(corner, corner + size), np.maximum(corner, corner + size)])
    return places, drawn, faults | {"no area": drawn & (places[:, 2:] - places[:, :2] < 1 / LARGEST).any(axis=1)}


def _visits(data: pd.DataFrame, pair: Offsets, repeats: str) -> tuple[Offsets, Flags]:
    """Which of its worker's visits to its task each row is from, and the rows of visits that do not count."""
    if not {"answer_id", "time"} & set(data.columns):
        return np.zeros(len(data), np.int64), np.zeros(len(data), bool)
    visit = visits(data)
    groups = pd.Series(visit).groupby(pair)
    if repeats == "all":
        return groups.rank(method="dense").to_numpy(np.int64), np.zeros(len(data), bool)
    return 0 * visit, visit != groups.transform("min" if repeats == "first" else "max").to_numpy()
