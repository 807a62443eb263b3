import numpy as np
import pandas as pd
import pytest

import crowdbayes as cb
from crowdbayes.kinds.classes.consensus import one_offs
from crowdbayes.kinds.classes.estimator import scorer_of
from tests import shared
from tests.crowds import TWINS, data_set
from tests.helpers import frame, slow

SETS = pytest.mark.parametrize("names", [slow(shared.STANDARD), tuple(TWINS)], ids=["real", "simulated"])


@SETS
def test_accuracy_and_honesty(names):
    scores, votes = {}, []
    for name in names:
        answers, truth, _, abstain = data_set(name)
        probas = cb.Consensus(abstain=abstain).fit_predict_proba(answers)
        scores[name] = cb.evaluate(probas, truth).scores
        votes.append(cb.evaluate(cb.MajorityVote(abstain=abstain).fit_predict_proba(answers), truth).accuracy)
        if name in ("rte", "sp", "tweet_sentiment", "spam", "rare"):
            sure = probas[probas.max(axis=1) > 0.95]
            assert len(sure) >= 0.4 * len(probas)
            assert cb.evaluate(sure, truth).accuracy >= 0.95
    means = pd.DataFrame(scores).mean(axis=1)
    assert means["accuracy"] >= 0.860
    assert means["accuracy"] >= np.mean(votes) + (0.045 if names == shared.STANDARD else 0.025)
    assert means["calibration_error"] <= 0.06
    assert means["log_loss"] <= 0.42


def test_the_wider_sets_and_the_quizzes():
    def means(names):
        sets = map(data_set, names)
        return pd.DataFrame(
            cb.evaluate(cb.Consensus(abstain=x.abstain).fit_predict_proba(x.answers), x.truth).scores for x in sets
        ).mean()

    wider = means(shared.WIDER)
    assert wider["accuracy"] >= 0.703
    assert wider["calibration_error"] <= 0.08
    assert means(shared.QUIZZES)["accuracy"] >= 0.76


def test_a_few_experts_outweigh_a_wrong_majority():
    rng = np.random.default_rng(0)
    truth, decoy = rng.integers(5, size=40), rng.integers(1, 5, 40)
    guesses = truth[:, None] + np.where(rng.random((40, 55)) < 0.12, decoy[:, None], rng.integers(5, size=(40, 55)))
    labels = np.where(rng.random((40, 55)) < np.repeat([0.95, 0.03], [6, 49]), truth[:, None], guesses % 5)
    answers = frame([(task, worker, label) for (task, worker), label in np.ndenumerate(labels)])
    assert (cb.MajorityVote().fit_predict(answers) == truth).mean() < 0.75
    assert (cb.Consensus().fit_predict(answers) == truth).mean() >= 0.95


