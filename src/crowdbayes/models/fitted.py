"""What a fit starts from, and what it leaves behind."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed
from crowdbayes.data.answers import Answers
from crowdbayes.data.scheme import Scheme
from crowdbayes.kernels.arrays import Codes, Reals, normalised
from crowdbayes.kernels.segments import recode, sum_rows
from crowdbayes.kernels.sweep import Sweep


@dataclass(frozen=True)
class Problem:
    """Everything that a fit needs, coded and checked."""

    answers: Answers
    scheme: Scheme
    gold: Codes | None  # by task: its class, or -1
    class_prior: Reals | None  # the user's fixed proportions
    attributes: pd.DataFrame  # folded text, a row per worker
    n_jobs: int | None
    prior_tasks: Codes | None = None  # the tasks that have a prior of their own,
    task_prior: Reals | None = None  # and its logarithm

    @cached_property
    def label(self) -> Codes:
        """Each answer's label in the scheme."""
        if len(self.scheme.labels) == len(self.answers.labels):
            return self.answers._label
        return recode(self.answers._label, self.scheme.label_codes(self.answers.labels))

    def votes(self) -> Reals:
        """(tasks, classes): how many answers point to each class."""
        return sum_rows(self.answers._indptr, self.label, self.scheme.pointing, self.n_jobs)

    def vote_shares(self) -> Reals:
        """Where every iterative fit starts. Gold overrides the votes."""
        return self.with_gold(normalised(self.votes()))

    def classes_without_gold(self) -> pd.Index:
        return self.scheme.classes[
            ~np.isin(np.arange(len(self.scheme.classes)), [] if self.gold is None else self.gold)
        ]

    def with_gold(self, probas: Reals) -> Reals:
        if self.gold is not None:
            known = np.flatnonzero(self.gold >= 0)
            probas[known] = 0
            probas[known, self.gold[known]] = 1
        return probas

    def sweep(self) -> Sweep:
        """A sweep with a matrix for each worker."""
        shape = len(self.answers.workers), len(self.scheme.labels), len(self.scheme.classes)
        return Sweep(self.answers._indptr, self.rows, shape, self.n_jobs)

    @cached_property
    def rows(self) -> Codes:
        rows: Codes = self.answers._worker * np.int32(len(self.scheme.labels))
        rows += self.label
        return rows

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


@dataclass(frozen=True)
class Tables:
    """The contract between the models and the kernels: all that prediction and retirement use."""

    table: Reals  # (sources, labels, classes) log-likelihoods. The last source is the pooled one
    source: Codes  # of each worker seen in the fit
    log_prior: Reals  # (classes,)
    power: Reals = field(default_factory=lambda: np.ones(1))  # calibration, by number of votes
    newcomers: dict[str, Any] = field(default_factory=dict)  # what a model needs to judge workers by attributes


@dataclass(frozen=True)
class Estimate:
    """What an estimator learned. The tables aside, it only describes the training data."""

    tables: Tables
    counts: Reals | None = None  # (workers, labels, classes) expected answers, where the fit has them at hand
    history: list[float] = field(default_factory=list)
    converged: bool = True
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Fit:
    """A fitted model, as it is saved."""

    scheme: Scheme
    tasks: pd.Index
    workers: pd.Index
    probas: Reals
    n_answers: Codes  # by task
    counts: Reals
    tables: Tables
    history: list[float]
    converged: bool
    details: dict[str, Any]
    dropped: dict[str, int]

    def content(self) -> dict[str, Any]:
        return _fields(self) | {"scheme": _fields(self.scheme), "tables": _fields(self.tables)}

    @classmethod
    def from_content(cls, content: dict[str, Any]) -> "Fit":
        parts: dict[str, Any] = {"scheme": Scheme(**content["scheme"]), "tables": Tables(**content["tables"])}
        fit = cls(**content | parts)
        tables, n_classes = fit.tables, len(fit.scheme.classes)
        if (
            tables.table.shape[1:] != (len(fit.scheme.labels), n_classes)
            or tables.log_prior.shape != (n_classes,)
            or tables.source.shape != (len(fit.workers),)
            or fit.probas.shape != (len(fit.tasks), n_classes)
        ):
            raise ValueError("its arrays do not fit together")
        return fit


def _fields(record: Any) -> dict[str, Any]:
    return {entry.name: getattr(record, entry.name) for entry in fields(record)}


def worker_tables(table: Reals, pooled: Reals, log_prior: Reals) -> Tables:
    """Tables for a model with a matrix per worker."""
    source = np.arange(len(table), dtype=np.int32)
    return Tables(np.concatenate([table, pooled[None]]), source, log_prior)
