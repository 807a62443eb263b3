"""The service with a million tasks and 16 clients, beside its own empty route."""

import itertools
import os
import shutil
import time

import numpy as np
import pytest

import crowdbayes as cb
from tests.service.crash import crash, simulated
from tests.service.running import command, eventually, load

TASKS, SECONDS = np.arange(1_000_000), 5


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """It learns as it goes, and 100,000 of its tasks have three answers each."""
    path = tmp_path_factory.mktemp("service") / "c.db"
    with cb.Campaign.create(path, cb.Consensus(classes=["c0", "c1", "c2"]), max_answers=10) as campaign:
        campaign.add_tasks(TASKS)
        campaign.add(cb.simulate(100_000, 5000, 3, answers_per_task=3).answers)
    return path


@pytest.fixture
def path(prepared, tmp_path):
    copy = shutil.copy(prepared, tmp_path)
    os.sync()
    return copy


def test_single_answers(path, note):
    """The two routes take turns, so that both meet the same machine."""
    answers, runs = simulated(TASKS), {}
    with command("serve", path) as service:

        def overview():
            return service.client.get("/dashboard/overview").json()

        def run(name, route, bodies):
            end = time.monotonic() + SECONDS
            runs.setdefault(name, []).append(
                [seconds for _, seconds, _ in load(service.url, route, bodies, lambda: time.monotonic() > end)]
            )

        eventually(lambda: overview()["counted"])
        for _ in range(4):
            run("the empty route", "/health", itertools.repeat(None))
            run("single answers", "/api/answers", answers)
        service.client.post("/api/refit")
        eventually(lambda: overview()["learning"])
        while overview()["learning"]:
            run("single answers, during a refit", "/api/answers", answers)
            if len(runs["single answers, during a refit"]) == 24:
                break
        assert overview()["troubles"] == {}
    rates = {name: sum(map(len, own)) / len(own) / SECONDS for name, own in runs.items()}
    for name, own in runs.items():
        median, high, most = np.percentile(np.concatenate(own), [50, 99, 100]) * 1000
        note(
            f"{name}: {rates[name]:,.0f} a second ({rates[name] / rates['the empty route']:.2f} of the empty route) "
            f"for {len(own) * SECONDS} s; median {median:.0f} ms, p99 {high:.0f} ms, longest {most:.0f} ms"
        )


def test_kills(path, note):
    n_answers, n_retired = crash(path, TASKS[::100], 10_000, 3)
    note(f"after three kills: {n_answers:,} acknowledged answers, each there once; {n_retired:,} retirements, all sent")
