"""A campaign with machines' predictions, or with features for a network of its own."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import crowdbayes as cb
from tests import guides, shared, surveys
from tests.campaign.driver import accuracy_of, blank, drive, error_of

ANSWERS, TRUTH, _ = cb.simulate(500, 20, 3, answers_per_task=8, skill=0.75, seed=5)
MACHINE, FEATURES = guides.machine(TRUTH, 0.9), guides.features(TRUTH, 3)


@pytest.mark.parametrize("given", [{"machines": MACHINE}, {"features": FEATURES}], ids=list)
def test_the_same_budget_buys_better_labels(given):
    alone, helped = (cb.rehearse(ANSWERS, TRUTH, budget=1.5, **more) for more in ({}, given))
    assert helped.result["accuracy"] > alone.result["accuracy"] + 0.06
    assert helped.summary.n_answers <= 750 and helped.labels["answers_used"].min() == 1
    assert (helped.labels["answers_used"] == 1).mean() > 0.5


@pytest.mark.parametrize(
    "given", [{"machines": guides.machine(TRUTH, 1 / 3, soft=True)}, {"features": guides.features(TRUTH, 0)}], ids=list
)
def test_what_knows_nothing_retires_nothing(given):
    alone, misled = (cb.rehearse(ANSWERS, TRUTH, budget=2.5, min_answers=0, **more) for more in ({}, given))
    assert misled.result["accuracy"] > alone.result["accuracy"] - 0.03
    assert not len(misled.labels.query("answers_used == 0 and status == 'retired'"))


def test_tasks_retire_on_no_answer_where_that_is_allowed_and_the_checks_watch_them(here):
    """The machine is sure to be wrong on a fifth of the tasks, so only tasks that run on can show its error."""
    with cb.Campaign.create(
        "c.db", blank(3), budget=3, min_answers=0, max_answers=8, control=0.3, audit=0.15
    ) as campaign:
        campaign.add_tasks(machines=guides.machine(TRUTH, 0.8))
        campaign.add(ANSWERS[ANSWERS["task"].isin(campaign.status(details=True).query("control").index)])
        campaign.close_tasks()
        status, summary = campaign.status(details=True), campaign.summary()
        assert (status.query("status == 'retired'")["answers_used"] == 0).mean() > 0.6
        assert summary.basis == "none" and 0.12 < summary.disagreement.estimate < 0.3
        campaign.add_verdicts(TRUTH[audited := campaign.expert_queue().query("audit").index])
        summary = campaign.summary()
        assert (summary.basis, summary.n_checked) == ("experts", len(audited))
        assert summary.error.low < error_of(status, TRUTH) < summary.error.high
        table = campaign.totals()
    counts = TRUTH.value_counts()[table.index]
    assert table["n_gold"].tolist() == [len(audited)] * 3 and ((table["low"] < counts) & (counts < table["high"])).all()


def test_a_task_is_judged_by_a_network_that_has_not_seen_it(here):
    """With more features than tasks, a network that had would know every answer by heart."""
    noise, answers = guides.features(TRUTH[:150], 0, 400), ANSWERS.query("task < 150")
    confidence = []
    for name, features in (("a.db", None), ("b.db", noise)):
        with cb.Campaign.create(name, blank(3)) as campaign:
            campaign.add_tasks(features=features)
            campaign.add(answers.groupby("task").head(2))
            confidence.append(campaign.status()["confidence"])
    assert (confidence[0] - confidence[1]).abs().mean() < 0.03


def test_guides_may_come_late_and_again_and_outlast_a_restart(here):
    with cb.Campaign.create("c.db", blank(3), max_answers=8) as campaign:
        campaign.add(ANSWERS.query("task < 400").groupby("task").head(2))
        before = accuracy_of(campaign.status(), TRUTH)
        campaign.add_tasks(features=FEATURES[:400], machines=MACHINE[:400])
        status = campaign.status()
        assert accuracy_of(status, TRUTH) > before + 0.1
        events = len(campaign.events())
    with cb.Campaign("c.db") as campaign:
        campaign.add_tasks(features=FEATURES[:400].iloc[::-1, ::-1], machines=MACHINE[:400])
        assert_frame_equal(campaign.status(), status)
        assert len(campaign.events()) == events
        campaign.add_tasks(features=FEATURES[400:])
        assert accuracy_of(campaign.status()[400:], TRUTH) > 0.85
        assert campaign.summary().n_answers == 800


def test_before_it_has_learned_a_machine_counts_for_half_a_vote(here):
    with cb.Campaign.create("c.db", blank(3), 0.7, min_answers=0) as campaign:
        copies = pd.concat(MACHINE.assign(worker=name) for name in "abcde")
        assert campaign.add_tasks(machines=copies).empty
        assert campaign.status()["label"].tolist() == MACHINE["label"].tolist()
        assert campaign.status()["confidence"].max() < 0.6


def test_a_fixed_policy_retires_as_retire_does_and_a_refit_keeps_its_machines(here):
    model, later = cb.Consensus().fit(ANSWERS.query("task < 400"), machines=MACHINE[:400]), ANSWERS.query("task >= 400")
    with cb.Campaign.create("c.db", model, 0.9) as campaign:
        campaign.add_tasks(machines=MACHINE[400:])
        campaign.add(later)
        assert_frame_equal(campaign.status(), cb.retire(model, later, 0.9, machines=MACHINE[400:]))
        campaign.refit()
        before, after = (one.predict_proba(None, machines=MACHINE) for one in (model, campaign.model))
        assert (before - after).abs().max(axis=None) < 0.05
        with pytest.raises(cb.InputError, match="features need a campaign that runs itself"):
            campaign.add_tasks(features=FEATURES)


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (FEATURES.to_numpy(), "must be a DataFrame"),
        (FEATURES.drop(columns="x3"), "lack the column 'x3'"),
        (FEATURES.assign(x1=np.where(TRUTH.index == 9, np.nan, 1)), "task '9' hold NaN"),
        (FEATURES.assign(x1="tall"), "'tall', which is not a number"),
        (pd.concat([FEATURES, FEATURES]), "repeated task"),
    ],
)
def test_bad_features_change_nothing(features, message, here):
    with cb.Campaign.create("c.db", blank(3)) as campaign:
        campaign.add_tasks(features=FEATURES[:5])
        with pytest.raises(cb.InputError, match=message):
            campaign.add_tasks(machines=MACHINE, features=features)
        assert len(campaign.status()) == 5


def test_totals_use_the_audit_only_once_it_has_closed(here):
    with cb.Campaign.create("c.db", blank(3), audit=0.2, max_answers=8) as campaign:
        campaign.add(ANSWERS.groupby("task").head(4))
        campaign.add_verdicts(TRUTH[asked := campaign.expert_queue().query("audit").index])
        assert len(asked) > 20 and set(campaign.totals()["basis"]) == {"model"}
        drive(campaign, ANSWERS, "rounds", truth=TRUTH)
        assert set(campaign.totals(pd.Series(TRUTH.index % 2))["basis"]) == {"gold"}


def test_a_survey_campaign_gives_totals_and_takes_no_features(here):
    ticks, truth = surveys.survey(150, 5, 4)[:2]
    with cb.Campaign.create("c.db", cb.Survey()) as campaign:
        campaign.add(ticks)
        table = campaign.totals(true_labels=truth)
        assert table["estimate"].to_dict() == truth.explode().fillna(surveys.NOTHING).value_counts().to_dict()
        with pytest.raises(cb.InputError, match="takes no features"):
            campaign.add_tasks(features=pd.DataFrame({"size": [1.0]}))


@pytest.mark.slow
def test_labelme_from_a_cold_start():
    (answers, truth, *_), features = shared.data_set("labelme"), shared.features("labelme")[0]
    found = cb.rehearse(answers, truth, budget=0.3 * len(answers) / len(truth), features=features).result
    assert found["share"] <= 0.3 and found["accuracy"] > 0.786
