"""The stopping rule."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, real, whole
from crowdbayes.data.priors import by_class
from crowdbayes.kernels.arrays import Codes, Reals
from crowdbayes.kernels.sequential import UNLIMITED, Rule, Walk, decide, walk
from crowdbayes.models.base import Data, Estimator
from crowdbayes.models.per_question import PerQuestion, of_question
from crowdbayes.retirement.certificate import Certificate

OPEN, RETIRED, NEEDS_EXPERT = range(3)
STATUSES = pd.Index(["open", "retired", "needs_expert"])


def retire(
    model: Estimator | PerQuestion,
    data: Data,
    threshold: float | Mapping[Any, float] | Any = None,
    *,
    min_answers: int | None = None,
    max_answers: int | None = None,
    task_prior: pd.DataFrame | None = None,
    workers: pd.DataFrame | None = None,
    certificate: Certificate | None = None,
) -> pd.DataFrame:
    """Takes each task's answers in order of arrival, and stops as soon as one class is above its threshold.

    Args:
        model: Any fitted model.
        threshold: One number in [0.5, 1), or one for each class. The default is 0.95.
        min_answers: No task retires on fewer; the default is 1. With 0, a task_prior alone can retire a task.
        max_answers: A task that is undecided after this many needs an expert.
        task_prior: Probabilities, task × class, that replace the class prior. Its tasks need not have answers.
        workers: The attributes of workers whom the model has not seen.
        certificate: From `certify`. It sets the threshold and the limits on answers.

    Returns:
        By task: label, confidence, answers_used, and status, which is "retired", "open" or "needs_expert".
    """
    if isinstance(model, PerQuestion):
        if certificate is not None:
            raise InputError("a certificate covers one question's model; pass one of model.models_")

        def one(question: Any, fitted: Estimator, rows: pd.DataFrame) -> pd.DataFrame:
            prior = of_question(task_prior, question, "task_prior")
            limits: dict[str, Any] = {"min_answers": min_answers, "max_answers": max_answers}
            return retire(fitted, rows, threshold, task_prior=prior, workers=workers, **limits)

        return model._each(data, one)  # type: ignore[arg-type]  # refuses anything but a frame
    rule = make_rule(model, *policy(model, threshold, min_answers, max_answers, certificate))
    if certificate is not None:
        certificate._check_task_prior(task_prior is not None)
    answers, evidence, unseen = model._apply(data, workers, task_prior)
    walked = walk(evidence, rule, answers._order, model.n_jobs)
    result = decisions(walked.probas, walked.used, statuses(walked, rule), answers.tasks, model.classes_)
    result.attrs.update(unseen)
    return result


def check_model(model: Any) -> Estimator:
    if isinstance(model, PerQuestion):
        raise InputError("this needs the model of one question; fit one with --question, or take it from models_")
    if not isinstance(model, Estimator):
        raise InputError(f"the model must be a crowdbayes estimator, not {type(model).__name__}")
    return model


def policy(
    model: Estimator, threshold: Any, min_answers: int | None, max_answers: int | None, certificate: Certificate | None
) -> tuple[Any, int, int | None]:
    """The threshold and the limits on answers: the certificate's, or else the given ones and the defaults."""
    check_model(model)
    if certificate is None:
        return 0.95 if threshold is None else threshold, 1 if min_answers is None else min_answers, max_answers
    if not isinstance(certificate, Certificate):
        raise InputError("certificate must be what certify or Certificate.load returns")
    certificate._check_model(model._fingerprint())
    certified = certificate.threshold, certificate.min_answers, certificate.max_answers
    given = {"threshold": threshold, "min_answers": min_answers, "max_answers": max_answers}
    for (name, value), fixed in zip(given.items(), certified, strict=True):
        if value is not None and not np.array_equal(value, fixed):  # type: ignore[arg-type]
            raise InputError(f"the certificate holds only for {name}={fixed}; leave {name} out")
    return certified


def thresholds(model: Estimator, threshold: Any) -> Reals:
    if isinstance(threshold, numbers.Real | str):
        levels = [threshold] * len(model.classes_)
    else:
        levels = by_class(threshold, model.classes_, "threshold", model.classes).tolist()
    return np.array([real("threshold", level, 0.5, 1, "[)") for level in levels])


def make_rule(model: Estimator, threshold: Any, min_answers: int, max_answers: int | None) -> Rule:
    checked = thresholds(model, threshold)
    least = whole("min_answers", min_answers, 0)
    most = UNLIMITED if max_answers is None else min(whole("max_answers", max_answers, 1), UNLIMITED)
    if least > most:
        raise InputError(f"min_answers ({least}) cannot exceed max_answers ({most})")
    return Rule(np.log(checked / (1 - checked)), least, most)


def statuses(result: Walk, rule: Rule) -> Any:
    return np.where(result.stopped, RETIRED, NEEDS_EXPERT * (result.used >= rule.most))


def decisions(probas: Reals, used: Codes, status: Any, tasks: pd.Index, classes: pd.Index) -> pd.DataFrame:
    best = decide(probas)[0]
    columns = {
        "label": classes.take(best),
        "confidence": probas.ravel()[np.arange(0, probas.size, len(classes)) + best],
        "answers_used": used.astype(np.int64),
        "status": STATUSES.take(status),
    }
    return pd.DataFrame(columns, index=tasks, copy=False)
