"""MarkConsensus, as users meet it."""

from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, counted, listed
from crowdbayes.base.measure import Measure, Outcome, details_of, outcome_of
from crowdbayes.base.model import Model, Table, Truth, clone, is_fitted, judge_of
from crowdbayes.base.policy import blanked
from crowdbayes.base.sheet import Sheet
from crowdbayes.base.wholes.judge import WholeJudge
from crowdbayes.base.wholes.model import predicted_parts, whole_outcome
from crowdbayes.base.wholes.scorer import WholeScorer
from crowdbayes.data.answers import Answers
from crowdbayes.data.gold import declared_in
from crowdbayes.data.marks import Marked, marked
from crowdbayes.io.atomic import PathLike
from crowdbayes.io.coco import write_coco
from crowdbayes.io.export import Export
from crowdbayes.kernels.segments import owners
from crowdbayes.kinds.marks.detection import detect
from crowdbayes.kinds.marks.gold import Ruling, ruling
from crowdbayes.kinds.marks.judge import MarkJudge
from crowdbayes.kinds.marks.scorer import Found, MarkScorer, learn
from crowdbayes.kinds.marks.tables import object_amounts, object_table, task_table
from crowdbayes.kinds.marks.views import is_stored, unfolded


@dataclass(eq=False, repr=False, kw_only=True)
class MarkConsensus(Measure[MarkScorer]):
    """Finds the objects that workers' points or boxes are about, in any unit and with no radius to choose. Learns how
    far each worker's marks scatter, how many objects they miss, and how many marks they make on nothing.

    Its answers are a table of task, worker, x and y, with width and height for boxes, and label if there are any. x and
    y are a box's upper left corner. A row with no position says that the worker looked and marked nothing. Gold is such
    a table with no worker, and holds all objects of its images.

    Outlines have a column polygon in the place of x and y: well-known text, shapely geometries, corners or masks.

    Args:
        shape: "points", "boxes" or "outlines"; by default, what most marks are. As points, boxes count by their
            centres.
        repeats: Where answer_id shows that a worker saw an image again, which views count: "first", "last" or "all".
        n_jobs: Threads; None uses every core. It never changes a result.
    """

    shape: str | None = None
    repeats: str = "first"
    n_jobs: int | None = None
    _scorer = MarkScorer

    def fit(
        self,
        data: Table,
        true_labels: "Truth | None" = None,
        *,
        workers: pd.DataFrame | None = None,
        machines: pd.DataFrame | None = None,
    ) -> Self:
        """As that of any model."""
        if self.shape is None and has_outlines(data):
            other = clone(self, shape="outlines").fit(data, true_labels, workers=workers, machines=machines)
            vars(self).update(vars(other), shape=None)
            return self
        return super().fit(data, true_labels, workers=workers, machines=machines)

    def predict(
        self, data: Table, *, workers: pd.DataFrame | None = None, machines: pd.DataFrame | None = None
    ) -> pd.DataFrame:
        """As objects_, for new marks. The model does not change."""
        if self._outlines:
            return predicted_parts(cast(WholeJudge, self._judge()), data, workers, machines)
        scorer = outcome_of(self).scorer
        if workers is None and machines is None:  # which names every mark that it sets aside
            marks = self._marked(data, scorer)
            return object_table(scorer, marks, scorer.find(marks, self.n_jobs))
        answers, sheet = self._judge().prepared(data, workers, machines)
        return object_table(scorer, *self._judge().found(sheet, answers.tasks))

    def save_coco(self, path: PathLike, *, images: pd.DataFrame | None = None) -> None:
        """Writes the objects above 0.5 as COCO JSON, with each confidence as its score.

        Args:
            images: By task, any of file_name, width and height. Without a file_name, the task's id stands for it.
        """
        write_coco(self.objects_.query("confidence > 0.5"), self.table_.index, images, path)

    @property
    def shape_(self) -> str:
        return "outlines" if isinstance(scorer := outcome_of(self).scorer, WholeScorer) else scorer.shape

    @property
    def objects_(self) -> pd.DataFrame:
        """A row for each candidate: task, x, y, for boxes width and height, label, confidence and n_marks.

        confidence is the probability that it is real: keep those above 0.5. Where the marks have several labels,
        label_confidence is the probability of its label. Outlines also have polygon, and overlap: that of the workers'
        outlines with it.
        """
        return details_of(self) if self._outlines else outcome_of(self).results.copy()

    @property
    def table_(self) -> pd.DataFrame:
        """By task: n_objects above 0.5; expected_objects, with those that all missed; confidence; and n_answers.

        confidence is the expected share, of the objects that are real or reported, that is both.
        """
        return super().table_

    @property
    def labels_(self) -> "pd.Series[Any]":
        """Each image's number of objects above 0.5."""
        if "label" in (table := self.table_):
            return super().labels_
        return pd.Series(
            blanked(table["n_objects"].to_numpy(), table["confidence"].isna().to_numpy()), table.index, name="agg_label"
        )

    @property
    def workers_(self) -> pd.DataFrame:
        """By worker: n_answers (images seen), n_marks, miss_rate, false_marks in an image, and scatter.

        scatter is the size of a usual error in one coordinate: for boxes, as a share of the box.
        """
        return super().workers_

    @property
    def _noun(self) -> str:
        return self._judge().shape or "points"

    @property
    def _outlines(self) -> bool:
        return isinstance(self._state.scorer, WholeScorer) if is_fitted(self) else self.shape == "outlines"

    @property
    def _kind(self) -> str:
        return "outlines" if self._outlines else "marks"

    def _judge(self) -> Any:
        if not self._outlines:
            return MarkJudge(self)
        from crowdbayes.kinds.outlines.judge import OutlineJudge

        return OutlineJudge(cast(Any, self))

    def _written(self) -> pd.DataFrame:
        return self.objects_.set_index("task")

    def _scorer_in(self, content: Any) -> Any:
        return WholeScorer if "crowd" in content else MarkScorer

    def _blank(self) -> Model:
        return clone(self, shape=self.shape_)

    def _own_table(self) -> pd.DataFrame:
        return super()._own_table() if self._outlines else outcome_of(self).tasks.set_index("task")

    def _table_for(self, tasks: pd.Index, sheet: Sheet) -> pd.DataFrame:
        if self._outlines:
            return super()._table_for(tasks, sheet)
        return task_table(*self._judge().found(sheet, tasks))

    def _marked(self, data: Any, scorer: MarkScorer | None) -> Marked:
        data = unfolded(self._judge().rows(data)) if is_stored(data) or isinstance(data, Answers) else data
        return marked(data, scorer.shape if scorer else self.shape, self.repeats)

    def _fitted(self, data: Any, truth: "Truth | None", earlier: MarkScorer | None) -> Outcome[MarkScorer]:
        if self.shape == "outlines" or isinstance(earlier, WholeScorer):
            return cast(
                "Outcome[MarkScorer]",
                whole_outcome(cast(Any, judge_of(clone(self, shape="outlines"))), data, truth, cast(Any, earlier)),
            )
        marks, gold = self._marked(data, earlier), None
        if not len(marks.worker):
            raise InputError(f"there are no usable marks{': ' * bool(marks.dropped)}{listed(marks.dropped)}")
        if truth is not None:
            declared = None if getattr(truth, "attrs", {}).get("checked") else declared_in(truth)
            gold = ruling(self._judge().known(truth, "the gold"), marks, declared)
        scorer, objects = learn(marks, self.n_jobs, gold)
        found = Found(objects, detect(marks, objects, scorer.rates, scorer.traits.values[:-1, 2:]), scorer.ceiling)
        tasks, amounts = task_table(marks, found, gold), object_amounts(scorer, marks, found)
        tables = (
            tasks.reset_index(),
            object_table(scorer, marks, found, gold),
            _records(scorer, marks, found, tasks, gold),
        )
        return Outcome(
            earlier.joined(scorer) if earlier else scorer, *tables, marks.dropped, _diagnoses(marks), amounts
        )


