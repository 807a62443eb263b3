import json

import numpy as np
import pandas as pd
import pytest

import crowdbayes as cb
from tests import shared
from tests.io.test_platforms import zooniverse

rasterio = pytest.importorskip("rasterio")
from crowdbayes import maps  # noqa: E402

STEP = 100 / 111_195  # 100 m, in degrees at the equator


def tiles(*wests):
    """Tiles of 400 m and 400 pixels, whose western edges are given in cells of 100 m."""
    west = STEP * np.array(wests, float)
    bounds = {"lon_min": west, "lon_max": west + 4 * STEP, "lat_min": -2 * STEP, "lat_max": 2 * STEP}
    return pd.DataFrame({"width": 400, "height": 400, **bounds}, pd.Index(list("ABC"[: len(wests)]), name="tile"))


def marks(*rows):
    return pd.DataFrame(
        [(*row, *[None] * (7 - len(row))) for row in rows],
        columns=["tile", "worker", "x", "y", "label", "width", "height"],
    )


def mapped(rows, bounds, **more):
    """The result, and each (row, column, worker)'s answer."""
    result = maps.heatmap(marks(*rows), bounds, cell_size=100, model=cb.MajorityVote(), **more)
    cells = result.answers.to_frame().join(result.cells[["row", "column"]], on="task", how="inner")
    return result, cells.set_index(["row", "column", "worker"])["label"].astype(str)


def test_a_mark_in_the_top_left_lands_in_the_north_west_of_all_three_files(cli, here):
    from matplotlib.image import imread

    marks(*[("A", worker, 5, 5, "severe") for worker in "abcde"]).to_csv("marks.csv", index=False)
    tiles(0).to_csv("tiles.csv")
    cli("heatmap marks.csv --tiles tiles.csv --cell-size 100 -o out")
    with rasterio.open("out/heatmap.tif") as raster:
        band = raster.read(raster.descriptions.index("p_severe") + 1)
        assert (raster.crs, band.shape) == ("EPSG:4326", (4, 4))
        assert np.argwhere(band > 0.5).tolist() == [[0, 0]]
        assert raster.xy(0, 0) == pytest.approx((0.5 * STEP, 1.5 * STEP))
    features = json.loads((here / "out/heatmap.geojson").read_text())["features"]
    [[ring]] = [one["geometry"]["coordinates"] for one in features if one["properties"]["p_severe"] > 0.5]
    assert np.array(ring) / STEP == pytest.approx(np.array([[0, 2], [0, 1], [1, 1], [1, 2], [0, 2]]), abs=1e-3)
    assert len(features) == 16
    picture = imread("out/heatmap.png")[:, :, :3]
    red, yellow = (np.argwhere(np.abs(picture - colour).max(axis=2) < 0.1) for colour in ((0.5, 0, 0.15), (1, 1, 0.8)))
    assert (np.median(red, axis=0) < np.quantile(yellow, 0.3, axis=0)).all()


def test_unmarked_is_an_answer_and_unviewed_is_unknown(here):
    result, answers = mapped(
        [("A", "a", 50, 350, "minor"), ("A", "b"), ("B", "c", None, None, "Unclassifiable")], tiles(0, 4, 8)
    )
    assert (answers[3, 0, "a"], answers[3, 0, "b"], answers[0, 0, "a"]) == ("minor", "no_damage", "no_damage")
    assert (len(result.cells), result.cells["column"].max(), result.counts["unknown cells"]) == (16, 3, 32)
    result.save("out")
    with rasterio.open("out/heatmap.tif") as raster:
        assert np.isnan(raster.read()).all(axis=(0, 1)).tolist() == [False] * 4 + [True] * 8


def test_a_volunteer_counts_once_per_cell_even_across_overlapping_tiles():
    rows = [("A", "a", 350, 50, "minor"), ("A", "a", 355, 55, "severe"), ("B", "a"), ("B", "b", 150, 50, "minor")]
    result, answers = mapped(rows, tiles(0, 2))
    assert answers.index.is_unique
    assert (answers[0, 3, "a"], answers[0, 3, "b"], len(result.cells)) == ("severe", "minor", 24)
    assert mapped(rows, tiles(0, 2), severity=["severe", "minor"])[1][0, 3, "a"] == "minor"


def test_a_near_miss_across_an_edge_is_agreement():
    rows = [("A", "a", 96, 50, "hit"), ("A", "b", 103, 52, "hit"), ("A", "c", 98, 48, "hit")]
    assert sorted(mapped(rows, tiles(0))[0].cells["damage"])[-2:] == [0, 1]
    assert sorted(mapped(rows, tiles(0), near_miss=0)[0].cells["damage"])[-2:] == pytest.approx([1 / 3, 2 / 3])


