"""One made-up crowd, written as each platform would, with rows that are no answers among the others."""

import csv
import shutil
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import crowdbayes as cb
from crowdbayes.io.registry import FORMATS
from tests.io.reading import by_task, written
from tests.io.test_platforms import zooniverse

WHEN = "2025-03-01T10:00:00Z"


def grouped(rows, place=0):
    return {key: [row for row in rows if row[place] == key] for key in dict.fromkeys(row[place] for row in rows)}


# Each takes rows of task, worker and label, where a label of None is one that must be set aside.
def plain(rows):
    return written([{"task": task, "worker": worker, "label": label} for task, worker, label in rows])


def zoo(rows):
    return zooniverse(*({"subject_ids": task, "user_name": worker, "value": label} for task, worker, label in rows))


def mturk(rows):
    return written(
        [
            {"HITId": task, "WorkerId": worker, "AssignmentStatus": "Approved" if label else "Rejected"}
            | {"Answer.pet": label or "9"}
            for task, worker, label in rows
        ]
    )


def toloka(rows):
    return written(
        [
            {"INPUT:image": task, "OUTPUT:pet": label or "9", "GOLDEN:pet": "", "ASSIGNMENT:assignment_id": worker}
            | {"ASSIGNMENT:worker_id": worker, "ASSIGNMENT:status": "APPROVED" if label else "EXPIRED"}
            for task, worker, label in rows
        ]
    )


def label_studio(rows):
    def annotation(task, worker, label):
        result = [{"from_name": "pet", "type": "choices", "value": {"choices": [label or "9"]}}]
        return {"id": task + worker, "completed_by": int(worker), "was_cancelled": not label, "result": result}

    tasks = [{"id": int(task), "annotations": [annotation(*row) for row in own]} for task, own in grouped(rows).items()]
    return written(tasks, "f.json")


def flat(rows, name="f.csv"):
    records = [
        {"annotation_id": task + worker, "annotator": worker, "id": task, "pet": label, "text": f"about {task}"}
        for task, worker, label in rows
    ]
    return written(records, name)


def json_min(rows):
    return flat(rows, "f.json")


def peerannot(rows):
    votes = {task: {worker: label and int(label) for _, worker, label in own} for task, own in grouped(rows).items()}
    return written(votes, "f.json")


def argilla(rows):
    records = [
        {"id": task, "fields": {"text": "x"}, "suggestions": {"pet": {"value": "9"}}}
        | {
            "responses": {
                "pet": [{"value": label, "user_id": worker, "status": "submitted"} for _, worker, label in own]
            }
        }
        for task, own in grouped(rows).items()
    ]
    return written(records, "f.json")


def argilla_flat(rows, name="f.csv"):
    records = [
        {"id": task, "pet.suggestion": "9", "pet.responses": [label or "9" for *_, label in own]}
        | {"pet.responses.users": [worker for _, worker, _ in own]}
        | {"pet.responses.status": ["submitted" if label else "draft" for *_, label in own]}
        for task, own in grouped(rows).items()
    ]
    if name.endswith("parquet"):
        pd.DataFrame(records).to_parquet(name)
        return name
    return written(pd.DataFrame(records).to_csv(index=False), name)


def argilla_parquet(rows):
    return argilla_flat(rows, "f.parquet")


def prodigy(rows):
    records = [
        {"_input_hash": int(task), "_task_hash": -int(task), "_session_id": worker, "_view_id": "choice"}
        | {"options": [{"id": n} for n in range(3)], "accept": [int(label or 9)], "_timestamp": 1_700_000_000}
        | {"answer": "accept" if label else "ignore"}
        for task, worker, label in rows
    ]
    return written(records, "f.jsonl")


def doccano(rows, ending="jsonl"):
    for worker, own in grouped(rows, 1).items():
        labels = [[label] * bool(label) if ending == "jsonl" else label for *_, label in own]
        records = [{"id": int(row[0]), "text": "a, b", "label": label} for row, label in zip(own, labels, strict=True)]
        written(records, f"members/{worker}.{ending}")
    return shutil.make_archive("export", "zip", "members")


