"""Real exports, with counts that are derived here from the raw files, by the standard library alone."""

import csv
import json
from collections import Counter, defaultdict

import pytest

import crowdbayes as cb
from tests import shared
from tests.helpers import table

ZOONIVERSE = ["zoo_andromeda", "zoo_chicago", "zoo_gorongosa", "zoo_many_tools", "zoo_michigan", "zoo_supernovae"]


def raw(*parts):
    path = shared.path("exports", *parts)
    with path.open(encoding="utf-8", newline="") as file:
        return path, list(csv.DictReader(file))


def annotations(entries):
    for entry in entries:
        value = entry["value"]
        if isinstance(value, list) and value and isinstance(value[0], dict) and "task" in value[0]:
            yield from annotations(value)
        elif "markIndex" not in entry:
            yield entry["task"], value


@pytest.mark.parametrize("name", ZOONIVERSE)
def test_zooniverse_choices(cli, name):
    path, rows = raw(name, "classifications.csv")
    single, species, surveyed = Counter(), defaultdict(Counter), Counter()
    for row in rows:
        given = {}
        for task, value in annotations(json.loads(row["annotations"])):  # a task can come up twice
            given[task] = given.get(task, []) + value if isinstance(value, list) else given.get(task, value)
        for task, value in given.items():
            if isinstance(value, str | int | float) and str(value).strip():
                single[task] += 1
            elif isinstance(value, list):
                surveyed[task] += 1
                species[task].update({item["choice"] for item in value if "choice" in item})
    result = cli("convert --workflow-version all", path)
    found = table(result.stdout)
    found = found if "question" in found else found.assign(question=next(iter(single)))
    options = {f"{task}:{kind}": n for task, kinds in species.items() for kind, n in kinds.items()}
    assert found["question"].value_counts().to_dict() == single | Counter(
        {q: surveyed[q.split(":")[0]] for q in options}
    )
    assert (
        found[found["question"].isin(list(options)) & (found["label"] == "yes")].value_counts("question").to_dict()
        == options
    )
    assert f"{len(rows):,} rows, {found['answer_id'].nunique():,} used" in result.stderr
    assert all(part["time"].is_monotonic_increasing for _, part in found.groupby("question"))


@pytest.mark.parametrize("name", ["zoo_andromeda", "zoo_many_tools"])
def test_zooniverse_marks(cli, name):
    path, rows = raw(name, "classifications.csv")
    values = [pair for row in rows for pair in annotations(json.loads(row["annotations"])) if isinstance(pair[1], list)]
    marks = [(task, mark) for task, value in values for mark in value if "tool" in mark or "toolIndex" in mark]
    found = table(cli("convert --marks --workflow-version all", path).stdout)
    assert found["question"].value_counts().to_dict() == Counter(task for task, _ in marks)
    assert found["answer_id"].nunique() == len(rows)
    points = {round(mark["x"], 3) for _, mark in marks if mark.get("x") is not None and "x_center" not in mark}
    assert points <= set(found["x"].map(lambda x: round(x, 3)))


def test_versions_that_ask_different_things_are_listed():
    path, rows = raw("zoo_many_tools", "classifications.csv")
    with pytest.raises(cb.InputError, match=r"'What is the cat doing\?' in 49.*--workflow-version"):
        cb.read_answers(path)
    account = cb.read_export(path, workflow_version="50", question="T0").account
    assert account.used == sum(row["workflow_version"].startswith("50.") for row in rows)


def test_a_survey_gives_one_row_per_subject_and_takes_experts_as_gold(cli):
    path, rows = raw("zoo_michigan", "classifications.csv")
    result = cli("aggregate --question T3 --by logged_in", path)
    found = table(result.stdout).set_index("task")
    assert sorted(found.index) == sorted({row["subject_ids"] for row in rows})
    assert ((found["T3:DEER"] == "yes") == found["T3"].str.contains("DEER").fillna(False)).all()
    export = cb.read_export(path, question="T2", gold_from="expert")
    assert export.account.set_aside["an expert's, used as gold"] == sum(
        x["gold_standard"].lower() == "true" for x in rows
    )
    assert set(export.gold) <= set(export.answers["label"])


def test_mturk(cli):
    path, rows = raw("mturk_wedding", "batch_results.csv")
    expected = [(row["HITId"], row["WorkerId"], row["Answer.image-contains.label"]) for row in rows]
    assert [tuple(row[:3]) for row in table(cli("convert", path).stdout).to_numpy()] == expected


@pytest.mark.parametrize(("name", "kind"), [("choices", "choices"), ("boxes", "rectanglelabels")])
def test_label_studio(cli, name, kind):
    path = shared.path("exports", "label_studio", f"export_{name}.json")
    tasks = json.loads(path.read_text("utf-8"))
    results = [result for task in tasks for annotation in task["annotations"] for result in annotation["result"]]
    expected = [result["value"][kind][0].strip() for result in results if result["type"] == kind]
    assert table(cli("convert", path).stdout)["label"].tolist() == expected