def has_outlines(data: Any) -> bool:
    table = next(data.frames()) if isinstance(data, Export) and data.marks is None and data.parts else data
    return not {"polygon", "mask", "segmentation"}.isdisjoint(getattr(table, "columns", ()))


def _records(scorer: MarkScorer, marks: Marked, found: Found, tasks: pd.DataFrame, gold: Ruling | None) -> pd.DataFrame:
    n, worker, views = len(marks.workers), marks.worker[marks.view], scorer.traits.sizes
    known = gold.partners(found.objects, marks.boxes, scorer.radius)[0] if gold else found.detected.real
    real = np.where(np.isnan(known), found.detected.real, known)[found.objects.of_mark]
    offered = np.bincount(marks.worker, tasks["expected_objects"].to_numpy()[owners(marks.indptr)], n)
    columns = {
        "worker": marks.workers,
        "n_answers": views.astype(np.int64),
        "n_marks": np.bincount(worker, minlength=n),
    }
    with np.errstate(invalid="ignore"):
        columns["miss_rate"] = 1 - np.bincount(worker, real, n) / offered
        columns["false_marks"] = np.bincount(worker, 1 - real, n) / views
    return pd.DataFrame(columns | {"scatter": np.exp(scorer.traits.values[:-1, 0] / 2)})


def _diagnoses(marks: Marked) -> list[str]:
    notes, views = [], np.diff(marks.indptr)
    if 2 * (alone := int((views < 2).sum())) > len(views):
        notes.append(
            f"Nobody else looked at {counted(alone, 'image')} of {len(views):,}, so their marks cannot be checked "
            "and their confidences are guesses. Have each image seen by three workers or more."
        )
    elif np.diff(marks.starts).all() and 10 * alone > len(views):
        notes.append(
            "Every view holds a mark. If some workers saw an image and marked nothing, add a row for each with an "
            "empty x and y; without those, lone false marks look real."
        )
    return notes
