"""Zooniverse, against the stand-in."""

import csv
import json
import re
from pathlib import Path

import httpx
import pytest
from pandas.testing import assert_frame_equal

import crowdbayes as cb
from crowdbayes.campaign.verdicts import undo_verdict
from crowdbayes.platforms import forms, outbox
from crowdbayes.platforms.zooniverse.wording import UNSEEN
from tests import surveys
from tests.platforms.episode import stored
from tests.platforms.following import ANSWERS, LABELS, classify, closed, linked, status
from tests.platforms.zooniverse import CREDENTIALS, Caesar, question
from tests.service.running import command, contents, eventually


def test_the_api_alone_reads_and_retires(cli, panoptes, expected):
    classify(panoptes)
    before = contents()
    assert "close 150 tasks" in cli(panoptes.connect, "--dry-run").stdout
    assert (contents(), panoptes.writes) == (before, [])
    cli(panoptes.connect, "--once")
    assert_frame_equal(status(), expected)
    assert (
        panoptes.retired == set(expected.index) and max(len(body["subject_ids"]) for _, body in panoptes.writes) == 100
    )
    referred = expected.query("status == 'needs_expert'").index
    assert stored("SELECT * FROM media") == [
        (str(one), f'[["image","https://media.invalid/{one}.jpeg"]]') for one in referred
    ]
    before, panoptes.writes = contents(), []
    cli(panoptes.connect, "--once")
    assert (contents(), panoptes.writes, len(referred) > 0) == (before, [], True)


def test_a_shadow_shows_the_saving_and_can_then_go_live(cli, panoptes, expected):
    classify(panoptes)
    said = cli(panoptes.connect, "--shadow --once").stdout
    assert f"{900 - expected['answers_used'].sum()} of 900 answers" in said and panoptes.writes == []
    cli(panoptes.connect, "--once")
    assert_frame_equal(status(), expected)
    assert (panoptes.retired, stored("SELECT count(*) FROM answers")) == (set(expected.index), [(900,)])
    assert "has been live" in cli(panoptes.connect, "--shadow --once", code=2).stderr


def test_from_nothing_a_shadow_learns_as_it_goes(cli, panoptes):
    classify(panoptes)
    said = cli(panoptes.connect, "--shadow --once --abstain dont_know --error 0.2").stdout
    spared, changed, compared = map(int, re.search(r"shadow, (\d+) of 900 .* change (\d+) of the (\d+)", said).groups())
    assert spared > 300 and changed < 0.15 * compared and panoptes.writes == []
    assert "another --error" in cli(panoptes.connect, "--shadow --once --error 0.1", code=2).stderr


def test_retiring_outlasts_errors_a_hang_and_an_expired_token(cli, panoptes, expected, monkeypatch):
    classify(panoptes)
    panoptes.faults = [500] * 4
    assert "replied 500" in cli(panoptes.connect, "--once", code=2).stderr
    monkeypatch.setattr("crowdbayes.platforms.remote.TIMEOUT", 0.5)
    with linked(panoptes) as (link, _):
        panoptes.faults, panoptes.token = [1.0, 429, 503, 502, 403], "second"
        with link.running(3600):
            assert "Retiring on Zooniverse" in eventually(lambda: dict(link.engine.troubles))
            eventually(lambda: panoptes.retired == set(expected.index) and not link.engine.troubles)


def test_one_subject_that_is_refused_holds_up_no_other_and_is_tried_again(cli, panoptes, expected):
    classify(panoptes)
    panoptes.unknown = {1003}
    assert f"set aside 1: {outbox.REFUSED}" in cli(panoptes.connect, "--once").stdout
    assert panoptes.retired == set(expected.index) - {1003}
    panoptes.unknown = set()
    assert "set aside" not in cli(panoptes.connect, "--once").stdout and 1003 in panoptes.retired


