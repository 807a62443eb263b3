"""The coded answers."""

from functools import cached_property
from types import MappingProxyType
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from crowdbayes._errors import InputError, listed, one_of
from crowdbayes.data.books import encode, locate
from crowdbayes.data.times import arrival_order
from crowdbayes.kernels.arrays import Codes, Flags, Offsets
from crowdbayes.kernels.runner import CHUNK, run
from crowdbayes.kernels.segments import group, owners, recode, sort_within

COLUMNS = ("task", "worker", "label")
REPEATS = ("first", "last", "all")
MOST_ANSWERS = 2**31 - 2


class Answers:
    """Answers as integer codes in a sparse, canonical order. Immutable, and accepted wherever a frame is.

    Coding a large frame once saves doing so in every call.

    Args:
        data: A frame with the columns task, worker and label, and optionally time, answer_id and question.
        repeats: Which answers to keep when a worker answered a task more than once: "first", "last" or "all".
        n_jobs: Threads; None uses every core.

    Attributes:
        tasks, workers, labels: The distinct values, sorted. A code is a position in one of these.
        dropped: How many rows were set aside, by reason.
    """

    tasks: pd.Index
    workers: pd.Index
    labels: pd.Index
    _dropped: dict[str, int]
    _indptr: Offsets  # task i's answers are _indptr[i]:_indptr[i + 1] of the arrays below, sorted by worker
    _worker: Codes
    _label: Codes
    _arrival: Codes  # increases with the time of arrival

    def __init__(self, data: pd.DataFrame, *, repeats: str = "first", n_jobs: int | None = None) -> None:
        one_of("repeats", repeats, REPEATS)
        data, dropped = in_arrival_order(data)
        coded = run(encode, [data[name] for name in COLUMNS], n_jobs if len(data) > CHUNK else 1)
        (task, tasks), (worker, workers), (label, labels) = coded
        del coded
        for name, codes in (("task", task), ("worker", worker)):
            if len(codes) and codes.min() < 0:
                absent = (codes < 0) & (label >= 0)
                if absent.any():
                    raise InputError(f"row {data.index[absent][0]} has no {name}; fill it in or remove the row")
        if len(label) and label.min() < 0:
            keep = label >= 0
            dropped["no label"] = int((~keep).sum())
            task, label = task[keep], label[keep]
            worker, workers = _without_unused(worker[keep], workers)
        indptr, arrival = group(task, len(tasks))
        n_repeats = sort_within(indptr, worker, arrival, task, n_jobs)  # the task codes have served: reuse their room
        worker = task
        self._set(
            tasks=tasks.rename("task"),
            workers=workers.rename("worker"),
            labels=labels.rename("label"),
            _dropped=dropped,
            _indptr=indptr,
            _worker=worker,
            _label=recode(arrival, label, n_jobs=n_jobs),
            _arrival=arrival,
        )
        if n_repeats and repeats != "all":
            again = (np.diff(worker) == 0) & (np.diff(owners(indptr)) == 0)
            dropped["repeated answer"] = n_repeats
            self._set(**self._kept(np.insert(~again, 0 if repeats == "first" else len(again), True)))

    @classmethod
    def from_arrays(
        cls, task: ArrayLike, worker: ArrayLike, label: ArrayLike, *, repeats: str = "first", n_jobs: int | None = None
    ) -> Self:
        """From three arrays of equal length, in order of arrival. Integer arrays are not copied on the way."""
        arrays = {name: np.asarray(array) for name, array in zip(COLUMNS, (task, worker, label), strict=True)}
        if {array.shape for array in arrays.values()} != {(arrays["task"].size,)}:
            raise InputError("task, worker and label must be one-dimensional arrays of equal length")
        return cls(pd.DataFrame(arrays, copy=False), repeats=repeats, n_jobs=n_jobs)

    @property
    def dropped(self) -> MappingProxyType[str, int]:
        return MappingProxyType(self._dropped)

    def to_frame(self) -> pd.DataFrame:
        """The answers that were kept, in order of arrival."""
        order = np.argsort(self._arrival)
        return pd.DataFrame(
            {
                "task": self.tasks[owners(self._indptr)[order]],
                "worker": self.workers[self._worker[order]],
                "label": self.labels[self._label[order]],
            }
        )

    def __len__(self) -> int:
        return len(self._worker)

    def __repr__(self) -> str:
        sizes = f"{len(self.tasks):,} tasks, {len(self.workers):,} workers, {len(self.labels):,} labels"
        return f"<Answers: {len(self):,} answers, {sizes}>"

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("Answers cannot be changed; make a new one")

    @cached_property
    def _order(self) -> Codes:
        """Within each task, the positions of its answers in order of arrival."""
        order = np.arange(len(self), dtype=np.int32)
        sort_within(self._indptr, self._arrival, order, None, None)
        return order

    def _select(self, keep: Flags) -> "Answers":
        """Some of the answers, with the same tasks and workers."""
        return self._changed(**self._kept(keep))

    def _of_tasks(self, keep: Flags) -> "Answers":
        """Some of the tasks, with only the workers who answered them."""
        part = self._select(np.repeat(keep, np.diff(self._indptr)))
        worker, workers = _without_unused(part._worker, self.workers)
        indptr = np.append(part._indptr[:-1][keep], len(part))
        return part._changed(tasks=self.tasks[keep], workers=workers, _worker=worker, _indptr=indptr)

    def _with_tasks(self, tasks: pd.Index) -> "Answers":
        """The same answers, with further tasks that have none."""
        new = tasks[locate(tasks, self.tasks) < 0]
        if not len(new):
            return self
        codes, book = encode(self.tasks.append(new) if len(self.tasks) else new)
        sizes = np.zeros(len(book) + 1, np.int64)
        sizes[codes[: len(self.tasks)] + 1] = np.diff(self._indptr)
        return self._changed(tasks=book.rename("task"), _indptr=np.cumsum(sizes))

    def _kept(self, keep: Flags) -> dict[str, Any]:
        indptr = self._indptr - np.searchsorted(np.flatnonzero(~keep), self._indptr)
        label, labels = _without_unused(self._label[keep], self.labels)
        arrays = {"_worker": self._worker[keep], "_label": label, "_arrival": self._arrival[keep]}
        return {"_indptr": indptr, "labels": labels, **arrays}

    def _changed(self, **fields: Any) -> "Answers":
        other = object.__new__(Answers)
        other._set(**{name: value for name, value in vars(self).items() if name != "_order"} | fields)
        return other

    def _set(self, **fields: Any) -> None:
        for value in fields.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        vars(self).update(fields)


