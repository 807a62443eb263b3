"""The commands of a campaign that runs itself."""

import pandas as pd
import pytest

import crowdbayes as cb
from tests.helpers import table

CLASSES = "--class c0 --class c1 --class c2 --abstain dont_know"


@pytest.fixture(autouse=True)
def files(crowd, here):
    crowd.answers.to_csv("answers.csv", index=False)
    crowd.answers.groupby("task").head(3).to_csv("first.csv", index=False)
    crowd.truth.to_csv("truth.csv")
    pd.DataFrame({"task": [5000, 5001, 5002]}).to_csv("new.csv", index=False)


def test_from_nothing_to_the_end(cli):
    pytest.importorskip("matplotlib")
    cli(f"campaign init c.db {CLASSES} --budget 4 --max-answers 6 --audit 0.05")
    retired = table(cli("campaign add c.db first.csv --price 0.1 --tasks new.csv").stdout)
    events = table(cli("campaign events c.db").stdout)
    assert set(retired["task"]) == set(events.groupby("task").last().query("status == 'retired'").index)
    assert table(cli("campaign events c.db --after 10").stdout)["id"].tolist() == events["id"][10:].tolist()
    assert "Paid for 1,200 answers, 2.98 a task, costing 120.00." in cli("campaign summary c.db").stdout

    held = table(cli("campaign next c.db --worker a -n 2 --among new.csv").stdout)["task"]
    other = table(cli("campaign next c.db --worker b --among new.csv --lease 0").stdout)["task"]
    assert sorted([*held, *other]) == ["5000", "5001", "5002"]

    assert "either --tasks or --all" in cli("campaign close c.db", code=2).stderr
    cli("campaign close c.db --all")
    assert "open" not in set(table(cli("campaign export c.db").stdout)["status"])

    queue = table(cli("campaign experts c.db -n 5").stdout)
    queue[["task"]].assign(truth="c1").to_csv("verdicts.csv", index=False)
    cli("campaign add c.db --gold verdicts.csv")
    assert len(queue) == 5
    assert not set(queue["task"]) & set(table(cli("campaign experts c.db").stdout)["task"])
    assert set(table(cli("campaign export c.db --answers --details").stdout)["price"]) == {0.1}


def test_init_needs_classes_or_a_model(cli, here):
    assert "class" in cli("campaign init c.db", code=2).stderr
    assert not (here / "c.db").exists()


def test_rehearse_gives_the_librarys_result(cli, crowd, here):
    pytest.importorskip("matplotlib")
    done = cli("rehearse answers.csv --truth truth.csv --abstain dont_know --budget 3 --labels l.csv --plot p.png")
    read = cb.read_answers("answers.csv"), cb.read_truth("truth.csv")
    expected, labels = cb.rehearse(*read, budget=3, model=cb.Consensus(abstain="dont_know")), pd.read_csv("l.csv")
    assert table(done.stdout)["accuracy"].to_numpy() == pytest.approx(expected.table["accuracy"].to_numpy())
    assert " ".join(str(expected).split()) in " ".join(done.stderr.split())
    assert list(labels)[:8] == list(table(cli("aggregate answers.csv --abstain dont_know").stdout))
    assert labels["answers_used"].tolist() == expected.labels["answers_used"].tolist()
    assert (here / "p.png").read_bytes().startswith(b"\x89PNG")


def test_suggest_fits_a_model_or_takes_one(cli):
    cli("aggregate first.csv --abstain dont_know --save-model m")
    fitting = cli("suggest first.csv -n 300 --abstain dont_know --tasks new.csv --max-answers 6").stdout
    assert cli("suggest first.csv -n 300 --model m --tasks new.csv --max-answers 6").stdout == fitting
    counts = table(fitting).set_index("task")["n_answers"]
    assert (counts.sum(), set(counts.index[:3]), counts[3:].max()) == (300, {"5000", "5001", "5002"}, 3)
