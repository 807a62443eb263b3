"""What the judges of a workflow's questions have in common."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from crowdbayes.data.answers import Coded
from crowdbayes.data.books import words
from crowdbayes.data.replies import Reply, parsed
from crowdbayes.kernels.arrays import Codes, Offsets, Reals

Value = str | list[str] | None  # a question's result: a class, the choices that are present, or not applicable


@dataclass(frozen=True)
class Sheet:
    """Classifications, with each subject's together and in order of arrival."""

    indptr: Offsets
    worker: Codes
    reply: Codes
    workers: list[str]
    replies: list[Reply]

    @classmethod
    def of(cls, answers: Coded, replies: list[Reply] | None = None) -> Self:
        replies = parsed(answers.labels.tolist()) if replies is None else replies
        codes = answers.worker[answers.order], answers.label[answers.order]
        return cls(answers.indptr, *codes, words(answers.workers).tolist(), replies)

    @cached_property
    def spans(self) -> tuple[Offsets, Offsets]:
        return self.indptr[:-1], self.indptr[1:]

    def values(self, question: str) -> list[Any]:
        """By reply, with None where it does not answer the question."""
        return [reply.get(question) for reply in self.replies]

    def counter(self, by_reply: Any) -> Callable[[Offsets, Offsets], Offsets]:
        """Sums something about each reply over spans of answers."""
        running = np.append(0, np.cumsum(np.asarray(by_reply, np.int64)[self.reply]))
        return lambda starts, ends: running[ends] - running[starts]


class Finding(NamedTuple):
    """One question, judged for some subjects as if all had reached it."""

    code: Codes  # in values
    values: list[Value]
    confidence: Reals
    risk: Reals  # the chance of error, weighted by what would be missed
    probas: Any  # (subjects, options), or None if they were not asked for
    options: list[str]


Judge = Callable[[Offsets, Offsets, bool], Finding]  # from spans of a sheet, and whether probas are wanted


def positions(starts: Offsets, ends: Offsets) -> tuple[Offsets, Offsets]:
    """Every position in some spans, and its span."""
    sizes = ends - starts
    owner = np.repeat(np.arange(len(sizes)), sizes)
    return np.arange(len(owner)) + (starts - np.cumsum(sizes) + sizes)[owner], owner
