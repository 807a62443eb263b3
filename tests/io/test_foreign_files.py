"""Files from other tools and from small studies, which were once read wrongly with no word of it."""

import json
import shutil

import pandas as pd
import pytest

import crowdbayes as cb
from crowdbayes.data.outlines import corners_of
from tests.helpers import table
from tests.io.reading import CASES, by_task, written

TREES = {"1": "oak ash ash", "2": "elm elm elm", "3": "oak oak elm"}
PETS = {"cat {}1": "yes yes yes", "cat {}2": "no no yes", "dog {}1": "yes yes no", "dog {}2": "yes yes yes"}
RATERS = "ann.json ben.json cy.json"


def pets(start):
    return {"label:" + name.format(start): said for name, said in PETS.items()}


def photos(name):
    return {name.format(task): said for task, said in TREES.items()}


@pytest.mark.parametrize(
    ("name", "arguments", "labels", "n_workers"),
    [
        ("prodigy-shuffled", "mood.jsonl", {"501": "glad glad calm", "502": "cross cross cross"}, 3),
        ("ls-own-install", RATERS, TREES, 3),
        ("ls-own-install", RATERS + " --column task=photo", photos("tree{}.jpg"), 3),
        ("ls-project-each", RATERS + " --column task=photo", photos("https://example.org/tree{}.jpg"), 3),
        ("ls-storage", "synced", {"1": "oak ash ash", "2": "elm elm elm"}, 3),
        ("ls-storage", " ".join(f"synced/{n}" for n in range(11, 17)), {"1": "oak ash ash", "2": "elm elm elm"}, 3),
        ("list-cell", "answers.csv", pets("p"), 3),
        ("list-json", "answers.jsonl", pets("p"), 3),
        ("lines-cell", "report.csv --column label=pets", pets("7"), 3),
        ("joined-cells", "posts.json", {"1": "0 0 1", "2": "1 1 1"}, 3),
        (
            "no-header-wide",
            "votes.csv --layout wide --no-header",
            dict(zip("0123", ["1 1 0", "0 0 0", "2 2 1", "1 1 1"], strict=True)),
            4,
        ),
        ("file-per-rater", "ann.csv ben.csv cy.csv", photos("tree{}.jpg"), 3),
        ("doccano-old", "export.jsonl", {"1": "7 7 8", "2": "8 8 8"}, 3),
    ],
)
def test_answers(cli, here, name, arguments, labels, n_workers):
    shutil.copytree(CASES / name, here, dirs_exist_ok=True)
    result = cli("convert", arguments)
    assert (by_task(found := table(result.stdout)), found["worker"].nunique()) == (labels, n_workers)
    assert "set aside" not in result.stderr


@pytest.mark.parametrize(
    ("name", "arguments", "code", "remedy", "n_tasks"),
    [
        ("task-is-category", "answers.csv", 2, "--column task=source_id", 12),
        ("ls-project-each", RATERS, 0, "--column task=photo", 3),
        ("no-header-wide", "votes.csv --layout wide", 2, "--no-header", 4),
    ],
)
def test_the_remedy_that_is_named_works(cli, here, name, arguments, code, remedy, n_tasks):
    shutil.copytree(CASES / name, here, dirs_exist_ok=True)
    assert remedy in cli("aggregate", arguments, code=code).stderr
    assert table(cli("aggregate", arguments, remedy).stdout)["n_answers"].tolist() == [3] * n_tasks


@pytest.mark.parametrize("file", ["list-cell/answers.csv", "list-json/answers.jsonl"])
def test_a_survey_takes_lists(cli, file):
    found = table(cli("survey", CASES / file).stdout)
    assert found[["task", "choice"]].to_numpy().tolist() == [["p1", "cat"], ["p1", "dog"], ["p2", "dog"]]


