"""A fit that continues an earlier one, of which only the fitted model is at hand."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes.data.answers import Coded
from crowdbayes.data.attributes import MISSING
from crowdbayes.data.books import book_of, extended, locate, words
from crowdbayes.kernels.segments import owners
from crowdbayes.kinds.classes.fitted import Fit
from crowdbayes.kinds.classes.posing import pose
from crowdbayes.kinds.classes.problem import Earlier, Problem
from crowdbayes.kinds.classes.stats import Stats


def continued(settings: Any, fit: Fit, answers: Coded, gold: "pd.Series[Any]", attributes: Any) -> Problem:
    """The problem of these answers, whose ids are text, with the fit's gold and Stats. New gold outranks the old."""
    before = fit.scorer.scheme
    known = fit.details["gold"]
    old = pd.Series(before.classes[fit.probas[known].argmax(axis=1)], words(fit.tasks[known]), object)
    gold = pd.concat([old[locate(old.index, gold.index) < 0], gold])
    gold = gold[locate(gold.index, answers.tasks) >= 0]
    labels = book_of([*before.labels, *answers.labels], like=before.labels)
    problem = pose(settings, answers, gold, attributes, labels=labels)

    codes, workers = extended(answers.workers, words(fit.scorer.workers))
    answers = replace(answers, workers=workers, worker=codes[answers.worker])
    problem = replace(problem, answers=answers, attributes=problem.attributes.reindex(workers, fill_value=MISSING))
    places, rows = locate(fit.scorer.workers, workers), locate(before.labels, labels)
    problem.check_size(copies=5)
    counts = np.zeros(problem.shape)
    counts[np.ix_(places, rows)] = fit.counts_of()

    # The fit has counted an answer already if it had that task, and that label from that worker: the first so many.
    task, owner = locate(answers.tasks, fit.tasks), owners(answers.indptr)
    given = counts.sum(axis=2, keepdims=True)
    again = (given.ravel()[problem.rows] > 0)[answers.order]
    nth = np.cumsum(again) - np.append(0, np.cumsum(again))[answers.indptr[owner]]
    again &= nth <= np.append(fit.n_answers, 0)[task][owner]
    twice = np.zeros_like(counts)
    np.add.at(twice.reshape(-1, counts.shape[2]), problem.rows[answers.order][again], fit.probas[task[owner[again]]])
    left = np.maximum(np.rint(given - twice.sum(axis=2, keepdims=True)), 0)
    counts = np.maximum(counts - twice, 1e-9 * counts)
    counts *= left / np.maximum(counts.sum(axis=2, keepdims=True), 1e-300)
    stats = Stats(counts, fit.probas[(fit.n_answers > 0) & (locate(fit.tasks, answers.tasks) < 0)].sum(axis=0))
    share = left.sum() / (left.sum() + len(answers))
    return replace(
        problem,
        earlier=Earlier(fit, stats, share, places, rows, old.index, int((locate(old.index, answers.tasks) < 0).sum())),
    )
