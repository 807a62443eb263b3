"""What a released version stored must open, whole, for ever. The samples hold a simulated crowd."""

import json
import shutil
import sqlite3
import warnings
from contextlib import closing, nullcontext
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import crowdbayes as cb
from crowdbayes.campaign import store
from crowdbayes.campaign.live import experts, views
from crowdbayes.campaign.live.engine import Engine
from crowdbayes.campaign.live.overview import workers
from crowdbayes.campaign.team import OWNER
from crowdbayes.io import archive
from crowdbayes.kinds.classes.methods import METHODS
from crowdbayes.stopping import certificate

FOLDERS = sorted(Path(__file__).parent.glob("v[0-9]*"))


@pytest.fixture(params=FOLDERS, ids=lambda folder: folder.name)
def sample(request, here):
    shutil.copytree(request.param, here, dirs_exist_ok=True)
    later = pd.read_csv("answers.csv").query("task >= 30")
    return later, pd.read_csv("workers.csv", index_col=0), json.loads(Path("expected.json").read_text())


def test_the_released_and_the_current_versions_have_a_sample():
    def of_campaign(path):
        with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as db:
            return db.execute("PRAGMA user_version").fetchone()[0]

    def of_model(path):
        with ZipFile(path) as file:
            return json.loads(file.read(archive.MANIFEST))["version"]

    for released, name, version in (
        ({1, 4, store.VERSION}, "campaign.db", of_campaign),
        ({1, 4, archive.VERSION}, "consensus.model", of_model),
        ({1, certificate.VERSION}, "certificate.json", lambda path: json.loads(path.read_text())["version"]),
    ):
        assert {version(folder / name) for folder in FOLDERS} >= released


@pytest.mark.parametrize("name", METHODS)
def test_models(sample, name):
    later, workers, expected = sample
    model = cb.load(f"{name}.model")
    assert cb.retire(model, later[:20], workers=workers)["confidence"].tolist() == pytest.approx(expected[name])
    assert (type(model), len(model.labels_), len(model.workers_), len(model.errors_)) == (METHODS[name], 30, 10, 40)


@pytest.mark.parametrize("name", METHODS)
def test_a_refit_keeps_what_a_stored_model_knew(sample, name):
    later, workers, _ = sample
    model = cb.load(f"{name}.model")
    with cb.Campaign.create("new.db", model) as campaign:
        campaign.add(later[:5], workers=workers)
        campaign.refit()
        before, after = (one.predict_proba(later, workers=workers) for one in (model, campaign.model))
        assert campaign.model.workers_["n_answers"].sum() == model.workers_["n_answers"].sum() + 5
    assert (before - after).abs().to_numpy().mean() < 0.03


def test_a_model_for_each_question(sample):
    assert_frame_equal(cb.load("questions.model").models_["q"].probas_, cb.load("bcc.model").probas_)


def test_a_network(sample):
    pytest.importorskip("torch")
    found = cb.load("net.model").predict_proba(features=pd.read_csv("features.csv")[:5])
    assert found["c0"].tolist() == pytest.approx(sample[2]["net"], abs=1e-5)


def test_a_campaign_goes_on_under_its_certificate(sample):
    later, workers, _ = sample
    saved = cb.Certificate.load("certificate.json")
    with pytest.warns(cb.CrowdWarning, match="no max_answers") if saved.max_answers is None else nullcontext():
        expected = cb.retire(cb.load("consensus.model"), later, certificate=saved, workers=workers)
    with cb.Campaign("campaign.db") as campaign:
        assert campaign.certificate == saved
        assert_frame_equal(campaign.status(details=True), pd.read_csv("status.csv", index_col=0))
        assert campaign.add(later).attrs["known"] == 100
        verdict = later["task"].iloc[0]
        assert_frame_equal(campaign.status().drop(verdict), expected.drop(verdict))


def test_a_migrated_campaign_is_whole(sample):
    with closing(sqlite3.connect("campaign.db")) as db:
        before = db.execute("SELECT task, worker, label, answer_id FROM answers ORDER BY arrival").fetchall()
    for _ in range(2):
        with cb.Campaign("campaign.db") as campaign:
            assert list(campaign.answers().itertuples(index=False, name=None)) == before
            decided, events = campaign.status().query("status != 'open'"), campaign.events()
            assert_frame_equal(events.groupby("task").last()[list(decided)], decided)
            assert (campaign.summary().n_answers, campaign.summary().n_tasks) == (100, len(campaign.status()))
            assert len(campaign.next(0, 100)) > 0
    with closing(sqlite3.connect("campaign.db")) as db:
        assert db.execute("SELECT * FROM pragma_user_version, pragma_journal_mode").fetchone() == (store.VERSION, "wal")


@pytest.mark.parametrize("folder", FOLDERS[1:], ids=lambda folder: folder.name)
def test_a_learning_campaign_goes_on(folder, here):
    with cb.Campaign(shutil.copy(folder / "learning.db", here)) as campaign:
        expected = pd.read_csv(folder / "learning.csv", index_col=0)
        unanswered = (expected["n_answers"] == 0) & (expected["status"] == "open")
        expected.loc[unanswered, ["label", "confidence"]] = None  # older releases gave them the commonest class
        assert_frame_equal(campaign.status(details=True), expected)
        assert campaign.summary().cost == pytest.approx(10)
        assert campaign.add(pd.read_csv(folder / "answers.csv")[:300]).attrs["known"] == 200
        assert campaign.model.workers_["n_answers"].sum() == 300


