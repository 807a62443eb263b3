"""Among many classes, workers share matrices. That must cost little memory, and change little else."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import crowdbayes as cb
from crowdbayes.data.answers import coded
from crowdbayes.kinds.classes import problem
from crowdbayes.kinds.classes.consensus import tiers
from crowdbayes.kinds.classes.estimator import fit_of, refitted
from tests import guides, many
from tests.crowds import garbled, joined

ANSWERS, TRUTH, WORKERS = many.crowd()
CLASSES = list(range(100))


def shared(answers=ANSWERS, gold=None, by=None, **given):
    model = cb.Consensus(by, classes=CLASSES).fit(answers, gold, **given)
    assert len(fit_of(model).scorer.table) < answers["worker"].nunique() / 5
    return model


def accuracy(model):
    return (model.labels_[TRUTH.index] == TRUTH).mean()


@pytest.fixture(scope="module")
def model():
    return shared()


def test_the_result_is_nearly_that_of_a_matrix_for_each(model, monkeypatch):
    monkeypatch.setattr(tiers, "FEWEST", np.inf)
    full = cb.Consensus(classes=CLASSES).fit(ANSWERS)
    assert not fit_of(full).shares_counts
    assert accuracy(model) > max(accuracy(full) - 0.005, accuracy(cb.MajorityVote().fit(ANSWERS)) + 0.03)
    assert (model.confidence_ - full.confidence_).abs().mean() < 0.03
    assert model.dependence_ == pytest.approx(full.dependence_, abs=0.03)
    assert model.workers_["n_answers"].equals(full.workers_["n_answers"])
    for name in ("accuracy", "accuracy_low", "accuracy_high"):
        assert (model.workers_[name] - full.workers_[name]).abs().mean() < 0.04
    assert np.abs(model.errors_ - full.errors_).to_numpy().sum() / full.errors_.to_numpy().sum() < 0.15


@pytest.mark.parametrize("kind", [cb.Consensus, cb.MajorityVote])
def test_memory_stays_far_under_one_matrix_for_each(kind):
    answers = many.crowd(2000, 3000, 150)[0]
    tracemalloc.start()
    records = kind().fit(answers).workers_
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(records) * 150**2 / 4


def test_a_vote_describes_each_worker_as_with_few_labels(monkeypatch):
    answers = ANSWERS.assign(label=ANSWERS["label"].mask(ANSWERS.index % 9 == 0, -1))
    found = cb.MajorityVote(abstain=-1).fit(answers)
    monkeypatch.setattr(problem, "MANY_LABELS", ())
    expected = cb.MajorityVote(abstain=-1).fit(answers)
    assert fit_of(found).shares_counts > fit_of(expected).shares_counts
    assert_frame_equal(found.workers_, expected.workers_)


def test_guessers_and_copies_are_still_found(model):
    source = garbled(TRUTH, 0.5, np.random.default_rng(1))
    answers = joined(ANSWERS, "copy", lambda _, tasks: source[tasks].to_numpy(), 10, 0.3)
    answers = joined(answers, "bot", lambda rng, tasks: rng.integers(100, size=len(tasks)), 40, 0.04)
    found = shared(answers)
    assert accuracy(found) > accuracy(model) - 0.01
    assert found.workers_.filter(like="copy", axis=0)["copy_group"].notna().sum() == 10
    assert found.workers_.filter(like="bot", axis=0)["spammer"].all()


def test_workers_with_one_answer_keep_their_counts():
    answers = ANSWERS.assign(worker=ANSWERS["worker"].mask(ANSWERS.index % 2 == 0, 1000 + ANSWERS.index.to_numpy()))
    found = shared(answers)
    assert found.workers_["n_answers"].to_dict() == answers["worker"].value_counts().to_dict()
    assert found.predict(answers).equals(found.labels_)


def test_a_worker_who_changes_is_judged_by_their_latest_stretch():
    tasks = np.arange(160)
    tired = pd.DataFrame({"task": tasks, "worker": -1, "label": (TRUTH[tasks] + 7 * (tasks >= 80)) % 100})
    answers = pd.concat([ANSWERS, tired], ignore_index=True)
    record = shared(answers.assign(time=answers.index)).workers_.loc[-1]
    assert (record["n_answers"], record["changed"], record["accuracy"] < 0.3) == (160, True, True)


def test_attributes_set_a_newcomers_start():
    found = shared(by="trained", workers=WORKERS[["trained"]])
    new = pd.DataFrame({"task": [0, 1], "worker": [-1, -2], "label": 5})
    probas = found.predict_proba(new, workers=pd.DataFrame({"worker": [-1, -2], "trained": [True, False]}))
    assert probas.loc[0, 5] > probas.loc[1, 5] + 0.05


def test_gold_calibrates_and_machines_help(model):
    found = shared(gold=TRUTH[:150])
    assert found.confidence_[150:].mean() == pytest.approx((found.labels_ == TRUTH)[150:].mean(), abs=0.04)
    assert accuracy(shared(machines=guides.machine(TRUTH, 0.8))) > accuracy(model) + 0.03


def test_gold_is_only_expected_to_have_the_common_classes():
    unsure = ANSWERS.assign(label=ANSWERS["label"].mask(ANSWERS.index % 5 == 0, -1))
    with pytest.warns(cb.CrowdWarning, match="never has the class '-1'; "):
        cb.MajorityVote().fit(unsure, true_labels=TRUTH[:100])


def test_the_command_counts_every_worker_and_names_the_commonest_classes(cli):
    ANSWERS.assign(label=99 - ANSWERS["label"]).to_csv("a.csv", index=False)
    said = cli("aggregate a.csv -o labels.csv").stderr
    assert f"by {ANSWERS['worker'].nunique()} workers" in said and "'99' " in said


def test_it_is_saved_reported_and_continued(model, here):
    model.save("m.cbm")
    loaded = cb.load("m.cbm")
    assert_frame_equal(loaded.workers_, model.workers_)
    assert_frame_equal(loaded.predict_proba(ANSWERS), model.probas_)
    cb.write_report(ANSWERS, "r.html", model=loaded, workers=WORKERS[["trained"]])
    with cb.Campaign.create("c.db", loaded) as campaign:
        campaign.add(ANSWERS[:600].assign(task=ANSWERS["task"] + 10_000))
        campaign.refit()
        assert campaign.model.workers_["n_answers"].sum() == len(ANSWERS) + 600
        assert fit_of(campaign.model).shares_counts


@pytest.mark.parametrize("kind", [cb.Consensus, cb.MajorityVote])
@pytest.mark.parametrize("pilot", [12, 1000], ids=["with a matrix for each", "with shared ones"])
def test_a_fit_that_continues_another_is_nearly_the_fit_of_all(kind, pilot):
    first = kind(classes=CLASSES).fit(ANSWERS[ANSWERS["task"] < pilot])
    later = ANSWERS[ANSWERS["task"] >= pilot - 5].astype({"task": str, "worker": str})
    found, whole = refitted(first, coded(later, "first", 1), pd.Series(dtype=object), None), kind().fit(ANSWERS)
    assert fit_of(found).counts.sum() == pytest.approx(len(ANSWERS)) and len(fit_of(found).counts) < 100
    ours, theirs = found.workers_.rename(int).sort_index(), whole.workers_
    assert ours["n_answers"].tolist() == theirs["n_answers"].tolist()
    assert (ours["accuracy"] - theirs["accuracy"]).abs().mean() < 0.03
    labels = found.labels_.rename(int)
    assert (labels == TRUTH[labels.index]).mean() > (whole.labels_ == TRUTH)[labels.index].mean() - 0.01
