"""Made-up files that are easy to misread, each with its right result."""

import json
import os
import pty
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import crowdbayes as cb
from tests.helpers import table
from tests.io.reading import CASES, by_task

PETS = {"1": "cat cat dog", "2": "dog dog dog"}
MOODS = {"1": "glad glad sad", "2": "sad sad sad"}
ANIMALS = {"101": "fox fox deer", "102": "deer deer deer"}
# The arguments of convert; the labels by task or by question and task; and a part of the summary.
CONVERTED = {
    "mturk-checkbox": (
        "batch.csv",
        {"cat H1": "yes yes yes", "cat H2": "no no no", "dog H1": "no no yes", "dog H2": "yes yes no"},
        "6 rows, 6 used",
    ),
    "mturk-pipes": (
        "batch.csv",
        {"pets:cat H1": "yes yes yes", "pets:cat H2": "no no yes"}
        | {"pets:dog H1": "yes yes no", "pets:dog H2": "yes yes yes"},
        "6 rows, 6 used",
    ),
    "mturk-form-checkbox": (
        "batch.csv",
        {"pets:cat H1": "yes yes yes", "pets:cat H2": "no no no"}
        | {"pets:dog H1": "yes yes no", "pets:dog H2": "no no yes"},
        "6 rows, 6 used",
    ),
    "mturk-radio": ("batch.csv --question pet", {"H1": "cat cat dog", "H2": "bird bird dog"}, "6 rows, 6 used"),
    "ls-span-choices": ("export.json", {"1": "good good"}, "left out 4 results: tone about a region"),
    "ls-item-choices": ("export.json", {"1#0": "cat cat", "1#1": "dog dog"}, "2 rows, 2 used"),
    "ls-null-author": ("export.json", {"1": "dog cat cat", "2": "dog dog"}, "2 rows with no author"),
    "ls-csv": ("export.csv", MOODS, "6 rows, 6 used"),
    "ls-json-min": ("export.json", MOODS, "6 rows, 6 used"),
    "ls-annotation-id": ("export.csv", PETS, "read 'pet' as answers"),
    "ls-rating": ("export.json", {"1": "5 5 4", "2": "1 2 1"}, "6 rows, 6 used"),
    "ls-taxonomy": (
        "export.json",
        {"1": "bird/owl bird/owl bird/other", "2": "fish/other fish/other fish/eel"},
        "6 rows, 6 used",
    ),
    "zoo-text": ("export.csv", ANIMALS, "T1: free text, left out"),
    "zoo-unknown-label": (
        "export.csv",
        {"T0:deer 101": "no", "T0:fox 101": "yes", "T0:deer 102": "yes yes yes", "T0:fox 102": "no no no"},
        "6 rows, 4 used",
    ),
    "zoo-stray-row": ("export.csv --skip-malformed", ANIMALS, "(classification 7)"),
    "zoo-edited-answer": (
        "export.csv --relabel Racoon=Raccoon",
        {"101": "Raccoon Raccoon Raccoon Raccoon", "102": "Fox Fox"},
        "6 rows, 6 used",
    ),
    "toloka": ("results.tsv", {"p1.jpg": "cat cat", "p2.jpg": "dog dog"}, "set aside 2: rejected"),
    "peerannot": ("answers.json", {"0": "1 1 0", "1": "0 0", "2": "2 2"}, "7 rows, 7 used"),
    "several-files": ("monday.csv tuesday.csv", {"t1": "cat cat dog", "t2": "dog dog dog"}, "6 rows, 6 used"),
    "wide-na": ("ratings.csv", {"t1": "cat", "t2": "dog dog", "t3": "cat cat", "t4": "dog"}, "'NA' as no answer"),
    "wide-truth": ("ratings.csv", {"t1": "cat dog", "t2": "dog dog", "t3": "cat cat"}, "'truth' is no worker"),
    "wrong-column": ("answers.csv --column label=species", {"p1": "fox fox", "p2": "deer deer"}, "4 rows, 4 used"),
    "utf16": ("answers.txt", {"t1": "café café", "t2": "thé"}, "3 rows, 3 used"),
}


@pytest.fixture
def case(here):
    return lambda name: shutil.copytree(CASES / name, here, dirs_exist_ok=True)


@pytest.mark.parametrize("name", CONVERTED)
def test_answers(cli, case, name):
    case(name)
    arguments, labels, said = CONVERTED[name]
    result = cli("convert", arguments)
    assert by_task(found := table(result.stdout)) == labels
    assert said in result.stderr
    assert not found.duplicated(found.columns.intersection(["question", "task", "worker"])).any()


@pytest.mark.parametrize(
    ("name", "command", "message"),
    [
        ("stray-quote", "convert", "row 3 opens a quotation mark"),
        ("wrong-column", "convert", "--column label=species"),
        *(
            ("free-text", command, "300 distinct labels in 300 answers .* look like free text or ids")
            for command in ("aggregate", "rehearse", "replay", "survey")
        ),
    ],
)
def test_refusals(cli, case, name, command, message):
    case(name)
    assert pd.Series(cli(command, "answers.csv", code=2).stderr).str.contains(message).all()


