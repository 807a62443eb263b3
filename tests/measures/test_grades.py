"""Ordered classes."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_series_equal

import crowdbayes as cb
from tests.helpers import frame, table
from tests.measures.crowds import GRADES, grades
from tests.shared import data_set

ANSWERS, TRUTH, LEANING = grades()
RANK = {grade: at for at, grade in enumerate(GRADES)}


@pytest.fixture(scope="module")
def model():
    return cb.Consensus(order=GRADES).fit(ANSWERS)


def off(labels):
    return (labels.map(RANK).astype(float) - TRUTH.map(RANK)).abs().mean()


def test_the_order_helps_and_the_leanings_are_found(model):
    mean = ANSWERS["label"].map(RANK).groupby(ANSWERS["task"]).mean().round().map(dict(enumerate(GRADES)))
    assert off(model.labels_) < 0.92 * min(off(mean), off(cb.Consensus().fit(ANSWERS).labels_))
    assert np.corrcoef(model.workers_["bias"], LEANING)[0, 1] > 0.95
    assert cb.evaluate(model.probas_, TRUTH, order=GRADES).mean_error == pytest.approx(off(model.labels_))


def test_a_label_is_the_median_grade_everywhere(model, here):
    split = frame([(task, f"new{at}", label) for task in (0, 1) for at, label in enumerate(GRADES[:: 4 - 2 * task])])
    answers = pd.concat([split, ANSWERS.query("task > 1").groupby("task").head(2)])
    probas = model.predict_proba(answers)[GRADES]
    median = (probas.cumsum(axis=1) >= 0.5).idxmax(axis=1)
    assert (median != probas.idxmax(axis=1)).any()
    model.save("m")
    with cb.Campaign.create("c.db", model, 0.999) as campaign:
        campaign.add(answers)
        status = campaign.status()
    for labels in (cb.load("m").predict(answers), cb.retire(model, answers, 0.999)["label"], status["label"]):
        assert labels.tolist() == median.tolist()
    assert status["confidence"].tolist() == pytest.approx([probas.loc[task, name] for task, name in median.items()])


def test_the_direction_of_the_order_does_not_matter(model):
    other = cb.Consensus(order=GRADES[::-1]).fit(ANSWERS)
    assert np.abs(other.probas_ - model.probas_).max(axis=None) < 1e-6
    assert_series_equal(other.workers_["bias"], -model.workers_["bias"], atol=1e-6)


def test_a_campaign_from_nothing_stops_early():
    answers, truth, _ = grades(120, 9)
    found = cb.rehearse(answers, truth, model=cb.Consensus(order=GRADES), budget=5)
    assert found.result["share"] <= 5 / 9
    assert found.result["mean_error"] < found.table.query("rule == 'fixed' and setting == 5")["mean_error"].item()


@pytest.mark.parametrize(
    ("order", "message"),
    [
        (GRADES[:4], "'gone' names none .* add it to order"),
        ([*GRADES, "none"], "each once"),
        (set(GRADES), "lowest first"),
    ],
)
def test_a_wrong_order(order, message):
    with pytest.raises(cb.InputError, match=message):
        cb.Consensus(order=order).fit(ANSWERS)


def test_the_command_says_which_kind_it_took(cli, model):
    ANSWERS.to_csv("a.csv", index=False)
    ANSWERS.assign(label=ANSWERS["label"].map(RANK)).to_csv("n.csv", index=False)
    done = cli("aggregate a.csv", *(f"--order {grade}" for grade in GRADES))
    assert "grades, lowest first: 'none'" in done.stderr
    assert table(done.stdout)["label"].tolist() == model.labels_.tolist()
    assert list(table(done.stdout))[-5:] == [f"p_{grade}" for grade in GRADES]
    assert cli("aggregate a.csv --order", ",".join(GRADES)).stdout == done.stdout
    assert "taken for classes with no order" in cli("aggregate n.csv --method majority").stderr
    assert "note" not in cli("aggregate n.csv --method majority --kind classes").stderr
    assert "needs --order" in cli("aggregate n.csv --kind grades", code=2).stderr
    assert "takes no --order" in cli("aggregate n.csv --method bcc --order 0,1,2,3,4", code=2).stderr


@pytest.mark.slow
@pytest.mark.parametrize(("name", "most"), [("politifact6", 1.309), ("nyt_relevance", 0.476), ("web", 0.184)])
def test_real_grades(name, most):
    answers, truth, _, abstain = data_set(name)
    order = sorted(set(answers["label"]) - set(abstain), key=int)
    labels = cb.Consensus(order=order, abstain=abstain).fit(answers).labels_
    assert (labels.astype(int) - truth.astype(int)).abs().mean() <= most
