"""A campaign's store, beside bare inserts into an SQLite table."""

import itertools
import sqlite3
import sys
from contextlib import closing

import numpy as np
import pytest

import crowdbayes as cb
from benchmarks.crowds import run_process

CLASSES = ["c0", "c1", "c2"]
ONE = "a campaign with a million open tasks, one call"


def answers_of(n_answers):
    return cb.simulate(n_answers // 10, 5000, 3, answers_per_task=10).answers


@pytest.fixture(scope="module")
def model():
    return cb.Consensus().fit(answers_of(200_000))


@pytest.mark.parametrize("name", ["bare SQLite", "Campaign"])
def test_a_batch(timed, tmp_path, model, name):
    answers, paths = answers_of(500_000), (tmp_path / f"{number}.db" for number in itertools.count())
    rows = answers.astype(str).to_numpy().tolist()

    def bare():
        with closing(sqlite3.connect(next(paths))) as db, db:
            db.executescript("CREATE TABLE answers (task, worker, label); CREATE INDEX by_task ON answers (task)")
            return db.executemany("INSERT INTO answers VALUES (?, ?, ?)", rows).rowcount

    def campaign():
        with cb.Campaign.create(next(paths), model) as project:
            return project.add(answers).attrs["added"]

    assert timed("campaign, 500,000 answers at once", campaign if name == "Campaign" else bare, 3) == 500_000


@pytest.fixture(scope="module", params=["budget", "fitted"])
def large(request, model, tmp_path_factory):
    """A million open tasks, beside 20,000 with ten answers each."""
    settings = {"model": model} if request.param == "fitted" else {"model": cb.Consensus(classes=CLASSES), "budget": 4}
    with cb.Campaign.create(tmp_path_factory.mktemp("large") / "c.db", max_answers=10, **settings) as campaign:
        campaign.add_tasks(np.arange(1_020_000))
        campaign.add(answers_of(200_000))
        yield campaign


def test_a_durable_insert(timed, tmp_path):
    with closing(sqlite3.connect(tmp_path / "bare.db", isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE answers (a, b, c)")
        assert timed(ONE, lambda: db.execute("INSERT INTO answers VALUES ('1', 'w', 'c0')").rowcount, 1000) == 1


def test_add(timed, large):
    """Each task gets three answers that agree, so that some calls retire it."""
    new = ({"task": 20_000 + n // 3 * 7919 % 10**6, "worker": n % 5000, "label": "c0"} for n in itertools.count())
    assert timed(ONE, lambda: large.add(next(new)), 1000).attrs["added"] == 1


def test_next(timed, large):
    workers = itertools.count()
    assert len(timed(ONE, lambda: large.next(next(workers) % 5000, 1, lease=600), 1000)) <= 1


@pytest.mark.scale
@pytest.mark.parametrize("kind", ["learning", "fitted"])
def test_memory(note, tmp_path, kind):
    answers_of(2_000_000).rename_axis("answer_id").to_csv(tmp_path / "answers.csv")
    for at, step in enumerate(("start", "add", "add", "refit")):
        _, peak, output = run_process(sys.executable, "-m", "benchmarks.large", "campaign", tmp_path, kind, step)
        note(f"a {kind} campaign of 2 million answers, {step}: {float(output):.1f} s, at most {peak:.2f} GB")
        if (kind, at) != ("learning", 1):  # that add holds the first fit too
            assert peak < 0.6


@pytest.mark.parametrize("name", ["fit", "rehearse"])
def test_a_rehearsal(timed, name):
    answers = cb.simulate(800, 100, 2, answers_per_task=10).answers
    work = {"fit": lambda: cb.Consensus().fit(answers).labels_, "rehearse": lambda: cb.rehearse(answers).labels}[name]
    assert len(timed("a rehearsal of 8,000 answers", work, 3)) == 800
