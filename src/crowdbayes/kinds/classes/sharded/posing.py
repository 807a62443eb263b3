"""As `pose`, for a Dask DataFrame."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed, one_of
from crowdbayes.data.answers import REPEATS, Coded
from crowdbayes.data.books import encode, locate
from crowdbayes.data.free_text import check_counts
from crowdbayes.data.gold import Gold, check_given, check_known, clean_truth
from crowdbayes.kernels.arrays import Offsets
from crowdbayes.kernels.runner import CHUNK
from crowdbayes.kernels.segments import recode, tally
from crowdbayes.kinds.classes.posing import problem_of
from crowdbayes.kinds.classes.problem import Problem
from crowdbayes.kinds.classes.sharded import cluster
from crowdbayes.kinds.classes.sharded.cutting import Shard, cut
from crowdbayes.kinds.classes.sharded.problem import ShardedProblem, gathered
from crowdbayes.kinds.classes.sharded.shards import Setting, ShardProblem, Shards


class Contents(NamedTuple):
    """Of some shards."""

    workers: Offsets  # the answers of each
    labels: Offsets
    n_answered: int
    dropped: Counter[str]
    n_tasks: list[int]  # these three by shard
    examples: list[pd.Index]
    gold: list[tuple[Any, Any]]  # the rows of the gold that it has, and their tasks


@contextmanager
def posed(
    settings: Any, frame: Any, true_labels: Any, workers: Any, guides: dict[str, Any]
) -> Iterator[ShardedProblem]:
    """With no current client it starts one, which stays only if the labels are left on it."""
    if given := [name for name, value in guides.items() if value is not None]:
        raise InputError(f"a fit to a Dask DataFrame takes no {listed(given)}; fit in memory for that")
    one_of("repeats", settings.repeats, REPEATS)
    truth = clean_truth({} if true_labels is None else true_labels)
    own = None if (client := cluster.current_client()) else cluster.local_client(settings.n_jobs)
    try:
        problem = _posed(client or own, settings, frame, truth, workers)
        yield problem
        if own and problem.n_tasks * len(problem.scheme.classes) > gathered.get():
            own = None
    finally:
        if own:
            own.close()


def _posed(client: Any, settings: Any, frame: Any, truth: "pd.Series[Any]", attributes: Any) -> ShardedProblem:
    futures, workers, labels = cut(client, frame, settings.repeats)
    asked = cluster.shared(client, (len(workers), len(labels), truth.index))
    found = cluster.computed(client, cluster.reduced(_joined, cluster.each(_contents, futures, asked)))
    starts, places = np.append(0, np.cumsum(found.n_tasks)), np.full(len(truth), -1, np.int64)
    for start, (rows, tasks) in zip(starts, found.gold, strict=False):
        places[rows] = start + tasks
    check_known(truth.index, places, found.examples[0], "the gold", quiet=False)
    rows = np.argsort(places)[np.count_nonzero(places < 0) :]
    gold = Gold(*encode(truth.iloc[rows])) if len(rows) else None

    used, none = (found.workers > 0, found.labels > 0), np.zeros(0, np.int32)  # a repeat may have been the only one
    books = found.examples[0][:0], workers[used[0]].rename("worker"), labels[used[1]].rename("label")
    answers = Coded(*books, np.zeros(1, np.int64), none, none, none, dict(found.dropped), "time" in frame.columns)
    check_counts(settings, answers.labels, found.labels[used[1]], found.n_answered)
    if gold:
        check_given(settings, answers.labels, gold.values, truth)
    whole, size = problem_of(settings, answers, answers.labels, gold, attributes), int(found.labels.sum())
    known, whole = whole.gold, replace(whole, gold=None, narrow=size > CHUNK)
    numbered = replace(answers, workers=pd.RangeIndex(len(answers.workers)))
    blank = ShardProblem(numbered, whole.scheme, None, whole.class_prior, pd.DataFrame(index=numbered.workers), 1)
    changes = () if used[0].all() and used[1].all() else ((_renumbered, used),)
    setting = Setting(blank, starts, None if known is None else (places[rows], known), changes)
    fields = {name: getattr(whole, name) for name in Problem.__dataclass_fields__}
    return ShardedProblem(**fields, shards=Shards(client, futures), setting=setting, size=size)


def _contents(_: int, shard: Shard, asked: tuple[int, int, pd.Index]) -> Contents:
    places = locate(asked[2], shard.tasks) if len(asked[2]) else np.zeros(0, np.int32)
    tallies = tally(shard.worker, asked[0]), np.bincount(shard.label, minlength=asked[1])
    gold, n_answered = (np.flatnonzero(places >= 0), places[places >= 0]), int(np.count_nonzero(np.diff(shard.indptr)))
    return Contents(
        *tallies, n_answered, Counter(shard.dropped), [len(shard.tasks)], [shard.tasks[:4].copy(deep=True)], [gold]
    )


def _joined(*parts: Contents) -> Contents:
    return Contents(*(sum(values[1:], values[0]) for values in zip(*parts, strict=True)))


def _renumbered(problem: Problem, *used: Any) -> Problem:
    answers = problem.answers
    worker, label = (
        recode(codes, np.cumsum(own, dtype=np.int32) - 1)
        for codes, own in zip((answers.worker, answers.label), used, strict=True)
    )
    return replace(problem, answers=replace(answers, worker=worker, label=label))
