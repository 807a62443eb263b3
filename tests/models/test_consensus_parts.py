"""The estimates behind Consensus, against their literal references."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crowdbayes as cb
from crowdbayes.kernels import segments
from crowdbayes.kernels.arrays import normalised
from crowdbayes.kinds.classes.consensus import calibration, copies, drift, screening
from crowdbayes.kinds.classes.consensus.dependence import residual_correlation
from crowdbayes.kinds.classes.consensus.hierarchy import Hierarchy
from crowdbayes.kinds.classes.consensus.screening import given as given_votes
from crowdbayes.kinds.classes.posing import pose
from tests.helpers import frame, random_answers
from tests.reference import consensus as reference


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_residual_correlation(n_classes):
    rng, (rows, _) = np.random.default_rng(0), random_answers(1, 30, 7, n_classes, n_classes + 1)
    recall, q = rng.random((7, n_classes)), rng.dirichlet(np.full(n_classes, 0.3), 30)
    problem, weights = pose(cb.Consensus(abstain=n_classes), frame(rows), None, None), rng.random(7)
    found = residual_correlation(problem, recall, q, weights)[0]
    tasks = [[(worker, label) for task, worker, label in rows if task == at and label < n_classes] for at in range(30)]
    assert found == pytest.approx(reference.residual_correlation(tasks, q, recall, weights))


@given(seed=st.integers(0, 10**6), n_classes=st.integers(2, 4))
def test_the_closest_workers(seed, n_classes):
    rows, _ = random_answers(seed, 150, 5, n_classes, n_classes + 1)
    rows += [(task, 5 + worker, label if task % 17 else 0) for task, worker, label in rows if worker < 2]
    problem = pose(cb.Consensus(abstain=n_classes), frame(rows), None, None)
    habits = normalised(given_votes(problem) @ problem.scheme.pointing)
    with mock.patch.object(copies, "LEVELS", (-9.0,)):
        partner, kappa = copies.closest(problem, habits, *segments.group(problem.answers.worker, 7))
    votes = [{task: label for task, worker, label in rows if worker == k and label < n_classes} for k in range(7)]
    for k in range(7):
        expected = {other: reference.kappa_bound(votes[k], votes[other]) for other in range(7) if other != k}
        assert dict(zip(partner[k], kappa[k], strict=True)) == pytest.approx(expected)


@given(seed=st.integers(0, 10**6))
def test_the_changes_in_a_record(seed):
    rng = np.random.default_rng(seed)
    chances = [np.repeat(rng.choice([0.3, 0.98], 2), rng.integers(0, 25, 2)) for _ in range(6)]
    records = [np.where(rng.random(len(chance)) < chance, 1, -1) for chance in chances]
    indptr = np.cumsum([0, *map(len, records)])
    expected = [
        start + cut for start, record in zip(indptr, records, strict=False) for cut in reference.changes(record)
    ]
    assert drift.changes(np.cumsum([0, *np.concatenate(records)]), indptr).tolist() == expected


@pytest.mark.parametrize("n_classes", [3, 40])
def test_the_covariance_with_the_other_workers(n_classes):
    (rows, _), rng = random_answers(0, 200, 6, n_classes, n_classes + 1), np.random.default_rng(0)
    problem = pose(cb.Consensus(abstain=n_classes), frame(rows), None, None)
    voices = screening.Voices(rng.random(6), rng.random((6, n_classes)))
    table = voices.strength[:, None, None] * (np.eye(n_classes) - voices.habits[:, None])
    table = np.pad(table, ((0, 0), (0, 1), (0, 0)))
    found = screening._covariances(problem, voices, given_votes(problem) @ problem.scheme.pointing)
    assert found[0] == pytest.approx([reference.covariance(rows, worker, table) for worker in range(6)])


@pytest.mark.parametrize("n_classes", [3, 40])
def test_what_each_worker_met(n_classes):
    rows, _ = random_answers(1, 200, 6, n_classes, n_classes + 1)
    problem = pose(cb.Consensus(abstain=n_classes), frame(rows), None, None)
    values, expected = np.random.default_rng(0).random((problem.n_tasks, n_classes)), np.zeros((3, 6, n_classes))
    for task, worker, label in rows:
        own = values[problem.answers.tasks.get_loc(task)]
        expected[int(label == n_classes), worker] += own
        expected[2, worker] += own * (np.arange(n_classes) == label)
    assert problem.met(values) == pytest.approx(expected)


def test_votes_count_by_their_worth_in_the_discount(crowd, fitted):
    scorer, votes = fitted._fit.scorer, crowd.answers.query("task < 20 and label != 'dont_know'")
    assert 0 < np.median(scorer.worth) < 1
    for task, rows in votes.groupby("task"):
        sums = sum(scorer.table[row.worker, int(row.label[1])] for row in rows.itertuples())
        more = max(scorer.worth[rows["worker"]].sum() - 1, 0)
        odds = np.exp(scorer.power[0] / (1 + fitted.dependence_ * more) * (scorer.log_prior + sums))
        assert fitted.predict_proba(rows).loc[task].to_numpy() == pytest.approx(odds / odds.sum())


def test_the_calibration_on_gold_is_the_most_probable_one():
    rng, truth = np.random.default_rng(0), np.arange(300, dtype=np.int32) % 3
    n_votes = rng.integers(1, 12, 300).astype(float)
    votes = (np.eye(3)[truth] + rng.normal(0, 0.8, (300, 3))) * n_votes[:, None]
    abstentions, whole = np.eye(3)[truth] + rng.normal(0, 1, (300, 3)), np.arange(300) < 150
    cuts = calibration.Cuts(votes, abstentions, n_votes, truth, np.full(300, 0.5), whole)
    start = calibration.Calibration(0.1, 0.9, 0.0, np.log([0.3, 0.3, 0.4]), np.zeros(3))
    found = calibration.with_gold(start, cuts, np.full(3, 1 / 3), False)
    # The discount goes by all cuts, and then the prior by the whole tasks.
    for name in ("dependence", "scale", "abstention", "log_prior"):
        best, own = found._replace(log_prior=start.log_prior), cuts
        if name == "log_prior":
            best, own = found, cuts._replace(weight=1.0 * whole)
        for step in (-0.01, 0.01):
            moved = best._replace(**{name: getattr(best, name) + step * (np.eye(3)[0] if name == "log_prior" else 1)})
            assert reference.calibration_loss(moved, start, own) > reference.calibration_loss(best, start, own)


def test_the_gain_of_a_vote(crowd, fitted, here):
    votes = crowd.answers.query("task < 30 and label != 'dont_know' and worker != 0").groupby("task").head(2)
    with cb.Campaign.create("c.db", fitted, 0.999999) as campaign:
        campaign.add(votes)
        found = campaign.next(0, 30)
    likelihood, power = normalised(np.exp(fitted._fit.scorer.table[0, :3]), axis=0), fitted._fit.scorer.power
    for task, posterior in fitted.predict_proba(votes).iterrows():
        n = found["answers_used"][task]
        expected = reference.information(posterior, likelihood) * ((n + 1) * power[n + 1] - n * power[n])
        assert found["gain"][task] == pytest.approx(expected)
    assert found["gain"].is_monotonic_decreasing


def test_a_shared_row_keeps_to_the_mean_and_others_do_not():
    scheme = pose(cb.Consensus(), frame(random_answers(1, 30, 7, 3, 3)[0]), None, None).scheme
    counts = np.random.default_rng(0).random((4, 3, 3)) + np.multiply.outer([1, 9, 4, 1], np.eye(3))
    hierarchy = Hierarchy(scheme, np.zeros((4, 4)), [], 0.3, np.array([1.0, 1, 1, 500]), 1)
    for _ in range(3):
        hierarchy.update(counts, 1.0)
        apart = np.abs(hierarchy.traits - hierarchy.means).max(axis=1)
        assert apart[3] < 1e-9 < 0.01 < apart[:3].min()