def as_answers(data: pd.DataFrame | Answers, repeats: str = "first", n_jobs: int | None = None) -> Answers:
    return data if isinstance(data, Answers) else Answers(data, repeats=repeats, n_jobs=n_jobs)


def check_frame(data: pd.DataFrame) -> None:
    if not isinstance(data, pd.DataFrame):
        raise InputError(f"answers must be a DataFrame, not {type(data).__name__}; read_answers reads a file into one")
    for name in COLUMNS:
        if list(data.columns).count(name) != 1:
            raise InputError(f"the answers need one column named {name!r}; they have {listed(data.columns) or 'none'}")
    if len(data) > MOST_ANSWERS:
        raise InputError(f"{len(data):,} answers are more than the limit of {MOST_ANSWERS:,}; split them by task")


def in_arrival_order(data: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, int]]:
    """Applies the optional columns. Returns the rows, and a count of those set aside."""
    check_frame(data)
    if "question" in data and len(questions := data["question"].unique()) > 1:
        raise InputError(f"the answers are to several questions ({listed(questions)}); pick one, or use PerQuestion")
    if "time" in data and not (data["time"].dtype.kind in "iufmM" and data["time"].is_monotonic_increasing):
        data = data.iloc[arrival_order(data["time"])]
    if "answer_id" in data and not _distinct(data["answer_id"]):
        again = data.duplicated(["answer_id", "task"]) & data["answer_id"].notna()
        if again.any():
            return data[~again], {"same answer_id as an earlier row": int(again.sum())}
    return data, {}


def _distinct(ids: "pd.Series[Any]") -> bool:
    """Sorting integers takes far less memory than hashing them."""
    return bool(np.diff(np.sort(ids.to_numpy())).all()) if ids.dtype == np.int64 else ids.is_unique


def _without_unused(codes: Codes, book: pd.Index) -> tuple[Codes, pd.Index]:
    used = np.zeros(len(book), bool)
    used[codes] = True
    return (codes, book) if used.all() else (recode(codes, np.cumsum(used, dtype=np.int32) - 1), book[used])
