"""The compiled kernels for numbers and marks, against their literal references."""

import numpy as np
import pytest

from crowdbayes import _core
from tests.reference import measures as reference


@pytest.mark.parametrize(("n", "tail", "wild"), [(1, 4, 0), (2, 2, 0), (5, 4, 1), (9, 30, 0), (12, 1.5, 3)])
def test_the_posterior_of_a_number(n, tail, wild):
    rng, levels = np.random.default_rng(n), np.array([0.05, 0.5, 0.95])
    scales = rng.uniform(0.05, 0.3, n)
    values = rng.normal(0.4, scales) + 3 * (np.arange(n) < wild)
    quantiles, moments, penalty = np.empty((1, 3)), np.empty((3, n)), np.empty(1)
    _core.weigh_numbers(np.array([0, n]), values, 1 / scales, tail, levels, quantiles, moments, penalty)
    expected = reference.posterior(values, scales, tail, levels)
    assert np.abs(quantiles[0] - expected[0]).max() < 0.05 * np.ptp(expected[0])
    assert moments == pytest.approx(expected[1], abs=0.05, rel=0.03)
    assert penalty[0] == pytest.approx(expected[2], rel=0.03)


@pytest.mark.parametrize("boxes", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_matching_takes_the_best_pairs_first(seed, boxes):
    rng, views = np.random.default_rng(seed), []
    true = rng.uniform(0, 25, (12, 2))
    true = np.hstack([true, true + rng.uniform(5, 9, (12, 2))]) if boxes else true
    for share in (0.8, 0.6, 0, 0.9, 0.7, 0.5):
        own = true[rng.random(12) < share]
        views.append(own + rng.normal(0, 0.7, own.shape))
    variances, starts = rng.uniform(0.3, 1, 6) / (50 if boxes else 1), np.cumsum([0, *map(len, views)])
    found, alone = np.full(starts[-1], -1), 0.0 if boxes else -5.0
    _core.match_marks(
        np.array([0, 6]), starts, variances, np.vstack(views), np.full(len(found), alone), 4, 30, 3, found
    )
    expected = [sorted(starts[v] + m for v, m in own) for own in reference.match(views, variances, alone, 4, 3)]
    assert sorted(np.flatnonzero(found == one).tolist() for one in set(found)) == sorted(expected)
    assert 6 < len(expected) < len(found) / 2


def test_they_refuse_what_reaches_outside_their_arrays():
    one = np.ones(1)
    with pytest.raises(ValueError, match="do not fit"):
        _core.weigh_numbers(np.array([0, 2]), one, one, 4, one / 2, np.empty((1, 1)), None, one)
    with pytest.raises(ValueError, match="do not fit"):
        _core.match_marks(np.array([0, 1]), np.array([0, 1]), one, np.ones((1, 2)), one, 4, 9, 1, np.array([1]))
