"""A `Problem` whose answers are elsewhere. Its own have the books of workers and labels, and no tasks."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import add
from typing import Any, Self

import numpy as np
import pandas as pd

from crowdbayes.data.answers import Coded
from crowdbayes.kernels.arrays import Flags, Offsets, Reals
from crowdbayes.kinds.classes.fitted import Fit
from crowdbayes.kinds.classes.machines.panel import Panel
from crowdbayes.kinds.classes.problem import Problem, Sample, Sum
from crowdbayes.kinds.classes.scorer import Newcomers, Scorer
from crowdbayes.kinds.classes.sharded import cluster
from crowdbayes.kinds.classes.sharded.cutting import dd
from crowdbayes.kinds.classes.sharded.guides import Guides
from crowdbayes.kinds.classes.sharded.shards import Setting, ShardProblem, Shards, hints_of, judged
from crowdbayes.kinds.classes.stats import Stats

gathered = ContextVar("gathered", default=50_000_000)  # the most tasks × classes that come to the client
WEIGHED = 1_000_000  # tasks, on which the machines are weighed


@dataclass(frozen=True, kw_only=True)
class ShardedProblem(Problem):
    shards: Shards
    setting: Setting
    size: int  # answers
    guides: Guides
    _last: list[Reals] = field(default_factory=list, init=False)  # the arguments of expect

    @property
    def n_answers(self) -> int:
        return self.size

    @property
    def n_tasks(self) -> int:
        return int(self.setting.starts[-1])

    @cached_property
    def gold_tally(self) -> Offsets:
        return np.bincount(self.setting.gold[1] if self.setting.gold else [], minlength=len(self.scheme.classes))

    def total(self, function: Callable[..., Sum], *args: Any) -> Sum:
        result: Sum = cluster.computed(self.shards.client, cluster.reduced(_added, self._each(function, *args)))
        return result

    def sample(self, chosen: Callable[..., Flags], *args: Any, most: float = np.inf, of: str = "tasks") -> Sample:
        sizes = np.array(self._all(_n_chosen, chosen, args))
        stride = 1 + int(sizes[:, int(of != "tasks")].sum() // most)
        before = dict(zip(self.setting.starts.tolist(), (np.cumsum(sizes[:, 0]) - sizes[:, 0]).tolist(), strict=False))
        tasks, parts, *each = zip(*self._all(_chosen, chosen, args, before, stride), strict=True)
        codes: Any = {
            name: np.concatenate([getattr(own, name) for own in parts]) for name in ("worker", "label", "arrival")
        }
        indptr = np.append(0, np.cumsum(np.concatenate([own.sizes for own in parts])))
        answers = replace(self.answers, tasks=pd.RangeIndex(len(indptr) - 1), indptr=indptr, **codes)
        known, priors, hints = (None if own[0] is None else np.concatenate(own) for own in each)
        same = self.class_prior, self.attributes, self.n_jobs
        return Sample(
            Problem(answers, self.scheme, known, *same, hints=hints, local=priors, narrow=self.narrow),
            np.concatenate(tasks),
            stride,
        )

    def changed(self, function: Callable[..., Self], *args: Any) -> Self:
        setting = self.setting._replace(changes=(*self.setting.changes, (function, args)))
        return replace(function(self, *args), setting=setting)

    def by_worker(self, produce: Callable[..., tuple[Any, ...]], consume: Callable[..., Sum], *args: Any) -> list[Sum]:
        n = len(self.shards.futures)
        meta = _entries(self.setting.blank, produce, None, n)
        entries = dd.from_delayed(self._each(_entries, produce, args, n), meta=meta, verify_meta=False)
        ranges = cluster.by_range(entries, "range", n)
        return list(cluster.computed(self.shards.client, cluster.each(_consumed, ranges, consume)))

    def without_gold(self, tasks: Offsets) -> Self:
        assert self.setting.gold
        kept = ~np.isin(self.setting.gold[0], tasks)
        return replace(
            self, setting=self.setting._replace(gold=(self.setting.gold[0][kept], self.setting.gold[1][kept]))
        )

    def expect(self, table: Reals, log_prior: Reals, room: Reals | None = None) -> Stats:
        self._last[:] = table, log_prior
        return self.total(Problem.expect, table, log_prior)

    def q(self, sample: Sample) -> Reals:
        """A task's depend on nothing but its own answers, so the sample gives them to the last bit."""
        sweep = sample.problem.sweep
        sweep.expect(self._last[0], self._last[1], sample.problem.offset, self._gold_of(sample.tasks))
        return sweep.q()

    def total_with_q(self, function: Callable[[Problem, Reals], Sum]) -> Sum:
        return self.total(_with_q, function, *self._last)  # type: ignore[no-any-return]

    def fit(
        self, scorer: Scorer, counts: Reals | None = None, history: Any = (), converged: bool = True, /, **details: Any
    ) -> Fit:
        counts = self.total(_counts, _light(scorer)) if counts is None else counts
        return self._with_tasks(super().fit(scorer, counts, history, converged, **details))

    def _with_tasks(self, fit: Fit) -> Fit:
        self.shards.judged = self._each(judged, _light(fit.scorer))
        if self.n_tasks * len(self.scheme.classes) > gathered.get():
            return fit._replace(details=fit.details | {"tasks_apart": self.n_tasks})
        tasks, *arrays = zip(*cluster.computed(self.shards.client, self.shards.judged), strict=True)
        probas, sizes, gold, unruled, split = map(np.concatenate, arrays)
        fit = fit._replace(tasks=tasks[0].append(list(tasks[1:])), probas=probas, n_answers=sizes)
        return fit._replace(details=fit.details | {"gold": gold, "unruled": unruled, "split": np.flatnonzero(split)})

    def guided(self, fit: Fit) -> tuple[Problem, Fit]:
        sample = self.sample(_spoken_of, most=WEIGHED)
        own = replace(sample.problem, **self.guides.among(sample.tasks)._asdict())
        probas, found = own.posterior(fit.scorer, hints_of(own, fit.scorer))
        details = fit.details | found | {"stride": sample.stride}
        return own, fit._replace(
            tasks=own.answers.tasks, probas=probas, n_answers=own.answers.sizes.astype(np.int32), details=details
        )

    def hinted(self, panel: Panel, hints: Reals) -> Self:
        return self.changed(_hinted, panel)

    def judged(self, fit: Fit, panel: Panel, hints: Reals) -> Fit:
        return self._with_tasks(fit._replace(scorer=replace(fit.scorer, machines=panel)))

    def _gold_of(self, tasks: Offsets) -> Any:
        if not self.setting.gold:
            return None
        return np.append(self.setting.gold[1], np.int32(-1))[
            pd.Index(self.setting.gold[0]).get_indexer(pd.Index(tasks))
        ]

    def _each(self, function: Callable[..., Any], *args: Any) -> list[Any]:
        setting = self.setting._replace(blank=replace(self.setting.blank, narrow=self.narrow))
        return self.shards.each(setting, function, *args)

    def _all(self, function: Callable[..., Any], *args: Any) -> list[Any]:
        return list(cluster.computed(self.shards.client, self._each(function, *args)))


