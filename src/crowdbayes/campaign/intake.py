"""Users' answers as rows for the store, and which of them a campaign has seen before."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdbayes._errors import InputError, counted, quoted, real, warn
from crowdbayes.base.judge import Answer, Judge
from crowdbayes.data.answers import COLUMNS, Answers, check_frame, check_one_question
from crowdbayes.data.books import text
from crowdbayes.data.numerals import numerals
from crowdbayes.data.times import arrival_order, parsed_times
from crowdbayes.io.zooniverse.scan import LOGGED_OUT
from crowdbayes.kernels.arrays import Codes, Offsets
from crowdbayes.kernels.segments import group

PART = 50_000  # answers and tasks that are Python objects at a time
REPEATED, SECOND = "same answer_id as an earlier row", "repeated answer"
Row = tuple[str, str, str | None, int, Any, Any, str]  # in the order of STORED, so that it begins an Answer
STORED = "worker, label, answer_id, arrival, time, price, task"


class Column(NamedTuple):
    codes: Codes  # -1 where a value is missing or empty
    names: NDArray[Any]  # text


@dataclass(frozen=True)
class Batch:
    task: Column
    worker: Column
    label: Column
    ids: Any  # these three are by row, or None
    times: Any
    prices: Any
    rows: Offsets  # those with a label, in order of arrival
    integer_ids: bool
    dated: bool
    dropped: dict[str, int]
    questions: list[str]  # that the answers name

    def parts(self, first_arrival: int) -> Iterator[dict[str, list[Row]]]:
        """Some tasks at a time, each with all of its answers in order. A task whose rows have no label has none."""
        indptr, arrivals = group(self.task.codes[self.rows], len(self.task.names))
        work, now = indptr + np.arange(len(indptr)), time.time()
        edges = sorted({0, *np.searchsorted(work, np.arange(PART, work[-1], PART)).tolist(), len(indptr) - 1})
        for start, stop in pairwise(edges):
            arrival = arrivals[indptr[start] : indptr[stop]]
            at = self.rows[arrival]
            task, worker, label = (names[codes[at]].tolist() for codes, names in (self.task, self.worker, self.label))
            ids = [None] * len(at) if self.ids is None else _texts(self.ids[at])
            times = [now] * len(at) if self.times is None else self.times[at].tolist()
            prices = [np.nan] * len(at) if self.prices is None else self.prices[at].tolist()  # NaN is stored as NULL
            numbers = (arrival + np.int64(first_arrival)).tolist()
            rows = list(zip(worker, label, ids, numbers, times, prices, task, strict=True))
            ends = pairwise((indptr[start : stop + 1] - indptr[start]).tolist())
            yield {name: rows[low:high] for name, (low, high) in zip(self.task.names[start:stop], ends, strict=True)}


def read_batch(data: Any, judge: Judge, price: float | None) -> Batch:
    """From a frame, Answers, or one answer as a mapping, which is spared the cost of making a frame."""
    questions, data = judge.questions(data), judge.rows(data)
    columns: Any = data.to_frame() if isinstance(data, Answers) else data
    if isinstance(data, Mapping):
        if not data.keys() >= {*COLUMNS}:
            check_frame(pd.DataFrame([data]))
        columns, index = {name: _one(value) for name, value in data.items()}, cast(Any, [0])
    else:
        check_one_question(columns)
        index = columns.index
    given = {name: columns[name] for name in COLUMNS}
    task, worker, label = (column(values, name) for name, values in given.items())
    rows = np.flatnonzero(label.codes >= 0)
    for name, codes in (("task", task.codes), ("worker", worker.codes)):
        if len(absent := rows[codes[rows] < 0]):
            raise InputError(f"row {index[absent[0]]} has no {name}; fill it in or remove the row")
    times, dated = None, True
    if "time" in columns:
        parsed = parsed_times(pd.Series(columns["time"], copy=False).infer_objects())
        order = arrival_order(parsed) if len(index) > 1 else rows
        rows, dated = order[label.codes[order] >= 0].astype(np.int64), parsed.dtype.kind == "M"
        times = _seconds(parsed) if parsed.dtype.kind in "mM" else parsed.to_numpy()
    dropped = Counter({"no label": len(index) - len(rows)}) + Counter(getattr(data, "attrs", {}).get("dropped"))
    return Batch(
        task,
        worker,
        Column(label.codes, np.array(judge.stored(label.names.tolist()), object)),
        getattr(ids := columns.get("answer_id"), "array", ids),
        times,
        _prices(columns.get("price"), price, len(index)),
        rows,
        given["task"].dtype.kind in "iu",
        dated,
        dict(dropped),
        questions,
    )


def column(values: Any, name: str) -> Column:
    """Values with the same text are one. The names are sorted, as the store keeps them."""
    if isinstance(values, np.ndarray) and len(values) == 1 and isinstance(values[0], str | np.integer) and values[0]:
        return Column(np.zeros(1, np.int32), np.array([text(values[0])], object))  # spares one answer the hashing
    try:
        codes, distinct = (
            pd.factorize(values) if isinstance(values, np.ndarray) else getattr(values, "array", values).factorize()
        )
    except TypeError as error:
        raise InputError(f"column {name!r} must hold single values such as text or numbers ({error})") from None
    texts = [text(value) for value in distinct.tolist()]
    book = {name: code for code, name in enumerate(sorted({"", *texts}), -1)}
    return Column(np.array([*map(book.get, texts), -1], np.int32)[codes], np.fromiter(book, object, len(book))[1:])


def unseen(rows: list[Row], stored: Sequence[Answer], by_id: bool = False) -> tuple[list[Row], int]:
    """The rows of one task that are new, and how many of the others repeat an earlier row's answer_id.

    An answer is known if its task has its answer_id. Where either has no id, the nth answer with one worker and label
    is the nth that is stored. With by_id, a known id may come with another worker or label.
    """
    if not stored and all(row[2] is None for row in rows):
        return rows, 0
    if len(rows) == 1 and all(one[0] != rows[0][0] and (one[2] is None or one[2] != rows[0][2]) for one in stored):
        return rows, 0
    contents = {answer[2]: answer[:2] for answer in stored}
    every, bare = Counter(answer[:2] for answer in stored), Counter(one[:2] for one in stored if one[2] is None)
    new, repeated, met, nth = [], 0, set(), Counter[tuple[str, str]]()
    for row in rows:
        content, name = row[:2], row[2]
        if name is not None and name in contents:
            if (before := contents[name]) != content and not by_id and not _renamed(before, content):
                raise InputError(
                    f"task {quoted(row[-1])} has the answer_id {quoted(name)} twice: {quoted(before[1])} by "
                    f"{quoted(before[0])}, and then {quoted(content[1])} by {quoted(content[0])}; "
                    "give each answer its own id, since a campaign cannot take one back"
                )
            repeated += name in met
        else:
            contents[name] = content
            nth[content] += 1
            if nth[content] > (every if name is None else bare)[content]:
                new.append(row)
        met.add(name)
    return new, repeated


def _renamed(before: Answer, now: Answer) -> bool:
    """Each Zooniverse export gives a logged-out volunteer another token."""
    return bool(before[1] == now[1] and before[0].startswith(LOGGED_OUT) and now[0].startswith(LOGGED_OUT))


def _one(value: Any) -> NDArray[Any]:
    return np.fromiter([value], np.int64 if _is_integer(value) else object, 1)


def _is_integer(value: Any) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool) and abs(int(value)) < 2**63


def _texts(values: Any) -> list[str | None]:
    present = (~pd.isna(values)).tolist()
    return [(text(value) or None) if there else None for value, there in zip(values.tolist(), present, strict=True)]


def _seconds(times: "pd.Series[Any]") -> NDArray[np.float64]:
    """A time without a zone is taken to be in UTC."""
    exact = times.to_numpy("datetime64[us]" if times.dtype.kind == "M" else "timedelta64[us]")
    return np.asarray(exact.astype(np.int64) / 1e6)


def _prices(given: Any, price: float | None, n: int) -> Any:
    usual = np.nan if price is None else real("price", price, 0, np.inf, "[)")
    if given is None:
        return None if price is None else np.full(n, usual)
    values = pd.Series(given, copy=False)
    prices = numerals(values.rename("price"), "row")[0]
    if len(odd := np.flatnonzero(~np.isfinite(prices) & values.notna().to_numpy())):
        example = quoted(values.iloc[odd[0]])
        warn(f"the price of {counted(len(odd), 'answer')} is no plain number, such as {example}, and is not kept")
    return np.where(np.isfinite(prices), prices, usual)