@pytest.mark.parametrize("folder", FOLDERS[1:], ids=lambda folder: folder.name)
def test_a_workflow_and_its_campaign_go_on(folder, here):
    expected = pd.read_csv(folder / "workflow.csv", index_col=0)
    with cb.Campaign(shutil.copy(folder / "workflow.db", here)) as campaign:
        assert_frame_equal(status := campaign.status(), expected[list(status)])
        retired = cb.retire(cb.load(folder / "workflow.model"), campaign.answers())
        assert retired["confidence"].tolist() == pytest.approx(expected["confidence_saved"].tolist())
        assert campaign.add({"task": 1, "worker": "new", "question": "animals", "label": ["SP00"]}).attrs["added"] == 1
        campaign.refit()


@pytest.mark.parametrize("folder", FOLDERS[2:], ids=lambda folder: folder.name)
def test_a_shadow_run_goes_on(folder, here):
    with Engine(shutil.copy(folder / "shadow.db", here)) as engine:
        overview, [task] = engine.settle(), engine.ask(experts.candidates, experts.Desk(OWNER))[:1]
        task, people = engine.ask(views.case, task, OWNER), engine.ask(workers)
    assert f"shadow, {overview['shadow']['spared']} of 400 answers" in (folder / "shadow.txt").read_text()
    assert (sum(overview["aside"].values()), overview["history"][0]["n_answers"] > 0) == (1, True)
    assert task["media"] == [{"kind": "image", "value": f"https://media.invalid/{task['task']}.jpeg"}]
    assert {worker["worker"][:4] for worker in people} == {"name"}


@pytest.mark.parametrize("live", [False, True])
def test_what_an_older_campaign_retired_on_zooniverse_can_be_put_back(here, live):
    with closing(sqlite3.connect(shutil.copy(FOLDERS[4] / "shadow.db", here))) as db, db:
        db.execute("UPDATE settings SET value = json_set(value, '$.shadow', ?) WHERE name = 'state'", [not live])
    with cb.Campaign("shadow.db") as campaign:
        closed = set(campaign.status().query("status != 'open'").index.astype(str))
    with closing(sqlite3.connect("shadow.db")) as db:
        ours = {task for (task,) in db.execute("SELECT task FROM retirements")}
    assert closed and (ours >= closed if live else not ours)


@pytest.mark.parametrize(
    ("folder", "name"),
    [(folder, name) for folder in FOLDERS[3:] for name in ("grades", "numbers", "boxes")]
    + [(folder, name) for folder in FOLDERS[5:] for name in ("spans", "text", "ranks", "pairs", "outlines")],
    ids=lambda own: getattr(own, "name", own),
)
def test_every_other_kind_goes_on(folder, name, here):
    expected, answers = pd.read_csv(folder / f"{name}.csv", index_col=0), pd.read_csv(folder / f"{name}_answers.csv")
    with warnings.catch_warnings(action="ignore", category=cb.CrowdWarning):  # that few tasks can pass
        retired = cb.retire(cb.load(folder / f"{name}.model"), answers, 0.95)
    assert retired["confidence"].tolist() == pytest.approx(expected["confidence_saved"].tolist())
    with cb.Campaign(shutil.copy(folder / f"{name}.db", here)) as campaign:
        assert_frame_equal(status := campaign.status(), expected[list(status)], check_dtype=False)
        assert campaign.add(answers.query("task == 0").assign(task=99)).attrs["added"] > 4
        campaign.refit()


@pytest.mark.parametrize("folder", FOLDERS[4:], ids=lambda folder: folder.name)
def test_machines_and_networks_go_on(folder, here):
    answers, machines, features = (
        pd.read_csv(folder / f"guided_{name}.csv") for name in ("answers", "machines", "features")
    )
    expected, model = json.loads((folder / "guided.json").read_text()), cb.load(folder / "guided.model")
    assert model.predict_proba(answers, machines=machines)["c0"].tolist() == pytest.approx(expected["model"])
    totals = model.totals()  # the intervals that were stored allowed for less of a bias
    assert (totals["low"] <= np.add(expected["totals"], 1e-6)).all() and (expected["totals"] < totals["estimate"]).all()
    assert totals["estimate"].tolist() == pytest.approx(model.probas_.sum().tolist())
    with cb.Campaign(shutil.copy(folder / "guided.db", here)) as campaign:
        campaign.add_tasks(features=features)  # which judges every task again
        assert campaign.status()["confidence"].tolist() == pytest.approx(expected["campaign"], abs=1e-6)
        campaign.add(answers)
        campaign.refit()
        assert campaign.model.workers_["machine"].sum() == 2
    net = cb.load(folder / "committee.model", network=pytest.importorskip("torch").nn.Linear(2, 2))
    assert net.predict_proba(answers, features=features)["c0"].tolist() == pytest.approx(expected["net"], abs=1e-5)


def test_an_older_model_and_campaign_give_totals_and_take_machines(sample):
    later = sample[0]
    assert cb.load("consensus.model").totals()["estimate"].sum() == pytest.approx(30)
    with cb.Campaign("campaign.db") as campaign:
        assert campaign.totals()["estimate"].sum() == pytest.approx(len(campaign.status()))
        with pytest.raises(cb.InputError, match="has not weighed the machine"):
            campaign.add_tasks(machines=later[:1].assign(worker="m", label="c0"))


def test_a_stored_verdict_is_the_owners_and_can_be_corrected(sample):
    task = sample[0]["task"].iloc[0]
    with cb.Campaign("campaign.db") as campaign:
        campaign.add_verdicts({task: "c1"})
        assert campaign.verdicts()[["task", "author", "label"]].to_numpy().tolist() == [
            [task, "owner", "c2"],
            [task, "owner", "c1"],
        ]
        assert len(campaign.add_member("Ana")) == 40
