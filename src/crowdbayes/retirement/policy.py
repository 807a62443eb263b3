"""When to stop."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, real, warn, whole
from crowdbayes.data.answers import Data, coded
from crowdbayes.data.priors import by_class
from crowdbayes.io.export import Export
from crowdbayes.kernels.arrays import Codes, Reals
from crowdbayes.kernels.sequential import UNLIMITED, Evidence, walk
from crowdbayes.models.assessor import Assessor, Given, listed_answers
from crowdbayes.models.base import Estimator, scorer_of
from crowdbayes.models.kinds import assessor_of
from crowdbayes.models.label_table import blanked, unlabelled
from crowdbayes.models.measures import Measure, outcome_of
from crowdbayes.models.per_question import PerQuestion, each_question, machines_for, of_question
from crowdbayes.models.scorer import Scored, Scorer
from crowdbayes.models.subjects.estimators import SubjectModel, sheet_of, subject_scorer, with_threshold
from crowdbayes.models.subjects.parts import Sheet
from crowdbayes.models.subjects.scorer import SubjectScorer
from crowdbayes.retirement.certificate import Certificate, check_task_prior
from crowdbayes.retirement.trail import Ends, Trail

OPEN, RETIRED, NEEDS_EXPERT = range(3)
STATUSES = pd.Index(["open", "retired", "needs_expert"])


class Stops(NamedTuple):
    probas: Reals
    used: Codes
    status: Codes

    def table(self, tasks: pd.Index, scorer: Scorer) -> pd.DataFrame:
        best, classes = scorer.scheme.decide(self.probas)[0], scorer.scheme.classes
        blank = unlabelled(self.probas, self.used, scorer.unanswered) & (self.status != RETIRED)
        confidence = self.probas.ravel()[np.arange(0, self.probas.size, len(classes)) + best]
        return decision_table({"label": blanked(classes.take(best), blank)}, confidence, self.used, self.status, tasks)


def decision_table(
    labels: dict[str, Any], confidence: Reals, used: Codes, status: Codes, tasks: pd.Index
) -> pd.DataFrame:
    """labels holds the column label, and any others that go last. A task with no label has no confidence."""
    columns = {
        "label": labels["label"],
        "confidence": np.where(pd.isna(labels["label"]), np.nan, confidence),
        "answers_used": used.astype(np.int64),
        "status": STATUSES.take(status),
    }
    more = {f"{name}_label" if name in columns else name: own for name, own in labels.items() if name != "label"}
    return pd.DataFrame(columns | more, index=tasks, copy=False)


@dataclass(frozen=True)
class Policy:
    thresholds: Reals  # by class
    least: int = 1
    most: int = UNLIMITED

    @classmethod
    def of(
        cls, scorer: Scorer | SubjectScorer | None, threshold: Any, least: Any, most: Any, certificate: Any = None
    ) -> Self:
        """From a user's arguments, each of which may be None. Numbers and marks have no scorer here."""
        if certificate is not None:
            if scorer is None:
                raise InputError("a certificate covers classes and whole subjects, and not numbers or marks")
            threshold, least, most = _certified(scorer, certificate, threshold, least, most)
        if not isinstance(scorer, Scorer):  # for the label, and for its rivals
            levels = [0.95 if threshold is None else threshold] * 2
        elif threshold is None or isinstance(threshold, numbers.Real | str):
            levels = [0.95 if threshold is None else threshold] * len(scorer.log_prior)
        else:
            levels = by_class(threshold, scorer.scheme.classes, "threshold", scorer.declared).tolist()
        thresholds = np.array([real("threshold", level, 0.5, 1, "[)") for level in levels])
        least = 1 if least is None else whole("min_answers", least, 0)
        most = UNLIMITED if most is None else min(whole("max_answers", most, 1), UNLIMITED)
        if least > most:
            raise InputError(f"min_answers ({least}) cannot exceed max_answers ({most})")
        return cls(thresholds, least, most)

    def walk(self, scored: Scored) -> Stops:
        """Takes each task's answers in order of arrival, until it retires or they end."""
        return self.stops(scored.evidence, scored.answers.order, scored.n_jobs)

    def stops(self, evidence: Evidence, order: Codes | None, n_jobs: int | None) -> Stops:
        ladder = np.log(self.thresholds / (1 - self.thresholds))[:, None]
        probas, used, passed = walk(evidence, n_jobs, order, ladder, self.least, self.most)
        return Stops(probas, used, self.status(passed, used))

    def status(self, passed: Any, used: Codes) -> Codes:
        return np.where(passed, RETIRED, NEEDS_EXPERT * (used >= self.most))


def subject_stops(scorer: SubjectScorer, sheet: Sheet, policy: Policy) -> tuple[Ends, Codes]:
    ends = Trail(scorer, sheet, policy.thresholds[0], policy.least, policy.most).ends(policy.thresholds[0], policy.most)
    return ends, policy.status(ends.passed, ends.used)


def measure_stops(assessor: Assessor, answers: Given, policy: Policy) -> tuple[Ends, Codes]:
    n, sizes = len(answers), np.array([len(own) for own in answers])
    ends = Ends(np.empty(n, object), np.empty(n), np.zeros(n, np.int32), np.zeros(n, bool))
    going, taken = np.arange(n), max(policy.least, 1)
    while len(going):
        ends.label[going], ends.confidence[going] = assessor.assess([answers[task][:taken] for task in going.tolist()])
        ends.used[going] = np.minimum(sizes[going], taken)
        ends.passed[going] = (ends.confidence[going] > policy.thresholds[0]) & (sizes[going] >= taken)
        going, taken = going[~ends.passed[going] & (taken < np.minimum(sizes[going], policy.most))], taken + 1
    return ends, policy.status(ends.passed, ends.used)


