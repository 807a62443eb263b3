import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.stats import binom

import crowdbayes as cb
from tests import shared
from tests.helpers import frame


@pytest.fixture(scope="module")
def project():
    """Hard tasks and correlated errors: a model, the answers to other tasks, and the truth."""
    answers, truth, _ = cb.simulate(41_000, 100, answers_per_task=7, skill=0.85, difficulty=1.5, class_prior=[3, 1])
    return cb.Consensus().fit(answers[answers["task"] < 1000]), answers[answers["task"] >= 1000], truth


def sample(answers, start, size):
    return answers[answers["task"].between(1000 + start, 999 + start + size)]


@pytest.mark.parametrize(("per_class", "error"), [(False, 0.08), (True, 0.15)])
def test_the_promise_holds_on_unseen_tasks(project, per_class, error):
    model, answers, truth = project
    settings = {"error": error, "confidence": 0.9, "per_class": per_class}
    found = [cb.certify(model, sample(answers, at, 800), truth, **settings) for at in range(0, 40_000, 800)]
    certified, coded, broken = [one for one in found if one.threshold is not None], cb.Answers(answers), 0
    for certificate in certified:
        result = cb.retire(model, coded, certificate=certificate)
        retired = result["status"] == "retired"
        wrong = retired & (result["label"] != truth[1000:])
        broken += (wrong.groupby(truth[1000:]).mean().max() if per_class else wrong.sum() / retired.sum()) > error
        assert retired.mean() > 0.2
    assert len(certified) >= 25
    assert broken <= binom.ppf(0.99, len(found), 0.1)


def test_the_promise_holds_where_no_threshold_is_good_enough():
    """Every task retires with 10.5% error, so any certificate for 10% is a broken one: at most one audit in ten."""
    rng, rows = np.random.default_rng(0), frame([(task, 0, task % 2) for task in range(500)])
    pilot = frame([(f"pilot {task}", worker, task % 2) for task in range(40) for worker in range(3)])
    model, audit = cb.BCC().fit(pilot), cb.Answers(rows)
    truths = (pd.Series(np.arange(500) % 2 ^ (rng.random(500) < 0.105)) for _ in range(200))
    issued = sum(cb.certify(model, audit, truth, error=0.1, confidence=0.9).threshold is not None for truth in truths)
    assert 0 < issued <= 20


def misleading(n_tasks, size, seed):
    """On a fifth of the tasks, most workers are wrong."""
    rng = np.random.default_rng(seed)
    truth, right = rng.integers(2, size=n_tasks), np.where(rng.random(n_tasks) < 0.2, 0.35, 0.9)
    labels = truth[:, None] ^ (rng.random((n_tasks, size)) > right[:, None])
    tasks, workers = np.arange(n_tasks) + seed * 10**6, rng.random((n_tasks, 40)).argsort()[:, :size]
    rows = {"task": tasks.repeat(size), "worker": workers.ravel(), "label": labels.ravel()}
    return pd.DataFrame(rows), pd.Series(truth, tasks)


@pytest.mark.parametrize("audit", ["short", "short, with a higher limit", "short but for a few", "mixed"])
def test_the_promise_holds_when_live_tasks_run_longer_than_the_audits(audit):
    model, (live, truth) = cb.BCC().fit(misleading(1000, 4, 0)[0]), misleading(20_000, 25, 1)
    answers, known = misleading(3000, 25, 2)
    sizes = {"short but for a few": [25] + [4] * 29, "mixed": [4, 6, 25]}.get(audit, [4])
    answers = answers[answers.index % 25 < np.resize(sizes, 3000).repeat(25)]
    if "limit" in audit:
        with pytest.warns(cb.CrowdWarning, match="has max_answers=4"):
            certificate = cb.certify(model, answers, known, error=0.1, max_answers=25)
    else:
        certificate = cb.certify(model, answers, known, error=0.1)
    retired = cb.retire(model, live, certificate=certificate).query("status == 'retired'")
    assert len(retired) > 8000
    assert (retired["label"] != truth[retired.index]).mean() <= 0.1
    assert certificate.max_answers == 4


