"""The coded answers."""

from dataclasses import dataclass, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from crowdbayes._errors import InputError, listed, one_of
from crowdbayes.data.books import encode, extended
from crowdbayes.data.times import arrival_order
from crowdbayes.data.wide import is_wide, lengthened
from crowdbayes.kernels.arrays import Codes, Flags, Offsets
from crowdbayes.kernels.runner import CHUNK, run
from crowdbayes.kernels.segments import by_task, owners, recode, sort_within

COLUMNS = ("task", "worker", "label")
REPEATS = ("first", "last", "all")
MOST_ANSWERS = 2**31 - 2


@dataclass(frozen=True, eq=False)
class Coded:
    """Answers as the package works with them. A code is a position in one of the three books."""

    tasks: pd.Index
    workers: pd.Index
    labels: pd.Index
    indptr: Offsets  # task i's answers are indptr[i]:indptr[i + 1] of the arrays below, sorted by worker
    worker: Codes
    label: Codes
    arrival: Codes  # increases with the time of arrival
    dropped: dict[str, int]
    timed: bool  # whether arrival comes from times, and not only from the order of the rows

    def __post_init__(self) -> None:
        for array in (self.indptr, self.worker, self.label, self.arrival):
            array.flags.writeable = False

    def __len__(self) -> int:
        return len(self.worker)

    @cached_property
    def sizes(self) -> Offsets:
        sizes = np.diff(self.indptr)
        sizes.flags.writeable = False
        return sizes

    @cached_property
    def order(self) -> Codes:
        """Within each task, the positions of its answers in order of arrival."""
        order = np.arange(len(self), dtype=np.int32)
        sort_within(self.indptr, self.arrival, order, None)
        return order

    def of(self, tasks: Any, most: int = MOST_ANSWERS) -> tuple[Offsets, Offsets, Offsets]:
        """For each of these tasks' answers, its position and its place in tasks; and where each task starts."""
        sizes = np.minimum(self.indptr[tasks + 1] - self.indptr[tasks], most)
        owner, starts = np.repeat(np.arange(len(tasks)), sizes), np.cumsum(sizes) - sizes
        return np.arange(len(owner)) + (self.indptr[tasks] - starts)[owner], owner, starts

    def select(self, keep: Flags) -> Self:
        """Some of the answers, with the same tasks and workers."""
        indptr = self.indptr - np.searchsorted(np.flatnonzero(~keep), self.indptr)
        label, labels = _without_unused(self.label[keep], self.labels)
        worker, arrival = self.worker[keep], self.arrival[keep]
        return replace(self, labels=labels, indptr=indptr, worker=worker, label=label, arrival=arrival)

    def of_tasks(self, keep: Flags) -> Self:
        """Some of the tasks, with only the workers who answered them."""
        part = self.select(np.repeat(keep, self.sizes))
        worker, workers = _without_unused(part.worker, self.workers)
        indptr = np.append(part.indptr[:-1][keep], len(part))
        return replace(part, tasks=self.tasks[keep], workers=workers, worker=worker, indptr=indptr)

    def at(self, tasks: Offsets) -> Self:
        """The tasks at these ascending positions, with the same workers and labels."""
        if len(tasks) == len(self.tasks):
            return self
        position, _, starts = self.of(tasks)
        codes = {name: getattr(self, name).take(position) for name in ("worker", "label", "arrival")}
        return replace(self, tasks=self.tasks[tasks], indptr=np.append(starts, len(position)), **codes)

    def with_tasks(self, tasks: pd.Index) -> Self:
        """The same answers, with further tasks that have none."""
        codes, book = extended(self.tasks, tasks)
        if book is self.tasks:
            return self
        sizes = np.zeros(len(book) + 1, np.int64)
        sizes[codes + 1] = self.sizes
        return replace(self, tasks=book, indptr=np.cumsum(sizes))


