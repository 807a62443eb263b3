"""Numbers and marks one answer at a time, as retirement and campaigns take them: answers and labels are text."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes.data.answers import Coded
from crowdbayes.data.books import words
from crowdbayes.kernels.arrays import Reals

Given = Sequence[Sequence[Sequence[Any]]]  # by task, its answers: each a worker, a label, and anything after those
FEW_CHECKS = 20  # answers beyond the first of their task. With fewer, the size of the errors is a guess
GUESS = 0.5  # the most confidence that such a model has


class Assessor(ABC):
    """A label is "" where there is none."""

    scorer: Any  # None before any fit

    @property
    def checked(self) -> bool:
        return self.scorer is not None and self.scorer.n_checks >= FEW_CHECKS

    @abstractmethod
    def rows(self, data: Any) -> pd.DataFrame:
        """A user's answers, with a row for each. attrs["dropped"] counts the rows that are gone."""

    @abstractmethod
    def spelled(self, labels: Sequence[Any]) -> list[str]:
        """As they are stored. One that is of no use is refused."""

    def says_something(self, label: str) -> bool:
        """Whether a stored answer is no abstention."""
        return True

    @abstractmethod
    def _assess(self, answers: Given) -> tuple[Any, Reals]: ...

    def assess(self, answers: Given) -> tuple[Any, Reals]:
        """Each task's label and confidence."""
        labels, confidence = self._assess(answers)
        return labels, confidence if self.checked else np.minimum(confidence, GUESS)

    @abstractmethod
    def agreement(self, labels: Any, truth: Any) -> Reals:
        """How right each label is, from 0 to 1."""

    @abstractmethod
    def shown(self, labels: Any) -> dict[str, Any]:
        """The column label, and any others."""

    @abstractmethod
    def errors(self, workers: pd.Index) -> Reals:
        """How wrong an answer by each worker is, on average. It needs a fit."""

    @abstractmethod
    def known(self, truth: Any, what: str) -> dict[str, str]:
        """An expert's labels by task."""

    @abstractmethod
    def refitted(self, answers: pd.DataFrame, gold: "pd.Series[Any]") -> Any:
        """A model of all that this one knows and of these rows; or None if they teach nothing."""


def listed_answers(answers: Coded) -> list[list[tuple[str, str]]]:
    """Each task's, in order of arrival."""
    order = answers.order
    workers, labels = words(answers.workers)[answers.worker[order]], words(answers.labels)[answers.label[order]]
    pairs, ends = list(zip(workers, labels, strict=True)), answers.indptr.tolist()
    return [pairs[start:stop] for start, stop in pairwise(ends)]


def as_frame(answers: Given) -> pd.DataFrame:
    """Its tasks are places in answers."""
    rows = [(task, answer[0], answer[1]) for task, own in enumerate(answers) for answer in own]
    return pd.DataFrame(rows, columns=["task", "worker", "label"]).astype({"task": np.int64})
