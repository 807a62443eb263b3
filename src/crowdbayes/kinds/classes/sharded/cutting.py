"""From the partitions of a Dask DataFrame, in any order, to shards: coded ranges of whole tasks."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed, optional
from crowdbayes.data.answers import COLUMNS, check_frame, check_identified, coded, in_arrival_order
from crowdbayes.data.books import as_words, encode, extended, locate
from crowdbayes.data.predictions import Said
from crowdbayes.data.priors import TaskPrior
from crowdbayes.data.scheme import check_few
from crowdbayes.data.times import parsed_times
from crowdbayes.kernels.arrays import Codes, Offsets
from crowdbayes.kernels.segments import recode
from crowdbayes.kinds.classes.posing import check_any
from crowdbayes.kinds.classes.sharded import cluster

dd = optional("dask.dataframe", "dask")

SHARD = 8_000_000  # answers, of which a thread holds about 100 bytes each while it codes them
FEW_SHARDS, PROBES = 16, 200  # that small data may have; tasks that a partition shows, to place the shards' edges
IDS = ("task", "answer_id")  # that travel as they are


class Shard(NamedTuple):
    """As `Coded`, with the codes of the whole."""

    tasks: pd.Index
    indptr: Offsets
    worker: Codes
    label: Any  # in as few bytes as hold it
    moments: Any  # time + row × i, which NumPy compares in that order; or None
    dropped: dict[str, int]
    task_prior: TaskPrior | None = None
    machines: Mapping[str, Said] = {}


class Seen(NamedTuple):
    """In some partitions."""

    n_rows: int
    n_answers: int
    workers: pd.Index
    labels: pd.Index
    questions: pd.Index
    probes: "pd.Series[float]"  # by task: the rows that it stands for
    kinds: set[tuple[str, Any]]  # the dtypes that the columns of IDS have


def cut(client: Any, frame: Any, repeats: str, more: pd.Index) -> tuple[list[Any], pd.Index, pd.Index]:
    """The shards' futures, in the order of their tasks; and the books of workers and labels.

    more are tasks that they must have, with answers or without.
    """
    check_frame(dd.utils.make_meta(frame))
    frame = frame[[name for name in (*COLUMNS, "time", "answer_id", "question") if name in frame.columns]]
    parts = frame.to_delayed()
    seen = cluster.computed(client, cluster.reduced(_joined, cluster.each(_seen, parts, None)))
    check_any(seen.n_answers)
    if len(seen.questions) > 1:
        raise InputError(
            f"the answers are to several questions ({listed(seen.questions)}); pick one, or use PerQuestion"
        )
    edges = _edges(seen.probes, max(-(-seen.n_rows // SHARD), min(len(parts), FEW_SHARDS)))
    kinds = {name: [kind for own, kind in seen.kinds if own == name] for name in IDS if name in frame.columns}
    books = seen.workers, seen.labels, edges, {name: _common(own) for name, own in kinds.items()}
    meta = _addressed(0, dd.utils.make_meta(frame), books)
    addressed = dd.from_delayed(
        cluster.each(_addressed, parts, cluster.shared(client, books)), meta=meta, verify_meta=False
    )
    own = _shard_of(pd.Series(more), edges)
    ranges = enumerate(cluster.by_range(addressed, "shard", len(edges) + 1))
    shards = [
        cluster.dask.delayed(_coded, pure=False)(rows, repeats, cluster.shared(client, more[own == at]))
        for at, rows in ranges
    ]
    return client.compute(shards), seen.workers, seen.labels


def _plain(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Each partition may have categories of its own."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column
    return column.astype("Int64" if column.dtype.categories.dtype.kind in "iu" else "string")


def _seen(_: int, rows: pd.DataFrame, __: None) -> Seen:
    (label, labels), task = encode(_plain(rows["label"])), _plain(rows["task"])
    check_few(labels, "the answers have")
    worker, workers = encode(_plain(rows["worker"])[label >= 0])
    check_identified(rows.index[label >= 0], "worker", worker < 0)
    absent = (task.isna() | (task == "") if task.dtype.kind not in "iu" else task.isna()).to_numpy(bool)
    check_identified(rows.index, "task", absent & (label >= 0))
    probes = task[~absent].iloc[:: 1 + len(rows) // PROBES]
    questions = pd.Index(_plain(rows["question"]).unique()[:9] if "question" in rows else [])
    weights = pd.Series(len(rows) / max(len(probes), 1), pd.Index(probes))
    kinds = {(name, _plain(rows[name]).dtype) for name in IDS if name in rows}
    return Seen(len(rows), len(worker), workers, labels, questions, weights, kinds)


def _joined(*parts: Seen) -> Seen:
    filled = [own for own in parts if own.n_rows] or parts[:1]
    n_rows, n_answers, workers, labels, questions, probes, kinds = zip(*filled, strict=True)
    books = [encode(own[0].append(list(own[1:])))[1] for own in (workers, labels, questions)]
    check_few(books[1], "the answers have")
    return Seen(sum(n_rows), sum(n_answers), books[0], books[1], books[2], pd.concat(probes), set().union(*kinds))


def _edges(probes: "pd.Series[float]", n_shards: int) -> pd.Index:
    """The first task of each shard but the first."""
    codes, book = encode(probes.index)
    before = np.append(0, np.cumsum(np.bincount(codes, probes.to_numpy())))
    places = np.unique(before.searchsorted(np.arange(1, n_shards) * before[-1] / n_shards))
    return book[places[places < len(book)]]


def _common(kinds: list[Any]) -> Any:
    """The dtype in which ids travel, or None for their text: partitions may differ, and ids are known by their text."""
    if len(kinds) == 1 and kinds[0] != np.dtype(object):
        return kinds[0]
    return np.dtype(np.int64) if all(isinstance(kind, np.dtype) and kind.kind == "i" for kind in kinds) else None


def _addressed(
    number: int, rows: pd.DataFrame, books: tuple[pd.Index, pd.Index, pd.Index, dict[str, Any]]
) -> pd.DataFrame:
    """With workers and labels as codes, each row's place in the whole, and its shard."""
    ids = {
        name: as_words(rows[name]) if kind is None else _plain(rows[name]).astype(kind).array
        for name, kind in books[3].items()
    }
    shard = _shard_of(pd.Series(ids["task"], copy=False), books[2])
    columns = {"shard": shard.astype(np.int32), "row": np.arange(len(rows)) + (number << 32)} | ids
    for name, wide, dtype in (("worker", books[0], np.int32), ("label", books[1], np.int16)):
        codes, book = encode(_plain(rows[name]))
        columns[name] = recode(codes, locate(book, wide)).astype(dtype, copy=False)
    if "time" in rows:
        columns["time"] = _instants(_plain(rows["time"]))
    return pd.DataFrame(columns, copy=False)


