"""What a fit to marks learns, and what it makes of an image's marks."""

import warnings
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd

from crowdbayes._errors import CrowdWarning
from crowdbayes.base.traits import Kin, Traits
from crowdbayes.data.books import locate_label
from crowdbayes.data.marks import Marked
from crowdbayes.kernels.arrays import Codes, Reals
from crowdbayes.kinds.classes.consensus.estimator import Consensus
from crowdbayes.kinds.classes.estimator import Estimator
from crowdbayes.kinds.marks.detection import SEEN, Detected, Rates, detect, learn_detection
from crowdbayes.kinds.marks.matching import Field, Objects, gather, learn_matching

if TYPE_CHECKING:
    from crowdbayes.kinds.marks.gold import Ruling

UNLABELLED = "object"
SAME = 3.0  # times the scatter of a usual worker
# Where many objects are faint, others are missed or misplaced by all. That costs this part of the faint ones' share,
FAINT, USUAL_WORTH = 0.8, 3.0  # which counts as so many gold images


class Found(NamedTuple):
    objects: Objects
    detected: Detected
    ceiling: float = 1.0

    @property
    def confidence(self) -> Reals:
        """By task: of the objects that are real or are reported, the expected share that is both."""
        return self.shares(self.ceiling)

    def shares(self, ceiling: float) -> Reals:
        task, (real, missed) = self.objects.task, self.detected
        wrong = np.bincount(task, np.minimum(real, 1 - real), len(missed)) + missed
        either = np.bincount(task, np.where(real > 0.5, 1, real), len(missed)) + missed
        return np.asarray(1 - (wrong + (1 - ceiling) * (either - wrong)) / np.maximum(either, 1))


@dataclass(frozen=True)
class MarkScorer:
    shape: str
    field: Field
    rates: Rates
    traits: Traits  # the logarithms of the variance and of the lone marks in a view, and the two shifts
    n_checks: int  # views beyond the first of their image
    namer: Estimator | None  # of the objects' labels, if the marks have more than one
    ceiling: float = 1.0  # the share of what the crowd is sure of that is right
    n_gold: int = 0  # the images that have measured that

    @property
    def radius(self) -> float:
        """Within which a found point and a true one are the same."""
        return _radius(self.traits.values[-1, 0], self.field)

    def joined(self, later: "MarkScorer") -> "MarkScorer":
        """With a fit to other marks. All but the workers' traits are those of the one with more gold, or else of the
        larger."""
        kept = max(self, later, key=lambda one: (one.n_gold, one.n_checks))
        return replace(kept, traits=self.traits.blended(later.traits), n_checks=self.n_checks + later.n_checks)

    def find(self, marks: Marked, n_jobs: int | None, kin: Kin | None = None) -> Found:
        traits = self.traits.of(marks.workers, kin)
        objects = gather(marks, self.field, np.exp(traits[0]), np.exp(traits[1]), n_jobs)
        return Found(objects, detect(marks, objects, self.rates, traits[2:].T), self.ceiling)

    @property
    def labels(self) -> list[Any]:
        return [] if self.namer is None else list(self.namer.classes_)

    def shares(self, marks: Marked, objects: Objects, among: Any = None) -> pd.DataFrame:
        """The probability of each label, for all objects or some. Labels that the fit never saw go by vote."""
        among = np.arange(len(objects.task)) if among is None else among
        if self.namer is None and len(marks.labels) < 2:
            return pd.DataFrame(1.0, among, marks.labels if len(marks.labels) else [UNLABELLED])
        votes = _votes(marks, objects)
        votes = votes if len(among) == len(objects.task) else votes[np.isin(votes["task"], among)]
        if self.namer is None or (locate_label(marks.labels, self.namer.classes_) < 0).any() or votes.empty:
            counts = pd.crosstab(votes["task"], votes["label"])
            return counts.div(counts.sum(axis=1), axis=0).reindex(among)
        return self.namer.predict_proba(votes).reindex(among)

    def described(self, marks: Marked, objects: Objects, among: Any = None) -> pd.DataFrame:
        """Of all objects or some: their place, their label, and label_confidence if there is a choice."""
        places, shares = objects.places if among is None else objects.places[among], self.shares(marks, objects, among)
        columns: dict[str, Any] = {"x": places[:, 0], "y": places[:, 1]}
        if marks.boxes:
            columns |= {"width": places[:, 2] - places[:, 0], "height": places[:, 3] - places[:, 1]}
        chances = np.pad(shares.to_numpy(float), ((0, 0), (0, 1)), constant_values=1e-300)
        best, names = np.nan_to_num(chances).argmax(axis=1), np.array([*shares.columns, UNLABELLED], object)
        columns["label"] = pd.Series(names[best], dtype=object).infer_objects()
        if self.namer is not None or len(marks.labels) > 1:
            columns["label_confidence"] = shares.max(axis=1).to_numpy(float)
        return pd.DataFrame(columns)

    def checked(self) -> Self:
        if self.traits.values.shape[1] != 4:
            raise ValueError("its arrays do not fit together")
        return self


