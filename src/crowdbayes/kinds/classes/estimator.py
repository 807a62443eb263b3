"""An estimator is its settings and `fit`. The functions below it are how the rest of the package reaches one."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, cast

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError
from crowdbayes.base.judge import Judge
from crowdbayes.base.model import Model, NotFittedError, Table, Truth, check_model, clone
from crowdbayes.base.per_question import UNANSWERED
from crowdbayes.base.policy import blanked
from crowdbayes.base.ratings import Ratings
from crowdbayes.base.totals.census import Censuses, Sampling
from crowdbayes.data.answers import COLUMNS, Coded, Data, is_dask
from crowdbayes.data.books import Names, locate
from crowdbayes.data.scheme import Scheme, declared
from crowdbayes.io.export import Export
from crowdbayes.kernels.arrays import Codes, Flags, Reals, normalised
from crowdbayes.kernels.runner import helpers
from crowdbayes.kinds.classes.census import of_fit
from crowdbayes.kinds.classes.fitted import Fit
from crowdbayes.kinds.classes.label_table import label_table, split_votes, unanswered, unlabelled
from crowdbayes.kinds.classes.machines.joining import joined, with_machines
from crowdbayes.kinds.classes.posing import pose
from crowdbayes.kinds.classes.problem import Problem
from crowdbayes.kinds.classes.ratings import class_ratings
from crowdbayes.kinds.classes.scorer import Newcomers, Scorer
from crowdbayes.kinds.classes.warm import continued
from crowdbayes.kinds.classes.workers import confusion_frame, worker_summary

if TYPE_CHECKING:
    from crowdbayes.kinds.classes.sharded.shards import Shards

Own = TypeVar("Own", bound="Estimator")


@dataclass(eq=False, repr=False, kw_only=True)
class Estimator(Model):
    """The common arguments.

    Args:
        classes: The classes. By default, those that the labels and the gold name.
        abstain: Labels that name no class, such as "dont_know".
        label_classes: The class that a label points to, where the two differ.
        class_prior: Fixed class proportions, as a mapping, a sequence or "uniform".
        repeats: Which of a worker's answers to one task count: "first", "last" or "all".
        n_jobs: Threads; None uses every core. It never changes a result.
    """

    classes: Names = None
    abstain: Names = None
    label_classes: Mapping[Any, Any] | None = None
    class_prior: "Mapping[Any, float] | Sequence[float] | pd.Series[float] | str | None" = None
    repeats: str = "first"
    n_jobs: int | None = None
    _kinds: ClassVar[tuple[type[Scorer], type[Newcomers]]] = Scorer, Newcomers  # that a saved fit is read into
    _needs_gold: ClassVar[bool] = False
    _takes_shards: ClassVar[bool] = False
    _shares_matrices: ClassVar[bool] = False  # among workers, where the labels are many
    _shards = cast("Shards | None", None)  # of a fit to a Dask DataFrame

    @abstractmethod
    def _estimate(self, problem: Problem) -> Fit: ...

    def fit(
        self,
        data: Table,
        true_labels: "Truth | None" = None,
        *,
        workers: pd.DataFrame | None = None,
        machines: pd.DataFrame | None = None,
    ) -> Self:
        """Fits to answers, with gold for some tasks and the workers' attributes where there are any.

        Args:
            data: A frame with the columns task, worker and label, or `Answers`. It may be a Dask DataFrame, which is
                fitted on the current Dask client, or else on a local one.
            machines: Classifiers' predictions: a frame with the columns task, worker, and label or p_<class>. What
                each is worth is learned from the answers, and tasks that only they have seen are labelled too.
        """
        return self._fit_to(data, true_labels, workers, machines=machines)

    def fit_predict_proba(self, data: Data, *args: Any, **kwargs: Any) -> pd.DataFrame:
        """Takes the arguments of fit, and returns probas_."""
        return self.fit(data, *args, **kwargs).probas_

    def predict_proba(
        self,
        data: Data | None,
        *,
        workers: pd.DataFrame | None = None,
        task_prior: pd.DataFrame | None = None,
        machines: pd.DataFrame | None = None,
    ) -> pd.DataFrame:
        """Class probabilities by task for new answers, which may be None beside machines. The model does not change."""
        if data is None and machines is None:
            raise InputError("pass answers, machines= or both")
        scorer = scorer_of(self)
        scored = scorer.score(pd.DataFrame(columns=COLUMNS) if data is None else data, workers, task_prior, machines)
        frame = self._frame(scorer.posterior(scored.evidence), scored.answers.tasks)
        frame.attrs.update(scored.unseen)
        if (blank := unlabelled(frame.to_numpy(), scored.answers.sizes, scorer.unanswered)).any():
            frame.attrs[UNANSWERED] = frame.index[blank].tolist()
        return frame

    def predict(self, data: Data | None, **kwargs: Any) -> "pd.Series[Any]":
        """Takes the arguments of predict_proba, and returns the label of each task."""
        probas = self.predict_proba(data, **kwargs)
        return top_labels(probas, self._fit.scorer.scheme, unanswered(probas))

    def predict_table(
        self, data: Table, *, workers: pd.DataFrame | None = None, machines: pd.DataFrame | None = None
    ) -> pd.DataFrame:
        """As table_, for new answers. The model does not change."""
        answers = self._judge().coded(data)
        probas = self.predict_proba(answers, workers=workers, machines=machines)
        places, scheme = locate(probas.index, answers.tasks), self._fit.scorer.scheme
        own = locate(answers.tasks, probas.index).astype(np.int64)
        split = own[split_votes(scheme, answers, probas.to_numpy()[own])]
        return label_table(probas, np.append(answers.sizes, 0)[places], scheme, split=split)

    def to_dask(self) -> Any:
        """After a fit to a Dask DataFrame: another, by task, with label, confidence, n_answers, tie and p_<class>.

        Its partitions stay on the cluster. It is the one way to the labels of a fit that is too large to gather.
        """
        fit = self._fit
        if self._shards is None:
            raise InputError("this model was not fitted to a Dask DataFrame; use labels_ and probas_")
        return self._shards.table(fit)

    @property
    def classes_(self) -> pd.Index:
        return self._fit.scorer.scheme.classes

    @property
    def probas_(self) -> pd.DataFrame:
        """Task × class."""
        return self._frame(self._gathered.probas.copy(), self._fit.tasks)

    @property
    def labels_(self) -> "pd.Series[Any]":
        """Each task's most probable class, or its median grade. A tie goes to the first class in sorted order.

        A task that nobody answered has none, unless gold, machines or a prior of its own speak of it.
        """
        fit = self._gathered
        return top_labels(self._frame(fit.probas, fit.tasks), fit.scorer.scheme, fit.blank)

    @property
    def table_(self) -> pd.DataFrame:
        """By task: label, confidence, n_answers, tie, and p_<class> for each class."""
        fit = self._gathered
        return label_table(self.probas_, fit.n_answers, fit.scorer.scheme, fit.blank, fit.details.get("split"))

    @property
    def diagnoses_(self) -> list[str]:
        """What is amiss with the answers, if anything, each in plain words and with what to do about it."""
        return list(self._fit.details.get("diagnoses", []))

    @property
    def ties_(self) -> "pd.Series[bool]":
        """Whether two labels are equally probable, or else the votes tie and the model is under 80% sure."""
        return self.table_["tie"]

    @property
    def dropped_(self) -> dict[str, int]:
        """How many rows the fit set aside, by reason."""
        return dict(self._fit.dropped)

    @property
    def priors_(self) -> "pd.Series[float]":
        return pd.Series(normalised(np.exp(self._fit.scorer.log_prior)), index=self.classes_)

    @property
    def errors_(self) -> pd.DataFrame:
        """P(label | class) for each worker: indexed by (worker, label), with a column per true class."""
        return confusion_frame(self._fit, self._confusion(slice(None)))

    @property
    def workers_(self) -> pd.DataFrame:
        """By worker: answers given, estimated accuracy with a 95% interval, and abstention rate.

        Any machines follow, each with its weight: its share of what the machines add.
        """
        return with_machines(worker_summary(self._fit), self._fit)

    @property
    def _fit(self) -> Fit:
        if not hasattr(self, "_state"):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self._state

    @property
    def _gathered(self) -> Fit:
        if n_tasks := self._fit.details.get("tasks_apart"):
            raise InputError(f"the labels of {n_tasks:,} tasks were left on the cluster; to_dask() has them")
        return self._fit

    def _fit_to(self, data: Any, true_labels: Any, workers: Any, **guides: Any) -> Self:
        self._shards, data = None, data.answers if isinstance(data, Export) else data
        if not (self._takes_shards and is_dask(data)):
            return self._solve(pose(self, data, true_labels, workers, **guides))
        from crowdbayes.kinds.classes.sharded.posing import posed

        with posed(self, data, true_labels, workers, guides) as problem:
            self._solve(problem)
        self._shards = problem.shards
        return self

    def _solve(self, problem: Problem) -> Self:
        if not problem.earlier:
            problem.check_gold(self._needs_gold)
        guided = problem.machines or problem.described or (problem.earlier and problem.earlier.fit.scorer.machines)
        with helpers(self.n_jobs):
            self._state: Fit = joined(self._estimate, problem) if guided else self._estimate(problem)
        return self

    def _confusion(self, workers: Codes | slice) -> Reals:
        """(workers, labels, classes): P(label | class)."""
        prior = self._fit.details.get("alpha0", np.zeros((1, 1, 1)))
        return normalised(self._fit.counts_of(workers) + (prior[workers] if len(prior) > 1 else prior), axis=1)

    def _frame(self, probas: Reals, tasks: pd.Index) -> pd.DataFrame:
        return pd.DataFrame(probas, index=tasks, columns=self.classes_, copy=False)

    @property
    def _kind(self) -> str:
        return "classes" if getattr(self, "order", None) is None else "grades"

    def _judge(self) -> Judge:
        from crowdbayes.kinds.classes.judge import ClassJudge

        return ClassJudge(self)

    def _ratings(self, data: Any, machines: Any) -> Ratings:
        return class_ratings(self, data.answers if isinstance(data, Export) else data, machines)

    def _censuses(self, sampling: Sampling) -> Censuses:
        return {None: of_fit(self._gathered, sampling)}

    def _content(self) -> dict[str, Any]:
        return {"fit": self._fit.content()}

    def _restore(self, content: dict[str, Any]) -> None:
        with_fit(self, content["fit"])

    def _blank(self) -> Model:
        return with_classes(self, self.classes_)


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


def top_labels(probas: pd.DataFrame, scheme: Scheme, blank: Flags) -> "pd.Series[Any]":
    best = scheme.decide(probas.to_numpy())[0]
    return pd.Series(blanked(probas.columns.take(best), blank), index=probas.index, name="agg_label")


def fit_of(model: Estimator) -> Fit:
    return model._fit  # noqa: SLF001


def confusion_of(model: Estimator, workers: Codes) -> Reals:
    return model._confusion(workers)  # noqa: SLF001


def scorer_of(model: Estimator) -> Scorer:
    return replace(fit_of(model).scorer, repeats=model.repeats, declared=declared(model), n_jobs=model.n_jobs)


def with_classes(model: Own, classes: pd.Index) -> Own:
    """A clone for data that may lack one of the classes."""
    return clone(model, classes=list(classes) if declared(model) is None else declared(model))


def solved(model: Estimator, problem: Problem) -> Fit:
    return fit_of(model._solve(problem))  # noqa: SLF001


def refitted(model: Own, answers: Coded, gold: "pd.Series[Any]", attributes: Any, **guides: Any) -> Own:
    """A clone that has learned from these answers as well as from all that the model has.

    guides are the machines and described of a `Problem`.
    """
    other = with_classes(model, model.classes_)
    return other._solve(replace(continued(other, fit_of(model), answers, gold, attributes), **guides))  # noqa: SLF001


def fitted_with(
    model: Own, scheme: Scheme, answers: Coded, gold: "pd.Series[Any]", attributes: Any, **guides: Any
) -> Own:
    """A clone fitted to these answers, whose ids are text, that knows all of a scheme's labels."""
    other, gold = clone(model), gold[locate(gold.index, answers.tasks) >= 0]
    return other._solve(replace(pose(other, answers, gold, attributes, labels=scheme.labels), **guides))  # noqa: SLF001


def needs_gold(model: Estimator) -> bool:
    return model._needs_gold  # noqa: SLF001


def with_fit(model: Own, content: dict[str, Any]) -> Own:
    model._state = Fit.from_content(content, *model._kinds)  # noqa: SLF001
    return model


def check_classes_model(model: object) -> Estimator:
    if not isinstance(own := check_model(model), Estimator):
        raise InputError(f"this needs the model of one question that takes one choice, not a {type(model).__name__}")
    return own
