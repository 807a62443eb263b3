"""The routes do what a `Campaign` does."""

import io
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import crowdbayes as cb
from crowdbayes.campaign import store
from crowdbayes.campaign.live.helper import Helper
from crowdbayes.service.dashboard import from_folder
from tests import guides, surveys
from tests.campaign.driver import blank
from tests.service.running import contents, eventually, post, rows, served

LATER = cb.simulate(60, 50, 3, answers_per_task=6, abstention=0.05, seed=2).answers.eval("task = task + 1000")
ROUTES = "post /api/answers, get /api/next, get /api/events, get /api/summary, post /api/tasks, "
ROUTES += "post /api/machines, post /api/workers, post /api/refit, get /health, "
ROUTES += "get /api/experts/next, post /api/verdicts, delete /api/verdicts"


def status(**options):
    with cb.Campaign("c.db") as campaign:
        return campaign.status(**options)


def test_the_routes_are_the_promised_ones(fixed):
    document = fixed.get("/openapi.json").json()
    assert [f"{method} {path}" for path, own in document["paths"].items() for method in own] == ROUTES.split(", ")
    assert document["components"]["schemas"]["Answer"]["required"] == ["task", "worker", "label"]


def test_single_answers_retire_as_retire_does_and_repeats_change_nothing(fixed, plain):
    replies = [post(fixed, "answers", [row]) for row in rows(LATER)]
    assert_frame_equal(status(), expected := cb.retire(plain, LATER, 0.93, max_answers=5))
    retired = [task for reply in replies for task in reply["retired"]]
    assert sorted(retired) == list(expected.query("status == 'retired'").index)
    events = fixed.get("/api/events").json()
    assert [event["task"] for event in events if event["status"] == "retired"] == retired
    assert fixed.get("/api/events", params={"after": events[2]["id"], "limit": 2}).json() == events[3:5]
    before = contents()
    assert post(fixed, "answers", rows(LATER[::-1])) == {"added": 0, "known": len(LATER), "retired": []}
    assert contents() == before
    summary = fixed.get("/api/summary").json()
    with cb.Campaign("c.db") as campaign:
        assert summary["saving"] == campaign.summary().saving._asdict()
    assert (summary["n_answers"], summary["n_retired"]) == (len(LATER), len(retired))


def test_each_of_many_senders_gets_its_own_reply(fixed):
    given = rows(LATER.assign(answer_id=LATER.index))
    bodies = [[row] for row in given * 2] + [[row | {"label": "c9", "answer_id": "x"}] for row in given[:50]]
    bodies = [bodies[at] for at in np.random.default_rng(0).permutation(len(bodies))]
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(lambda body: fixed.post("/api/answers", json=body), bodies))
    assert [reply.status_code for reply in replies] == [422 if body[0]["label"] == "c9" else 200 for body in bodies]
    taken = [(body[0], reply.json()) for body, reply in zip(bodies, replies, strict=True) if reply.is_success]
    assert sorted(row["answer_id"] for row, reply in taken if reply["added"]) == list(LATER.index)
    assert all(reply["retired"] in ([], [row["task"]]) for row, reply in taken)
    assert sum(len(reply["retired"]) for _, reply in taken) == (status()["status"] == "retired").sum()
    assert status(details=True)["n_answers"].sum() == len(LATER)


def test_an_answer_is_acknowledged_only_once_it_is_on_disk(fixed):
    seen = []
    fixed.engine.write(lambda ledger: None, durable=False).result()
    fixed.engine.read(lambda ledger: ledger.db.set_trace_callback(seen.append)).result()
    with closing(sqlite3.connect("c.db", isolation_level=None)) as other, ThreadPoolExecutor() as pool:
        other.execute("BEGIN IMMEDIATE")
        reply = pool.submit(post, fixed, "answers", rows(LATER[:1]))
        eventually(lambda: "BEGIN IMMEDIATE" in seen)
        assert fixed.get("/health").is_success and not reply.done()
        other.execute("ROLLBACK")
        assert reply.result()["added"] == 1 == other.execute("SELECT count(*) FROM answers").fetchone()[0]
    before = seen[: next(at for at, line in enumerate(seen) if line.startswith("INSERT INTO answers"))]
    assert [line for line in before if "synchronous" in line][-1].endswith("FULL")


