"""What totals are made from."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdbayes.data.books import words
from crowdbayes.data.draws import draws
from crowdbayes.kernels.arrays import Flags, Offsets, Reals

LEAST_SAMPLE = 20  # gold tasks, for a correction of their own
SKIPPED = 0.1  # the share of a drawn sample that experts may leave out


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
    random: bool | None  # None leaves it to be seen whether the product drew it
    question: str | None = None

    def among(self, tasks: pd.Index, blank: Flags, known: Flags) -> Flags:
        """Which of the tasks that have gold are a random sample."""
        if self.random is not None or known.sum() < LEAST_SAMPLE:
            return known & bool(self.random)
        order = in_order_of_drawing(tasks, ~blank)
        had, sampled = known[order], np.zeros(len(tasks), bool)
        ends = np.flatnonzero(had & (np.cumsum(~had) <= SKIPPED * np.arange(1, len(had) + 1)))
        if len(ends) and (had.all() or 2 * had[ends[-1] :].mean() < 1):  # and not merely gold for nearly every task
            sampled[order[: ends[-1] + 1]] = had[: ends[-1] + 1]
        return sampled


def in_order_of_drawing(tasks: pd.Index, among: Flags) -> Offsets:
    places = np.flatnonzero(among)
    return places[np.argsort(-draws(words(tasks[places])), kind="stable")]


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
    span: Reals | None = None  # of numbers, (tasks, 2): the lowest and highest answer

    def census(self, tasks: pd.Index, blank: Flags, known: Any, truth: pd.DataFrame, sampled: Flags) -> Census:
        """truth has a row for each known task, and may have more columns."""
        places = self.columns.get_indexer(truth.columns)

        def widened(values: Any) -> Reals:
            return np.pad(np.asarray(values, float), ((0, 0), (0, 1)))[:, places]

        doubt = self.doubt and Doubt(widened(self.doubt[0]), widened(self.doubt[1]), self.doubt[2])
        given = widened(self.expected), widened(self.labelled), known, truth.to_numpy(float)
        return Census(tasks, truth.columns, *given, sampled, blank, False, doubt)
