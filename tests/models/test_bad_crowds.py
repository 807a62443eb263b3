"""Simulated crowds that Consensus must survive, and the same abuse of real ones."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import crowdbayes as cb
from tests import shared
from tests.crowds import TWINS, data_set, drifting, garbled, joined, stopped, thinned
from tests.helpers import frame, slow

BASES = pytest.mark.parametrize("name", ["plain", "hard", "rare", "five", "rte"])


def outcome(answers, truth, **more):
    model = cb.Consensus(**more).fit(answers)
    return model, cb.evaluate(model.probas_, truth), model.probas_.max(axis=1).mean()


@cache
def base(name):
    answers, truth = (cb.simulate(1000, 30, seed=1) if name == "plain" else data_set(name))[:2]
    return answers, truth, *outcome(answers, truth)[1:]


def says(model, words):
    return any(words in diagnosis for diagnosis in model.diagnoses_)


@BASES
@pytest.mark.parametrize(
    ("kind", "n_accounts", "share"),
    [
        ("first", 20, 1),
        ("last", 200, 0.05),
        ("any", 60, 0.3),
        ("random", 100, 1),
        ("random", 300, 0.1),
        ("fond", 50, 0.3),
    ],
)
def test_constant_and_random_workers_cost_nothing(name, kind, n_accounts, share):
    answers, truth, scores, confidence = base(name)
    classes = np.sort(truth.unique())
    labels = {
        "first": lambda rng, tasks: classes[0],
        "last": lambda rng, tasks: classes[-1],
        "any": lambda rng, tasks: rng.choice(classes),
        "random": lambda rng, tasks: rng.choice(classes, len(tasks)),
        "fond": lambda rng, tasks: np.where(rng.random(len(tasks)) < 0.9, classes[0], rng.choice(classes, len(tasks))),
    }
    model, after, sure = outcome(joined(answers, "added", labels[kind], n_accounts, share), truth)
    assert after.accuracy >= scores.accuracy - 0.01
    assert sure >= confidence - 0.02
    assert model.workers_["spammer"].filter(like="added").mean() > 0.9
    assert says(model, "do not depend on the task")


def test_workers_whose_tasks_have_one_class_are_not_left_out():
    answers, truth, _ = cb.simulate(3000, 20, skill=0.85, skill_spread=0.3)
    batch = np.where(answers["task"] < 1500, "mixed", truth[answers["task"]])
    batch = np.where(answers["worker"] < 10, "mixed", batch)
    model, scores, _ = outcome(answers.assign(worker=answers["worker"].astype(str) + batch), truth)
    assert not says(model, "do not depend on the task")
    assert scores.accuracy > 0.92


@BASES
@pytest.mark.parametrize(("noise", "n_accounts", "share"), [(0, 10, 1), (0, 30, 0.25), (0.08, 10, 1)])
def test_copies_count_as_one_and_are_named(name, noise, n_accounts, share):
    answers, truth, *_ = base(name)
    source = garbled(truth, 0.35, np.random.default_rng(9))

    def copy(rng, tasks):
        return garbled(source, noise, rng)[tasks].to_numpy()

    _, once, confidence = outcome(joined(answers, "copy", copy, 1), truth)
    model, many, sure = outcome(joined(answers, "copy", copy, n_accounts, share), truth)
    assert many.accuracy >= once.accuracy - 0.015
    assert confidence - 0.08 < sure < confidence + 0.02
    groups = model.workers_["copy_group"].dropna()
    assert groups.filter(like="copy").value_counts().tolist() == [n_accounts]
    assert len(groups) <= n_accounts + 2
    assert says(model, f"{n_accounts} accounts in copy group")


def test_two_groups_of_copies_are_told_apart_and_a_refit_remembers_them(here):
    answers, truth, *_ = base("plain")
    for seed, name in enumerate("ab"):
        source = garbled(truth, 0.3, np.random.default_rng(seed))
        answers = joined(answers, name, lambda _, tasks, source=source: source[tasks].to_numpy(), 6)
    with cb.Campaign.create("c.db", cb.Consensus().fit(answers)) as campaign:
        campaign.add(frame([("new", f"a {number}", "c0") for number in range(6)]))
        campaign.refit()
        groups = campaign.model.workers_["copy_group"].dropna()
        assert campaign.status()["status"].tolist() == ["open"]
    assert pd.crosstab(groups.index.str[0], groups.to_numpy()).to_numpy().tolist() == [[6, 0], [0, 6]]


@BASES
def test_experts_are_no_copies(name):
    answers, truth, *_ = base(name)
    model, scores, _ = outcome(
        joined(answers, "expert", lambda rng, x: garbled(truth, 0.03, rng)[x].to_numpy(), 4), truth
    )
    assert model.workers_["copy_group"].isna().all()
    assert scores.accuracy > 0.96


@pytest.mark.parametrize("names", [slow(shared.STANDARD + shared.WIDER), tuple(TWINS)], ids=["real", "simulated"])
@pytest.mark.parametrize("most", [1, 2, 3])
@pytest.mark.filterwarnings("ignore:the truth has the class", "ignore:no answer has the abstain")
def test_few_answers_a_task_are_no_worse_than_the_vote(names, most):
    gains = []
    for answers, truth, _, abstain in map(data_set, names):
        few = thinned(answers, most)
        votes = cb.evaluate(cb.MajorityVote(abstain=abstain).fit_predict_proba(few), truth)
        gains.append(outcome(few, truth, abstain=abstain)[1].accuracy - votes.accuracy)
    assert np.mean(gains) >= -0.005
    assert most > 1 or min(gains) >= -0.03


def test_gold_tells_workers_apart_where_other_tasks_have_one_answer():
    answers, truth, workers = cb.simulate(2000, 10, answers_per_task=10, skill_spread=1.2)
    answers = pd.concat([answers.query("task < 60"), thinned(answers.query("task >= 60"), 1)])
    best, worst = workers["skill"].idxmax(), (workers["skill"] - 0.55).abs().idxmin()
    probas = cb.Consensus().fit(answers, truth[:60]).predict_proba(frame([(1, best, "c0"), (2, worst, "c0")]))
    assert probas["c0"][1] > probas["c0"][2] + 0.15


@pytest.mark.parametrize("names", [["sp"], slow(shared.STANDARD), list(TWINS)[:5]], ids=["sp", "real", "simulated"])
@pytest.mark.parametrize("rule", ["lead", "threshold"])
def test_a_stopping_rule_leaves_the_confidence_as_honest_as_a_fixed_design(names, rule):
    gaps = []
    for answers, truth, *_ in map(data_set, names):
        paid = stopped(answers := answers.drop_duplicates(["task", "worker"]))
        if rule == "threshold":
            used = cb.retire(cb.Consensus().fit(answers), answers)["answers_used"]
            paid = answers[answers.groupby("task").cumcount().to_numpy() < used[answers["task"]].to_numpy()]
        early, fixed = (
            outcome(part, truth)[1] for part in (paid, thinned(answers, len(paid) / paid["task"].nunique()))
        )
        gaps.append(early.calibration_error - fixed.calibration_error)
    assert np.mean(gaps) <= 0.02


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_class_that_some_workers_favour(seed):
    """A third of the workers see the rare class in the same unclear tasks."""
    rng = np.random.default_rng(seed)
    truth, unclear = rng.random(2000) < 0.15, rng.random(2000) < 0.25
    task, worker = np.arange(2000).repeat(7), rng.random((2000, 30)).argsort()[:, :7].ravel()
    chance = np.where(truth[task], 0.8, np.where(unclear[task], np.where(worker < 10, 0.85, 0.25), 0.08))
    answers = pd.DataFrame({"task": task, "worker": worker, "label": rng.random(len(task)) < chance})
    plain, votes, ours = (
        (model().fit_predict(answers) == truth).mean() for model in (cb.BCC, cb.MajorityVote, cb.Consensus)
    )
    assert ours >= votes - 0.01
    assert ours >= plain


def test_one_vote_for_a_very_rare_class_does_not_retire_its_task():
    rng, answers = np.random.default_rng(0), cb.simulate(5000, 300, answers_per_task=10).answers
    truth, doubtful = rng.random(5000) < 0.01, rng.random(5000) < 0.05
    answers["label"] = rng.random(50_000) < np.where(truth, 0.7, np.where(doubtful, 0.15, 0.002))[answers["task"]]
    model = cb.Consensus().fit(answers)
    first = cb.retire(model, answers, max_answers=1)
    said_yes = answers.drop_duplicates("task").set_index("task")["label"].sort_index()
    assert model.dependence_ > 0.1
    assert truth[said_yes].mean() < 0.6
    assert (first["status"][said_yes] != "retired").all()
    assert not model.workers_["spammer"].any()


@pytest.mark.parametrize(
    "skill",
    [
        lambda worker, over, _: np.where(worker < 12, np.where(over < 0.5, 0.95, 0.5), 0.7),
        lambda worker, over, _: np.where(worker < 12, np.where(over < 0.3 + worker / 30, 0.95, -1), 0.7),
        lambda worker, over, _: np.where(worker < 12, np.where(over < 0.5, 0.5, 0.95), 0.68),
    ],
    ids=["turn to guessing", "turn to one label", "learn"],
)
def test_skill_that_changes_is_followed(skill):
    answers, truth = drifting(skill)
    (model, scores, _), blind = outcome(answers, truth), outcome(answers.drop(columns="time"), truth)[1]
    assert scores.accuracy > blind.accuracy + 0.025
    assert scores.calibration_error < 0.03
    assert model.workers_.index[model.workers_["changed"]].tolist() == list(range(12))
    assert model.workers_["n_answers"].tolist() == answers.groupby("worker").size().tolist()
    assert says(model, "The skill of 12 workers changes")
    latest = model.predict_proba(frame([(1, 0, 0)]))[0].item()
    assert latest == pytest.approx(max(skill(0, 1, 0), 0.5), abs=0.08)


def test_a_crowd_that_learns_in_its_first_answers_is_followed():
    answers, truth = drifting(lambda _, __, n: np.where(n < 10, 0.5, 0.88), n_workers=500)
    early = answers.sort_values("time").groupby("worker").head(10).groupby("task").size().reindex(truth.index) >= 4
    timed, blind = (cb.Consensus().fit(part).probas_.max(axis=1) for part in (answers, answers.drop(columns="time")))
    assert timed[early].mean() < blind[early].mean() - 0.05


@pytest.mark.parametrize("n_workers", [30, 500])
def test_times_cost_nothing_where_skill_is_steady(n_workers):
    answers, _ = drifting(lambda worker, *_: 0.55 + 0.4 * worker / n_workers, n_workers)
    timed, blind = (cb.Consensus().fit(part) for part in (answers, answers.drop(columns="time")))
    assert_frame_equal(timed.probas_, blind.probas_)
    assert not timed.workers_["changed"].any()


def test_a_campaign_follows_an_account_that_turns_to_spam(here):
    answers, _ = drifting(lambda worker, over, _: np.where((worker == 0) & (over > 0.6), 0.5, 0.9))
    with cb.Campaign.create("c.db", cb.Consensus().fit(answers.query("task < 500"))) as campaign:
        campaign.add(answers.query("task >= 500"))
        campaign.refit()
        assert campaign.model.workers_.query("spammer and changed").index.tolist() == ["0"]


@pytest.mark.parametrize(
    ("crowd", "words"),
    [
        ({}, None),
        ({"answers_per_task": 1}, "too few answers to tell workers apart"),
        ({"skill": 0.54, "skill_spread": 0.1, "answers_per_task": 9}, "little more than chance"),
        ({"class_prior": [19, 1], "answers_per_task": 3}, "The model gives the class 'c1'"),
    ],
)
def test_each_diagnosis_reaches_the_summary_and_the_model_file(cli, here, crowd, words):
    cb.simulate(1000, 30, **crowd).answers.to_csv("answers.csv", index=False)
    summary = cli("aggregate answers.csv --save-model m").stderr
    if words is None:
        assert "note:" not in summary
    else:
        assert words in summary
        assert says(cb.load("m"), words)


def test_the_report_names_copies_and_keeps_their_ids_as_text(here):
    pytest.importorskip("matplotlib")
    answers, truth, *_ = base("plain")
    source = garbled(truth, 0.35, np.random.default_rng(9))
    cb.write_report(joined(answers, "<b>", lambda _, tasks: source[tasks].to_numpy(), 4), "r.html")
    page = (here / "r.html").read_text()
    assert "4 accounts in copy group 1 (&#39;&lt;b&gt; 0&#39;" in page
    assert '&lt;b&gt; 3</span> <span class="flag">copy group 1</span>' in page


@settings(max_examples=60)
@given(seed=st.integers(0, 10**6))
@pytest.mark.filterwarnings("ignore::crowdbayes.CrowdWarning")
def test_any_mix_of_odd_answers_gives_probabilities_and_records(seed):
    rng = np.random.default_rng(seed)
    n_tasks, n_workers, n_labels, n = (int(rng.choice(x)) for x in ([1, 5, 300], [1, 3, 40], [1, 2, 6], [4, 60, 3000]))
    task, worker = rng.integers(n_tasks, size=n), rng.integers(n_workers, size=n)
    habits = np.array([task, worker, task // 7, rng.integers(n_labels, size=n)]) % n_labels
    answers = pd.DataFrame(
        {"task": task, "worker": worker, "label": habits[rng.integers(4, size=n_workers)[worker], range(n)]}
    )
    answers = pd.concat([answers, frame([(0, "plain", 0), (0, "shy", "?")])]).assign(time=rng.integers(50, size=n + 2))
    gold = pd.Series(0, answers["task"].unique()[: rng.choice([1, 20, 300])]) if rng.random() < 0.4 else None
    merged = {1: 0} if rng.random() < 0.3 else None
    model = cb.Consensus(abstain="?", label_classes=merged, repeats=rng.choice(["first", "all"])).fit(answers, gold)
    assert np.allclose(model.probas_.sum(axis=1), 1)
    assert np.isfinite(model.workers_.drop(columns="copy_group").to_numpy(float)).all()
    assert np.isfinite(model.predict_proba(frame([(0, "new", 0)])).to_numpy()).all()
    assert 0 <= model.dependence_ <= 1
