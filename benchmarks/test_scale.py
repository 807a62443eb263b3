"""Large and awkward jobs. They need 8 GB of memory and some minutes: make scale."""

import sys

import pandas as pd
import pytest

from benchmarks.crowds import run_process
from crowdbayes import maps
from tests import surveys

pytestmark = pytest.mark.scale

SHAPES = {  # tasks, workers, classes, answers a task, spread of activity
    "1 million answers": (100_000, 5000, 5, 10, 2),
    "10 million answers": (1_000_000, 50_000, 5, 10, 2),
    "100 million answers": (10_000_000, 500_000, 5, 10, 2),
    "200 classes": (100_000, 1000, 200, 10, 0),
    "300 classes, sparse": (3600, 200, 300, 5, 0),
    "1,000 classes, sparse": (20_000, 5000, 1000, 5, 2),
    "a million one-answer workers": (200_000, 1_000_000, 5, 5, 0),
    "one task with a million answers": (1, 1_000_000, 5, 1_000_000, 0),
}


@pytest.mark.parametrize("model", ["BCC", "Consensus"])
@pytest.mark.parametrize("shape", SHAPES)
def test_fit(note, model, shape):
    if model == "BCC" and shape.startswith("1,000 classes"):
        pytest.skip("a matrix for each worker would take 160 GB")
    _, peak, output = run_process(sys.executable, "-m", "benchmarks.large", "fit", model, *SHAPES[shape])
    seconds, n_iter, accuracy = map(float, output.split())
    note(f"{model}, {shape}: {seconds:.1f} s, {n_iter:.0f} iterations, at most {peak:.2f} GB, accuracy {accuracy:.3f}")
    assert peak < 8
    assert accuracy > 0.85


def test_a_survey_of_a_million_classifications(note, tmp_path):
    answers = surveys.survey(10_000)[0]
    copies = (answers.assign(task=answers["task"] + n * 10**6, worker=answers["worker"] + n * 10**6) for n in range(10))
    export = surveys.write_survey(tmp_path / "export.csv", pd.concat(copies))
    seconds, peak, _ = run_process(sys.executable, "-m", "crowdbayes", "survey", export, "-o", tmp_path / "table.csv")
    note(f"A survey of a million classifications, to its table: {seconds:.1f} s, at most {peak:.2f} GB")
    assert peak < 2
    assert pd.read_csv(tmp_path / "table.csv")["task"].nunique() == 100_000


@pytest.mark.parametrize("side", [32, 100])
def test_map(note, tmp_path, side):
    scene = maps.simulate_disaster(side, 2000, views=26)
    scene.marks.to_csv(tmp_path / "marks.csv", index=False)
    scene.tiles.to_csv(tmp_path / "tiles.csv")
    _, peak, output = run_process(sys.executable, "-m", "benchmarks.large", "map", tmp_path)
    seconds, n_marks = map(float, output.split())
    note(f"{n_marks:,.0f} marks on {side**2:,} tiles, from files to files: {seconds:.1f} s, at most {peak:.2f} GB")
    assert peak < 2
