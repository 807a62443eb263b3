"""One model for each question."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, Self, TypeVar, cast

import pandas as pd

from crowdbayes._errors import InputError, about, listed, optional, quoted
from crowdbayes.base.model import Groups, Model, NotFittedError, Table, Truth, censuses_of, clone, content_of
from crowdbayes.base.totals.census import Censuses, Sampling
from crowdbayes.base.totals.table import all_totals
from crowdbayes.data.answers import is_dask
from crowdbayes.data.books import encode, locate_label, text
from crowdbayes.io import archive
from crowdbayes.io.atomic import PathLike
from crowdbayes.io.export import Export

UNANSWERED = "unanswered"  # in the attrs of probabilities: the tasks that have only the class proportions
Result = TypeVar("Result", pd.DataFrame, "pd.Series[Any]")


class PerQuestion:
    """Fits a copy of a model to each value of the answers' question column.

    Results are indexed by (question, task), and so is gold. A class that a question lacks has probability 0 there.

    Attributes:
        models_: The fitted model of each question.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self._models: dict[Any, Model] = {}

    def fit(
        self,
        data: Table,
        true_labels: "Truth | None" = None,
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

    def fit_predict(self, data: Table, *args: Any, **kwargs: Any) -> "pd.Series[Any]":
        return self.fit(data, *args, **kwargs).labels_

    def fit_predict_proba(self, data: Table, *args: Any, **kwargs: Any) -> pd.DataFrame:
        return self.fit(data, *args, **kwargs).probas_

    def predict(
        self, data: Table, *, workers: pd.DataFrame | None = None, machines: pd.DataFrame | None = None
    ) -> "pd.Series[Any]":
        labels: pd.Series[Any] = each_question(
            self,
            data,
            lambda name, model, rows: cast(Any, model).predict(
                rows, workers=workers, machines=machines_for(machines, name)
            ),
        )
        return labels

    def predict_proba(
        self, data: Table, *, workers: pd.DataFrame | None = None, machines: pd.DataFrame | None = None
    ) -> pd.DataFrame:
        probas: pd.DataFrame = each_question(
            self,
            data,
            lambda name, model, rows: _of_classes(model).predict_proba(
                rows, workers=workers, machines=machines_for(machines, name)
            ),
        )
        return probas.fillna(0.0)

    def predict_table(
        self, data: Table, *, workers: pd.DataFrame | None = None, machines: pd.DataFrame | None = None
    ) -> pd.DataFrame:
        return each_question(
            self,
            data,
            lambda name, model, rows: model.predict_table(rows, workers=workers, machines=machines_for(machines, name)),
        )

    def totals(
        self,
        by: "Groups | None" = None,
        *,
        true_labels: "Truth | None" = None,
        random_gold: bool | None = None,
        confidence: float = 0.9,
    ) -> pd.DataFrame:
        """As that of each model, with the question first. A question counts the tasks that it was answered for."""
        return all_totals(censuses_by_question(self, Sampling(true_labels, random_gold)), by, confidence)

    def to_dask(self) -> Any:
        """After a fit to a Dask DataFrame: each model's table, with a column question, and its label as text."""
        parts = {name: _of_classes(model).to_dask() for name, model in self.models_.items()}
        columns = list(dict.fromkeys(name for part in parts.values() for name in part.columns))
        filled = [
            part.assign(
                question=text(name),
                label=part["label"].astype("string"),
                **{own: 0.0 for own in columns if own not in part.columns},
            )
            for name, part in parts.items()
        ]
        return optional("dask.dataframe", "dask").concat([part[["question", *columns]] for part in filled])

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"model": self.model}

    def set_params(self, *, model: Model) -> Self:
        self.model = model
        return self

    def save(self, path: PathLike) -> None:
        models = [(question, content_of(model, results=True)) for question, model in self.models_.items()]
        archive.write(path, {"model": "PerQuestion", "models": models})

    @property
    def models_(self) -> dict[Any, Model]:
        if not self._models:
            raise NotFittedError("this PerQuestion is not fitted yet; call fit first")
        return dict(self._models)

    @property
    def labels_(self) -> "pd.Series[Any]":
        return stacked({question: model.labels_ for question, model in self.models_.items()})

    @property
    def probas_(self) -> pd.DataFrame:
        parts: dict[Any, pd.DataFrame] = {name: _of_classes(model).probas_ for name, model in self.models_.items()}
        return stacked(parts).fillna(0.0)

    @property
    def workers_(self) -> pd.DataFrame:
        return stacked({question: model.workers_ for question, model in self.models_.items()})

    @property
    def confidence_(self) -> "pd.Series[float]":
        return stacked({question: model.confidence_ for question, model in self.models_.items()})

    @property
    def table_(self) -> pd.DataFrame:
        return stacked({question: model.table_ for question, model in self.models_.items()})

    @property
    def dropped_(self) -> dict[str, int]:
        return dict(sum((Counter(model.dropped_) for model in self.models_.values()), Counter[str]()))

    @property
    def diagnoses_(self) -> list[str]:
        return [f"{question}: {note}" for question, model in self.models_.items() for note in model.diagnoses_]

    def __repr__(self) -> str:
        return f"PerQuestion({self.model!r})"


