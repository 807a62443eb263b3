"""Kills a connected service under load, starts it again, and looks for what was lost."""

import itertools
import sqlite3
import threading
import time
from collections import Counter
from contextlib import closing

import numpy as np
import psutil

from tests.platforms.standin import listening
from tests.platforms.zooniverse import CREDENTIALS, Panoptes, question
from tests.service.running import command, eventually, load


def simulated(tasks, seed=0):
    """Single answers without end, four in five of them right."""
    rng = np.random.default_rng(seed)
    for number in itertools.count():
        task, worker, luck = int(tasks[rng.integers(len(tasks))]), int(rng.integers(5000)), rng.random()
        label = task % 3 if luck < 0.7 else int(rng.integers(3))
        yield [{"task": task, "worker": worker, "label": f"c{label}", "answer_id": f"{seed}-{number}"}]


def crash(path, tasks, n_answers, n_kills):
    """Returns how many answers were acknowledged, and how many tasks were retired on the platform."""
    panoptes, acknowledged = Panoptes({"1.1": {"T0": question("c0", "c1", "c2")}}), []
    with listening(panoptes) as url, closing(sqlite3.connect(path, timeout=120)) as db:
        words = "connect", "zooniverse", path, "--workflow", 7, "--endpoint", url
        for life in range(n_kills):
            with command(*words, **CREDENTIALS) as service:
                helpers, sent = psutil.Process(service.pid).children(recursive=True), itertools.count()
                panoptes.faults = [0.5, 500] * 2  # so that some retirements are on their way

                def stop(service=service, sent=sent):
                    if next(sent) == n_answers:
                        threading.Timer(0.003, service.kill).start()

                acknowledged += [
                    body[0] for *_, body in load(service.url, "/api/answers", simulated(tasks, life), stop)
                ]
            eventually(lambda helpers=helpers: not any(map(is_running, helpers)))
        kept = Counter(db.execute("SELECT answer_id, task, label FROM answers WHERE answer_id NOTNULL"))
        assert {kept[one["answer_id"], str(one["task"]), one["label"]] for one in acknowledged} == {1}
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]

        def closed():
            time.sleep(0.2)
            return {int(task) for (task,) in db.execute("SELECT task FROM tasks WHERE status != 0")}

        with command(*words, **CREDENTIALS) as service:
            assert service.client.post("/api/answers", json=acknowledged).json()["added"] == 0
            eventually(lambda: panoptes.retired == closed(), 600)
            assert (
                service.client.get("/api/summary").json()["n_answers"]
                == db.execute("SELECT count(*) FROM answers").fetchone()[0]
            )
    return len(acknowledged), len(panoptes.retired)


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
