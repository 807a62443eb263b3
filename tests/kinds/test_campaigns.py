"""Campaigns, their dashboard and the report, for every kind."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import crowdbayes as cb
from crowdbayes.base.model import judge_of
from crowdbayes.base.workers import worker_records
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.live import experts, views
from crowdbayes.campaign.live.downloads import TABLES
from crowdbayes.campaign.live.overview import overview, workers
from crowdbayes.campaign.team import OWNER
from tests.kinds.crowds import LENGTH, N_TASKS


def test_a_fixed_campaign_retires_as_retire_does(project, model, here):
    with cb.Campaign.create("c.db", model, 0.8, max_answers=5) as campaign:
        for _, rows in project.answers.groupby(project.answers["task"] % 3):
            campaign.add(rows)
        assert campaign.add(project.answers).attrs["added"] == 0
        assert_frame_equal(campaign.status(), cb.retire(model, project.answers, 0.8, max_answers=5), check_dtype=False)


def test_a_campaign_learns_and_takes_gold_verdicts_and_machines(project, here):
    gold, true = project.truth_of(range(8)), project.total(project.truth)
    with cb.Campaign.create("c.db", project.new(), true_labels=gold, max_answers=LENGTH, audit=0.3) as campaign:
        campaign.add_tasks(range(N_TASKS + 1), machines=project.machine())
        campaign.add(project.answers)
        campaign.close_tasks()
        campaign.add_verdicts(project.truth_of(waiting := campaign.expert_queue().index))
        campaign.refit()
    with cb.Campaign("c.db") as campaign:
        status, summary, model = campaign.status(details=True), campaign.summary(), campaign.model
        totals = campaign.totals(confidence=0.999).loc[true.index]
    assert set(status.index[status["by_expert"]]) == {*range(8), *waiting} - {N_TASKS} and pd.isna(
        status["label"][N_TASKS]
    )
    assert (summary.n_answers, summary.basis) == (N_TASKS * LENGTH, "experts") and summary.error.estimate < 0.3
    assert set(totals["basis"]) == {"gold"} and ((totals["low"] <= true) & (true <= totals["high"])).all()
    assert cb.retire(model, project.answers, machines=project.machine())["confidence"].mean() > 0.7


def test_a_campaign_learns_from_its_gold(project, here):
    def learned(name, gold):
        with cb.Campaign.create(name, project.new(), true_labels=gold) as campaign:
            campaign.add(project.answers)
            return campaign.status()["confidence"][60:]

    assert not np.allclose(learned("a.db", None), learned("b.db", project.truth_of(range(60))))


def test_the_dashboard_has_every_view(project, here):
    with cb.Campaign.create("c.db", project.new(), max_answers=LENGTH, audit=0.1) as campaign:
        campaign.add(project.answers)
        assert len(campaign.next("a newcomer")) == 0 < len(campaign.expert_queue())
        task = campaign.status().query("status == 'retired'").index[0]
    with (ledger := Ledger("c.db")).transaction():
        whole, story, people = overview(ledger), views.story(ledger, str(task)), workers(ledger)
        queue = [views.case(ledger, name, OWNER) for name in experts.candidates(ledger, experts.Desk(OWNER))[:3]]
        json.dumps([whole, queue, story, views.standing(ledger), views.doubtful(ledger, 5)])
        assert all(len(download(ledger).columns) > 1 for download in TABLES.values())
    ledger.store.close()
    assert whole["classes"] and all(0 < worker["accuracy"] <= 1 for worker in people)
    assert all(one["choices"] or one["typed"] for one in queue[0]["questions"]) and len(queue) == 3
    assert re.fullmatch(
        r"(\d said .+|Its 6 answers .+), and (it reached the limit|another answer was not worth its cost)\.",
        story["why"],
    )
    assert len(story["answers"]) == LENGTH and all(one["said"] for one in story["answers"])
    assert (story["answers"][-1]["label"], story["answers"][-1]["confidence"]) == (
        story["label"],
        pytest.approx(story["confidence"]),
    )


def test_a_worker_who_does_not_look_gets_a_warning(project):
    """Their answers are those that somebody gave to other tasks."""
    given = project.answers[project.answers["worker"] == project.answers.groupby("task")["worker"].transform("first")]
    moved = given.assign(worker=99, task=(given["task"] + 7) % N_TASKS)
    moved = given.assign(worker=99, label=moved.sort_values("task")["label"].to_numpy()) if "left" in given else moved
    judge = judge_of(project.new().fit(answers := pd.concat([project.answers, moved], ignore_index=True)))
    records = worker_records(judge, answers.groupby(answers["worker"].astype(str))["task"].nunique())
    assert records["warning"]["99"] and (records["warning"] != "").sum() <= 4


def test_the_report(project, here):
    sites = pd.Series(["<b>north", "south"] * (N_TASKS // 2), name="site")
    cb.write_report(
        project.answers,
        "r.html",
        model=project.new(),
        true_labels=project.truth_of(range(25)),
        truth=project.truth,
        totals_by=sites,
        random_gold=True,
        title="<i>",
    )
    page = Path("r.html").read_text()
    words = re.sub(r"<[^>]*>", " ", page)
    for part in (
        "What a campaign would save",
        "From a cold start",
        "prediction-powered",
        "truth the fit never saw",
        "An expert",
        "were right",
        "the model expects",
    ):
        assert part in words
    assert "Least accurate" in words or "Confusion matrices" in words
    assert (
        "<i>" not in page
        and "<b>north" not in page
        and not re.search(r"\b(nan|None)\b", words)
        and page.count("<img") > 1
    )
