import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import crowdbayes as cb
from crowdbayes.data.answers import coded
from crowdbayes.studies.replay import _pilot
from tests import shared
from tests.helpers import frame, random_answers
from tests.reference import stopping


def split(answers, seed=0):
    own = coded(answers)
    in_pilot = answers["task"].isin(own.tasks[_pilot(own, 0.3, None, seed)])
    return answers[in_pilot], answers[~in_pilot]


@pytest.mark.parametrize("model", [cb.BCC, cb.Consensus])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_recorded_order_matches_retire_and_the_literal_vote_rules(model, n_classes):
    rows, truth = random_answers(0, 120, 12, n_classes, n_classes + 1)
    table = cb.replay(frame(rows), pd.Series(truth), model=model(abstain=n_classes), order="recorded").table
    early = frame(rows)["task"].isin(frame(rows)["task"].unique()[:36])
    pilot, rest = frame(rows)[early], frame(rows)[~early]
    fitted, labels = model(abstain=n_classes).fit(pilot), rest.groupby("task")["label"].agg(list)
    for row in table.itertuples():
        if row.rule == "bayes":
            result = cb.retire(fitted, rest, row.setting)
            used, right = result["answers_used"], result["label"] == truth[result.index]
        else:
            used = labels.map(len).clip(upper=int(row.setting))
            used = used if row.rule == "fixed" else labels.apply(stopping.until_margin, args=(n_classes, row.setting))
            votes = {task: stopping.votes(labels[task][: used[task]], n_classes) for task in labels.index}
            right = pd.Series({task: stopping.credit(votes[task], truth[task]) for task in votes})
        assert (row.answers_used, row.accuracy) == pytest.approx((used.mean(), right.mean()), abs=1e-9)
        assert row.recall_1 == pytest.approx(right[truth[right.index] == 1].mean(), abs=1e-9)


def test_random_orders_are_uniform_and_do_not_depend_on_threads():
    crowd = cb.simulate(4000, 30, 3)
    one, two = (cb.replay(crowd.answers, crowd.truth, n_orders=200, n_jobs=n).table for n in (1, 2))
    assert_frame_equal(one, two, check_exact=True)
    rest = split(crowd.answers)[1]
    single = (rest["label"].to_numpy() == crowd.truth[rest["task"]].to_numpy()).mean()
    assert one.query("rule == 'fixed' and setting == 1")["accuracy"].item() == pytest.approx(single, abs=0.002)


def test_neither_truth_nor_the_replayed_answers_reach_the_fit(crowd):
    seen = []

    class Watched(cb.BCC):
        def fit(self, data, true_labels=None, **more):
            seen.append((set(data.tasks), true_labels))
            return super().fit(data, true_labels, **more)

    result = cb.replay(crowd.answers, crowd.truth, model=Watched(abstain="dont_know"))
    assert seen == [(set(split(crowd.answers)[0]["task"]), None)]
    assert (result.settings["n_pilot"], result.settings["n_replayed"]) == (120, 280)


def test_the_recorded_order_learns_nothing_from_the_future():
    answers, truth, _ = cb.simulate(400, 20, skill=0.9)
    answers = answers.assign(time=-answers["task"])  # the earliest tasks are the last rows
    seen = []

    class Watched(cb.BCC):
        def fit(self, data, true_labels=None, **more):
            seen.append((list(data.tasks), list(true_labels.index)))
            return super().fit(data, true_labels, **more)

    with pytest.warns(cb.CrowdWarning, match="only 12 of the 40 gold tasks"):
        cb.replay(answers, truth, model=Watched(), true_labels=truth[::10], order="recorded")
    assert seen == [(list(range(280, 400)), list(range(280, 400, 10)))]


def test_a_crowd_from_the_same_seed_gets_a_fair_pilot():
    crowd = cb.simulate(class_prior=[1, 1], seed=0)
    assert (crowd.truth[split(crowd.answers)[0]["task"]] == "c0").mean() == pytest.approx(0.5, abs=0.1)


def test_the_sentence_states_the_saving_and_what_it_measures():
    answers, truth, *_ = shared.data_set("rte")
    result = cb.replay(answers, truth)
    assert result.best["share"]["bayes"] < 0.4 < result.best["share"]["margin"]
    assert result.best["accuracy"].min() >= result.full_crowd["accuracy"] - 0.005 - 1e-9
    assert f"saves {1 - result.best['share']['bayes']:.0%}" in str(result)
    assert "agreement, not accuracy" in str(cb.replay(answers))


def test_it_warns_when_a_rare_class_pays():
    crowd = cb.simulate(4000, 40, class_prior=[19, 1], skill=0.8)
    with pytest.warns(cb.CrowdWarning, match="rare class 'c1'"):
        result = cb.replay(crowd.answers, crowd.truth)
    assert np.less(result.best.loc["bayes", "recall_c1"], result.full_crowd["recall_c1"])


@pytest.mark.parametrize("bad", [{"pilot": 1}, {"order": "sorted"}, {"n_orders": 0}, {"model": "bcc"}])
def test_bad_settings_are_named(crowd, bad):
    with pytest.raises(cb.InputError, match=next(iter(bad))):
        cb.replay(crowd.answers, **bad)
