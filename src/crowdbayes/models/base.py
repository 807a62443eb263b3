"""What all estimators share. They differ only in how they estimate their tables."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, counted, listed, warn
from crowdbayes.data import priors
from crowdbayes.data.answers import Answers, as_answers
from crowdbayes.data.attributes import align_attributes, training_attributes
from crowdbayes.data.books import as_list, locate, texts
from crowdbayes.data.gold import align_gold
from crowdbayes.data.scheme import Scheme, make_scheme
from crowdbayes.io import archive
from crowdbayes.io.atomic import PathLike
from crowdbayes.kernels.arrays import Codes, Reals, normalised
from crowdbayes.kernels.runner import helpers, thread_count
from crowdbayes.kernels.sequential import Evidence, Rule, decide, walk
from crowdbayes.models.fitted import Estimate, Fit, Problem, Tables
from crowdbayes.models.workers import confusion_frame, worker_summary

Data = pd.DataFrame | Answers


class NotFittedError(InputError, AttributeError):
    pass


class Applied(NamedTuple):
    """New answers as a fitted model sees them."""

    answers: Answers
    evidence: Evidence
    unseen: dict[str, int]  # workers whom the fit never saw, those with no known group either, and dropped rows


class Estimator(ABC):
    """The common arguments.

    Args:
        classes: The classes. By default, those that the labels and the gold name.
        abstain: Labels that name no class, such as "dont_know".
        label_classes: The class that a label points to, where the two differ.
        class_prior: Fixed class proportions, as a mapping, a sequence or "uniform".
        repeats: Which of a worker's answers to one task count: "first", "last" or "all".
        n_jobs: Threads; None uses every core. It never changes a result.
    """

    classes: Any
    abstain: Any
    label_classes: Mapping[Any, Any] | None
    class_prior: Any
    repeats: str
    n_jobs: int | None
    _state: Fit | None = None

    @abstractmethod
    def _estimate(self, problem: Problem) -> Estimate: ...

    def fit(
        self,
        data: Data,
        true_labels: "pd.Series[Any] | Mapping[Any, Any] | None" = None,
        *,
        workers: pd.DataFrame | None = None,
    ) -> Self:
        """Fits to answers, with gold for some tasks and the workers' attributes where there are any."""
        return self._fit_problem(self._problem(data, true_labels, workers))

    def fit_predict(self, data: Data, *args: Any, **kwargs: Any) -> "pd.Series[Any]":
        """Takes the arguments of fit, and returns labels_."""
        return self.fit(data, *args, **kwargs).labels_

    def fit_predict_proba(self, data: Data, *args: Any, **kwargs: Any) -> pd.DataFrame:
        """Takes the arguments of fit, and returns probas_."""
        return self.fit(data, *args, **kwargs).probas_

    def predict_proba(
        self, data: Data, *, workers: pd.DataFrame | None = None, task_prior: pd.DataFrame | None = None
    ) -> pd.DataFrame:
        """Class probabilities by task for new answers. The model does not change."""
        applied = self._apply(data, workers, task_prior)
        frame = self._frame(self._posterior(applied.evidence, self._fit.scheme), applied.answers.tasks)
        frame.attrs.update(applied.unseen)
        return frame

    def predict(self, data: Data, **kwargs: Any) -> "pd.Series[Any]":
        """Takes the arguments of predict_proba, and returns the most probable class of each task."""
        return top_labels(self.predict_proba(data, **kwargs))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        unknown = params.keys() - self.get_params().keys()
        if unknown:
            raise InputError(f"{type(self).__name__} has no parameter {listed(sorted(unknown))}")
        vars(self).update(params)
        return self

    def save(self, path: PathLike) -> None:
        """Writes the fitted model for `load`."""
        archive.write(path, self._content())

    @property
    def classes_(self) -> pd.Index:
        return self._fit.scheme.classes

    @property
    def probas_(self) -> pd.DataFrame:
        """Task × class."""
        return self._frame(self._fit.probas.copy(), self._fit.tasks)

    @property
    def labels_(self) -> "pd.Series[Any]":
        """Each task's most probable class. A tie goes to the first class in sorted order."""
        return top_labels(self._frame(self._fit.probas, self._fit.tasks))

    @property
    def ties_(self) -> "pd.Series[bool]":
        """Whether a task's label was a tie."""
        return pd.Series(decide(self._fit.probas)[1] > 1, index=self._fit.tasks, name="tie")

    @property
    def dropped_(self) -> dict[str, int]:
        """How many rows the fit set aside, by reason."""
        return dict(self._fit.dropped)

    @property
    def priors_(self) -> "pd.Series[float]":
        return pd.Series(normalised(np.exp(self._fit.tables.log_prior)), index=self.classes_)

    @property
    def errors_(self) -> pd.DataFrame:
        """P(label | class) for each worker: indexed by (worker, label), with a column per true class."""
        return confusion_frame(self._fit, self._confusion())

    @property
    def workers_(self) -> pd.DataFrame:
        """By worker: answers given, estimated accuracy with a 95% interval, and abstention rate."""
        return worker_summary(self._fit)

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        changed = [
            f"{name}={value!r}" for name, value in self.get_params().items() if value is not defaults[name].default
        ]
        return f"{type(self).__name__}({', '.join(changed)})"

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Stores a constructor's arguments, given its locals(), under their own names."""
        vars(self).update({name: arguments[name] for name in inspect.signature(type(self)).parameters})

    def _clone(self, **params: Any) -> Self:
        """An unfitted estimator with the same settings."""
        return type(self)(**self.get_params() | params)

    @property
    def _fit(self) -> Fit:
        if self._state is None:
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self._state

    def _problem(self, data: Data, true_labels: Any, workers: Any, task_prior: Any = None) -> Problem:
        thread_count(self.n_jobs)
        answers = as_answers(data, self.repeats, self.n_jobs)
        if not len(answers):
            raise InputError("there are no answers to fit: no row has a task, a worker and a label")
        if isinstance(task_prior, pd.DataFrame):
            answers = answers._with_tasks(task_prior.index)
        gold = None if true_labels is None else align_gold(true_labels, answers.tasks)
        gold = gold if gold and len(gold.values) else None
        scheme = make_scheme(
            answers.labels, gold.values if gold else None, self.classes, self.abstain, self.label_classes
        )
        problem = Problem(
            answers,
            scheme,
            gold.classes(scheme) if gold else None,
            priors.class_prior(self.class_prior, scheme.classes, self.classes),
            training_attributes(workers, as_list(getattr(self, "by", None)), answers.workers),
            self.n_jobs,
        )
        problem.check_size(copies=4)
        self._check_gold(problem)
        if task_prior is None:
            return problem
        _, tasks, log_prior = priors.with_task_prior(answers, task_prior, scheme.classes)
        if problem.gold is not None:  # gold outranks a prior that rules its class out
            log_prior[(problem.gold[tasks] >= 0) & np.isinf(log_prior).any(axis=1)] = -np.log(log_prior.shape[1])
        return replace(problem, prior_tasks=tasks, task_prior=log_prior)

    def _check_gold(self, problem: Problem) -> None:
        if problem.gold is not None and len(absent := problem.classes_without_gold()):
            warn(f"the gold never has the class {listed(absent)}; if that label names no class, list it in abstain")

    def _fit_problem(self, problem: Problem) -> Self:
        with helpers(self.n_jobs):
            return self._adopt(problem, self._estimate(problem))

    def _adopt(self, problem: Problem, estimate: Estimate) -> Self:
        answers, scheme, tables = problem.answers, problem.scheme, estimate.tables
        prior = _priors(tables, len(answers.tasks), problem.prior_tasks, problem.task_prior)
        evidence = _evidence(answers, scheme, tables, tables.source, prior)
        probas = problem.with_gold(self._posterior(evidence, scheme))
        counts = problem.sweep().count(probas) if estimate.counts is None else estimate.counts
        sizes = np.diff(answers._indptr).astype(np.int32)
        self._state = Fit(
            scheme,
            answers.tasks,
            answers.workers,
            probas,
            sizes,
            counts,
            tables,
            estimate.history,
            estimate.converged,
            estimate.details,
            dict(answers.dropped),
        )
        return self

    def _apply(self, data: Data, workers: Any = None, task_prior: Any = None) -> Applied:
        fit = self._fit
        answers = as_answers(data, self.repeats, self.n_jobs)
        tasks = log_prior = None
        if task_prior is not None:
            answers, tasks, log_prior = priors.with_task_prior(answers, task_prior, fit.scheme.classes)
        tables, source, unseen = self._sources(answers.workers, workers)
        prior = _priors(tables, len(answers.tasks), tasks, log_prior)
        return Applied(
            answers,
            _evidence(answers, fit.scheme, tables, source, prior),
            unseen | {"dropped_rows": sum(answers.dropped.values())},
        )

    def _sources(self, ids: pd.Index, workers: Any) -> tuple[Tables, Codes, dict[str, int]]:
        """The matrix that judges each worker: their own, else their group's, else the pooled one."""
        tables, known = self._fit.tables, locate(ids, self._fit.workers)
        new = np.flatnonzero(known < 0)
        source = np.where(known < 0, len(tables.table) - 1, tables.source[known]).astype(np.int32)
        by = tables.newcomers.get("by", [])
        n_pooled = len(new) if by else 0
        if by and len(new) and workers is None:
            warn(f"{counted(len(new), 'new worker')} got the pooled table; pass their attributes to use {listed(by)}")
        elif by and len(new):
            tables, found = self._newcomers(align_attributes(workers, by, ids[new])[0])
            source[new[found >= 0]] = found[found >= 0]
            n_pooled = int((found < 0).sum())
        return tables, source, {"unseen_workers": len(new), "unseen_group_workers": n_pooled}

    def _newcomers(self, attributes: pd.DataFrame) -> tuple[Tables, Codes]:
        """The tables, extended if need be, and each new worker's source in them, or -1 for the pooled one."""
        return self._fit.tables, np.full(len(attributes), -1, np.int32)

    def _posterior(self, evidence: Evidence, scheme: Scheme) -> Reals:
        return walk(evidence, Rule(), None, self.n_jobs).probas

    def _confusion(self) -> Reals:
        """(workers, labels, classes): P(label | class)."""
        return normalised(self._fit.counts, axis=1)

    def _frame(self, probas: Reals, tasks: pd.Index) -> pd.DataFrame:
        return pd.DataFrame(probas, index=tasks, columns=self.classes_, copy=False)

    def _crowd_model(self) -> "Estimator":
        """The part of the model that judges answers, which is all of it unless it has a network."""
        return self

    def _fingerprint(self) -> str:
        """The same for two models exactly when they make the same decisions, whatever the dtypes of their ids."""
        fit = self._fit
        names = [texts(book).to_pylist() for book in (fit.scheme.classes, fit.scheme.labels, fit.workers)]
        return archive.fingerprint([names, fit.scheme.label_class, vars(fit.tables), self.repeats])

    def _content(self) -> dict[str, Any]:
        return {"model": type(self).__name__, "params": self.get_params(), "fit": self._fit.content()}

    @classmethod
    def _from_content(cls, content: dict[str, Any]) -> Self:
        model = cls(**content["params"])
        model._state = Fit.from_content(content["fit"])
        return model


