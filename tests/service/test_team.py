"""Several people in one campaign: their tokens, their tasks and their verdicts."""

import io
from contextlib import ExitStack

import pandas as pd
import pytest

import crowdbayes as cb
from crowdbayes.campaign.live import experts
from tests.service.running import client_for, post, served
from tests.service.test_guard import every_route

ROLES = {"ana": "expert", "bo": "expert", "lee": "lead", "site": "platform"}


@pytest.fixture
def team(here):
    """Clients by name, of a campaign in which some tasks are doubtful and a third are audited."""
    with cb.Campaign.create("c.db", cb.Consensus(classes=["c0", "c1", "c2"]), max_answers=4, audit=0.3) as campaign:
        campaign.add(cb.simulate(90, 12, 3, answers_per_task=4).answers)
        campaign.add_tasks(range(90, 100))
        campaign.close_tasks()
        tokens = {name: campaign.add_member(name, role) for name, role in ROLES.items()}
    with served("c.db") as owner, ExitStack() as stack, owner.engine.paused():
        yield {name: stack.enter_context(client_for(owner.url, token)) for name, token in tokens.items()} | {
            "owner": owner
        }


def lease(client, **query):
    return client.get("/api/experts/next", params=query).json()


def row_of(task):
    with cb.Campaign("c.db") as campaign:
        return campaign.status(details=True).loc[task]


def undo(client, task):
    return client.delete("/api/verdicts", params={"task": task}).status_code


def test_a_token_is_printed_once_stored_hashed_and_can_be_revoked(cli, here):
    cli("campaign init c.db --class a --class b")
    [token] = cli("team add c.db Ana --role expert").stdout.split()
    assert "in the team already" in cli("team add c.db ana", code=2).stderr
    assert "must be one of" in cli("team add c.db Bo --role boss", code=2).stderr
    for last in (False, True):
        with served("c.db") as owner, client_for(owner.url, token) as ana:
            assert lease(ana) == {"task": None}
            if last:
                cli("team revoke c.db ANA")
                assert ana.get("/api/experts/next").status_code == 401
    assert token.encode() not in b"".join(path.read_bytes() for path in here.iterdir())
    assert cli("team list c.db").stdout.split()[1] == "Ana,expert,True,0"


def test_each_role_opens_its_own_routes(team):
    def opened(name):
        replies = {route: team[name].request(*route, json=[]).status_code for route in every_route(team["owner"])}
        return {" ".join(route) for route, status in replies.items() if status not in (401, 403)}

    pages = {"GET /", "GET /docs", *(f"GET /dashboard/{name}" for name in ("overview", "story", "media"))}
    assert opened("ana") == pages | {"GET /api/experts/next", "POST /api/verdicts", "DELETE /api/verdicts"}
    assert "POST /api/answers" in (site := opened("site")) and not any(
        "dashboard" in own or "verd" in own for own in site
    )
    assert "GET /dashboard/download" in opened("lee")
    assert team["ana"].get("/dashboard/overview").json().keys() == {"name", "me", "n_mine"}


def test_experts_get_different_tasks_but_for_some_of_the_audit(team):
    seen = {"ana": {}, "bo": {}}
    while offers := {name: own for name in seen if (own := lease(team[name]))["task"] is not None}:
        assert len({own["task"] for own in offers.values()}) == len(offers)
        for name, own in offers.items():
            assert own["task"] not in seen[name] and lease(team[name])["task"] == own["task"]
            assert not own["audit"] or (own["label"], own["why"], own["stored"]) == (None, None, None)
            assert ("answers" in team[name].get("/dashboard/story", params={"task": own["task"]}).json()) != own[
                "audit"
            ]
            seen[name][own["task"]] = own["audit"]
            post(team[name], "verdicts", {own["task"]: "c0"})
    both, audit = seen["ana"].keys() & seen["bo"].keys(), {task for own in seen.values() for task in own if own[task]}
    assert both < audit and len(both) == -(-len(audit) // 4) and list(seen["ana"].values())[:4] == [False, True] * 2
    found = team["owner"].engine._survey()
    assert found["experts_agreement"] == {"n": len(both), "mean": 1} and found["summary"]["n_needs_expert"] == 0


def test_a_lease_ends_and_a_skipped_task_goes_to_another(team, monkeypatch):
    first = lease(team["ana"])["task"]
    assert lease(team["ana"], skip=first)["task"] != first == lease(team["bo"])["task"]
    assert len({lease(team["owner"], seat=seat)["task"] for seat in "ab"} | {first}) == 3
    monkeypatch.setattr(experts, "LEASE", -1)
    assert lease(team["bo"])["task"] == first == lease(team["lee"])["task"]


def test_no_verdict_is_overwritten_and_a_dispute_goes_to_the_lead(team):
    before = row_of(task := lease(team["ana"])["task"])
    post(team["ana"], "verdicts", {task: "c0"})
    assert undo(team["bo"], task) == undo(team["lee"], task) == 422 and row_of(task)["label"] == "c0"
    assert post(team["bo"], "verdicts", {task: "c1"})["disputed"] == [str(task)]
    with cb.Campaign("c.db") as campaign:
        campaign.refit()
    assert (row_of(task)["status"], row_of(task)["by_expert"]) == ("needs_expert", False)
    assert task not in {lease(team[name], task=task)["task"] for name in ("ana", "bo")}
    assert (case := lease(team["lee"]))["task"] == task and "ana said c0 and bo said c1" in case["why"]
    post(team["lee"], "verdicts", {task: "c2"})
    post(team["ana"], "verdicts", {task: "c1"})
    assert row_of(task)["label"] == "c2"
    for name, label in (("lee", "c1"), ("ana", "c1")):
        assert undo(team[name], task) == 204 and row_of(task)[["label", "status"]].tolist() == [label, "retired"]
    assert undo(team["bo"], task) == 204 and row_of(task)[["status", "by_expert"]].equals(
        before[["status", "by_expert"]]
    )
    with cb.Campaign("c.db") as campaign:
        kept = campaign.verdicts()
    assert (kept["author"] + " " + kept["label"]).tolist() == ["ana c0", "bo c1", "lee c2", "ana c1"]
    assert (kept["time"] <= kept["withdrawn"]).all()


@pytest.mark.parametrize("name", ["labels", "events"])
def test_downloads_hide_what_the_page_hides(team, name):
    with cb.Campaign("c.db") as campaign:
        audit = campaign.expert_queue().query("audit and answers_used > 0").index
    post(team["ana"], "verdicts", {int(audit[0]): "c0"})
    table = pd.read_csv(io.BytesIO(team["lee"].get("/dashboard/download", params={"table": name}).content))
    table = table[table["task"] < 90]
    for column in ("label", "confidence"):
        assert table[column].isna().equals(table["task"].isin(audit[1:]))
    assert not {own["task"] for own in team["lee"].get("/dashboard/doubtful").json()["tasks"]} & set(map(str, audit))
