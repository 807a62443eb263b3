"""Scores stored answers, which are text, without the cost of coding a frame."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdbayes.campaign.tasks import Tasks, filled, unpacked
from crowdbayes.data.books import locate_label, words
from crowdbayes.kernels.arrays import Codes, Reals, log
from crowdbayes.kernels.sequential import Evidence, walk
from crowdbayes.models.scorer import Scorer

Answer = tuple[Any, ...]  # worker, label, answer_id, and anything after those


class Judged(NamedTuple):
    probas: Reals
    used: Codes
    votes: Reals


class Judge:
    def __init__(self, scorer: Scorer, attributes: Callable[[pd.Index], pd.DataFrame | None]) -> None:
        self.scorer, self._attributes, scheme = scorer, attributes, scorer.scheme
        self._sources = dict(zip(words(scorer.workers).tolist(), scorer.source.tolist(), strict=True))
        self._labels = {name: code for code, name in enumerate([*words(scheme.labels).tolist(), *scheme.idle])}
        self._rows = np.array([*range(len(scheme.labels)), *[-1] * len(scheme.idle)], np.int32)
        self._votes = (scheme.label_class >= 0).astype(np.int32)
        self.prior = np.exp(scorer.log_prior - np.logaddexp.reduce(scorer.log_prior))

    def spelled(self, labels: list[str]) -> list[str]:
        """As the model spells them. A label that it does not know is refused."""
        if all(label in self._labels for label in labels):
            return labels
        self.scorer.scheme.label_codes(pd.Index(labels))
        known = list(self._labels)
        return [known[code] for code in locate_label(labels, known)]

    def sources(self, workers: list[str]) -> tuple[Reals, Codes]:
        """As Scorer.rows."""
        if self.scorer.newcomers.by and not all(worker in self._sources for worker in workers):
            ids = pd.Index(workers)
            return self.scorer.rows(ids, self._attributes(ids))[:2]
        return self.scorer.table, self.known(workers)

    def known(self, workers: Iterable[str]) -> Codes:
        """Each worker's own source, or else the pooled one."""
        pooled = len(self.scorer.table) - 1
        return np.array([self._sources.get(worker, pooled) for worker in workers], np.int32)

    def evidence(self, tasks: Tasks, answers: Sequence[Sequence[Answer]]) -> Evidence:
        """answers holds those of each task, in order of arrival."""
        scorer, book = self.scorer, dict[str, int]()
        kept = self._counted(answers)
        worker = np.array([book.setdefault(answer[0], len(book)) for own in kept for answer in own], np.int32)
        label = np.array([self._labels[answer[1]] for own in kept for answer in own], np.int32)
        indptr = np.cumsum([0, *map(len, kept)], dtype=np.int64)
        (table, source), prior = self.sources(list(book)), scorer.log_prior[None]
        if (has_own := filled(tasks["prior"])).any():
            prior = np.tile(prior, (len(tasks), 1))
            prior[has_own] = log(unpacked(tasks["prior"][has_own], prior.shape[1]))
        worth = None if scorer.worth is None else scorer.worths
        if worth is not None and len(worth) < len(table):
            worth = np.append(worth, np.ones(len(table) - len(worth)))
        tables = table, prior, scorer.power, worth, scorer.lead
        return Evidence(indptr, worker, label, source, self._rows, self._votes, *tables)

    def whole(self, tasks: Tasks, answers: Sequence[Sequence[Answer]], first: Any = None) -> Judged:
        """From all of each task's answers, or from the first so many of each that count."""
        if first is not None:
            answers = [own[:n] for own, n in zip(self._counted(answers), first, strict=True)]
        evidence = self.evidence(tasks, answers)
        probas, used, _ = walk(evidence, 1)
        return Judged(probas, used, evidence.votes())

    def _counted(self, answers: Sequence[Sequence[Answer]]) -> Sequence[Sequence[Answer]]:
        return [_firsts(own) for own in answers] if self.scorer.repeats == "first" else answers


def _firsts(answers: Sequence[Answer]) -> Sequence[Answer]:
    if len({answer[0] for answer in answers}) == len(answers):
        return answers
    first: dict[str, Answer] = {}
    for answer in answers:
        first.setdefault(answer[0], answer)
    return list(first.values())