def _shard_of(task: "pd.Series[Any]", edges: pd.Index) -> Any:
    if task.dtype == edges.dtype == np.int64 or task.dtype == edges.dtype == np.int32:
        return np.sort(edges.to_numpy()).searchsorted(task.to_numpy(), "right")
    codes, book = encode(task)
    places, whole = extended(book, edges)
    return np.append(locate(edges, whole).searchsorted(places, "right"), 0)[codes]


def _instants(column: "pd.Series[Any]") -> Any:
    times = parsed_times(column)
    if times.dtype.kind in "mM":
        return times.dt.as_unit("us").astype(np.int64).to_numpy(float)
    if times.dtype.kind not in "iuf":
        raise InputError(f"the time {listed(times, 1)} could be day first or month first; store times as timestamps")
    return times.to_numpy(float)


def _coded(rows: pd.DataFrame, repeats: str, more: pd.Index) -> Shard:
    rows = rows.reset_index(drop=True).drop(columns="shard", errors="ignore")
    if not rows["row"].is_monotonic_increasing:
        rows = rows.take(rows["row"].to_numpy().argsort(kind="stable"))
    rows, again = in_arrival_order(rows)
    label = rows["label"].to_numpy(np.int32)
    own = pd.arrays.IntegerArray(label, label < 0) if label.min(initial=0) < 0 else label
    answers = coded(
        pd.DataFrame({"task": rows["task"].array, "worker": rows["worker"].array, "label": own}, copy=False), repeats, 1
    )
    worker, labels = recode(answers.worker, answers.workers.to_numpy(np.int32)), answers.labels.to_numpy(np.int32)
    moments = None
    if "time" in rows:
        moments = (rows["time"].to_numpy() + 1j * rows["row"].to_numpy())[label >= 0][answers.arrival]
    answers = answers.with_tasks(more) if len(more) else answers
    small = labels.astype(np.min_scalar_type(labels.max(initial=0)))[answers.label]
    return Shard(answers.tasks, answers.indptr, worker, small, moments, dict(Counter(again) + Counter(answers.dropped)))
