"""What totals are made from."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdbayes.kernels.arrays import Flags, Reals


class Census(NamedTuple):
    """What is known of every task."""

    tasks: pd.Index
    classes: pd.Index
    probas: Reals  # (tasks, classes), without the gold
    labels: Any  # (tasks, classes)
    known: Any  # the tasks that have gold,
    truth: Reals  # and theirs, (known, classes)
    sampled: Flags  # which of those were drawn at random
    blank: Flags  # the tasks that nobody answered, which are not counted unless they have gold
    exclusive: bool = True  # whether a task has one class, or any number
    doubt: "Doubt | None" = None  # where probas are amounts of any size


Censuses = Mapping[Any, Census]  # by question, which is None if there is only one


class Sampling(NamedTuple):
    """What a user says of the totals."""

    truth: Any  # of a random sample, in place of the gold
    random: bool
    question: str | None = None


class Doubt(NamedTuple):
    """Of amounts, (tasks, columns)."""

    variance: Reals  # of each by itself
    shared: Reals  # the standard deviation of an error that all have together
    unit: str


class Amounts(NamedTuple):
    """What the crowd says that each task holds, (tasks, columns). With no doubt, each is there or is not."""

    columns: pd.Index
    expected: Reals
    labelled: Any
    doubt: Doubt | None = None

    def census(self, tasks: pd.Index, blank: Flags, known: Any, truth: pd.DataFrame, sampled: Flags) -> Census:
        """truth has a row for each known task, and may have more columns."""
        places = self.columns.get_indexer(truth.columns)

        def widened(values: Any) -> Reals:
            return np.pad(np.asarray(values, float), ((0, 0), (0, 1)))[:, places]

        doubt = self.doubt and Doubt(widened(self.doubt[0]), widened(self.doubt[1]), self.doubt[2])
        given = widened(self.expected), widened(self.labelled), known, truth.to_numpy(float)
        return Census(tasks, truth.columns, *given, sampled, blank, False, doubt)