@pytest.mark.parametrize(
    ("name", "file", "marks"),
    [
        ("ls-rotated-box", "export.json", {"x": [80], "y": [20], "width": [20], "height": [60]}),
        ("zoo-freehand", "export.csv", {"x": [20], "y": [40]}),
        ("zoo-subtask", "export.csv", {"label": ["roof:0+2", "roof:0+2", "roof", "wall:a1b2"]}),
    ],
)
def test_marks(cli, case, name, file, marks):
    case(name)
    assert table(cli("convert --marks", file).stdout)[list(marks)].to_dict("list") == marks


@pytest.mark.parametrize("converted", [False, True])
@pytest.mark.parametrize(
    ("name", "file", "cells"),
    [
        ("ls-polygon", "export.json", ["severe", "no_damage", "no_damage", "severe"]),
        ("zoo-column", "export.csv", ["flooded", "no_damage", "flooded", "no_damage"]),
    ],
)
def test_maps(cli, case, name, file, cells, converted):
    pytest.importorskip("rasterio")
    case(name)
    if converted:
        cli("convert --marks", file, "-o", file := "marks.csv")
    cli("heatmap", file, "--tiles tiles.csv --cell-size 50 --method majority -o map")
    features = json.loads(Path("map/heatmap.geojson").read_text())["features"]
    assert [feature["properties"]["label"] for feature in features] == cells


@pytest.mark.parametrize(
    ("name", "arguments", "labels", "said"),
    [
        ("float-ids", "answers.csv --gold gold.csv", ["dog", "dog", "cat"], "matched 2 task ids"),
        ("gold-sheet", "answers.xlsx --gold gold.xlsx --sheet round2", ["dog", "dog"], "gold.xlsx: table, 1 row"),
        ("gold-sheet", "answers.xlsx#round2 --gold gold.xlsx#round2", ["dog", "dog"], "gold.xlsx#round2: table"),
        ("wide-na", "ratings.csv", ["cat", "dog", "cat", "dog"], "6 answers to 4 tasks"),
    ],
)
def test_labels(cli, case, name, arguments, labels, said):
    case(name)
    result = cli("aggregate --method majority", arguments)
    assert table(result.stdout)["label"].tolist() == labels
    assert said in result.stderr


def test_a_reworded_answer_is_named_with_its_remedy(cli, case):
    case("zoo-edited-answer")
    assert "--relabel Racoon=Raccoon" in cli("convert export.csv").stderr


def test_tolokas_control_tasks_can_be_gold():
    assert cb.read_export(CASES / "toloka/results.tsv", gold_from="expert").gold.to_dict() == {"p1.jpg": "cat"}


def test_an_annotations_id_is_the_answers():
    assert cb.read_answers(CASES / "ls-annotation-id/export.csv")["answer_id"].tolist() == [*map(str, range(11, 17))]


def test_a_frame_with_a_column_for_each_annotator():
    wide = pd.read_csv(CASES / "wide-frame/ratings.csv")
    assert len(cb.Answers.from_wide(wide)) == 9
    for given in (wide, cb.Answers.from_wide(wide.to_numpy())):
        assert cb.MajorityVote().fit(given).labels_.to_dict() == {0: 0, 1: 1, 2: 2, 3: 1}
    with pytest.raises(cb.InputError, match=r"Answers\.from_wide"):
        cb.MajorityVote().fit(wide.fillna(0))


def test_a_carriage_return_reads_back(cli, case):
    case("carriage-return")
    cli("convert answers.csv -o out.csv")
    assert cb.read_answers("out.csv")["label"].tolist() == ["big\rcat", "dog"]


def test_a_terminal_gets_no_escape_and_a_pipe_gets_the_label(cli, case):
    case("escape-codes")
    ours, theirs = pty.openpty()
    command = [sys.executable, "-c", "from crowdbayes.cli import main; main()", "aggregate", "answers.csv"]
    done = subprocess.run([*command, "--method", "majority"], stdout=theirs, stderr=subprocess.PIPE, check=True)
    shown = os.read(ours, 4096) + done.stderr
    os.close(ours), os.close(theirs)
    assert b"\x1b" not in shown
    assert rb"p_\x1b[31mcat" in shown
    assert b"t1,\x1b[31mcat" in cli("aggregate answers.csv --method majority").stdout_bytes


def test_a_formula_is_text_unless_the_user_wants_it_raw(cli, case):
    case("formula")
    said = cli("aggregate answers.csv --method majority -o out.csv").stderr
    assert table(Path("out.csv").read_text())["label"].tolist() == ["'=1+1", "-1"]
    assert "would run '=1+1', so" in said
    assert cb.read_truth("out.csv").tolist() == ["=1+1", "-1"]
    result = cli("aggregate answers.csv --method majority --raw-csv")
    assert table(result.stdout)["label"].tolist() == ["=1+1", "-1"]
    assert "warning" not in result.stderr
