"""What ecologists take from a survey: counts in their bins, animals, detection histories, and the use of sequences."""

import csv
import json

import numpy as np
import pandas as pd
import pytest

import crowdbayes as cb
from crowdbayes.data.bins import as_written, in_order, ranges
from tests import surveys
from tests.helpers import frame
from tests.thinning import runs


@pytest.mark.parametrize(
    ("codes", "words"),
    [
        ("1 2 35 610 MANY", "1 2 3-5 6-10 MANY"),
        ("1 2 3 9 10 1150 51", "1 2 3 9 10 11-50 51+"),
        ("1 2 1150 51", "1 2 11-50 51+"),
        ("1 2 3 11 12 13 25", "1 2 3 11 12 13 25"),
        ("1 2-5 6-10 11-50 51+", "1 2-5 6-10 11-50 51+"),
        ("0 1 2", "0 1 2"),
    ],
)
def test_count_bins_are_worded_and_put_in_order(codes, words):
    worded = as_written("HOWMANY", sorted(codes.split()))
    assert [worded[code] for code in codes.split()] == words.split() == in_order(sorted(worded.values()))


def test_only_a_platforms_codes_are_taken_for_bins():
    assert as_written("count", ["1", "2", "35"])["35"] == "35" and in_order(["NO", "YES"]) is None
    assert ranges(["<3", "3-5", "6", "7 or more"]).tolist() == [[1, 3], [3, 5], [6, 6], [7, 21]]
    assert ranges(["1", "2 to 10", "MANY"])[-1].tolist() == [11, 33]


def test_the_workflows_export_words_the_bins(tmp_path):
    rows = [(task, who, {"DEER": {"Q": code}}) for task, code in enumerate(["1", "24", "5"]) for who in "ab"]
    export = surveys.write_survey(tmp_path / "export.csv", frame(rows))
    labels = {code: f"T0.questions.Q.answers.{code}.label" for code in ("1", "24", "5")}
    question = {"multiple": False, "answers": {code: {"label": label} for code, label in labels.items()}}
    tasks, strings = (
        {"T0": {"type": "survey", "questions": {"Q": question}}},
        zip(labels.values(), ["1", "2–4", "5+"], strict=True),
    )
    with (tmp_path / "workflows.csv").open("w", newline="", encoding="utf-8") as file:
        header = ["workflow_id", "version", "first_task", "tasks", "strings"]
        csv.writer(file).writerows([header, [7, 1, "T0", json.dumps(tasks), json.dumps(dict(strings))]])
    table = cb.Survey().fit(cb.read_export(export, workflows=tmp_path / "workflows.csv")).table_
    assert list(table["Q"]) == ["1", "2–4", "5+"]


def test_the_animals_intervals_hold_the_truth(camera, survey):
    sizes = {"1": [1], "2": [2], "35": [3, 3, 4, 5], "610": [6, 6, 7, 8, 10], "MANY": [11, 13, 16, 22, 33]}
    rng, sites = np.random.default_rng(0), pd.Series(np.arange(len(camera[1])) % 3, name="site")
    true = camera[2].map(lambda code: rng.choice(sizes[code]))
    true = (
        true.groupby([true.index.get_level_values(0) % 3, true.index.get_level_values(1)])
        .sum()
        .rename_axis(["site", "class"])
    )
    table = survey.animals(sites)
    own = table.loc[true.index]
    assert table.attrs["unit"] == "animals" and surveys.NOTHING not in table.index.unique("class")
    assert ((own["low"] <= true) & (true <= own["high"])).mean() > 0.85
    assert table["estimate"].sum() == pytest.approx(true.sum(), rel=0.05)
    assert (own["high"] - own["low"])[true > 50].div(true).median() < 0.6


