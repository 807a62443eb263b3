"""What a reader or a fit infers is checked against the data."""

import numpy as np
import pandas as pd
import pytest

import crowdbayes as cb
from tests.helpers import frame
from tests.io.reading import by_task, written
from tests.io.test_platforms import zooniverse


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("task,worker,answer,pet\n1,a,11,x\n1,b,12,x\n2,a,13,y\n2,b,14,x\n", "ids or free text.*label=pet"),
        ("task,worker,label,response\n1,a,x,x\n1,b,x,y\n1,c,x,x\n2,a,y,y\n2,b,y,x\n", "as the truth would be"),
        ("task,image,worker,label\nT,1,a,x\nT,2,a,y\nT,3,a,x\nT,1,b,x\nT,2,b,y\n", "--column task=image"),
        ('task,note,worker,label\n1,"a,w,x\n2,b,w,y\n3,c",w,x\n', "row 2 opens a quotation mark"),
        ("task,a,b\n1,x,NA\n2,,y\n3,y,y\n", "'NA' could be a label or a missing answer"),
        ("task,worker,label\n1.23457E+11,a,x\n", "a spreadsheet has rounded"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_remedy(here, content, message):
    with pytest.raises(cb.InputError, match=message):
        cb.read_answers(written(content))


def test_what_only_looks_doubtful_is_read(here):
    notes = 'task,worker,label,note\n1,a,x,"Dark, blurred.\nA fox, I think, or a dog, or so"\n2,a,NA,\n'
    assert by_task(cb.read_answers(written(notes))) == {"1": "x", "2": "NA"}
    assert by_task(cb.read_answers(written("task,worker,label\n1.0,a,x\n1.1,a,y\n"))) == {"1.0": "x", "1.1": "y"}
    wide = written("task,a,b\n1,x,NA\n2,,y\n3,y,y\n")
    assert by_task(cb.read_answers(wide, relabel={"NA": "NA"})) == {"1": "x NA", "2": "y", "3": "y y"}
    assert by_task(cb.read_answers(wide, relabel={"NA": ""})) == {"1": "x", "2": "y", "3": "y y"}


@pytest.mark.parametrize("name", ["truth", "Ground Truth", "gold_label", "y_true", "majority_vote"])
def test_the_truth_is_no_rater_and_can_be_gold(here, name):
    path = written(f"task,a,b,{name}\n1,x,y,x\n2,y,y,y\n")
    assert set(cb.read_answers(path)["worker"]) == {"a", "b"}
    assert cb.read_export(path, gold_from=name).gold.to_dict() == {"1": "x", "2": "y"}
    assert cb.read_answers(path, columns={"truth": ""})["worker"].nunique() == 3
    with pytest.warns(cb.CrowdWarning, match="no worker's"):
        assert cb.Answers.from_wide(pd.read_csv(path)).workers.tolist() == ["a", "b"]


@pytest.mark.parametrize("model", [cb.MajorityVote, cb.DawidSkene, cb.Consensus])
def test_free_text_is_refused_and_many_true_classes_are_not(model):
    at = np.arange(120)
    with pytest.raises(cb.InputError, match="81 distinct labels in 120 answers"):
        model().fit(cb.Answers.from_arrays(at // 3, at % 3, np.where(at % 3, at, -1)))
    assert model().fit(cb.Answers.from_arrays(at // 3, at % 3, at // 3)).labels_.tolist() == list(range(40))


def test_declared_classes_are_never_free_text():
    at = np.arange(30)
    assert len(cb.MajorityVote(classes=at).fit(cb.Answers.from_arrays(at // 3, at % 3, at)).labels_) == 10


def test_a_forms_comment_box_is_left_out_unless_it_is_asked_for(here):
    rows = [
        {"HITId": n // 2, "WorkerId": n % 2, "Answer.pet": "cat", "Answer.why": f"it has {n} legs"} for n in range(4)
    ]
    assert cb.read_export(path := written(rows)).questions == ["pet"]
    assert cb.read_answers(path, question="why")["label"].nunique() == 4


def test_a_box_that_nobody_in_one_batch_ticked_is_no_there(here):
    first = written("HITId,WorkerId,Answer.cat,Answer.dog\n1,a,on,\n1,b,,on\n", "a.csv")
    found = by_task(cb.read_answers([first, written("HITId,WorkerId,Answer.dog\n2,a,on\n", "b.csv")]))
    assert found == {"cat 1": "yes no", "cat 2": "no", "dog 1": "no yes", "dog 2": "yes"}


def asked(wording, value, version):
    return {"annotations": [{"task": "T0", "task_label": wording, "value": value}], "workflow_version": version}


@pytest.mark.parametrize(("wording", "value"), [("Which?", ["z"]), ("How many?", "z")])
def test_one_odd_version_is_set_aside_and_two_equal_ones_are_refused(here, wording, value):
    usual, odd = [asked("Which?", "x", "2.1")] * 5, [asked(wording, value, "1.1")]
    with pytest.warns(cb.CrowdWarning, match=r"Set aside 1 row of version 1\.1"):
        export = cb.read_export(zooniverse(*odd, *usual))
    assert export.answers["label"].tolist() == ["x"] * 5
    assert export.account.set_aside == {"T0 is another question in version 1.1 (classification 1)": 1}
    with pytest.raises(cb.InputError, match="--workflow-version"):
        cb.read_export(zooniverse(*odd * 5, *usual))


def test_two_kinds_as_common_as_each_other_in_one_version(here):
    with pytest.raises(cb.InputError, match="--skip-malformed"):
        cb.read_export(path := zooniverse("x", ["y"]))
    assert cb.read_answers(path, skip_malformed=True)["label"].tolist() == ["x"]


def test_a_bare_index_is_no_class_beside_words(here):
    assert cb.read_answers(zooniverse("fox", 1, "deer"))["label"].tolist() == ["fox", "deer"]
    assert cb.read_answers(zooniverse(0, 1, "2"))["label"].tolist() == ["0", "1", "2"]


def test_a_text_task_is_told_by_its_keys_even_if_its_answers_repeat(here):
    def row(comment):
        choice, box = {"task": "T0", "task_label": "Which?", "value": "x"}, {"task": "T1", "value": comment}
        return {"annotations": [choice, box | {"task_label": "More?"}]}

    assert cb.read_export(path := zooniverse(*map(row, ["no", "no", "nice"]))).questions == ["T0"]
    assert cb.read_answers(path, question="T1")["label"].tolist() == ["no", "no", "nice"]
    assert cb.read_export(zooniverse(*map(row, "334"))).questions == ["T0", "T1"]


def test_a_zooniverse_export_that_pandas_saved_again(here):
    answers = cb.read_answers(zooniverse({"classification_id": "5.0", "subject_ids": "7.0"}, {"subject_ids": "7"}))
    assert (answers["task"].tolist(), answers["answer_id"].tolist()) == (["7", "7"], [2, 5])


def test_a_model_and_a_campaign_that_stored_ids_as_floats_know_them_again(here):
    stored = frame([(f"{task}.0", f"{worker}.0", "xy"[task % 2]) for task in range(4) for worker in range(2)])
    stored["answer_id"] = [f"{n}.0" for n in range(len(stored))]
    again = cb.read_answers(written(stored.to_csv(index=False)))
    model = cb.Consensus().fit(stored)
    assert model.predict_proba(again).to_numpy().tolist() == model.predict_proba(stored).to_numpy().tolist()
    with cb.Campaign.create("c.db", model) as project:
        project.add(stored)
        assert project.add(again).attrs["known"] == len(stored)
        project.add_tasks(["1"])
        project.add_verdicts({"2": "y"})
        assert project.status()["label"].to_dict() == {"0.0": "x", "1.0": "y", "2.0": "y", "3.0": "y"}
