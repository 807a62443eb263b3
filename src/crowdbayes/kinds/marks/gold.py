"""Images whose objects are known. They show which candidates are real, and so who misses and who imagines."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, nearest, quoted
from crowdbayes.data.books import locate, locate_label
from crowdbayes.data.boxes import PLACE
from crowdbayes.data.gold import check_known
from crowdbayes.data.marks import Marked
from crowdbayes.kernels.arrays import Offsets, Reals
from crowdbayes.kinds.marks.comparison import partners
from crowdbayes.kinds.marks.matching import Objects
from crowdbayes.kinds.marks.views import unfolded


class Ruling(NamedTuple):
    tasks: Offsets  # that have gold
    objects: pd.DataFrame  # theirs, with each task's place

    def partners(self, objects: Objects, boxes: bool, radius: float) -> tuple[Reals, Offsets]:
        """By candidate: 1 if it is real, 0 if it is false, or NaN on other images; and its row of the gold, or -1."""
        real, partner = np.full(len(objects.task), np.nan), np.full(len(objects.task), -1)
        places = np.hstack([objects.places[:, :2], objects.places[:, -2:] - objects.places[:, :2]])
        true, owner = self.objects.reindex(columns=PLACE, fill_value=0).to_numpy(float), self.objects["task"].to_numpy()
        for task in self.tasks.tolist():
            ours, theirs = (slice(*np.searchsorted(own, [task, task + 1])) for own in (objects.task, owner))
            # Of two candidates near one object, the one with more marks should have it.
            order = ours.start + np.argsort(-objects.size[ours], kind="stable")
            found = partners(places[order], true[theirs], boxes, radius)
            real[order], partner[order] = found >= 0, np.where(found >= 0, theirs.start + found, -1)
        return real, partner


def ruling(known: Mapping[str, str], marks: Marked, declared: Any) -> Ruling:
    """known holds each task's view. declared are its labels that no worker need have given, or None for any."""
    places = locate(ids := pd.Index(list(known), dtype=object), marks.tasks)
    check_known(ids, places, marks.tasks, "the gold", quiet=False)
    views = pd.DataFrame({"task": places, "worker": 0, "label": list(known.values())})[places >= 0].sort_values("task")
    objects = unfolded(views).dropna(subset="x").reset_index(drop=True).astype(dict.fromkeys(PLACE, float))
    if marks.boxes and objects["width"].isna().any():
        raise InputError("the marks are boxes, so the gold needs a width and a height for each object")
    if not marks.boxes:
        objects[["x", "y"]] += objects[["width", "height"]].fillna(0).to_numpy() / 2
    if declared is not None:
        check_labels(objects["label"].dropna().unique().tolist(), [*marks.labels, *declared], "the gold")
    return Ruling(views["task"].to_numpy(np.int64), objects[["task", *PLACE[: marks.places.shape[1]], "label"]])


def check_labels(labels: list[str], usual: list[Any], what: str) -> None:
    """A slip would become a label of its own, with full confidence. Marks that have no labels rule out none."""
    for label in [one for one, place in zip(labels, locate_label(labels, usual), strict=True) if usual and place < 0]:
        raise InputError(
            f"in {what}, {quoted(label)} is a label that no worker gave{nearest(label, usual)}; correct it, or declare "
            "that it is new (--new-class, choices= or new_choices)"
        )
