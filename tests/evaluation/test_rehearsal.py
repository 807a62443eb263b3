import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import crowdbayes as cb
from crowdbayes.evaluation.platform import Platform
from tests import shared


@pytest.fixture(scope="module")
def world():
    """Tasks have from five to ten answers."""
    answers, truth, _ = cb.simulate(300, 20, 3, answers_per_task=10, skill=0.75, spammers=0.1, seed=3)
    return answers[answers.groupby("task").cumcount() < 5 + answers["task"] % 6], truth


@pytest.fixture(scope="module")
def rehearsal(world):
    return cb.rehearse(*world, budget=3)


@pytest.mark.parametrize("route", [False, True])
def test_every_answer_given_is_a_real_one_and_is_counted(world, monkeypatch, route):
    given, add = [], cb.Campaign.add
    monkeypatch.setattr(cb.Campaign, "add", lambda self, new: given.extend(new.to_numpy().tolist()) or add(self, new))
    result = cb.rehearse(*world, budget=3, route=route)
    given = [(task, int(worker), label) for task, worker, label in given]
    assert len(set(given)) == len(given) == result.summary.n_answers == result.labels["answers_used"].sum()
    assert set(given) < set(world[0].itertuples(index=False, name=None))
    assert result.result["share"] == len(given) / len(world[0])
    assert 2.8 < result.result["answers_used"] <= 3
    assert result.result["accuracy"] == pytest.approx((result.labels["label"] == world[1]).mean(), abs=0.005)
    assert (result.labels["status"] != "open").all()
    assert result.summary.warnings == []


def test_the_truth_only_scores_and_a_fit_is_not_used(world, rehearsal):
    answers, truth = world
    wrong = cb.rehearse(answers, truth.map({"c0": "c1", "c1": "c2", "c2": "c0"}), budget=3)
    alone = cb.rehearse(answers, budget=3, model=cb.Consensus().fit(answers, truth))
    assert_frame_equal(wrong.labels, rehearsal.labels)
    assert_frame_equal(alone.labels, rehearsal.labels)
    assert wrong.result["accuracy"] < 0.1 < 0.85 < rehearsal.result["accuracy"]
    assert alone.result["accuracy"] == (alone.labels["label"] == cb.Consensus().fit_predict(answers)).mean()
    assert ("agreement, not accuracy" in str(alone), "agreement" in str(rehearsal)) == (True, False)


def test_the_seed_decides_the_order(world, rehearsal):
    assert not cb.rehearse(*world, budget=3, seed=1).labels.equals(rehearsal.labels)


def test_the_plain_rules_are_a_literal_walk(world, rehearsal):
    answers, truth = world
    coded = cb.Answers(answers)._coded
    labels = np.split(coded.label[Platform(coded, 0).order], coded.indptr[1:-1])
    rules = rehearsal.table.query("rule != 'campaign'")
    for rule, setting, used, accuracy in rules[["rule", "setting", "answers_used", "accuracy"]].to_numpy():
        paid = credit = 0
        for own, actual in zip(labels, coded.labels.get_indexer(truth), strict=True):
            votes = np.zeros(3)
            for label in own:
                votes[label] += 1
                if (votes.sum() if rule == "fixed" else np.diff(np.sort(votes))[-1]) >= setting:
                    break
            paid += votes.sum()
            credit += (votes[actual] == votes.max()) / (votes == votes.max()).sum()
        assert (used, accuracy) == pytest.approx((paid / 300, credit / 300))
    assert set(rules["rule"]) == {"fixed", "margin"}
    assert rehearsal.full_crowd["accuracy"] == pytest.approx(
        cb.evaluate(cb.MajorityVote().fit(answers).probas_, truth).accuracy
    )


def test_gold_tasks_are_paid_for_and_not_scored(world):
    answers, truth = world
    result = cb.rehearse(answers, truth, budget=2, true_labels=truth[:150])
    assert result.labels["answers_used"][:150].sum() >= 150
    assert result.result["accuracy"] == pytest.approx((result.labels["label"] == truth)[150:].mean(), abs=0.01)
    with pytest.raises(cb.InputError, match="nothing can be scored"):
        cb.rehearse(answers, truth[:150], true_labels=truth[:150])


def test_it_is_drawn(rehearsal):
    pytest.importorskip("matplotlib")
    axes = cb.plot(rehearsal).axes[0]
    points = np.vstack([line.get_xydata() for line in axes.lines])
    assert np.isclose(points, rehearsal.result[["answers_used", "accuracy"]].to_numpy(float)).all(axis=1).any()


@pytest.mark.slow
def test_on_real_answers_a_third_matches_the_vote_of_all():
    """One order's accuracy has a standard deviation of about 0.008, so five are averaged."""
    results = [cb.rehearse(*shared.data_set("rte")[:2], budget=3.3, seed=seed) for seed in range(5)]
    assert max(own.result["share"] for own in results) <= 0.33
    assert np.mean([own.result["accuracy"] for own in results]) > results[0].full_crowd["accuracy"] - 0.005