def retire(
    model: Estimator | PerQuestion | SubjectModel | Measure[Any],
    data: Data | Export,
    threshold: float | Mapping[Any, float] | Any = None,
    *,
    min_answers: int | None = None,
    max_answers: int | None = None,
    task_prior: pd.DataFrame | None = None,
    machines: Any = None,
    workers: pd.DataFrame | None = None,
    certificate: Certificate | None = None,
) -> pd.DataFrame:
    """Takes each task's answers in order of arrival, and stops as soon as one class is above its threshold.

    Args:
        model: Any fitted model. A `Survey` or `Workflow` makes one decision for each subject. With numbers or marks,
            a task stops once its confidence is above the threshold.
        threshold: One number in [0.5, 1), or one for each class. The default is 0.95. For a subject, some choices can
            be given a stricter one.
        min_answers: No task retires on fewer; the default is 1. With 0, machines or a task_prior alone can retire one.
        max_answers: A task that is undecided after this many needs an expert.
        task_prior: Probabilities, task × class, that replace the class prior. Its tasks need not have answers.
        machines: The predictions of machines that the model was fitted with. They come first, and are not counted.
        workers: The attributes of workers whom the model has not seen.
        certificate: From `certify`. It sets the threshold and the limits on answers.

    Returns:
        By task: label, confidence, answers_used, and status, which is "retired", "open" or "needs_expert".
    """
    if isinstance(model, SubjectModel | Measure) and (task_prior is not None or machines is not None):
        raise InputError(f"a {type(model).__name__} takes no task_prior or machines")
    if isinstance(model, Measure):
        outcome_of(model)
        assessor, policy = assessor_of(model), Policy.of(None, threshold, min_answers, max_answers, certificate)
        answers = coded(rows := assessor.rows(data), model.repeats, model.n_jobs)
        ends, status = measure_stops(assessor, listed_answers(answers), policy)
        result = decision_table(assessor.shown(ends.label), ends.confidence, ends.used, status, answers.tasks)
        result.attrs["dropped_rows"] = sum(answers.dropped.values()) + sum(rows.attrs.get("dropped", {}).values())
        return result
    if isinstance(model, SubjectModel):
        model, threshold = with_threshold(model, threshold)
        subjects, (answers, sheet) = subject_scorer(model), sheet_of(model, data)
        subjects.check(sheet.replies)
        ends, status = subject_stops(
            subjects, sheet, Policy.of(subjects, threshold, min_answers, max_answers, certificate)
        )
        result = decision_table(subjects.shown(ends.label), ends.confidence, ends.used, status, answers.tasks)
        result.attrs["dropped_rows"] = sum(answers.dropped.values())
        return result
    if isinstance(model, PerQuestion):
        if certificate is not None:
            raise InputError("a certificate covers one question's model; pass one of model.models_")

        def one(question: Any, fitted: Estimator, rows: pd.DataFrame) -> pd.DataFrame:
            prior = of_question(task_prior, question, "task_prior")
            limits: dict[str, Any] = {"min_answers": min_answers, "max_answers": max_answers}
            return retire(
                fitted,
                rows,
                threshold,
                task_prior=prior,
                workers=workers,
                **limits,
                machines=machines_for(machines, question),
            )

        return each_question(model, data, one)
    scorer = scorer_of(check_model(model))
    policy = Policy.of(scorer, threshold, min_answers, max_answers, certificate)
    check_task_prior(certificate, task_prior is not None or machines is not None)
    scored = scorer.score(data.answers if isinstance(data, Export) else data, workers, task_prior, machines)
    result = policy.walk(scored).table(scored.answers.tasks, scorer)
    result.attrs.update(scored.unseen)
    return result


def check_model(model: Any) -> Estimator:
    if isinstance(model, PerQuestion):
        raise InputError("this needs the model of one question; fit one with --question, or take it from models_")
    if isinstance(model, SubjectModel | Measure):
        raise InputError(f"this needs the model of one question that takes one choice, not a {type(model).__name__}")
    if not isinstance(model, Estimator):
        raise InputError(f"the model must be a crowdbayes estimator, not {type(model).__name__}")
    return model


def _certified(scorer: Scorer | SubjectScorer, certificate: Any, *given: Any) -> list[Any]:
    if not isinstance(certificate, Certificate):
        raise InputError("certificate must be what certify or Certificate.load returns")
    if certificate.threshold is None:
        raise InputError(f"this certificate has no threshold: {certificate.reason}")
    if scorer.fingerprint() != certificate.model:
        raise InputError("the certificate is for another model, or an earlier fit of this one; run certify again")
    certified = {name: getattr(certificate, name) for name in ("threshold", "min_answers", "max_answers")}
    for (name, fixed), value in zip(certified.items(), given, strict=True):
        if value is not None and not np.array_equal(value, fixed):
            raise InputError(f"the certificate holds only for {name}={fixed}; leave {name} out")
    if certificate.max_answers is None:
        warn("this certificate has no max_answers, and fails if tasks run longer than in its audit; run certify again")
    return list(certified.values())
