"""Retiring each kind of answer, beside classes: 20,000 tasks with six answers each, from a frame to the decisions."""

from functools import cache

import pytest

import crowdbayes as cb
from tests import surveys
from tests.measures import crowds

N_TASKS, LENGTH = 20_000, 6
CROWDS = {
    "classes": lambda: (cb.Consensus(), cb.simulate(N_TASKS, 50, 5, answers_per_task=LENGTH).answers),
    "numbers": lambda: (cb.NumberConsensus(), crowds.numbers(N_TASKS, LENGTH)[0]),
    # Six views of each image. Counted by its marks, the crowd is four times as large as the others.
    "points, 120,000 views": lambda: (cb.MarkConsensus(), crowds.drawings(N_TASKS, LENGTH)[0].drop(columns="label")),
    "points, 120,000 marks": lambda: (cb.MarkConsensus(), crowds.drawings(5_000, LENGTH)[0].drop(columns="label")),
    "survey, a row for each tick": lambda: (cb.Survey(), _ticks()),
    "survey, with follow-ups": lambda: (cb.Survey(), surveys.survey(N_TASKS, 20, LENGTH)[0]),
}


def _ticks():
    answers = surveys.survey(N_TASKS, 20, LENGTH)[0]
    return answers.assign(label=answers["label"].map(list)).explode("label").astype({"label": "str"})


@cache
def fitted(name):
    model, answers = CROWDS[name]()
    return model.fit(answers), answers


@pytest.mark.parametrize("name", CROWDS)
def test_retire(timed, name):
    model, answers = fitted(name)
    assert 1 < timed("retire, by kind", lambda: cb.retire(model, answers))["answers_used"].mean() <= LENGTH
