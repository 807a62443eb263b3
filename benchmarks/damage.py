"""Damage maps of simulated disasters, and of the Haiti earthquake of 2021."""

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, f1_score

import crowdbayes as cb
from benchmarks.tables import run, show
from crowdbayes import maps
from tests.measures.crowds import swipes
from tests.shared import data_set, path


def cells_of(result, lon, lat):
    column, row = result._grid.place(lon, lat)
    return np.floor(row).astype(int) * result._grid.n_columns + np.floor(column).astype(int)


def precisions(scene):
    """Average precision for damage on the viewed cells and, if the scene has images, on the others."""
    results = {
        name: maps.heatmap(scene.marks, scene.tiles, cell_size=30, model=model())
        for name, model in (("majority vote", cb.MajorityVote), ("BCC", cb.BCC), ("Consensus", cb.Consensus))
    }
    result, marks = results["Consensus"], scene.marks.dropna(subset="x")
    damaged, viewed = cells_of(result, scene.buildings["lon"], scene.buildings["lat"]), result.cells.index
    tiles = scene.tiles.loc[marks["tile"]].set_axis(marks.index)
    lon = tiles["lon_min"] + marks["x"] / tiles["width"] * (tiles["lon_max"] - tiles["lon_min"])
    lat = tiles["lat_max"] - marks["y"] / tiles["height"] * (tiles["lat_max"] - tiles["lat_min"])
    scores = {"counting marks": pd.Series(cells_of(result, lon, lat)).value_counts().reindex(viewed, fill_value=0)}
    scores |= {name: found.cells["damage"] for name, found in results.items()}
    if scene.images:
        damage = maps.heatmap(scene.marks, scene.tiles, cell_size=30, images=scene.images).cells["damage"]
        scores |= {"BCCNet": damage[viewed], "BCCNet, unviewed tiles": damage.drop(viewed)}
    row = {name: average_precision_score(values.index.isin(damaged), values) for name, values in scores.items()}
    return row | {"share of cells damaged": viewed.isin(damaged).mean()}


def damage():
    rows = [precisions(maps.simulate_disaster(10, unviewed=0.25, images=True, seed=seed)) for seed in range(10)]
    show("Average precision for damage, ten simulated disasters", pd.DataFrame(rows).agg(["mean", "min", "max"]).T)


def haiti():
    answers, truth, _, _ = data_set("mapswipe_haiti")
    tiles, truth = maps.read_tiles(path("data", "mapswipe_haiti", "tiles.csv")), truth == "yes"
    votes = pd.crosstab(answers["task"], answers["label"], normalize="index").loc[truth.index]
    share = votes["yes"] + votes["maybe"] / 2
    found = {"Share of yes and half of maybe, from 0.35": (share, share >= 0.35)}
    for name, spatial in (("heatmap, without neighbours", False), ("heatmap", True)):
        cells = maps.heatmap(answers, tiles, spatial=spatial).cells.loc[truth.index]
        found[name] = cells["damage"], cells["label"] == "yes"
    found["heatmap, from 0.5"] = cells["damage"], cells["damage"] > 0.5
    rows = {name: [average_precision_score(truth, p), f1_score(truth, said)] for name, (p, said) in found.items()}
    show("Haiti", pd.DataFrame(rows, ["Average precision", "F1"]).T)


def neighbours():
    rows = {}
    for smooth, streaks in ((0, 0), (0, 1), (1, 0), (3, 0), (3, 1)):
        scores = [
            [
                average_precision_score(truth, maps.heatmap(answers, spatial=one).cells["damage"][truth.index])
                for one in (False, True)
            ]
            for answers, truth in (swipes(45, smooth=smooth, streaks=streaks, seed=seed) for seed in range(10, 20))
        ]
        rows[f"patches of {smooth} tiles" + ", streaks" * streaks] = np.mean(scores, axis=0)
    show("Average precision, ten simulated maps", pd.DataFrame(rows, ["Alone", "With neighbours"]).T)


if __name__ == "__main__":
    run(damage, haiti, neighbours)
