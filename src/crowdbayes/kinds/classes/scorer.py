"""What a fit learns, as prediction, retirement and routing use it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from crowdbayes._errors import counted, listed, warn
from crowdbayes.base.skill import Skill
from crowdbayes.data import priors
from crowdbayes.data.answers import Coded, Data, coded
from crowdbayes.data.attributes import align_attributes
from crowdbayes.data.books import locate, texts
from crowdbayes.data.predictions import predictions
from crowdbayes.data.scheme import Scheme
from crowdbayes.io import archive
from crowdbayes.kernels.arrays import Codes, Reals
from crowdbayes.kernels.sequential import Evidence, walk
from crowdbayes.kinds.classes.machines.panel import Panel


class Newcomers:
    """How a worker whom the fit never saw gets a matrix. As it stands, all get the pooled one."""

    by: Sequence[Any] = ()

    def place(self, attributes: pd.DataFrame, scorer: "Scorer") -> tuple[Reals, Codes]:
        """The scorer's table, extended if need be, and each worker's matrix in it, or -1 for the pooled one."""
        return scorer.table, np.full(len(attributes), -1, np.int32)


class Scored(NamedTuple):
    answers: Coded
    evidence: Evidence
    unseen: dict[str, int]  # workers whom the fit never saw, those with no known group either, and dropped rows
    n_jobs: int | None


@dataclass(frozen=True, eq=False)
class Scorer:
    scheme: Scheme
    workers: pd.Index
    table: Reals  # (sources, labels, classes) log-likelihoods. The last source is the pooled one
    source: Codes  # of each of the workers
    log_prior: Reals
    power: Reals = field(default_factory=lambda: np.ones(1))  # calibration, by number of votes
    newcomers: Newcomers = field(default_factory=Newcomers)
    worth: Reals | None = None  # of each of the first sources' votes in that number; any other counts as 1
    lead: Reals | None = None  # the part of the log prior that takes the same discount, once there is a vote
    machines: Panel | None = None
    repeats: str = "first"  # these three are the estimator's settings
    declared: Any = None
    n_jobs: int | None = None

    @classmethod
    def by_worker(cls, scheme: Scheme, workers: pd.Index, table: Reals, pooled: Reals, *more: Any) -> Self:
        return cls(scheme, workers, np.concatenate([table, pooled[None]]), np.arange(len(table), dtype=np.int32), *more)

    @property
    def panel(self) -> Panel:
        return self.machines or Panel.empty(len(self.scheme.classes))

    def tables(self) -> dict[str, Any]:
        """As they are stored and hashed."""
        arrays = {name: getattr(self, name) for name in ("table", "source", "log_prior", "power")}
        more = {name: getattr(self, name) for name in ("worth", "lead") if getattr(self, name) is not None}
        more |= {} if self.machines is None else {"machines": self.machines._asdict()}
        return arrays | {"newcomers": given(self.newcomers)} | more

    def fingerprint(self) -> str:
        """The same for two scorers exactly when they make the same decisions, whatever the dtypes of their ids."""
        names = [texts(book).to_pylist() for book in (self.scheme.classes, self.scheme.labels, self.workers)]
        ranks = [] if self.scheme.rank is None else [self.scheme.rank]
        return archive.fingerprint([names, self.scheme.label_class, self.tables(), self.repeats, *ranks])

    def rows(self, ids: pd.Index, attributes: Any = None) -> tuple[Reals, Codes, dict[str, int]]:
        """A table, and the matrix in it that judges each worker: their own, else their group's, else the pooled one."""
        table, known, by = self.table, locate(ids, self.workers), self.newcomers.by
        new = np.flatnonzero(known < 0)
        source = np.where(known < 0, len(table) - 1, self.source[known]).astype(np.int32)
        n_pooled = len(new) if by else 0
        if n_pooled and attributes is None:
            warn(f"{counted(len(new), 'new worker')} got the pooled table; pass their attributes to use {listed(by)}")
        elif n_pooled:
            table, found = self.newcomers.place(align_attributes(attributes, by, ids[new])[0], self)
            source[new[found >= 0]] = found[found >= 0]
            n_pooled = int((found < 0).sum())
        return table, source, {"unseen_workers": len(new), "unseen_group_workers": n_pooled}

    def score(self, data: Data, attributes: Any = None, task_prior: Any = None, machines: Any = None) -> Scored:
        answers, own, hints = coded(data, self.repeats, self.n_jobs), None, None
        if found := None if machines is None else predictions(machines, self.scheme, self.repeats):
            self.panel.check_knows(found.said)
            answers = replace(answers.with_tasks(found.tasks), dropped=answers.dropped | found.dropped)
        if task_prior is not None:
            answers, own = priors.with_task_prior(answers, task_prior, self.scheme.classes)
        if found:
            hints = self.panel.hints(found.among(answers.tasks), len(answers.tasks))
        table, source, unseen = self.rows(answers.workers, attributes)
        evidence = self.hinted(replace(self, table=table, source=source).evidence(answers, own), hints)
        return Scored(answers, evidence, unseen | {"dropped_rows": sum(answers.dropped.values())}, self.n_jobs)

    def evidence(self, answers: Coded, own: priors.TaskPrior | None) -> Evidence:
        """For answers whose worker codes are positions in source."""
        prior = self.log_prior[None]
        if own is not None and len(answers.tasks):
            prior = np.tile(prior, (len(answers.tasks), 1))
            prior[own.tasks] = own.logs
        row, votes = self.scheme.label_codes(answers.labels), (self.scheme.label_class >= 0).astype(np.int32)
        codes = answers.indptr, answers.worker, answers.label
        worth = None if self.worth is None else self.worths
        return Evidence(*codes, self.source, row, votes, self.table, prior, self.power, worth, self.lead)

    def hinted(self, evidence: Evidence, hints: Reals | None) -> Evidence:
        """With what machines say. They err together with people, so where both speak they say less than their sum.

        log_prior may be a threshold that is meant to be discounted along with many votes, so machines alone start from
        the class proportions instead.
        """
        if hints is None or not len(hints):
            return evidence
        panel, heard = self.panel, hints.any(axis=1)
        usual = heard & (evidence.prior == self.log_prior).all(axis=1) & bool(panel.names)
        opening = np.outer(usual, panel.log_prior - self.log_prior)
        return evidence._replace(
            prior=evidence.prior + hints, temper=np.where(heard, panel.temper, 1.0), opening=opening
        )

    def posterior(self, evidence: Evidence) -> Reals:
        """From all of each task's answers."""
        return walk(evidence, self.n_jobs).probas

    @property
    def unanswered(self) -> Reals:
        """The posterior of a task of which nothing is known."""
        none = np.zeros(0, np.int32)
        nobody = Coded(
            pd.Index([0]), pd.Index([]), self.scheme.labels, np.zeros(2, np.int64), none, none, none, {}, False
        )
        return np.asarray(self.posterior(self.evidence(nobody, None))[0])

    def skill(self, matrix: Reals, n_known: float = 0) -> Skill:
        """From one of the table's matrices."""
        votes = self.scheme.label_class >= 0
        chances = np.exp(matrix[votes])
        return Skill(
            chances / np.maximum(chances.sum(axis=0), 1e-300), self.scheme.pointing[votes], self.power, n_known
        )

    @cached_property
    def worths(self) -> Reals:
        """Of a vote from each source."""
        own = np.zeros(0) if self.worth is None else self.worth
        return np.append(own, np.ones(len(self.table) - len(own)))


def given(value: object) -> dict[str, Any]:
    """The fields that are not None, so that one which few models have changes no other's fingerprint."""
    return {name: own for name, own in vars(value).items() if own is not None}
