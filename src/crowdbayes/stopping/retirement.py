"""Stops each task as soon as its label is sure enough."""

from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, warn
from crowdbayes.base.judge import Judge
from crowdbayes.base.model import Model, Table, fitted, judge_of, with_threshold
from crowdbayes.base.per_question import PerQuestion, each_question, machines_for, of_question
from crowdbayes.base.policy import Policy, Threshold, blanked, decision_table
from crowdbayes.stopping.certificate import Certificate, check_task_prior


def retire(
    model: Model | PerQuestion,
    data: Table,
    threshold: "Threshold | None" = None,
    *,
    min_answers: int | None = None,
    max_answers: int | None = None,
    task_prior: pd.DataFrame | None = None,
    machines: pd.DataFrame | None = None,
    workers: pd.DataFrame | None = None,
    certificate: Certificate | None = None,
) -> pd.DataFrame:
    """Takes each task's answers in order of arrival, and stops as soon as one class is above its threshold.

    Args:
        model: Any fitted model. A `Survey` or `Workflow` makes one decision for each subject. With numbers or marks,
            a task stops once its confidence is above the threshold.
        threshold: One number in [0.5, 1), or one for each class. The default is 0.95; or for numbers and marks,
            what is left of that after the errors that the crowd shares. For a subject, some choices can be given a
            stricter one.
        min_answers: No task retires on fewer; the default is 1. With 0, machines or a task_prior alone can retire one.
        max_answers: A task that is undecided after this many needs an expert. With 0, machines alone decide.
        task_prior: Probabilities, task × class, that replace the class prior. Its tasks need not have answers.
        machines: The predictions of machines that the model was fitted with. They come first, and are not counted.
        workers: The attributes of workers whom the model has not seen.
        certificate: From `certify`. It sets the threshold and the limits on answers.

    Returns:
        By task: label, confidence, answers_used, and status, which is "retired", "open" or "needs_expert".
    """
    if isinstance(model, PerQuestion):
        if certificate is not None:
            raise InputError("a certificate covers one question's model; pass one of model.models_")

        def one(question: Any, own: Model, rows: pd.DataFrame) -> pd.DataFrame:
            given: dict[str, Any] = {"min_answers": min_answers, "max_answers": max_answers, "workers": workers}
            given["task_prior"] = of_question(task_prior, question, "task_prior")
            return retire(own, rows, threshold, machines=machines_for(machines, question), **given)

        return each_question(model, data, one)
    if max_answers == 0 and machines is None and task_prior is None:
        raise InputError("with max_answers=0 only machines can label a task; pass their predictions")
    model, threshold = with_threshold(fitted(model), threshold)
    policy = policy_for(judge := judge_of(model), threshold, min_answers, max_answers, certificate)
    check_task_prior(certificate, task_prior is not None or machines is not None)
    stops = (case := judge.case(data, workers, task_prior, machines)).stops(policy)
    shown = judge.shown(stops.label)
    shown["label"] = blanked(shown["label"], case.unlabelled(stops))
    result = decision_table(shown, stops.confidence, stops.used, stops.status, case.answers.tasks)
    result.attrs.update(case.attrs)
    return result


def policy_for(judge: Judge, threshold: Any, least: Any, most: Any, certificate: Any = None) -> Policy:
    """From a user's arguments, each of which may be None."""
    if certificate is not None:
        threshold, least, most = _certified(judge, certificate, threshold, least, most)
    policy = Policy.of(judge.levels(judge.usual_threshold if threshold is None else threshold), least, most)
    if certificate is None and threshold is not None and policy.thresholds.min() > judge.ceiling:
        warn(
            f"few tasks can pass that threshold: with the errors that its workers share, this crowd makes a usual task "
            f"at most {judge.ceiling:.0%} sure. Lower it, or leave it out"
        )
    return policy


def _certified(judge: Judge, certificate: Any, *given: Any) -> list[Any]:
    if not isinstance(certificate, Certificate):
        raise InputError("certificate must be what certify or Certificate.load returns")
    if certificate.threshold is None:
        raise InputError(f"this certificate has no threshold: {certificate.reason}")
    if judge.fingerprint() != certificate.model:
        raise InputError("the certificate is for another model, or an earlier fit of this one; run certify again")
    certified = {name: getattr(certificate, name) for name in ("threshold", "min_answers", "max_answers")}
    for (name, fixed), value in zip(certified.items(), given, strict=True):
        if value is not None and not np.array_equal(value, fixed):
            raise InputError(f"the certificate holds only for {name}={fixed}; leave {name} out")
    if certificate.max_answers is None:
        warn("this certificate has no max_answers, and fails if tasks run longer than in its audit; run certify again")
    return list(certified.values())