@SETS
@pytest.mark.filterwarnings("ignore:the gold never has", "ignore:ignored the gold")
def test_gold_improves_calibration_and_costs_no_accuracy(names):
    errors, gains = [], []
    for name in names:
        answers, truth, _, abstain = data_set(name)
        plain = cb.Consensus(abstain=abstain).fit_predict_proba(answers)
        for seed in range(3):
            gold = truth.sample(min(100, len(truth) // 2), random_state=seed)
            after = cb.evaluate(cb.Consensus(abstain=abstain).fit_predict_proba(answers, gold), truth.drop(gold.index))
            errors.append(after.calibration_error)
            gains.append(after.accuracy - cb.evaluate(plain, truth.drop(gold.index)).accuracy)
    assert np.mean(errors) <= 0.045
    assert np.mean(gains) >= -0.002


@pytest.mark.parametrize("name", [*map(slow, shared.STANDARD + shared.WIDER + shared.OTHERS), *TWINS])
def test_never_far_below_majority_vote(name):
    answers, truth, _, abstain = data_set(name)
    truth = truth[truth.index.isin(answers["task"][~answers["label"].isin(abstain)])]
    ours, votes = (model(abstain=abstain).fit_predict_proba(answers) for model in (cb.Consensus, cb.MajorityVote))
    assert cb.evaluate(ours, truth).accuracy >= cb.evaluate(votes, truth).accuracy - max(0.01, 1 / len(truth))


@pytest.mark.parametrize("real", [True, False], ids=["real", "simulated"])
def test_attributes_help_one_off_volunteers_and_useless_ones_cost_little(real):
    if real:
        answers, truth, workers, abstain = data_set("vocab_oneoff")
    else:
        answers, truth, workers = cb.simulate(3000, 12_000, skill={"novice": 0.55, "expert": 0.9})
        workers, abstain = workers[["group"]], None

    def accuracy(by, table):
        return cb.evaluate(cb.Consensus(by, abstain=abstain).fit_predict_proba(answers, workers=table), truth).accuracy

    shuffled, plain = workers.sample(frac=1, random_state=0).set_axis(workers.index), accuracy(None, None)
    assert accuracy(list(workers), workers) >= (0.865 if real else plain + 0.03)
    assert accuracy(list(workers), shuffled) == pytest.approx(plain, abs=0.003)


def test_confidence_keeps_rising_where_errors_are_independent():
    crowd = cb.simulate(1500, 60, answers_per_task=25, skill=0.72)
    model = cb.Consensus().fit(crowd.answers)
    levels = [
        cb.retire(model, crowd.answers, min_answers=n, max_answers=n)["confidence"].mean() for n in (1, 5, 12, 25)
    ]
    assert levels == sorted(levels)
    assert levels[-1] > 0.99


def test_workers_who_err_together_count_for_less():
    crowd = cb.simulate(3000, 60, answers_per_task=12, difficulty=1.5)
    ours, plain = cb.Consensus().fit(crowd.answers), cb.BCC().fit(crowd.answers)
    assert ours.dependence_ > 0.15
    errors = [cb.evaluate(model.probas_, crowd.truth).calibration_error for model in (ours, plain)]
    assert errors[0] < errors[1] / 2


def test_calibration_on_gold_holds_at_every_step():
    crowd = cb.simulate(5000, 60, 3, answers_per_task=12, difficulty=1.5)
    model = cb.Consensus().fit(crowd.answers, crowd.truth[:600])
    for n in (1, 2, 4, 8, 12):
        result = cb.retire(model, crowd.answers, min_answers=n, max_answers=n)[600:]
        assert result["confidence"].mean() == pytest.approx((result["label"] == crowd.truth[600:]).mean(), abs=0.035)


def test_a_newcomer_is_judged_as_their_group_and_a_veteran_by_their_record(crowd, fitted):
    spammer = crowd.workers.index[crowd.workers["spammer"]][0]
    workers = pd.DataFrame({"group": ["novice", "expert", "unheard of", "expert"]}, ["n", "e", "u", spammer])
    probas = fitted.predict_proba(frame([(f"by {name}", name, "c0") for name in workers.index]), workers=workers)
    novice, expert, unknown, veteran = probas["c0"][[f"by {name}" for name in workers.index]]
    assert veteran < novice < unknown < expert
    assert (probas.attrs["unseen_workers"], probas.attrs["unseen_group_workers"]) == (3, 1)


def test_a_numeric_attribute_has_a_smooth_effect_and_may_be_missing():
    crowd = cb.simulate(4000, 3000, skill_spread=1.2)
    workers = (100 * crowd.workers[["skill"]]).round(1).set_axis(["score"], axis=1)
    workers.iloc[::5] = np.nan
    model = cb.Consensus("score").fit(crowd.answers, workers=workers)
    newcomers = pd.DataFrame({"score": [45.05, 70.05, 95.05]}, list("abc"))
    low, middle, high = model.predict_proba(frame([(name, name, "c0") for name in "abc"]), workers=newcomers)["c0"]
    assert low + 0.1 < middle < high - 0.1
    plain = cb.Consensus().fit_predict_proba(crowd.answers)
    assert cb.evaluate(model.probas_, crowd.truth).accuracy > cb.evaluate(plain, crowd.truth).accuracy + 0.01


def test_a_number_that_cannot_be_read_is_reported(crowd):
    workers = pd.DataFrame({"income": [*(f"{n},5" for n in range(38)), "1,045", "lots"]})
    with pytest.warns(cb.CrowdWarning, match=r"\('1,045', 'lots'\); they count as missing"):
        cb.Consensus("income").fit(crowd.answers, workers=workers)


def test_abstentions_are_evidence_only_with_gold():
    crowd = cb.simulate(1000, 40)
    hidden = (crowd.truth[crowd.answers["task"]] == "c1").to_numpy() & (np.arange(5000) % 2 == 0)
    answers, shrugs = crowd.answers.assign(label=crowd.answers["label"].mask(hidden, "?")), frame("91? 92?")
    plain, taught = (cb.Consensus(abstain="?").fit(answers, gold) for gold in (None, crowd.truth[:150]))
    assert plain.predict_proba(shrugs)["c1"].item() == pytest.approx(0.5, abs=0.1)
    assert taught.predict_proba(shrugs)["c1"].item() > 0.85


def test_spammers_are_flagged_and_intervals_cover_the_real_skill():
    crowd = cb.simulate(3000, 100, 3, skill=0.8, skill_spread=0.4, spammers=0.2)
    records, real = cb.Consensus().fit(crowd.answers).workers_, crowd.workers
    assert records["spammer"][real["spammer"]].mean() >= 0.9
    assert records["spammer"][~real["spammer"]].mean() <= 0.02
    assert real["skill"].between(records["accuracy_low"], records["accuracy_high"])[~real["spammer"]].mean() >= 0.9


@pytest.mark.parametrize("settings", [{}, {"by": "group"}, {"order": ["c0", "c1", "c2"]}], ids=str)
def test_one_off_workers_who_share_a_row_are_judged_as_they_are_apart(monkeypatch, here, settings):
    answers, truth, workers = cb.simulate(1500, 40, 3, skill={"novice": 0.5, "expert": 0.85}, abstention=0.03)
    once = answers["worker"] >= 4
    guests = workers.loc[answers["worker"][once]].set_axis(100 + answers.index[once])
    answers, workers = (
        answers.assign(worker=answers["worker"].mask(once, 100 + answers.index.to_numpy())),
        pd.concat([workers, guests]),
    )
    answers["time"] = answers.index
    cb.Consensus(abstain="dont_know", **settings).fit(answers, truth[:40], workers=workers).save("shared.cb")
    for limit in ("FEW", "MANY"):
        monkeypatch.setattr(one_offs, limit, 10**6)
    shared, apart = (
        cb.load("shared.cb"),
        cb.Consensus(abstain="dont_know", **settings).fit(answers, truth[:40], workers=workers),
    )
    assert len(scorer_of(shared).table) < 20 < len(scorer_of(apart).table)
    assert np.abs(shared.probas_ - apart.probas_).to_numpy().mean() < 0.02
    assert cb.evaluate(shared.probas_, truth).log_loss < cb.evaluate(apart.probas_, truth).log_loss + 0.005
    assert shared.workers_["n_answers"].equals(apart.workers_["n_answers"])
    assert (shared.workers_["accuracy"] - apart.workers_["accuracy"]).abs().mean() < 0.05
    skill = workers["skill"][shared.workers_.index]
    covered = [
        skill.between(own["accuracy_low"], own["accuracy_high"]).mean() for own in (shared.workers_, apart.workers_)
    ]
    assert covered[0] > max(covered[1] - 0.02, 0.75)
    assert np.allclose(shared.predict_proba(answers)[40:], shared.probas_[40:])
    newcomers = answers[:300].assign(worker=-1 - answers.index[:300])
    found, wanted = (model.predict_proba(newcomers, workers=workers) for model in (shared, apart))
    assert cb.evaluate(found, truth).log_loss < cb.evaluate(wanted, truth).log_loss + 0.02


@pytest.mark.parametrize(
    ("n_classes", "skill", "by", "seed"),
    [(2, (0.5, 0.85), "group", 6), (2, (0.5, 0.85), "group", 7), (3, (0.55, 0.95), None, 0)],
)
def test_a_small_crowd_of_one_off_workers_is_no_worse_than_its_vote(n_classes, skill, by, seed):
    answers, truth, workers = cb.simulate(950, 40, n_classes, skill={"novice": skill[0], "expert": skill[1]}, seed=seed)
    answers = answers.groupby("task").head(2)
    guests, answers = workers.loc[answers["worker"]].set_axis(answers.index), answers.assign(worker=answers.index)
    model, vote = cb.Consensus(by=by).fit(answers, workers=guests), cb.MajorityVote().fit(answers)
    assert cb.evaluate(model.probas_, truth).accuracy > cb.evaluate(vote.probas_, truth).accuracy - 0.02


def test_one_off_workers_with_two_answers_a_task_keep_their_classes():
    answers, truth, workers = cb.simulate(15_000, 40, answers_per_task=2, skill={"novice": 0.5, "expert": 0.85}, seed=1)
    guests = workers.loc[answers["worker"]].set_axis(answers.index)
    model = cb.Consensus("group").fit(answers.assign(worker=answers.index), workers=guests)
    assert cb.evaluate(model.probas_, truth).accuracy > 0.72
