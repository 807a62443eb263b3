"""Whole processes: start-up, and from a generated Zooniverse export to labels beside Zooniverse's own tool."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import crowdbayes as cb
from benchmarks.crowds import run_command, run_process
from crowdbayes.examples.simulated_export import write_export

PANOPTES = Path(os.environ.get("PANOPTES", Path(sys.prefix, "panoptes", "bin", "panoptes_aggregation")))
EXTRACTOR = "workflow_id: 5\nworkflow_version: '3.1'\nextractor_config:\n  question_extractor:\n  - task: T0\n"


def simulated_export(path, n_rows):
    """Ten answers a subject. Returns the truth."""
    answers, truth, _ = cb.simulate(n_rows // 10, n_rows // 50, 3, answers_per_task=10, activity=1.5)
    write_export(path, answers)
    return truth


@pytest.mark.parametrize("name", ["panoptes_aggregation", "crowdbayes"])
def test_from_an_export_to_labels(timed, tmp_path, name):
    simulated_export(tmp_path / "z.csv", 200_000)
    (tmp_path / "extract.yaml").write_text(EXTRACTOR)
    (tmp_path / "reduce.yaml").write_text("reducer_config:\n  question_reducer: {}\n")

    def theirs():
        for words in ("extract z.csv extract.yaml -o e", "reduce question_extractor_e.csv reduce.yaml -o r"):
            subprocess.run([PANOPTES, *words.split()], cwd=tmp_path, check=True, capture_output=True)

    def ours():
        run_command("aggregate", tmp_path / "z.csv", "-o", tmp_path / "question_reducer_r.csv")

    if name != "crowdbayes" and not PANOPTES.exists():
        pytest.skip(f"{PANOPTES} is not installed")
    timed("200,000 Zooniverse rows", *((ours, 5) if name == "crowdbayes" else (theirs, 1)))
    assert len(pd.read_csv(tmp_path / "question_reducer_r.csv")) == 20_000


@pytest.mark.scale
def test_memory_on_five_million_rows(tmp_path, note):
    truth = simulated_export(export := tmp_path / "z.csv", 5_000_000)
    seconds, peak, _ = run_command("aggregate", export, "-o", tmp_path / "labels.csv")
    note(f"5 million rows ({export.stat().st_size / 1e9:.1f} GB) to labels: {seconds:.0f} s, at most {peak:.2f} GB")
    export.unlink()
    assert (pd.read_csv(tmp_path / "labels.csv")["label"] == truth).mean() > 0.95
    assert peak < 1.5


@pytest.mark.parametrize("name", ["import pandas", "--help", "aggregate"])
def test_start_up(timed, tmp_path, name):
    cb.simulate(800, 160, answers_per_task=10).answers.to_csv(tmp_path / "a.csv")
    words = {"import pandas": ["-c", name], "--help": ["-m", "crowdbayes", name]}
    words["aggregate"] = ["-m", "crowdbayes", name, tmp_path / "a.csv", "-o", tmp_path / "o.csv"]
    output = timed("start-up", lambda: run_process(sys.executable, *words[name], stderr=subprocess.DEVNULL), 10)[2]
    assert ("Usage" in output) == (name == "--help")
