"""What is particular to MajorityVote, DawidSkene, BCC, DemographicBayes and PerQuestion."""

import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import crowdbayes as cb
from tests import shared
from tests.helpers import frame


def test_majority_vote_gives_shares_and_refuses_skills_in_second_place():
    probas = cb.MajorityVote(abstain="?").fit_predict_proba(frame("1ax 1bx 1cy 1d? 2a?"))
    assert probas.to_numpy() == pytest.approx(np.array([[2 / 3, 1 / 3], [0.5, 0.5]]))
    with pytest.raises(TypeError):
        cb.MajorityVote().fit(frame("1ax"), {"1": "x"})


def test_bcc_and_majority_vote_reach_the_published_figures():
    expected, found = pd.read_csv(shared.path("expected", "accuracy.csv"), index_col=0), []
    for name in shared.STANDARD:
        answers, truth, *_ = shared.data_set(name)
        model = cb.BCC().fit(answers)
        assert np.diff(model.loss_history_).min() > -1e-7
        found.append(cb.evaluate(model.probas_, truth).accuracy)
        votes = cb.MajorityVote(repeats="all").fit_predict_proba(answers)
        assert cb.evaluate(votes, truth).accuracy == pytest.approx(expected["majority_vote"][name], abs=0.002)
    assert np.mean(found) >= 0.847 - 0.005


@pytest.mark.parametrize("name", shared.STANDARD)
@pytest.mark.filterwarnings("ignore:::crowdkit")
@pytest.mark.filterwarnings("ignore:.*did not converge")
def test_dawid_skene_agrees_with_crowd_kit(name):
    peer = pytest.importorskip("crowdkit.aggregation").DawidSkene(n_iter=10, tol=-math.inf)
    answers = shared.data_set(name).answers
    theirs, ours = peer.fit_predict(answers.astype(object)), cb.DawidSkene(10, 0, repeats="all").fit_predict(answers)
    assert (ours == theirs[ours.index]).mean() >= 0.99


@pytest.mark.filterwarnings("ignore:.*did not converge")
def test_a_fit_needs_at_most_forty_more_bytes_an_answer():
    rng = np.random.default_rng(0)
    columns = rng.permutation(2_000_000) // 10, rng.integers(5000, size=2_000_000), rng.integers(5, size=2_000_000)
    answers, model = pd.DataFrame(dict(zip(["task", "worker", "label"], columns, strict=True))), cb.BCC(3)
    tracemalloc.start()
    model.fit(answers)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - 8 * (200_000 * 5 + 5000 * 25) <= 40 * len(answers)


def test_every_form_of_a_dirichlet_prior_means_the_same():
    answers, matrix = frame("1ax 1by 2ay 2by 3ax"), np.array([[9.0, 2.0], [1.0, 3.0]])
    named = pd.DataFrame(matrix.T, index=["x", "y"], columns=["x", "y"]).iloc[::-1, ::-1]
    expected = cb.BCC(alpha0=matrix).fit_predict_proba(answers)
    for form in (named, [matrix, matrix], {"a": matrix, "b": named}, pd.concat({"a": named, "b": named})):
        assert_frame_equal(cb.BCC(alpha0=form).fit_predict_proba(answers), expected)
    assert [cb.BCC(alpha0={worker: (500, 1)}).fit_predict(answers)["1"] for worker in "ab"] == ["x", "y"]
    for bad in ((0, 1), np.ones((3, 2)), np.ones((3, 2, 2))):
        with pytest.raises(cb.InputError, match="alpha0"):
            cb.BCC(alpha0=bad).fit(answers)


def test_a_task_prior_replaces_the_class_prior_and_adds_its_tasks():
    prior = pd.DataFrame({"y": [0.99, 0.3], "x": [0.01, 0.7]}, ["1", "9"])
    model = cb.BCC().fit(frame("1ax 2ax 3ay"), task_prior=prior)
    assert model.labels_.to_dict() == {"1": "y", "2": "x", "3": "y", "9": "x"}
    assert model.probas_.loc["9"].tolist() == pytest.approx([0.7, 0.3])
    with pytest.raises(cb.InputError, match=r"task '1'.*sum to 1"):
        model.predict(frame("1ax"), task_prior=prior * 2)


