import random

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.special import digamma

import crowdbayes as cb
from crowdbayes.kinds.classes.posing import pose
from tests import shared
from tests.helpers import frame, random_answers
from tests.reference import aggregation as reference

torch = pytest.importorskip("torch")
from crowdbayes.neural import BCCNet, LeNet5, teachers, training  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:BCCNet did not converge")  # the runs are cut short on purpose


@pytest.fixture(scope="module")
def data():
    """Poor answers to the first 300 of 400 tasks, and features that tell the classes apart."""
    answers, truth, _ = cb.simulate(400, 15, 3, answers_per_task=2, skill=0.65)
    features = 3 * pd.get_dummies(truth).to_numpy(float) + np.random.default_rng(0).normal(size=(400, 3))
    return answers[answers["task"] < 300], pd.DataFrame(features, columns=list("uvw")), truth


@pytest.fixture(scope="module")
def net(data):
    return BCCNet(n_iter=30).fit(data[0], features=data[1])


def own_network():
    return torch.nn.Sequential(
        torch.nn.Linear(3, 8), torch.nn.BatchNorm1d(8), torch.nn.Dropout(0.1), torch.nn.Linear(8, 3)
    )


def test_the_update_matches_the_equations():
    rows, truth = random_answers(0, 50, 5, 3, 4)
    rng, gold = np.random.default_rng(0), dict(enumerate(truth[:9]))
    alpha0, f = rng.uniform(0.5, 4, (5, 3, 4)), np.log(rng.dirichlet(np.ones(3), 50))
    teacher = teachers.teacher_for(
        "vb", pose(cb.BCC(abstain=3), frame(rows), gold, None), alpha0.transpose(0, 2, 1).copy()
    )
    q = reference.vote_shares(rows, 50, 3, gold)
    for _ in range(3):
        teacher.update(f)
        alpha = alpha0 + reference.counts(rows, q, alpha0.shape)
        q = reference.posterior(rows, digamma(alpha) - digamma(alpha.sum(axis=2, keepdims=True)), f, gold)
        assert np.abs(teacher.q - q).max() < 1e-9


def test_features_improve_the_labels_and_label_the_rest(net, data):
    answers, features, truth = data
    right = net.labels_ == truth
    assert right[:300].mean() > (cb.BCC().fit_predict(answers) == truth[:300]).mean() + 0.1
    assert right[300:].mean() > 0.88
    assert_frame_equal(net.predict_proba(answers, features=features), net.probas_, atol=1e-6)
    assert_frame_equal(
        net.predict_proba(features=features[300:].iloc[:, ::-1]), net.probas_[300:], atol=1e-6, check_index_type=False
    )


@pytest.mark.parametrize("method", teachers.METHODS)
def test_every_method_learns_with_gold_abstentions_and_more_labels_than_classes(method, data):
    answers, features, truth = data
    answers = answers.assign(
        label=answers["label"].mask(answers.index % 9 == 0, "?").mask(answers.index % 50 == 1, "c0!")
    )
    model = BCCNet(method=method, n_iter=20, abstain="?", label_classes={"c0!": "c0"})
    model.fit(answers, {0: "c0", 1: "c1", 399: "c2"}, features=features)
    assert model.probas_.to_numpy()[[0, 1, 399]].tolist() == np.eye(3).tolist()
    assert (model.predict(features=features) == truth).mean() > 0.8


def test_arrays_frames_and_lazy_datasets_give_one_fit(data):
    class Lazy(torch.utils.data.Dataset):
        def __len__(self):
            return 400

        def __getitem__(self, row):
            return torch.tensor(values[row]), "a target, which must not be used"

    answers, features, _ = data
    values, expected = features.to_numpy(), BCCNet(n_iter=2).fit(answers, features=features).probas_
    for more in (
        {"features": values},
        {"features": Lazy()},
        {"features": features[::-1]},
        {"features": values[::-1], "tasks": range(399, -1, -1)},
    ):
        assert_frame_equal(BCCNet(n_iter=2).fit(answers, **more).probas_, expected)


def test_a_seed_fixes_the_run_and_global_state_is_left_alone(data):
    network = own_network()
    before = training.arrays(network), torch.get_rng_state(), random.getstate(), np.random.get_state()[1].copy()  # noqa: NPY002
    one, again, other = (BCCNet(network, n_iter=2, seed=x).fit(data[0], features=data[1]).probas_ for x in (0, 0, 1))
    assert one.equals(again)
    assert not one.equals(other)
    assert all(np.array_equal(value, before[0][name]) for name, value in training.arrays(network).items())
    assert torch.equal(torch.get_rng_state(), before[1])
    assert (random.getstate(), np.random.get_state()[1].tolist()) == (before[2], before[3].tolist())  # noqa: NPY002


def test_early_stopping_restores_the_best_epoch(data):
    answers, features, truth = data
    more = {"features": features[:300], "validation": (features[300:], truth[300:])}
    model = BCCNet(patience=3, learning_rate=0.02, tol=1e-9).fit(answers, **more)
    assert model.converged_
    assert model.n_iter_ - 3 == model.best_epoch_ == np.argmax(model.loss_history_) + 1
    assert_frame_equal(
        BCCNet(n_iter=model.best_epoch_, learning_rate=0.02, tol=0).fit(answers, **more).probas_, model.probas_
    )


