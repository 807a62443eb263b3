import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import crowdbayes as cb
from tests.helpers import frame


def test_a_frame_comes_back_in_order_of_arrival(crowd):
    answers = cb.Answers(crowd.answers)
    assert_frame_equal(answers.to_frame(), crowd.answers)
    assert (len(answers), len(answers.tasks), len(answers.workers), len(answers.labels)) == (2400, 400, 40, 4)


def test_arrays_give_the_same_fit_as_a_frame():
    columns = [[5, 5, 9, 10**12], [1, 2, 1, 2], [0, 1, 1, 1]]
    expected = cb.BCC().fit_predict_proba(frame(list(zip(*columns, strict=True))))
    assert_frame_equal(cb.BCC().fit_predict_proba(cb.Answers.from_arrays(*columns)), expected)
    with pytest.raises(cb.InputError, match="equal length"):
        cb.Answers.from_arrays([1], [1, 2], [1])


def test_answers_cannot_change_even_through_their_source():
    task = np.array([0, 1], np.int32)
    answers = cb.Answers.from_arrays(task, [0, 0], [0, 1])
    task[:] = 7
    assert answers.to_frame()["task"].tolist() == [0, 1]
    with pytest.raises(AttributeError, match="cannot be changed"):
        answers.tasks = None


@pytest.mark.parametrize(("repeats", "kept"), [("first", "xz"), ("last", "zy"), ("all", "xzy")])
def test_repeats(repeats, kept):
    answers = cb.Answers(frame("1ax 1bz 1ay"), repeats=repeats)
    assert "".join(answers.to_frame()["label"]) == kept
    assert sum(answers.dropped.values()) == 3 - len(kept)


def test_a_reimported_row_is_no_repeat():
    answers = cb.Answers(frame("1ax 1ax 1ax").assign(answer_id=[7, 8, 7]), repeats="all")
    assert (len(answers), dict(answers.dropped)) == (2, {"same answer_id as an earlier row": 1})


@pytest.mark.parametrize(
    "times",
    [
        [10, 9],
        ["10", "9"],
        ["2024-02-01 10:00:00 UTC", "2024-01-31 23:00:00 UTC"],
        ["2024-01-01T10:00+00:00", "2024-01-01T11:00+02:00"],
        ["01.02.2024 10:00", "31.01.2024 10:00"],
        ["2/1/24 1:00 PM", "1/31/24 9:00 AM"],
        ["1 Feb 2024", "31 Jan 2024"],
    ],
)
def test_time_sets_the_order_however_it_is_spelled(times):
    assert cb.Answers(frame("1ax 1ay").assign(time=times)).to_frame()["label"].tolist() == ["y"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (frame("1ax 1by").assign(time=["02/03/2024", "03/02/2024"]), "day first or month first"),
        (frame("1ax 1by").assign(time=["2024-01-01", "soon"]), "row 1 has the time 'soon'"),
        (frame("1ax 1by").assign(question=["p", "q"]), "PerQuestion"),
        (frame("1ax").drop(columns="worker"), "column named 'worker'"),
        (frame([(1, "a", "x"), (None, "a", "x")]), "row 1 has no task"),
        (frame([(1, "", "x")]), "row 0 has no worker"),
        (frame([(1, "a", ["x"])]), "single values"),
        ("answers.csv", "read_answers"),
    ],
)
def test_bad_answers_name_the_cause(data, message):
    with pytest.raises(cb.InputError, match=message):
        cb.Answers(data)


def test_an_integer_is_its_own_text_and_nothing_else():
    answers = cb.Answers(frame([(7, "a", "x"), ("7", "b", "x"), ("007", "a", "x"), (7.0, "c", "x"), (10, "a", "x")]))
    assert [str(task) for task in answers.tasks] == ["7", "10", "007"]


def test_a_missing_label_is_counted_and_its_task_stays():
    answers = cb.Answers(frame([(1, "a", "x"), (2, "b", None), (2, "c", pd.NA)]))
    assert (list(answers.tasks), list(answers.workers), dict(answers.dropped)) == ([1, 2], ["a"], {"no label": 2})
