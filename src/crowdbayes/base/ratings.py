"""Answers as agreement sees them: labels, and how far apart two of those are."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from crowdbayes.data.answers import Coded
from crowdbayes.kernels.arrays import Codes, Flags, Reals
from crowdbayes.kernels.segments import owners

Distance = Callable[[Codes, Codes], Reals]  # between pairs of labels


class Level(NamedTuple):
    """What a kind's labels are, by their codes."""

    name: str  # nominal, ordinal, interval, sets; or what the kind calls its own distance
    words: pd.Index  # each label, for people to read
    values: Reals | None = None  # of grades and numbers, ascending
    members: Any = None  # (labels, classes), sparse: the classes that each label names
    classes: pd.Index | None = None
    distance: Distance | None = None  # from 0 to 1, where none of those gives one

    @classmethod
    def of_classes(cls, classes: pd.Index, values: Reals | None = None) -> Self:
        from scipy.sparse import eye_array

        return cls(
            "nominal" if values is None else "ordinal", classes, values, eye_array(len(classes), format="csr"), classes
        )


class Ratings(NamedTuple):
    """The answers that are no abstentions, with each task's together."""

    tasks: pd.Index
    workers: pd.Index
    task: Codes
    worker: Codes
    label: Codes
    level: Level
    dropped: dict[str, int]
    machines: Flags  # by worker

    @classmethod
    def of(cls, answers: Coded, codes: Any, level: Level, machines: Any = ()) -> Self:
        """codes has the level's code for each label of the answers, or -1."""
        label, task = np.asarray(codes, np.int32)[answers.label], owners(answers.indptr)
        dropped = answers.dropped | ({"abstention": int((label < 0).sum())} if (label < 0).any() else {})
        whole = answers.tasks, answers.workers, task, answers.worker, label, level, dropped
        return cls(*whole, np.asarray(answers.workers.astype(str).isin(machines))).where(label >= 0)

    def where(self, kept: Flags) -> Self:
        return (
            self
            if kept.all()
            else self._replace(task=self.task[kept], worker=self.worker[kept], label=self.label[kept])
        )

    @property
    def sizes(self) -> Any:
        """By task."""
        return np.bincount(self.task, minlength=len(self.tasks))