def doccano_csv(rows):
    return doccano(rows, "csv")


def mapswipe(rows):
    header = ",project_id,group_id,user_id,task_id,timestamp,start_time,end_time,result,username\n"
    lines = [
        f"{at},p,g,{worker},{task},{WHEN},{WHEN},{WHEN},{label},unknown\n" if label else "# a comment\n"
        for at, (task, worker, label) in enumerate(rows)
    ]
    return written(header + "".join(lines))


def sagemaker(rows):
    for task, own in grouped(rows).items():
        answers = [
            {"workerId": worker, "submissionTime": WHEN, "answerContent": {"crowd-classifier": {"label": label}}}
            for _, worker, label in own
        ]
        written({"answers": answers}, f"job/annotations/worker-response/iteration-1/{task}/2025-03-01_10:00:00.json")
    return "job"


def sagemaker_zip(rows):
    return shutil.make_archive("export", "zip", ".", sagemaker(rows))


WRITERS = [plain, zoo, mturk, toloka, label_studio, flat, json_min, peerannot, argilla, argilla_flat, argilla_parquet]
WRITERS += [prodigy, doccano, doccano_csv, mapswipe, sagemaker, sagemaker_zip]


def crowd_of(seed):
    rng = np.random.default_rng(seed)
    pairs = [(task, worker) for task in range(10, 20) for worker in range(1, 6) if rng.random() < 0.8]
    return [(str(task), str(worker), None if rng.random() < 0.15 else str(rng.integers(3))) for task, worker in pairs]


def triples(answers):
    return Counter(map(tuple, answers[["task", "worker", "label"]].dropna().astype(str).to_numpy()))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("write", WRITERS)
def test_every_row_is_an_answer_or_is_counted_as_set_aside(here, write, seed):
    rows = crowd_of(seed)
    export, given = cb.read_export(write(rows)), Counter(row for row in rows if row[2])
    assert triples(export.answers) == given
    assert (export.account.rows, export.account.set_aside.total()) == (len(rows), len(rows) - given.total())


def test_those_are_all_of_the_formats(here, monkeypatch):
    found = set()
    for write in WRITERS:
        (folder := here / write.__name__).mkdir()
        monkeypatch.chdir(folder)
        found.add(cb.read_export(write(crowd_of(0))).account.format)
    assert found == {one.NAME for one in FORMATS}


@pytest.mark.parametrize("write", WRITERS)
def test_two_files_are_read_as_one(here, monkeypatch, write):
    rows, paths = crowd_of(4), []
    for name, part in (("a", [row for row in rows if row[0] < "15"]), ("b", [row for row in rows if row[0] >= "15"])):
        (here / name).mkdir()
        monkeypatch.chdir(here / name)
        paths.append(here / name / write(part))
    export = cb.read_export(paths)
    assert triples(export.answers) == Counter(row for row in rows if row[2])
    assert export.account.rows == len(rows)
    with pytest.raises(cb.InputError, match="named twice"):
        cb.read_export(paths * 2)


def test_files_of_two_formats_with_ids_and_labels_as_a_spreadsheet_left_them(here):
    second = written("Item;Annotator;Response\n7.0;2.0;1.0\n007;2.0;0\n", "g.csv")
    answers = cb.read_answers([prodigy([("7", "1", "1")]), second])
    assert triples(answers) == Counter([("7", "1", "1"), ("7", "2", "1"), ("007", "2", "0")])


@pytest.mark.parametrize("write", [label_studio, argilla, prodigy])
def test_a_broken_record_is_named_and_can_be_skipped(here, write):
    rows = [("1", "1", "0"), ("2", "1", "1")]
    content = (path := here / write(rows)).read_text()
    path.write_text(content + "[1\n" if path.suffix == ".jsonl" else content[:-1] + ", 5]")
    with pytest.raises(cb.InputError, match=r"row 3 .*--skip-malformed"):
        cb.read_export(path)
    export = cb.read_export(path, skip_malformed=True)
    assert (triples(export.answers), export.account.set_aside) == (Counter(rows), {"malformed": 1})


