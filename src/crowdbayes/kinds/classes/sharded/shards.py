"""The shards on the cluster, each as a `Problem` of its own, and the labels that a fit leaves beside them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError
from crowdbayes.data.answers import Coded
from crowdbayes.kernels.arrays import Codes, Flags, Offsets, Reals
from crowdbayes.kinds.classes.fitted import Fit
from crowdbayes.kinds.classes.label_table import label_table, unlabelled
from crowdbayes.kinds.classes.problem import Problem
from crowdbayes.kinds.classes.scorer import Scorer
from crowdbayes.kinds.classes.sharded import cluster
from crowdbayes.kinds.classes.sharded.cutting import Shard, dd

Call = tuple[Callable[..., Any], tuple[Any, ...]]  # a function of a shard's problem, and its further arguments


@dataclass(frozen=True)
class ShardProblem(Problem):
    timed: Any = None  # the shard's moments
    first: int = 0  # the position of its first task in the whole

    @property
    def moments(self) -> Any:
        return np.zeros(0, complex) if self.timed is None else self.timed


class Setting(NamedTuple):
    """All that a shard needs to become a problem."""

    blank: ShardProblem  # with no tasks, and with numbers for workers
    starts: Offsets  # the position of each shard's first task, and the end
    gold: tuple[Offsets, Codes] | None  # the gold tasks' positions, ascending, and their classes
    changes: tuple[Call, ...] = ()

    def problem(self, number: int, shard: Shard) -> ShardProblem:
        first, gold, label = int(self.starts[number]), None, shard.label.astype(np.int32)
        if self.gold is not None:
            gold, own = np.full(len(shard.tasks), -1, np.int32), self.within(number, self.gold[0])
            gold[self.gold[0][own] - first] = self.gold[1][own]
        codes = {"indptr": shard.indptr, "worker": shard.worker, "label": label, "arrival": label}  # no fit reads that
        answers: Coded = replace(self.blank.answers, tasks=shard.tasks, **codes)
        guides: Any = {"task_prior": shard.task_prior, "machines": shard.machines}
        problem = replace(self.blank, answers=answers, gold=gold, timed=shard.moments, first=first, **guides)
        return reduce(lambda own, change: change[0](own, *change[1]), self.changes, problem)

    def within(self, number: int, tasks: Offsets) -> slice:
        return slice(*tasks.searchsorted(self.starts[number : number + 2]))


class Judged(NamedTuple):
    tasks: pd.Index
    probas: Reals
    sizes: Codes
    gold: Offsets
    unruled: Reals
    split: Flags


@dataclass
class Shards:
    client: Any
    futures: list[Any]
    judged: list[Any] = field(default_factory=list)  # what the fit makes of each, not yet computed

    def each(self, setting: Setting, function: Callable[..., Any], *args: Any) -> list[Any]:
        """function(shard's problem, *args) for each, not yet computed."""
        return cluster.each(_applied, self.futures, cluster.shared(self.client, (setting, function, args)))

    def table(self, fit: Fit) -> Any:
        scheme = fit.scorer.scheme
        probas = pd.DataFrame(fit.probas, fit.tasks, scheme.classes)
        own = label_table(probas, fit.n_answers, scheme, fit.blank, fit.details["split"])
        if self.client.status == "running":
            return dd.from_delayed(
                cluster.each(_table, self.judged, cluster.shared(self.client, (scheme, fit.scorer.unanswered))),
                meta=own[:0],
                verify_meta=False,
            )
        if "tasks_apart" in fit.details:
            raise InputError(
                "the Dask client that held the labels has closed; fit again, and write them before it does"
            )
        return dd.from_pandas(own, npartitions=len(self.futures), sort=False)


def _applied(number: int, shard: Shard, call: tuple[Setting, Callable[..., Any], tuple[Any, ...]]) -> Any:
    setting, function, args = call
    return function(setting.problem(number, shard), *args)


def hints_of(problem: Problem, scorer: Scorer) -> Reals | None:
    return None if scorer.machines is None else scorer.panel.hints(problem.machines, len(problem.answers.tasks))


def judged(problem: ShardProblem, scorer: Scorer) -> Judged:
    probas, found = problem.posterior(scorer, hints_of(problem, scorer))
    sizes = problem.answers.sizes.astype(np.int32)
    split = np.bincount(found["split"], minlength=len(sizes)) > 0
    return Judged(problem.answers.tasks, probas, sizes, found["gold"] + problem.first, found["unruled"], split)


def _table(_: int, own: Judged, common: tuple[Any, Any]) -> pd.DataFrame:
    scheme, blank = common[0], unlabelled(own.probas, own.sizes, common[1])
    probas = pd.DataFrame(own.probas, own.tasks, scheme.classes, copy=False)
    return label_table(probas, own.sizes, scheme, blank, np.flatnonzero(own.split))
