"""The judge of one question's classes. A label is a class's place, and a task's sides are the classes."""

import numbers
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed, quoted, warn
from crowdbayes.base.judge import Case, Judge, Rows, Stored, Tallied, ballot_question, of_one_question
from crowdbayes.base.model import Model, Truth, is_fitted
from crowdbayes.base.policy import RETIRED, Policy, Stops
from crowdbayes.base.records import Guesses, Lesson
from crowdbayes.base.skill import Signal, Skill
from crowdbayes.base.tasks import Tasks, filled, informed, unpacked
from crowdbayes.base.totals.census import Censuses, Sampling
from crowdbayes.data.answers import coded
from crowdbayes.data.books import as_list, locate_label, text, words
from crowdbayes.data.gold import align_gold, clean_truth
from crowdbayes.data.predictions import predictions
from crowdbayes.data.priors import by_class, doubted
from crowdbayes.io.export import Export
from crowdbayes.io.zooniverse.workflows import Design
from crowdbayes.kernels.arrays import Codes, Flags, Reals, log, normalised
from crowdbayes.kernels.sequential import Evidence, decide, walk
from crowdbayes.kinds.classes.blank import USUAL_DISCOUNT, blank_scorer
from crowdbayes.kinds.classes.census import of_classes
from crowdbayes.kinds.classes.estimator import Estimator, fit_of, fitted_with, needs_gold, refitted, scorer_of
from crowdbayes.kinds.classes.label_table import unlabelled
from crowdbayes.kinds.classes.machines.joining import network_of
from crowdbayes.kinds.classes.machines.stored import as_guesses, described_by, hints, said_in
from crowdbayes.kinds.classes.majority import check_weighs
from crowdbayes.kinds.classes.scorer import Scored, Scorer

SOURCES = 128  # so many workers stand for all
HOPED = 0.25  # the error of a vote from a crowd of which nothing has been learned


