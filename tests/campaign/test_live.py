"""The live engine's refits, corrections and shadow runs, each beside the plain way to the same result."""

import shutil
from contextlib import closing, contextmanager

import pandas as pd
import psutil
import pytest
from pandas.testing import assert_frame_equal

import crowdbayes as cb
from crowdbayes.campaign import learner
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.live import corrections, overview, renewal, shadow
from crowdbayes.campaign.live.deliveries import Entry, take
from crowdbayes.campaign.live.engine import Engine
from tests.campaign.driver import blank

CROWD = cb.simulate(300, 20, 3, answers_per_task=7, skill=0.8, seed=3)
ENTRIES = [Entry(*map(str, row), str(at), at + 1.0) for at, row in enumerate(CROWD.answers.to_numpy())]


@contextmanager
def writing(path="c.db"):
    ledger = Ledger(path)
    with closing(ledger.store), ledger.transaction(write=True):
        yield ledger


def status(path="c.db"):
    with cb.Campaign(path) as campaign:
        return campaign.status(details=True)


def check_totals(ledger):
    tasks, state = ledger.select(), ledger.state
    [(stored, recorded)] = ledger.db.execute("SELECT count(*), (SELECT total(n_answers) FROM records) FROM answers")
    assert state.n_answers == stored == recorded == tasks["n_answers"].sum()
    counts = len(tasks), (tasks["status"] == 0).sum(), (tasks["n_answers"] > 0).sum()
    assert (state.n_tasks, state.n_open, state.n_answered) == counts
    assert not ledger.allocator or state.promised == ledger.allocator.promised(tasks)


@pytest.mark.parametrize("goal", [{}, {"error": 0.05}, {"budget": 4}, {"threshold": 0.9}])
def test_a_refit_in_steps_decides_as_one_at_once(here, goal):
    with cb.Campaign.create("c.db", blank(3), max_answers=7, **goal) as campaign:
        campaign.add_tasks(range(320))
        campaign.add(CROWD.answers[:600])
    with writing() as ledger:
        take(ledger, [ENTRIES[600:1000]])
    before = status()
    with cb.Campaign(shutil.copy("c.db", "whole.db")) as campaign:
        campaign.refit()
    with closing((reader := Ledger("c.db")).store):
        lesson = renewal.study(reader)
    with writing() as ledger:
        renewal.adopt(ledger, lesson)
        last, n_steps = "", 0
        while last is not None:
            assert learner.due(ledger.allocator, ledger.state)  # so that one which is cut short is done again
            last, n_steps = renewal.rejudge(ledger, lesson, last), n_steps + 1
        assert n_steps > 5 and not learner.due(ledger.allocator, ledger.state)
        check_totals(ledger)
    assert (before["status"] != status()["status"]).sum() > 5
    assert_frame_equal(status(), status("whole.db"))


def test_the_engine_learns_by_itself_and_outlives_its_helper(here):
    cb.Campaign.create("c.db", blank(3), max_answers=7).close()
    with Engine("c.db") as engine:
        for start in (0, 1000):
            engine.write(take, [ENTRIES[start : start + 1000]]).result()
            history = engine.settle()["history"]
            with engine.paused():
                (helper := psutil.Process(engine._learner._process.pid)).kill()
                helper.wait(30)
        assert engine.troubles == {}
    assert [point["n_answers"] for point in history][-2:] == [1000, 2000]
    with cb.Campaign("c.db") as campaign:
        assert campaign.model.workers_["n_answers"].sum() == 2000


def test_the_history_is_thinned_evenly(campaign, monkeypatch):
    monkeypatch.setattr(overview, "POINTS", 10)
    with writing() as ledger:
        figures = overview.figures(ledger)
        for n in range(1, 101):
            monkeypatch.setattr(overview.time, "time", lambda n=n: n)
            points = overview.record(ledger, figures | {"n_answers": n})
    times = pd.Series([point["time"] for point in points])
    assert (len(times), times.iloc[0], times.iloc[-1]) == (10, 1, 100) and times.diff().max() <= 22


@pytest.mark.parametrize("goal", [{"threshold": 0.93}, {"error": 0.1}])
def test_withdrawn_answers_are_as_if_never_given(plain, here, goal):
    kept = [entry for entry in ENTRIES if int(entry.answer_id) % 3 and entry.task != "0"]
    current = {str(task): [entry for entry in kept if entry.task == str(task)] for task in range(300)}
    for name, given in (("c.db", ENTRIES), ("never.db", kept)):
        cb.Campaign.create(name, plain, max_answers=7, **goal).close()
        with writing(name) as ledger:
            take(ledger, [given])
            seen = ledger.state.changes
            for _ in range(2):
                corrections.withdraw(ledger, current, str.isdigit)
            assert (ledger.state.changes > seen) == (given is ENTRIES)
            assert sum(overview.set_aside_by_reason(ledger).values()) == len(given) - len(kept)
            check_totals(ledger)
    touched = sorted({int(entry.task) for entry in set(ENTRIES) - set(kept)} - {0})
    assert_frame_equal(status().loc[touched], status("never.db").loc[touched])
    assert status().loc[0, ["status", "n_answers"]].tolist() == ["open", 0]


def test_an_answer_from_elsewhere_is_not_withdrawn_and_a_deleted_task_keeps_its_answers(here):
    with cb.Campaign.create("c.db", blank(), budget=3) as campaign:
        campaign.add_tasks([1, 2, 3])
    with writing() as ledger:
        take(ledger, [[Entry("1", "a", "c0"), Entry("1", "b", "c0", "by-hand"), Entry("1", "c", "c1", "5")]])
        corrections.withdraw(ledger, {"1": []}, str.isdigit)
        corrections.remove_tasks(ledger, ["1", "2"])
        check_totals(ledger)
    assert status()[["n_answers", "status"]].to_records().tolist() == [(1, 2, "retired"), (3, 0, "open")]


def test_a_shadow_uses_the_answers_that_retire_would(plain, here):
    cb.Campaign.create("c.db", plain, 0.9, max_answers=7).close()
    expected = cb.retire(plain, CROWD.answers, 0.9, max_answers=7)
    with writing() as ledger:
        for some in (ENTRIES[:900], ENTRIES, ENTRIES[::-1]):
            shadow.hold(ledger, some)
            while shadow.turn(ledger, 0)[0]:
                pass
        found = shadow.findings(ledger)
    assert_frame_equal(status()[list(expected)], expected)
    early = expected.query("status == 'retired' and answers_used < 7")
    changed = (early["label"] != plain.predict(CROWD.answers)[early.index]).sum()
    used = expected["answers_used"].sum()
    assert found == {"used": used, "spared": 2100 - used, "waiting": 0, "compared": len(early), "changed": changed}
    assert changed > 0
    with writing() as ledger:
        shadow.end(ledger)
        check_totals(ledger)
    assert status()["n_answers"].sum() == 2100


def test_a_task_that_reopens_in_the_shadow_gets_its_spared_answers(plain, here):
    cb.Campaign.create("c.db", plain, 0.9).close()
    entries = [Entry("1", f"new{at}", "c0", str(at), at + 1.0) for at in range(8)]
    with writing() as ledger:
        shadow.hold(ledger, entries)
        for current in (entries, entries[1:]):
            corrections.withdraw(ledger, {"1": current}, str.isdigit)
            while shadow.turn(ledger, 0)[0]:
                pass
            assert ledger.select()["status"].tolist() == [1]
        assert shadow.findings(ledger)["spared"] == 7 - ledger.state.n_answers
