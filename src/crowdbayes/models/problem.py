"""What a fit starts from, and its passes over the answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed, warn
from crowdbayes.data import priors
from crowdbayes.data.answers import Coded, Data, coded
from crowdbayes.data.attributes import training_attributes
from crowdbayes.data.books import as_list, encode, locate, words
from crowdbayes.data.free_text import check_classes
from crowdbayes.data.gold import align_gold, check_known
from crowdbayes.data.predictions import Said, prediction_rows, predictions
from crowdbayes.data.scheme import Scheme, declared, scheme_for
from crowdbayes.kernels.arrays import Codes, Offsets, Reals, normalised
from crowdbayes.kernels.runner import thread_count
from crowdbayes.kernels.segments import recode, sum_rows
from crowdbayes.kernels.sweep import Sweep
from crowdbayes.models.fitted import Fit
from crowdbayes.models.machines.network import Described
from crowdbayes.models.machines.panel import Panel
from crowdbayes.models.scorer import Scorer
from crowdbayes.models.stats import Stats


class Earlier(NamedTuple):
    """A fit that this one continues, in the codes of this one."""

    fit: Fit
    stats: Stats  # without the answers that are fitted again
    share: float  # of all answers, those that stats holds
    workers: Codes
    labels: Codes
    gold: pd.Index  # its gold tasks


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

    def votes(self, weight: Reals | None = None) -> Reals:
        """(tasks, classes): how many answers point to each class, each with its worker's weight."""
        if weight is not None:
            table = np.multiply.outer(weight, self.scheme.pointing).reshape(-1, len(self.scheme.classes))
            return sum_rows(self.answers.indptr, self.rows, table, self.n_jobs)
        return sum_rows(self.answers.indptr, self.label, self.scheme.pointing, self.n_jobs)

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

    def gold_counts(self) -> Reals:
        """(workers, labels, classes): the answers to gold tasks."""
        return self.sweep().count(self.with_gold(np.zeros((len(self.answers.tasks), len(self.scheme.classes)))))

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.answers.workers), len(self.scheme.labels), len(self.scheme.classes)

    def sweep(self) -> Sweep:
        """A sweep with a matrix for each worker."""
        return Sweep(self.answers.indptr, self.rows, self.shape, self.n_jobs)

    def passes(self) -> "Passes":
        return Passes(self, self.sweep(), self.gold)

    def fit(
        self, scorer: Scorer, counts: Reals | None = None, history: Any = (), converged: bool = True, /, **details: Any
    ) -> Fit:
        """The result, from what an estimator learned. counts are those of Stats, where it has them at hand."""
        answers, scorer = self.answers, replace(scorer, n_jobs=self.n_jobs)
        probas, unruled = self._posterior(scorer, None)
        counts = self.passes().given(probas).counts if counts is None else counts
        details |= unruled
        if self.earlier:
            taught = words(self.earlier.fit.taught)
            details["earlier_tasks"] = taught[locate(taught, answers.tasks) < 0]
        sizes = answers.sizes.astype(np.int32)
        return Fit(scorer, answers.tasks, probas, sizes, counts, list(history), converged, details, answers.dropped)

    def judged(self, fit: Fit, panel: Panel, hints: Reals) -> Fit:
        """The fit, with hints in its probabilities. Until then they have only helped to judge the workers."""
        probas, unruled = self._posterior(scorer := replace(fit.scorer, machines=panel), hints)
        return fit._replace(scorer=scorer, probas=probas, details=fit.details | unruled)

    def _posterior(self, scorer: Scorer, hints: Reals | None) -> tuple[Reals, dict[str, Any]]:
        """With the gold tasks, and their probabilities before the gold overrules them."""
        probas = scorer.posterior(scorer.hinted(scorer.evidence(self.answers, self.task_prior), hints))
        gold = np.flatnonzero([] if self.gold is None else self.gold >= 0)
        unruled = {"gold": gold, "unruled": probas[gold]}
        return self.with_gold(probas), unruled

    def check_gold(self, needed: bool = False) -> None:
        if needed and self.gold is None:
            raise InputError("DemographicBayes counts its tables from gold: pass true_labels= or --gold")
        classes = self.scheme.classes
        if self.gold is None or not len(absent := classes[~np.isin(np.arange(len(classes)), self.gold)]):
            return
        if needed:
            remedy = "add gold for it or, if it names no class, list it in abstain"
            raise InputError(f"no gold task has the class {listed(absent)}; {remedy}")
        warn(f"the gold never has the class {listed(absent)}; if that label names no class, list it in abstain")

    def check_size(self, copies: int) -> None:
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


