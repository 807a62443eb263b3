import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import digamma

import crowdbayes as cb
from crowdbayes import _core
from crowdbayes.kernels import runner, sweep
from crowdbayes.kinds.classes import posing
from crowdbayes.kinds.classes.posing import pose
from tests.helpers import frame, random_answers
from tests.reference import aggregation as reference

SHAPES = [(2, 2), (2, 4), (3, 3), (5, 6), (9, 9), (10, 10), (17, 19)]  # classes and labels: each width's own loop


@pytest.mark.parametrize(("n_classes", "n_labels"), SHAPES)
@pytest.mark.parametrize("with_gold", [False, True])
@pytest.mark.parametrize("with_prior", [False, True])
@pytest.mark.filterwarnings("ignore:.*did not converge")
def test_bcc_matches_the_equations(n_classes, n_labels, with_gold, with_prior):
    rows, truth = random_answers(n_labels, 150, 7, n_classes, n_labels)
    rng = np.random.default_rng(0)
    alpha0, gold = rng.uniform(0.2, 5, (7, n_classes, n_labels)), dict(enumerate(truth[: 40 * with_gold]))
    prior = rng.dirichlet(np.ones(n_classes), 150) if with_prior else None
    q, bounds = reference.bcc(rows, 150, alpha0, 6, gold, prior)
    model = cb.BCC(6, 0, alpha0=alpha0, abstain=range(n_classes, n_labels))
    model.fit(frame(rows), gold or None, task_prior=pd.DataFrame(prior) if with_prior else None)
    assert np.abs(model.probas_.to_numpy() - q).max() < 1e-9
    assert model.loss_history_ == pytest.approx(bounds, rel=1e-9)


@pytest.mark.parametrize(("n_classes", "n_labels"), SHAPES[:4])
@pytest.mark.filterwarnings("ignore:.*did not converge")
def test_dawid_skene_matches_the_equations(n_classes, n_labels):
    rows, truth = random_answers(1, 150, 5, n_classes, n_labels)
    gold = dict(enumerate(truth[:20]))
    model = cb.DawidSkene(5, 0, abstain=range(n_classes, n_labels)).fit(frame(rows), gold)
    expected = reference.dawid_skene(rows, 150, (5, n_classes, n_labels), 5, gold)
    assert np.abs(model.probas_.to_numpy() - expected).max() < 1e-9


