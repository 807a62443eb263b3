"""What a fit to marks learns, and what it makes of an image's marks."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from crowdbayes._errors import CrowdWarning
from crowdbayes.data.books import locate_label
from crowdbayes.data.marks import Marked
from crowdbayes.kernels.arrays import Codes, Reals
from crowdbayes.models.base import Estimator, stored
from crowdbayes.models.consensus.estimator import Consensus
from crowdbayes.models.marks.detection import Detected, Rates, detect, learn_detection
from crowdbayes.models.marks.matching import Field, Objects, gather, learn_matching
from crowdbayes.models.measures import Traits
from crowdbayes.models.registry import restore

UNLABELLED = "object"
SAME = 3.0  # times the scatter of a usual worker


class Found(NamedTuple):
    objects: Objects
    detected: Detected

    @property
    def confidence(self) -> Reals:
        """By task: of the objects that are real or are reported, the expected share that is both."""
        task, (real, missed) = self.objects.task, self.detected
        wrong = np.bincount(task, np.minimum(real, 1 - real), len(missed)) + missed
        either = np.bincount(task, np.where(real > 0.5, 1, real), len(missed)) + missed
        return np.asarray(1 - wrong / np.maximum(either, 1))


@dataclass(frozen=True)
class MarkScorer:
    shape: str
    field: Field
    rates: Rates
    traits: Traits  # the logarithms of the variance and of the lone marks in a view, and the two shifts
    n_checks: int  # views beyond the first of their image
    namer: Estimator | None  # of the objects' labels, if the marks have more than one

    @property
    def radius(self) -> float:
        """Within which a found point and a true one are the same."""
        return SAME * float(np.sqrt(np.exp(self.traits.values[-1, 0]) + self.field.step**2 / 12))

    def joined(self, later: "MarkScorer") -> "MarkScorer":
        """With a fit to other marks. All but the workers' traits are those of the larger."""
        larger = later if later.n_checks > self.n_checks else self
        return replace(larger, traits=self.traits.blended(later.traits), n_checks=self.n_checks + later.n_checks)

    def find(self, marks: Marked, n_jobs: int | None) -> Found:
        traits = self.traits.of(marks.workers)
        objects = gather(marks, self.field, np.exp(traits[0]), np.exp(traits[1]), n_jobs)
        return Found(objects, detect(marks, objects, self.rates, traits[2:].T))

    def named(self, marks: Marked, objects: Objects) -> pd.DataFrame:
        """By object: label, and label_confidence if there is a choice. Labels that the fit never saw go by vote."""
        if self.namer is None and len(marks.labels) < 2:
            return pd.DataFrame(
                {"label": marks.labels[0] if len(marks.labels) else UNLABELLED}, range(len(objects.task))
            )
        votes = _votes(marks, objects)
        if self.namer is None or (locate_label(marks.labels, self.namer.classes_) < 0).any() or votes.empty:
            counts = pd.crosstab(votes["task"], votes["label"])
            probas = counts.div(counts.sum(axis=1), axis=0)
        else:
            probas = self.namer.predict_proba(votes)
        label = pd.Series(probas.columns[probas.to_numpy().argmax(axis=1)] if len(probas) else [], probas.index, object)
        table = pd.DataFrame({"label": label, "label_confidence": probas.max(axis=1)})
        return table.reindex(range(len(objects.task))).fillna({"label": UNLABELLED}).infer_objects()

    def content(self) -> dict[str, Any]:
        parts = {name: vars(self)[name]._asdict() for name in ("field", "rates", "traits")}
        return vars(self) | parts | {"namer": self.namer and stored(self.namer)}

    @classmethod
    def from_content(cls, content: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {"field": Field(**content["field"]), "rates": Rates(**content["rates"])}
        parts["traits"], parts["namer"] = (
            Traits(**content["traits"]).checked(4),
            content["namer"] and restore(content["namer"]),
        )
        return cls(**content | parts)


def learn(marks: Marked, n_jobs: int | None) -> tuple[MarkScorer, Objects]:
    field, variance, lone = learn_matching(marks, n_jobs)
    variance, lone = np.log(variance), np.log(lone)
    objects = gather(marks, field, np.exp(variance), np.exp(lone), n_jobs)  # to the last digit as `find` does
    rates, shifts = learn_detection(marks, objects)
    views = np.bincount(marks.worker, minlength=len(marks.workers)).astype(float)
    traits = Traits(marks.workers, np.column_stack([variance, lone, np.pad(shifts, ((0, 1), (0, 0)))]), views)
    namer = None
    if len(np.unique(marks.label[marks.label >= 0])) > 1:
        with warnings.catch_warnings(action="ignore", category=CrowdWarning):
            namer = Consensus(repeats="all", n_jobs=n_jobs).fit(_votes(marks, objects))
    n_checks = len(marks.worker) - int(np.count_nonzero(np.diff(marks.indptr)))
    return MarkScorer("boxes" if marks.boxes else "points", field, rates, traits, n_checks, namer), objects


def _votes(marks: Marked, objects: Objects) -> pd.DataFrame:
    has = marks.label >= 0
    worker: Codes = marks.worker[marks.view][has]
    return pd.DataFrame(
        {"task": objects.of_mark[has], "worker": marks.workers[worker], "label": marks.labels[marks.label[has]]}
    )
