"""Against a real Label Studio: make test-label-studio. Its name keeps it out of `make test`.

With RECORD=1 it also rewrites the exchanges that `make test` replays.
"""

import json
import os
import sqlite3
from base64 import b64decode
from contextlib import closing
from pathlib import Path

import httpx
import pytest

import crowdbayes as cb
from tests.platforms.episode import CONFIG, EXCHANGES, NESTED, PNG, episode, nested_results, stored
from tests.platforms.label_studio import LabelStudio, results
from tests.platforms.standin import listening
from tests.platforms.test_kinds import FORM
from tests.service.running import TOKEN, command, eventually

N_TASKS, N_ANNOTATORS, MOST = 40, 7, 5


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    server = LabelStudio(tmp_path_factory.mktemp("label-studio"), N_ANNOTATORS)
    yield server
    server.kill()


def test_the_episode_that_is_replayed(studio, cli, monkeypatch):
    """Requests pass through a recorder, which puts a word in the place of each token."""
    recorded, real = [], {"refresh": studio.tokens[0]}

    def record(asked):
        headers = {"content-type": "application/json"}
        headers |= {"authorization": f"Bearer {real['access']}"} if "authorization" in asked.headers else {}
        body = asked.body.replace(b"a.personal.token", real["refresh"].encode())
        url = studio.url + asked.path
        response = httpx.request(asked.method, url, params=asked.query, content=body, headers=headers, trust_env=False)
        content = response.json() if response.content else None
        if asked.path == "/api/token/refresh/":
            real["access"], content = content["access"], {"access": "an-access-token"}
        sent = json.loads(asked.body or "null")
        recorded.append([asked.method, asked.path, asked.query, sent, response.status_code, content])
        return response.status_code, content

    with listening(record) as url:
        episode(cli, monkeypatch, url, studio)
    if os.environ.get("RECORD"):
        EXCHANGES.write_text("".join(json.dumps(one, separators=(",", ":")) + "\n" for one in recorded))


def test_a_project_from_start_to_end_with_both_sides_killed(studio, here):
    crowd = cb.simulate(N_TASKS, N_ANNOTATORS, answers_per_task=N_ANNOTATORS, skill=0.92, skill_spread=0.3, seed=4)
    says = crowd.answers.replace({"c0": "cat", "c1": "dog"}).set_index(["task", "worker"])["label"]
    project, ids = studio.owner.new_project(CONFIG, [{"image": PNG, "n": n} for n in range(N_TASKS)])
    words = f"connect label-studio c.db --url {studio.url} --project {project} --max-answers {MOST} --abstain unsure"
    connect = lambda *more: command(*words.split(), *more, LABEL_STUDIO_API_KEY=studio.tokens[0])  # noqa: E731

    def annotations():
        tasks = studio.owner("GET", f"/api/projects/{project}/export?exportType=JSON&download_all_tasks=true")
        rows = ((task, one) for task in tasks for one in task["annotations"])
        return {(str(task["id"]), str(one["id"]), one["result"][0]["value"]["choices"][0]) for task, one in rows}

    def in_step():
        with closing(sqlite3.connect("c.db")) as db:
            stored = db.execute("SELECT task, answer_id, label FROM answers").fetchall()
            closed = {int(task) for (task,) in db.execute("SELECT task FROM tasks WHERE status != 0")}
        tasks = studio.owner("GET", f"/api/tasks/?project={project}&page_size=100")["tasks"]
        return sorted(stored) == sorted(annotations()) and closed == {one["id"] for one in tasks if one["is_labeled"]}

    def work(rounds, wait):
        """Each annotator in turn takes what the queue offers. Returns how many it offered."""
        n = 0
        for _ in range(rounds):
            for worker, annotator in enumerate(studio.annotators):
                if task := annotator("GET", f"/api/projects/{project}/next/"):
                    annotator.annotate(task["id"], pet=says[task["data"]["n"], worker])
                    n += 1
                    assert not wait or eventually(in_step)
        return n

    work(1, False)
    with connect("--poll", "3600") as first:  # so only its webhook can tell it of these
        eventually(lambda: studio.owner("GET", f"/api/webhooks/?project={project}"))
        work(4, True)
    work(2, False)  # while it is dead
    with connect("--poll", "1") as second:
        eventually(in_step)
        studio.kill()
        eventually(lambda: second.client.get("/dashboard/overview").json()["troubles"])
        judged = cb.Campaign("c.db").status().query("status == 'open'").index[-1]
        second.client.post("/api/verdicts", json=[{"task": int(judged), "label": "cat"}]).raise_for_status()
        studio.start()
        eventually(in_step, 200)
        assert len(studio.owner("GET", f"/api/webhooks/?project={project}")) == 1

        (_, changed, label), (_, deleted, _) = sorted(annotations())[:6:5]
        studio.owner(
            "PATCH", f"/api/annotations/{changed}/", {"result": results(pet="dog" if label == "cat" else "cat")}
        )
        studio.owner("DELETE", f"/api/annotations/{deleted}/")
        eventually(in_step)
        while work(1, True):
            pass
        eventually(lambda: not second.client.get("/dashboard/overview").json()["learning"] and in_step())
        while work(1, True):  # what the last refit has reopened
            pass
        second.terminate()
        assert second.wait(60) == 0
        said = first.logged + second.said() + second.said("stdout")
    assert studio.owner("GET", f"/api/webhooks/?project={project}") == []
    assert studio.tokens[0] not in said and TOKEN not in said and "Traceback" not in said

    with cb.Campaign("c.db") as campaign:
        status = campaign.status(details=True)
    assert list(status.index) == sorted(ids) and "open" not in set(status["status"])
    assert studio.owner("GET", f"/api/projects/{project}/next/") is None  # who has annotated nothing
    assert status["n_answers"].sum() < 0.85 * MOST * N_TASKS
    assert (status["label"].to_numpy() == crowd.truth.replace({"c0": "cat", "c1": "dog"}).to_numpy()).mean() > 0.85
    print(status["n_answers"].value_counts().to_dict(), status["status"].value_counts().to_dict())