def test_animals_need_a_count():
    plain = cb.Survey().fit(frame([(0, "a", "deer"), (0, "b", "deer")]))
    with pytest.raises(cb.InputError, match="no follow-up that is a count"):
        plain.animals()
    two = cb.Survey().fit(frame([(0, who, {"deer": {"adults": "2", "young": "1"}}) for who in "abc"]))
    with pytest.raises(cb.InputError, match="several counts; choose among 'adults', 'young'"):
        two.animals()
    assert two.animals(count="Adults")["labelled"].to_dict() == {"deer": 2}


SEEN = pd.DataFrame(
    [
        ("north", "2024:03:01 23:10:00", "fox"),
        ("north", "2024:03:17 01:00:00", "nothing"),
        ("south", "2024:03:08 00:00:01", "deer"),
        ("south", "2024:03:09 12:00:00", "fox"),
        ("south", "2024:03:25 12:00:00", "deer"),
    ],
    columns=["site", "taken", "label"],
).rename_axis("task")
TICKS = pd.concat(SEEN.reset_index().assign(worker=who) for who in "abcd")


def test_a_detection_history():
    model = cb.Survey().fit(TICKS[["task", "worker", "label"]])
    table = model.detections(SEEN["site"], SEEN["taken"])
    assert list(table.columns) == ["2024-03-01", "2024-03-08", "2024-03-15", "2024-03-22"]
    assert {key: row.fillna(-1).tolist() for key, row in table.iterrows()} == {
        ("deer", "north"): [0, 0, 0, -1],
        ("deer", "south"): [-1, 1, 0, 1],
        ("fox", "north"): [1, 0, 0, -1],
        ("fox", "south"): [-1, 1, 0, 0],
    }
    with pytest.warns(cb.CrowdWarning, match="1 subject is left out"):
        assert model.detections(SEEN["site"], SEEN["taken"][:4], days=30).shape == (4, 1)
    with pytest.raises(cb.InputError, match="does not hold clear dates"):
        model.detections(SEEN["site"], SEEN.index.to_series())


def test_the_commands(cli):
    TICKS.assign(count=np.where(TICKS["label"] == "deer", "3", "1")).to_csv("ticks.csv", index=False)
    said = cli("detections ticks.csv --site site --time taken --species FOX").stdout
    assert said.splitlines()[1:] == ["north,1,0,0,", "south,,1,0,0"]
    assert "south,deer,6," in cli("totals ticks.csv --animals --by site").stdout.replace(".0,", ",").replace(
        "5.99", "6"
    )
    answers, truth = runs(right=0.8)
    answers.assign(burst=answers["task"] // 8).to_csv("frames.csv", index=False)
    cli("context frames.csv --by burst -o labels.csv")
    assert (pd.read_csv("labels.csv")["label"] == truth).mean() > 0.95


@pytest.mark.parametrize("model", [cb.Consensus, lambda: cb.Survey(nothing="blank")], ids=["classes", "survey"])
def test_neighbours_are_evidence_only_where_they_are_alike(model):
    answers, truth = runs(right=0.8)
    fitted = model().fit(answers)
    for by in (None, pd.Series(truth.index // 8)):
        table = cb.in_context(fitted, by)
        assert (table["alone"] == fitted.labels_).all()
        assert (table["label"] == truth).mean() > max(
            (fitted.labels_ == truth).mean() + 0.08, table["confidence"].mean()
        )
    table = cb.in_context(fitted, pd.Series(truth.index % 200))
    assert table.attrs["weight"] == 0 and (table["label"] == fitted.labels_).all()


def test_a_burst_that_one_volunteer_got_wrong_is_no_surer_for_its_length():
    answers, _ = runs(right=1, again=0)
    model = cb.Consensus().fit(answers)
    assert cb.in_context(model)["confidence"].max() <= model.confidence_.max() + 1e-9


def test_the_experts_get_no_blank_that_many_answers_have_settled(camera, survey):
    found = cb.retire(survey, camera[0], threshold=0.99, min_answers=10, max_answers=10)
    assert (found.query("status == 'needs_expert'")["confidence"] <= 0.99).all()