@pytest.mark.parametrize(("n_workers", "fused"), [(3, True), (400, False)])
@pytest.mark.filterwarnings("ignore:.*did not converge")
def test_both_layouts_match_the_equations_in_many_chunks(monkeypatch, n_workers, fused):
    for module in (runner, sweep):
        monkeypatch.setattr(module, "CHUNK", 64)
    rows, _ = random_answers(2, 1200 // n_workers + 3, n_workers, 3, 3)
    model = cb.BCC(4, 0, n_jobs=2)
    chosen = pose(model, frame(rows), None, None).sweep
    assert (chosen.fused, len(chosen.spans) > 2) == (fused, True)
    q, _ = reference.bcc(rows, 1200 // n_workers + 3, np.tile(1 + 3 * np.eye(3), (n_workers, 1, 1)), 4, {})
    assert np.abs(model.fit_predict_proba(frame(rows)).to_numpy() - q).max() < 1e-9


@pytest.mark.parametrize("n_classes", [2, 3, 4, 5, 9, 10, 17, 40])  # each width of a narrow row
@pytest.mark.parametrize("guided", [False, True])
@pytest.mark.filterwarnings("ignore:.*did not converge", "ignore:the gold never has")
def test_the_narrow_sweep_is_within_its_tolerance_and_the_same_on_any_threads(monkeypatch, n_classes, guided):
    for module in (runner, sweep, posing):
        monkeypatch.setattr(module, "CHUNK", 200)
    rows, truth = random_answers(n_classes, 203, 16, n_classes, n_classes + 1)
    gold = dict(enumerate(truth[: 40 * guided]))
    prior = np.random.default_rng(0).dirichlet(np.ones(n_classes), 203) if guided else None
    q, bounds = reference.bcc(rows, 203, np.tile(1 + 3 * np.eye(n_classes, n_classes + 1), (16, 1, 1)), 6, gold, prior)
    one, three = (cb.BCC(6, 0, abstain=n_classes, n_jobs=n_jobs) for n_jobs in (1, 3))
    assert isinstance(pose(one, frame(rows), None, None).sweep, sweep.NarrowSweep)
    for model in (one, three):
        model.fit(frame(rows), gold or None, task_prior=pd.DataFrame(prior) if guided else None)
    assert np.abs(one.probas_.to_numpy() - q).max() < (1e-5 if n_classes < 10 else 1e-3)
    assert one.loss_history_ == pytest.approx(bounds, rel=1e-6 if n_classes < 10 else 1e-5)
    assert one.probas_.equals(three.probas_)
    assert one.loss_history_ == three.loss_history_


@pytest.mark.parametrize("n_classes", [1, 2, 5, 7, 30])
@pytest.mark.parametrize("n_workers", [5, 70_000])  # whose rows are near, and far enough to be prefetched
def test_one_narrow_step_is_the_wide_one(n_classes, n_workers):
    rng, shape = np.random.default_rng(0), (n_workers, 4, n_classes)
    indptr = np.append(0, np.cumsum(rng.integers(0, 12, 301)))
    rows, table = rng.integers(0, 4 * n_workers, indptr[-1], np.int32), rng.normal(-5, 3, shape)
    wide, narrow = (kind(indptr, rows, shape, 2) for kind in (sweep.Sweep, sweep.NarrowSweep))
    prior = rng.normal(size=n_classes)
    for _ in range(2):  # the first leaves nothing behind
        for found, wanted in zip(narrow.expect(table, prior), wide.expect(table, prior), strict=True):
            assert np.allclose(found, wanted, rtol=1e-5, atol=1e-4)
    assert np.abs(narrow.q() - wide.q()).max() < 1e-5
    assert n_classes < 10 or 0 < np.count_nonzero(narrow.q() == 1) < 301


@pytest.mark.parametrize("model", [cb.DawidSkene(3, 0), cb.BCC(3, 0, alpha0=(0.02, 0.001))])
@pytest.mark.filterwarnings("ignore:.*did not converge")
def test_a_model_that_reads_counts_near_zero_keeps_all_digits(monkeypatch, model):
    answers = frame(random_answers(0, 150, 9, 6, 6)[0])
    expected = model.fit_predict_proba(answers)
    monkeypatch.setattr(posing, "CHUNK", 10)
    assert model.fit_predict_proba(answers).equals(expected)


def test_expected_logs_hold_from_tiny_to_huge_counts():
    alpha = 10 ** np.random.default_rng(0).uniform(-4, 7, (300, 4, 3))
    table, total = sweep.expected_logs(alpha / 2, alpha / 2)
    assert table == pytest.approx(digamma(alpha) - digamma(alpha.sum(axis=1, keepdims=True)), rel=1e-10, abs=1e-10)
    assert total == pytest.approx(reference.log_beta(alpha.transpose(0, 2, 1)).sum(), rel=1e-9)


@given(st.integers(0, 10**6), st.integers(2, 5), st.integers(0, 2), st.booleans())
@pytest.mark.filterwarnings("ignore:.*did not converge", "ignore:the gold never has")
def test_the_bound_never_falls(seed, n_classes, n_abstentions, with_gold):
    rows, truth = random_answers(seed, 30, 6, n_classes, n_classes + n_abstentions)
    model = cb.BCC(30, 0, abstain=range(n_classes, n_classes + n_abstentions))
    assert np.diff(model.fit(frame(rows), dict(enumerate(truth[: 8 * with_gold]))).loss_history_).min() > -1e-9


@pytest.mark.parametrize("named", [[0, 1], [0, 1, 2], [0, 1, 1, 2]])
@pytest.mark.parametrize("graded", [False, True])
def test_the_workers_step_of_consensus_matches_the_equations(named, graded):
    rng, n_votes, n_classes = np.random.default_rng(0), len(named), max(named) + 1
    counts, pattern = rng.exponential(6, (5, n_votes + 1, n_classes)), rng.normal(0, 0.3, (n_votes, n_classes))
    means, traits = rng.normal(size=(2, 5, n_votes + 1))
    quirks, precisions = rng.normal(0, 0.2, (5, n_votes, n_classes)), np.array([2.0, 5.0, 20.0])
    near = rng.normal(size=pattern.shape) if graded else None
    expected = [
        reference.worker_step(counts[k, 1:], named, pattern, means[k], precisions, traits[k], quirks[k], near)
        for k in range(5)
    ]
    table, outputs = (
        np.zeros_like(counts),
        (np.empty_like(traits), np.empty_like(traits), np.zeros((2, *pattern.shape))),
    )
    votes = np.arange(1, n_votes + 1, dtype=np.int32)  # label 0 abstains
    _core.refit_workers(
        counts, np.ones(5), votes, np.int32(named), pattern, means, precisions, traits, quirks, *outputs, table, near
    )
    for found, wanted in zip((traits, quirks, table[:, 1:]), zip(*expected, strict=True), strict=True):
        assert np.abs(found - wanted).max() < 1e-9
    assert outputs[2][0] == pytest.approx(
        (counts[:, 1:] - counts[:, 1:].sum(1, keepdims=True) * np.exp(table[:, 1:])).sum(0)
    )


@pytest.mark.parametrize(("indptr", "index"), [([0, 2], [0, 3]), ([0, 2], [0, -1]), ([0, 3], [0, 1]), ([1, 0], [0, 1])])
def test_a_kernel_refuses_codes_that_reach_outside_its_arrays(indptr, index):
    with pytest.raises(ValueError, match="do not fit"):
        _core.gather(np.int64(indptr), np.int32(index), np.ones((3, 2)), np.empty((1, 2)))
