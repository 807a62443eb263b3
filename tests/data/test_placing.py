"""No answer lands in the wrong place, and no label is invented: in a fit, a campaign and a service alike."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import crowdbayes as cb
from tests.helpers import MODELS, UNSUPERVISED, frame, table
from tests.io.reading import written
from tests.service.running import contents, post, served

PETS = frame([(task, who, "cat" if task < 8 else "dog") for task in range(12) for who in "abc"])
KINDS = {
    "classes": (cb.Consensus(classes=["yes", "no"]), {"label": "yes"}, {"label": "no"}),
    "numbers": (cb.NumberConsensus(), {"label": 3}, {"label": 70}),
    "survey": (cb.Survey(), {"label": ["deer"]}, {"label": ["fox"]}),
    "marks": (cb.MarkConsensus(shape="points"), {"x": 1, "y": 1}, {"x": 90, "y": 90}),
}


def answer(worker, said, **more):
    return pd.DataFrame([{"task": "t", "worker": worker, **said, **more}])


@pytest.mark.parametrize("kind", KINDS)
def test_a_campaign_keeps_to_its_question_from_call_to_call(here, kind):
    model, first, second = KINDS[kind]
    with cb.Campaign.create("c.db", model) as campaign:
        campaign.add(answer("a", first, question="animal"))
    before = contents()
    with cb.Campaign("c.db") as campaign:
        with pytest.raises(cb.InputError, match="one question, 'animal', and these answers are for 'blurry'"):
            campaign.add(answer("b", second, question="blurry"))
        assert contents() == before
        assert campaign.add(answer("b", first, question="Animal")).attrs["added"] == 1
        assert campaign.add(answer("c", first)).attrs["added"] == 1


@pytest.mark.parametrize("kind", ["classes", "numbers"])
def test_so_does_a_service_within_a_request_and_between_two(here, kind):
    model, first, second = KINDS[kind]
    cb.Campaign.create("c.db", model).close()
    given = [{"task": "t", "worker": "a", "question": "animal", **first}]
    other = [{"task": "t", "worker": "b", "question": "blurry", **second}]
    with served("c.db") as client:
        assert "blurry" in str(post(client, "answers", given + other, 422))
        assert post(client, "answers", given)["added"] == 1
        assert "blurry" in str(post(client, "answers", other, 422))
        assert "blurry" in str(post(client, "verdicts", [{"task": "t", "question": "blurry", **second}], 422))


def test_tasks_that_nobody_answered_have_no_label(cli):
    with cb.Campaign.create("c.db", cb.Consensus(classes=["cat", "dog"])) as campaign:
        campaign.add_tasks(range(1000))
        campaign.add(PETS)
        totals = campaign.totals()
        assert totals["labelled"].sum() == 12
        assert totals["estimate"].sum() == pytest.approx(12)
    exported = table(cli("campaign export c.db").stdout)
    assert exported["label"].value_counts().to_dict() == {"cat": 8, "dog": 4}
    assert exported["confidence"].isna().equals(exported["label"].isna())
    with served("c.db") as client:
        assert table(client.get("/dashboard/download?table=labels").text)["label"].count() == 12


@pytest.mark.parametrize("model", UNSUPERVISED)
def test_nor_have_they_in_a_fit(model):
    fitted = model().fit(pd.concat([PETS, frame([(99, "a", None)])]))
    assert fitted.labels_.isna().to_dict() == {task: task == 99 for task in [*range(12), 99]}
    assert fitted.totals()["labelled"].sum() == 12


@pytest.mark.parametrize("flags", ["aggregate --keep site", "totals --by site", "aggregate --by site"])
def test_a_field_that_varies_is_refused(cli, flags):
    sites = ["north"] * 35 + ["south"]
    said = cli(flags, written(PETS.assign(site=sites).to_csv(index=False)), code=2).stderr
    assert "has more than one 'site' ('north', 'south')" in said


def test_the_survey_command_keeps_a_count_beside_the_ticks(cli):
    rows = [(1, who, name, n) for who in "abc" for name, n in (("deer", 2), ("fox", 1))]
    path = written(pd.DataFrame(rows, columns=["task", "worker", "label", "count"]).to_csv(index=False))
    assert table(cli("survey", path).stdout)[["choice", "count"]].to_numpy().tolist() == [["deer", 2], ["fox", 1]]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("repeats", "added"), [("first", 0), ("all", 1)])
def test_a_second_answer_is_reported_as_it_is_used(here, kind, repeats, added):
    model, first, second = KINDS[kind]
    with cb.Campaign.create("c.db", type(model)(**model.get_params() | {"repeats": repeats})) as campaign:
        campaign.add(answer("a", first))
        before = campaign.status()
        report = campaign.add(answer("a", second)).attrs
        assert (report["added"], report["dropped"]) == (added, {} if added else {"repeated answer": 1})
        assert campaign.status()["answers_used"].tolist() == [1 + added]
        assert added or campaign.status().equals(before)


def test_the_service_reports_it_too(here):
    cb.Campaign.create("c.db", KINDS["classes"][0]).close()
    with served("c.db") as client:
        replies = [post(client, "answers", [{"task": 1, "worker": "a", "label": one}]) for one in ("yes", "no")]
    assert replies == [{"added": 1, "known": 0, "retired": []}, {"added": 0, "known": 0, "retired": [], "dropped": 1}]


DAYS = {"time": ["2025-01-01 10:00", "2025-01-02 10:00"]}


@pytest.mark.parametrize(
    ("labels", "more", "right"),
    [
        (["deer", "fox"], {}, "deer; fox"),
        (["deer", "fox"], {"time": ["2025-01-01 10:00"] * 2}, "deer; fox"),
        (["deer", "fox"], {"answer_id": [7, 7]}, "deer; fox"),
        (["deer", "fox"], DAYS, "deer"),
        (["deer", "fox"], {"answer_id": [7, 8]}, "deer"),
        ([["deer"], ["fox"]], {}, "deer"),
        (["deer; hare", "fox"], {}, "deer; hare"),
    ],
)
def test_a_surveys_second_answer_is_not_merged_into_the_first(labels, more, right):
    fitted = cb.Survey().fit(pd.DataFrame({"task": "t", "worker": "a", "label": labels} | more))
    assert fitted.table_["plurality"].iloc[0] == right
    assert fitted.dropped_ == ({} if "fox" in right else {"repeated answer": 1})


def test_marks_of_another_day_are_a_second_answer():
    marks = pd.DataFrame({"task": "t", "worker": "a", "x": [1, 90], "y": [1, 90]} | DAYS)
    assert sum(cb.MarkConsensus().fit(marks).dropped_.values()) == 1


@pytest.mark.parametrize("model", MODELS)
def test_gold_that_no_worker_gave_is_refused_unless_it_is_declared(model):
    gold = pd.Series({0: "cat.", 1: "cat", 9: "dog"})
    with pytest.raises(cb.InputError, match=r"'cat\.', which no worker gave.*'cat'"):
        model().fit(PETS, true_labels=gold)
    assert "cat." in model(classes=["cat", "cat.", "dog"]).fit(PETS, true_labels=gold).classes_


@pytest.mark.parametrize("command", ["aggregate", "survey", "totals", "rehearse", "report -o r.html"])
def test_so_it_is_in_the_commands(cli, command):
    given = command, written(PETS.to_csv(index=False)), "--gold", written("task,truth\n0,cta\n1,cat\n9,dog\n", "g.csv")
    assert re.search("'cta'.* no worker gave.*'cat'.*--new-class", cli(*given, code=2).stderr)
    cli(*given, "--new-class cta")


def test_and_a_surveys_verdict(here):
    with cb.Campaign.create("c.db", cb.Survey()) as campaign:
        campaign.add(frame([("t", "a", "BOAR"), ("u", "a", "DEER")]))
        with pytest.raises(cb.InputError, match=r"'BAOR' is a choice that no worker gave.*'BOAR'"):
            campaign.add_verdicts({"t": "BAOR"})
    with served("c.db") as client:
        assert "'BOAR'" in str(post(client, "verdicts", [{"task": "t", "label": "BAOR"}], 422))
        post(client, "verdicts", [{"task": "t", "label": "LYNX", "new_choices": ["LYNX"]}])
        post(client, "verdicts", [{"task": "u", "label": "LYNX; deer"}])


@pytest.mark.parametrize(
    "gold",
    [
        "task,truth\nt,DEER\nt,DEER\nt,FOX\n",
        "task,expert,truth\nt,a,DEER\nt,b,FOX\n",
        "task,truth\nt,DEER; FOX\nt,DEER\n",
    ],
)
def test_experts_who_differ_do_not_make_both_present(cli, gold):
    answers = written(frame([("t", "a", "DEER"), ("t", "b", "DEER"), ("u", "a", "FOX")]).to_csv(index=False))
    assert "conflicting" in cli("survey", answers, "--gold", written(gold, "g.csv"), code=2).stderr
    Path("g.csv").write_text("task,truth\nt,DEER\nt,FOX\n")
    assert table(cli("survey", answers, "--gold g.csv").stdout)["choice"].tolist() == ["DEER", "FOX", "FOX"]


def test_answers_outweigh_a_prior_of_one(here):
    many = pd.concat([PETS, frame([(20, who, "dog") for who in "abcdefgh"])])
    prior = pd.DataFrame({"cat": [1.0, 1.0], "dog": [0.0, 0.0]}, [20, 21])
    fitted = cb.Consensus().fit(PETS)
    assert fitted.predict(many, task_prior=prior)[[20, 21]].tolist() == ["dog", "cat"]
    assert fitted.predict_proba(many, task_prior=prior).loc[21, "cat"] < 0.995
    with cb.Campaign.create("c.db", fitted, 0.999) as campaign:
        campaign.add_tasks([20], task_prior=prior[:1])
        campaign.add(many.query("task == 20"))
        assert np.array_equal(campaign.status()["label"], ["dog"])


@pytest.mark.parametrize(
    "command",
    [
        "aggregate a.csv --nothing blank",
        "aggregate a.csv --sheet first",
        "aggregate a.csv --workers a.csv",
        "aggregate a.csv --new-class cow",
        "rehearse a.csv --nothing blank",
        "marks m.csv --within 3",
        "campaign init d.db --class cat --class dog --relabel a=b",
        "campaign export c.db --details",
        "campaign add c.db --tasks a.csv --price 2",
        "campaign add c.db --tasks a.csv --question pet",
        "demo --port 8000",
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(cli, command):
    written(PETS.to_csv(index=False), "a.csv"), written("task,worker,x,y\n1,a,1,1\n", "m.csv")
    cli("campaign init c.db --class cat --class dog")
    assert f"{re.findall('--[a-z-]+', command)[-1]} does nothing" in cli(command, code=2).stderr