def test_a_classification_that_is_stored_late_is_found_and_a_reopened_subject_is_put_back(panoptes, expected):
    classify(panoptes, ANSWERS[:30])
    for one in panoptes.classifications:
        one["created_at"] = "2100-01-01T00:00:00Z"
    panoptes.classifications[3]["late"] = True
    with linked(panoptes) as (link, _):
        link.catch_up()
        del panoptes.classifications[3]["late"]
        with cb.Campaign("c.db") as campaign:
            campaign.add_verdicts({(task := int(ANSWERS["task"][0])): "c0"})
        link.catch_up()
        assert (stored("SELECT count(*) FROM answers"), task in panoptes.retired) == ([(30,)], True)
        link.engine.write(undo_verdict, str(task)).result()
        link.push()
    assert panoptes.retired == closed() and task not in closed()


@pytest.mark.parametrize("running", [False, True])
def test_caesar_retires_by_its_rule_and_repeats_change_nothing(panoptes, expected, running):
    given = classify(panoptes, some := ANSWERS.query("task < 1030"))
    with linked(panoptes, running=running) as (_, caesar):
        for one in given:
            caesar.process(one)
        before = contents()
        for one in given[::-1]:
            caesar.process(one)
        assert contents() == before
        caesar.retired.clear()
        for subject in set(some["task"]):
            caesar.reduce(subject)
    assert_frame_equal(status(), expected[:30])
    assert caesar.retired == closed() == set(range(1000, 1030))


def test_in_the_shadow_caesar_retires_nothing(panoptes, expected):
    with linked(panoptes, shadow=True) as (link, caesar):
        for one in classify(panoptes, ANSWERS.query("task < 1005")):
            caesar.process(one)
            link.engine.settle()
    assert (caesar.retired, len(closed())) == (set(), 5)


def test_what_is_of_no_use_gets_no_content_and_is_counted(panoptes, expected):
    with linked(panoptes) as (link, caesar):
        values = [9, -1, "x", [0], {"a": 1}, None]
        useless = [panoptes.classify(1, 1, [{"task": "T0", "value": value}]) for value in values]
        useless.append(panoptes.classify(1, 1, [{"task": "T0", "value": 0}], version="5.1"))
        useless.append(useless[0] | {"links": useless[0]["links"] | {"workflow": "8"}})
        assert [caesar.process(one) for one in useless] == [None] * 8
        junk = [None, [], {}, "x", [1], {"id": "x"}, {"extracts": [], "store": {}}, [{"workflow_id": 7}]]
        assert {caesar.post(name, body).status_code for name in ("extract", "reduce") for body in junk} == {204}
        assert link.engine.settle()["aside"] == {forms.UNKNOWN: 5, forms.UNANSWERED: 1, UNSEEN: 1}
        panoptes.versions["5.1"] = {"T0": question(*LABELS[::-1])}  # the lead has edited the workflow
        link.platform.pull()
        link.platform.pull()
    assert stored("SELECT label FROM answers") == [("dont_know",)]


def test_a_reduction_makes_up_for_a_campaign_restored_from_a_copy(panoptes, expected):
    copy = Path("c.db").read_bytes()
    with linked(panoptes) as (_, first):
        for one in [
            *classify(panoptes, ANSWERS.query("task == 1000")),
            panoptes.classify(1000, None, [{"task": "T0", "value": 1}]),
        ]:
            first.process(one)
    before = stored("SELECT worker, label, answer_id, time FROM answers")
    Path("c.db").write_bytes(copy)
    with linked(panoptes) as (_, second):
        second.extracts = first.extracts
        second.reduce(1000)
    assert stored("SELECT worker, label, answer_id, time FROM answers") == before and len(before) == 7


