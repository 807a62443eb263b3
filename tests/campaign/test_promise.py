"""A campaign that was asked for an error."""

import numpy as np
import pytest
from scipy.stats import binom

import crowdbayes as cb
from crowdbayes.campaign import promise
from tests.campaign.driver import blank, drive, error_of
from tests.helpers import slow

ANSWERS, TRUTH, _ = cb.simulate(1500, 40, answers_per_task=8, skill=0.82, difficulty=1.2, seed=4)
FOOLED = TRUTH.where(TRUTH.index % 4 > 0, TRUTH.map({"c0": "c1", "c1": "c0"}))  # the whole crowd errs on a quarter


@pytest.mark.parametrize("target", [0.02, 0.1, 0.3, 0.5])
def test_a_rule_at_the_target_is_verified_at_most_one_time_in_ten_however_often_one_looks(target):
    """Exactly, by following the chance of each count of losses that has not yet verified."""
    alive, verified = np.ones(1), 0.0
    for n in range(1, 20 * promise.audit_size(target) // 4):
        alive = np.convolve(alive, [1 - target, target])
        if n >= promise.ENOUGH and (most := int(np.floor(promise.most_losses(n, target)))) >= 0:
            verified += alive[: most + 1].sum()
            alive[: most + 1] = 0
    assert 0.05 < verified < 0.1
    size = promise.audit_size(target)
    assert binom.cdf(promise.most_losses(size, target), size, promise.AIM * target) > 0.7


def test_the_error_is_kept_and_what_the_crowd_cannot_do_goes_to_the_experts(here):
    with cb.Campaign.create("c.db", blank(), error=0.1, max_answers=8) as campaign:
        status, summary = drive(campaign, ANSWERS, size=300, truth=TRUTH), campaign.summary()
    assert summary.verified and "With 90% confidence it is under the 10%" in str(summary) and status["verified"].any()
    assert error_of(status, TRUTH) < 0.1 and (status["label"] != TRUTH)[status["status"] == "needs_expert"].mean() > 0.2
    assert summary.n_retired > 750 and summary.n_needs_expert > 100 and status["by_expert"].sum() <= 250


def test_without_verdicts_the_labels_are_unverified_everywhere(here, cli):
    with cb.Campaign.create("c.db", blank(), error=0.1, max_answers=8) as campaign:
        status, summary = drive(campaign, ANSWERS, size=500), campaign.summary()
    assert not summary.verified and not status["verified"].any() and np.isnan(summary.error.estimate)
    assert summary.n_asked >= promise.ENOUGH
    for command in ("summary", "status", "export"):
        done = cli(f"campaign {command} c.db")
        assert "unverified" in done.stdout + done.stderr


def test_an_error_out_of_reach_is_said_early_and_another_can_be_kept(here):
    with cb.Campaign.create("c.db", blank(), error=0.05, max_answers=8) as campaign:
        status = drive(campaign, ANSWERS, size=300, truth=FOOLED)
        with pytest.warns(cb.CrowdWarning, match="5% is out of this crowd's reach: by the verdicts"):
            summary = campaign.summary()
        unseen = (status["status"] == "retired") & ~status["by_expert"]
        assert not summary.verified and not unseen.any() and status["by_expert"].sum() < promise.audit_size(0.05) / 2
        assert len(campaign.aim(0.5)) > 700
        while len(asked := campaign.expert_queue().query("audit").index):
            campaign.add_verdicts(FOOLED[asked])
        summary = campaign.summary()
        assert summary.verified and summary.error.low < error_of(campaign.status(details=True), FOOLED) < 0.5


def test_late_verdicts_take_back_what_cannot_be_vouched_for(here):
    with cb.Campaign.create("c.db", blank(), error=0.1, max_answers=8) as campaign:
        assert (drive(campaign, ANSWERS, size=500)["status"] == "retired").mean() > 0.5
        last = campaign.events().index[-1]
        while len(asked := campaign.expert_queue().query("audit").index):
            campaign.add_verdicts(FOOLED[asked])
        assert (campaign.events(last)["status"] == "needs_expert").sum() > 700
        assert not len(campaign.status(details=True).query("status == 'retired' and not by_expert"))


def test_only_a_campaign_with_an_error_can_aim_at_another(here):
    with cb.Campaign.create("c.db", blank()) as campaign, pytest.raises(cb.InputError, match="started with an error"):
        campaign.aim(0.1)


@pytest.mark.parametrize("name", [slow("sp"), slow("zencrowd_all"), slow("tweet_sentiment")])
def test_real_sets(name):
    from benchmarks.promise import of_classes

    found = of_classes(name, 0)
    assert found["verdicts"] <= 250 and found["error"] <= 0.11 and found["retired"] > 0.2
