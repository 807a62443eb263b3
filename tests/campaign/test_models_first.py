"""Machines label everything, and people answer where they are needed."""

import numpy as np
import pandas as pd
import pytest

import crowdbayes as cb
from tests import guides

ANSWERS, TRUTH, _ = cb.simulate(4000, 30, 3, answers_per_task=5, skill=0.8, seed=1)
MACHINES = pd.concat(guides.machine(TRUTH, right, f"m{at}", seed=at) for at, right in enumerate([0.85, 0.8, 0.75]))
PILOT, AUDIT, REST = (TRUTH.index[ends] for ends in (slice(500), slice(500, 1300), slice(1300, None)))


def among(rows, tasks):
    return rows[rows["task"].isin(tasks)]


@pytest.fixture(scope="module")
def model():
    return cb.Consensus().fit(among(ANSWERS, PILOT), machines=among(MACHINES, PILOT))


def test_a_certificate_covers_the_machines_alone(model, here):
    cb.certify(model, ANSWERS[:0], TRUTH[AUDIT], machines=among(MACHINES, AUDIT), max_answers=0).save("c.json")
    certificate = cb.Certificate.load("c.json")
    assert (certificate.min_answers, certificate.max_answers) == (0, 0) and "by machines alone" in str(certificate)
    found = cb.retire(model, ANSWERS[:0], machines=among(MACHINES, REST), certificate=certificate)
    retired = found.query("status == 'retired'")
    assert len(retired) > 0.5 * len(REST) and (retired["label"] != TRUTH[retired.index]).mean() < 0.05
    assert set(found["status"]) == {"retired", "needs_expert"} and not found["answers_used"].any()
    with cb.Campaign.create("c.db", model, certificate=certificate) as campaign:
        campaign.add_tasks(machines=among(MACHINES, REST))
        assert campaign.status()["status"].to_dict() == found["status"].to_dict()
    with pytest.raises(cb.InputError, match="only machines can label"):
        cb.certify(model, among(ANSWERS, AUDIT), TRUTH[AUDIT], max_answers=0)


def test_a_campaign_keeps_its_error_with_no_answers_at_all(model, here):
    with cb.Campaign.create("c.db", model, error=0.1, max_answers=0) as campaign:
        campaign.add_tasks(machines=among(MACHINES, REST))
        while len(queue := campaign.expert_queue().query("audit")):
            campaign.add_verdicts(TRUTH[queue.index])
            campaign.refit()
        status, summary = (
            campaign.status(details=True).query("status == 'retired' and not by_expert"),
            campaign.summary(),
        )
    wrong = (status["label"] != TRUTH[status.index]).mean()
    assert summary.verified and len(status) > 0.6 * len(REST) and wrong < min(summary.error.high, 0.1)
    with pytest.raises(cb.InputError, match="nobody checks the machines"):
        cb.Campaign.create("d.db", cb.Consensus(classes=["c0", "c1", "c2"]), max_answers=0)


def test_a_small_budget_goes_where_the_machines_differ(here):
    given, wide = (
        ANSWERS.set_index(["task", "worker"])["label"],
        MACHINES.pivot(index="task", columns="worker", values="label"),
    )
    with cb.Campaign.create("c.db", cb.Consensus(classes=["c0", "c1", "c2"]), budget=0.15) as campaign:
        campaign.add_tasks(machines=wide)
        while (campaign.status()["status"] == "open").any():
            tasks = campaign.status().query("status == 'open'").index[:100]
            used = campaign.status()["answers_used"]
            spent = [task for task in tasks if used[task] == 5]
            campaign.close_tasks(spent) if spent else None
            rows = [(task, *[*given[task].items()][used[task]]) for task in tasks if used[task] < 5]
            campaign.add(pd.DataFrame(rows, columns=["task", "worker", "label"]))
        campaign.add_verdicts(TRUTH[campaign.expert_queue().query("audit").index])
        status, summary, totals = campaign.status(), campaign.summary(), campaign.totals()
    asked, split, true = status["answers_used"] > 0, wide.nunique(axis=1) > 1, TRUTH.value_counts()[totals.index]
    assert status["answers_used"].sum() <= 600 and split[asked].mean() > split.mean() + 0.15
    assert (status["label"] == TRUTH).mean() > (cb.MajorityVote().fit_predict(MACHINES) == TRUTH).mean() + 0.01
    assert np.isfinite(summary.error.estimate) and ((totals["low"] <= true) & (true <= totals["high"])).sum() >= 2