def survey_workflow(panoptes):
    """A question leads to a survey with a shortcut, and one of its answers was reworded."""
    rest = {
        "T1": {"type": "survey", "unlinkedTask": "T2", "next": "T3"},
        "T2": {"type": "shortcut", "answers": [{"label": "Nothing here"}]},
    }
    rest["T3"] = {"type": "multiple", "answers": [{"label": "dark"}, {"label": "wet"}]}
    panoptes.versions = {
        major: {"T0": question({"label": yes, "next": "T1"}, "No"), **rest}
        for major, yes in (("3.1", "Yep"), ("4.1", "Yes"))
    }
    for at, (task, who, label) in enumerate(surveys.survey(30, 4, 5)[0].to_numpy()):
        blank = [{"task": "T1", "value": []}, {"task": "T2", "value": [0]}]
        seen = blank if surveys.NOTHING in label else surveys.survey_annotations(label, "T1")
        said = [{"task": "T0", "value": 0}, *seen, {"task": "T3", "value": [0, 1][: at % 3]}]
        said = said if task % 5 else [{"task": "T0", "value": 1}]
        panoptes.classify(task + 1, who + 1 if at % 4 else None, said, f"{3 + (at > 60)}.1", f"session{who}")


@pytest.mark.parametrize("questions", ["", "--question T1", "--question T0"])
def test_live_and_exported_classifications_are_the_same_and_count_once(cli, panoptes, questions):
    survey_workflow(panoptes)
    workflows, query = (
        f"--workflows {panoptes.write_workflows('w.csv')}",
        "SELECT task, worker, label, answer_id, time FROM answers ORDER BY answer_id",
    )
    cli(panoptes.connect, "--once", questions)
    assert {worker.split("-")[0] for _, worker, *_ in stored(query)} == {"user", "not"}
    cli(panoptes.connect, "--once", workflows, "--classifications", panoptes.write_classifications("all.csv"))
    live = stored(query)
    assert {worker[:3] for _, worker, *_ in live} == {"nam", "not"} and len(live) == (120 if "T1" in questions else 150)
    assert "added 0 answers" in cli("campaign add c.db all.csv", workflows, questions).stderr

    Path("c.db").unlink()
    panoptes.classifications.clear()
    cli(panoptes.connect, "--once", workflows, "--classifications all.csv", questions)
    assert stored(query) == live


def test_an_answer_that_is_reworded_half_way_keeps_its_class(cli, panoptes, expected):
    classify(panoptes, ANSWERS[:400])
    cli(panoptes.connect, "--once")
    panoptes.versions["5.1"] = {"T0": question("The first class", *LABELS[1:])}
    classify(panoptes, ANSWERS[400:])
    cli(panoptes.connect, "--once")
    assert_frame_equal(status(), expected)


def test_a_model_from_an_export_knows_its_volunteers_live(cli, panoptes):
    classify(panoptes, ANSWERS[:600])
    cli("aggregate", panoptes.write_classifications("pilot.csv"), "--abstain dont_know --save-model m.model")
    cli("campaign init c.db --model m.model --max-answers 6")
    cli("campaign add c.db pilot.csv")
    classify(panoptes, ANSWERS[600:])
    cli(panoptes.connect, "--once")
    assert stored("SELECT count(*), count(DISTINCT worker), max(worker) FROM answers") == [(900, 30, "name529")]


def test_the_command_serves_caesar_with_no_api(cli, panoptes, expected):
    with Path("s.csv").open("w", newline="") as file:
        places = json.dumps({"0": "https://media.invalid/a.mp3", "1": "https://media.invalid/a.png"})
        csv.writer(file).writerows([["subject_id", "workflow_id", "locations"], [1000, 7, places], [5, 8, places]])
    panoptes.write_workflows("w.csv")
    words = [
        "connect",
        "zooniverse",
        "c.db",
        "--workflow",
        "7",
        "--caesar",
        "--workflows",
        "w.csv",
        "--subjects",
        "s.csv",
        "--public-url",
    ]
    assert "only https" in cli(*words, "http://crowd.invalid", code=2).stderr
    secret = None
    for given in (
        classify(panoptes, ANSWERS.query("task == 1000")[:1]),
        classify(panoptes, ANSWERS.query("task == 1000")[1:]),
    ):
        with command(*words, "https://crowd.invalid/") as service, httpx.Client(base_url=service.url) as client:
            said = eventually(lambda: service.said("stdout"))
            assert secret is None or secret not in said
            secret = secret or re.search(r"https://crowd.invalid/hooks/(\w+)/caesar/extract", said)[1]
            caesar = Caesar(
                lambda name, body, secret=secret: client.post(f"/hooks/{secret}/caesar/{name}", json=body),
                said.splitlines()[-1].partition(": ")[2],
            )
            for one in given:
                caesar.process(one)
            media = service.client.get("/dashboard/story", params={"task": 1000}).json()["media"]
        assert secret not in service.logged + "".join(contents())
    assert (caesar.retired, [item["kind"] for item in media], list(status().index)) == (
        {1000},
        ["audio", "image"],
        [1000],
    )


