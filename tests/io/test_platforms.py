"""Made-up exports, for what the real ones do not hold."""

import json
from pathlib import Path

import pandas as pd
import pytest

import crowdbayes as cb
from tests.helpers import table


def zooniverse(*rows):
    """Each row is a value for the task T0, or a dict of the cells that differ from the usual ones."""
    records = []
    for number, row in enumerate(rows, 1):
        row = row if isinstance(row, dict) else {"value": row}
        usual = {
            "classification_id": number,
            "user_name": f"u{number}",
            "workflow_id": 5,
            "workflow_name": "Main",
            "workflow_version": "51.40",
            "created_at": "2024-01-01 10:00:00 UTC",
            "gold_standard": "",
            "metadata": {"user_language": "en"},
            "annotations": [{"task": "T0", "task_label": "Which?", "value": row.pop("value", "x")}],
            "subject_data": {"1": {"retired": None, "#answer": "x", "Site": "north"}},
            "subject_ids": 1,
        }
        records.append({k: json.dumps(v) if isinstance(v, dict | list) else v for k, v in (usual | row).items()})
    pd.DataFrame(records).to_csv("z.csv", index=False)
    return "z.csv"


def labels(export):
    return {name: "".join(label[0] for label in rows["label"]) for name, rows in export.answers.groupby("question")}


def test_multiple_choices_and_surveys_become_yes_no_questions(here):
    assert labels(cb.read_export(zooniverse(["a", "b"], [], ["B "]))) == {"T0:B": "yny", "T0:a": "ynn"}
    species = [{"choice": "DEER", "answers": {}}, {"choice": "FOX", "answers": {}}]
    assert labels(cb.read_export(zooniverse(species, species[1:], []))) == {"T0:DEER": "ynn", "T0:FOX": "yyn"}


def test_both_front_ends_combos_and_dropdowns(here):
    menu = {"select_label": "Main", "option": True, "value": "f3a", "label": "oak"}
    old = [{"task": "T2", "value": [{"task": "T0", "value": "x"}, {"task": "T1", "value": [menu]}]}]
    new = [
        {"task": "T2", "taskType": "combo", "value": ["T0", "T1"]},
        {"task": "T0", "value": "y"},
        {"task": "T1", "value": menu},
    ]
    assert labels(cb.read_export(zooniverse({"annotations": old}, {"annotations": new}))) == {"T0": "xy", "T1": "oo"}


def test_marks_of_both_front_ends(here):
    old = [{"task": "T0", "value": [{"tool": 0, "tool_label": "roof", "x": 1, "y": 2, "details": [{"value": 1}]}]}]
    box = {"toolIndex": 1, "x_center": 10, "y_center": 20, "width": 4, "height": 6, "details": [{"task": "T0.1.0"}]}
    new = [{"task": "T0", "taskType": "drawing", "value": [box]}, {"task": "T0.1.0", "markIndex": 0, "value": 0}]
    marks = cb.read_export(zooniverse({"annotations": old}, {"annotations": new}, [])).marks
    assert marks[["x", "y", "label"]][:2].to_numpy().tolist() == [[1, 2, "roof:1"], [8, 17, "tool 1:0"]]
    assert marks["x"].isna().tolist() == [False, False, True]


def test_time_order_with_ties_broken_by_id(here):
    late, second = {"created_at": "2024-01-02 09:00:00 UTC", "value": "c"}, {"classification_id": 90, "value": "b"}
    assert cb.read_answers(zooniverse(late, second, "a"))["label"].tolist() == ["a", "b", "c"]


def test_workflows_and_versions_are_chosen_or_listed(here):
    name = zooniverse("a", {"workflow_version": "51.4", "value": "b"}, {"workflow_id": 6, "workflow_name": "Beta"})
    with pytest.raises(cb.InputError, match=r"5 \('Main', 2 rows, version 51.4 51.40\); 6 \('Beta'"):
        cb.read_answers(name)
    export = cb.read_export(name, workflow=5, workflow_version="51.4")
    assert (list(export.answers["label"]), export.account.set_aside) == (
        ["b"],
        {"another workflow": 1, "another version": 1},
    )
    with pytest.raises(cb.InputError, match=r"no question 'T9'; the file holds T0 \(single choice"):
        cb.read_answers(name, workflow="Main", question="T9")
    with pytest.raises(cb.InputError, match="T0 changes its type"):
        cb.read_answers(zooniverse("a", {"workflow_version": "52.1", "value": ["a"]}))


