"""Maps from answers about whole tiles."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
from playwright.sync_api import expect
from rasterio.warp import transform
from sklearn.metrics import average_precision_score, f1_score

import crowdbayes as cb
from crowdbayes import maps
from crowdbayes.maps.tiles import best_cut
from tests.browser import check_look, watched
from tests.measures.crowds import swipes
from tests.shared import data_set, path

SMALL, _ = swipes(9)


@pytest.mark.parametrize(("smooth", "streaks", "gain"), [(3, 0, 0.1), (3, 1, 0.05), (0, 0, -0.005), (0, 1, -0.005)])
def test_neighbours_help_where_damage_is_patchy_and_cost_nothing_elsewhere(smooth, streaks, gain):
    answers, truth = swipes(60, smooth=smooth, streaks=streaks)
    alone, joint = (maps.heatmap(answers, spatial=one).cells["damage"][truth.index] for one in (False, True))
    assert average_precision_score(truth, joint) > average_precision_score(truth, alone) + gain


def test_maybe_lies_between_and_bad_imagery_is_no_good_news():
    rows = [
        (f"18-{at}-0", worker, said)
        for at, said in enumerate(["no", "maybe", "yes", "Bad imagery"])
        for worker in range(4)
    ]
    answers = pd.concat([SMALL, pd.DataFrame(rows, columns=list(SMALL))])
    tiles = pd.DataFrame({"lon_min": range(85)}, answers["task"].unique()) / 100
    cells = maps.heatmap(answers, tiles.assign(lon_max=tiles + 0.01, lat_min=0, lat_max=0.01), spatial=False).cells
    last = cells.loc[[f"18-{at}-0" for at in range(4)]]
    assert last["damage"].iloc[:3].is_monotonic_increasing and last["label"].tolist()[2:] == ["yes", "Bad imagery"]
    assert cells.filter(regex="^p_").sum(axis=1).tolist() == pytest.approx([1] * 85)


def test_the_cut_is_the_best_that_the_probabilities_expect():
    damage = np.random.default_rng(0).beta(0.5, 1.5, 500)
    scores = {cut: 2 * damage[damage >= cut].sum() / ((damage >= cut).sum() + damage.sum()) for cut in damage}
    assert (damage >= best_cut(damage)).sum() == (damage >= max(scores, key=scores.get)).sum()
    cells = maps.heatmap(SMALL, threshold=0.7).cells
    assert (cells["label"] == "yes").tolist() == (cells["damage"] >= 0.7).tolist()


def test_a_mapswipe_export(cli):
    export = pd.DataFrame({"project_id": "p", "group_id": "g", "user_id": SMALL["worker"], "task_id": SMALL["task"]})
    export = export.assign(result=SMALL["label"].map({"no": 0, "yes": 1, "maybe": 2}), username="unknown")
    Path("r.csv").write_text(export.to_csv() + "# A note about the licence, with a comma\n")
    said = cli("heatmap r.csv -o map").stderr
    assert "set aside 1: comment" in said and "grades, lowest first: 'no', 'maybe', 'yes'" in said
    cells, features = maps.heatmap(SMALL).cells, json.loads(Path("map/heatmap.geojson").read_text())["features"]
    assert {one["properties"]["task"]: one["properties"]["damage"] for one in features} == pytest.approx(
        cells["damage"].to_dict(), abs=1e-5
    )
    metres = (np.array([70000, 110000]) / 2**17 - 1) * np.pi * 6378137
    corner = np.ravel(transform("EPSG:3857", "EPSG:4326", metres[:1], -metres[1:]))
    assert features[0]["geometry"]["coordinates"][0][0] == pytest.approx(corner, abs=1e-7)
    with rasterio.open("map/heatmap.tif") as raster:
        sampled = [values[1] for values in raster.sample(cells[["lon", "lat"]].to_numpy())]
    assert sampled == pytest.approx(cells["damage"].tolist(), abs=1e-5)


def test_what_it_cannot_know_is_refused(cli):
    words = SMALL.replace({"label": {"no": "fine", "maybe": "cracked", "yes": "flat"}})
    with pytest.raises(cb.InputError, match=r"which of .* means no damage"):
        maps.heatmap(words)
    graded = maps.heatmap(words, model=cb.Consensus(order=["fine", "cracked", "flat"])).cells
    assert graded["damage"].tolist() == pytest.approx((graded["p_cracked"] + graded["p_flat"]).tolist())
    with pytest.raises(cb.InputError, match="pass the tiles"):
        maps.heatmap(SMALL.assign(task="tile " + SMALL["task"]))
    with pytest.raises(cb.InputError, match="lack 81 tasks"):
        maps.heatmap(SMALL, pd.DataFrame({"task": ["a"], "lon_min": 0, "lon_max": 1, "lat_min": 0, "lat_max": 1}))
    SMALL.assign(x=1, y=1).to_csv("m.csv", index=False)
    assert "need --cell-size" in cli("heatmap m.csv -o map", code=2).stderr


def test_the_page_pans_and_zooms_by_itself(browser, tmp_path):
    markup = '</script><img src=x onerror="alert(1)">'
    maps.heatmap(SMALL.replace({"label": {"yes": markup}}), threshold=0).save(tmp_path)
    address = (tmp_path / "heatmap.html").as_uri()
    with watched(browser, address, viewport={"width": 1220, "height": 600}) as page:
        page.goto(address)
        panel, canvas = (page.locator(name).bounding_box() for name in ("#controls", "#map"))
        left = canvas["x"]
        assert panel["x"] + panel["width"] <= left
        for words in ("called damaged from a probability of 0%", "Grey does not mean undamaged"):
            expect(page.locator("#controls")).to_contain_text(words)
        page.mouse.move(left + 450, 300)
        expect(page.locator("#cell")).to_contain_text(f"Tile 18-70004-110004\n{markup}: damage")
        expect(page.locator("#length")).to_have_text("200 m")
        page.mouse.down()
        page.mouse.move(left + 450 - 2 * 61, 300)
        page.mouse.up()
        page.mouse.move(left + 450, 300)
        expect(page.locator("#cell")).to_contain_text("Tile 18-70006-110004")
        page.mouse.wheel(0, -600)
        expect(page.locator("#length")).to_have_text("50 m")
        page.mouse.move(left + 451, 301)
        expect(page.locator("#cell")).to_contain_text("Tile 18-70006-110004")
        page.select_option("#layer", "label")
        expect(page.locator("#legend")).to_contain_text(markup)
        if browser.browser_type.name == "chromium":  # Playwright loses a page that Firefox takes from its history
            page.goto("about:blank")
            page.evaluate("history.back()")
            page.wait_for_selector("#legend span")
            assert (page.input_value("#layer") == "label") == (markup in page.text_content("#legend"))
        check_look(page, "map")
        assert page.elsewhere == []


def test_haiti():
    answers, truth, _, _ = data_set("mapswipe_haiti")
    cells = maps.heatmap(answers, maps.read_tiles(path("data", "mapswipe_haiti", "tiles.csv"))).cells.loc[truth.index]
    assert average_precision_score(truth == "yes", cells["damage"]) >= 0.67
    assert f1_score(truth == "yes", cells["label"] == "yes") >= 0.62
