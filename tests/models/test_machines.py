"""Machines join the crowd for what they are worth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.special import softmax

import crowdbayes as cb
from crowdbayes.kinds.classes.estimator import scorer_of
from crowdbayes.kinds.classes.machines import network
from tests import guides, shared
from tests.helpers import MODELS
from tests.reference.machines import ridge_outputs

ANSWERS, TRUTH, _ = cb.simulate(900, 30, 3, answers_per_task=3, skill=0.65, seed=3)
GOOD, POOR = guides.machine(TRUTH, 0.9, "good"), guides.machine(TRUTH, 0.5, "poor", seed=1)


def accuracy(machines=None, answers=ANSWERS):
    return cb.evaluate(cb.Consensus().fit(answers, machines=machines).probas_, TRUTH).accuracy


@pytest.fixture(scope="module")
def model():
    return cb.Consensus().fit(ANSWERS, machines=pd.concat([GOOD, POOR]))


def test_reliability_is_learned(model):
    assert cb.evaluate(model.probas_, TRUTH).accuracy > max(accuracy() + 0.1, 0.89)
    records = model.workers_.query("machine")
    assert (records["accuracy_low"] < [0.9, 0.5]).all() and (records["accuracy_high"] > [0.9, 0.5]).all()
    assert records["weight"].sum() == pytest.approx(1) and records.loc["good", "weight"] > 0.75
    assert len(model.workers_.query("not machine")) == 30


def test_copies_count_as_one():
    one, five = (
        cb.Consensus().fit(ANSWERS, machines=pd.concat(POOR.assign(worker=f"m{k}") for k in range(n))).probas_
        for n in (1, 5)
    )
    assert (one - five).abs().max(axis=None) < 0.02


@pytest.mark.parametrize("useless", [guides.machine(TRUTH, 1 / 3, soft=True), GOOD.assign(label="c1")])
def test_a_certain_machine_that_knows_nothing_changes_little(useless):
    alone, joined = (cb.Consensus().fit(ANSWERS, machines=given).probas_ for given in (None, useless))
    assert (alone - joined).abs().mean(axis=None) < 0.02


def test_no_probability_overrules_a_crowd():
    model = cb.Consensus().fit(ANSWERS, machines=guides.machine(TRUTH, 0.9, soft=True))
    crowd = pd.DataFrame({"task": "x", "worker": range(30), "label": "c1"})
    said = pd.DataFrame({"task": ["x"], "worker": "m", "p_c0": 1.0, "p_c1": 0.0, "p_c2": 0.0})
    assert model.predict(crowd, machines=said)["x"] == "c1"
    assert 0.7 < model.predict_proba(None, machines=said).loc["x", "c0"] < 0.95


def test_probabilities_say_more_than_labels_however_they_are_scaled():
    logits = guides.features(TRUTH, 1.2, 3).set_axis(["c0", "c1", "c2"], axis=1)
    forms = [
        logits.idxmax(axis=1),
        *(logits.apply(lambda row, k=k: softmax(k * row), axis=1, result_type="broadcast") for k in (0.3, 4)),
    ]
    label, timid, bold = (
        cb.evaluate(cb.Consensus().fit(ANSWERS, machines=one).probas_, TRUTH).log_loss for one in forms
    )
    assert max(timid, bold) < label - 0.02 and abs(timid - bold) < 0.03


def test_machines_label_what_nobody_answered_and_show_up_a_spammer():
    lone = ANSWERS.query("task < 700").groupby("task").head(1)
    lone = lone.assign(
        label=lone["label"].mask(lone["worker"] < 8, np.random.default_rng(0).choice(TRUTH.unique(), 700))
    )
    model = cb.Consensus().fit(lone, machines=GOOD)
    assert (model.labels_ == TRUTH)[700:].mean() > 0.85
    skill = model.workers_.query("not machine")["accuracy"].to_numpy()
    assert skill[:8].mean() < skill[8:].mean() - 0.1


@pytest.mark.parametrize("kind", [kind for kind in MODELS if kind is not cb.MajorityVote])
def test_every_model_predicts_what_it_fitted_and_keeps_its_machines(kind, here):
    fitted = kind().fit(ANSWERS, TRUTH[:60], machines=GOOD)
    fitted.save("m")
    assert cb.evaluate(fitted.probas_, TRUTH[60:]).accuracy > 0.85
    assert_frame_equal(cb.load("m").predict_proba(ANSWERS, machines=GOOD)[60:], fitted.probas_[60:])
    assert_frame_equal(cb.load("m").workers_, fitted.workers_)


def test_the_walk_tempers_only_where_both_speak(model):
    machines, answers = GOOD[:600], ANSWERS.query("300 <= task")
    temper = scorer_of(model).panel.temper
    assert 0.5 < temper < 0.9
    crowd, alone = model.predict_proba(answers), model.predict_proba(None, machines=machines)
    both = (crowd * alone / np.exp(scorer_of(model).panel.log_prior)).dropna() ** temper
    expected = pd.concat([alone[:300], both.div(both.sum(axis=1), axis=0), crowd[300:]])
    assert model.predict_proba(answers, machines=machines).to_numpy() == pytest.approx(expected.to_numpy())


def test_machines_alone_start_from_the_class_proportions(model):
    """With many answers a task, the prior of Consensus may lie far from them."""
    scorer = scorer_of(model)
    skewed = replace(scorer, log_prior=np.log([0.98, 0.01, 0.01]))
    found, expected = (own.posterior(own.score(ANSWERS[:0], machines=GOOD).evidence) for own in (skewed, scorer))
    assert found == pytest.approx(expected) and found.mean(axis=0) == pytest.approx(model.probas_.mean(), abs=0.02)


def test_gold_gives_independent_machines_their_due(model):
    checked = cb.Consensus().fit(ANSWERS, TRUTH[:300], machines=GOOD)
    assert scorer_of(checked).panel.temper > scorer_of(model).panel.temper + 0.15
    assert cb.evaluate(checked.probas_, TRUTH[300:]).calibration_error < 0.05


def test_retirement_and_its_certificate_take_them_first(model):
    answers, truth, _ = cb.simulate(600, 30, 3, answers_per_task=10, skill=0.65, seed=3)
    answers, truth = answers.eval("task = task + 1000"), truth.rename(lambda task: task + 1000)
    machines = guides.machine(truth, 0.9, "good", seed=5)
    used = [cb.retire(model, answers, 0.8, machines=given)["answers_used"].mean() for given in (None, machines)]
    assert used[1] < 0.8 * used[0]
    assert (cb.retire(model, answers, 0.6, machines=machines, min_answers=0)["answers_used"] == 0).all()
    certificate = cb.certify(model, answers, truth, error=0.1, machines=machines)
    assert (cb.retire(model, answers, certificate=certificate, machines=machines)["status"] == "retired").mean() > 0.8
    with pytest.raises(cb.InputError, match="only with a task_prior or machines"):
        cb.retire(model, answers, certificate=certificate)


@pytest.mark.parametrize(
    "form",
    [
        lambda m: m.sample(frac=1, random_state=0).astype(str),
        lambda m: m.assign(label=m["label"].str.upper()),
        lambda m: m.set_index("task")["label"],
        lambda m: m.set_index("task").drop(columns="worker"),
        lambda m: m.assign(confidence=np.nan),
    ],
)
def test_forms_of_labels(form):
    found, expected = (cb.Consensus().fit(ANSWERS, machines=given).probas_ for given in (form(GOOD), GOOD))
    assert found.to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-6)


def test_forms_of_probabilities():
    answers, truth, _ = cb.simulate(200, 10, 2, answers_per_task=3)
    p = 1 / (1 + np.exp(-guides.features(truth, 2, 2).diff(axis=1)["x1"]))
    full = pd.DataFrame({"p_c0": 1 - p, "p_c1": p})
    scored = pd.DataFrame({"label": np.where(p > 0.5, "c1", "c0"), "confidence": (2 * p - 1).abs()})
    expected = cb.Consensus().fit(answers, machines=full).probas_
    for form in (
        full[["p_c1"]],
        full.set_axis(["c0", "c1"], axis=1),
        full.assign(label="c0"),
        full.astype(str),
        scored,
    ):
        assert cb.Consensus().fit(answers, machines=form).probas_.to_numpy() == pytest.approx(
            expected.to_numpy(), abs=1e-5
        )


def test_rows_that_do_not_count_are_counted():
    odd = pd.concat([GOOD, GOOD[:3], POOR[:2].assign(label="zebra"), POOR[2:6].assign(label=None)])
    with pytest.warns(cb.CrowdWarning, match="set aside 2 predictions: they name 'zebra'"):
        dropped = cb.Consensus().fit(ANSWERS, machines=odd).dropped_
    assert dropped == {"prediction that names no class": 6, "repeated prediction": 3}


@pytest.mark.parametrize(
    ("machines", "message"),
    [
        ([1], "must be a DataFrame"),
        (GOOD.drop(columns="label"), "need a column label, or p_<class>"),
        (GOOD.drop(columns="task"), "need a column named 'task'"),
        (GOOD.assign(label="cat"), "name 'cat', but the classes are"),
        (GOOD.assign(p_c0=55.0), "55 as its p_c0, which is no probability"),
        (GOOD.assign(p_cat=0.5), "have the columns 'p_cat', but the classes"),
        (GOOD.assign(task="x" + GOOD["task"].astype(str)), "no task of the machines"),
        (GOOD.assign(worker=3), "'3' is both a machine and a worker"),
        (GOOD.assign(worker=GOOD["task"] + 100), "900 machines"),
        (GOOD.assign(worker=GOOD["worker"].mask(GOOD["task"] == 4)), "row 4 of the machines has no worker"),
    ],
)
def test_bad_machines(machines, message):
    with pytest.raises(cb.InputError, match=message):
        cb.Consensus().fit(ANSWERS, machines=machines)


def test_models_that_cannot_weigh_a_machine_say_so(model):
    with pytest.raises(cb.InputError, match="has not weighed the machine 'new'; it knows 'good', 'poor'"):
        model.predict(ANSWERS, machines=GOOD.assign(worker="new"))
    with pytest.raises(cb.InputError, match="majority vote cannot weigh"):
        cb.MajorityVote().fit(ANSWERS, machines=GOOD)


def test_each_question_has_its_own():
    answers = pd.concat([ANSWERS.assign(question="a"), ANSWERS.assign(question="b")])
    model = cb.PerQuestion(cb.Consensus()).fit(answers, machines=(machines := GOOD.assign(question="b")))
    assert_frame_equal(model.models_["a"].probas_, cb.Consensus().fit(ANSWERS).probas_)
    assert (model.predict(answers, machines=machines)["b"] == TRUTH).mean() > 0.88
    with pytest.raises(cb.InputError, match="answer the question 'c'"):
        model.fit(answers, machines=GOOD.assign(question="c"))


@pytest.mark.parametrize(("n", "units"), [(60, 256), (400, 8)])  # folds that are smaller than the layer, and larger
def test_the_network_is_a_ridge_regression_without_each_fold(n, units, monkeypatch):
    monkeypatch.setattr(network, "UNITS", units)
    values, crowd = guides.features(TRUTH[:n]).to_numpy("float32"), pd.get_dummies(TRUTH[:n]).to_numpy(float)
    described = network.Described(np.arange(n), values, network.folds_for(map(str, range(n))))
    found = network.train(described, crowd)
    targets = crowd - crowd.mean(axis=0)
    outputs = [ridge_outputs(found.hidden(values), targets, described.folds, ridge) for ridge in network.RIDGES]
    best = min(outputs, key=lambda own: np.sum((own - targets) ** 2))
    assert found.said(described).probas == pytest.approx(softmax(network.SHARPNESS * best, axis=1), abs=1e-6)


@pytest.mark.parametrize(("name", "gain"), [("mvh_noise", -0.01), ("mvh_silhouette", -0.01), ("mvh_stylized", 0.08)])
def test_real_networks(name, gain):
    (answers, truth, _, abstain), machines = shared.data_set(name), shared.machines(name)
    copies = pd.concat(machines.query("worker == 'bagnet33'").assign(worker=f"copy {n}") for n in range(5))
    people, joined, copied = (
        cb.evaluate(cb.Consensus(abstain=abstain).fit(answers, machines=given).probas_, truth).accuracy
        for given in (None, machines, copies)
    )
    assert joined >= people + gain and copied >= people - 0.01
