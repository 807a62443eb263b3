"""Each command on each input that it applies to: the real exports, many classes, and files that hold no answer."""

import re
from pathlib import Path

import pandas as pd
import pytest

import crowdbayes as cb
from tests import shared
from tests.helpers import slow, table
from tests.io.reading import CASES, written

# The file, its options, and what it holds: a lone answer, one question, several, a survey, or marks.
EXPORTS = {
    "mturk": ("mturk_wedding/batch_results.csv", "", "one"),
    "label_studio": ("label_studio/export_choices.json", "", "lone"),
    "label_studio_boxes": ("label_studio/export_boxes.json", "", "boxes"),
    "andromeda": ("zoo_andromeda/classifications.csv", "", "points"),
    "many_tools": ("zoo_many_tools/classifications.csv", "--workflow-version 50 --question T0", "one"),
    "many_tools_marks": ("zoo_many_tools/classifications.csv", "--workflow-version all --question T2", "points"),
    "supernovae": ("zoo_supernovae/classifications.csv", "", "several"),
    "supernovae_first": ("zoo_supernovae/classifications.csv", "--question T0", "one"),
    "gorongosa": ("zoo_gorongosa/classifications.csv", "", "survey"),
    "chicago": ("zoo_chicago/classifications.csv", "", "survey"),
    "chicago_experts": ("zoo_chicago/classifications.csv", "--gold-from expert", "survey"),
    "michigan": ("zoo_michigan/classifications.csv", "", "survey"),
    "michigan_experts": ("zoo_michigan/classifications.csv", "--gold-from expert", "survey"),
}
QUICK = ("supernovae", "gorongosa", "label_studio_boxes")
# {} is the file with its options, and a later line may use what an earlier one wrote.
LATER = ["predict {} --model m.model", "retire {} --model m.model", "campaign init c.db --model m.model"]
LATER += ["campaign add c.db {}", "campaign refit c.db", "campaign export c.db", "campaign experts c.db"]
SEVERAL = ["convert {}", "aggregate {}", "report {} -o r.html", "rehearse {}", "replay {}"]
SEVERAL += ["aggregate {} --wide --save-model m.model", *LATER]
COMMANDS = {
    "one": [
        *("convert {}", "aggregate {} --save-model m.model -o labels.csv", "totals {}", "report {} -o r.html"),
        *("rehearse {}", "replay {}", "suggest {} -n 5", "evaluate labels.csv --truth labels.csv", "survey {}"),
        *LATER,
        "campaign totals c.db",
    ],
    "lone": ["convert {}", "aggregate {}", "totals {}", "report {} -o r.html"],
    "several": SEVERAL,
    "survey": ["survey {}", "totals {} --survey", "rehearse {} --survey", "report {} --survey -o r.html", *SEVERAL],
}
COMMANDS |= {
    kind: ["convert {} --marks", "marks {} --save-model m.model", f"rehearse {{}} --kind {kind}", *LATER]
    for kind in ("points", "boxes")
}


def run_all(cli, given, commands):
    for command in commands:
        takes_gold = not command.startswith(("predict", "retire"))
        result = cli(command.format(given if takes_gold else given.replace("--gold-from expert", "")))
        assert not re.search(r"warning: .*(DataFrame|numpy|pandas|encountered|deprecated)", result.stderr), command
        if named := re.search(r"-o (\S+)", command):
            assert Path(named[1]).stat().st_size, command
        elif not command.startswith("campaign") or "export" in command:
            assert len(table(result.stdout)), command


@pytest.mark.parametrize("name", [name if name in QUICK else slow(name) for name in EXPORTS])
def test_every_command_takes_every_real_export(cli, name):
    file, options, holds = EXPORTS[name]
    run_all(cli, f"{shared.path('exports', file)} {options}", COMMANDS[holds])


def test_a_hundred_and_ten_classes_draw_no_warning_from_pandas(cli):
    run_all(cli, str(path := CASES / "many-classes/answers.csv"), COMMANDS["one"][:3] + COMMANDS["one"][-9:])
    assert sorted(table(Path("labels.csv").read_text())["label"]) == [f"kind{n:03}" for n in range(110)]
    ticks = cb.read_answers(path).assign(label=lambda own: own["label"] + "; all")
    written(ticks.to_csv(index=False), "ticks.csv")
    run_all(cli, "ticks.csv", ["aggregate {}", "aggregate {} --wide"])


def test_experts_are_gold_for_the_survey_among_several_questions(cli):
    path = shared.path("exports", "zoo_michigan/classifications.csv")
    gold = cb.read_export(path, gold_from="expert").gold
    ticked = gold[gold == "yes"].reset_index().query("question.str.startswith('T3:')")
    found = table(cli("survey --gold-from expert", path).stdout).query("task in @ticked.task")
    right = ticked[ticked["task"].isin(found["task"])]
    assert len(right) > 10
    assert set(zip(found["task"], "T3:" + found["choice"], strict=True)) == set(
        zip(right["task"], right["question"], strict=True)
    )
    assert found["confidence"].eq(1).all()


def test_a_question_with_one_option_does_not_stop_a_rehearsal():
    said = [("pet", task, who, "cat" if task % 2 else "dog") for task in range(8) for who in "abc"]
    answers = pd.DataFrame([*said, ("wow", 0, "a", "Wow!")], columns=["question", "task", "worker", "label"])
    assert cb.rehearse(answers, model=cb.Workflow()).labels["pet"].tolist() == ["dog", "cat"] * 4


def test_a_survey_finds_its_own_gold_among_several_questions():
    said = [(name, task, who, "deer; fox") for name in ("seen", "heard") for task in "ab" for who in "xy"]
    gold = pd.Series({("seen:deer", "a"): "yes", ("seen:fox", "a"): "no", ("heard:fox", "a"): "yes"})
    answers = pd.DataFrame(said, columns=["question", "task", "worker", "label"])
    assert [cb.Survey(name).fit(answers, gold).labels_["a"] for name in ("seen", "heard")] == ["deer", "fox"]


HEADERS = {
    "plain": "task,worker,label\n",
    "ticks": "task,worker,choice,count\n",
    "marks": "task,worker,x,y\n",
    "zooniverse": (CASES / "zoo-text/export.csv").read_text().splitlines()[0] + "\n",
    "blank labels": "task,worker,label\n1,a,\n",
}


@pytest.mark.parametrize("kind", HEADERS)
@pytest.mark.parametrize(
    "command",
    [
        *("aggregate", "aggregate --wide", "aggregate --kind counts", "survey", "marks", "totals", "totals --survey"),
        *("report -o r.html", "report --survey -o r.html", "rehearse", "rehearse --survey", "replay", "suggest -n 1"),
        *("replay --survey", "rehearse --kind numbers", "rehearse --kind points", "study"),
    ],
)
def test_a_file_with_no_answer_is_refused_in_one_line(cli, command, kind):
    assert cli(command, written(HEADERS[kind]), code=2).stderr.splitlines()[-1].startswith("error: ")
