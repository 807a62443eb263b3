"""Who may ask what, and what a refused request leaves behind."""

import json
import re

import httpx
import pytest

import crowdbayes as cb
from crowdbayes.service import guard
from tests.service.running import SECRET, TOKEN, client_for, command, contents, post, served

ANSWER = {"task": 1, "worker": "ana", "label": "c0"}
PRIVATE = "/", "/docs", "/openapi.json", "/redoc", "/no-such-route", "/hooks/echo", "/api/answers"
PRIVATE += tuple(f"/dashboard/{name}" for name in ("overview", "workers", "doubtful", "story", "media", "download"))


@pytest.fixture(scope="module")
def service(plain, tmp_path_factory):
    """No test may change its campaign."""
    cb.Campaign.create(path := tmp_path_factory.mktemp("guard") / "c.db", plain).close()
    with served(path, hooks={"echo": lambda body: body or None}) as client:
        post(client, "answers", [ANSWER | {"answer_id": "a"}])
        before = contents(path)
        yield client
        assert contents(path) == before


def every_route(client):
    described = client.get("/openapi.json").json()["paths"]
    return [(method, path) for path in {*described, *PRIVATE} - {"/health"} for method in ("GET", "POST", "DELETE")]


@pytest.mark.parametrize("header", [None, "Bearer", "Bearer wrong", f"Basic {TOKEN}", f"Bearer {TOKEN}x", TOKEN])
def test_every_route_but_health_needs_the_token(service, header):
    with httpx.Client(base_url=service.url, headers={"authorization": header} if header else {}) as stranger:
        replies = [stranger.request(*route, params={"token": TOKEN}, json=[ANSWER]) for route in every_route(service)]
        assert {reply.status_code for reply in replies} == {401}
        assert stranger.get("/health").json() == {"status": "ok"}


def test_a_hooks_secret_only_adds_answers(service):
    with client_for(service.url, SECRET) as hook:
        replies = {route: hook.request(*route, json=[]).status_code for route in every_route(service)}
    opened = {route: status for route, status in replies.items() if status not in (401, 403)}
    assert opened == {("POST", "/api/answers"): 200, ("POST", "/hooks/echo"): 204}


def test_a_secret_in_the_address_opens_the_hooks_alone(service):
    with httpx.Client(base_url=service.url) as hook:
        assert hook.post(f"/hooks/{SECRET}/echo", json=[1]).json() == [1]
        assert hook.post(f"/hooks/{SECRET}/echo", content="{").status_code == 400
        assert [hook.post(f"/hooks/{other}/echo", json=[1]).status_code for other in (TOKEN, "x")] == [401, 401]
        assert hook.get(f"/hooks/{SECRET}/echo").status_code == 403
        assert hook.post(f"/hooks/{SECRET}/%2E%2E/api/tasks", json=[2]).status_code == 404


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "https://elsewhere.invalid"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"sec-fetch-site": "same-site"}, 403),
        ({"sec-fetch-site": "same-origin", "origin": "https://the-proxy.invalid"}, 200),
        ({"origin": "https://crowd.invalid", "host": "crowd.invalid"}, 200),
    ],
)
def test_no_other_site_can_post(service, headers, status):
    response = service.post("/api/answers", json=[ANSWER] * (status != 200), headers=headers)
    assert (response.status_code, "access-control-allow-origin" in response.headers) == (status, False)


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"", 400, "not JSON"),
        (b'[{"task": 1,', 400, "not JSON"),
        (b'[{"task": "\xff"}]', 400, "not JSON"),
        (b'[{"task": "\\ud800", "worker": 1, "label": "c0"}]', 400, "not JSON"),
        (b"[" * 5000, 400, "not JSON"),
        (b'[{"task": 2, "worker": 1, "label": NaN}]', 422, "label of item 1"),
        (ANSWER, 422, "the body must be a JSON list"),
        (["c0"], 422, "item 1 must be a JSON object"),
        ([{"task": 2, "label": "c0"}], 422, "worker of item 1 is missing"),
        ({"label": "c9"}, 422, "'c9'"),
        ({"label": None}, 422, "label of item 2"),
        ({"label": " "}, 422, "label of item 2 is empty"),
        ({"label": ["c0", "c1"]}, 422, "one label"),
        ({"task": ""}, 422, "task of item 2 is empty"),
        ({"task": True}, 422, "task of item 2 must be text or a whole number"),
        ({"task": 2**70}, 422, "task of item 2"),
        ({"task": "x" * 3000}, 422, "at most 2000 characters"),
        ({"worker": {"id": 1}}, 422, "worker of item 2"),
        ({"time": "Tuesday"}, 422, "time of item 2"),
        ({"price": -1}, 422, "price of item 2"),
        ({"question": "b"}, 422, "one question"),
        ({"answer_id": "a", "label": "c1"}, 422, "answer_id 'a' twice"),
    ],
)
def test_a_bad_body_is_refused_whole(service, body, status, words):
    if isinstance(body, dict) and body != ANSWER:
        body = [{"task": "new", "worker": "bo", "label": "c1", "question": "a"}, ANSWER | body]
    response = service.post("/api/answers", content=body if isinstance(body, bytes) else json.dumps(body))
    assert (response.status_code, words in response.json()["detail"]) == (status, True), response.text


