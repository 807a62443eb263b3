"""Scores stored answers, which are text, without the cost of coding a frame."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes.campaign.guides import Guide
from crowdbayes.campaign.tasks import Tasks, filled, unpacked
from crowdbayes.data.books import locate_label, text, words
from crowdbayes.data.gold import align_gold, clean_truth
from crowdbayes.data.priors import doubted
from crowdbayes.data.replies import is_missing
from crowdbayes.io.export import Export
from crowdbayes.kernels.arrays import Codes, Flags, Reals, log
from crowdbayes.kernels.sequential import Evidence, walk
from crowdbayes.models.scorer import Scorer
from crowdbayes.retirement.policy import Policy

Answer = tuple[Any, ...]  # worker, label, answer_id, and anything after those


class Judge:
    hope = 0.5  # of the forecast answers are budgeted for: a price that has to rise reopens nothing
    guide: Guide | None = None

    def __init__(self, scorer: Scorer, attributes: Callable[[pd.Index], pd.DataFrame | None]) -> None:
        self.scorer, self._attributes, scheme = scorer, attributes, scorer.scheme
        self._sources = dict(zip(words(scorer.workers).tolist(), scorer.source.tolist(), strict=True))
        self._labels = {name: code for code, name in enumerate([*words(scheme.labels).tolist(), *scheme.idle])}
        self._rows = np.array([*range(len(scheme.labels)), *[-1] * len(scheme.idle)], np.int32)
        self._votes = (scheme.label_class >= 0).astype(np.int32)
        self.prior = np.exp(scorer.log_prior - np.logaddexp.reduce(scorer.log_prior))

    def rows(self, data: Any) -> Any:
        """A user's answers, with a row for each that is to be stored."""
        return data.answers if isinstance(data, Export) else data

    def questions(self, data: Any) -> list[str]:
        """Those that a user's answers are to."""
        return questions_in(data)

    def vote(self, label: str) -> Any:
        """What a stored label says that the task is, or None."""
        row = self._rows[self._labels[label]]
        return self.scorer.scheme.label_class[row] if row >= 0 and self._votes[row] else None

    def spelled(self, labels: list[str]) -> list[str]:
        """As the model spells them. A label that it does not know is refused."""
        if all(label in self._labels for label in labels):
            return labels
        self.scorer.scheme.label_codes(pd.Index(labels))
        known = list(self._labels)
        return [known[code] for code in locate_label(labels, known)]

    def stored(self, labels: list[str]) -> list[str]:
        """As spelled, for the labels that `rows` has given."""
        return self.spelled(labels)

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
            prior[has_own] = log(doubted(unpacked(tasks["prior"][has_own], prior.shape[1])))
        worth = None if scorer.worth is None else scorer.worths
        if worth is not None and len(worth) < len(table):
            worth = np.append(worth, np.ones(len(table) - len(worth)))
        tables = table, prior, scorer.power, worth, scorer.lead
        evidence = Evidence(indptr, worker, label, source, self._rows, self._votes, *tables)
        return scorer.hinted(evidence, self.guide.hints(tasks) if self.guide else None)

    def judged(self, tasks: Tasks, answers: Sequence[Sequence[Answer]], first: Any = None) -> Tasks:
        """A copy, with what all of each task's answers say, or the first so many of each that count."""
        if first is not None:
            answers = self._counted(answers, first)
        evidence, tasks = self.evidence(tasks, answers), tasks.copy()
        tasks["probas"], tasks["answers_used"], _ = walk(evidence, 1)
        tasks["votes"] = evidence.votes()
        return tasks

    def walk(self, tasks: Tasks, answers: Sequence[Sequence[Answer]], policy: Policy) -> None:
        """Gives tasks the probabilities, answers and status at which a policy stops."""
        tasks["probas"], tasks["answers_used"], tasks["status"] = policy.stops(self.evidence(tasks, answers), None, 1)

    def labels(self, tasks: Tasks) -> Any:
        """As the events keep them."""
        return self.scorer.scheme.decide(tasks["probas"])[0]

    def confidence(self, tasks: Tasks) -> Reals:
        """In those labels. A median grade need not be the most probable."""
        if self.scorer.scheme.rank is None:
            return np.asarray(tasks["probas"].max(axis=1))
        return self.chances(tasks, self.labels(tasks))

    def agreement(self, labels: Any, truth: Any) -> Reals:
        """How right each label is, from 0 to 1."""
        return np.asarray(np.asarray(labels) == np.asarray(truth), float)

    def relabelled(self, before: Tasks, after: Tasks, among: Flags) -> Flags:
        """Which of these tasks have a label that the earlier one would be wrong for."""
        changed = np.zeros(len(before), bool)
        if among.any():
            changed[among] = self.agreement(self.labels(before)[among], self.labels(after)[among]) < 1
        return changed

    def chances(self, tasks: Tasks, labels: Any) -> Reals:
        return np.asarray(tasks["probas"][np.arange(len(tasks)), labels])

    def shown(self, labels: Any) -> dict[str, Any]:
        """The column label, and any others."""
        return {"label": self.scorer.scheme.classes.take(np.asarray(labels, int)).array}

    def verdicts(self, truth: Any, what: str) -> dict[str, Any]:
        """An expert's labels by task."""
        series = clean_truth(truth, what)
        codes = align_gold(series, series.index, what).classes(self.scorer.scheme, what)
        return dict(zip(words(series.index), codes.tolist(), strict=True))

    def ruled(self, tasks: Tasks, labels: Any) -> Tasks:
        """A copy, with an expert's labels."""
        tasks, codes = tasks.copy(), np.asarray(labels, int)
        tasks["verdict"], tasks["probas"] = words(self.scorer.scheme.classes).to_numpy(object)[codes], 0
        tasks["probas"][np.arange(len(tasks)), codes] = 1
        return tasks

    def _counted(self, answers: Sequence[Sequence[Answer]], first: Any = None) -> Sequence[Sequence[Answer]]:
        """Those that count, or the first so many of each task's that do."""
        kept = [_firsts(own) for own in answers] if self.scorer.repeats == "first" else answers
        return kept if first is None else [own[:n] for own, n in zip(kept, first, strict=True)]


def questions_in(data: Any) -> list[str]:
    """The questions that answers, predictions or verdicts name."""
    if isinstance(data, Export):
        names: Any = data.questions
    elif isinstance(data, pd.Series):
        names = data.index.unique(0) if data.index.nlevels > 1 else ()
    elif isinstance(data, pd.DataFrame | Mapping) and "question" in data:
        names = data["question"].unique() if isinstance(data, pd.DataFrame) else [data["question"]]
    else:
        return []
    return [text(name) for name in names if not is_missing(name)]


def _firsts(answers: Sequence[Answer]) -> Sequence[Answer]:
    if len({answer[0] for answer in answers}) == len(answers):
        return answers
    first: dict[str, Answer] = {}
    for answer in answers:
        first.setdefault(answer[0], answer)
    return list(first.values())