def test_what_is_refused_before_anything_is_made(cli, panoptes):
    for words, message in (
        ("connect zooniverse c.db --workflow 7", "pass --caesar, or --endpoint"),
        ("connect zooniverse c.db --workflow 7 --caesar", "pass --workflows"),
        (panoptes.connect.replace("--workflow 7", "--workflow 8"), "no workflow 8"),
        (f"{panoptes.connect} --question T9", "questions are 'T0'"),
        (f"{panoptes.connect} --abstain maybe", "none of the choices"),
        (f"{panoptes.connect} --shadow --dry-run", "not both"),
    ):
        assert message in cli(words, "--once", code=2).stderr
    assert not Path("c.db").exists()


@pytest.mark.parametrize("name", CREDENTIALS)
def test_a_wrong_credential_is_named_and_not_shown(cli, panoptes, monkeypatch, name):
    monkeypatch.setenv(name, "a-wrong-one")
    said = cli(panoptes.connect, "--once", code=2).stderr
    assert "does not take PANOPTES_CLIENT_ID" in said and "a-wrong-one" not in said and not Path("c.db").exists()


@pytest.mark.parametrize("n_classifications", [0, 5])
def test_credentials_without_a_role_or_a_scope_are_refused(cli, panoptes, n_classifications):
    classify(panoptes, ANSWERS[:n_classifications])
    panoptes.has_role = False
    assert "owner or of a collaborator" in cli(panoptes.connect, "--once", code=2).stderr
    panoptes.has_role, panoptes.scope = True, "public project"
    assert "lacks the scope classification" in cli(panoptes.connect, "--once", code=2).stderr
    assert not Path("c.db").exists()


@pytest.mark.parametrize("more", [{}, {"T1": question("day", "night")}], ids=["one question", "two"])
def test_an_abstention_is_no_class_and_stays_so(cli, panoptes, more):
    panoptes.versions = {"4.1": {"T0": question(*LABELS, next="T1" * bool(more)), **more}}
    for who, value in enumerate([3, 3, 3, 3, 0, 0], 1):
        panoptes.classify(1, who, [{"task": "T0", "value": value}, {"task": "T1", "value": 0}])
    cli(panoptes.connect, "--once --abstain dont_know")
    cli(panoptes.connect, "--once --abstain DONT_KNOW")
    assert "another --abstain" in cli(panoptes.connect, "--once --abstain c2", code=2).stderr
    labels = cli("campaign export c.db").stdout
    assert "c0" in labels and "dont_know" not in labels


def test_a_platform_that_is_down_at_the_start_is_waited_for(cli, panoptes, expected):
    classify(panoptes, ANSWERS.query("task < 1010"))
    panoptes.down = True
    assert "replied 503" in cli(panoptes.connect, "--once", code=2).stderr
    with command(*panoptes.connect.split()) as service:
        assert "replied 503" in str(eventually(lambda: service.client.get("/dashboard/overview").json()["troubles"]))
        panoptes.down = False
        eventually(lambda: panoptes.retired == set(range(1000, 1010)))
        assert not service.client.get("/dashboard/overview").json()["troubles"]


def test_a_campaign_for_other_labels_is_refused(cli, panoptes):
    cli("campaign init c.db --class cat --class dog")
    before = contents()
    assert "'c0'" in cli(panoptes.connect, "--once", code=2).stderr
    assert contents() == before