class Passes(NamedTuple):
    """What an iteration sees of the answers: Stats, with those of an earlier fit added."""

    problem: Problem
    sweep: Sweep
    gold: Codes | None

    def given(self, probas: Reals) -> Stats:
        """For given probabilities."""
        own = self.problem.task_prior
        stats = Stats(self.sweep.count(probas), (probas if own is None else np.delete(probas, own.tasks, 0)).sum(0))
        return stats + getattr(self.problem.earlier, "stats", None)

    def start(self) -> Stats:
        return self.given(self.problem.vote_shares())

    def expect(self, table: Reals, log_prior: Reals) -> Stats:
        """For the probabilities that these log-likelihoods give, which are left in sweep.q."""
        own, offset = self.problem.task_prior, self.problem.hints
        if own is not None:
            offset = np.zeros_like(self.sweep.q) if offset is None else offset.copy()
            offset[own.tasks] += own.logs - log_prior
        stats = Stats(*self.sweep.expect(table, log_prior, offset, self.gold))
        if own is not None:
            q = self.sweep.q[own.tasks]
            bound = stats.bound + float(np.vdot(q[q > 0], own.logs[q > 0]))
            stats = replace(stats, totals=np.maximum(stats.totals - q.sum(axis=0), 0), bound=bound)
        return stats + getattr(self.problem.earlier, "stats", None)


def pose(
    settings: Any,
    data: Data,
    true_labels: Any,
    workers: Any,
    task_prior: Any = None,
    labels: pd.Index | None = None,
    machines: Any = None,
) -> Problem:
    """settings is an estimator. labels, if given, are all that exist, and include those of the answers."""
    thread_count(settings.n_jobs)
    answers = coded(data, settings.repeats, settings.n_jobs)
    if not len(answers):
        raise InputError("there are no answers to fit: no row has a task, a worker and a label")
    if isinstance(task_prior, pd.DataFrame):
        answers = answers.with_tasks(task_prior.index)
    if machines is not None:
        machines = prediction_rows(machines)
        answers = answers.with_tasks(_check_machines(machines, answers))
    gold = None if true_labels is None else align_gold(true_labels, answers.tasks)
    gold = gold if gold and len(gold.values) else None
    if labels is None:
        check_classes(settings, answers)
    scheme = scheme_for(settings, answers.labels if labels is None else labels, gold.values if gold else None)
    problem = Problem(
        answers,
        scheme,
        gold.classes(scheme) if gold else None,
        priors.class_prior(settings.class_prior, scheme.classes, declared(settings)),
        training_attributes(workers, as_list(getattr(settings, "by", None)), answers.workers),
        settings.n_jobs,
    )
    problem.check_size(copies=4)
    if machines is not None:
        found = predictions(machines, scheme, settings.repeats)
        answers = replace(answers, dropped=answers.dropped | found.dropped)
        problem = replace(problem, answers=answers, machines=found.among(answers.tasks))
    if task_prior is None:
        return problem
    tasks, logs = own = priors.with_task_prior(answers, task_prior, scheme.classes)[1]
    if problem.gold is not None:  # gold outranks a prior that rules its class out
        logs[(problem.gold[tasks] >= 0) & np.isinf(logs).any(axis=1)] = -np.log(logs.shape[1])
    return replace(problem, task_prior=own)


def _check_machines(rows: pd.DataFrame, answers: Coded) -> pd.Index:
    """Returns their tasks."""
    tasks, names = encode(rows["task"])[1], encode(rows["worker"])[1]
    check_known(tasks, locate(tasks, answers.tasks), answers.tasks, "the machines", quiet=True)
    if len(both := names[locate(names, answers.workers) >= 0]):
        raise InputError(f"{listed(both)} is both a machine and a worker of the answers; remove it from the answers")
    return tasks
