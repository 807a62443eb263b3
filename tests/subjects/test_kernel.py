from itertools import combinations

import numpy as np
import pytest

from crowdbayes import _core
from crowdbayes.kinds.ticks.rates import Counts, estimate
from tests.reference import surveys as reference


def random_tables(rng, n):
    counts = Counts.zeros(n)
    for array in counts.arrays():
        array[:] = 20 * rng.random(array.shape)
    counts.by_rate[:, :, 0] /= 5
    counts.look[:n] *= 1 - np.eye(n)
    return estimate(counts)


def judge(tables, replies, skills, known=None, dependence=0.0, counts=None, favour=0.0):
    every = [*replies, known or ()]
    indptr, ticks = np.cumsum([0, *map(len, every)]), np.array([c for reply in every for c in reply], np.int32)
    sets, n = _core.Sets(indptr, ticks, *tables), len(tables.look)
    if counts:
        sets.count_into(*counts)
    best, figures, present = np.zeros((1, n // 8 + 1), np.uint8), np.zeros((1, 3)), np.zeros((1, n + 1), np.float32)
    truth = np.array([-1 if known is None else len(replies)], np.int32)
    spans = np.array([0]), np.array([len(replies)]), np.arange(len(replies), dtype=np.int32)
    sets.judge(*spans, skills, truth, dependence, favour, best, figures, present)
    return tuple(np.flatnonzero(np.unpackbits(best[0], bitorder="little"))), figures[0], present[0]


def subsets(n, most):
    return [own for size in range(most + 1) for own in combinations(range(n), size)]


@pytest.mark.parametrize("seed", range(12))
def test_the_posterior_is_the_literal_one(seed):
    """With three choices, at most one tick or one present choice is ever unaccounted for, and the kernel is exact."""
    rng = np.random.default_rng(seed)
    tables, options = random_tables(rng, 3), subsets(3, 2)
    replies = [(0,), (1, 2), *(options[at] for at in rng.integers(len(options), size=3)), ()]
    skills, sets, dependence = rng.gamma(4, 0.25, (len(replies), 3)), subsets(3, 3), 0.1 * (seed % 2)
    joint, evidence = reference.posterior(tables, replies, skills, sets)
    chances = joint.sum(axis=1) ** (1 / (1 + dependence * (len(replies) - 1)))
    chances /= chances.sum()
    best, figures, present = judge(tables, replies, skills, dependence=dependence)
    costs = [max([1, *(tables.stake[s] for s in own if s not in best)]) * (own != best) for own in sets]
    assert best == sets[chances.argmax()]
    assert figures == pytest.approx([chances.max(), chances @ costs, evidence])
    assert present == pytest.approx([*(chances @ [s in own for own in sets] for s in range(3)), chances[0]], abs=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_leaving_sets_out_changes_little(seed):
    """Of the choices that nobody ticked, only two are weighed one by one."""
    rng = np.random.default_rng(seed)
    counts = Counts.zeros(7)
    counts.by_choice[:7, 5], counts.sizes[:3] = 100 * rng.random(7), np.array([[200], [90], [15]])
    counts.look[:7] = 10 * rng.random((7, 7)) ** 4 * (1 - np.eye(7))
    tables, replies = estimate(counts), [(0,), (1,), (0,), ()][: 2 + seed % 3]
    skills, sets = np.ones((len(replies), 3)), subsets(7, 3)
    chances = reference.posterior(tables, replies, skills, sets)[0].sum(axis=1)
    best, figures, _ = judge(tables, replies, skills)
    assert figures[0] == pytest.approx(chances[sets.index(best)], abs=0.02)


def test_the_counts_are_those_of_the_known_set():
    tables, counts, by_answer = random_tables(np.random.default_rng(0), 4), Counts.zeros(4), np.zeros((4, 6))
    judge(tables, [(0,), (), (0, 3), (2,)], np.ones((4, 3)), known=(0,), counts=[by_answer, *counts.arrays()])
    misnamed = by_answer[3, 1]
    assert 0 < misnamed < 1
    expected = [[0, 0, 0], [1, 0, 0], [0, 0, 1], [1 - misnamed, misnamed, 1 - misnamed]]
    assert by_answer[:, :3] == pytest.approx(np.array(expected))
    assert counts.look[0] == pytest.approx([0, 0, misnamed, 0])
    assert counts.squares == pytest.approx(counts.look**2)
    assert counts.by_choice[:, 5] == pytest.approx([1, 0, 0, 0, 0])
    assert counts.by_rate[:, :, 0].sum(axis=0) == pytest.approx([2 - misnamed, 0, misnamed, 0, 2 - misnamed])


def test_the_prior_on_sets_has_the_shares_and_sizes_of_the_counts():
    counts = Counts.zeros(4)
    counts.by_choice[:4, 5], counts.sizes[:4] = [6000, 3000, 1500, 900], np.array([[1000], [2000], [600], [200]])
    tables, sets = estimate(counts, estimate(counts, estimate(counts))), subsets(4, 4)
    prior = np.array([np.exp(tables.log_size[len(own)]) * tables.weight[list(own)].prod() for own in sets])
    assert np.bincount(list(map(len, sets)), prior) == pytest.approx(np.array([10, 20, 6, 2, 0]) / 38, abs=0.002)
    shares = np.array([prior @ [s in own for own in sets] for s in range(4)])
    assert shares / shares.sum() == pytest.approx(np.array([60, 30, 15, 9]) / 114, abs=0.005)


def test_bad_codes_are_refused():
    tables = random_tables(np.random.default_rng(0), 3)
    with pytest.raises(ValueError, match="out of range"):
        judge(tables, [(3,)], np.ones((1, 3)))
    with pytest.raises(ValueError, match="a skill per answer"):
        judge(tables, [(1,)], np.ones((2, 3)))


@pytest.mark.parametrize("seed", range(12))
def test_a_rare_choice_is_favoured_if_it_has_votes_and_a_chance(seed):
    rng = np.random.default_rng(seed)
    tables = random_tables(rng, 3)._replace(stake=np.array([20.0, 2, 8, 4]))
    replies, sets = [(0,), (1,), (), (1,)][: 3 + seed % 2], subsets(2, 2)
    skills = rng.gamma(4, 0.25, (len(replies), 3))
    chances = dict(
        zip(subsets(3, 3), reference.posterior(tables, replies, skills, subsets(3, 3))[0].sum(1), strict=True)
    )
    merit = {own: chances[own] * (25 if 0 in own and len(replies) == 3 and chances[own] > 0.05 else 1) for own in sets}
    assert judge(tables, replies, skills, favour=2.0)[0] == max(sets, key=merit.get)
