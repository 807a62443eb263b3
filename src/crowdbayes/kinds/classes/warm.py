"""A fit that continues an earlier one, of which only the fitted model is at hand."""

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes.data.answers import Coded
from crowdbayes.data.attributes import MISSING
from crowdbayes.data.books import book_of, extended, locate, words
from crowdbayes.kernels.arrays import Codes, Reals, normalised
from crowdbayes.kernels.segments import owners
from crowdbayes.kinds.classes.fitted import Fit
from crowdbayes.kinds.classes.posing import pose, shares_matrices
from crowdbayes.kinds.classes.problem import MANY_CELLS, Earlier, Problem
from crowdbayes.kinds.classes.records import Records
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
    given = np.zeros(problem.shape[:2])
    given[np.ix_(places, rows)] = fit.given

    # The fit has counted an answer already if it had that task, and that label from that worker: the first so many.
    task, owner = locate(answers.tasks, fit.tasks), owners(answers.indptr)
    again = (given.ravel()[problem.rows] > 0)[answers.order]
    nth = np.cumsum(again) - np.append(0, np.cumsum(again))[answers.indptr[owner]]
    again &= nth <= np.append(fit.n_answers, 0)[task][owner]
    twice = problem.rows[answers.order][again]
    left = np.maximum(np.rint(given - np.bincount(twice, minlength=given.size).reshape(given.shape)), 0)
    counts, records = np.zeros(0), None
    large = fit.shares_counts or prod(problem.shape) > MANY_CELLS
    if large and shares_matrices(settings, problem) and problem.scheme.rank is None:
        records = _records(fit, places, rows, left)
    else:
        problem.check_size(copies=5)
        counts = _counts(fit, places, rows, left, twice, fit.probas[task[owner[again]]])
    stats = Stats(counts, fit.probas[(fit.n_answers > 0) & (locate(fit.tasks, answers.tasks) < 0)].sum(axis=0))
    share, n_gold = left.sum() / (left.sum() + len(answers)), int((locate(old.index, answers.tasks) < 0).sum())
    return replace(problem, earlier=Earlier(fit, stats, share, places, rows, old.index, n_gold, records))


def _counts(fit: Fit, places: Codes, rows: Codes, left: Reals, twice: Codes, probas: Reals) -> Reals:
    """The fit's, in the new codes, for the answers that are left. twice and probas describe the others."""
    counts = np.zeros((*left.shape, fit.probas.shape[1]))
    counts[np.ix_(places, rows)] = fit.counts_of()
    others = np.zeros_like(counts)
    np.add.at(others.reshape(-1, counts.shape[2]), twice, probas)
    counts = np.maximum(counts - others, 1e-9 * counts)
    counts *= left[:, :, None] / np.maximum(counts.sum(axis=2, keepdims=True), 1e-300)
    return np.asarray(counts)


def _records(fit: Fit, places: Codes, rows: Codes, left: Reals) -> Records:
    """The same, with the answers that are left taken to be like all of their worker's."""
    hits, source = np.zeros(len(left)), np.zeros(len(left), np.int32)
    hits[places] = fit.hits * left[places].sum(axis=1) / np.maximum(fit.given.sum(axis=1), 1)
    source[places] = np.arange(len(fit.counts))[fit.rows()]
    shares = np.zeros((len(fit.counts), left.shape[1], fit.probas.shape[1]))
    shares[:, rows] = normalised(fit.counts)
    return Records(left, hits, source, shares)
