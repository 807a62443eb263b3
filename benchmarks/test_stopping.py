"""Retirement and replay, beside plain Python loops over the same coded arrays."""

import math
from functools import cache

import pytest

import crowdbayes as cb
from benchmarks.crowds import two_million
from crowdbayes.data.answers import coded
from crowdbayes.kinds.classes.estimator import scorer_of


@cache
def prepared():
    answers = cb.Answers(two_million(5))
    return cb.BCC().fit(answers), answers


def python_loop(indptr, order, worker, label, table, prior, threshold):
    used = 0
    for task in range(len(indptr) - 1):
        scores = prior
        for position in order[indptr[task] : indptr[task + 1]]:
            scores = [a + b for a, b in zip(scores, table[worker[position]][label[position]], strict=True)]
            top, used = max(scores), used + 1
            if 1 / sum(math.exp(score - top) for score in scores) > threshold:
                break
    return used


@pytest.mark.parametrize("name", ["python", "retire"])
def test_retire(timed, note, name):
    model, answers = prepared()
    expected = cb.retire(model, answers, 0.99)["answers_used"].sum()
    if name == "retire":
        assert timed("retire", lambda: cb.retire(model, answers, 0.99))["answers_used"].sum() == expected
        note(f"retire consumes {expected:,} answers in its benchmark")
        return
    tables, own = scorer_of(model), coded(answers)
    arrays = own.indptr, own.order, own.worker, own.label, tables.table, tables.log_prior
    lists = [array.tolist() for array in arrays]  # outside the timing: lists are the fastest form for Python
    assert timed("retire", lambda: python_loop(*lists, 0.99), 1) == expected


@pytest.mark.parametrize("name", ["one retire for each threshold", "replay"])
def test_replay(timed, name):
    """Ten orders of 140,000 tasks under all settings of three rules; the peer has only the Bayes rule, and no fit."""
    from crowdbayes.studies.replay import THRESHOLDS

    model, answers = prepared()
    if name == "replay":
        assert len(timed("replay", lambda: cb.replay(answers, n_orders=10), 3).table) > len(THRESHOLDS)
        return
    part = coded(answers).of_tasks(answers.tasks.to_numpy() % 10 < 7)
    used = timed("replay", lambda: [len(cb.retire(model, part, level)) for level in THRESHOLDS for _ in range(10)], 1)
    assert used[0] == 140_000
