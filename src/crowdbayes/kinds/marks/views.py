"""Marks as they are stored. A view, and a label, is a JSON list of marks: x, y, and any width, height and label."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, cast

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdbayes._errors import CrowdWarning, quoted
from crowdbayes.base.sheet import Sheet
from crowdbayes.base.sheet import positions as spanned
from crowdbayes.data.books import encode, text
from crowdbayes.data.boxes import PLACE, boxed_mark, has_position
from crowdbayes.data.marks import LARGEST, Marked, marked, positions
from crowdbayes.data.replies import written
from crowdbayes.data.visits import visits
from crowdbayes.kernels.arrays import Offsets, first_faults
from crowdbayes.kinds.marks.scorer import UNLABELLED


def views_of(data: pd.DataFrame, shape: str | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each view, and the marks with their view's place as their task."""
    places, drawn, faults = positions(data, shape)
    aside, kept = first_faults(faults)
    places[:, 2:] -= places[:, : places.shape[1] - 2]
    view = pd.factorize(visits(data)[kept])[0]
    marks = pd.DataFrame(places, columns=PLACE[: places.shape[1]]).assign(label=data.get("label"))[kept & drawn]
    views = data[kept].iloc[np.unique(view, return_index=True)[1]].drop(columns=[*PLACE, "question"], errors="ignore")
    views.attrs["dropped"] = {reason: int(rows.sum()) for reason, rows in aside.items()}
    return views, marks.assign(task=view[drawn[kept]])


def as_replies(marks: pd.DataFrame, n_views: int, shape: str) -> Marked:
    """With a task for each view, by its place."""
    with warnings.catch_warnings(action="ignore", category=CrowdWarning):
        found = marked(marks.assign(worker=0).filter(["task", "worker", *PLACE, "label"]), shape)
    sizes = np.zeros(n_views, np.int64)
    sizes[found.tasks.to_numpy(np.int64)] = np.diff(found.starts[found.indptr])
    return found._replace(starts=np.append(0, np.cumsum(sizes)))


def gatherer(sheet: Sheet) -> Callable[[Offsets, Offsets], Marked]:
    """From spans of a sheet to their marks, in the order that `marked` gives."""
    replies, workers = cast(Marked, sheet.replies), pd.Index(sheet.workers)
    rank = encode(workers)[0].astype(np.int64)[sheet.worker]

    def gathered(starts: Offsets, ends: Offsets) -> Marked:
        at, owner = spanned(starts, ends)
        at = at[np.argsort(owner * len(workers) + rank[at], kind="stable")]
        first, last = replies.starts[sheet.reply[at]], replies.starts[sheet.reply[at] + 1]
        marks, indptr, segments = (
            spanned(first, last)[0],
            *(np.append(0, np.cumsum(n)) for n in (ends - starts, last - first)),
        )
        books = pd.RangeIndex(len(starts)), workers, replies.labels
        return Marked(*books, indptr, sheet.worker[at], segments, replies.places[marks], replies.label[marks], {})

    return gathered


def checked_mark(mark: Any, shape: str | None) -> dict[str, Any]:
    if not isinstance(mark, Mapping):
        raise TypeError(f"{quoted(mark)} is no object")
    mark = boxed_mark(mark)
    boxed = shape == "boxes" or mark.get("width") is not None
    place = {name: float(mark[name]) for name in PLACE[: 4 if boxed else 2]}
    if not all(abs(value) <= LARGEST for value in place.values()):
        raise ValueError(f"{quoted(mark)} is not finite")
    if boxed and not (place["width"] and place["height"]):
        raise ValueError(f"{quoted(mark)} has no area")
    return place | {"label": mark.get("label")}


def unfolded(views: pd.DataFrame) -> pd.DataFrame:
    """From a row for each view to one for each mark."""
    marks = [marks_in(label) or [{}] for label in views["label"].tolist()]
    view = np.repeat(np.arange(len(views)), [len(own) for own in marks])
    table = pd.DataFrame([mark for own in marks for mark in own], columns=[*PLACE, "label"])
    return table.assign(task=views["task"].array[view], worker=views["worker"].array[view], answer_id=view)


def marks_in(label: Any) -> list[Any]:
    marks = orjson.loads(label) if isinstance(label, str) else label
    if not isinstance(marks, list):
        raise TypeError(f"{quoted(label)} is no list")
    return marks


def view_text(marks: Any) -> str:
    plain = [
        {name: mark[name] for name in PLACE if name in mark}
        | ({} if pd.isna(label := mark["label"]) is True or label in ("", UNLABELLED) else {"label": text(label)})
        for mark in marks
    ]
    return orjson.dumps(sorted(plain, key=lambda mark: (mark["x"], mark["y"], str(mark)))).decode()


def view_texts(marks: pd.DataFrame, owner: Any, n: int) -> Any:
    """As view_text for each of n owners of some marks."""
    names, owner = [name for name in PLACE if name in marks], np.asarray(owner, np.int64)
    if not len(owner):
        return np.full(n, "[]", object)
    codes, labels = encode(marks["label"])
    ends = [*("}" if label in ("", UNLABELLED) else f',"label":{written(text(label))}}}' for label in labels), "}"]
    order, parts = np.lexsort((codes, *(marks[name].to_numpy() for name in names[::-1]), owner)), list[Any]()
    for name in names:
        column = orjson.dumps(marks[name].to_numpy(float)[order], option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
        parts += [
            _large(("," if parts else "{") + f'"{name}":'),
            pc.split_pattern(pa.array([column.decode()], pa.large_string()), ",").flatten(),
        ]
    each = pc.binary_join_element_wise(
        *parts, pa.array(ends, pa.large_string()).take(codes[order] % len(ends)), _large("")
    )
    lists = pa.ListArray.from_arrays(np.searchsorted(owner[order], np.arange(n + 1)).astype(np.int32), each)
    return pc.binary_join_element_wise(
        _large("["), pc.binary_join(lists, _large(",")), _large("]"), _large("")
    ).to_numpy(zero_copy_only=False)


def is_stored(data: Any) -> bool:
    """Whether each row is a view, with a list of marks as its label."""
    return (
        isinstance(data, pd.DataFrame)
        and "label" in data
        and not (has_position(data.columns) or {"x", "y"} & set(data))
    )


def _large(words: str) -> Any:
    return pa.scalar(words, pa.large_string())
