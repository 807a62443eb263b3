"""What a fit starts from, and its passes over the answers.

A fit that reaches the answers only through the methods of the second half of `Problem` also runs on shards.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd

from crowdbayes._errors import AbsenceWarning, InputError, listed, warn
from crowdbayes.data import priors
from crowdbayes.data.answers import Coded
from crowdbayes.data.books import locate, words
from crowdbayes.data.predictions import Said
from crowdbayes.data.scheme import Scheme
from crowdbayes.kernels.arrays import Codes, Flags, Offsets, Reals, normalised
from crowdbayes.kernels.segments import owners, recode, sum_rows
from crowdbayes.kernels.sweep import NarrowSweep, Sweep
from crowdbayes.kinds.classes.fitted import Fit
from crowdbayes.kinds.classes.label_table import split_votes
from crowdbayes.kinds.classes.machines.network import Described
from crowdbayes.kinds.classes.machines.panel import Panel
from crowdbayes.kinds.classes.records import Records
from crowdbayes.kinds.classes.scorer import Scorer
from crowdbayes.kinds.classes.stats import Stats

Sum = TypeVar("Sum")
MANY_LABELS = range(33, 2001)  # with so many, a matrix for each worker is avoided. More are taken for a mistake
MANY_CELLS = 1 << 20  # numbers in the workers' matrices, under which those cost little all the same
MISSED = 7  # random gold seldom lacks a class of which it should have so many tasks


class Earlier(NamedTuple):
    """A fit that this one continues, in the codes of this one."""

    fit: Fit
    stats: Stats  # without the answers that are fitted again
    share: float  # of all answers, those that stats holds
    workers: Codes
    labels: Codes
    gold: pd.Index  # its gold tasks
    n_gold: int  # those that this one lacks
    records: Records | None = None  # in the place of the counts of stats, until workers are merged

    @property
    def n_answers(self) -> Reals:
        """By worker: those that stats holds."""
        return np.asarray(self.records.tally.sum(axis=1) if self.records else self.stats.counts.sum(axis=(1, 2)))


class Sample(NamedTuple):
    problem: "Problem"  # of these tasks alone
    tasks: Offsets  # their positions in the whole
    stride: int


@dataclass(frozen=True)
class Problem:
    """Everything that a fit needs, coded and checked."""

    answers: Coded
    scheme: Scheme
    gold: Codes | None  # by task: its class, or -1
    class_prior: Reals | None  # the user's fixed proportions
    attributes: pd.DataFrame  # folded text, a row per worker
    n_jobs: int | None
    task_prior: priors.TaskPrior | None = None
    earlier: Earlier | None = None
    machines: Mapping[str, Said] = field(default_factory=dict)
    described: Described | None = None
    hints: Reals | None = None  # (tasks, classes): the log-likelihoods of what those two say, once that is known
    local: Reals | None = None  # (tasks, classes): added to each task's log prior, for judging the workers only
    narrow: bool = False  # whether the sweep works in fixed point

    @cached_property
    def label(self) -> Codes:
        """Each answer's label in the scheme."""
        if len(self.scheme.labels) == len(self.answers.labels):
            return self.answers.label
        return recode(self.answers.label, self.scheme.label_codes(self.answers.labels))

    @cached_property
    def named(self) -> Codes:
        """The class that each answer names, or -1."""
        plain = np.array_equal(self.scheme.label_class, np.arange(len(self.scheme.labels)))
        return self.label if plain else recode(self.label, self.scheme.label_class)

    @cached_property
    def rows(self) -> Codes:
        rows: Codes = self.answers.worker * np.int32(len(self.scheme.labels))
        rows += self.label
        return rows

    @cached_property
    def known(self) -> Offsets:
        """The tasks that have answers or gold."""
        return np.flatnonzero((self.answers.sizes > 0) | (False if self.gold is None else self.gold >= 0))

    @property
    def fixed_prior(self) -> Reals:
        """The user's proportions, or else equal ones."""
        return normalised(np.ones(len(self.scheme.classes))) if self.class_prior is None else self.class_prior

    @property
    def many_labels(self) -> bool:
        return len(self.scheme.labels) in MANY_LABELS

    @property
    def records(self) -> Records | None:
        return self.earlier.records if self.earlier else None

    def votes(self, weight: Reals | None = None, habits: Reals | None = None) -> Reals:
        """(tasks, classes): how many answers point to each class, each with its worker's weight.

        habits, of shape (workers, classes), are taken from each vote before it is weighed.
        """
        indptr, pointing, width = self.answers.indptr, self.scheme.pointing, len(self.scheme.classes)
        if weight is None:
            return sum_rows(indptr, self.label, pointing, self.n_jobs)
        if not self.many_labels:
            each = pointing if habits is None else (pointing - habits[:, None]) * pointing.sum(axis=1, keepdims=True)
            return sum_rows(indptr, self.rows, (weight[:, None, None] * each).reshape(-1, width), self.n_jobs)
        votes = self._by_class(owners(indptr), weight[self.answers.worker], len(indptr) - 1)
        if habits is not None:
            table = np.vstack([weight[:, None] * habits, np.zeros(width)])
            voter = np.where(self.named >= 0, self.answers.worker, np.int32(len(weight)))
            votes -= sum_rows(indptr, voter, table, self.n_jobs)
        return votes

    def of_votes(self, values: Reals) -> Reals:
        """By answer: the entry of values, which are (tasks, classes), that it points to, or 0."""
        return np.asarray(values[owners(self.answers.indptr), self.named] * (self.named >= 0))

    def met(self, values: Reals) -> Reals:
        """(3, workers, classes): the sums of values, which are (tasks, classes), over each worker's votes, over their
        abstentions, and over their votes for that class alone."""
        if self.many_labels:
            own = self._by_class(self.answers.worker, self.of_votes(values), self.shape[0])
            return np.array([*self._by_voter.count(values).transpose(1, 0, 2), own])
        counts, pointing = self.sweep.count(values), self.scheme.pointing
        sums = np.zeros((3, self.shape[0], self.shape[2]))
        for label, named in enumerate(self.scheme.label_class):
            sums[int(named < 0)] += counts[:, label]
        np.einsum("klj,lj->kj", counts, pointing, out=sums[2])
        return sums

    def _by_class(self, code: Codes, values: Reals, size: int) -> Reals:
        """(codes, classes): the sums of values, which are by answer, under the class that each answer names."""
        width, cast = len(self.scheme.classes), self.named >= 0
        cells = code[cast].astype(np.int64) * width + self.named[cast]
        return np.bincount(cells, values[cast], size * width).astype(float, copy=False).reshape(size, width)

    @cached_property
    def _by_voter(self) -> Sweep:
        """With two rows for each worker: their votes, and their abstentions."""
        rows = 2 * self.answers.worker + (self.named < 0)
        return Sweep(self.answers.indptr, rows, (self.shape[0], 2, self.shape[2]), self.n_jobs)

    def merged(self, row: Codes) -> Self:
        """Workers who have the same row become one, who has the first one's name and attributes."""
        first = np.unique(row, return_index=True)[1]
        answers = replace(self.answers, workers=self.answers.workers[first], worker=recode(self.answers.worker, row))
        if (earlier := self.earlier) and earlier.records:
            earlier = earlier._replace(stats=replace(earlier.stats, counts=earlier.records.counts(row)), records=None)
        return replace(self, answers=answers, attributes=self.attributes.iloc[first], earlier=earlier)

    def vote_shares(self) -> Reals:
        """Where every iterative fit starts. Gold overrides the votes."""
        return self.with_gold(normalised(self.votes()))

    def shuffled_by_class(self, seed: int) -> Offsets:
        """The known tasks in an order from which every nth gives a random sample with its share of each class."""
        order = np.random.default_rng(seed).permutation(self.known)
        return order[np.argsort(self.vote_shares()[order].argmax(axis=1), kind="stable")]

    def with_gold(self, probas: Reals) -> Reals:
        if self.gold is not None:
            known = np.flatnonzero(self.gold >= 0)
            probas[known] = 0
            probas[known, self.gold[known]] = 1
        return probas

    def row_tally(self) -> Offsets:
        """(workers, labels): the answers."""
        return self.sweep.sizes.reshape(self.shape[:2])

    def gold_counts(self) -> Reals:
        """(workers, labels, classes): the answers to gold tasks."""
        return self.sweep.count(self.with_gold(np.zeros((len(self.answers.tasks), len(self.scheme.classes)))))

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.answers.workers), len(self.scheme.labels), len(self.scheme.classes)

    @cached_property
    def sweep(self) -> Sweep:
        """With a matrix for each worker."""
        kind = NarrowSweep if self.narrow else Sweep
        return kind(self.answers.indptr, self.rows, self.shape, self.n_jobs)

    @property
    def moments(self) -> Any:
        """By answer: what increases with the time of arrival, in all shards alike."""
        return self.answers.arrival

    def part(self, tasks: Offsets) -> "Problem":
        each: Any = {name: getattr(self, name) for name in ("gold", "hints", "local")}
        each = {name: None if own is None else own[tasks] for name, own in each.items()}
        same: Any = {name: getattr(self, name) for name in ("scheme", "class_prior", "attributes", "n_jobs", "narrow")}
        return Problem(self.answers.at(tasks), **each, **same)

    @cached_property
    def offset(self) -> Reals | None:
        """All that is added to each task's log prior, but for the user's own."""
        return self.local if self.hints is None else self.hints if self.local is None else self.hints + self.local

    def given(self, probas: Reals) -> Stats:
        """Of its own answers, for these probabilities."""
        own = self.task_prior
        return Stats(
            self.sweep.count(probas), np.einsum("ij->j", probas if own is None else np.delete(probas, own.tasks, 0))
        )

    # What follows is of all shards together.

    @property
    def n_answers(self) -> int:
        return len(self.answers)

    @property
    def n_tasks(self) -> int:
        return len(self.answers.tasks)

    @cached_property
    def gold_tally(self) -> Offsets:
        """By class: its gold tasks."""
        return np.bincount([] if self.gold is None else self.gold[self.gold >= 0], minlength=len(self.scheme.classes))

    def total(self, function: Callable[..., Sum], *args: Any) -> Sum:
        """function(shard, *args), summed over the shards. A tuple is summed entry by entry."""
        return function(self, *args)

    def sample(self, chosen: Callable[..., Flags], *args: Any, most: float = np.inf, of: str = "tasks") -> Sample:
        """Every so many of the tasks for which chosen(shard, *args) holds, up to about the most tasks or answers."""
        tasks = np.flatnonzero(chosen(self, *args))
        stride = 1 + int((len(tasks) if of == "tasks" else self.answers.sizes[tasks].sum()) // most)
        return Sample(self.part(tasks[::stride]), tasks[::stride], stride)

    def changed(self, function: Callable[..., Self], *args: Any) -> Self:
        """With function(shard, *args) in the place of each shard."""
        return function(self, *args)

    def by_worker(self, produce: Callable[..., tuple[Any, ...]], consume: Callable[..., Sum], *args: Any) -> list[Sum]:
        """produce(shard, *args) gives entries as three columns: workers, moments and small integers. consume(*columns)
        then gets all those of one range of workers after another."""
        return [consume(*produce(self, *args))]

    def without_gold(self, tasks: Offsets) -> Self:
        assert self.gold is not None
        gold = self.gold.copy()
        gold[tasks] = -1
        return replace(self, gold=gold)

    def start(self) -> Stats:
        """For the vote shares. Like those of expect, they include an earlier fit's."""
        return self.total(_start) + getattr(self.earlier, "stats", None)

    def expect(self, table: Reals, log_prior: Reals, room: Reals | None = None) -> Stats:
        """For the probabilities that these log-likelihoods give. room is earlier counts, which may be overwritten."""
        own, offset = self.task_prior, self.offset
        if own is not None:
            offset = np.zeros((self.n_tasks, len(log_prior))) if offset is None else offset.copy()
            offset[own.tasks] += own.logs - log_prior
        stats = Stats(*self.sweep.expect(table, log_prior, offset, self.gold, room))
        if own is not None:
            q = self.sweep.q(own.tasks)
            bound = stats.bound + float(np.vdot(q[q > 0], own.logs[q > 0]))
            stats = replace(stats, totals=np.maximum(stats.totals - q.sum(axis=0), 0), bound=bound)
        return stats + getattr(self.earlier, "stats", None)

    def q(self, sample: Sample) -> Reals:
        """The probabilities that the last expect found."""
        return self.sweep.q(sample.tasks)

    def total_with_q(self, function: Callable[["Problem", Reals], Sum]) -> Sum:
        """As total, with a copy of those probabilities."""
        return function(self, self.sweep.q())

    def fit(
        self, scorer: Scorer, counts: Reals | None = None, history: Any = (), converged: bool = True, /, **details: Any
    ) -> Fit:
        """The result, from what an estimator learned. counts are those of Stats, where it has them at hand."""
        answers, scorer = self.answers, replace(scorer, n_jobs=self.n_jobs)
        probas, unruled = self.posterior(scorer)
        counts = (self.given(probas) + getattr(self.earlier, "stats", None)).counts if counts is None else counts
        details |= unruled
        if self.earlier:
            taught = words(self.earlier.fit.taught)
            details["earlier_tasks"] = taught[locate(taught, answers.tasks) < 0]
        sizes = answers.sizes.astype(np.int32)
        return Fit(scorer, answers.tasks, probas, sizes, counts, list(history), converged, details, answers.dropped)

    def guided(self, fit: Fit) -> tuple["Problem", Fit]:
        """With at least the tasks of which machines speak, or a sample of those; and the fit of the same tasks."""
        return self, fit

    def hinted(self, panel: Panel, hints: Reals) -> Self:
        """hints are the panel's, for the tasks of `guided`."""
        return replace(self, hints=hints)

    def judged(self, fit: Fit, panel: Panel, hints: Reals) -> Fit:
        """The fit, with hints in its probabilities. Until then they have only helped to judge the workers."""
        probas, unruled = self.posterior(scorer := replace(fit.scorer, machines=panel), hints)
        return fit._replace(scorer=scorer, probas=probas, details=fit.details | unruled)

    def posterior(self, scorer: Scorer, hints: Reals | None = None) -> tuple[Reals, dict[str, Any]]:
        """With the gold tasks, and their probabilities before the gold overrules them; and the split votes."""
        probas = scorer.posterior(scorer.hinted(scorer.evidence(self.answers, self.task_prior), hints))
        gold = np.flatnonzero([] if self.gold is None else self.gold >= 0)
        unruled = {"gold": gold, "unruled": probas[gold]}
        return probas, unruled | {"split": split_votes(self.scheme, self.answers, self.with_gold(probas))}

    def check_gold(self, needed: bool = False) -> None:
        if needed and not self.gold_tally.any():
            raise InputError("DemographicBayes counts its tables from gold: pass true_labels= or --gold")
        missing = self.gold_tally == 0
        if self.many_labels and not needed and self.gold_tally.any():  # gold is bound to miss the rarer ones
            shares = normalised(self.total(Problem.row_tally).sum(axis=0) @ self.scheme.pointing)
            missing &= shares * self.gold_tally.sum() > MISSED
        if not self.gold_tally.any() or not len(absent := self.scheme.classes[missing]):
            return
        if needed:
            remedy = "add gold for it or, if it names no class, list it in abstain"
            raise InputError(f"no gold task has the class {listed(absent)}; {remedy}")
        warn(
            f"the gold never has the class {listed(absent)}; if that label names no class, list it in abstain",
            AbsenceWarning,
        )

    def check_size(self, copies: float) -> None:
        """Refuses a fit that would need more memory than the machine has, for this many copies of the table."""
        tasks, workers, labels = len(self.answers.tasks), len(self.answers.workers), len(self.scheme.labels)
        need = 8 * len(self.scheme.classes) * (copies * workers * labels + 3 * tasks)
        if need < 1 << 30:
            return
        import psutil

        have = psutil.virtual_memory().available
        if need > have or workers * labels >= 2**31:
            raise InputError(
                f"{workers:,} workers, {tasks:,} tasks and {labels:,} labels ({listed(self.scheme.labels, 3)}) "
                f"need {need / 1e9:,.1f} GB of memory for their tables, and {have / 1e9:,.1f} GB is free; "
                "check that the label column does not hold ids or free text"
            )


def _start(problem: Problem) -> Stats:
    return problem.given(problem.vote_shares())


def every_task(problem: Problem) -> Flags:
    return np.ones(problem.n_tasks, bool)
