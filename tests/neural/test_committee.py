"""BCCNet with the workers of Consensus."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import crowdbayes as cb
from tests import guides, shared

torch = pytest.importorskip("torch")
from crowdbayes.neural import BCCNet  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:BCCNet did not converge")
ANSWERS, TRUTH, _ = cb.simulate(400, 15, 3, answers_per_task=2, skill=0.7, seed=6)
PILOT, FEATURES = ANSWERS.query("task < 250"), guides.features(TRUTH, 3)


def net(**settings):
    return BCCNet(**{"method": "consensus", "n_iter": 8, "learning_rate": 0.01} | settings)


@pytest.fixture(scope="module")
def model():
    return net().fit(PILOT, features=FEATURES)


def test_it_mends_the_crowd_and_labels_the_rest(model):
    alone = cb.evaluate(cb.Consensus().fit(PILOT).probas_, TRUTH)
    assert cb.evaluate(model.probas_, TRUTH[:250]).accuracy > alone.accuracy + 0.15
    assert cb.evaluate(model.probas_, TRUTH[250:]).accuracy > 0.88
    later = ANSWERS.query("task >= 250")
    assert cb.evaluate(model.predict_proba(later, features=FEATURES[250:]), TRUTH).accuracy > 0.9
    assert model.workers_.index[-1] == "(network)" and "spammer" in model.workers_ and len(model.errors_) == 45


def test_features_that_say_nothing_cannot_be_learned_by_heart():
    noise, answers = guides.features(TRUTH[:120], 0, 300), ANSWERS.query("task < 120")
    found, alone = net(n_iter=15, tol=0).fit(answers, features=noise), cb.Consensus().fit(answers)
    assert (found.probas_ - alone.probas_).abs().mean(axis=None) < 0.03


def test_it_is_saved_whole_and_runs_a_campaign(model, here):
    model.save("m")
    loaded = cb.load("m")
    assert_frame_equal(
        loaded.predict_proba(ANSWERS, features=FEATURES), model.predict_proba(ANSWERS, features=FEATURES)
    )
    assert_frame_equal(loaded.workers_, model.workers_)
    assert_frame_equal(loaded.totals(), model.totals())
    with cb.Campaign.create("c.db", loaded, budget=2) as campaign:
        campaign.add_tasks(features=FEATURES[250:])
        campaign.add(ANSWERS.query("task >= 250"))
        assert (campaign.status()["label"] == TRUTH[250:]).mean() > 0.85


def test_a_resumed_run_ends_where_a_whole_one_does(model, here):
    net(n_iter=3).fit(PILOT, features=FEATURES, checkpoint="run")
    assert_frame_equal(net().fit(PILOT, features=FEATURES, checkpoint="run").probas_, model.probas_)


def test_machines_join_it_and_no_other_method():
    machine, weak = guides.machine(TRUTH, 0.95), guides.features(TRUTH, 0.5)
    model = net(n_iter=3).fit(PILOT, features=weak, machines=machine)
    assert (model.predict(features=weak[250:], machines=machine[250:]) == TRUTH[250:]).mean() > 0.9
    with pytest.raises(cb.InputError, match='only method="consensus" takes machines'):
        BCCNet().fit(PILOT, features=weak, machines=machine)


def test_a_network_of_tokens_is_not_given_blends():
    torch.manual_seed(0)
    tokens = torch.tensor(pd.factorize(TRUTH)[0][:, None] * 2 + np.arange(400)[:, None] % 2)
    own = torch.nn.Sequential(torch.nn.Embedding(6, 3), torch.nn.Flatten())
    assert (net(network=own, learning_rate=0.1).fit(PILOT, features=tokens).labels_ == TRUTH).mean() > 0.95


@pytest.mark.slow
def test_labelme():
    (answers, truth, *_), (test, test_truth) = shared.data_set("labelme"), shared.features("labelme", "test_")
    model = BCCNet(method="consensus").fit(answers, features=shared.features("labelme")[0])
    new, own = cb.evaluate(model.predict_proba(features=test), test_truth), cb.evaluate(model.probas_, truth)
    assert new.accuracy > 0.86 and max(new.calibration_error, own.calibration_error) < 0.05