@pytest.mark.parametrize(
    ("name", "flags", "tools"),
    [
        ("zoo-tool-mixed", "", ["crab"] * 5 + ["eel"] * 3),
        ("zoo-tool-index", "--workflows workflows.csv", ["eel", "crab", "eel"]),
    ],
)
def test_a_tool_has_its_name_in_both_front_ends(cli, here, name, flags, tools):
    shutil.copytree(CASES / name, here, dirs_exist_ok=True)
    assert table(cli("convert export.csv --marks", flags).stdout)["label"].tolist() == tools


def drawn(tool, **shape):
    rows = pd.read_csv(CASES / "zoo-tool-index/export.csv")[:1]
    value = [{"tool": 0, "tool_label": tool, "frame": 0, "details": []} | shape]
    rows = rows.assign(metadata="{}", annotations=json.dumps([{"task": "T0", "task_label": "Draw", "value": value}]))
    return cb.read_export(written(rows.to_csv(index=False)), marks=True).marks.iloc[0]


def test_triangles_and_fans_keep_their_shapes(here):
    triangle, circle = (corners_of(drawn(tool, x=50, y=50, r=10, angle=0)["outline"]) for tool in ("Triangle", "Ring"))
    assert sorted(set(map(tuple, triangle.round(1).tolist()))) == [(41.3, 55), (50, 40), (58.7, 55)]
    assert len(circle) > 12
    fan = corners_of(drawn("Plume", x=0, y=0, radius=100, spread=60, rotation=90)["outline"])
    assert [*fan.min(axis=0), *fan.max(axis=0)] == pytest.approx([-100 / 3, 0, 100 / 3, 100], abs=4)


@pytest.mark.parametrize(
    "sheet",
    [
        "ID,Anna,Ben,Chloe\n1,pos,pos,neg\n2,neg,neg,\n3,pos,neg,pos\n",
        "ID,Text,Anna,Ben,Chloe\n1,Fine day,pos,pos,neg\n2,Rain again,neg,neg,\n3,It will do,pos,neg,pos\n",
        "Nr.;Anna;Ben;Chloe;Comment\n1;pos;pos;neg;\n2;neg;neg;;hard to say\n3;pos;neg;pos;\nTotal;3;3;2;\n",
        "Study\n\nid,response,Anna,Ben,Chloe\n1,I liked it,pos,pos,neg\n2,Not me,neg,neg,\n3,It was ok,pos,neg,pos\n",
    ],
)
def test_the_sheet_of_a_small_study_needs_no_flag(here, sheet):
    found = cb.read_answers(written(sheet))
    assert by_task(found) == {"1": "pos pos neg", "2": "neg neg", "3": "pos neg pos"}
    assert set(found["worker"]) == {"Anna", "Ben", "Chloe"}


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
@pytest.mark.parametrize("last", [["Total", "3", "3"], ["Grand total", "", "3"], ["Mean", "1.67", "2.33"]])
def test_a_last_row_that_sums_up_is_counted_and_is_no_task(here, last, ending):
    sheet = pd.DataFrame([["a", "1", "2"], ["b", "2", "2"], ["c", "2", "3"], last], columns=["task", "Ann", "Bo"])
    getattr(sheet, "to_excel" if ending == "xlsx" else "to_csv")(f"f.{ending}", index=False)
    export = cb.read_export(f"f.{ending}")
    assert (list(by_task(export.answers)), export.account.set_aside) == ([*"abc"], {"a total or other summary": 1})


def test_a_task_may_be_called_total_or_mean(here):
    for word in ("total", "mean"):
        path = written(f"task,worker,label\nkind,a,noun\nkind,b,verb\n{word},a,noun\n{word},b,noun\n")
        assert by_task(cb.read_answers(path))[word] == "noun noun"


@pytest.mark.parametrize("labels", [["Paris, France", "Rome, Italy", "Paris"], ["[1, 5]", "[2, 5]", "[5, 1]"]])
def test_a_label_may_hold_a_comma_or_a_range(here, labels):
    path = written([{"task": 1, "worker": at, "label": label} for at, label in enumerate(labels)])
    assert cb.read_answers(path)["label"].tolist() == labels


