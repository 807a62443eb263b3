"""Where counting does well, the models must too."""

import numpy as np
import pandas as pd
import pytest

import crowdbayes as cb
from tests import shared, surveys
from tests.crowds import garbled
from tests.helpers import frame, slow
from tests.measures import crowds
from tests.thinning import runs, thinned, weak_machine


def miscounted(counts, truth):
    return (counts.reindex(truth.unique(), fill_value=0) - truth.value_counts()).abs().sum() / 2 / len(truth)


def accuracy(model, truth):
    return cb.evaluate(model.probas_, truth).accuracy


@pytest.mark.parametrize("right", [0.97, 0.95])
@pytest.mark.parametrize("model", [cb.Consensus, lambda: cb.Survey(nothing="blank")], ids=["classes", "survey"])
def test_a_run_of_frames_is_not_taken_for_a_bias(model, right):
    answers, truth = runs(right=right)
    fitted, votes = model().fit(answers), cb.MajorityVote().fit_predict(answers)
    assert miscounted(fitted.totals()["estimate"], truth) < miscounted(votes.value_counts(), truth) + 0.03
    assert fitted.confidence_.mean() > 0.8 and fitted.table_["confidence"].min() > 0.05


def test_runs_are_measured_and_a_bias_is_not_taken_for_them():
    answers, truth = runs(right=0.8, length=2)
    model = cb.Consensus().fit(answers)
    assert model._fit.details["runs"] == pytest.approx(0.33, abs=0.1)
    assert accuracy(model, truth) > accuracy(cb.MajorityVote().fit(answers), truth)
    answers, _, _ = cb.simulate(1500, 30, 3, answers_per_task=3, seed=0)
    biased = (answers["worker"] < 15) & (np.arange(len(answers)) % 2 == 0)
    assert cb.Consensus().fit(answers.assign(label=answers["label"].mask(biased, "c0")))._fit.details["runs"] == 0


def test_workers_who_meet_one_class_are_judged_by_skill_alone():
    gains = []
    for seed in range(4):
        answers, truth, _ = cb.simulate(1000, 80, 3, answers_per_task=20, skill=0.75, spammers=0.2, seed=seed)
        answers = thinned(answers, 2, truth, seed)
        gains.append(accuracy(cb.Consensus().fit(answers), truth) - accuracy(cb.MajorityVote().fit(answers), truth))
    assert min(gains) > 0 and np.mean(gains) > 0.05


def test_guessers_are_still_found_among_runs():
    answers, truth = runs(right=0.85, length=3)
    noise = [garbled(truth, 5 / 6, np.random.default_rng(seed)) for seed in range(4)]
    guesses = [pd.DataFrame({"task": truth.index, "worker": -1 - k, "label": own}) for k, own in enumerate(noise)]
    model = cb.Consensus().fit(pd.concat([answers, *guesses]))
    assert list(model.workers_.query("spammer").index) == [-4, -3, -2, -1]


def bloc(truth, names, own_error, source_error, seed):
    rng = np.random.default_rng(seed)
    source = garbled(truth, source_error, rng)
    parts = [
        pd.DataFrame({"task": truth.index, "worker": name, "label": garbled(source, own_error, rng)}) for name in names
    ]
    return pd.concat(parts)


def test_workers_who_answer_everything_and_err_together_are_one_voice():
    answers, truth, _ = cb.simulate(1000, 30, 4, answers_per_task=3, skill=0.75, seed=1)
    answers = answers.astype({"worker": str})
    model = cb.Consensus().fit(pd.concat([answers, bloc(truth, "abcdef", 0.4, 0.45, 0)]))
    assert list(model.workers_["copy_group"].dropna().index) == list("abcdef")
    assert accuracy(model, truth) > accuracy(cb.Consensus().fit(answers), truth) - 0.01


@pytest.mark.parametrize(("experts", "machines"), [("abc", "uvwxyz"), ("abcde", "xyz")])
def test_neither_of_two_camps_overrules_the_other_where_that_is_unanimous(experts, machines):
    truth = pd.Series(np.random.default_rng(0).integers(5, size=1000))
    people = bloc(truth, experts, 0.2, 0.05, 1)
    model, given = cb.Consensus().fit(pd.concat([people, bloc(truth, machines, 0.3, 0.6, 2)])), people.groupby("task")
    unanimous = given["label"].first()[given["label"].nunique() == 1]
    assert (model.labels_[unanimous.index] != unanimous)[~model.ties_].mean() < 0.02
    assert any("camps" in diagnosis for diagnosis in model.diagnoses_)