def test_boxes_cover_cells_and_marks_off_the_image_are_counted():
    result, answers = mapped(
        [("A", "a", 110, 10, "hit", 190, 90), ("A", "a", -3, 50, "hit"), ("A", "a", 50, 401, "hit")], tiles(0)
    )
    assert sorted(answers[answers == "hit"].index) == [(0, 1, "a"), (0, 2, "a")]
    assert (result.counts["marks"], result.counts["marks off the image, dropped"]) == (1, 2)


def test_classes_need_not_be_the_marks_labels():
    scene, model = maps.simulate_disaster(4), cb.BCC(label_classes={"minor": "damaged", "severe": "damaged"})
    cells = maps.heatmap(scene.marks, scene.tiles, cell_size=30, model=model).cells
    assert list(cells.filter(regex="^p_")) == ["p_damaged", "p_no_damage"]
    assert 0.01 < cells["damage"].mean() < 0.1


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        (tiles(0).assign(lon_min=179.99, lon_max=-179.99), "'A'.*antimeridian"),
        (tiles(0, 4).assign(lon_min=[179.9, -180], lon_max=[180, -179.9]), "'B', 'A' lie across the antimeridian"),
        (tiles(0).assign(lat_min=1.0), "'A'.*inverted"),
        (tiles(0).assign(lon_max=np.nan), "'A'.*missing"),
        (tiles(0).drop(columns="lat_max"), "lack 'lat_max'"),
        (tiles(0).assign(lat_max=4e6), "in degrees"),
        (tiles(0).assign(lon_max=80, lat_max=80), "use larger cells"),
        (tiles(0).set_axis(["Z"]), r"no bounds for 1 tile \('A'\)"),
        (None, "pass the tiles"),
    ],
)
def test_bad_bounds_are_refused_by_name(bounds, message):
    with pytest.raises(cb.InputError, match=message):
        mapped([("A", "a", 5, 5, "hit")], bounds)


def test_a_zooniverse_export_brings_its_own_bounds(here):
    subject = {"1": tiles(0).iloc[0].filter(regex="^l").to_dict()}
    usual = {"subject_data": subject, "metadata": {"subject_dimensions": [{"naturalWidth": 400, "naturalHeight": 400}]}}
    point = [{"tool": 0, "tool_label": "roof", "x": 390, "y": 10, "details": [{"value": 2}]}]
    gave_up = [{"task": "T0", "value": []}, {"task": "T1", "value": ["Unclassifiable image"]}]
    name = zooniverse(
        usual | {"value": point}, usual | {"value": point}, usual | {"value": []}, usual | {"annotations": gave_up}
    )
    cells = maps.heatmap(maps.read_marks(name), cell_size=100, model=cb.MajorityVote()).cells
    assert cells.nlargest(1, "damage")[["row", "column", "n_answers", "label"]].to_numpy().tolist() == [
        [0, 3, 3, "roof:2"]
    ]


def test_real_drawings_are_read_and_ask_for_bounds():
    found = maps.read_marks(shared.path("exports", "zoo_andromeda", "classifications.csv"))
    with pytest.raises(cb.InputError, match="lon_min"):
        maps.heatmap(found, cell_size=100)
    bounds = (
        tiles(0).loc[["A"] * found["tile"].nunique()].set_axis(found["tile"].unique()).assign(width=1000, height=1000)
    )
    counts = maps.heatmap(found, bounds, cell_size=5).counts
    assert counts["marks"] + counts.get("marks off the image, dropped", 0) == found["x"].count()


def test_damage_is_found_better_than_by_counting_or_voting():
    pytest.importorskip("sklearn")
    from benchmarks.damage import precisions

    means = pd.DataFrame([precisions(maps.simulate_disaster(6, seed=seed)) for seed in range(10)]).mean()
    assert means["share of cells damaged"] < 0.05
    assert means["Consensus"] > max(means["counting marks"], means["majority vote"]) + 0.02


@pytest.mark.slow
def test_the_example_extends_the_map_to_unviewed_tiles(here):
    pytest.importorskip("torch")
    from crowdbayes.examples import map_damage

    map_damage.main(here, 2)
    unknown = {}
    for name in ("crowd", "crowd_and_images"):
        with rasterio.open(here / name / "heatmap.tif") as raster:
            unknown[name] = np.isnan(raster.read(1)).mean()
    assert unknown == {"crowd": 0.25, "crowd_and_images": 0}


def test_a_patch_shows_its_own_cell():
    from crowdbayes.maps.grid import grid_over
    from crowdbayes.maps.patches import cell_patches

    image = np.zeros((400, 400, 3), np.uint8)
    image[100:200, 300:] = 255
    patches = cell_patches({"A": image}, tiles(0), grid_over(tiles(0), 100), np.arange(16))
    assert np.flatnonzero(patches.mean(axis=(1, 2, 3)) > 128).tolist() == [7]