class ClassJudge(Judge):
    hope, has_classes = 0.5, True  # a price that has to rise reopens nothing
    model: Estimator

    def __init__(self, model: Estimator) -> None:
        self.model, self.fit = model, fit_of(model) if is_fitted(model) else None
        self.scorer = scorer = blank_scorer(model) if self.fit is None else scorer_of(model)
        self.scheme = scheme = scorer.scheme
        self.sides, self.prior = scheme.classes, np.exp(scorer.log_prior - np.logaddexp.reduce(scorer.log_prior))
        self._labels = {name: code for code, name in enumerate([*words(scheme.labels).tolist(), *scheme.idle])}
        self._rows = np.array([*range(len(scheme.labels)), *[-1] * len(scheme.idle)], np.int32)
        self._votes = (scheme.label_class >= 0).astype(np.int32)
        graded, self.guessing = scheme.rank is not None, 1 / len(self.sides)
        self.tallied = Tallied("Grades found", "Grade", ordered=True) if graded else Tallied("Classes found", "Class")

    def rows(self, data: Any) -> Any:
        return data.answers if isinstance(data, Export) else data

    def vote(self, label: str) -> Any:
        row = self._rows[self._labels[label]]
        return self.scheme.label_class[row] if row >= 0 and self._votes[row] else None

    def spelled(self, labels: list[str]) -> list[str]:
        """As the model spells them. A label that it does not know is refused."""
        if all(label in self._labels for label in labels):
            return labels
        self.scheme.label_codes(pd.Index(labels))
        known = list(self._labels)
        return [known[code] for code in locate_label(labels, known)]

    def delivered(self, rows: Rows) -> tuple[Rows, list[str]]:
        if any(isinstance(row["label"], (list, dict)) for row in rows):
            raise InputError("this campaign takes one label for each answer, and not a list")
        return rows, self.spelled([text(row["label"]) for row in rows])

    def typed(self, labels: list[Any]) -> list[Any]:
        for label in [label for label in labels if isinstance(label, list | dict)]:
            raise InputError(f"a verdict must be one class, and not {quoted(label)}")
        return labels

    def verdicts(self, truth: Any, what: str) -> dict[str, Any]:
        series = clean_truth(of_one_question(truth), what)
        codes = align_gold(series, series.index, what).classes(self.scheme, what)
        return dict(zip(words(series.index), codes.tolist(), strict=True))

    def case(
        self, data: Any, workers: Any = None, task_prior: Any = None, machines: Any = None, tasks: Any = ()
    ) -> Case:
        answers = coded(self.rows(data), self.model.repeats, self.model.n_jobs)
        answers = answers.with_tasks(pd.Index(more)) if (more := as_list(tasks)) else answers
        return ClassCase(self.scorer, self.scorer.score(answers, workers, task_prior, machines))

    def levels(self, threshold: Any) -> list[Any]:
        if isinstance(threshold, numbers.Real | str):
            return super().levels(threshold)
        return list(by_class(threshold, self.sides, "threshold", self.scorer.declared).tolist())

    def fingerprint(self) -> str:
        return self.scorer.fingerprint()

    def taught(self) -> tuple[pd.Index, pd.Index]:
        fit = fit_of(self.model)
        return fit.taught, fit.tasks[fit.details["gold"]]

    def signal(self) -> Signal:
        """The average worker is the author of an answer in the fit, or a newcomer if there is none."""
        scorer, fit = self.scorer, self.fit
        sources, proportions = np.array([len(scorer.table) - 1]), normalised(np.exp(scorer.log_prior))
        if fit is not None:
            given = np.cumsum(fit.given.sum(axis=1))
            sources = scorer.source[np.searchsorted(given, (np.arange(SOURCES) + 0.5) / SOURCES * given[-1])]
            labels = decide(fit.probas[fit.n_answers > 0])[0]
            proportions = normalised(np.bincount(labels, minlength=len(proportions)) + 10 * proportions)
        distinct, times = np.unique(sources, return_counts=True)
        errors = [scorer.skill(scorer.table[source]).confusion(proportions) for source in distinct]
        error = float(np.average(errors, weights=times))
        if fit is not None:  # a crowd that seems useless may only be unknown, and further answers show that
            error -= (1 - fit.details.get("learned", 1.0)) * max(error - HOPED, 0)
        usual = proportions, error, float(scorer.worths[sources].mean())
        return Signal(*usual, scorer.power) if len(scorer.power) > 1 else Signal(*usual, USUAL_DISCOUNT, False)

    def skill(self, worker: str | None, by_group: bool = False) -> Skill:
        table, [source] = self._sources([worker], by_group)
        return self.scorer.skill(table[source], self._n_known[source] if source < len(self._n_known) else 0)

    def judged(self, tasks: Tasks, answers: Stored, first: Any = None) -> Tasks:
        if first is not None:
            answers = self._counted(answers, first)
        evidence, tasks = self._evidence(tasks, answers), tasks.copy()
        tasks["probas"], tasks["answers_used"], _ = walk(evidence, 1)
        tasks["votes"] = evidence.votes()
        return tasks

    def walk(self, tasks: Tasks, answers: Stored, policy: Policy) -> None:
        tasks["probas"], tasks["answers_used"], tasks["status"] = _walked(
            self._evidence(tasks, answers), policy, None, 1
        )

    def labels(self, tasks: Tasks) -> Any:
        return self.scheme.decide(tasks["probas"])[0]

    def confidence(self, tasks: Tasks) -> Reals:
        """In those labels. A median grade need not be the most probable."""
        if self.scheme.rank is None:
            return np.asarray(tasks["probas"].max(axis=1))
        return self.chances(tasks, self.labels(tasks))

    def chances(self, tasks: Tasks, labels: Any) -> Reals:
        return np.asarray(tasks["probas"][np.arange(len(tasks)), labels])

    def ruled(self, tasks: Tasks, labels: Any) -> Tasks:
        tasks, codes = tasks.copy(), np.asarray(labels, int)
        tasks["verdict"], tasks["probas"] = words(self.scheme.classes).to_numpy(object)[codes], 0
        tasks["probas"][np.arange(len(tasks)), codes] = 1
        return tasks

    def censuses(self, tasks: Tasks, answers: Stored, ids: pd.Index, sampled: Flags, sampling: Sampling) -> Censuses:
        if sampling.question is not None:
            raise InputError("this campaign has one question; leave out question")
        known = np.where(filled(tasks["verdict"]), tasks["probas"].argmax(axis=1), -1).astype(np.int32)
        probas, blank = self.judged(tasks, answers)["probas"], (tasks["n_answers"] == 0) & ~informed(tasks)
        census = of_classes(ids, self.scheme, probas, blank, known, sampled, sampling)
        return {None: census._replace(labels=self.labels(tasks)[:, None] == self.scheme.shown)}

    @property
    def by(self) -> list[Any]:
        return as_list(getattr(self.model, "by", None))

    @property
    def n_taught(self) -> int:
        return int(self.fit.counts.sum()) if self.fit else 0

    def check_start(self, gold: Mapping[str, Any], declared: list[Any]) -> None:
        if not self.fit and needs_gold(self.model) and len(set(gold.values())) < len(self.sides):
            raise InputError(
                f"{type(self.model).__name__} learns from gold of every class: pass true_labels= or --gold"
            )

    def guesses(self, machines: Any, learns: bool) -> Guesses:
        check_weighs(self.model, machines)
        found = predictions(machines, self.scheme, "last")
        if not learns:
            self.scorer.panel.check_knows(found.said)
        return as_guesses(found)

    def check_features(self) -> None:
        check_weighs(self.model, True)

    def learned(self, lesson: Lesson, latest: Judge) -> Model | None:
        (answers, gold, attributes, *_), scheme = lesson, cast(ClassJudge, latest).scheme
        if attributes is None and self.by:
            warn(f"no answer came with its worker's attributes, so the refit learns nothing new of {listed(self.by)}")
            attributes = pd.DataFrame("", answers.workers, self.by)
        given = {"machines": said_in(lesson.predictions, len(self.sides)), "described": described_by(lesson.features)}
        if self.fit:
            return refitted(self.model, answers, gold, attributes, **given)
        if needs_gold(self.model) and gold[gold.index.isin(answers.tasks)].nunique() < len(scheme.classes):
            return None
        return fitted_with(self.model, scheme, answers, gold, attributes, **given)

    def shown(self, labels: Any) -> dict[str, Any]:
        return {"label": self.scheme.classes.take(np.asarray(labels, int)).array}

    def restored(self, verdicts: Sequence[str]) -> Any:
        return words(self.scheme.classes).get_indexer(pd.Index(verdicts, dtype=object))

    def tally(self, labels: Any) -> Counter[str]:
        counts, order = np.bincount(np.asarray(labels, int), minlength=len(self.sides)), self.scheme.shown
        return Counter(dict(zip(words(self.sides)[order], counts[order].tolist(), strict=True)) if len(labels) else ())

    def ballot(self, answers: Sequence[str] = ()) -> list[dict[str, Any]]:
        return [ballot_question(choices=words(self.sides)[self.scheme.shown].tolist())]

    def worker_table(self) -> pd.DataFrame:
        if not self.fit:
            return pd.DataFrame()
        known = self.model.workers_.iloc[: len(self.scorer.workers)]  # without any machines, whose names may clash
        return known.set_axis(words(known.index))

    def asks(self, design: Design, names: Sequence[str]) -> list[str]:
        [name] = super().asks(design, names)
        self.spelled(design.questions[name])
        return [name]

    def from_reply(self, said: Mapping[str, Any]) -> str:
        return self.delivered([{"label": label} for label in said.values()])[1][0]

    def _takes(self, form: Any) -> bool:
        return isinstance(form, list)

    @cached_property
    def _book(self) -> dict[str | None, int]:
        return dict(zip(words(self.scorer.workers).tolist(), self.scorer.source.tolist(), strict=True))

    @cached_property
    def _n_known(self) -> Reals:
        """By source: how many answers the model knows of. A group has all of its members', and a tier their mean."""
        sums = np.bincount(self.scorer.source, self.fit and self.fit.given.sum(axis=1))
        tiered = self.fit and self.fit.shares_counts
        return np.asarray(sums / np.maximum(np.bincount(self.scorer.source), 1) if tiered else sums)

    def _sources(self, workers: Sequence[str | None], by_group: bool) -> tuple[Reals, Codes]:
        """As Scorer.rows."""
        if by_group and self.records and self.scorer.newcomers.by and not all(one in self._book for one in workers):
            ids = pd.Index(list(workers))
            return self.scorer.rows(ids, self.records.attributes(ids))[:2]
        pooled = len(self.scorer.table) - 1
        return self.scorer.table, np.array([self._book.get(worker, pooled) for worker in workers], np.int32)

    def _evidence(self, tasks: Tasks, answers: Stored) -> Evidence:
        """answers holds those of each task, in order of arrival."""
        scorer, book = self.scorer, dict[str, int]()
        kept = self._counted(answers)
        worker = np.array([book.setdefault(answer[0], len(book)) for own in kept for answer in own], np.int32)
        label = np.array([self._labels[answer[1]] for own in kept for answer in own], np.int32)
        indptr = np.cumsum([0, *map(len, kept)], dtype=np.int64)
        (table, source), prior = self._sources(list(book), True), scorer.log_prior[None]
        if (has_own := filled(tasks["prior"])).any():
            prior = np.tile(prior, (len(tasks), 1))
            prior[has_own] = log(doubted(unpacked(tasks["prior"][has_own], prior.shape[1])))
        worth = None if scorer.worth is None else scorer.worths
        if worth is not None and len(worth) < len(table):
            worth = np.append(worth, np.ones(len(table) - len(worth)))
        tables = table, prior, scorer.power, worth, scorer.lead
        evidence = Evidence(indptr, worker, label, source, self._rows, self._votes, *tables)
        return scorer.hinted(
            evidence, hints(self.records, scorer.panel, network_of(self.fit), tasks) if self.records else None
        )


