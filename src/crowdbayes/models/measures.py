"""What the models of numbers and of marks share: their answers measure something, and name no class."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd

from crowdbayes.data.books import extended, locate, words
from crowdbayes.io import archive
from crowdbayes.io.atomic import PathLike
from crowdbayes.kernels.arrays import Reals
from crowdbayes.models.base import NotFittedError, Settings, settings_of

Learned = TypeVar("Learned")
Model = TypeVar("Model", bound="Measure[Any]")
TABLES = ("tasks", "results", "workers")


class Traits(NamedTuple):
    """What is known of each worker."""

    workers: pd.Index
    values: Reals  # (workers + 1, traits). The last row is a newcomer's
    sizes: Reals  # the answers that each row but that one rests on

    def of(self, workers: pd.Index) -> Reals:
        """(traits, workers)."""
        return np.asarray(self.values[locate(workers, self.workers)].T)

    def blended(self, other: "Traits") -> "Traits":
        """With another fit's, each by the answers that it rests on."""
        workers = extended(words(self.workers), words(other.workers))[1]
        sums, sizes = np.zeros((len(workers) + 1, self.values.shape[1])), np.zeros(len(workers) + 1)
        for one in (self, other):
            rows, weights = np.append(locate(one.workers, workers), -1), np.append(one.sizes, one.sizes.sum()) + 1e-9
            sums[rows] += weights[:, None] * one.values
            sizes[rows] += weights
        return Traits(workers, sums / sizes[:, None], sizes[:-1])

    def checked(self, n_traits: int) -> Self:
        if self.values.shape != (len(self.workers) + 1, n_traits) or self.sizes.shape != (len(self.workers),):
            raise ValueError("its arrays do not fit together")
        return self


@dataclass(frozen=True)
class Outcome(Generic[Learned]):
    """A fit, as it is saved."""

    scorer: Learned
    tasks: pd.DataFrame  # the three tables have their ids in a column
    results: pd.DataFrame
    workers: pd.DataFrame
    dropped: dict[str, int]
    diagnoses: list[str]


class Measure(Settings, ABC, Generic[Learned]):
    repeats: str
    n_jobs: int | None
    _kind: ClassVar[Any]  # of its scorer, which has content and from_content

    @abstractmethod
    def fit(self, data: Any) -> Self: ...

    def save(self, path: PathLike) -> None:
        """Writes the fitted model for `load`."""
        outcome_of(self)
        archive.write(path, stored_measure(self))

    @property
    def dropped_(self) -> dict[str, int]:
        """How many rows the fit set aside, by reason."""
        return dict(self._outcome.dropped)

    @property
    def diagnoses_(self) -> list[str]:
        """What to know about the fit, each in plain words and with what to do about it."""
        return list(self._outcome.diagnoses)

    @property
    def _outcome(self) -> Outcome[Learned]:
        if not hasattr(self, "_state"):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self._state

    def _keep(self, outcome: Outcome[Learned]) -> Self:
        self._state: Outcome[Learned] = outcome
        return self


def outcome_of(model: Measure[Learned]) -> Outcome[Learned]:
    return model._outcome  # noqa: SLF001


def with_outcome(model: Model, outcome: Outcome[Any]) -> Model:
    return model._keep(outcome)  # noqa: SLF001


def has_outcome(model: Measure[Any]) -> bool:
    return hasattr(model, "dropped_")


def scorer_if_fitted(model: Measure[Learned]) -> Learned | None:
    return outcome_of(model).scorer if has_outcome(model) else None


def stored_measure(model: Measure[Any]) -> dict[str, Any]:
    if not has_outcome(model):
        return settings_of(model)
    own = outcome_of(model)
    tables = {name: {key: pd.Index(column) for key, column in vars(own)[name].items()} for name in TABLES}
    return settings_of(model) | {"fit": vars(own) | tables | {"scorer": own.scorer.content()}}


def restore_measure(kind: type[Model], content: dict[str, Any]) -> Model:
    model = kind(**content["params"])
    if (fit := content.get("fit")) is None:
        return model
    parts: dict[str, Any] = {name: pd.DataFrame(fit[name]) for name in TABLES}
    return with_outcome(model, Outcome(**fit | parts | {"scorer": kind._kind.from_content(fit["scorer"])}))  # noqa: SLF001
