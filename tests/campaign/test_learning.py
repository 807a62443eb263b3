"""A campaign that runs itself, on simulated crowds."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import crowdbayes as cb
from crowdbayes.campaign import learner
from crowdbayes.kinds.classes import judge
from tests.campaign.driver import accuracy_of, blank, drive, error_of
from tests.helpers import UNSUPERVISED, frame


@pytest.fixture(scope="module")
def world():
    return cb.simulate(900, 40, answers_per_task=10, skill=0.78, spammers=0.1, difficulty=0.7, seed=4)


@pytest.fixture(scope="module")
def finished(world, tmp_path_factory):
    with cb.Campaign.create(tmp_path_factory.mktemp("c") / "c.db", blank(), max_answers=10) as campaign:
        drive(campaign, world.answers)
        campaign.refit()
        yield campaign


def vote(answers, truth, n):
    return cb.evaluate(cb.MajorityVote().fit(answers.groupby("task").head(n)).probas_, truth).accuracy


def test_from_nothing_it_beats_a_fixed_count_and_seldom_reopens(world, finished):
    status = finished.status(details=True)
    assert (status["status"] != "open").all()
    assert status["n_answers"].mean() < 6
    assert accuracy_of(status, world.truth) > vote(world.answers, world.truth, 7)
    assert (finished.events()["status"] == "open").sum() == finished.summary().n_reopened <= 36


def test_the_labels_are_the_latest_models(finished):
    status, expected = finished.status(), finished.model.predict_proba(finished.answers())
    assert status["label"].tolist() == expected.idxmax(axis=1).tolist()
    assert status["confidence"].to_numpy() == pytest.approx(expected.max(axis=1).to_numpy())
    assert finished.model.workers_["n_answers"].sum() == len(finished.answers())


def test_the_events_lead_to_the_status(finished):
    events, status = finished.events(), finished.status()
    assert list(events.index) == list(range(1, len(events) + 1))
    assert_frame_equal(events.groupby("task").last()[["label", "status"]], status[["label", "status"]])
    assert events["former_status"].tolist() == events.groupby("task")["status"].shift(fill_value="open").tolist()
    assert len(events.query("status == former_status and cause == 'refit'")) > 0  # relabelled
    assert_frame_equal(finished.events(100, limit=7), events.loc[101:107])
    assert finished.events(len(events)).empty


def test_control_tasks_run_to_the_end_and_the_queue_starts_with_the_least_sure(finished):
    status, queue = finished.status(details=True), finished.expert_queue()
    assert set(status.query("control")["n_answers"]) == {10}
    assert 8 <= status["control"].sum() <= 32
    assert set(queue.index) == set(status.query("status == 'needs_expert'").index)
    assert queue["audit"].tolist()[:6] == [False, True] * 3
    doubtful = queue.query("not audit")
    assert doubtful["confidence"].head(5).mean() < doubtful["confidence"].tail(5).mean() < 0.76


@pytest.mark.parametrize("order", ["random", "rounds", "by task", "unannounced"])
@pytest.mark.parametrize("budget", [1.5, 3.5])
def test_a_budget_is_spent_well_and_never_overspent(world, here, order, budget):
    def watch():
        status = campaign.status(details=True)
        assert status["n_answers"].sum() + (status["status"] == "open").sum() <= budget * len(status)

    with cb.Campaign.create("c.db", blank(), budget=budget, max_answers=10) as campaign:
        status = drive(campaign, world.answers, order, watch=watch)
    assert status["n_answers"].min() >= 1
    assert status["n_answers"].mean() > 0.93 * budget
    assert accuracy_of(status, world.truth) > vote(world.answers, world.truth, int(budget)) + 0.02


def test_a_budget_keeps_min_answers_in_reserve(world, here):
    with cb.Campaign.create("c.db", blank(), budget=2.2, min_answers=2, max_answers=10) as campaign:
        sizes = drive(campaign, world.answers, "by task")["n_answers"]
    assert (sizes.min(), sizes.sum() <= 2.2 * 900, sizes.max() > 2) == (2, True, True)


def test_a_budget_under_one_leaves_tasks_to_the_experts(world, here):
    with cb.Campaign.create("c.db", blank(), budget=0.5) as campaign:
        status = drive(campaign, world.answers)
    assert 400 < status["n_answers"].sum() <= 450
    assert set(status.query("n_answers == 0")["status"]) == {"needs_expert"}


def test_answers_that_were_not_asked_for_are_charged_and_reported(world, here):
    with cb.Campaign.create("c.db", blank(), budget=3) as campaign:
        campaign.add(world.answers.query("task < 100"))
        assert (campaign.status()["status"] != "open").all()
        with pytest.warns(cb.CrowdWarning, match="overspent by 700 answers"):
            campaign.summary()


def test_a_rare_class_is_not_sacrificed(here):
    answers, truth, _ = cb.simulate(3000, 60, answers_per_task=9, skill=0.85, class_prior=[19, 1], difficulty=0.5)
    with cb.Campaign.create("c.db", blank(), max_answers=9) as campaign:
        status = drive(campaign, answers, size=300)
    ours, theirs = status["label"], cb.Consensus().fit(answers).labels_
    assert (ours[truth == "c1"] == "c1").mean() > (theirs[truth == "c1"] == "c1").mean() - 0.07
    assert status["n_answers"].mean() < 4.5


def test_a_task_that_splits_the_crowd_goes_early_to_the_experts(world, here):
    with cb.Campaign.create("c.db", blank(), max_answers=40, control=0) as campaign:
        campaign.add(cb.simulate(900, 40, answers_per_task=10, skill=0.8, difficulty=2).answers)
        for n in range(40):
            campaign.add({"task": 5000, "worker": f"new {n}", "label": f"c{n % 2}"})
            if n % 2 and campaign.status().loc[5000, "status"] != "open":
                break
        assert (campaign.status().loc[5000, "status"], n < 14) == ("needs_expert", True)


def test_it_is_careful_while_it_knows_little(finished, here):
    agreeing = frame([("new", f"stranger {n}", "c0") for n in range(4)])
    with cb.Campaign.create("c.db", blank(), max_answers=10, control=0, audit=0) as campaign:
        assert campaign.add(agreeing).empty
    with cb.Campaign.create("d.db", finished.model, error=0.1, max_answers=10, control=0, audit=0) as campaign:
        campaign.refit()
        assert list(campaign.add(agreeing).index) == ["new"]


@pytest.mark.slow
def test_all_refits_together_cost_a_multiple_of_the_last(world, here, monkeypatch):
    sizes, fit = [], judge.fitted_with
    monkeypatch.setattr(judge, "fitted_with", lambda *given, **more: sizes.append(len(given[2])) or fit(*given, **more))
    with cb.Campaign.create("c.db", blank(), budget=4, max_answers=10) as campaign:
        drive(campaign, world.answers, size=20)
    assert len(sizes) > 10
    assert sum(sizes) < 12 * sizes[-1]


def test_gold_is_shown_to_workers_and_teaches_which_way_is_right(here):
    answers, truth, _ = cb.simulate(400, 12, answers_per_task=7, skill=0.2, skill_spread=0.2)
    with cb.Campaign.create("c.db", blank(kind=cb.DemographicBayes), true_labels=truth[:40], max_answers=7) as campaign:
        status = drive(campaign, answers)
    assert status["label"][:40].tolist() == truth[:40].tolist()
    assert (status["n_answers"][:40] == 5).all()
    assert accuracy_of(status[40:], truth) > 0.8


@pytest.mark.parametrize("kind", UNSUPERVISED)
def test_every_model_can_learn_with_integer_classes_and_abstentions(kind, here):
    answers, truth, _ = cb.simulate(250, 20, 3, answers_per_task=8, skill=0.8, abstention=0.1)
    numbers = {"c0": 0, "c1": 1, "c2": 2, "dont_know": -1}
    with cb.Campaign.create("c.db", kind(classes=[2, 1, 0], abstain=[-1]), budget=4) as campaign:
        status = drive(campaign, answers.assign(label=answers["label"].map(numbers)))
    fixed = kind(abstain="dont_know").fit_predict(answers.groupby("task").head(4))
    slack = 0.05 if kind is cb.DawidSkene else 0  # it has no prior, so it overfits short records
    assert accuracy_of(status, truth.map(numbers)) > (fixed == truth).mean() - slack


def test_a_threshold_can_be_learned_toward(world, here):
    with cb.Campaign.create("c.db", blank(), 0.9, max_answers=10, audit=0) as campaign:
        status = drive(campaign, world.answers)
        assert campaign.events().query("status == 'retired' and former_status == 'open'")["confidence"].min() > 0.9
    assert error_of(status, world.truth) < 0.1


def test_attributes_and_priors_count(crowd, here):
    with cb.Campaign.create("c.db", blank(3, by="group", abstain="dont_know"), min_answers=0, audit=0) as campaign:
        campaign.add(crowd.answers, workers=crowd.workers)
        new = pd.DataFrame({"group": ["novice", "expert"]}, ["n", "e"])
        campaign.add(frame([(1000, "n", "c0"), (1001, "e", "c0")]), workers=new)
        confidence = campaign.status()["confidence"]
        assert confidence[1001] > confidence[1000] + 0.1
        prior = pd.DataFrame([[0.9999, 0.0001, 0]], [1002], ["c0", "c1", "c2"])
        assert list(campaign.add_tasks(task_prior=prior).index) == [1002]


def test_closed_tasks_are_decided_and_never_reopen(world, here):
    with cb.Campaign.create("c.db", blank()) as campaign:
        campaign.add(world.answers[:1500])
        before = campaign.status().query("status == 'open'").index
        retired = campaign.close_tasks()
        assert len(before) > len(retired) > 100
        campaign.add(world.answers[1500:4000])
        assert (campaign.status().loc[before, "status"] != "open").all()


def test_an_answer_stays_if_learning_from_it_fails(world, here, monkeypatch):
    def fail(*_):
        raise cb.InputError("no memory")

    with cb.Campaign.create("c.db", blank()) as campaign:
        monkeypatch.setattr(learner, "review", fail)
        with pytest.warns(cb.CrowdWarning, match="that is stored, but"):
            campaign.add(world.answers[:500])
        assert (len(campaign.answers()), hasattr(campaign.model, "labels_")) == (500, False)
        monkeypatch.undo()
        campaign.refit()
        assert campaign.model.workers_["n_answers"].sum() == 500


def test_opening_it_anew_for_each_call_changes_nothing(world, here):
    with cb.Campaign.create("a.db", blank(), budget=3) as kept:
        cb.Campaign.create("b.db", blank(), budget=3).close()
        for rows in np.array_split(np.arange(2000), 8):
            with cb.Campaign("b.db") as opened:
                assert_frame_equal(kept.add(world.answers.iloc[rows]), opened.add(world.answers.iloc[rows]))
                assert_frame_equal(kept.status(details=True), opened.status(details=True))


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (cb.Consensus(), {}, "must name two or more classes"),
        (blank(), {"budget": 3, "error": 0.1}, "give one of"),
        (blank(), {"budget": 0}, "budget must be a number"),
        (blank(), {"error": 5}, "error must be a number"),
        (blank(), {"budget": 2, "min_answers": 3}, "cannot pay for min_answers"),
        (blank(), {"true_labels": {1: "c7"}}, "the gold names 'c7'"),
        (blank(), {"control": 2}, "control must be"),
        (blank(kind=cb.DemographicBayes), {}, "gold of every class"),
    ],
)
def test_bad_settings_leave_no_file(here, model, settings, message):
    with pytest.raises(cb.InputError, match=message):
        cb.Campaign.create("c.db", model, **settings)
    assert not list(here.iterdir())