def _light(scorer: Scorer) -> Scorer:
    return replace(scorer, workers=pd.RangeIndex(len(scorer.workers)), newcomers=Newcomers(), n_jobs=1)


def _spoken_of(problem: Problem) -> Flags:
    flags = np.zeros(problem.n_tasks, bool)
    for own in problem.machines.values():
        flags[own.tasks] = True
    return flags


def _hinted(problem: Any, panel: Panel) -> Any:
    return replace(problem, hints=panel.hints(problem.machines, len(problem.answers.tasks)))


def _added(*parts: Any) -> Any:
    return tuple(_added(*own) for own in zip(*parts, strict=True)) if type(parts[0]) is tuple else reduce(add, parts)


def _n_chosen(problem: Problem, chosen: Callable[..., Flags], args: Any) -> tuple[int, int]:
    flags = chosen(problem, *args)
    return int(flags.sum()), int(problem.answers.sizes[flags].sum())


def _chosen(
    problem: ShardProblem, chosen: Callable[..., Flags], args: Any, before: dict[int, int], stride: int
) -> tuple[Offsets, Coded, Any, Any, Any]:
    """before has, for each shard's first task, how many are chosen before it."""
    tasks = np.flatnonzero(chosen(problem, *args))[-before[problem.first] % stride :: stride]
    part = problem.part(tasks)
    return (
        tasks + problem.first,
        replace(part.answers, tasks=pd.RangeIndex(len(tasks))),
        part.gold,
        part.local,
        part.hints,
    )


def _entries(problem: Problem, produce: Callable[..., tuple[Any, ...]], args: Any, n_ranges: int) -> pd.DataFrame:
    worker, moment, value = (
        (np.zeros(0, kind) for kind in (np.int32, complex, np.int8)) if args is None else produce(problem, *args)
    )
    columns = {"worker": worker, "time": moment.real, "row": moment.imag, "value": value}
    return pd.DataFrame({"range": worker.astype(np.int64) * n_ranges // problem.shape[0]} | columns)


def _consumed(_: int, rows: pd.DataFrame, consume: Callable[..., Any]) -> Any:
    return consume(
        rows["worker"].to_numpy(), rows["time"].to_numpy() + 1j * rows["row"].to_numpy(), rows["value"].to_numpy()
    )


def _with_q(problem: Problem, function: Callable[[Problem, Reals], Any], table: Reals, log_prior: Reals) -> Any:
    problem.expect(table, log_prior)
    return problem.total_with_q(function)


def _counts(problem: Problem, scorer: Scorer) -> Reals:
    return problem.given(problem.posterior(scorer)[0]).counts