class Answers:
    """Answers as integer codes in a sparse, canonical order. Immutable, and accepted wherever a frame is.

    Coding a large frame once saves doing so in every call.

    Args:
        data: A frame with the columns task, worker and label, and optionally time, answer_id and question.
        repeats: Which answers to keep when a worker answered a task more than once: "first", "last" or "all".
        n_jobs: Threads; None uses every core.

    Attributes:
        tasks, workers, labels: The distinct values, sorted.
        dropped: How many rows were set aside, by reason.
    """

    tasks: pd.Index
    workers: pd.Index
    labels: pd.Index
    _coded: Coded

    def __init__(self, data: "Data", *, repeats: str = "first", n_jobs: int | None = None) -> None:
        own = coded(data, repeats, n_jobs)
        vars(self).update(_coded=own, tasks=own.tasks, workers=own.workers, labels=own.labels)

    @classmethod
    def from_arrays(
        cls, task: ArrayLike, worker: ArrayLike, label: ArrayLike, *, repeats: str = "first", n_jobs: int | None = None
    ) -> Self:
        """From three arrays of equal length, in order of arrival. Integer arrays are not copied on the way."""
        arrays = {name: np.asarray(array) for name, array in zip(COLUMNS, (task, worker, label), strict=True)}
        if {array.shape for array in arrays.values()} != {(arrays["task"].size,)}:
            raise InputError("task, worker and label must be one-dimensional arrays of equal length")
        return cls(pd.DataFrame(arrays, copy=False), repeats=repeats, n_jobs=n_jobs)

    @classmethod
    def from_wide(cls, table: "pd.DataFrame | ArrayLike", *, n_jobs: int | None = None) -> Self:
        """From a row for each task and a column for each worker, with NaN for no answer, as cleanlab takes them."""
        return cls(_coded_wide(table, n_jobs), n_jobs=n_jobs)

    @property
    def dropped(self) -> MappingProxyType[str, int]:
        return MappingProxyType(self._coded.dropped)

    def to_frame(self) -> pd.DataFrame:
        """The answers that were kept, in order of arrival."""
        own, order = self._coded, np.argsort(self._coded.arrival)
        task, worker, label = (codes[order] for codes in (owners(own.indptr), own.worker, own.label))
        return pd.DataFrame({"task": own.tasks[task], "worker": own.workers[worker], "label": own.labels[label]})

    def __len__(self) -> int:
        return len(self._coded)

    def __repr__(self) -> str:
        sizes = f"{len(self.tasks):,} tasks, {len(self.workers):,} workers, {len(self.labels):,} labels"
        return f"<Answers: {len(self):,} answers, {sizes}>"

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("Answers cannot be changed; make a new one")


Data = pd.DataFrame | Answers | Coded


def coded(data: Data, repeats: str = "first", n_jobs: int | None = None) -> Coded:
    if isinstance(data, Answers | Coded):
        return data if isinstance(data, Coded) else data._coded  # noqa: SLF001
    one_of("repeats", repeats, REPEATS)
    if is_wide(data):
        return _coded_wide(data, n_jobs)
    data, dropped = in_arrival_order(data)
    (task, tasks), (worker, workers), (label, labels) = run(
        encode, [data[name] for name in COLUMNS], n_jobs if len(data) > CHUNK else 1
    )
    for name, codes in (("task", task), ("worker", worker)):
        if codes.min(initial=0) < 0:
            check_identified(data.index, name, (codes < 0) & (label >= 0))
    if label.min(initial=0) < 0:
        keep = label >= 0
        dropped["no label"] = int((~keep).sum())
        task, label = task[keep], label[keep]
        worker, workers = _without_unused(worker[keep], workers)
    indptr, (worker, label, arrival), n_repeats = by_task([task, worker, label], len(tasks), n_jobs)
    books = tasks.rename("task"), workers.rename("worker"), labels.rename("label")
    answers = Coded(*books, indptr, worker, label, arrival, dropped, "time" in data)
    if not n_repeats or repeats == "all":
        return answers
    again = (np.diff(worker) == 0) & (np.diff(owners(indptr)) == 0)
    dropped["repeated answer"] = n_repeats
    return answers.select(np.insert(~again, 0 if repeats == "first" else len(again), True))


def _coded_wide(table: Any, n_jobs: int | None) -> Coded:
    rows, tasks = lengthened(table)
    return coded(rows, n_jobs=n_jobs).with_tasks(tasks)


def check_identified(rows: pd.Index, name: str, absent: Flags) -> None:
    if absent.any():
        raise InputError(f"row {rows[absent][0]} has no {name}; fill it in or remove the row")


def is_dask(data: Any) -> bool:
    return hasattr(data, "__dask_graph__") and hasattr(data, "columns")


def check_frame(data: pd.DataFrame) -> None:
    if is_dask(data):
        raise InputError(
            "only the fit of Consensus, BCC, DawidSkene or MajorityVote takes a Dask DataFrame; "
            "pass data.compute(), or one partition of whole tasks at a time"
        )
    if not isinstance(data, pd.DataFrame):
        raise InputError(f"answers must be a DataFrame, not {type(data).__name__}; read_answers reads a file into one")
    for name in COLUMNS:
        if list(data.columns).count(name) != 1:
            held = listed(data.columns) or "none"
            wide = ". For a column for each worker, pass Answers.from_wide(table)" * ("worker" not in data)
            raise InputError(f"the answers need one column named {name!r}; they have {held}{wide}")
    if len(data) > MOST_ANSWERS:
        raise InputError(f"{len(data):,} answers are more than the limit of {MOST_ANSWERS:,}; split them by task")


def check_one_question(data: pd.DataFrame) -> None:
    check_frame(data)
    if "question" in data and len(questions := data["question"].unique()) > 1:
        raise InputError(f"the answers are to several questions ({listed(questions)}); pick one, or use PerQuestion")


def in_arrival_order(data: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, int]]:
    """Applies the optional columns. Returns the rows, and a count of those set aside."""
    check_one_question(data)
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
