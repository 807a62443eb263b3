import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import crowdbayes as cb
from tests.helpers import frame

POLICY = {"threshold": 0.93, "max_answers": 5}


@pytest.fixture(scope="module")
def live():
    """Later answers: from known and new workers, with some repeats."""
    crowd = cb.simulate(50, 50, 3, answers_per_task=6, skill={"novice": 0.6, "expert": 0.9}, abstention=0.05, seed=2)
    return pd.concat([crowd.answers, crowd.answers[:20].assign(label="c0")], ignore_index=True), crowd.workers


@pytest.fixture
def campaign(fitted, here):
    with cb.Campaign.create("c.db", fitted, **POLICY) as project:
        yield project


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


@pytest.mark.filterwarnings("ignore:.*got the pooled table")
def test_a_bad_row_or_a_full_disk_changes_nothing(campaign, live):
    campaign.add(live[0][:50])
    before = campaign.status(details=True)
    for bad, message in [((1, 1, "c7"), "never seen the label"), ((None, 1, "c0"), "has no task")]:
        with pytest.raises(cb.InputError, match=message):
            campaign.add(pd.concat([live[0], frame([bad])], ignore_index=True))
    campaign._ledger.store.db.execute("PRAGMA max_page_count = 1")  # SQLite then fails as it does on a full disk
    with pytest.raises(cb.InputError, match="Nothing was changed; free some disk space"):
        campaign.add(cb.simulate(3000, 40, 3).answers)
    assert_frame_equal(campaign.status(details=True), before)


def test_foreign_newer_and_existing_files_are_left_alone(campaign, fitted, here):
    campaign.close()  # or its log, and the index of that, would be beside it
    (here / "notes.txt").write_text("not a database, " * 20)
    with closing(sqlite3.connect("other.db")) as other, closing(sqlite3.connect("c.db")) as own:
        other.execute("CREATE TABLE mine (x)")
        own.execute("PRAGMA user_version = 99")
    files = {file: file.read_bytes() for file in here.iterdir()}
    for name, message in {"notes.txt": "not a", "other.db": "not a", "c.db": "upgrade", "none.db": "no such"}.items():
        with pytest.raises(cb.InputError, match=message):
            cb.Campaign(name)
    with pytest.raises(cb.InputError, match="exists already"):
        cb.Campaign.create("other.db", fitted)
    assert {file: file.read_bytes() for file in here.iterdir()} == files


WRITER = """
import os, sys, crowdbayes as cb, pandas as pd
name, n_batches, size, fatal = sys.argv[1], *map(int, sys.argv[2:])
with cb.Campaign("c.db") as campaign:
    campaign._ledger.store.db.execute("PRAGMA cache_size = 10")  # so that an unfinished batch reaches the file
    for batch in range(n_batches):
        if batch == fatal:
            campaign._ledger.store.db.set_trace_callback(lambda query: query == "COMMIT" and os.kill(os.getpid(), 9))
        tasks = [f"{batch} {number}" for number in range(size)]
        campaign.add(pd.DataFrame({"task": tasks, "worker": name, "label": "c0"}))
        print(batch, flush=True)
"""


def writer(*arguments):
    return subprocess.Popen([sys.executable, "-c", WRITER, *map(str, arguments)], stdout=subprocess.PIPE, text=True)


@pytest.mark.skipif(os.name != "posix", reason="it sends a POSIX signal")
def test_a_killed_process_loses_no_acknowledged_answer_and_leaves_no_half_batch(campaign, here):
    assert writer("a", 5, 4000, 2).communicate()[0].split() == ["0", "1"]
    assert (here / "c.db-wal").stat().st_size > 0
    with cb.Campaign("c.db") as reopened:
        assert len(reopened.answers()) == len(reopened.status()) == 8000


@pytest.mark.filterwarnings("ignore:.*got the pooled table")
def test_two_processes_add_at_once(campaign, fitted):
    processes = [writer(name, 25, 20, -1) for name in "ab"]
    assert [len(process.communicate()[0].split()) for process in processes] == [25, 25]
    stored = campaign.answers()
    assert np.all(stored.groupby("task")["worker"].nunique() == 2)
    assert len(stored) == 1000
    assert_frame_equal(campaign.status(), cb.retire(fitted, stored, **POLICY))
