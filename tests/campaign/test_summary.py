import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta, binom

import crowdbayes as cb
from crowdbayes.campaign.intervals import mean_range
from tests.campaign.driver import blank, drive, error_of


@pytest.mark.parametrize(("total", "n"), [(0, 10), (3, 40), (40, 40), (200, 3000)])
def test_the_range_ends_where_the_mixture_is_twenty_times_as_likely(total, n):
    means = beta.ppf((np.arange(200_000) + 0.5) / 200_000, 0.5, 2)
    mixture = binom.pmf(total, n, means).mean()
    for end in mean_range(total, n):
        assert end in (0, 1) or 20 <= mixture / binom.pmf(total, n, end) < 23


def test_the_range_holds_at_every_look_where_a_fixed_one_does_not():
    totals, sizes = np.cumsum(np.random.default_rng(0).random((300, 400)) < 0.1, axis=1), np.arange(1, 401)
    ours = np.zeros((401, 401), bool)
    for n, column in zip(sizes, totals.T, strict=True):
        for total in np.unique(column):
            low, high = mean_range(total, n)
            ours[total, n] = not low <= 0.1 <= high
    fixed = (binom.cdf(totals, sizes, 0.1) < 0.025) | (binom.sf(totals - 1, sizes, 0.1) < 0.025)
    assert ours[totals, sizes].any(axis=1).mean() <= 0.05 < 0.15 < fixed.any(axis=1).mean()


def test_the_intervals_hold_the_truth_at_every_look(here):
    answers, truth, _ = cb.simulate(1500, 60, answers_per_task=10, skill=0.8, difficulty=1.0, seed=6)
    looks = []
    with cb.Campaign.create("c.db", blank(), max_answers=10, control=0.05, audit=0.05) as campaign:

        def watch():
            looks.append((campaign.summary(), error_of(campaign.status(details=True), truth)))

        status = drive(campaign, answers, size=400, truth=truth, watch=watch)
    saving, (first, _), (last, error) = 1 - status["n_answers"].mean() / 10, looks[0], looks[-1]
    assert all(one.saving.low - 1e-9 <= saving <= one.saving.high + 1e-9 for one, _ in looks)
    assert all(one.error.low <= actual <= one.error.high for one, actual in looks if actual == actual)
    assert (first.basis, first.error[1:], last.basis) == ("none", (0, 1), "experts")
    assert last.error.high - last.error.low < 0.25
    assert last.error.estimate == pytest.approx(error, abs=2 * np.sqrt(error * (1 - error) / last.n_checked))
    assert (last.n_answers, last.saving.estimate) == (status["n_answers"].sum(), pytest.approx(saving))
    assert looks[len(looks) // 2][0].saving.estimate == pytest.approx(saving, abs=0.06)
    assert "rests on" in str(last)


@pytest.mark.parametrize("fixed", [False, True])
def test_agreement_with_the_crowd_is_never_called_the_error(here, cli, fixed):
    answers, truth, _ = cb.simulate(800, 40, answers_per_task=8, skill=0.88)
    truth = truth.where(truth.index % 3 > 0, truth.map({"c0": "c1", "c1": "c0"}))  # on which the whole crowd errs
    model = cb.Consensus().fit(answers) if fixed else blank()
    with cb.Campaign.create("c.db", model, max_answers=8, **{} if fixed else {"control": 0.05, "audit": 0}) as campaign:
        drive(campaign, answers, size=400)
        summary = campaign.summary()
    assert np.isnan(summary.error.estimate) and (summary.error[1:], summary.verified) == ((0, 1), False)
    assert fixed or (summary.disagreement.estimate < 0.1 and "a floor for the error" in str(summary))
    for words in (str(summary), cli("campaign summary c.db").stdout, cli("campaign status c.db").stdout):
        assert "not measured yet" in words and "10 more verdicts" in words and "campaign audit FILE -n 100" in words
    cli("campaign audit c.db -n 100 -o sheet.csv")
    sheet = pd.read_csv("sheet.csv").query("audit")
    assert len(sheet) == 100 and sheet["label"].isna().all()
    truth[sheet["task"]].to_csv("verdicts.csv")
    cli("campaign add c.db --gold verdicts.csv")
    with cb.Campaign("c.db") as campaign:
        summary = campaign.summary()
    assert summary.verified and summary.n_checked >= 90 and 0.1 < summary.error.low < 1 / 3 < summary.error.high


def test_the_control_shows_how_long_tasks_would_have_run():
    answers = cb.simulate(3000, 40, answers_per_task=10, skill=0.85).answers
    answers = answers[answers.groupby("task").cumcount() < 4 + answers["task"] % 7]
    result = cb.rehearse(answers, budget=2.5)
    saving = result.summary.saving
    assert 0.4 < saving.low < 1 - result.result["share"] < saving.high < 0.75
    assert result.summary.full_length == pytest.approx(7, abs=1)


def second_half(**changes):
    """Two parts of a project, with their own tasks and workers."""
    settings = {"answers_per_task": 10, "skill": 0.88, "skill_spread": 0.3, "class_prior": [3, 1]}
    first, second = cb.simulate(700, 30, **settings).answers, cb.simulate(500, 30, seed=1, **settings | changes).answers
    return pd.concat([first, second.assign(task=second["task"] + 700, worker=second["worker"] + 30)])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({}, None),
        ({"skill": 0.62}, "The crowd.* changed"),
        ({"class_prior": [1, 2]}, "The tasks have changed: the class 'c1'"),
    ],
)
def test_a_change_is_noticed(here, changes, message):
    with cb.Campaign.create("c.db", blank(), max_answers=10) as campaign:
        drive(campaign, second_half(**changes), "by task", size=100)
        if message is None:
            assert campaign.summary().warnings == []
        else:
            with pytest.warns(cb.CrowdWarning, match=message):
                assert len(campaign.summary().warnings) == 1


def test_an_empty_or_fitted_campaign_has_a_summary(fitted, crowd, here):
    with cb.Campaign.create("a.db", blank()) as empty, cb.Campaign.create("b.db", fitted, max_answers=8) as fixed:
        assert (empty.summary().n_answers, empty.summary().cost) == (0, None)
        fixed.add(crowd.answers, price=0.05)
        fixed.close_tasks()
        summary = fixed.summary()
    assert (summary.basis, summary.cost, summary.saving.estimate) == ("none", pytest.approx(120), 0.25)
