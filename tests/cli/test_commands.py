import json
import re
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import crowdbayes as cb
from crowdbayes.kinds.classes.methods import METHODS
from tests import shared
from tests.helpers import python, table

FIT = "--abstain dont_know --workers workers.csv --by group"


@pytest.fixture(autouse=True)
def files(crowd, fitted, here):
    crowd.answers.to_csv("answers.csv", index=False)
    crowd.answers.assign(task=crowd.answers["task"] + 1000).to_csv("later.csv", index=False)
    crowd.truth.to_csv("truth.csv")
    crowd.truth[:60].to_csv("gold.csv")
    crowd.workers[["group"]].to_csv("workers.csv")
    fitted.save("integers.model")


def test_aggregate_gives_the_librarys_result_on_standard_output_and_the_rest_beside_it(cli, fitted):
    result = cli(f"aggregate answers.csv {FIT} --truth truth.csv --workers-out records.csv --save-model m")
    found = table(result.stdout)
    assert list(found) == ["task", "label", "confidence", "n_answers", "tie", "p_c0", "p_c1", "p_c2"]
    assert found["label"].tolist() == fitted.labels_.tolist() == cb.load("m").labels_.tolist()
    assert found.filter(like="p_").to_numpy() == pytest.approx(fitted.probas_.to_numpy())
    assert_frame_equal(pd.read_csv("records.csv", index_col=0, dtype={"copy_group": "Int64"}), fitted.workers_)
    for expected in (
        "2,400 rows, 2,400 used",
        "classes: 'c0'",
        "abstentions: 'dont_know'",
        "majority vote",
        "log loss",
    ):
        assert expected in result.stderr


@pytest.mark.parametrize("method", METHODS)
def test_every_method(cli, crowd, method):
    result = cli(
        f"aggregate answers.csv --method {method} --gold gold.csv --truth truth.csv --abstain dont_know -o o.parquet"
    )
    expected = METHODS[method](abstain="dont_know").fit_predict(crowd.answers, true_labels=crowd.truth[:60])
    assert (pd.read_parquet("o.parquet")["label"].tolist(), result.stdout) == (expected.tolist(), "")
    assert "340 tasks that are not gold" in result.stderr


def test_the_main_job_on_real_data(cli):
    found = table(cli("aggregate", shared.path("data", "rte", "answers.csv")).stdout).set_index("task")
    assert (found["label"] == shared.data_set("rte").truth[found.index]).mean() > 0.92


def test_the_meaning_of_labels(cli):
    flags = (
        "--label-class c1=other --label-class c2=other --abstain dont_know --class-prior c0=1 --class-prior other=99"
    )
    found = table(cli(f"aggregate answers.csv {flags}").stdout)
    assert list(found.filter(like="p_")) == ["p_c0", "p_other"]
    assert (found["label"] == "other").mean() > 0.72


def test_own_column_names_serve_the_files_that_have_them(cli, crowd):
    crowd.answers.rename(columns={"task": "bild"}).join(crowd.workers["group"], on="worker").to_csv(
        "own.csv", index=False
    )
    crowd.truth.rename_axis("bild").to_frame("richtig").assign(wann=1).to_csv("own_truth.csv")
    result = cli("aggregate own.csv --column task=bild --abstain dont_know --by group --gold gold.csv")
    assert result.stdout == cli(f"aggregate answers.csv {FIT} --gold gold.csv").stdout
    assert (
        "400 tasks:" in cli("aggregate own.csv --column task=bild --column truth=richtig --truth own_truth.csv").stderr
    )


def test_several_questions(cli, crowd):
    pd.concat([crowd.answers.assign(question="p"), crowd.answers[:900].assign(question="q")]).to_csv(
        "two.csv", index=False
    )
    long = table(cli("aggregate two.csv --save-model m").stdout).set_index(["question", "task"])
    wide = table(cli("aggregate two.csv --shape wide").stdout).set_index("task")
    assert wide["q"].dropna().to_dict() == long["label"]["q"].to_dict()
    assert (
        len(table(cli("retire two.csv --model m").stdout))
        == len(table(cli("predict two.csv --model m").stdout))
        == len(long)
    )
    assert len(table(cli("retire two.csv --model m --question q").stdout)) == len(long.loc["q"])
    assert "'p', 'q'; choose with --question" in cli("study two.csv", code=2).stderr
    assert table(cli("replay two.csv").stdout)["share"].between(0, 1).all()


def test_a_model_fitted_on_integer_ids_serves_the_command(cli, crowd, fitted):
    result = cli(
        "retire answers.csv --model integers.model --threshold c0=0.9 --threshold c1=0.9 --threshold c2=0.99",
        "--max-answers 4",
    )
    expected = cb.retire(fitted, crowd.answers, [0.9, 0.9, 0.99], max_answers=4)
    assert_frame_equal(table(result.stdout).drop(columns="task"), expected.reset_index(drop=True), check_dtype=False)
    assert "has not seen" not in result.stderr


def test_study_and_replay(cli, crowd, fitted):
    result = cli(
        f"study answers.csv --truth truth.csv {FIT} --by none --n-splits 20 --n-orders 2",
        "--target 0.99 --pool-out pool.csv",
    )
    expected = cb.study(*crowd, by=["group", []], abstain="dont_know", n_splits=20, n_orders=2).table
    assert_frame_equal(table(result.stdout), expected)
    assert "No setting is sure to reach 99.0%" in result.stderr
    assert pd.read_csv("pool.csv")["group"].tolist() == ["expert", "novice", "all"]
    result = cli(f"replay answers.csv --truth truth.csv {FIT} --recorded")
    expected = cb.replay(crowd.answers, crowd.truth, model=fitted, workers=crowd.workers, order="recorded")
    assert_frame_equal(table(result.stdout), expected.table)
    assert str(expected) in result.stderr


