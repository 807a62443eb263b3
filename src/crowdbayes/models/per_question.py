"""One model for each question."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any, Self, TypeVar, cast

import pandas as pd

from crowdbayes._errors import InputError, about, listed, quoted
from crowdbayes.data.answers import check_frame
from crowdbayes.data.books import encode, locate_label
from crowdbayes.io import archive
from crowdbayes.io.atomic import PathLike
from crowdbayes.io.export import Export
from crowdbayes.models.base import Estimator, NotFittedError, clone, stored
from crowdbayes.models.label_table import UNANSWERED

Questions = pd.DataFrame | Export
Result = TypeVar("Result", pd.DataFrame, "pd.Series[Any]")


class PerQuestion:
    """Fits a copy of a model to each value of the answers' question column.

    Results are indexed by (question, task), and so is gold. A class that a question lacks has probability 0 there.

    Attributes:
        models_: The fitted model of each question.
    """

    def __init__(self, model: Estimator) -> None:
        self.model = model
        self._models: dict[Any, Estimator] = {}

    def fit(
        self,
        data: Questions,
        true_labels: "pd.Series[Any] | None" = None,
        *,
        workers: pd.DataFrame | None = None,
        machines: pd.DataFrame | None = None,
    ) -> Self:
        """machines, like the answers, has a question column."""
        models = {}
        for question, rows in by_question(data):
            with about(f"question {quoted(question)}"):
                gold = of_question(true_labels, question, "the gold")
                models[question] = clone(self.model).fit(
                    rows, true_labels=gold, workers=workers, machines=machines_for(machines, question)
                )
        if not models:
            raise InputError("there are no answers to fit")
        if machines is not None:
            asked = encode(machines["question"])[1]
            if len(unknown := asked[locate_label(asked, models) < 0]):
                raise InputError(f"the machines answer the question {listed(unknown)}, and the crowd {listed(models)}")
        self._models = models
        return self

    def fit_predict(self, data: Questions, *args: Any, **kwargs: Any) -> "pd.Series[Any]":
        return self.fit(data, *args, **kwargs).labels_

    def fit_predict_proba(self, data: Questions, *args: Any, **kwargs: Any) -> pd.DataFrame:
        return self.fit(data, *args, **kwargs).probas_

    def predict(
        self, data: Questions, *, workers: pd.DataFrame | None = None, machines: pd.DataFrame | None = None
    ) -> "pd.Series[Any]":
        return each_question(
            self,
            data,
            lambda name, model, rows: model.predict(rows, workers=workers, machines=machines_for(machines, name)),
        )

    def predict_proba(
        self, data: Questions, *, workers: pd.DataFrame | None = None, machines: pd.DataFrame | None = None
    ) -> pd.DataFrame:
        return each_question(
            self,
            data,
            lambda name, model, rows: model.predict_proba(rows, workers=workers, machines=machines_for(machines, name)),
        ).fillna(0.0)

    def totals(
        self, by: Any = None, *, true_labels: Any = None, random_gold: bool = True, confidence: float = 0.9
    ) -> pd.DataFrame:
        """As that of each model, with the question first. A question counts the tasks that it was answered for."""
        parts = {}
        for question, model in self.models_.items():
            with about(f"question {quoted(question)}"), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "ignored the groups")
                gold = of_question(true_labels, question, "the gold")
                parts[question] = model.totals(by, true_labels=gold, random_gold=random_gold, confidence=confidence)
        table: pd.DataFrame = pd.concat(parts, names=["question"])
        table.attrs = {"confidence": confidence, "note": " ".join({own.attrs["note"]: 0 for own in parts.values()})}
        return table

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"model": self.model}

    def set_params(self, *, model: Estimator) -> Self:
        self.model = model
        return self

    def save(self, path: PathLike) -> None:
        models = [(question, stored(model)) for question, model in self.models_.items()]
        archive.write(path, {"model": "PerQuestion", "models": models})

    @property
    def models_(self) -> dict[Any, Estimator]:
        if not self._models:
            raise NotFittedError("this PerQuestion is not fitted yet; call fit first")
        return dict(self._models)

    @property
    def labels_(self) -> "pd.Series[Any]":
        return stacked({question: model.labels_ for question, model in self.models_.items()})

    @property
    def probas_(self) -> pd.DataFrame:
        return stacked({question: model.probas_ for question, model in self.models_.items()}).fillna(0.0)

    @property
    def workers_(self) -> pd.DataFrame:
        return stacked({question: model.workers_ for question, model in self.models_.items()})

    def __repr__(self) -> str:
        return f"PerQuestion({self.model!r})"


def of_models(models: dict[Any, Estimator]) -> PerQuestion:
    whole = PerQuestion(clone(next(iter(models.values()))))
    whole._models = models  # noqa: SLF001
    return whole


def each_question(model: PerQuestion, data: Any, call: Callable[[Any, Estimator, pd.DataFrame], Result]) -> Result:
    models, results = model.models_, {}
    for question, rows in by_question(data):
        [place] = locate_label([question], models)
        if place < 0:
            raise InputError(f"the model has never seen the question {quoted(question)}; it knows {listed(models)}")
        with about(f"question {quoted(question)}"):
            results[question] = call(question, list(models.values())[place], rows)
    if not results:
        raise InputError("there are no answers")
    return stacked(results)


def by_question(data: Questions) -> Iterator[tuple[Any, pd.DataFrame]]:
    if isinstance(data, Export):
        yield from ((question, part()) for question, part in data.parts.items())
        return
    check_frame(data)
    if "question" not in data:
        raise InputError("a model for each question needs answers with a question column")
    codes, questions = encode(data["question"])
    if (codes < 0).any():
        raise InputError(f"row {data.index[codes < 0][0]} has no question; fill it in or remove the row")
    for code, rows in data.groupby(codes):
        yield questions[cast(int, code)], rows.drop(columns="question")


def of_question(values: Result | None, question: Any, what: str) -> Result | None:
    """One question's part of something that is indexed by (question, task)."""
    if values is None:
        return None
    if not isinstance(getattr(values, "index", None), pd.MultiIndex):
        raise InputError(
            f"with several questions, {what} must be indexed by (question, task): give it a question column"
        )
    codes, questions = encode(values.index.get_level_values(0))
    part = values[codes == locate_label([question], questions)[0]]
    return part.droplevel(0) if len(part) else None


def machines_for(machines: pd.DataFrame | None, question: Any) -> pd.DataFrame | None:
    """Their rows for one question, with only the columns that those fill."""
    if machines is None:
        return None
    if "question" not in getattr(machines, "columns", ()):
        raise InputError("with several questions, the machines need a question column")
    codes, questions = encode(machines["question"])
    if (codes < 0).any():
        raise InputError(f"row {machines.index[codes < 0][0]} of the machines has no question; fill it in")
    rows = machines[codes == locate_label([question], questions)[0]]
    return rows.dropna(axis=1, how="all") if len(rows) else None


def stacked(parts: dict[Any, Result]) -> Result:
    whole: Result = pd.concat(parts, names=["question"])
    totals = pd.DataFrame([part.attrs for part in parts.values()]).drop(columns=UNANSWERED, errors="ignore").max()
    whole.attrs = {name: int(value) for name, value in totals.items()}
    if blank := [(question, task) for question, part in parts.items() for task in part.attrs.get(UNANSWERED, ())]:
        whole.attrs[UNANSWERED] = blank
    return whole
