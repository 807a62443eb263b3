"""The value of further answers, against simulated tasks and literal sums."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import crowdbayes as cb
from crowdbayes.base.model import judge_of
from crowdbayes.kinds.classes.estimator import scorer_of
from crowdbayes.stopping import plan
from crowdbayes.stopping.batches import _rates, _share
from tests.helpers import frame

GAINS = np.array([0.9, 0.7, 0.5, 0.4, 0.3, 0.3])


def walks(odds, n=200_000):
    """The log-odds of the true class after each vote, for tasks whose best class starts with these."""
    rng = np.random.default_rng(0)
    start = np.where(rng.random(n) < expit(odds), odds, -odds)
    steps = rng.normal(GAINS, np.sqrt(2 * GAINS), (n, len(GAINS)))
    return start[:, None] + steps.cumsum(axis=1)


@pytest.mark.parametrize(("place", "rung"), [(0, 40), (10, 45), (25, 30)])
def test_simulated_tasks_take_the_forecast_answers_and_end_with_the_forecast_error(place, rung):
    values, answers, errors = plan._solve(GAINS)
    paths, price = walks(plan.ODDS[place]), plan.PRICES[rung]
    goes_on = [np.interp(np.abs(paths[:, k]), plan.ODDS, values[k + 1]) > price for k in range(len(GAINS) - 1)]
    used = 1 + np.cumprod(goes_on, axis=0).sum(axis=0)
    assert used.mean() == pytest.approx(answers[0, place, rung], rel=0.06)  # the odds are on a grid
    assert (paths[np.arange(len(used)), used - 1] < 0).mean() == pytest.approx(errors[0, place, rung], rel=0.04)


def test_no_fixed_count_or_threshold_costs_less():
    _, answers, errors = plan._solve(GAINS)
    paths, rung = walks(0.5), 45
    costs = []
    for most, level in itertools.product(range(1, len(GAINS) + 1), [1, 1.5, 2, 2.5, 3, 4, np.inf]):
        used = 1 + np.cumprod(np.abs(paths[:, : most - 1]) < level, axis=1).sum(axis=1)
        costs.append(plan.PRICES[rung] * used.mean() + (paths[np.arange(len(used)), used - 1] < 0).mean())
    assert 0.9 * min(costs) < plan.PRICES[rung] * answers[0, 5, rung] + errors[0, 5, rung] < min(costs) + 0.001


def test_a_vote_keeps_the_chances_and_never_adds_to_the_error():
    moves = plan._moves(0.6)
    assert moves.sum(axis=1) == pytest.approx(1)
    assert (moves @ plan.ERRORS <= plan.ERRORS * 1.001)[:60].all()


def test_the_confusion_of_a_guesser_is_a_half_however_they_guess(fitted):
    scorer, proportions = scorer_of(fitted), np.array([0.6, 0.3, 0.1])
    guesser, worker = np.tile([[0.7], [0.1], [0.1], [0.1]], 3), np.vstack([0.1 + 0.7 * np.eye(3), np.ones(3)])
    assert scorer.skill(np.log(guesser)).confusion(proportions) == pytest.approx(0.5)
    assert scorer.skill(np.log(worker)).confusion(proportions) == pytest.approx(0.15)


def test_missing_a_rare_class_weighs_more():
    model = cb.Consensus().fit(cb.simulate(1000, 30, class_prior=[9, 1], skill=0.9).answers)
    common, rare = (
        plan.Plan.of(judge_of(model).signal(), 10).outlook(np.array([[0.9, 0.1], [0.1, 0.9]]), np.ones(2)).value
    )
    assert common > 2 * rare


@pytest.mark.parametrize("seed", range(5))
def test_a_batch_is_shared_as_a_search_of_every_split_would(seed):
    rng = np.random.default_rng(seed)
    gains, room = np.sort(rng.random((4, 3)))[:, ::-1].cumsum(axis=1), rng.integers(1, 4, 4)

    def total(counts):
        return sum(row[n - 1] for row, n in zip(gains, counts, strict=True) if n)

    for n in range(room.sum() + 1):
        splits = [counts for counts in itertools.product(*map(range, room + 1)) if sum(counts) == n]
        assert total(_share(_rates(gains, room), room, n)) == pytest.approx(max(map(total, splits)))


def test_three_answers_that_turn_a_label_are_not_hidden_by_a_worthless_first():
    assert _share(
        _rates(np.array([[0, 0, 0.9], [0.2, 0.3, 0.35]]), np.array([3, 3])), np.array([3, 3]), 3
    ).tolist() == [3, 0]


def test_suggested_answers_mend_more_labels_than_as_many_spread_evenly():
    answers, truth, _ = cb.simulate(3000, 50, answers_per_task=12, skill=0.75, difficulty=0.5)
    step = answers.groupby("task").cumcount()
    counts = cb.suggest(cb.Consensus().fit(answers[step < 3]), answers[step < 3], 3000, max_answers=12)
    assert (counts.sum(), counts.min() >= 1, counts.max() <= 9) == (3000, True, True)
    ours, even = (
        (cb.Consensus().fit_predict(answers[kept]) == truth).mean()
        for kept in (step < 3 + answers["task"].map(counts).fillna(0), step < 4)
    )
    assert ours > even + 0.015


def test_new_tasks_come_first_gold_gets_none_and_a_lack_of_room_is_told(fitted):
    answers = frame([("split", 0, "c0"), ("split", 1, "c1"), ("gold", 0, "c0"), ("gold", 1, "c1")])
    settings = {"tasks": ["new"], "true_labels": pd.Series({"gold": "c0"})}
    assert cb.suggest(fitted, answers, 1, **settings).to_dict() == {"new": 1}
    assert cb.suggest(fitted, answers, 500, **settings).sum() == 500
    assert cb.suggest(fitted, answers, 0).empty
    with pytest.warns(cb.CrowdWarning, match="room for only 4 more answers"):
        assert cb.suggest(fitted, answers, 9, max_answers=3, **settings).to_dict() == {"new": 3, "split": 1}
    with pytest.raises(cb.InputError, match="n must be"):
        cb.suggest(fitted, answers, -1)
