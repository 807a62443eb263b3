"""Whole processes: start-up, and from a generated Zooniverse export to labels beside Zooniverse's own tool."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import crowdbayes as cb
from benchmarks.crowds import run_command, run_process

PANOPTES = Path(os.environ.get("PANOPTES", Path(sys.prefix, "panoptes", "bin", "panoptes_aggregation")))
COLUMNS = """classification_id user_name user_id user_ip workflow_id workflow_name workflow_version created_at
gold_standard expert metadata annotations subject_data subject_ids"""
EXTRACTOR = "workflow_id: 5\nworkflow_version: '3.1'\nextractor_config:\n  question_extractor:\n  - task: T0\n"


def write_export(path, n_rows):
    """Rows of about 1.2 kB, as real ones are, with ten answers a subject and one in seven logged out."""
    answers, truth, _ = cb.simulate(n_rows // 10, n_rows // 50, 3, answers_per_task=10, activity=1.5)
    times = pd.date_range("2024-01-01", periods=n_rows, freq="s").astype(str)
    replies = {x: json.dumps([{"task": "T0", "task_label": "What is it?", "value": x}]) for x in truth.unique()}
    browser = {"source": "api", "user_agent": "Mozilla/5.0 " * 11, "viewport": {"width": 1440, "height": 789}}
    browser |= {"subject_dimensions": [dict.fromkeys(["clientWidth", "clientHeight", "naturalWidth"], 800)] * 3}
    rest = json.dumps(browser | {"utc_offset": "0", "user_language": "en", "user_group_ids": []})[1:]
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS.split())
        for number, (time, (task, worker, label)) in enumerate(zip(times, answers.to_numpy(object), strict=True)):
            user = (f"user{worker}", worker) if worker % 7 else (f"not-logged-in-{worker:020x}", "")
            metadata = f'{{"session":"{worker:064x}","started_at":"{time}","finished_at":"{time}",{rest}'
            subject = f'{{"{task}":{{"retired":null,"Filename":"survey_{task}.jpg","note":"{"field " * 25}"}}}}'
            workflow = 5, "Main", "3.1", f"{time} UTC", "", ""
            writer.writerow([number, *user, f"{worker:020x}", *workflow, metadata, replies[label], subject, task])
    return truth


@pytest.mark.parametrize("name", ["panoptes_aggregation", "crowdbayes"])
def test_from_an_export_to_labels(timed, tmp_path, name):
    write_export(tmp_path / "z.csv", 200_000)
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
    truth = write_export(export := tmp_path / "z.csv", 5_000_000)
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
