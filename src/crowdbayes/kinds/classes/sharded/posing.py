"""As `pose`, for a Dask DataFrame."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from crowdbayes._errors import one_of
from crowdbayes.data import priors
from crowdbayes.data.answers import REPEATS, Coded, is_dask
from crowdbayes.data.books import as_list, encode, locate
from crowdbayes.data.free_text import check_counts
from crowdbayes.data.gold import Gold, check_given, check_known, clean_truth
from crowdbayes.data.predictions import prediction_rows, predictions
from crowdbayes.data.scheme import declared
from crowdbayes.kernels.arrays import Offsets, log
from crowdbayes.kernels.runner import CHUNK
from crowdbayes.kernels.segments import recode, tally
from crowdbayes.kinds.classes.posing import check_apart, problem_of
from crowdbayes.kinds.classes.problem import Problem
from crowdbayes.kinds.classes.sharded import cluster
from crowdbayes.kinds.classes.sharded.cutting import Shard, cut
from crowdbayes.kinds.classes.sharded.guides import Guides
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
    guided: list[tuple[Any, Any]]  # the same for the tasks of machines and priors
    n_both: int  # of those, how many have answers


@contextmanager
def posed(
    settings: Any, frame: Any, true_labels: Any, workers: Any, guides: dict[str, Any]
) -> Iterator[ShardedProblem]:
    """With no current client it starts one, which stays only if the labels are left on it."""
    one_of("repeats", settings.repeats, REPEATS)
    truth = clean_truth({} if true_labels is None else true_labels)
    own = None if (client := cluster.current_client()) else cluster.local_client(settings.n_jobs)
    try:
        problem = _posed(client or own, settings, frame, truth, workers, **guides)
        yield problem
        if own and problem.n_tasks * len(problem.scheme.classes) > gathered.get():
            own = None
    finally:
        if own:
            own.close()


def _posed(
    client: Any,
    settings: Any,
    frame: Any,
    truth: "pd.Series[Any]",
    attributes: Any,
    machines: Any = None,
    task_prior: Any = None,
) -> ShardedProblem:
    machines, task_prior = (own.compute() if is_dask(own) else own for own in (machines, task_prior))
    named = [] if machines is None else [pd.Index(prediction_rows(machines, as_list(declared(settings)))["task"])]
    named += [task_prior.index] if isinstance(task_prior, pd.DataFrame) else []
    more = encode(named[0].append(named[1:]))[1] if named else truth.index[:0]
    futures, workers, labels = cut(client, frame, settings.repeats, more)
    asked = cluster.shared(client, (len(workers), len(labels), truth.index, more))
    found = cluster.computed(client, cluster.reduced(_joined, cluster.each(_contents, futures, asked)))
    starts = np.append(0, np.cumsum(found.n_tasks))
    places, guided = _positions(found.gold, starts, len(truth)), _positions(found.guided, starts, len(more))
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
    prior, said = None, {}
    if task_prior is not None:
        logs = log(priors.doubted(priors.probabilities(task_prior, whole.scheme.classes, "task_prior")))
        prior = priors.TaskPrior(cast(Any, guided[locate(task_prior.index, more)]), logs)
    if machines is not None:
        check_apart(machines := prediction_rows(machines, [*labels, *as_list(declared(settings))]), answers.workers)
        check_known(more, np.full(len(more), found.n_both - 1), found.examples[0], "the machines", quiet=True)
        given = predictions(machines, whole.scheme, settings.repeats)
        said = {name: own._replace(tasks=cast(Any, guided[own.tasks])) for name, own in given.among(more).items()}
        whole = replace(whole, answers=replace(answers, dropped=answers.dropped | given.dropped))
    guides = Guides(prior, said)
    fields = {name: getattr(whole, name) for name in Problem.__dataclass_fields__}
    fields["machines"] = guides.among(range(0)).machines
    shards = Shards(client, guides.handed_out(client, futures, starts))
    return ShardedProblem(**fields, shards=shards, setting=setting, size=size, guides=guides)


def _positions(found: list[tuple[Any, Any]], starts: Offsets, n: int) -> Offsets:
    places = np.full(n, -1, np.int64)
    for start, (rows, tasks) in zip(starts, found, strict=False):
        places[rows] = start + tasks
    return places


def _contents(_: int, shard: Shard, asked: tuple[int, int, pd.Index, pd.Index]) -> Contents:
    places = (locate(own, shard.tasks) if len(own) else np.zeros(0, np.int32) for own in asked[2:])
    gold, guided = ((np.flatnonzero(own >= 0), own[own >= 0]) for own in places)
    answered = np.diff(shard.indptr) > 0
    return Contents(
        tally(shard.worker, asked[0]),
        np.bincount(shard.label, minlength=asked[1]),
        int(answered.sum()),
        Counter(shard.dropped),
        [len(shard.tasks)],
        [shard.tasks[:4].copy(deep=True)],
        [gold],
        [guided],
        int(answered[guided[1]].sum()),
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
