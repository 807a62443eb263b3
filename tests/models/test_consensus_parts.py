"""The estimates behind Consensus's confidence, against their literal references."""

from types import SimpleNamespace

import numpy as np
import pytest

import crowdbayes as cb
from crowdbayes.models.consensus import calibration
from crowdbayes.models.consensus.dependence import residual_correlation
from crowdbayes.models.problem import pose
from tests.helpers import frame, random_answers
from tests.reference import consensus as reference


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_residual_correlation(n_classes):
    rng, (rows, _) = np.random.default_rng(0), random_answers(1, 30, 7, n_classes, n_classes + 1)
    matrices, q = rng.dirichlet(np.ones(n_classes), (7, n_classes)).mT, rng.dirichlet(np.full(n_classes, 0.3), 30)
    table = np.pad(np.log(matrices), ((0, 0), (0, 1), (0, 0)))
    problem = pose(cb.Consensus(abstain=n_classes), frame(rows), None, None)
    found, _ = residual_correlation(problem, SimpleNamespace(table=table, votes=np.arange(n_classes)), q)
    tasks = [[(worker, label) for task, worker, label in rows if task == at and label < n_classes] for at in range(30)]
    assert found == pytest.approx(reference.residual_correlation(tasks, q, matrices))


def test_the_calibration_on_gold_is_the_most_probable_one():
    rng, truth = np.random.default_rng(0), np.arange(300, dtype=np.int32) % 3
    n_votes = rng.integers(1, 12, 300).astype(float)
    votes = (np.eye(3)[truth] + rng.normal(0, 0.8, (300, 3))) * n_votes[:, None]
    cuts = calibration.Cuts(votes, np.eye(3)[truth] + rng.normal(0, 1, (300, 3)), n_votes, truth, np.full(300, 0.5))
    start = calibration.Calibration(0.1, 0.9, 0.0, np.log([0.3, 0.3, 0.4]))
    found = calibration.with_gold(start, cuts, np.full(3, 1 / 3), False)
    least = reference.calibration_loss(found, start, cuts)
    for name, value in found._asdict().items():
        for step in (-0.01, 0.01):
            moved = found._replace(**{name: value + step * (np.eye(3)[0] if name == "log_prior" else 1)})
            assert reference.calibration_loss(moved, start, cuts) > least


def test_the_gain_of_a_vote(crowd, fitted, here):
    votes = crowd.answers.query("task < 30 and label != 'dont_know' and worker != 0").groupby("task").head(2)
    with cb.Campaign.create("c.db", fitted, 0.999999) as campaign:
        campaign.add(votes)
        found = campaign.next(0, 30)
    matrix = fitted.errors_.loc[0].drop("dont_know")
    likelihood, power = (matrix / matrix.sum()).to_numpy(), fitted._fit.scorer.power
    for task, posterior in fitted.predict_proba(votes).iterrows():
        n = found["answers_used"][task]
        expected = reference.information(posterior, likelihood) * ((n + 1) * power[n + 1] - n * power[n])
        assert found["gain"][task] == pytest.approx(expected)
    assert found["gain"].is_monotonic_decreasing
