"""Answers in order of arrival, and how the judgement of their tasks changes from one to the next."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from crowdbayes.base.traits import Kin
from crowdbayes.data.answers import Coded
from crowdbayes.data.books import words
from crowdbayes.data.replies import parsed
from crowdbayes.kernels.arrays import Codes, Flags, Offsets, Reals


@dataclass(frozen=True)
class Sheet:
    """Answers, with each task's together and in order of arrival."""

    indptr: Offsets
    worker: Codes
    reply: Codes
    workers: list[str]
    replies: Any  # the distinct answers, in the form that the kind works with
    free: Any = 0  # by task: so many of its first answers are machines'
    kin: Kin | None = None

    @classmethod
    def of(cls, answers: Coded, replies: Any = None) -> Self:
        """By default the labels are JSON."""
        replies = parsed(answers.labels.tolist()) if replies is None else replies
        codes = answers.worker[answers.order], answers.label[answers.order]
        return cls(answers.indptr, *codes, words(answers.workers).tolist(), replies)

    @cached_property
    def spans(self) -> tuple[Offsets, Offsets]:
        return self.indptr[:-1], self.indptr[1:]

    def values(self, question: str) -> list[Any]:
        """Of replies to several questions: each one's, with None where it does not answer the question."""
        return [reply.get(question) for reply in self.replies]

    def counter(self, by_reply: Any) -> Callable[[Offsets, Offsets], Offsets]:
        """Sums something about each reply over spans of answers."""
        running = np.append(0, np.cumsum(np.asarray(by_reply, np.int64)[self.reply]))
        return lambda starts, ends: running[ends] - running[starts]


def positions(starts: Offsets, ends: Offsets) -> tuple[Offsets, Offsets]:
    """Every position in some spans, and its span."""
    sizes = ends - starts
    owner = np.repeat(np.arange(len(sizes)), sizes)
    return np.arange(len(owner)) + (starts - np.cumsum(sizes) + sizes)[owner], owner


class Judgement(NamedTuple):
    """Of some spans of a sheet."""

    labels: Callable[[Offsets], Any]  # of some of them. They may cost more than the rest
    confidence: Reals
    floor: Any = 0.0  # the confidence that each must exceed, whatever the threshold
    risk: Reals | None = None  # the chance of error, weighted by what would be missed
    votes: Any = None  # the answers that are no abstentions, if not all
    own: Callable[[], Reals] | None = None  # the confidence without the errors that no further answer would show

    @property
    def label(self) -> Any:
        return self.labels(np.arange(len(self.confidence)))


Examine = Callable[[Offsets, Offsets], Judgement]  # from the starts and ends of spans


class Ends(NamedTuple):
    label: Any
    confidence: Reals
    used: Codes
    passed: Flags


class _Step(NamedTuple):
    tasks: Offsets
    found: Judgement
    label: Any  # as far as they have been asked for


class Trail:
    """It follows each task until it would retire at the strictest threshold, so it serves any looser one too."""

    def __init__(self, examine: Examine, sheet: Sheet, strictest: float, least: int, most: int) -> None:
        starts, ends = sheet.spans
        self.sizes, self.steps = ends - starts - sheet.free, list[_Step]()
        self.guided = np.broadcast_to(np.asarray(sheet.free) > 0, len(starts))
        self.least = least if self.guided.any() else max(least, 1)
        going = np.arange(len(starts))
        while len(going):
            n = self.least + len(self.steps)
            found = examine(starts[going], ends[going] - np.maximum(self.sizes[going] - n, 0))
            self.steps.append(step := _Step(going, found, np.empty(len(going), object)))
            going = going[~self._passes(step, n, strictest) & (n < np.minimum(self.sizes[going], most))]

    def ends(self, threshold: float, most: int) -> Ends:
        n = len(self.sizes)
        result = Ends(np.empty(n, object), np.empty(n), np.zeros(n, np.int32), np.zeros(n, bool))
        for number, step in enumerate(self.steps[: most - self.least + 1], self.least):
            passed, sizes = self._passes(step, number, threshold), self.sizes[step.tasks]
            own = np.flatnonzero(~result.passed[step.tasks] & (passed | (number >= np.minimum(sizes, most))))
            if len(new := own[np.equal(step.label[own], np.array(None))]):
                step.label[new] = step.found.labels(new)
            at = step.tasks[own]
            result.label[at], result.confidence[at] = step.label[own], step.found.confidence[own]
            result.used[at], result.passed[at] = np.minimum(number, sizes[own]), passed[own]
        return result

    def _passes(self, step: _Step, n: int, threshold: float) -> Flags:
        used = np.minimum(self.sizes[step.tasks], n)
        enough = (used >= self.least) & ((used > 0) | self.guided[step.tasks])
        return np.asarray((step.found.confidence > np.maximum(step.found.floor, threshold)) & enough)