class IterativeEstimator(Estimator):
    """Also takes n_iter, the most iterations, and tol, the change in the objective per answer at which to stop."""

    n_iter: int
    tol: float

    @property
    def loss_history_(self) -> list[float]:
        """The objective after each iteration. Higher is better."""
        return list(self._fit.history)

    @property
    def n_iter_(self) -> int:
        return len(self._fit.history)

    @property
    def converged_(self) -> bool:
        return self._fit.converged


def top_labels(probas: pd.DataFrame) -> "pd.Series[Any]":
    best = decide(probas.to_numpy())[0]
    return pd.Series(probas.columns.take(best), index=probas.index, name="agg_label")


def _priors(tables: Tables, n_tasks: int, tasks: Codes | None, log_prior: Reals | None) -> Reals:
    if tasks is None or not n_tasks:
        return tables.log_prior[None]
    prior = np.tile(tables.log_prior, (n_tasks, 1))
    prior[tasks] = log_prior
    return prior


def _evidence(answers: Answers, scheme: Scheme, tables: Tables, source: Codes, prior: Reals) -> Evidence:
    row = scheme.label_codes(answers.labels)
    coded = answers._indptr, answers._worker, answers._label
    return Evidence(*coded, source, row, scheme.label_class >= 0, tables.table, prior, tables.power)
