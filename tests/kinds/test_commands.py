"""Each command takes each kind, and gives what the library does."""

import json
from pathlib import Path

import pandas as pd
import pytest

import crowdbayes as cb
from crowdbayes.base.registry import KINDS
from tests.kinds.crowds import N_TASKS, crowd_of
from tests.measures.crowds import GRADES

FLAGS = {
    "classes": "",
    "grades": f"--order {','.join(GRADES)}",
    "numbers": "--kind numbers --tolerance 5.5",
    "marks": "--kind points",
    "ticks": "--survey",
    "workflow": "--wide",
} | {kind: f"--kind {kind}" for kind in ("spans", "text", "ranks", "pairs", "outlines")}


def write(table, name):
    table = table if table.ndim == 2 else table.rename("label").reset_index()
    table.map(lambda one: json.dumps(list(one)) if isinstance(one, dict) else one).to_csv(name, index=False)


@pytest.mark.parametrize("kind", KINDS)
def test_from_answers_to_totals_a_certificate_and_a_report(cli, kind):
    project, flags = crowd_of(kind), FLAGS[kind]
    write(project.answers.query("task < 40"), "pilot.csv")
    write(project.answers.query("task >= 40"), "later.csv")
    write(project.truth_of(range(25)), "gold.csv")
    write(project.truth, "truth.csv")
    write(project.machine(), "machine.csv")

    cli(
        "aggregate pilot.csv --gold gold.csv --machines machine.csv --save-model m.model",
        "--workers-out w.csv -o labels.csv",
        flags,
    )
    model = cb.load("m.model")
    assert type(model) is type(project.new()) and pd.read_csv("labels.csv")["task"].nunique() > 100
    assert pd.read_csv("w.csv").query("machine")["worker"].tolist() == ["oracle"]
    cli("totals --model m.model -o totals.csv")
    assert pd.read_csv("totals.csv")["estimate"].tolist() == pytest.approx(
        model.totals()["estimate"].tolist(), abs=0.006
    )

    cli("aggregate pilot.csv --save-model plain.model -o labels.csv", flags)
    cli("certify later.csv --model plain.model --truth truth.csv --error 0.45 --min-answers 2 -o c.json")
    cli("retire later.csv --model plain.model --certificate c.json -o stops.csv")
    assert (pd.read_csv("stops.csv")["status"] == "retired").sum() == cb.Certificate.load("c.json").n_retired > 0
    cli("predict later.csv --model m.model --machines machine.csv -o labels.csv")
    assert pd.read_csv("labels.csv")["task"].max() == N_TASKS - 1
    cli("suggest later.csv --model plain.model -n 9 -o more.csv")
    assert pd.read_csv("more.csv")["n_answers"].sum() == 9

    cli("campaign init c.db --model m.model")
    cli("campaign add c.db later.csv --machines machine.csv")
    cli("campaign totals c.db --gold truth.csv -o totals.csv")
    counted = pd.read_csv("totals.csv", index_col="class")["estimate"]
    assert counted[counted != 0].to_dict() == pytest.approx(project.total(project.truth).to_dict())
    cli("report pilot.csv --truth truth.csv -o r.html", flags)
    assert "truth the fit never saw" in Path("r.html").read_text()