class ClassCase(Case):
    def __init__(self, scorer: Scorer, scored: Scored) -> None:
        self._scorer, self._evidence, self._n_jobs = scorer, scored.evidence, scored.n_jobs
        self.answers, self.attrs = scored.answers, scored.unseen

    def stops(self, policy: Policy) -> Stops:
        probas, used, status = _walked(self._evidence, policy, self.answers.order, self._n_jobs)
        best = self._scorer.scheme.decide(probas)[0]
        return Stops(best, probas.ravel()[np.arange(0, probas.size, probas.shape[1]) + best], probas, used, status)

    def standing(self) -> tuple[Reals, Reals, Any]:
        return walk(self._evidence, self._n_jobs).probas, self._evidence.votes(), 1.0

    def audited(self, truth: "Truth | None") -> tuple[Codes, Callable[[Stops], Reals]]:
        scheme = self._scorer.scheme
        if truth is None:
            actual = scheme.decide(walk(self._evidence, self._n_jobs, self.answers.order).probas)[0]
        else:
            actual = align_gold(truth, self.answers.tasks, "the truth", quiet=True).classes(scheme, "the truth")
        return actual, lambda stops: np.asarray(stops.label != actual, float)

    def unlabelled(self, stops: Stops) -> Flags:
        return np.asarray(unlabelled(stops.probas, stops.used, self._scorer.unanswered) & (stops.status != RETIRED))


def _walked(evidence: Evidence, policy: Policy, order: Codes | None, n_jobs: int | None) -> tuple[Reals, Codes, Codes]:
    ladder = np.log(policy.thresholds / (1 - policy.thresholds))[:, None]
    probas, used, passed = walk(evidence, n_jobs, order, ladder, policy.least, policy.most)
    return probas, used, policy.status(passed, used)