def test_the_grid_keeps_the_best_learning_rate(data):
    model = BCCNet(learning_rate="grid", n_iter=3).fit(data[0], features=data[1])
    best = model.history_["score"].groupby("learning_rate").max()
    assert len(best) == 5
    assert_frame_equal(
        BCCNet(learning_rate=best.idxmax(), n_iter=3).fit(data[0], features=data[1]).probas_, model.probas_
    )


@pytest.mark.parametrize("method", ["vb", "crowd_layer"])
def test_an_interrupted_run_resumes_to_the_same_result(method, data, here, monkeypatch):
    def fit(**more):
        return BCCNet(method=method, n_iter=6).fit(data[0], features=data[1], **more)

    expected, step, epochs = fit(), training.Run.step, []

    def interrupted(run, score):
        epochs.append(len(run.history))
        if len(epochs) == 4:
            raise KeyboardInterrupt
        step(run, score)

    monkeypatch.setattr(training.Run, "step", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fit(checkpoint="c")
    assert_frame_equal(fit(checkpoint="c").probas_, expected.probas_, check_exact=True)
    assert epochs == [0, 1, 2, 3, 3, 4, 5]
    with pytest.raises(cb.InputError, match="not a checkpoint of this fit"):
        BCCNet(seed=9).fit(data[0], features=data[1], checkpoint="c")


def test_saving_built_in_and_own_networks(net, data, here):
    net.save("m")
    assert_frame_equal(cb.load("m").predict_proba(features=data[1]), net.predict_proba(features=data[1]))
    own = BCCNet(own_network(), n_iter=2).fit(data[0], features=data[1])
    own.save("m")
    assert_frame_equal(
        cb.load("m", network=own_network()).predict_proba(features=data[1]), own.predict_proba(features=data[1])
    )
    for network, message in ((None, "pass a module"), (torch.nn.Linear(3, 3), "another architecture")):
        with pytest.raises(cb.InputError, match=message):
            cb.load("m", network=network)


def test_the_network_as_a_prior_saves_answers(net, data):
    answers, truth, _ = cb.simulate(400, 15, 3, answers_per_task=7, skill=0.65)
    answers, prior = answers[answers["task"] >= 300], net.predict_proba(features=data[1][300:])
    alone, helped = cb.retire(net, answers, 0.9), cb.retire(net, answers, 0.9, task_prior=prior, min_answers=0)
    assert helped["answers_used"].mean() < alone["answers_used"].mean() / 2
    assert (helped["answers_used"] == 0).any()
    assert (helped["label"] == truth[300:]).mean() >= (alone["label"] == truth[300:]).mean()


@pytest.mark.parametrize(
    ("settings", "change", "message"),
    [
        ({}, lambda x: x.drop(17), r"miss 1 task.*'17'"),
        ({}, lambda x: x.assign(v=x["v"].mask(x.index == 17)), "task '17' hold NaN"),
        ({}, lambda x: x.assign(v="big"), "feature 'v' of task '0' is 'big'"),
        ({}, lambda x: x["u"].to_numpy(), "a row per task"),
        ({}, lambda x: None, "needs features"),
        ({"network": "lenet5"}, lambda x: x, "LeNet5 takes images"),
        ({"network": torch.nn.Linear(5, 3)}, lambda x: x, r"cannot take features of the shape \(3,\)"),
        ({"network": torch.nn.Linear(3, 7)}, lambda x: x, "must return logits"),
        ({"learning_rate": 1e9}, lambda x: x, "diverged.*lower learning_rate"),
        ({"device": "abacus"}, lambda x: x, "device 'abacus'"),
        ({"method": "magic"}, lambda x: x, "method must be"),
    ],
)
def test_bad_input_names_the_cause(data, settings, change, message):
    with pytest.raises(cb.InputError, match=message):
        BCCNet(n_iter=2, **settings).fit(data[0], features=change(data[1]))


def test_prediction_checks_the_features(net, data):
    for features, message in (
        (np.ones((2, 5)), r"shape \(5,\), and the fit had \(3,\)"),
        (data[1][["u"]], "column 'v'"),
    ):
        with pytest.raises(cb.InputError, match=message):
            net.predict(features=features)


@pytest.mark.parametrize("shape", [(1, 28, 28), (3, 12, 12), (3, 64, 200)])
def test_lenet_takes_images_of_any_size(shape):
    assert LeNet5(shape, 4)(torch.zeros(2, *shape)).shape == (2, 4)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_a_gpu_is_used_and_its_model_opens(data, here):
    model = BCCNet(n_iter=20).fit(data[0], features=data[1])
    assert next(model.network_.parameters()).is_cuda
    model.save("m")
    assert (cb.load("m").predict(features=data[1]) == data[2]).mean() > 0.85


@pytest.mark.slow
def test_labelme():
    (answers, truth, *_), (test, test_truth) = shared.data_set("labelme"), shared.features("labelme", "test_")
    fits = [BCCNet(seed=seed).fit(answers, features=shared.features("labelme")[0]) for seed in range(3)]
    assert np.mean([cb.evaluate(fit.predict_proba(features=test), test_truth).accuracy for fit in fits]) >= 0.845
    assert np.mean([cb.evaluate(fit.probas_, truth).accuracy for fit in fits]) >= 0.825