def test_a_few_short_tasks_cut_no_limit_and_count_as_errors(project):
    model, answers, truth = project
    audit = sample(answers, 0, 2000)
    audit = audit[(audit["task"] >= 1010) | ~audit.duplicated("task")]
    found = cb.certify(model, audit, truth, error=0.1, min_answers=2)
    retired = cb.retire(model, audit, certificate=found).query("status == 'retired'")
    assert (found.max_answers, found.n_retired) == (7, len(retired))
    assert found.n_errors == (retired["label"] != truth[retired.index]).sum() + 10


def test_the_bound_is_the_exact_binomial_one_for_the_stated_policy(project):
    model, answers, truth = project
    found = cb.certify(model, sample(answers, 0, 2000), truth, error=0.08, min_answers=2, max_answers=5)
    result = cb.retire(model, sample(answers, 0, 2000), certificate=found).query("status == 'retired'")
    assert result["answers_used"].between(2, 5).all()
    assert (found.n_retired, found.n_errors) == (len(result), (result["label"] != truth[result.index]).sum())
    assert binom.cdf(found.n_errors, found.n_retired, found.error_bound) == pytest.approx(0.05)
    assert found.error_bound <= 0.08


@pytest.mark.parametrize(("n", "error", "more"), [(58, 0.05, 1), (59, 0.05, 0), (100, 0.01, 199), (299, 0.01, 0)])
def test_a_small_audit_says_how_much_more_gold_it_takes(n, error, more):
    perfect = frame([(task, worker, task % 2) for task in range(400) for worker in range(3)])
    model = cb.BCC().fit(perfect[perfect["task"] >= 300])
    found = cb.certify(model, perfect[perfect["task"] < n], pd.Series(np.arange(n) % 2), error=error)
    assert (found.threshold is None, found.more_gold) == (more > 0, more)
    assert ("too few tasks" in str(found)) == (more > 0)


def test_without_truth_it_promises_only_agreement(project):
    found = cb.certify(project[0], sample(project[1], 0, 1000))
    assert not found.has_truth
    assert "not accuracy" in str(found)


def test_a_certificate_covers_one_model_and_one_policy(project, here):
    model, answers, truth = project
    audit = sample(answers, 0, 1500)
    cb.certify(model, audit, truth, error=0.1).save("c.json")
    model.save("m")
    certificate = cb.Certificate.load("c.json")
    expected = cb.retire(model, audit, certificate.threshold, max_answers=7)
    assert_frame_equal(cb.retire(cb.load("m"), audit, certificate=certificate), expected)
    prior, other = pd.DataFrame([[0.5, 0.5]], [1], ["c0", "c1"]), cb.Consensus().fit(audit)
    for call, message in [
        (lambda: cb.retire(other, audit, certificate=certificate), "another model"),
        (lambda: cb.Campaign.create("c.db", other, certificate=certificate), "another model"),
        (lambda: cb.retire(model, audit, 0.51, certificate=certificate), "only for threshold"),
        (lambda: cb.retire(model, audit, certificate=certificate, task_prior=prior), "only without a task_prior"),
        (lambda: cb.retire(model, audit, certificate=cb.certify(model, audit, truth, error=1e-4)), "no threshold"),
        (lambda: cb.certify(other, audit, truth), "was fitted on 1,500 audit tasks"),
        (lambda: cb.Certificate.load("m"), "certificate"),
    ]:
        with pytest.raises(cb.InputError, match=message):
            call()


@pytest.mark.slow
def test_five_per_cent_is_usually_certified_on_product():
    answers, truth, *_ = shared.data_set("product")
    certified = []
    for seed in range(100):
        tasks = np.random.default_rng(seed).permutation(truth.index)
        pilot, audit = (answers[answers["task"].isin(part)] for part in (tasks[:2500], tasks[2500:3500]))
        certified.append(cb.certify(cb.Consensus().fit(pilot), audit, truth).threshold is not None)
    assert np.mean(certified) >= 0.8