def _of_classes(model: Model) -> Any:
    if not hasattr(type(model), "predict_proba"):
        raise NotFittedError(f"a {type(model).__name__} has no probabilities of classes; use table_ or predict_table")
    return model


def of_models(models: dict[Any, Model]) -> PerQuestion:
    whole = PerQuestion(clone(next(iter(models.values()))))
    whole._models = models  # noqa: SLF001
    return whole


def each_question(model: PerQuestion, data: Any, call: Callable[[Any, Model, pd.DataFrame], Result]) -> Result:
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


def by_question(data: Any) -> Iterator[tuple[Any, pd.DataFrame]]:
    if isinstance(data, Export) and data.parts:
        yield from ((question, part()) for question, part in data.parts.items())
        return
    if is_dask(data) and "question" in data.columns:
        codes, questions = encode(pd.Series(data["question"].unique().compute(), dtype=object).reset_index(drop=True))
        if (codes < 0).any():
            raise InputError("some rows have no question; fill it in or remove those rows")
        yield from ((own, data[data["question"] == own].drop(columns="question")) for own in questions)
        return
    if not isinstance(data := data.marks if isinstance(data, Export) else data, pd.DataFrame) or "question" not in data:
        raise InputError("a model for each question needs answers with a question column")
    codes, questions = encode(data["question"])
    if (codes < 0).any():
        raise InputError(f"row {data.index[codes < 0][0]} has no question; fill it in or remove the row")
    for code, rows in data.groupby(codes):
        yield questions[cast(int, code)], rows.drop(columns="question")


def of_question(values: Any, question: Any, what: str) -> Any:
    """One question's part of something that is indexed by (question, task)."""
    if values is None:
        return None
    if "question" in getattr(values, "columns", ()):  # of objects
        part = values[locate_label(values["question"], [question]) >= 0]
        return part.drop(columns="question") if len(part) else None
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
    return rows.dropna(axis=1, how="all").drop(columns="question") if len(rows) else None


def stacked(parts: dict[Any, Result]) -> Result:
    whole: Result = pd.concat(parts, names=["question"])
    totals = pd.DataFrame([part.attrs for part in parts.values()]).select_dtypes("number").max()
    whole.attrs = {name: int(value) for name, value in totals.items()}
    if blank := [(question, task) for question, part in parts.items() for task in part.attrs.get(UNANSWERED, ())]:
        whole.attrs[UNANSWERED] = blank
    return whole


def censuses_by_question(models: PerQuestion, sampling: Sampling) -> Censuses:
    parts = {}
    for question, model in models.models_.items():
        with about(f"question {quoted(question)}"):
            own = sampling._replace(truth=of_question(sampling.truth, question, "the gold"))
            for inner, census in censuses_of(model, own).items():
                parts[question if inner is None else f"{question}:{inner}"] = census
    return parts