def test_from_a_certificate_to_a_campaign(cli, crowd):
    crowd.truth.rename(lambda task: task + 1000).to_csv("audit.csv")
    cli("certify later.csv --model integers.model --truth audit.csv --error 0.1 -o c.json")
    assert json.loads(Path("c.json").read_text())["n_audit"] == 400
    expected = table(cli("retire later.csv --model integers.model --certificate c.json").stdout)
    cli("campaign init c.db --model integers.model --certificate c.json")
    Path("new.csv").write_text("task\nfresh\n")
    Path("bad.csv").write_text("task,label\nunknown,c0\n")
    cli("campaign add c.db later.csv --gold bad.csv", code=2)
    assert "0 answers stored" in cli("campaign status c.db").stdout
    assert (
        len(table(cli("campaign add c.db later.csv --workers workers.csv").stdout))
        == (expected["status"] == "retired").sum()
    )
    assert "added 0 answers (0 late); 2,400 were known" in cli("campaign add c.db later.csv").stderr
    assert_frame_equal(table(cli("campaign export c.db").stdout)[list(expected)], expected)
    assert len(table(cli("campaign export c.db --answers").stdout)) == 2400
    cli("campaign add c.db --tasks new.csv --gold audit.csv")
    assert table(cli("campaign next c.db --worker 3").stdout)["task"].tolist() == ["fresh"]
    assert "400 verdicts" in cli("campaign status c.db").stdout
    assert "voids the certificate" in cli("campaign refit c.db --save-model new.model").stderr
    assert cb.load("new.model").labels_.tolist() == crowd.truth.tolist()


def test_the_demo_shows_a_gain_on_files_that_it_leaves(cli):
    ours, votes, _ = map(float, re.findall(r"\d+\.\d", cli("demo -o out").stdout))
    assert ours > votes + 2
    labels = cli("aggregate out/answers.csv --abstain dont_know --workers out/workers.csv --by group").stdout
    assert labels == Path("out/labels.csv").read_text()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("aggregate none.csv", "none.csv: no such file"),
        ("aggregate truth.csv", "no column for the worker"),
        ("aggregate answers.csv -o nowhere/o.csv", "folder nowhere does not exist"),
        ("aggregate answers.csv -o answers.csv", "answers.csv is also an input"),
        ("aggregate answers.csv -o labels.XLS", "files are only read; use .xlsx"),
        ("aggregate answers.csv -o o.csv --save-model o.csv", "o.csv is named for two results"),
        ("aggregate answers.csv --method best", "--method must be one of"),
        ("aggregate answers.csv --method bcc --by group", "takes no --by"),
        ("aggregate answers.csv --by group", "go with --workers"),
        ("aggregate answers.csv --method demographic", "--gold"),
        ("aggregate answers.csv --relabel yes", "joined by ="),
        ("retire answers.csv --model answers.csv", "not a crowdbayes model file"),
        ("retire answers.csv --model integers.model --threshold 1", r"in \[0.5, 1\)"),
        ("retire answers.csv --model integers.model --threshold 95%", "a number such as 0.95"),
        ("study answers.csv", "pass --truth"),
        ("certify answers.csv --model integers.model", "was fitted on 400 audit tasks"),
        ("predict --model integers.model --features truth.csv", "has no network"),
        ("convert answers.csv --marks", "no drawn marks"),
        ("campaign status answers.csv", "not a crowdbayes campaign"),
    ],
)
def test_bad_input_is_one_line_and_exit_two(cli, here, command, message):
    before = {file: file.read_bytes() for file in here.iterdir()}
    result = cli(command, code=2)
    assert re.match(f"error: .*{message}", result.stderr.splitlines()[-1])
    assert (result.stdout, {file: file.read_bytes() for file in here.iterdir()}) == ("", before)


IMPORTS = """
import sys
from crowdbayes.cli import main
try:
    main()
except SystemExit as end:
    heavy = ("numpy", "pandas", "scipy", "numba", "torch", "matplotlib")
    print("\\n", end.code, *[name for name in heavy if name in sys.modules])
"""


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("--help", "0"),
        ("campaign add --help", "0"),
        ("aggregate answers.csv", "0 numpy pandas"),
        ("retire answers.csv --model integers.model", "0 numpy pandas"),
    ],
)
def test_a_command_imports_only_what_it_needs(here, command, expected):
    assert python(IMPORTS, *command.split(), cwd=here).splitlines()[-1].strip() == expected


@pytest.mark.parametrize(
    ("module", "command", "extra"),
    [
        ("torch", "train answers.csv --features truth.csv", "neural"),
        ("matplotlib", "report answers.csv", "plot"),
        ("rasterio", "heatmap answers.csv --cell-size 1 -o out", "maps"),
    ],
)
def test_a_missing_extra_says_how_to_install_it(here, module, command, extra):
    code = f"import sys; sys.modules[{module!r}] = None; sys.stderr = sys.stdout\n{IMPORTS}"
    assert re.match(rf'error: .*pip install "\.\[{extra}\]".*\n\n 2', python(code, *command.split(), cwd=here))
