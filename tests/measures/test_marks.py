"""MarkConsensus, and the command marks."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from PIL import Image

import crowdbayes as cb
from crowdbayes.kinds.marks.comparison import paired
from crowdbayes.kinds.marks.scores import object_scores
from tests.helpers import table
from tests.measures.crowds import drawings
from tests.shared import path

POINTS = drawings()[0]


def marks(*rows):
    return pd.DataFrame(rows).set_axis(["task", "worker", "x", "y", "width", "height"][: len(rows[0])], axis=1)


@pytest.mark.parametrize("boxes", [False, True])
def test_it_finds_the_objects_and_learns_the_workers(boxes):
    drawn, truth, workers = drawings(60, boxes=boxes)
    model = cb.MarkConsensus().fit(drawn)
    objects = model.objects_
    assert object_scores(model, truth, 8)["f1"] > 0.97
    assert model.workers_[list(workers)].corrwith(workers).min() > 0.9
    assert model.table_["expected_objects"].sum() == pytest.approx(len(truth), rel=0.15)
    assert objects["n_marks"].sum() == drawn["x"].count() and objects["n_marks"].max() == 6
    near = objects.query("confidence > 0.5").merge(truth, on="task").query("abs(x_x - x_y) + abs(y_x - y_y) < 8")
    assert (near["label_x"] == near["label_y"]).mean() > 0.92


@pytest.mark.parametrize("factor", [1e-5, 3e4])
def test_the_unit_and_the_order_of_rows_do_not_matter(factor):
    one = cb.MarkConsensus().fit(POINTS).objects_
    moved = POINTS.assign(x=(POINTS["x"] - 5000) * factor, y=POINTS["y"] * factor).sample(frac=1, random_state=0)
    other = cb.MarkConsensus(n_jobs=1).fit(moved).objects_
    other = other.assign(x=other["x"] / factor + 5000, y=other["y"] / factor)
    assert_frame_equal(*(own.sort_values(["task", "x"], ignore_index=True) for own in (one, other)), atol=1e-5)


def test_two_close_marks_by_each_worker_are_two_objects():
    pair = [(99, worker, 500 + side + worker % 3 / 2, 500 + worker % 2) for worker in range(6) for side in (0, 3)]
    found = cb.MarkConsensus().fit(pd.concat([POINTS, marks(*pair)])).objects_.query("task == 99")
    assert found["n_marks"].tolist() == [6, 6] and sorted(found["x"]) == pytest.approx([500.5, 503.5], abs=0.5)


def test_those_who_looked_and_marked_nothing_count():
    model, lone = cb.MarkConsensus().fit(POINTS), marks((0, "a", 5, 5), (0, "b", 6, 5))
    looked = pd.concat([lone, marks(*[(0, f"other{at}", np.nan, np.nan) for at in range(25)])])
    assert model.predict(lone)["confidence"].item() > 0.95 and model.predict(looked)["confidence"].item() < 0.5


def test_marks_that_nobody_checked_are_kept_and_called_guesses():
    model = cb.MarkConsensus().fit(drawings(each=1)[0])
    assert model.objects_["confidence"].between(0.5, 0.95).all() and "guesses" in model.diagnoses_[0]


def test_bad_marks_are_counted_by_name():
    good = [(1, "a", 10, 10, 5, 5), (1, "b", 15, 15, -5, -5), (1, "b", 15, 15, -5, -5)]
    bad = [(1, "a", 1, 1, 0, 5), (1, "a", np.inf, 1, 1, 1), (1, "c", "left", 1, 1, 1), (1, "a", 1, None, 1, 1)]
    with pytest.warns(cb.CrowdWarning, match="set aside 1 mark with"):
        model = cb.MarkConsensus().fit(marks(*good, *bad))
    reasons = ["text in place of a number", "an infinite number", "no x or no y", "no area", "the same mark twice"]
    assert model.dropped_ == dict.fromkeys(reasons, 1)
    assert model.objects_[["x", "y", "width", "height", "n_marks"]].to_numpy().tolist() == [[10, 10, 5, 5, 2]]
    again = marks((1, "a", 0, 0), (1, "a", 9, 9), (1, "b", 1, 0)).assign(answer_id=[1, 2, 3])
    assert cb.MarkConsensus().fit(again).dropped_ == {"repeated view": 1}
    for wrong, message in ((POINTS.drop(columns="y"), "column named 'y'"), (POINTS.assign(width=1), "both a width")):
        with pytest.raises(cb.InputError, match=message):
            cb.MarkConsensus().fit(wrong)


@given(
    st.lists(st.tuples(*[st.integers(0, 2)] * 2, *[st.integers(1, 3) | st.floats(0.5, 1e6)] * 4), min_size=1),
    st.booleans(),
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_marks_are_all_accounted_for(rows, boxes):
    model = cb.MarkConsensus(shape="boxes" if boxes else "points").fit(drawn := marks(*rows))
    objects, views = model.objects_, drawn.groupby("task")["worker"].nunique()
    assert objects["n_marks"].sum() + sum(model.dropped_.values()) == len(rows)
    assert objects["confidence"].between(0, 1 + 1e-9).all() and (objects["n_marks"] <= objects["task"].map(views)).all()


def test_pairing_is_one_to_one_and_the_largest():
    found, true = np.array([[1, 0, 0, 0], [-1, 0, 0, 0], [-1.2, 0, 0, 0]]), np.array([[0, 0, 0, 0], [2.4, 0, 0, 0]])
    assert paired(found, true, False, 1.5).sum() == 2
    box = np.array([[0.0, 0, 6, 1]])
    assert [paired(box, np.array([[left, 0, 6, 1]]), True, 0).item() for left in (2, 2.1)] == [True, False]


def test_the_command(cli):
    drawn, truth, _ = drawings(12, boxes=True)
    drawn.rename(columns={"task": "Image", "x": "X"}).to_csv("m.csv", index=False, sep=";", decimal=",")
    truth.to_csv("t.csv", index=False)
    Path("images").mkdir()
    for task in range(12):
        Image.new("RGB", (110, 90), "teal").save(f"images/{task}.png")
    done = cli("marks m.csv --truth t.csv --coco-out c.json --plot p.png --task 3 --images images --save-model m")
    objects, coco = table(done.stdout), json.loads(Path("c.json").read_text())
    assert "  boxes, which" in done.stderr and "F1 " in done.stderr
    assert objects["x"].tolist() == pytest.approx(cb.MarkConsensus().fit(drawn).objects_["x"].tolist())
    assert cli("predict m.csv --model m").stdout == done.stdout
    real, names = objects.query("confidence > 0.5"), {kind["id"]: kind["name"] for kind in coco["categories"]}
    assert [one["bbox"] for one in coco["annotations"]] == pytest.approx(real[["x", "y", "width", "height"]].to_numpy())
    assert [names[one["category_id"]] for one in coco["annotations"]] == real["label"].tolist()
    assert [coco["images"][one["image_id"] - 1]["task"] for one in coco["annotations"]] == real["task"].tolist()
    assert coco["images"][3] == {"id": 4, "file_name": "3.png", "width": 110, "height": 90, "task": "3"}
    assert (0, 128, 128) in {colour for _, colour in Image.open("p.png").convert("RGB").getcolors(10**6)}
    assert "use the command marks" in cli("aggregate m.csv --method majority").stderr
    assert "no task 'nine'" in cli("marks m.csv --plot p.png --task nine", code=2).stderr


def test_label_studio_shapes_with_a_separate_label(cli):
    def result(name, kind, **value):
        return {
            "id": name,
            "from_name": name,
            "type": kind,
            "original_width": 200,
            "original_height": 50,
            "value": value,
        }

    box = {"x": 10, "y": 20, "width": 30, "height": 40}
    drawn = [result("box", "rectangle", **box), result("box", "labels", **box, labels=["car"])]
    drawn.append(result("dot", "keypointlabels", x=5, y=5, keypointlabels=["wheel"]))
    annotations = [{"completed_by": worker, "result": drawn} for worker in (1, 2, 3)]
    Path("e.json").write_text(json.dumps([{"id": 7, "annotations": annotations}]))
    assert "several questions ('box', 'dot')" in cli("marks e.json", code=2).stderr
    [found] = table(cli("marks e.json --question box --coco-out c.json").stdout).round(6).to_numpy().tolist()
    assert found[:6] == ["7", 20, 10, 60, 20, "car"]
    assert json.loads(Path("c.json").read_text())["images"][0]["width"] == 200


def test_a_real_zooniverse_export():
    drawn = cb.read_marks(path("exports", "zoo_andromeda", "classifications.csv"))
    with pytest.warns(cb.CrowdWarning, match="2 frames"):
        model = cb.MarkConsensus(repeats="all").fit(drawn)
    assert model.objects_["n_marks"].sum() + sum(model.dropped_.values()) == drawn["x"].count()
    assert "Cluster" in set(model.objects_["label"])


@pytest.mark.parametrize(
    ("name", "least"), [("braylan_boxes", 0.779), ("spots_synthetic", 0.837), ("spots_dense", 0.86)]
)
def test_real_marks(name, least):
    model = cb.MarkConsensus().fit(cb.read_marks(path("data", name, "answers.csv")))
    assert object_scores(model, pd.read_csv(path("data", name, "truth.csv")), 4)["f1"] >= least