def test_an_uploaded_image_reaches_the_dashboard(studio, here):
    project, _ = studio.owner.new_project(CONFIG, [{"image": PNG}], maximum_annotations=3)
    image = b64decode(PNG.partition(",")[2])
    studio.owner("POST", f"/api/projects/{project}/import", files={"file": ("a.png", image, "image/png")})
    words = f"connect label-studio c.db --url {studio.url} --project {project}".split()
    with command(*words, LABEL_STUDIO_API_KEY=studio.tokens[0]) as service:
        task = cb.Campaign("c.db").status().index[-1]
        assert service.client.get("/dashboard/media", params={"task": task, "place": 0}).content == image


def connected(cli, monkeypatch, studio, project, flags):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", studio.tokens[0])
    return cli(f"connect label-studio c.db --url {studio.url} --project {project} {flags}")


def test_nested_choices_are_the_same_live_and_exported_and_empty_annotations_end_a_task(studio, cli, monkeypatch):
    project, (full, emptied) = studio.owner.new_project(NESTED, [{"images": [PNG]}] * 2, maximum_annotations=3)
    for at, annotator in enumerate(studio.annotators[:3]):
        annotator("POST", f"/api/tasks/{full}/annotations/", {"result": nested_results("dog", "young")})
        annotator("POST", f"/api/tasks/{emptied}/annotations/", {"result": [] if at else nested_results("cat")})
    connected(cli, monkeypatch, studio, project, "--once --question pet")
    live = sorted(label for (label,) in stored("SELECT label FROM answers"))
    assert live == ["cat", *["dog/young"] * 3] and "open" not in set(cb.Campaign("c.db").status()["status"])
    assert {items for (items,) in stored("SELECT items FROM media")} == {f'[["image","{PNG}"]]'}
    Path("e.json").write_text(json.dumps(studio.owner("GET", f"/api/projects/{project}/export?exportType=JSON")))
    for name in ("pet", "kind"):
        assert sorted(cb.read_answers("e.json", question=name)["label"]) == live


def test_reading_tasks_asks_the_machine_learning_backend_for_nothing(studio, cli, monkeypatch):
    paths = []

    def backend(asked):
        paths.append(asked.path)
        return 200, {"status": "UP", "model_version": "1", "results": []}

    with listening(backend) as url:
        project, _ = studio.owner.new_project(CONFIG, [{"image": PNG}] * 3, maximum_annotations=3)
        studio.owner("POST", "/api/ml/", {"project": project, "url": url, "title": "a stand-in"})
        studio.owner("PATCH", f"/api/projects/{project}/", {"evaluate_predictions_automatically": True})
        for flags in ("--dry-run", "--once"):
            connected(cli, monkeypatch, studio, project, flags)
        assert "/predict" not in paths
        studio.owner("GET", f"/api/tasks/?project={project}&fields=all")
        assert "/predict" in paths  # as a plain listing does


def test_boxes_and_numbers(studio, cli, monkeypatch):
    project, [task] = studio.owner.new_project(FORM, [{"image": PNG}], maximum_annotations=3)
    for at, annotator in enumerate(studio.annotators[:3]):
        place = {"x": 10 + at, "y": 20, "width": 30, "height": 40, "rectanglelabels": ["seal"]}
        box = {
            "from_name": "box",
            "type": "rectanglelabels",
            "value": place,
            "original_width": 100,
            "original_height": 100,
        }
        said = [{"from_name": "n", "type": "number", "value": {"number": 4 + at}}, *[box] * (at < 2)]
        annotator("POST", f"/api/tasks/{task}/annotations/", {"result": [one | {"to_name": "i"} for one in said]})
    for question, label in (("n", 5), ("box", 1)):
        connected(cli, monkeypatch, studio, project, f"--once --question {question}")
        with cb.Campaign("c.db") as campaign:
            assert campaign.status()[["label", "answers_used"]].to_numpy().tolist() == [
                [pytest.approx(label, abs=0.1), 3]
            ]
        Path("c.db").unlink()
