"""Shapes that are neither points nor upright boxes."""

import numpy as np
import pandas as pd
import pytest

import crowdbayes as cb
from crowdbayes.data.outlines import corners_of, outline_of, within
from tests.io.reading import written
from tests.io.test_platforms import zooniverse

maps = pytest.importorskip("crowdbayes.maps")
Path = pytest.importorskip("matplotlib.path").Path
SIDE = 100 / 111_195
TILES = pd.DataFrame({"width": 100, "height": 100, "lon_min": 0, "lon_max": SIDE, "lat_min": 0, "lat_max": SIDE}, ["1"])


def picture(marks):
    """The 4 × 4 cells, row by row: # for damage, . for none and ? for unknown."""
    cells = maps.heatmap(marks, TILES, cell_size=25, model=cb.MajorityVote()).cells
    signs = np.full((4, 4), "?")
    signs[cells["row"], cells["column"]] = np.where(cells["label"] == "no_damage", ".", "#")
    return " ".join(map("".join, signs))


def points(*pairs):
    return {"points": [{"x": x, "y": y} for x, y in pairs]}


@pytest.mark.parametrize("seed", range(5))
def test_the_inside_of_a_polygon_is_matplotlibs(seed):
    rng = np.random.default_rng(seed)
    angles, spots = np.sort(rng.uniform(0, 2 * np.pi, 9)), rng.uniform(-1, 1, (300, 2))
    corners = corners_of(outline_of((rng.uniform(0.2, 1, 9) * [np.cos(angles), np.sin(angles)]).T.tolist()))
    assert within(spots, corners).tolist() == Path(corners).contains_points(spots).tolist()


@pytest.mark.parametrize(
    ("mark", "cells"),
    [
        (points((0, 0), (90, 0), (0, 90)), "###. ##.. #... ...."),
        (points((1, 1), (2, 1), (99, 92)), "#... .... .... ...#"),
        ({"x": 50, "y": 50, "r": 45}, ".##. #### #### .##."),
        ({"x": 50, "y": 50, "rx": 60, "ry": 10, "angle": 45}, "...# ..#. .#.. #..."),
        ({"x_center": 50, "y_center": 50, "rx": 60, "ry": 10, "angle": 45}, "#... .#.. ..#. ...#"),
        ({"x": 0, "y": 30, "width": 100, "height": 40, "angle": 90}, ".##. .##. .##. .##."),
        ({"x": -10, "y": 45, "width": 120, "height": 10, "angle": 45}, "#... .#.. ..#. ...#"),
        ({"x": 55, "width": 45}, "..## ..## ..## ..##"),
        ({"y": 30}, ".... #### .... ...."),
    ],
)
@pytest.mark.parametrize("metadata", [{}, {"subject_dimensions": [{"naturalWidth": 100, "naturalHeight": 100}]}])
def test_a_zooniverse_shape_marks_the_cells_that_it_covers(here, mark, cells, metadata):
    drawn = {"value": [mark | {"tool": 0, "tool_label": "ruin"}], "metadata": metadata}
    assert picture(maps.read_marks(zooniverse(drawn, dict(drawn), []))) == cells


def label_studio(*results):
    size = {"from_name": "damage", "original_width": 100, "original_height": 100}
    annotations = [
        {"id": at, "completed_by": at, "result": [size | one for one in own]} for at, own in enumerate(results, 1)
    ]
    return written([{"id": 1, "annotations": annotations}], "f.json")


def test_a_shape_that_cannot_be_placed_is_no_vote_for_nothing(here):
    mask = {"type": "brushlabels", "value": {"rle": [1, 2], "brushlabels": ["ruin"]}}
    point = {"type": "keypointlabels", "value": {"x": 10, "y": 10, "keypointlabels": ["ruin"]}}
    path = label_studio([mask], [mask], [point])
    with pytest.warns(cb.CrowdWarning, match="2 marks cannot be placed"):
        assert picture(maps.read_marks(path)) == "#... .... .... ...."
    with pytest.warns(cb.CrowdWarning, match="2 marks with a label and no position"):
        assert cb.MarkConsensus().fit(cb.read_marks(path)).table_["n_answers"].tolist() == [1]


@pytest.mark.parametrize("word", ["none", "No damage", "nothing here"])
def test_a_row_that_says_nothing_is_there_is_a_view(word):
    rows = [("1", "a", 10, 10, "ruin"), ("1", "b", None, None, word), ("1", "c", None, None, word)]
    assert picture(pd.DataFrame(rows, columns=["tile", "worker", "x", "y", "label"])) == ".... .... .... ...."


def test_a_choice_about_a_box_is_not_about_the_image(here):
    box = {"id": "r", "type": "rectangle", "value": {"x": 1, "y": 1, "width": 5, "height": 5}}
    about = {"id": "r", "from_name": "stars", "type": "rating", "value": box["value"] | {"rating": 5}}
    whole = {"id": "s", "from_name": "scene", "type": "choices", "value": {"choices": ["town"]}}
    assert cb.read_answers(label_studio([box, about, whole]))["label"].tolist() == ["town"]


def test_marks_in_other_pixels_than_the_tiles_are_not_a_map_of_no_damage(here):
    point = {"type": "keypoint", "value": {"x": 90, "y": 90}, "original_width": 800, "original_height": 800}
    marks = maps.read_marks(label_studio([point], [point], [point]))
    with pytest.raises(cb.InputError, match="3 of 3 marks lie off their images"):
        picture(marks)
    assert "not their export's" in repr(maps.heatmap(marks, TILES.assign(width=900, height=900), cell_size=25))
    found = maps.heatmap(marks, TILES.drop(columns=["width", "height"]), cell_size=25)
    assert found.cells.query("damage > 0.5")[["row", "column"]].to_numpy().tolist() == [[3, 3]]
    assert "not their export's" not in repr(found)
