"""Numbers and marks in retirement, campaigns, the service and the report."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from playwright.sync_api import expect

import crowdbayes as cb
from crowdbayes.base.model import judge_of
from tests.browser import check_look
from tests.helpers import table
from tests.measures.crowds import GRADES, drawings, grades, numbers
from tests.service.running import post, served
from tests.service.test_dashboard import MARKUP, opened

KINDS = {
    "numbers": (cb.NumberConsensus(tolerance=4), *numbers(40, 9)[:2]),
    "boxes": (cb.MarkConsensus(), *drawings(24, 8, boxes=True)[:2]),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_fitted_model_retires_as_its_campaign_does(kind, here):
    blank, answers, _ = KINDS[kind]
    model = type(blank)(**blank.get_params()).fit(answers)
    expected = cb.retire(model, answers, 0.7, min_answers=2, max_answers=7)
    assert expected["answers_used"].between(2, 7).all() and expected["answers_used"].mean() < 6
    assert (expected["confidence"] > 0.7).tolist() == (expected["status"] == "retired").tolist()
    with cb.Campaign.create("c.db", model, 0.7, min_answers=2, max_answers=7) as campaign:
        turn = answers.groupby("task")["worker"].transform(lambda own: pd.factorize(own)[0])
        campaign.add(answers[turn < 3])
    with cb.Campaign("c.db") as campaign:
        assert campaign.add(answers).attrs["known"] == 3 * len(expected)
        assert_frame_equal(campaign.status(), expected)
        campaign.refit()
        assert type(campaign.model) is type(model) and len(campaign.next("someone")) == 0


@pytest.mark.parametrize("kind", KINDS)
def test_a_campaign_from_nothing_saves_answers_and_claims_no_error(kind):
    blank, answers, truth = KINDS[kind]
    found = cb.rehearse(answers, truth, model=blank, budget=5)
    assert found.result["answers_used"] <= 5 and found.labels["answers_used"].std() > 0.5
    placed = truth.drop(columns="label") if truth.ndim == 2 else truth  # whatever each object is called
    assert cb.rehearse(answers, placed, model=blank, budget=5).result["accuracy"] > 0.88
    assert np.isnan(found.summary.error.estimate) and "not measured yet" in str(found.summary)


@pytest.mark.parametrize("kind", KINDS)
def test_a_refit_keeps_the_doubt_that_gold_taught(kind, here):
    blank, answers, truth = KINDS[kind]
    if kind == "numbers":
        gold = (truth + np.resize([-7, 0, 7], len(truth)))[:20]
    else:  # with as many objects again that nobody saw
        gold = pd.concat([truth, truth.assign(x=truth["x"] + 5000)]).query("task < 20")
    pilot, later = answers.query("task < 20"), answers.query("task >= 20")
    blind, first = (type(blank)(**blank.get_params()).fit(pilot, known) for known in (None, gold))
    with cb.Campaign.create("c.db", first) as campaign:
        campaign.add(later)
        campaign.refit()
        blind, before, after = (one.predict_table(later)["confidence"].mean() for one in (blind, first, campaign.model))
    assert abs(after - before) < (blind - before) / 4 and before < blind - 0.15


def test_one_number_settles_nothing(here):
    with cb.Campaign.create("c.db", cb.NumberConsensus(tolerance=100), 0.9, audit=0, control=0) as campaign:
        campaign.add(KINDS["numbers"][1])
        for worker, status in ((0, "open"), (1, "retired")):
            campaign.add({"task": "new", "worker": worker, "label": 3})
            assert campaign.status().loc["new", "status"] == status
            assert campaign.status().loc["new", "confidence"] > 0.95


def test_the_commands(cli):
    Path("n.csv").write_text("task,worker,label\n1,a,4\n1,b,6\n1,c,lots\n1,d,?\n2,a,inf\n")
    assert "for counts" in cli("campaign init n.db --kind counts --abstain ?").stderr
    said = cli("campaign add n.db n.csv").stderr
    assert "added 3 answers" in said and "1: not a number" in said and "1: infinite" in said
    assert table(cli("campaign export n.db").stdout)["label"].tolist() == ["5.0"]
    _, drawn, truth = KINDS["boxes"]
    drawn.to_csv("m.csv", index=False)
    truth.query("task == 2").to_csv("t.csv", index=False)
    cli("campaign init m.db --kind boxes --max-answers 8")
    assert "added 192 answers" in cli("campaign add m.db m.csv --gold t.csv").stderr
    ruled = table(cli("campaign export m.db").stdout).query("by_expert")
    assert [one["x"] for one in json.loads(ruled["objects"].item())] == pytest.approx(
        sorted(truth.query("task == 2")["x"])
    )
    assert "Error of the retired labels" in cli("campaign summary m.db").stdout


@pytest.mark.parametrize(
    ("model", "good", "bad", "typed", "label"),
    [
        (cb.NumberConsensus(), 4.5, "lots", "7,3", 7.3),
        (cb.MarkConsensus(shape="points"), [{"x": 1, "y": 2}], [{"x": 1}], "1 2; 30, 40", 2),
    ],
)
def test_the_service_and_an_expert(browser, here, model, good, bad, typed, label):
    cb.Campaign.create("c.db", model, max_answers=2).close()
    with served("c.db") as client:
        assert "label" in post(client, "answers", [{"task": 1, "worker": "a", "label": bad}], 422)["detail"].replace(
            "marks", "label"
        )
        assert post(client, "answers", [{"task": 1, "worker": worker, "label": good} for worker in "ab"])["added"] == 2
        assert len(client.get("/dashboard/story", params={"task": 1}).json()["answers"]) == 2
        with opened(browser, client, "Experts") as page:
            page.locator("#case input").fill(typed)
            check_look(page, f"experts-{type(model).__name__}")
            page.keyboard.press("Enter")
            expect(page.locator("#case")).to_contain_text("No task needs an expert")
        assert client.engine.settle()["classes"] == [(str(label), 1)]
    with cb.Campaign("c.db") as campaign:
        assert campaign.status()["label"].tolist() == [label]


def test_reports(here):
    (marks, objects, _), (values, truth, _) = drawings(6), numbers(15)
    pages = [
        (cb.MarkConsensus(), marks, objects, ["taken for points", "F1 "]),
        (cb.NumberConsensus(), values, truth, ["taken for numbers", "intervals hold the truth"]),
        (cb.Consensus(order=GRADES), *grades(15)[:2], ["taken for grades", "Bias in grades", "Mean error"]),
    ]
    for model, answers, known, phrases in pages:
        cb.write_report(answers.replace({"worker": {3: MARKUP}}), "r.html", model=model, truth=known)
        page = Path("r.html").read_text()
        assert [phrase for phrase in phrases if phrase not in page] == []
        assert "&lt;img src=x" in page and "<img src=x" not in page


def test_an_object_under_another_label_is_wrong():
    judge = judge_of(cb.MarkConsensus().fit(drawings()[0]))
    seal, pup, either = (
        [{"x": 5, "y": 5, **label}, {"x": 500, "y": 5}] for label in ({"label": "seal"}, {"label": "pup"}, {})
    )
    assert judge.agreement(judge.spelled([seal, pup, either]), judge.spelled([seal] * 3)).tolist() == [1, 1 / 3, 1]