def learn(marks: Marked, n_jobs: int | None, gold: "Ruling | None" = None) -> tuple[MarkScorer, Objects]:
    field, variance, lone = learn_matching(marks, n_jobs)
    variance, lone = np.log(variance), np.log(lone)
    objects = gather(marks, field, np.exp(variance), np.exp(lone), n_jobs)  # to the last digit as `find` does
    real, partner = gold.partners(objects, marks.boxes, _radius(variance[-1], field)) if gold else (None, None)
    rates, shifts = learn_detection(marks, objects, real)
    views = np.bincount(marks.worker, minlength=len(marks.workers)).astype(float)
    traits = Traits(marks.workers, np.column_stack([variance, lone, np.pad(shifts, ((0, 1), (0, 0)))]), views)
    namer = None
    if len(np.unique(marks.label[marks.label >= 0])) > 1:
        with warnings.catch_warnings(action="ignore", category=CrowdWarning):
            votes, known = _votes(marks, objects), None
            if gold and partner is not None:
                known = gold.objects["label"].reindex(partner).reset_index(drop=True).dropna()
                known = known[known.index.isin(votes["task"]) & (locate_label(known, votes["label"].unique()) >= 0)]
            namer = Consensus(repeats="all", n_jobs=n_jobs).fit(
                votes, known if known is not None and len(known) else None
            )
    n_checks = len(marks.worker) - int(np.count_nonzero(np.diff(marks.indptr)))
    visible = rates.objects[: len(SEEN)]
    ceiling, n_gold = 1 - FAINT * float(visible[SEEN < 0.5].sum() / visible.sum()), 0
    if gold and real is not None:
        ceiling, n_gold = _measured(ceiling, marks, Found(objects, detect(marks, objects, rates, shifts)), gold, real)
    shape = "boxes" if marks.boxes else "points"
    return MarkScorer(shape, field, rates, traits, n_checks, namer, ceiling, n_gold), objects


def _measured(usual: float, marks: Marked, found: Found, gold: "Ruling", real: Reals) -> tuple[float, int]:
    """The ceiling at which the gold images are as right as they are expected to be, and their number."""
    n, task, reported = len(marks.tasks), found.objects.task, found.detected.real > 0.5
    both = np.bincount(task, reported & (real == 1), n)
    either = np.bincount(task, reported, n) + np.bincount(gold.objects["task"], minlength=n) - both
    seen = gold.tasks[np.diff(marks.indptr)[gold.tasks] > 0]
    right, low, high = np.where(either > 0, both / np.maximum(either, 1), 1), found.shares(0), found.shares(1)
    ceiling = ((right - low)[seen].sum() + USUAL_WORTH * usual) / ((high - low)[seen].sum() + USUAL_WORTH)
    return float(np.clip(ceiling, 0, 1)), len(seen)


def _radius(log_variance: float, field: Field) -> float:
    return SAME * float(np.sqrt(np.exp(log_variance) + field.step**2 / 12))


def _votes(marks: Marked, objects: Objects) -> pd.DataFrame:
    has = marks.label >= 0
    worker: Codes = marks.worker[marks.view][has]
    return pd.DataFrame(
        {"task": objects.of_mark[has], "worker": marks.workers[worker], "label": marks.labels[marks.label[has]]}
    )
