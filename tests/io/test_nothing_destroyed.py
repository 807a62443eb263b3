"""No result replaces a campaign, an input or a file that the user did not name, or shows itself to more people."""

import os
import stat
from pathlib import Path

import pandas as pd
import pytest

import crowdbayes as cb
from crowdbayes.io.folders import writing_into
from crowdbayes.io.writers import write_table
from tests.helpers import frame
from tests.io.reading import CASES, written

ANSWERS = frame("1ax 1bx 1cy 2ay 2by 2cy 3ax 3bx 3cx")
# Each way to write a file, and an ending that it takes.
WRITERS = {
    "aggregate a.csv -o": ".csv",
    "aggregate a.csv --save-model": ".model",
    "aggregate a.csv --workers-out": ".csv",
    "convert a.csv -o": ".parquet",
    "totals a.csv --plot": ".png",
    "report a.csv -o": ".html",
    "campaign export other.db -o": ".xlsx",
}


@pytest.fixture
def answers(cli):
    written(ANSWERS.to_csv(index=False), "a.csv")
    cli("campaign init other.db --class x --class y")


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.mark.parametrize("command", WRITERS)
def test_a_campaign_is_never_replaced_whatever_its_name(cli, answers, command):
    with cb.Campaign.create(name := "c" + WRITERS[command], cb.Consensus(classes=["x", "y"])) as campaign:
        campaign.add(ANSWERS)
    assert "belongs to a campaign" in cli(command, name, code=2).stderr
    with cb.Campaign(name) as campaign:
        assert len(campaign.answers()) == 9


def test_nor_from_python_nor_the_log_of_an_open_one(here, plain):
    with cb.Campaign.create("c.db", plain, 0.9) as campaign:
        campaign.add_tasks(["t"])
        for name in ("c.db", "c.db-wal", "c.db-shm"):
            with pytest.raises(cb.InputError, match="belongs to a campaign"):
                plain.save(name)
        assert list(campaign.status().index) == ["t"]


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_never_replaced_under_another_name(cli, answers, link):
    link("a.csv", "b.csv")
    assert "also an input" in cli("aggregate a.csv -o b.csv", code=2).stderr
    assert Path("a.csv").read_text() == ANSWERS.to_csv(index=False)


def test_nor_is_a_file_that_a_program_has_read(here):
    model = cb.Consensus().fit(cb.read_answers(written(ANSWERS.to_csv(index=False), "answers")))
    with pytest.raises(cb.InputError, match="also an input"):
        model.save("answers")


def test_a_saved_model_can_be_loaded_and_saved_again(here, plain):
    plain.save("m")
    cb.load("m").save("m")
    assert cb.load("m").labels_.equals(plain.labels_)


@pytest.mark.parametrize("command", WRITERS)
def test_a_rewritten_file_keeps_its_permissions(cli, answers, command):
    (old := Path("old" + WRITERS[command])).write_text("old")
    old.chmod(0o640)
    cli(command, old)
    assert (mode(old), old.read_bytes() != b"old") == (0o640, True)


def test_a_campaign_is_private_and_a_new_result_is_as_the_umask_says(here):
    before = os.umask(0o022)
    try:
        with cb.Campaign.create("c.db", cb.Consensus(classes=["x", "y"])) as campaign:
            campaign.add(ANSWERS)
            assert {file.name: mode(file) for file in here.iterdir()}.items() >= {
                (name, 0o600) for name in ("c.db", "c.db-wal", "c.db-shm")
            }
        write_table(ANSWERS, "new.csv")
    finally:
        os.umask(before)
    assert mode("new.csv") == 0o644


@pytest.mark.parametrize(
    "command",
    [
        *("aggregate a.csv -o x.html", "aggregate a.csv -o x.png", "aggregate a.csv -o x.xls", "convert a.csv -o x.db"),
        *("aggregate a.csv --save-model x.csv", "report a.csv -o x.csv", "totals a.csv --plot x.csv"),
        *("aggregate a.csv -o x.parquet.gz", "aggregate a.csv -o x.pdf"),
    ],
)
def test_a_name_that_promises_something_else_is_refused(cli, answers, command):
    assert "cannot write" in cli(command, code=2).stderr
    assert not list(Path().glob("x.*"))


@pytest.mark.parametrize("name", ["answers.csv", "truth.csv"])
def test_the_demo_leaves_the_users_own_files(cli, name):
    written("mine", f"d/{name}")
    assert f"already holds '{name}'" in cli("demo -o d", code=2).stderr
    assert {file.name: file.read_text() for file in Path("d").iterdir()} == {name: "mine"}


def test_a_map_replaces_only_its_own_earlier_files(cli):
    draw = "heatmap", CASES / "ls-polygon/export.json", "--tiles", CASES / "ls-polygon/tiles.csv"
    for size in (50, 25):
        cli(*draw, f"--cell-size {size} --method majority -o map")
    Path("map/heatmap.geojson").write_text("edited by hand")
    assert "already holds 'heatmap.geojson'" in cli(*draw, "--cell-size 50 -o map", code=2).stderr
    assert Path("map/heatmap.geojson").read_text() == "edited by hand"


def test_a_run_that_fails_half_way_can_be_run_again(here):
    with pytest.raises(ZeroDivisionError), writing_into("d", ["a", "b"]):
        Path("d/a").write_text("half")
        _ = 1 / 0
    with writing_into("d", ["a", "b"]):
        Path("d/a").write_text("whole")
    assert Path("d/a").read_text() == "whole"


def test_a_folder_of_parquet_files_that_we_did_not_write_stays(cli):
    for folder in ("in", "out"):
        Path(folder).mkdir()
        ANSWERS.to_parquet(f"{folder}/part.0.parquet")
    cli("aggregate in -o out", code=2)
    assert pd.read_parquet("out").equals(ANSWERS)


@pytest.mark.parametrize("token", ["a", "password", "a" * 40, "abcdefghijklmnopqrstuvwx", "1234" * 8])
def test_a_guessable_token_is_refused_and_not_shown(cli, answers, monkeypatch, token):
    monkeypatch.setenv("CROWDBAYES_TOKEN", token)
    said = cli("serve other.db --port 0", code=2).stderr
    assert "CROWDBAYES_TOKEN is easy to guess" in said
    assert token == "a" or token not in said