def test_files_of_one_name_in_a_folder_for_each_rater(here):
    paths = [written(f"task,label\n1,{label}\n", f"study/{name}/labels.csv") for name, label in ("ax", "by")]
    assert cb.read_answers(paths)["worker"].tolist() == ["a/labels", "b/labels"]


def test_argillas_records_with_no_status_are_refused(here):
    record = {"id": 1, "fields": {}, "responses": {"pet": [{"value": "cat", "user_id": "a"}]}}
    with pytest.raises(cb.InputError, match=r"no status, so drafts .*flatten=True"):
        cb.read_answers(written([record], "f.json"))


def test_mapswipes_cells_are_tasks(here):
    rows = [
        {"project_id": "p", "group_id": "g", "user_id": who, "task_id": "18-1-1", "task_partition_index": cell}
        | {"timestamp": "2025-03-01 10:00:00", "result": int(cell == 2), "username": "unknown"}
        for who in "ab"
        for cell in range(4)
    ]
    export = cb.read_export(written(rows))
    assert by_task(export.answers) == {f"18-1-1#{cell}": "1 1" if cell == 2 else "0 0" for cell in range(4)}


@pytest.mark.parametrize("ending", ["csv", "jsonl"])
def test_doccanos_metadata_may_be_named_user_and_its_labels_may_end_in_a_hash(here, ending):
    for member in ("ann", "bo"):
        labels = ["C#", "C#" + "#F#"] if ending == "csv" else [["C#"], ["C#", "F#"]]
        rows = [{"id": n, "text": "x", "user": "@poster", "label": own, "Comments": ""} for n, own in enumerate(labels)]
        written(rows, f"members/{member}.{ending}")
    found = cb.read_answers(shutil.make_archive("export", "zip", "members"))
    assert by_task(found) == {
        "label:C# 0": "yes yes",
        "label:C# 1": "yes yes",
        "label:F# 0": "no no",
        "label:F# 1": "yes yes",
    }
    assert set(found["worker"]) == {"ann", "bo"}


def test_done_in_prodigys_blocks_is_no_vote(here):
    record = {"_input_hash": 1, "_task_hash": 1, "_view_id": "blocks", "answer": "accept"}
    typed, shown = record | {"_session_id": "a", "user_input": "a note"}, record | {"_session_id": "b", "label": "SPAM"}
    export = cb.read_export(written([typed, shown], "f.jsonl"))
    assert (export.answers["worker"].tolist(), export.account.set_aside) == (["b"], {"spans or text, and no vote": 1})


def test_tolokas_lists_are_sets(here):
    cells = ["cat,dog", "dog,cat", "dog"]
    rows = [{"INPUT:a": 1, "OUTPUT:p": cell, "ASSIGNMENT:worker_id": at} for at, cell in enumerate(cells)]
    assert by_task(cb.read_answers(written(rows))) == {"p:cat 1": "yes yes no", "p:dog 1": "yes yes yes"}


def test_label_studios_nested_choices_are_paths_in_every_export(here):
    paths = [["bird", "other"], ["fish", "other"]]
    results = [[{"from_name": "kind", "type": "choices", "value": {"choices": [path[:1], path]}}] for path in paths]
    whole = [
        {"id": 1, "annotations": [{"id": at, "completed_by": at, "result": own} for at, own in enumerate(results)]}
    ]
    flat = [
        {"id": 1, "annotator": at, "annotation_id": at, "kind": {"choices": [path[:1], path]}}
        for at, path in enumerate(paths)
    ]
    for path in (written(whole, "whole.json"), written(flat, "min.json"), written(flat, "f.csv")):
        assert cb.read_answers(path)["label"].tolist() == ["bird/other", "fish/other"]
