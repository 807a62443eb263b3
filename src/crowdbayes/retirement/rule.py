"""The stopping rule."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, real, whole
from crowdbayes.data.priors import by_class
from crowdbayes.kernels.sequential import UNLIMITED, Rule, Walk, decide, walk
from crowdbayes.models.base import Data, Estimator
from crowdbayes.models.per_question import PerQuestion, of_question

STATUSES = pd.Index(["open", "retired", "needs_expert"])


def retire(
    model: Estimator | PerQuestion,
    data: Data,
    threshold: float | Mapping[Any, float] | Any = 0.95,
    *,
    min_answers: int = 1,
    max_answers: int | None = None,
    task_prior: pd.DataFrame | None = None,
    workers: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Takes each task's answers in order of arrival, and stops as soon as one class is above its threshold.

    Args:
        model: Any fitted model.
        threshold: One number in [0.5, 1), or one for each class.
        min_answers: No task retires on fewer. With 0, a task_prior alone can retire a task.
        max_answers: A task that is undecided after this many needs an expert.
        task_prior: Probabilities, task × class, that replace the class prior. Its tasks need not have answers.
        workers: The attributes of workers whom the model has not seen.

    Returns:
        By task: label, confidence, answers_used, and status, which is "retired", "open" or "needs_expert".
    """
    if isinstance(model, PerQuestion):

        def one(question: Any, fitted: Estimator, rows: pd.DataFrame) -> pd.DataFrame:
            prior = of_question(task_prior, question, "task_prior")
            limits: dict[str, Any] = {"min_answers": min_answers, "max_answers": max_answers}
            return retire(fitted, rows, threshold, task_prior=prior, workers=workers, **limits)

        return model._each(data, one)  # type: ignore[arg-type]  # refuses anything but a frame
    rule = make_rule(model, threshold, min_answers, max_answers)
    answers, evidence, unseen = model._apply(data, workers, task_prior)
    result = decisions(walk(evidence, rule, answers._order, model.n_jobs), rule, answers.tasks, model.classes_)
    result.attrs.update(unseen)
    return result


def make_rule(model: Estimator, threshold: Any, min_answers: int, max_answers: int | None) -> Rule:
    if not isinstance(model, Estimator):
        raise InputError(f"the model must be a fitted crowdbayes estimator, not {type(model).__name__}")
    if isinstance(threshold, numbers.Real | str) or threshold is None:
        levels = [threshold] * len(model.classes_)
    else:
        levels = by_class(threshold, model.classes_, "threshold", model.classes).tolist()
    checked = np.array([real("threshold", level, 0.5, 1, "[)") for level in levels])
    least = whole("min_answers", min_answers, 0)
    most = UNLIMITED if max_answers is None else min(whole("max_answers", max_answers, 1), UNLIMITED)
    if least > most:
        raise InputError(f"min_answers ({least}) cannot exceed max_answers ({most})")
    return Rule(np.log(checked / (1 - checked)), least, most)


def decisions(result: Walk, rule: Rule, tasks: pd.Index, classes: pd.Index) -> pd.DataFrame:
    best = decide(result.probas)[0]
    status = np.where(result.stopped, 1, 2 * (result.used >= rule.most))
    columns = {
        "label": classes.take(best),
        "confidence": result.probas[np.arange(len(best)), best],
        "answers_used": result.used.astype(np.int64),
        "status": STATUSES.take(status),
    }
    return pd.DataFrame(columns, index=tasks, copy=False)
