"""The commands that take machines, count classes and score a result."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import crowdbayes as cb
from tests import guides, surveys
from tests.helpers import table
from tests.measures import crowds

ANSWERS, TRUTH, _ = cb.simulate(300, 15, 3, answers_per_task=3, skill=0.7, seed=7)
MACHINE, SOFT = guides.machine(TRUTH, 0.9), guides.machine(TRUTH, 0.7, "soft", soft=True, seed=1)
TAKEN = pd.Series(pd.Timestamp("2024-01-13 23:30") + pd.to_timedelta(TRUTH.index % 50, "D"), TRUTH.index)
SITE = pd.Series(np.array(["north", "south"])[TRUTH.index % 2], TRUTH.index, name="site")


@pytest.fixture(autouse=True)
def files(here):
    ANSWERS.assign(site=ANSWERS["task"].map(SITE)).to_csv("answers.csv", index=False)
    TRUTH.to_csv("truth.csv")
    TRUTH[:80].to_csv("gold.csv")
    MACHINE.to_csv("machines.csv", index=False)


def scores(cli, words):
    return table(cli(f"evaluate {words}").stdout).iloc[0]


def test_machines_as_tools_write_them(cli):
    expected = cb.Consensus().fit(ANSWERS, machines=pd.concat([MACHINE, SOFT])).probas_.to_numpy()
    MACHINE.set_axis(["Image", "Model", "Prediction"], axis=1).to_csv("one.tsv", sep="\t", index=False)
    Path("two.csv").write_text("Run 7\n\n" + SOFT.drop(columns="worker").to_csv(sep=";", decimal=",", index=False))
    done = cli("aggregate answers.csv --machines one.tsv --machines two.csv --save-model m --workers-out w.csv")
    assert table(done.stdout).filter(like="p_").to_numpy() == pytest.approx(expected, abs=1e-5)
    assert "with their estimated accuracy: 'm'" in done.stderr and pd.read_csv("w.csv")["worker"].iloc[-1] == "two"
    for command in ("predict", "retire answers.csv --min-answers 0 --threshold 0.6"):
        assert (
            table(cli(f"{command} --model m --machines one.tsv").stdout)["label"].tolist() == MACHINE["label"].tolist()
        )
    assert table(cli("suggest answers.csv -n 9 --machines one.tsv").stdout).iloc[:, 1].sum() == 9
    assert "900 classifications" in cli("aggregate answers.csv --wide --machines one.tsv").stderr


def test_a_campaign_with_machines_and_features_to_its_totals(cli):
    guides.features(TRUTH).to_csv("features.csv")
    SITE.to_csv("tasks.csv")
    cli("campaign init c.db --class c0 --class c1 --class c2")
    assert (
        "read 300 rows of machines" in cli("campaign add c.db --machines machines.csv --features features.csv").stderr
    )
    cli("campaign add c.db answers.csv")
    cli("campaign export c.db -o labels.csv")
    assert scores(cli, "labels.csv --truth truth.csv")["accuracy"] > 0.92
    found = table(cli("campaign totals c.db --gold gold.csv --random-gold --by site --tasks tasks.csv").stdout)
    assert found["n_gold"].tolist() == [40] * 6
    assert (
        "those that all answers give"
        in cli("rehearse answers.csv --machines machines.csv --features features.csv --budget 1").stderr
    )


def test_totals_from_answers_or_a_saved_fit(cli):
    expected = cb.Consensus().fit(ANSWERS, TRUTH[:80]).totals(SITE, random_gold=True, confidence=0.95).reset_index()
    cli("aggregate answers.csv --gold gold.csv --save-model m")
    SITE.mask(TRUTH.index < 9, SITE.str.upper()).to_csv("tasks.csv")
    for words in ("answers.csv --gold gold.csv --by site", "--model m --by SITE --tasks tasks.csv"):
        done = cli(f"totals {words} --random-gold --confidence 0.95")
        pd.testing.assert_frame_equal(table(done.stdout), expected, atol=0.006, check_dtype=False)
        assert "Totals with 95% intervals. Corrected by 80 gold tasks" in done.stderr
    for words in ("", "--picked-gold"):
        assert "The 80 gold tasks count for themselves alone" in cli(f"totals --model m {words}").stderr
    assert "pass --tasks" in cli("totals --model m --by site", code=2).stderr
    assert "no column 'place'" in cli("totals answers.csv --by place", code=2).stderr


def test_a_drawn_sheet_comes_back_as_a_random_sample(cli):
    done = cli("sample answers.csv --width 0.12 -o sheet.csv")
    sheet = pd.read_csv("sheet.csv")
    assert f"A sample of {len(sheet)} tasks" in done.stderr and sheet["label"].isna().all()
    sheet.assign(label=sheet["task"].map(TRUTH)).to_csv("sheet.csv", index=False)
    found = table(cli("totals answers.csv --gold sheet.csv").stdout)
    assert set(found["basis"]) == {"gold"} and 0.06 < (found["high"] - found["low"]).max() / len(TRUTH) < 0.16
    assert len(table(cli(f"sample answers.csv --gold sheet.csv -n {len(sheet) + 7}").stdout)) == 7


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d %H:%M", "%d/%m/%Y %H:%M", "%b %d, %Y", "%Y:%m:%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S-05:00"]
)
def test_totals_by_month_however_dates_are_spelled(cli, spelling):
    TAKEN.dt.strftime(spelling).rename("taken").to_csv("tasks.csv")
    found = table(cli("totals answers.csv --tasks tasks.csv --by taken:month").stdout)
    assert found.groupby("taken:month")["n_tasks"].first().to_dict() == {"2024-01": 114, "2024-02": 174, "2024-03": 12}


def test_unclear_dates_are_refused(cli):
    pd.Series("03/04/2024", TRUTH.index, name="taken").to_csv("tasks.csv")
    assert "does not hold clear dates" in cli("totals answers.csv --tasks tasks.csv --by taken:day", code=2).stderr


def test_the_report_and_the_command_plot_them(cli):
    pytest.importorskip("matplotlib")
    TAKEN.rename("taken").to_csv("tasks.csv")
    cli("totals answers.csv --tasks tasks.csv --by taken:day --plot days.svg")
    assert "2024-01-13" in Path("days.svg").read_text()
    page = cli("report answers.csv --gold gold.csv --random-gold --totals-by site --machines machines.csv").stdout
    assert page.count("The estimated number of tasks of each class") == 2
    assert "Corrected by 80 gold tasks" in page and "<h2>Machines</h2>" in page
    model = cb.Consensus().fit(ANSWERS)
    drawn = cb.plot(found := model.totals()).axes[0]
    assert drawn.lines[0].get_xdata().tolist() == found["estimate"].tolist()
    assert [own[:, 0].tolist() for own in drawn.collections[0].get_segments()] == found[
        ["low", "high"]
    ].to_numpy().tolist()


def test_evaluate_agrees_with_the_library_and_with_predict(cli):
    cli("aggregate answers.csv -o labels.csv --save-model m")
    expected = cb.evaluate(cb.load("m").probas_, TRUTH).scores
    assert scores(cli, "labels.csv --truth truth.csv")[expected.index].tolist() == pytest.approx(expected.tolist())
    cb.load("m").probas_.to_csv("bare.csv")
    assert scores(cli, "bare.csv --truth truth.csv")["brier"] == pytest.approx(expected["brier"])
    cb.load("m").probas_.add_prefix("Prob ").rename(columns=str.upper).to_csv("other.csv")
    assert scores(cli, "other.csv --truth truth.csv")["brier"] == pytest.approx(expected["brier"])
    said = cli("predict answers.csv --model m --truth truth.csv").stderr
    assert f"log loss                 {expected['log_loss']:.4f}" in said


def test_evaluate_by_hand(cli):
    Path("labels.csv").write_text("id;agg_label;score\n1;Cat;0,9\n2;cat;0,9\n3;dog;0,6\n4;dog;0,6\n5;;\n9;dog;1\n")
    Path("truth.csv").write_text("task,truth\n1,cat\n2,dog\n3,dog\n4,fox\n5,cat\n6,cat\n")
    done = cli("evaluate labels.csv --truth truth.csv --classes-out classes.csv")
    expected = {"n_tasks": 4, "accuracy": 0.5, "balanced_accuracy": 0.5, "calibration_error": 0.25}
    assert table(done.stdout).iloc[0].to_dict() == pytest.approx(expected)
    assert "left out 2 tasks of the truth" in done.stderr
    rates = pd.read_csv("classes.csv")[["n_true", "n_labelled", "precision", "recall"]].fillna(-1)
    assert rates.to_numpy().tolist() == [[1, 2, 0.5, 1], [2, 2, 0.5, 0.5], [1, 0, -1, 0]]
    assert scores(cli, "labels.csv --truth truth.csv --order fox,cat,dog")["mean_error"] == 0.75


def test_a_label_that_was_changed_by_hand_counts(cli):
    Path("labels.csv").write_text("task,label,p_a,p_b\n1,b,0.8,0.2\n2,b,0.3,0.7\n")
    Path("truth.csv").write_text("task,label\n1,b\n2,b\n")
    assert scores(cli, "labels.csv --truth truth.csv")["accuracy"] == 1


@pytest.mark.parametrize("shape", ["long", "wide"])
def test_evaluate_several_questions(cli, shape):
    other = ANSWERS.assign(question="size", label=ANSWERS["label"].map({"c0": "big"}).fillna("small"))
    pd.concat([ANSWERS.assign(question="kind"), other]).to_csv("both.csv", index=False)
    truth = pd.concat({"kind": TRUTH, "size": TRUTH.map({"c0": "big"}).fillna("small")}, names=["question"])
    truth.to_csv("truth.csv")
    cli(f"aggregate both.csv --shape {shape} -o labels.csv --save-model m")
    expected = (cb.load("m").labels_.to_numpy() == truth).groupby("question").mean()
    found = table(cli("evaluate labels.csv --truth truth.csv").stdout).set_index("question")["accuracy"]
    assert found.to_dict() == pytest.approx(expected.to_dict(), abs=0.01)
    assert len(table(cli("evaluate labels.csv --truth truth.csv --question size").stdout)) == 1
    assert "size: scored on 300" in cli("predict both.csv --model m --truth truth.csv").stderr


def test_a_survey_is_counted_and_scored(cli):
    ticks, truth = surveys.survey(120, 5, 4)[:2]
    ticks.assign(label=ticks["label"].map(";".join)).to_csv("ticks.csv", index=False)
    truth.map(lambda own: ";".join(own) or "blank").rename_axis("task").to_csv("truth.csv")
    said = cli("survey ticks.csv --truth truth.csv -o found.csv --save-model m").stderr
    accuracy = scores(cli, "found.csv --truth truth.csv")["accuracy"]
    assert f"{accuracy:.1%} are wholly right" in said
    assert f"{accuracy:.4f}" in cli("predict ticks.csv --model m --truth truth.csv").stderr
    found = table(cli("totals ticks.csv --survey").stdout).set_index("class")["labelled"]
    assert found.to_dict() == pd.read_csv("found.csv")["choice"].value_counts().to_dict()


def test_numbers_and_objects_are_scored_as_their_own_commands_do(cli):
    answers, truth = crowds.numbers(40)[:2]
    answers.to_csv("numbers.csv", index=False)
    truth.rename_axis("task").to_csv("truth.csv")
    cli("aggregate numbers.csv --kind numbers -o labels.csv --save-model m")
    error = (pd.read_csv("labels.csv", index_col=0)["label"] - truth).abs().mean()
    assert scores(cli, "labels.csv --truth truth.csv")["mean_absolute_error"] == pytest.approx(error)
    assert f"{error:.4f}" in cli("predict numbers.csv --model m --truth truth.csv").stderr
    for boxes, rule in ((True, ""), (False, "--within 4")):
        marks, objects = crowds.drawings(12, boxes=boxes, objects=3)[:2]
        marks.to_csv("marks.csv", index=False)
        objects.to_csv("truth.csv", index=False)
        said = cli(f"marks marks.csv --truth truth.csv -o found.csv --save-model m {rule}").stderr
        assert f"F1 {scores(cli, f'found.csv --truth truth.csv {rule}')['f1']:.3f}" in said
        assert "Scored on" in cli("predict marks.csv --model m --truth truth.csv").stderr


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("task,label\n0,c0\n0,c1\n", "task '0' has several rows"),
        ("task,label\nx,c0\n", "no task of the truth"),
        ("task,label\n0,cat\n", "names none of the labels"),
        ("task,note\n0,c0\n", "found no column for the label"),
        ("task,label,confidence\n0,c0,80\n1,c1,70\n2,c2,70\n", "which is not from 0 to 1"),
        ("task,x,y\n0,1,2\n", "no column for the x"),
    ],
)
def test_what_cannot_be_scored(cli, content, message):
    Path("labels.csv").write_text(content)
    assert message in cli("evaluate labels.csv --truth truth.csv", code=2).stderr