def test_a_logged_out_volunteer_is_known_by_their_session(here):
    visits = [
        {"user_name": f"not-logged-in-{token}", "metadata": {"session": "s", "user_language": "fr"}} for token in "ab"
    ]
    export = cb.read_export(zooniverse(*visits, "x"))
    assert export.workers.to_dict("index") == {
        "not-logged-in-s": {"logged_in": "no", "language": "fr"},
        "u3": {"logged_in": "yes", "language": "en"},
    }
    assert cb.Answers(export.answers).dropped == {"repeated answer": 1}


def test_gold_fields_and_rewording_reach_the_result(cli):
    name = zooniverse("Y!", "y", "x", None, "unknown answer label")
    result = cli(f"aggregate {name} --gold-from #answer --keep site --relabel Y!=y")
    assert table(result.stdout).to_dict("records") == [
        {"task": "1", "label": "x", "confidence": 1, "n_answers": 3, "tie": False, "p_x": 1, "p_y": 0, "site": "north"}
    ]
    assert "set aside 2: no answer" in result.stderr


def test_broken_annotations_name_their_row(here):
    name = zooniverse("x", {"annotations": '[{"task": '}, "y")
    with pytest.raises(cb.InputError, match="row 3 has annotations that are not"):
        cb.read_answers(name)
    assert cb.read_export(name, skip_malformed=True).account.set_aside == {"malformed": 1}


def test_a_newer_export_adds_only_its_new_rows_to_a_campaign(here):
    model = cb.BCC().fit(cb.read_answers(zooniverse("x", "y")))
    with cb.Campaign.create("c.db", model) as campaign:
        campaign.add(cb.read_answers(zooniverse({"user_name": "not-logged-in-a"})))
        counts = campaign.add(cb.read_answers(zooniverse({"user_name": "not-logged-in-b"}, "y"))).attrs
    assert (counts["added"], counts["known"]) == (1, 1)


def test_mturk_with_several_questions_and_rejected_work(here):
    Path("b.csv").write_text(
        "HITId,WorkerId,AssignmentStatus,SubmitTime,Input.url,Answer.colour,Answer.size,Approve,Reject\n"
        "h,a,Approved,Tue Feb 19 12:10:14 PST 2019,u.jpg,red,big\n"
        "h,b,Rejected,Tue Feb 19 12:10:15 PST 2019,u.jpg,blue,big\n"
        "h,c,Submitted,Tue Feb 19 12:10:16 PST 2019,u.jpg,green,\n"
    )
    export = cb.read_export("b.csv", keep="url")
    assert (labels(export), export.account.set_aside) == ({"colour": "rg", "size": "b"}, {"rejected": 1})
    assert export.tasks["url"].to_dict() == {"h": "u.jpg"}


def test_label_studio_with_cancelled_work_and_ground_truth(here):
    def annotation(author, choice, **more):
        result = [{"from_name": "kind", "type": "choices", "value": {"choices": [choice]}}]
        return {"completed_by": author, "result": result, **more}

    done = [annotation(1, "cat"), annotation({"id": 2}, "dog"), annotation(3, "cat", was_cancelled=True)]
    Path("l.json").write_text(json.dumps([{"id": 7, "annotations": [*done, annotation(4, "dog", ground_truth=True)]}]))
    export = cb.read_export("l.json", gold_from="expert")
    assert export.answers[["task", "worker", "label"]].to_numpy().tolist() == [["7", "1", "cat"], ["7", "2", "dog"]]
    assert (export.gold.to_dict(), export.account.rows, export.account.used) == ({"7": "dog"}, 4, 2)
