"""MarkConsensus, as users meet it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, counted, listed
from crowdbayes.data.marks import Marked, marked
from crowdbayes.io.atomic import PathLike
from crowdbayes.io.coco import write_coco
from crowdbayes.kernels.segments import owners
from crowdbayes.models.base import clone
from crowdbayes.models.marks.detection import detect
from crowdbayes.models.marks.scorer import Found, MarkScorer, learn
from crowdbayes.models.measures import Measure, Outcome, scorer_if_fitted, with_outcome


@dataclass(eq=False, repr=False, kw_only=True)
class MarkConsensus(Measure[MarkScorer]):
    """Finds the objects that workers' points or boxes are about, in any unit and with no radius to choose. Learns how
    far each worker's marks scatter, how many objects they miss, and how many marks they make on nothing.

    Args:
        shape: "points" or "boxes"; by default, what most marks are. As points, boxes count by their centres.
        repeats: Where answer_id shows that a worker saw an image again, which views count: "first", "last" or "all".
        n_jobs: Threads; None uses every core. It never changes a result.
    """

    shape: str | None = None
    repeats: str = "first"
    n_jobs: int | None = None
    _kind = MarkScorer

    def fit(self, data: Any) -> Self:
        """Fits to a table of task, worker, x and y, with width and height for boxes, and label if there are any.

        x and y are a box's upper left corner. A row with no position says that the worker looked and marked nothing.
        """
        return self._keep(_fitted(self, data, None))

    def predict(self, data: Any) -> pd.DataFrame:
        """As objects_, for new marks. The model does not change."""
        scorer = self._outcome.scorer
        marks = marked(data, scorer.shape, self.repeats)
        return object_table(scorer, marks, scorer.find(marks, self.n_jobs))

    def save_coco(self, path: PathLike, *, images: pd.DataFrame | None = None) -> None:
        """Writes the objects above 0.5 as COCO JSON, with each confidence as its score.

        Args:
            images: By task, any of file_name, width and height. Without a file_name, the task's id stands for it.
        """
        write_coco(self.objects_.query("confidence > 0.5"), self.table_.index, images, path)

    @property
    def shape_(self) -> str:
        return self._outcome.scorer.shape

    @property
    def objects_(self) -> pd.DataFrame:
        """A row for each candidate: task, x, y, for boxes width and height, label, confidence and n_marks.

        confidence is the probability that it is real: keep those above 0.5. Where the marks have several labels,
        label_confidence is the probability of its label.
        """
        return self._outcome.results.copy()

    @property
    def table_(self) -> pd.DataFrame:
        """By task: n_objects above 0.5; expected_objects, with those that all missed; confidence; and n_answers.

        confidence is the expected share, of the objects that are real or reported, that is both.
        """
        return self._outcome.tasks.set_index("task")

    @property
    def workers_(self) -> pd.DataFrame:
        """By worker: n_answers (images seen), n_marks, miss_rate, false_marks in an image, and scatter.

        scatter is the size of a usual error in one coordinate: for boxes, as a share of the box.
        """
        return self._outcome.workers.set_index("worker")


def refitted(model: MarkConsensus, data: pd.DataFrame) -> MarkConsensus:
    """A clone that has learned from these marks as well as from all that the model has."""
    return with_outcome(clone(model), _fitted(model, data, scorer_if_fitted(model)))


def _fitted(model: MarkConsensus, data: Any, earlier: MarkScorer | None) -> Outcome[MarkScorer]:
    marks = marked(data, earlier.shape if earlier else model.shape, model.repeats)
    if not len(marks.worker):
        raise InputError(f"there are no usable marks{': ' * bool(marks.dropped)}{listed(marks.dropped)}")
    scorer, objects = learn(marks, model.n_jobs)
    found = Found(objects, detect(marks, objects, scorer.rates, scorer.traits.values[:-1, 2:]))
    tasks = _task_table(marks, found)
    tables = tasks.reset_index(), object_table(scorer, marks, found), _records(scorer, marks, found, tasks)
    return Outcome(earlier.joined(scorer) if earlier else scorer, *tables, marks.dropped, _diagnoses(marks))


def object_table(scorer: MarkScorer, marks: Marked, found: Found) -> pd.DataFrame:
    objects, places = found.objects, found.objects.places
    columns = {"task": marks.tasks[objects.task], "x": places[:, 0], "y": places[:, 1]}
    if marks.boxes:
        columns |= {"width": places[:, 2] - places[:, 0], "height": places[:, 3] - places[:, 1]}
    names = scorer.named(marks, objects)
    table = pd.DataFrame(columns).assign(label=names.pop("label"), confidence=found.detected.real, n_marks=objects.size)
    return table.join(names).iloc[np.lexsort((-found.detected.real, objects.task))].reset_index(drop=True)


def _task_table(marks: Marked, found: Found) -> pd.DataFrame:
    task, (real, missed), views = found.objects.task, found.detected, np.diff(marks.indptr)
    columns: dict[str, Any] = {"n_objects": np.bincount(task[real > 0.5], minlength=len(views))}
    columns["expected_objects"] = np.bincount(task, real, len(views)) + missed
    return pd.DataFrame(columns | {"confidence": found.confidence * (views > 0), "n_answers": views}, marks.tasks)


def _records(scorer: MarkScorer, marks: Marked, found: Found, tasks: pd.DataFrame) -> pd.DataFrame:
    n, worker, views = len(marks.workers), marks.worker[marks.view], scorer.traits.sizes
    real = found.detected.real[found.objects.of_mark]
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
