"""Marks to objects, beside panoptes_aggregation's point reducer, which lives in an environment of its own."""

import json
import subprocess
import timeit

import pandas as pd
import pytest

import crowdbayes as cb
from benchmarks.test_processes import PANOPTES
from crowdbayes.data.marks import marked
from crowdbayes.kinds.marks.matching import gather, learn_matching
from tests.measures.crowds import drawings
from tests.shared import path

# Only the reducer is timed: its extracts are ready, and it is told a good radius.
REDUCER = """
import json, sys, timeit
from panoptes_aggregation.reducers import point_reducer_dbscan
images, radius = json.load(sys.stdin)
ids = [list(range(len(views))) for views in images]
reduce = lambda: [point_reducer_dbscan(one, eps=radius, min_samples=3, user_id=own) for one, own in zip(images, ids)]
assert any("T0_tool0_clusters_x" in one["frame0"] for one in reduce())
print(min(timeit.repeat(reduce, number=1, repeat=3)))
"""


@pytest.mark.parametrize("name", ["simulated", "spots_synthetic", "spots_dense"])
def test_points_to_objects(name, note):
    if not PANOPTES.exists():
        pytest.skip(f"{PANOPTES} is not installed")
    table = (
        drawings(2000, 8)[0].drop(columns="label")
        if name == "simulated"
        else pd.read_csv(path("data", name, "answers.csv"))
    )
    images = [
        [
            {"frame0": {"T0_tool0_x": own["x"].tolist(), "T0_tool0_y": own["y"].tolist()}}
            for _, own in rows.groupby("worker")
        ]
        for _, rows in table.dropna().groupby("task")
    ]
    given = json.dumps([images, 8 if name == "simulated" else 3])
    done = subprocess.run(
        [PANOPTES.with_name("python"), "-c", REDUCER], input=given, capture_output=True, text=True, check=True
    )
    marks = marked(table)
    learned, theirs = learn_matching(marks, None), float(done.stdout)
    note(f"{name}, panoptes_aggregation: {theirs:.2f} s")
    for part, ours in (
        ("matching", lambda: gather(marks, *learned, None)),
        ("whole fit", lambda: cb.MarkConsensus().fit(table)),
    ):
        seconds = min(timeit.repeat(ours, number=1, repeat=5))
        note(f"{name}, {len(marks.places):,} points, {part}: {seconds:.3f} s, ratio {theirs / seconds:.1f}")