@pytest.mark.parametrize(
    ("request_line", "body", "words"),
    [
        ("POST /api/tasks", [None], "item 1"),
        ("POST /api/tasks", [{"image": "a.png"}], "task of item 1 is missing"),
        ("POST /api/tasks", [{"task": 9, "prior": {"c0": 1, "c9": 0}}], "task_prior"),
        ("POST /api/verdicts", {"1": "c9"}, "'c9'"),
        ("POST /api/verdicts", {"1": ["c0"]}, "one class"),
        ("POST /api/verdicts", [{"task": 1, "label": "c0"}, {"task": 9, "label": "c0"}], "no task '9'"),
        ("POST /api/workers", [{"worker": 1, "age": 3}], "uses no attributes"),
        ("DELETE /api/verdicts?task=1", None, "no verdict to undo"),
        ("GET /api/next", None, "worker: field required"),
        ("GET /api/next?worker=w&n=0", None, "n: "),
        ("GET /api/next?worker=w&lease=nan", None, "lease: "),
        ("GET /api/events?after=99999999999999999999", None, "after: "),
        ("GET /dashboard/story?task=9", None, "no task '9'"),
        ("GET /dashboard/download?table=../settings", None, "table must be one of"),
    ],
)
def test_other_bad_requests(service, request_line, body, words):
    response = service.request(*request_line.split(), json=body)
    assert (response.status_code, words in response.json()["detail"]) == (422, True), response.text


@pytest.mark.parametrize("declared", [True, False])
def test_a_body_past_the_limit(service, monkeypatch, declared):
    body = json.dumps([ANSWER | {"answer_id": "a"}]).encode()
    monkeypatch.setattr(guard, "MOST_BYTES", len(body))
    send = lambda content: service.post("/api/answers", content=content if declared else iter([content]))  # noqa: E731
    assert (send(body).status_code, send(body + b" ").status_code) == (200, 413)


def test_the_command_makes_a_token_and_lets_no_secret_out(plain, here):
    cb.Campaign.create("c.db", plain).close()
    with command("serve", "c.db", CROWDBAYES_TOKEN="", CROWDBAYES_HOOK_SECRET=SECRET) as service:
        token = re.match(r"Token: (\w{40})\n", service.said("stdout"))[1]
        assert service.url.startswith("http://127.0.0.1:") and service.client.get("/").status_code == 401
        with client_for(service.url, token) as lead, client_for(service.url, SECRET) as hook:
            assert post(hook, "answers", [ANSWER])["added"] == 1
            paths = ["/", "/openapi.json", "/dashboard/overview", f"/hooks/{SECRET}/x", f"/x?token={token}"]
            paths += [f"/dashboard/download?table={name}" for name in ("labels", "answers", "events", "workers")]
            seen = "".join(lead.get(path).text for path in paths)
        service.terminate()
        assert service.wait(60) == 0
    seen += service.logged + (here / "c.db").read_text("latin-1")
    assert "ana,c0" in seen and token not in seen and SECRET not in seen
    assert [path.name for path in here.iterdir()] == ["c.db"]


def test_what_keeps_it_from_starting(cli, service, monkeypatch):
    assert "no such campaign" in cli("serve c.db --port 0", code=2).stderr
    assert "choose another --host or --port" in cli("serve c.db --port", service.base_url.port, code=2).stderr
    assert "--media takes a folder" in cli("serve c.db --media nowhere", code=2).stderr
    for name in ("CROWDBAYES_TOKEN", "CROWDBAYES_HOOK_SECRET"):
        monkeypatch.setenv(name, TOKEN)
    assert "must differ" in cli("serve c.db", code=2).stderr
