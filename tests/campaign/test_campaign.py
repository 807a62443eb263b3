import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import crowdbayes as cb
from tests.campaign.conftest import POLICY
from tests.helpers import frame


@given(cuts=st.lists(st.integers(0, 320), max_size=5), overlap=st.booleans(), ids=st.booleans())
def test_any_batching_ends_with_the_decisions_of_retire(fitted, live, tmp_path_factory, cuts, overlap, ids):
    answers, workers = live[0].assign(answer_id=range(320)) if ids else live[0], live[1]
    edges, retired = [0, *sorted(cuts), 320], []
    with cb.Campaign.create(tmp_path_factory.mktemp("c") / "c.db", fitted, **POLICY) as project:
        for start, stop in zip(edges, edges[1:], strict=False):  # noqa: RUF007
            retired += list(project.add(answers[0 if overlap else start : stop], workers=workers).index)
        expected = cb.retire(fitted, answers, workers=workers, **POLICY)
        assert_frame_equal(project.status(), expected)
    assert sorted(retired) == list(expected.index[expected["status"] == "retired"])


@pytest.mark.filterwarnings("ignore:.*got the pooled table")
def test_single_answers_late_answers_and_adding_twice(campaign, fitted, live):
    answers = live[0][:300].query("task < 8")
    late = sum(campaign.add(row).attrs["late"] for row in answers.to_dict("records"))
    before = campaign.status(details=True)
    assert_frame_equal(campaign.status(), cb.retire(fitted, answers, **POLICY))
    assert late == before["late_answers"].sum() == len(answers) - before["answers_used"].sum() > 0
    again = campaign.add(answers)
    assert (len(again), again.attrs["added"], again.attrs["known"]) == (0, 0, len(answers))
    with cb.Campaign("c.db") as reopened:
        assert_frame_equal(reopened.status(details=True), before)
        assert reopened.answers()["label"].tolist() == answers["label"].tolist()


@pytest.mark.filterwarnings("ignore:.*got the pooled table")
def test_next_prefers_doubtful_tasks_and_never_repeats_one(campaign, fitted):
    best, middling = fitted.workers_["accuracy"].sort_values().index[[-1, 20]]
    campaign.add(frame([("mine", best, "dont_know"), ("half known", middling, "c0")]))
    campaign.add_tasks(["untouched"])
    campaign.add(frame([("done", worker, "c1") for worker in range(40)]))
    suggested = campaign.next(best)
    assert list(suggested.index) == ["untouched", "half known"]
    assert suggested["gain"].iloc[0] > campaign.next(middling)["gain"]["untouched"] > 0
    assert len(campaign.next("stranger", 2)) == 2


def test_a_verdict_retires_its_task_and_outlasts_a_refit(campaign, live):
    campaign.add(live[0], workers=live[1])
    task = campaign.status().query("label == 'c0'").index[0]
    campaign.add_verdicts({task: "c2"})
    campaign.refit(reopen=True)
    assert campaign.status(details=True).loc[task, ["label", "status", "by_expert"]].tolist() == ["c2", "retired", True]
    assert campaign.model.probas_.loc[str(task), "c2"] == 1
    with pytest.raises(cb.InputError, match="no task 'typo'"):
        campaign.add_verdicts({"typo": "c0"})


@pytest.mark.filterwarnings("ignore:.*got the pooled table")
def test_a_refit_reports_changes_and_reopens_only_on_request(campaign, live):
    campaign.add(live[0], workers=live[1])
    before = campaign.status().query("status != 'open'")
    changes = campaign.refit().query("status != 'open'")
    assert len(changes) > 0
    assert_frame_equal(campaign.status().loc[before.index], before)
    assert_frame_equal(campaign.refit(reopen=True), changes)
    expected = cb.retire(campaign.model, live[0], **POLICY)
    assert_frame_equal(campaign.status()[["label", "status"]], expected[["label", "status"]])


@pytest.mark.filterwarnings("ignore:.*got the pooled table")
def test_a_certificate_sets_the_policy_until_a_refit(fitted, live, here):
    audit = live[0].assign(task=live[0]["task"] + 1000)
    certificate = cb.certify(fitted, audit, error=0.3, min_answers=2)
    with cb.Campaign.create("c.db", fitted, certificate=certificate) as project:
        project.add(live[0], workers=live[1])
        assert_frame_equal(project.status(), cb.retire(fitted, live[0], certificate=certificate, workers=live[1]))
        assert project.certificate == certificate
        with pytest.warns(cb.CrowdWarning, match="voids the certificate"):
            project.refit()
        assert project.certificate is None


def test_a_task_prior_is_kept_for_later_answers(fitted, here):
    prior = pd.DataFrame([[0.98, 0.01, 0.01], [0.1, 0.1, 0.8]], ["easy", "likely"], ["c0", "c1", "c2"])
    with cb.Campaign.create("c.db", fitted, min_answers=0) as project:
        assert list(project.add_tasks(task_prior=prior).index) == ["easy"]
        project.add(answers := frame([("likely", 0, "c1")]))
        assert_frame_equal(project.status(), cb.retire(fitted, answers, min_answers=0, task_prior=prior))


def test_every_call_logs_its_decisions(fitted, live, here):
    prior = pd.DataFrame([[0.98, 0.01, 0.01]], [100], ["c0", "c1", "c2"])
    with cb.Campaign.create("c.db", fitted, min_answers=0, **POLICY) as project:
        project.add_tasks([101], task_prior=prior)
        retired = project.add(live[0], workers=live[1])
        assert set(project.events(1).query("status == 'retired'")["task"]) == set(retired.index)
        project.add_verdicts({0: "c2", 1: "c1"})
        project.refit(reopen=True)
        project.close_tasks()
    with cb.Campaign("c.db") as project:
        events, status = project.events(), project.status()
    assert list(events["cause"].unique()) == ["tasks", "answers", "verdict", "refit", "closed"]
    assert_frame_equal(events.groupby("task").last()[["label", "status"]], status[["label", "status"]])