def test_prodigys_yes_or_no_is_a_question_for_each_label(here):
    asked = [("cat", "a", "accept"), ("dog", "a", "reject"), ("cat", "b", "reject"), ("dog", "b", "ignore")]
    records = [
        {"_input_hash": 5, "_task_hash": len(label), "label": label, "_annotator_id": worker, "answer": answer}
        for label, worker, answer in asked
    ]
    assert by_task(cb.read_answers(written(records, "f.jsonl"))) == {"cat 5": "accept reject", "dog 5": "reject"}


def test_ticks_are_a_set_in_every_format(here):
    ticks, right = [["cat", "dog"], ["dog", "cat"], ["dog"]], ["yes yes no", "yes yes yes"]
    responses = [{"value": own, "user_id": at, "status": "submitted"} for at, own in enumerate(ticks, 1)]
    cells = [{"choices": own} if len(own) > 1 else own[0] for own in ticks]
    files = [
        written([{"id": 1, "fields": {}, "responses": {"pet": responses}}], "argilla.json"),
        written([{"id": 1, "annotator": at, "annotation_id": at, "pet": one} for at, one in enumerate(cells)], "l.csv"),
        written([{"INPUT:a": 1, "OUTPUT:p": own, "ASSIGNMENT:worker_id": at} for at, own in enumerate(ticks)], "t.csv"),
        [written([{"id": 1, "text": "x", "label": "#".join(own)}], f"d{at}.csv") for at, own in enumerate(ticks)],
    ]
    assert [list(by_task(cb.read_answers(file)).values()) for file in files] == [right] * len(files)


def test_sagemakers_boxes_are_marks_and_an_empty_view_stays(here):
    box = {"label": "car", "left": 1, "top": 2, "width": 3, "height": 4}
    answers = [
        {"workerId": worker, "answerContent": {"boundingBox": {"boundingBoxes": boxes}}}
        for worker, boxes in (("a", [box]), ("b", []))
    ]
    written({"answers": answers}, "job/annotations/worker-response/iteration-1/0/t.json")
    marks = cb.read_marks("job")[["worker", "x", "y", "width", "height"]].fillna(-1)
    assert marks.to_numpy().tolist() == [["a", 1, 2, 3, 4], ["b", -1, -1, -1, -1]]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ([{"id": 1, "text": "x", "label": ["a"]}], "all.jsonl", "collaborative export has no workers"),
        ([{"id": 1, "text": "x", "label": ["a"]}], "ann.jsonl", "every member's file"),
        ([{"source-ref": "a.jpg", "pet-metadata": {}}], "output.jsonl", "a manifest has no workers"),
        ([{"INPUT:a": 1, "OUTPUT:b": 2}], "f.csv", "does not name each task and worker"),
    ],
)
def test_a_file_with_no_workers_says_which_to_bring(here, content, name, message):
    with pytest.raises(cb.InputError, match=message):
        cb.read_export(written(content, name))


@pytest.mark.parametrize("separator", [";", "\t", ", "])
@pytest.mark.parametrize("write", [zoo, mturk, toloka, flat, argilla_flat])
def test_a_layout_that_a_spreadsheet_saved_again(here, write, separator):
    path = write(rows := crowd_of(5))
    with (here / path).open(newline="") as file:
        header, *cells = csv.reader(file)
    quoted = [['"' + x.replace('"', '""') + '"' if separator[0] in x or '"' in x else x for x in row] for row in cells]
    lines = [separator.join(row).replace(', "', ',"') for row in [list(map(str.upper, header)), *quoted]]
    assert triples(cb.read_answers(written("\r\n".join(lines), path))) == Counter(row for row in rows if row[2])


def test_json_as_python_writes_it_with_nan_for_no_answer(here):
    records = [{"task": 1, "worker": "a", "label": float("nan")}, {"task": 1, "worker": "b", "label": 2}]
    assert by_task(cb.read_answers(written(records, "f.json"))) == {"1": "2"}
