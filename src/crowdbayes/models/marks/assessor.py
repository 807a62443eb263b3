"""Marks one view at a time. A view, and a label, is a JSON list of marks: x, y, and any width, height and label."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import orjson
import pandas as pd
from scipy.special import expit

from crowdbayes._errors import CrowdWarning, InputError, quoted
from crowdbayes.data.books import text
from crowdbayes.data.boxes import PLACE, boxed_mark, has_position
from crowdbayes.data.marks import LARGEST, checked_marks, marked, positions
from crowdbayes.data.visits import visits
from crowdbayes.kernels.arrays import Reals, first_faults
from crowdbayes.models.assessor import GUESS, Assessor, Given, as_frame
from crowdbayes.models.marks.comparison import paired
from crowdbayes.models.marks.detection import FALSE, KINDS, ODDS
from crowdbayes.models.marks.estimator import MarkConsensus, object_table, refitted
from crowdbayes.models.marks.scorer import UNLABELLED, MarkScorer
from crowdbayes.models.measures import scorer_if_fitted


class MarkAssessor(Assessor):
    def __init__(self, model: MarkConsensus) -> None:
        self.model = model
        self.scorer: MarkScorer | None = scorer_if_fitted(model)
        self.shape = self.scorer.shape if self.scorer else model.shape

    def rows(self, data: Any) -> pd.DataFrame:
        if isinstance(data, pd.DataFrame) and "label" in data and not has_position(data.columns):
            return pd.DataFrame(data).assign(label=self.spelled(data["label"].tolist()))
        return self._views(checked_marks(data).reset_index(drop=True))

    def _views(self, data: pd.DataFrame) -> pd.DataFrame:
        places, drawn, faults = positions(data, self.shape)
        aside, kept = first_faults(faults)
        places[:, 2:] -= places[:, : places.shape[1] - 2]
        marks = pd.DataFrame(places, columns=PLACE[: places.shape[1]]).assign(label=data.get("label"))
        view = pd.Series(pd.factorize(visits(data)[kept])[0], data.index[kept])
        views = data[kept][~view.duplicated()].drop(columns=[*PLACE, "question"], errors="ignore")
        views = views.assign(label=_written(marks[kept & drawn], view[drawn[kept]], len(views)))
        views.attrs["dropped"] = {reason: int(rows.sum()) for reason, rows in aside.items()}
        return views

    def spelled(self, labels: Sequence[Any]) -> list[str]:
        try:
            return [_text(map(self._checked, _listed(label))) for label in labels]
        except (ValueError, TypeError, LookupError) as error:
            need = "x, y, width and height" if self.shape == "boxes" else "x and y"
            raise InputError(f"an answer must be a list of marks, each with {need} as numbers ({error})") from None

    def _checked(self, mark: Any) -> dict[str, Any]:
        if not isinstance(mark, Mapping):
            raise TypeError(f"{quoted(mark)} is no object")
        mark = boxed_mark(mark)
        boxed = self.shape == "boxes" or mark.get("width") is not None
        place = {name: float(mark[name]) for name in PLACE[: 4 if boxed else 2]}
        if not all(abs(value) <= LARGEST for value in place.values()):
            raise ValueError(f"{quoted(mark)} is not finite")
        if boxed and not (place["width"] and place["height"]):
            raise ValueError(f"{quoted(mark)} has no area")
        return place | {"label": mark.get("label")}

    def _assess(self, answers: Given) -> tuple[Any, Reals]:
        confidence = np.full(len(answers), GUESS)
        if self.scorer is None or not any(answers):
            return np.array([own[0][1] if own else "" for own in answers], object), confidence
        with warnings.catch_warnings(action="ignore", category=CrowdWarning):
            marks = marked(unfolded(as_frame(answers)), self.scorer.shape, "all")
        found = self.scorer.find(marks, 1)
        objects = object_table(self.scorer, marks, found).query("confidence > 0.5")
        labels = _written(objects.filter([*PLACE, "label"]), objects["task"], len(answers))
        confidence[marks.tasks] = found.confidence
        return np.where([len(own) for own in answers], labels, np.array("", object)), confidence

    def agreement(self, labels: Any, truth: Any) -> Reals:
        """The objects that are in both, as a share of those that are in either. Their labels are not compared."""
        shares, radius = np.ones(len(labels)), self.scorer.radius if self.scorer else 0.0
        for at, pair in enumerate(zip(labels, truth, strict=True)):
            if pair[0] != pair[1]:
                one, other = (
                    np.array([[mark.get(name, 0) for name in PLACE] for mark in _listed(own or "[]")]).reshape(-1, 4)
                    for own in pair
                )
                both = paired(one, other, self.shape == "boxes", radius).sum()
                shares[at] = both / (len(one) + len(other) - both) if len(one) + len(other) else 1
        return shares

    def shown(self, labels: Any) -> dict[str, Any]:
        counts = pd.array([len(_listed(label)) if label else None for label in labels], "Int64")
        return {"label": counts, "objects": np.array(labels, object)}

    def errors(self, workers: pd.Index) -> Reals:
        assert self.scorer
        rates = self.scorer.rates.objects
        right, false = ((rates * expit(ODDS + self.scorer.traits.of(workers)[2:].T[:, FALSE])) @ KINDS).T
        real = rates @ KINDS[:, 0]
        return np.asarray((real - right + false) / np.maximum(real + false, 1))

    def known(self, truth: Any, what: str) -> dict[str, str]:
        if isinstance(truth, pd.DataFrame):
            rows = self.rows(truth.drop(columns=["answer_id", "time"], errors="ignore").assign(worker=what))
            for reason in rows.attrs.get("dropped", ()):
                raise InputError(f"{what} has a mark with {reason}")
            truth = rows.set_index("task")["label"]
        if not isinstance(truth, pd.Series | Mapping):
            raise InputError(f"{what} must be a table of task, x and y, or a list of marks for each task")
        return {text(task): self.spelled([label])[0] for task, label in truth.items()}

    def refitted(self, answers: pd.DataFrame, gold: "pd.Series[Any]") -> MarkConsensus | None:
        marks = unfolded(answers)
        return refitted(self.model, marks) if marks["x"].notna().any() else None


def unfolded(views: pd.DataFrame) -> pd.DataFrame:
    """From a row for each view to one for each mark."""
    marks = [_listed(label) or [{}] for label in views["label"].tolist()]
    view = np.repeat(np.arange(len(views)), [len(own) for own in marks])
    table = pd.DataFrame([mark for own in marks for mark in own], columns=[*PLACE, "label"])
    return table.assign(task=views["task"].array[view], worker=views["worker"].array[view], answer_id=view)


def _listed(label: Any) -> list[Any]:
    marks = orjson.loads(label) if isinstance(label, str) else label
    if not isinstance(marks, list):
        raise TypeError(f"{quoted(label)} is no list")
    return marks


def _text(marks: Any) -> str:
    plain = [
        {name: mark[name] for name in PLACE if name in mark}
        | ({} if pd.isna(label := mark["label"]) is True or label in ("", UNLABELLED) else {"label": text(label)})
        for mark in marks
    ]
    return orjson.dumps(sorted(plain, key=lambda mark: (mark["x"], mark["y"], str(mark)))).decode()


def _written(marks: pd.DataFrame, owner: Any, n: int) -> Any:
    lists: list[list[Any]] = [[] for _ in range(n)]
    for at, mark in zip(owner, marks.to_dict("records"), strict=True):
        lists[at].append(mark)
    return np.array([_text(own) for own in lists], object)
