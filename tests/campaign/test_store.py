"""What a campaign keeps, and what it refuses."""

import os
import re
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import crowdbayes as cb
from crowdbayes.campaign import decisions, intake, store
from tests.campaign.conftest import POLICY
from tests.campaign.driver import blank
from tests.helpers import frame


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


@pytest.mark.skipif(os.name != "posix", reason="it sends a POSIX signal")
def test_a_learning_campaign_outlasts_a_kill_and_two_writers(here):
    cb.Campaign.create("c.db", blank(3), budget=1.8).close()
    processes = [writer("a", 12, 50, 8), writer("b", 12, 50, -1)]
    assert [len(process.communicate()[0].split()) for process in processes] == [8, 12]
    with cb.Campaign("c.db") as campaign:
        status, last = campaign.status(details=True), campaign.events().groupby("task")["status"].last()
        assert status["n_answers"].sum() == len(campaign.answers()) == campaign._ledger.state.n_answers == 1000
        assert last.reindex(status.index, fill_value="open").tolist() == status["status"].tolist()


def test_threads_share_a_campaign(here):
    def work(worker):
        for _ in range(25):
            for task in campaign.next(worker, 2).index:
                campaign.add({"task": task, "worker": worker, "label": f"c{task % 2}"})

    with cb.Campaign.create("c.db", blank(), max_answers=1) as campaign, ThreadPoolExecutor(4) as pool:
        campaign.add_tasks(range(200))
        list(pool.map(work, "abcd"))
        assert sorted(campaign.answers()["task"].astype(int)) == list(range(200))
        assert sorted(campaign.events()["task"]) == list(range(200))


@pytest.mark.parametrize("lost", [1, 100, 4096, 5000, 40_000])
def test_a_truncated_file_is_refused(campaign, live, here, lost):
    campaign.add(live[0], workers=live[1])
    campaign.close()
    for name in ("c.db", shutil.copy(Path(__file__).parents[1] / "formats" / "v1" / "campaign.db", "old.db")):
        os.truncate(name, max(Path(name).stat().st_size - lost, 2000))
        before = Path(name).read_bytes()
        with pytest.raises(cb.InputError, match="truncated"):
            cb.Campaign(name)
        assert Path(name).read_bytes() == before


def test_the_log_of_an_earlier_campaign_is_not_played_into_a_new_one(campaign, live, fitted, here):
    campaign.add(live[0], workers=live[1])
    shutil.copy("c.db-wal", "d.db-wal")
    with pytest.warns(cb.CrowdWarning, match="earlier campaign"), cb.Campaign.create("d.db", fitted) as new:
        assert new.answers().empty


@pytest.mark.parametrize("version", ["v1/campaign.db", "v2/learning.db"])
def test_a_file_that_cannot_be_written_can_be_read(here, monkeypatch, version):
    shutil.copy(Path(__file__).parents[1] / "formats" / version, "c.db")
    monkeypatch.setattr(store.os, "access", lambda *_: False)  # the tests may run as root
    before = Path("c.db").read_bytes()
    with cb.Campaign("c.db") as campaign:
        assert len(campaign.events()) > 0
        with pytest.raises(cb.InputError, match="make it and its folder writable"):
            campaign.add_tasks([9999])
    assert (Path("c.db").read_bytes(), len(list(here.iterdir()))) == (before, 1)


@pytest.mark.parametrize("other", [{"label": "c1"}, {"worker": 2}])
def test_an_answer_id_with_other_content_is_an_error(campaign, other):
    first = {"task": 1, "worker": 1, "label": "c0", "answer_id": 7}
    with pytest.raises(cb.InputError, match="has the answer_id '7' twice"):
        campaign.add(pd.DataFrame([first, first | other]))
    assert campaign.add(pd.DataFrame([first, first])).attrs["dropped"] == {"same answer_id as an earlier row": 1}
    with pytest.raises(cb.InputError, match="has the answer_id '7' twice"):
        campaign.add(pd.DataFrame([first | {"task": 2}, first | other]))
    assert campaign.add(first | {"label": " C0", "answer_id": "7"}).attrs["known"] == len(campaign.answers()) == 1


def test_time_and_price_are_kept(campaign):
    before = pd.Timestamp.now("UTC")
    campaign.add(
        frame([(1, 1, "c0"), (1, 2, "c1")]).assign(time=["31.1.2024 10:00", "30.1.2024 09:30"], price=[2, None]),
        price=5,
    )
    campaign.add({"task": 2, "worker": 1, "label": "c0", "time": "2024-02-01T12:00:00+01:00"})
    with pytest.warns(cb.CrowdWarning, match="no plain number"):
        campaign.add({"task": 3, "worker": 1, "label": "c0", "price": "a lot"})
    stored = campaign.answers(details=True)
    assert stored["time"][:3].dt.strftime("%m-%d %H:%M").tolist() == ["01-30 09:30", "01-31 10:00", "02-01 11:00"]
    assert before <= stored["time"][3] <= pd.Timestamp.now("UTC")
    assert stored["price"].fillna(-1).tolist() == [5, 2, -1, -1]
    assert list(campaign.answers()) == ["task", "worker", "label", "answer_id"]


@pytest.mark.parametrize("learning", [False, True])
def test_the_size_of_the_parts_changes_nothing(fitted, live, here, monkeypatch, learning):
    def run(name):
        with cb.Campaign.create(name, blank(3, abstain="dont_know") if learning else fitted) as campaign:
            campaign.add(live[0][:200], workers=live[1])
            counts = campaign.add(live[0]).attrs
            campaign.refit()
            return campaign.status(details=True), campaign.answers(), counts

    whole = run("a.db")
    for module in (intake, decisions):
        monkeypatch.setattr(module, "PART", 17)
    parts = run("b.db")
    assert_frame_equal(parts[0], whole[0])
    assert_frame_equal(parts[1], whole[1])
    assert parts[2] == whole[2]


def test_no_query_numbers_its_parameters():
    """Python 3.12.0 to 3.12.3 warn of each such query, and the tests mostly run on another version."""
    sources = list(Path(cb.__file__).parent.rglob("*.py"))
    assert Path(store.__file__) in sources
    assert not [path.name for path in sources if re.search(r"\?\d", path.read_text(encoding="utf-8"))]
