"""From what a user passes to `fit`, to a `Problem`."""

from dataclasses import replace
from typing import Any

import pandas as pd

from crowdbayes._errors import InputError, listed, warn
from crowdbayes.data import priors
from crowdbayes.data.answers import Coded, Data, coded
from crowdbayes.data.attributes import training_attributes
from crowdbayes.data.books import as_list, encode, locate
from crowdbayes.data.free_text import check_classes
from crowdbayes.data.gold import Gold, align_gold, check_given, check_known
from crowdbayes.data.predictions import prediction_rows, predictions
from crowdbayes.data.scheme import check_few, declared, scheme_for
from crowdbayes.data.slips import slips, slips_words
from crowdbayes.kernels.runner import CHUNK, thread_count
from crowdbayes.kernels.segments import tally
from crowdbayes.kinds.classes.problem import Problem


def pose(
    settings: Any,
    data: Data,
    true_labels: Any,
    workers: Any,
    task_prior: Any = None,
    labels: pd.Index | None = None,
    machines: Any = None,
) -> Problem:
    """settings is an estimator. labels, if given, are all that exist, and include those of the answers."""
    thread_count(settings.n_jobs)
    answers = coded(data, settings.repeats, settings.n_jobs)
    check_any(len(answers))
    if isinstance(task_prior, pd.DataFrame):
        answers = answers.with_tasks(task_prior.index)
    if machines is not None:
        machines = prediction_rows(machines, [*answers.labels, *as_list(declared(settings))])
        answers = answers.with_tasks(_check_machines(machines, answers))
    gold = None if true_labels is None else align_gold(true_labels, answers.tasks)
    gold = gold if gold and len(gold.values) else None
    if labels is None:
        check_classes(settings, answers)
        if declared(settings) is None and (
            found := slips(answers.labels, tally(answers.label, len(answers.labels)), settings)
        ):
            warn(slips_words(found))
    if gold and labels is None:
        check_few(gold.values, "the gold has")
        check_given(settings, answers.labels, gold.values, true_labels)
    problem = problem_of(settings, answers, answers.labels if labels is None else labels, gold, workers)
    scheme = problem.scheme
    if machines is not None:
        said = predictions(machines, scheme, settings.repeats)
        answers = replace(answers, dropped=answers.dropped | said.dropped)
        problem = replace(problem, answers=answers, machines=said.among(answers.tasks))
    if task_prior is None:
        return problem
    return replace(problem, task_prior=priors.with_task_prior(answers, task_prior, scheme.classes)[1])


def problem_of(settings: Any, answers: Coded, labels: pd.Index, gold: Gold | None, workers: Any) -> Problem:
    scheme = scheme_for(settings, labels, gold.values if gold else None)
    problem = Problem(
        answers,
        scheme,
        gold.classes(scheme) if gold else None,
        priors.class_prior(settings.class_prior, scheme.classes, declared(settings)),
        training_attributes(workers, as_list(getattr(settings, "by", None)), answers.workers),
        settings.n_jobs,
        narrow=len(answers) > CHUNK,
    )
    problem.check_size(copies=16 / len(scheme.labels) if shares_matrices(settings, problem) else 4)
    return problem


def shares_matrices(settings: Any, problem: Problem) -> bool:
    """Whether the estimator may do without a matrix for each worker. It then checks the size of those that it keeps."""
    return problem.many_labels and getattr(settings, "_shares_matrices", False)


def check_any(n_answers: int) -> None:
    if not n_answers:
        raise InputError("there are no answers to fit: no row has a task, a worker and a label")


def _check_machines(rows: pd.DataFrame, answers: Coded) -> pd.Index:
    """Returns their tasks."""
    tasks = encode(rows["task"])[1]
    check_known(tasks, locate(tasks, answers.tasks), answers.tasks, "the machines", quiet=True)
    check_apart(rows, answers.workers)
    return tasks


def check_apart(machines: pd.DataFrame, workers: pd.Index) -> None:
    names = encode(machines["worker"])[1]
    if len(both := names[locate(names, workers) >= 0]):
        raise InputError(f"{listed(both)} is both a machine and a worker of the answers; remove it from the answers")
