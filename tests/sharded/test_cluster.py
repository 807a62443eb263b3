"""Clusters: the one that a fit starts, one of processes, and the command on both."""

import os
import signal
from itertools import count

import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from pandas.testing import assert_frame_equal

import crowdbayes as cb
from crowdbayes.kinds.classes.sharded import cluster
from crowdbayes.kinds.classes.sharded.problem import ShardedProblem
from tests.helpers import table


@pytest.fixture
def folder(crowd, here):
    """As another tool might write them: other names, and labels spelled in several ways."""
    answers = crowd.answers.rename(columns={"task": "Subject ID", "worker": "user"}).astype(str)
    answers.loc[::7, "label"] = " " + answers["label"].str.upper()
    answers.loc[::11, "Subject ID"] += " "
    answers.loc[5, "label"] = None
    answers.to_parquet("whole.parquet")
    (here / "answers").mkdir()
    for number, rows in enumerate(np.array_split(answers.index, 3)):
        answers.loc[rows].to_parquet(f"answers/part-{number}.parquet")
    (here / "answers" / "_SUCCESS").touch()
    return here / "answers"


def test_with_no_client_a_fit_starts_one_on_loopback_and_closes_it(crowd, monkeypatch):
    def listening():
        return {own.laddr for own in psutil.Process().net_connections() if own.status == "LISTEN"}

    before, during, start = listening(), set(), ShardedProblem.start
    monkeypatch.setattr(ShardedProblem, "start", lambda self: during.update(listening()) or start(self))
    model = cb.BCC(abstain="dont_know").fit(dd.from_pandas(crowd.answers, npartitions=3))
    assert {address.ip for address in during - before} == {"127.0.0.1"}
    assert cluster.current_client() is None
    assert model.to_dask().compute()["label"].to_dict() == model.labels_.to_dict()


def test_the_command_gives_for_a_folder_what_it_gives_for_one_file(cli, folder, crowd):
    crowd.truth[:5].to_csv("gold.csv")
    flags = "--abstain dont_know --gold gold.csv --relabel c2=other"
    wanted = cli("aggregate whole.parquet", flags)
    found = cli("aggregate answers", flags, "--save-model model.cb --workers-out workers.csv")
    assert_frame_equal(table(found.stdout), table(wanted.stdout), atol=1e-8)
    assert "set aside 1: no label" in found.stderr
    assert wanted.stderr.splitlines()[-1] in found.stderr
    assert len(cb.load("model.cb").labels_) == 400
    assert len(pd.read_csv("workers.csv")) == 40
    for _ in range(2):  # the second replaces the first
        assert "wrote 400 rows" in cli("aggregate answers", flags, "-o labels").stderr
    assert len(list((folder.parent / "labels").iterdir())) == 3
    assert_frame_equal(pd.read_parquet("labels"), table(wanted.stdout), atol=1e-8, check_dtype=False)


def test_files_that_differ_in_their_types_and_endings_are_all_read(cli, crowd, here):
    answers = crowd.answers.assign(question=np.where(crowd.answers.index % 5, "Pet", "Size"))
    answers.to_parquet("whole.parquet")
    (here / "answers" / "_temporary").mkdir(parents=True)
    answers[:800].astype({"task": float, "worker": float}).to_parquet("answers/1.PARQUET")
    answers[800:1600].astype(str).to_parquet("answers/2.pq")
    answers[1600:].to_parquet("answers/10.parquet")
    answers[:0].to_parquet("answers/11.parquet")
    answers.assign(label="c0").to_parquet("answers/_temporary/0.parquet")
    flags = "--abstain dont_know --method majority --question pet"
    found, wanted = (cli("aggregate", name, flags) for name in ("answers", "whole.parquet"))
    assert found.stdout == wanted.stdout
    assert "2,400 rows, 1,920 used" in found.stderr
    assert "named twice" in cli("aggregate answers answers/2.pq", code=2).stderr


def test_the_command_names_what_it_cannot_do(cli, folder, monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE", 0.5)
    (folder.parent / "notes").mkdir()
    (folder.parent / "notes" / "mine.txt").write_text("keep")
    for flags, message in {
        "answers -o notes": "holds other files ('mine.txt')",
        "answers -o answers": "also an input",
        "answers --wide": "takes no --wide",
        "answers --keep site": "takes no --keep",
        "answers --column label=verdict": "no column 'verdict'",
        "answers --scheduler nonsense://127.0.0.1": "no Dask scheduler answers",
    }.items():
        assert message in cli("aggregate", flags, code=2).stderr
    assert "only aggregate" in cli("report answers -o report.html", code=2).stderr
    (folder / "part-1.parquet").write_bytes((folder / "part-1.parquet").read_bytes()[:500])
    assert "must all be whole" in cli("aggregate answers -o labels", code=2).stderr
    assert not [path for path in folder.parent.iterdir() if "labels" in path.name]


def test_the_command_keeps_to_its_own_cluster_while_another_is_open(cli, folder):
    with cluster.local_client(1) as other:
        assert len(table(cli("aggregate answers --method majority").stdout)) == 400
        assert not other.cluster.scheduler.n_tasks
        assert cluster.current_client() is other


def test_a_killed_worker_changes_no_result(machines, cli, folder, monkeypatch):
    command = "aggregate answers --abstain dont_know --scheduler", machines.scheduler.address
    wanted, calls, expect, killed = cli(*command).stdout, count(), ShardedProblem.expect, []

    def disturbed(self, *arguments):
        if next(calls) == 3:
            [holder, *_] = machines.who_has(self.shards.futures[:1])[self.shards.futures[0].key]
            killed.append(machines.run(os.getpid, workers=[holder])[holder])
            os.kill(killed[0], getattr(signal, "SIGKILL", signal.SIGTERM))
        return expect(self, *arguments)

    monkeypatch.setattr(ShardedProblem, "expect", disturbed)
    assert cli(*command).stdout == wanted
    assert killed and not psutil.pid_exists(killed[0])
