"""A model is its settings and `fit`. The functions below it are how the rest of the package reaches one."""

# ruff: noqa: SLF001
import inspect
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar, cast

import pandas as pd

from crowdbayes._errors import InputError, listed, quoted
from crowdbayes.base.registry import Kind, kind, model_named
from crowdbayes.base.totals.census import Censuses, Sampling
from crowdbayes.base.totals.table import all_totals
from crowdbayes.data.answers import Answers, Coded
from crowdbayes.io import archive
from crowdbayes.io.atomic import PathLike
from crowdbayes.io.export import Export

if TYPE_CHECKING:
    from crowdbayes.base.judge import Judge
    from crowdbayes.base.ratings import Ratings

Described = TypeVar("Described", bound="Settings")
Table: TypeAlias = pd.DataFrame | Answers | Coded | Export  # of answers
Truth: TypeAlias = "pd.Series[Any] | Mapping[Any, Any] | pd.DataFrame"  # by task; marks have a row for each object
Groups: TypeAlias = "pd.Series[Any] | Mapping[Any, Any] | pd.DataFrame"  # by task, one field or several
_COMMON = "classes", "abstain", "label_classes", "class_prior", "repeats", "n_jobs"


class NotFittedError(InputError, AttributeError):
    pass


class Settings:
    """A dataclass whose fields are a model's arguments."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        names = sorted(inspect.signature(type(self)).parameters, key=_COMMON.__contains__)
        return {name: getattr(self, name) for name in names}  # the model's own first

    def set_params(self, **params: Any) -> Self:
        unknown = params.keys() - self.get_params().keys()
        if unknown:
            raise InputError(f"{type(self).__name__} has no parameter {listed(sorted(unknown))}")
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        changed = [
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(defaults[name].default)
        ]
        return f"{type(self).__name__}({', '.join(changed)})"


class Model(Settings, ABC):
    """What the model of every kind of answer has."""

    repeats: str
    n_jobs: int | None

    @abstractmethod
    def fit(
        self,
        data: Table,
        true_labels: "Truth | None" = None,
        *,
        workers: pd.DataFrame | None = None,
        machines: pd.DataFrame | None = None,
    ) -> Self: ...

    def fit_predict(self, data: Table, *args: Any, **kwargs: Any) -> "pd.Series[Any]":
        """Takes the arguments of fit, and returns labels_."""
        return self.fit(data, *args, **kwargs).labels_

    @abstractmethod
    def predict_table(
        self, data: Table, *, workers: pd.DataFrame | None = None, machines: pd.DataFrame | None = None
    ) -> pd.DataFrame:
        """As table_, for new answers. The model does not change."""

    def totals(
        self,
        by: "Groups | None" = None,
        *,
        true_labels: "Truth | None" = None,
        random_gold: bool | None = None,
        confidence: float = 0.9,
    ) -> pd.DataFrame:
        """How many of the fit's tasks are of each class or have each choice, the sum of their numbers, or how many
        objects they hold; with an interval. attrs["note"] says what that rests on.

        Args:
            by: A Series of each task's site, date or other group; or a DataFrame of several such fields.
            true_labels: The truth of some tasks. By default, the gold of the fit.
            random_gold: Whether that is a random sample, which corrects the totals. Other gold counts for its own tasks
                alone. By default it is one only if `draw_sample` drew it.
            confidence: Of the intervals.

        Returns:
            By class, or by (group, class): estimate, low and high; labelled, what the labels add up to; the group's
            n_tasks and n_gold; and basis, which is "gold", "pooled" (other groups' gold) or "model".
        """
        return all_totals(self._censuses(Sampling(true_labels, random_gold)), by, confidence)

    def save(self, path: PathLike) -> None:
        """Writes the fitted model for `load`."""
        archive.write(path, content_of(fitted(self), results=True))

    @property
    @abstractmethod
    def table_(self) -> pd.DataFrame:
        """The whole result, by task."""

    @property
    def labels_(self) -> "pd.Series[Any]":
        """Each task's label. One that nobody answered has none, unless gold or machines speak of it."""
        return self.table_["label"].rename("agg_label")

    @property
    def confidence_(self) -> "pd.Series[float]":
        """The probability that each label is right."""
        return self.table_["confidence"]

    @property
    @abstractmethod
    def workers_(self) -> pd.DataFrame:
        """By worker: n_answers, and how they err."""

    @property
    @abstractmethod
    def dropped_(self) -> dict[str, int]:
        """How many rows the fit set aside, by reason."""

    @property
    @abstractmethod
    def diagnoses_(self) -> list[str]:
        """What to know about the fit, each in plain words and with what to do about it."""

    @property
    @abstractmethod
    def _kind(self) -> str:
        """Its name in the registry."""

    @property
    def _noun(self) -> str:
        """What it takes the answers for."""
        return self._kind

    @abstractmethod
    def _judge(self) -> "Judge":
        """Before a fit, it judges by what the settings say."""

    @abstractmethod
    def _ratings(self, data: Any, machines: Any) -> "Ratings":
        """A user's answers, with any machines as further workers."""

    @abstractmethod
    def _censuses(self, sampling: Sampling) -> Censuses: ...

    @abstractmethod
    def _content(self) -> dict[str, Any]:
        """What a fit has learned, for a file."""

    def _results(self) -> dict[str, Any]:
        """What `save` keeps beyond that, and a campaign does not."""
        return {}

    @abstractmethod
    def _restore(self, content: dict[str, Any]) -> None: ...

    def _crowd_model(self) -> "Model":
        """The part of the model that judges answers, which is all of it unless it has a network."""
        return self

    def _blank(self) -> "Model":
        """An unfitted copy, whose settings hold the classes or questions that the fit has found."""
        return clone(self)

    def _with_threshold(self, threshold: Any) -> tuple["Model", Any]:
        """Takes over what of a user's threshold is a setting of this kind. Returns the rest."""
        return self, threshold


def clone(model: Described, **params: Any) -> Described:
    """An unfitted estimator with the same settings."""
    return type(model)(**model.get_params() | params)


def settings_of(model: Settings) -> dict[str, Any]:
    params = {name: settings_of(own) if isinstance(own, Model) else own for name, own in model.get_params().items()}
    return {"model": type(model).__name__, "params": params}


def is_fitted(model: Model) -> bool:
    return hasattr(model, "_state")


def fitted(model: Model) -> Model:
    if not is_fitted(check_model(model)):
        raise NotFittedError(f"this {type(model).__name__} is not fitted yet; call fit first")
    return model


def check_model(model: object) -> Model:
    if hasattr(type(model), "models_"):
        raise InputError("this needs the model of one question; fit one with --question, or take it from models_")
    if not isinstance(model, Model):
        raise InputError(f"the model must be a crowdbayes estimator, not {type(model).__name__}")
    return model


def kind_of(model: Model) -> Kind:
    return kind(model._kind)


def answer_kind(model: Model) -> str:
    return model._noun


def judge_of(model: Model) -> "Judge":
    return model._judge()


def ratings_of(model: Model, data: Any, machines: Any = None) -> "Ratings":
    """By the model's settings alone."""
    return clone(model, repeats="last" if model.repeats == "last" else "first")._ratings(data, machines)


def censuses_of(model: Model, sampling: Sampling) -> Censuses:
    return model._censuses(sampling)


def crowd_model(model: Described) -> Described:
    return cast(Described, cast(Model, model)._crowd_model())


def described(model: Described) -> Described:
    return cast(Described, cast(Model, model)._blank())


def with_threshold(model: Model, threshold: Any) -> tuple[Model, Any]:
    return model._with_threshold(threshold)


def content_of(model: Model, results: bool = False) -> dict[str, Any]:
    return settings_of(model) | (model._content() | (model._results() if results else {}) if is_fitted(model) else {})


def model_from(content: dict[str, Any]) -> Model:
    if (made := model_named(content["model"])) is None:
        raise InputError(
            f"the file holds a {quoted(content['model'])}, which is no model that this release can use here"
        )
    inner = content["params"].get("model")
    model = made(**content["params"] | ({"model": model_from(inner)} if inner else {}))
    if content.get("fit"):
        model._restore(content)
    return model