def test_a_file_that_cannot_be_written_is_no_fault_of_the_request(plain, here, monkeypatch):
    monkeypatch.setattr(store, "PATIENCE", 0.05)
    cb.Campaign.create("c.db", plain).close()
    with served("c.db") as client, closing(sqlite3.connect("c.db", isolation_level=None, timeout=60)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert "try again" in post(client, "answers", rows(LATER[:1]), 503)["detail"]
        other.execute("ROLLBACK")
        assert post(client, "answers", rows(LATER[:1]))["added"] == 1


def test_times_prices_and_other_spellings(fixed):
    common = {"task": "a/b", "price": 0.25, "note": "is not kept"}
    first = {"worker": 7, "label": " C1", "time": "2026-01-02T03:04:05+01:00"}
    post(fixed, "answers", [common | {"worker": "bo", "label": "c0", "time": "2026-01-02 02:30"}, common | first])
    with cb.Campaign("c.db") as campaign:
        found = campaign.answers(details=True)
    assert found[["worker", "label", "price"]].to_numpy().tolist() == [["7", "c1", 0.25], ["bo", "c0", 0.25]]
    assert found["time"].dt.strftime("%H:%M").tolist() == ["02:04", "02:30"]


def test_tasks_are_announced_offered_and_leased(learning):
    tasks = [
        1,
        {"task": 2, "image": ["a.png", "b.png"], "text": "Which?"},
        {"task": 3, "prior": {"c0": 0.2, "c1": 0.4, "c2": 0.4}},
    ]
    assert post(learning, "tasks", tasks) == {"added": 3, "known": 0, "retired": []}
    assert post(learning, "tasks", [3, 4])["known"] == 1
    offers = [learning.get("/api/next", params={"worker": worker}).json() for worker in "abcde"]
    media = {one["task"]: [item["value"] for item in one["media"]] for [one] in offers[:4]}
    assert (media, offers[4]) == ({1: [], 2: ["a.png", "b.png", "Which?"], 3: [], 4: []}, [])


@pytest.mark.parametrize("service", ["fixed", "learning"])
def test_an_undone_verdict_leaves_its_task_as_it_was(request, service):
    client = request.getfixturevalue(service)
    post(client, "answers", rows(LATER[:280]))
    client.engine.settle()
    with client.engine.paused():
        before = status(details=True)
        tasks = before.groupby("status").head(2).index.tolist()
        assert len(set(before["status"])) == 3
        assert post(client, "verdicts", [{"task": task, "label": "c0"} for task in tasks]) == {"added": len(tasks)}
        post(client, "verdicts", dict.fromkeys(tasks, "c2"))
        assert status(details=True).loc[tasks].eval("label == 'c2' and by_expert and status == 'retired'").all()
        for task in tasks:
            assert client.delete("/api/verdicts", params={"task": task}).status_code == 204
        assert_frame_equal(status(details=True), before)
    assert {event["cause"] for event in client.get("/api/events").json()[-len(tasks) :]} == {"undo"}


def test_a_refit_is_asked_for_and_holds_up_no_answer(fixed, monkeypatch):
    post(fixed, "answers", rows(LATER[:200]))
    release, call = threading.Event(), Helper.__call__
    fixed.engine.settle()
    monkeypatch.setattr(Helper, "__call__", lambda *given: release.wait() and call(*given))
    post(fixed, "refit", None, 202)
    eventually(lambda: fixed.get("/dashboard/overview").json()["learning"])
    assert post(fixed, "answers", rows(LATER[200:]))["added"] == 160
    release.set()
    fixed.engine.settle()
    with cb.Campaign("c.db") as campaign:
        assert campaign.model.workers_["n_answers"].sum() == 2400 + 360


def test_a_certificate_is_not_voided_from_afar(crowd, here):
    model = cb.DawidSkene(abstain=["dont_know"]).fit(crowd.answers.query("task < 100"))
    certificate = cb.certify(model, crowd.answers.query("task >= 100"), crowd.truth, error=0.3, max_answers=6)
    cb.Campaign.create("c.db", model, certificate=certificate).close()
    with served("c.db") as client:
        assert "void the certificate" in post(client, "refit", None, 409)["detail"]


def test_a_survey_takes_lists_and_learns(here):
    answers, truth, _ = surveys.survey(40, 4, 5)
    cb.Campaign.create("c.db", cb.Survey(), max_answers=5).close()
    with served("c.db") as client:
        assert post(client, "answers", rows(answers))["added"] == 200
        assert (
            post(client, "answers", [{"task": 99, "worker": 1, "label": one} for one in ("SP00", "SP01")])["added"] == 1
        )
        post(client, "verdicts", [{"task": 0, "label": ["SP03", "SP02"]}])
        overview = client.engine.settle()
        people = client.get("/dashboard/workers").json()
        assert client.get("/dashboard/story", params={"task": 99}).json()["answers"][0]["said"] == "SP00; SP01"
    assert status()["label"][0] == "SP02; SP03"
    assert (surveys.as_sets(status()["label"][1:40]) == truth[1:]).mean() > 0.85
    assert overview["classes"][0][0] == surveys.NOTHING and 0.5 < people[0]["accuracy"] < 1


def test_a_workflow_takes_a_row_for_each_question(here):
    cb.Campaign.create("c.db", cb.Workflow(questions={"any": ["yes", "no"], "kind": ["a", "b"]})).close()
    with served("c.db") as client:
        said = [
            {"task": 1, "worker": "w", "question": name, "label": label}
            for name, label in (("any", "yes"), ("kind", "b"))
        ]
        assert "'c'" in post(client, "answers", [said[0], said[1] | {"label": "c"}], 422)["detail"]
        assert "repeat a question" in post(client, "answers", [*said, said[1] | {"label": "a"}], 422)["detail"]
        assert post(client, "answers", said)["added"] == 1
        assert "each of" in post(client, "verdicts", said[:1], 422)["detail"]
        post(client, "verdicts", [said[0], said[1] | {"label": "a"}])
    assert status()["label"][1] == "any: yes | kind: a"


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_downloads_keep_text_as_text(fixed, ending):
    names = ["=1+1", "@x", "-2+3", "-4", "plain"]
    post(fixed, "answers", [{"task": name, "worker": name, "label": "c0"} for name in names])
    read = {"csv": pd.read_csv, "xlsx": partial(pd.read_excel, engine="calamine")}[ending]
    expected = sorted(names if ending == "xlsx" else ["'=1+1", "'@x", "'-2+3", "-4", "plain"])
    for table, column in (("labels", "task"), ("answers", "worker"), ("workers", "worker")):
        content = fixed.get("/dashboard/download", params={"table": table, "ending": ending}).content
        assert sorted(read(io.BytesIO(content), dtype=str)[column]) == expected


def test_only_a_tasks_own_media_are_served(cli, here):
    (here / "media").mkdir()
    for name in ("media/a.png", "media/notes.html", "media/unlisted.png", "outside.png"):
        Path(name).write_bytes(b"content")
    Path("tasks.csv").write_text(f"task,Image URL\n1,a.png\n2,../outside.png\n3,notes.html\n4,{here}/outside.png\n5,\n")
    cb.Campaign.create("c.db", blank()).close()
    cli("campaign add c.db --tasks tasks.csv")
    with served("c.db", fetch=from_folder(here / "media")) as client:
        replies = [client.get("/dashboard/media", params={"task": task, "place": 0}) for task in range(1, 7)]
    assert [reply.status_code for reply in replies] == [200] + [404] * 5
    assert (replies[0].content, replies[0].headers["content-type"]) == (b"content", "image/png")


def test_a_newcomers_attributes_count(fitted, here):
    workers = pd.DataFrame({"worker": ["ana", "bo"], "group": ["expert", "novice"]})
    answers = workers[["worker"]].assign(task=[1, 2], label="c0")
    cb.Campaign.create("c.db", fitted).close()
    with served("c.db") as client:
        assert "item 1" in post(client, "workers", [{"group": "expert"}], 422)["detail"]
        assert client.post("/api/workers", json=rows(workers)).status_code == 204
        post(client, "answers", rows(answers))
    assert_frame_equal(status(), cb.retire(fitted, answers, workers=workers))


def test_machines_and_features_are_free_first_answers(learning):
    answers, truth, _ = cb.simulate(200, 12, 3, answers_per_task=2, skill=0.7)
    features, machine = guides.features(truth), guides.machine(truth, 0.85)
    said = [*machine[1:].to_dict("records"), {"task": 0, "worker": "m", "probabilities": {"c1": 0.8}}]
    with learning.engine.paused():
        post(learning, "tasks", [{"task": task, "features": own} for task, own in features.to_dict("index").items()])
        reply = post(learning, "machines", [*said, {"task": 1, "worker": "other", "label": "dont_know"}])
        assert reply == {"added": 200, "dropped": 1, "retired": []} and status()["label"][0] == "c1"
        post(learning, "answers", rows(answers))
    learning.engine.settle()
    assert (status()["label"] == truth).mean() > 0.92
    assert learning.get("/api/summary").json()["n_answers"] == 400
    with cb.Campaign("c.db") as campaign:
        assert campaign.model.workers_.query("machine").index.tolist() == ["m", "(network)"]