ANSWERS, GOLD = frame("1ax 2ay 3ax 1by 2by 3bx 4cx"), {"1": "x", "2": "y", "3": "x"}
WORKERS = pd.DataFrame({"school": ["long", "short", "other", "Long ", "new"]}, list("abcde"))


def test_demographic_tables_are_counted_by_group():
    model = cb.DemographicBayes("school").fit(ANSWERS, GOLD, workers=WORKERS)
    assert model.errors_.loc[("a", "x")].tolist() == pytest.approx([3 / 4, 1 / 3])
    assert model.errors_.loc[("b", "x")].tolist() == pytest.approx([2 / 4, 1 / 3])
    assert model.errors_.loc[("c", "x")].tolist() == pytest.approx([4 / 6, 1 / 4])  # no gold: the pooled table
    probas = model.predict_proba(frame("7dx 8ex"), workers=WORKERS)
    assert probas["x"].tolist() == pytest.approx([9 / 13, 8 / 11])  # d's group, and the pooled table
    assert (probas.attrs["unseen_workers"], probas.attrs["unseen_group_workers"]) == (2, 1)


def test_with_plain_frequencies_an_impossible_answer_changes_nothing():
    model = cb.DemographicBayes("school", pseudo_count=0).fit(ANSWERS, GOLD, workers=WORKERS)
    result = cb.retire(model, frame("7ax 7dy"), min_answers=2, workers=WORKERS)
    assert result.loc["7"].tolist() == ["x", 1.0, 2, "retired"]


def test_a_worker_missing_from_the_attributes_is_a_group_of_their_own():
    with pytest.warns(cb.CrowdWarning, match="no attributes for 1 worker"):
        model = cb.DemographicBayes("school").fit(ANSWERS, GOLD, workers=WORKERS.drop("b"))
    assert model.errors_.loc[("b", "x")].tolist() == pytest.approx([2 / 4, 1 / 3])


@pytest.mark.parametrize(
    ("gold", "workers", "message"),
    [
        (None, WORKERS, "pass true_labels"),
        ({"1": "x"}, WORKERS, "no gold task has the class 'y'"),
        (GOLD, None, "pass workers"),
        (GOLD, WORKERS.set_axis(["age"], axis=1), "no attribute 'school'"),
        (GOLD, WORKERS.reset_index(drop=True), "same ids"),
        (GOLD, WORKERS.set_axis(list("aacde")), "'a' has two rows"),
    ],
)
def test_demographic_bayes_names_what_it_lacks(gold, workers, message):
    with pytest.raises(cb.InputError, match=message):
        cb.DemographicBayes("school").fit(ANSWERS, gold, workers=workers)


@pytest.mark.filterwarnings("ignore:the gold never has")
def test_per_question_is_one_fit_for_each(here):
    parts = {"p": frame("1ax 1bx 2ay"), "q": frame("1au 2av 2bv")}
    answers = pd.concat([rows.assign(question=name) for name, rows in parts.items()])
    cb.PerQuestion(cb.BCC()).fit(answers, pd.Series({("q", "1"): "v"})).save("m")
    model = cb.load("m")
    assert_frame_equal(model.models_["p"].probas_, cb.BCC().fit_predict_proba(parts["p"]))
    assert model.labels_["q"].tolist() == ["v", "v"]
    assert model.predict_proba(answers).loc["p", "u"].tolist() == [0, 0]
    assert_frame_equal(cb.retire(model, answers).loc["p"], cb.retire(model.models_["p"], parts["p"]))
    with pytest.raises(cb.InputError, match="never seen the question 'r'"):
        model.predict(frame("1ax").assign(question="r"))
    with pytest.raises(cb.InputError, match=r"indexed by \(question, task\)"):
        model.fit(answers, pd.Series({"1": "x"}))