def test_real_experts_are_not_overruled_by_language_models():
    people = cb.read_answers(shared.path("data", "judges_summeval", "answers.csv"))
    given = people.groupby("task")["label"]
    unanimous = given.first()[given.nunique() == 1]
    labels = cb.Consensus().fit_predict(pd.concat([people, shared.machines("judges_summeval")]))
    assert (labels[unanimous.index] != unanimous).mean() < 0.06


@pytest.mark.parametrize("order", [None, [1, 2, 3, 4, 5]])
def test_the_majority_of_three_real_raters_stands(order):
    answers = cb.read_answers(shared.path("data", "judges_summeval", "answers.csv"))
    answers = answers[answers["task"].isin(answers["task"].unique()[:400])]
    table, votes = cb.Consensus(order=order).fit(answers).table_, pd.crosstab(answers["task"], answers["label"])
    table = table.loc[votes.index]
    backing = votes.to_numpy()[np.arange(400), votes.columns.get_indexer(table["label"])]
    assert (backing == votes.max(axis=1)).all()
    assert order or table["tie"].equals((votes.max(axis=1) == 1).rename("tie"))


def test_a_tied_vote_is_marked_unless_the_workers_settle_it(tmp_path):
    answers, truth, _ = cb.simulate(600, 3, 4, answers_per_task=3, skill=0.7, skill_spread=0, class_prior=[5, 3, 2, 1])
    model, split = cb.Consensus().fit(answers), answers.groupby("task")["label"].nunique() == 3
    model.save(tmp_path / "m")
    assert split.sum() > 50
    for table in (model.table_, model.predict_table(answers), cb.load(tmp_path / "m").table_):
        assert list(table["tie"]) == list(split)
    pair = frame([(task, *own) for task in truth.index for own in (("expert", truth[task]), ("spammer", "c3"))])
    assert not cb.Consensus().fit(pair, truth[:200]).ties_.any()


def test_a_weak_machine_does_not_overrule_lone_votes():
    answers, truth, _ = cb.simulate(3000, 40, answers_per_task=1, skill=0.88, seed=2)
    alone = accuracy(cb.MajorityVote().fit(answers), truth)
    for seed in range(3):
        assert (
            accuracy(cb.Consensus().fit(answers, machines=weak_machine(truth, ["c0", "c1"], seed)), truth)
            > alone - 0.005
        )


def test_timid_workers_who_agree_cost_a_number_little():
    """Weighing by agreement alone would err a fifth more than the median."""
    answers, truth, _ = crowds.numbers(each=8, wild=0)
    rng, daring = np.random.default_rng(0), np.linspace(0.2, 1.2, 12)
    label = 10 + daring[answers["worker"]] * (answers["task"].map(truth) - 10 + rng.normal(0, 13, len(answers)))
    labels = cb.NumberConsensus().fit_predict(answers.assign(label=label))
    off = lambda own: (own - truth).abs().mean()  # noqa: E731
    assert off(labels) < 1.1 * off(label.groupby(answers["task"]).median())


@slow
@pytest.mark.parametrize(
    "name", ["sp", "zencrowd_all", "web", "med_cause", "leaves16", "eastpolitics", "ms", "tweet_sentiment"]
)
@pytest.mark.parametrize("length", [1, 2, 3])
def test_real_crowds_sorted_by_class(name, length):
    answers, truth, _, _ = shared.data_set(name)
    answers = thinned(answers, length, truth)
    assert accuracy(cb.Consensus().fit(answers), truth) > accuracy(cb.MajorityVote().fit(answers), truth) - 0.01


@slow
@pytest.mark.parametrize("name", ["zencrowd_all", "zencrowd_us"])
def test_random_gold_costs_little(name):
    answers, truth, _, _ = shared.data_set(name)
    plain, draws = cb.Consensus().fit(answers), [truth.sample(50, random_state=seed) for seed in range(10)]
    rests = [truth.drop(gold.index) for gold in draws]
    gains = [
        accuracy(cb.Consensus().fit(answers, gold), rest) - accuracy(plain, rest)
        for gold, rest in zip(draws, rests, strict=True)
    ]
    assert np.mean(gains) > -0.012


def test_a_weak_machine_does_not_overrule_lone_volunteers():
    answers, truth, _ = surveys.survey(600, 10, 1)
    truth, plain = surveys.as_text(truth), surveys.as_text(surveys.plurality(answers))
    machine = weak_machine(truth, sorted({name for label in truth for name in label.split("; ")}))
    assert (cb.Survey().fit(answers, machines=machine).labels_ == truth).mean() > (plain == truth).mean() - 0.02
