"""A campaign's intake, beside bare inserts into an indexed SQLite table."""

import itertools
import sqlite3
from contextlib import closing

import pytest

import crowdbayes as cb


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


@pytest.mark.parametrize("stored", [50_000, 5_000_000])
def test_one_answer(timed, tmp_path, model, stored):
    with cb.Campaign.create(tmp_path / "c.db", model, 0.999999) as project:
        project.add(answers_of(stored))
        new = ({"task": number * 7919 % (stored // 10), "worker": "new", "label": "c0"} for number in itertools.count())
        assert timed("campaign, one answer", lambda: project.add(next(new)), 200).attrs["added"] == 1
