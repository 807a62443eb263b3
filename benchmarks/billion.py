"""A fit past memory: simulated answers in Parquet files, through the command, with the cost of each part.

python -m benchmarks.billion FOLDER [MILLIONS [METHOD...]]

FOLDER takes about 10 bytes an answer, and Dask's temporary folder up to 30. A task's ten answers lie in ten files, as
they would in order of arrival. Dask's one worker is told that it has LIMIT, and memory is the whole process's peak.
"""

import sys
import time
from collections import defaultdict
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks.crowds import run_process

N_WORKERS, N_CLASSES, PER_TASK, PER_FILE, LIMIT = 500_000, 5, 10, 4_000_000, 6e9


def truth(task):
    return (task.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(40)).astype(np.int64) % N_CLASSES


def write(folder, n):
    rng = np.random.default_rng(0)
    skill, activity = rng.beta(7, 3, N_WORKERS), np.exp(2 * rng.standard_normal(N_WORKERS))
    draws = rng.choice(N_WORKERS, 20_000_000, p=activity / activity.sum()).astype(np.int32)
    folder.mkdir(parents=True)
    for start in range(0, n, PER_FILE):
        task = np.arange(start, min(start + PER_FILE, n)) * 2_654_435_761 % (n // PER_TASK)
        worker = rng.choice(draws, len(task))
        wrong = rng.random(len(task)) > skill[worker]
        label = (truth(task) + wrong * rng.integers(1, N_CLASSES, len(task))) % N_CLASSES
        rows = pd.DataFrame({"task": task, "worker": worker, "label": label.astype(np.int8)})
        rows.to_parquet(folder / f"part-{start // PER_FILE}.parquet", use_dictionary=["label"])


def fit(answers, labels, method):
    from distributed import system

    from crowdbayes.cli import app, sharded
    from crowdbayes.kinds.classes.sharded import posing
    from crowdbayes.kinds.classes.sharded.problem import ShardedProblem

    spent, within = defaultdict(list), []

    def watch(owner, name, title):
        function = getattr(owner, name)

        def timed(*arguments, **more):
            within.append(time.perf_counter())
            result = function(*arguments, **more)
            if (seconds := time.perf_counter() - within.pop()) and not within:
                spent[title].append(seconds)
            return result

        mock.patch.object(owner, name, timed).start()

    watch(sharded, "read_partitions", "reading the labels' spellings")
    watch(posing, "_posed", "reading, shuffling and coding")
    watch(ShardedProblem, "expect", "sweeps")
    for name in ("total", "sample"):
        watch(ShardedProblem, name, "other passes")
    watch(sharded, "_write", "judging and writing")
    start = time.perf_counter()
    with mock.patch.object(system, "MEMORY_LIMIT", int(LIMIT)):
        app(["aggregate", answers, "--method", method, "-o", labels], standalone_mode=False)
    for title, times in spent.items():
        print(f"  {title}: {sum(times):.1f} s" + f" in {len(times)}" * (len(times) > 1))
    print(f"  on the client alone: {time.perf_counter() - start - sum(map(sum, spent.values())):.1f} s")


def main(folder, millions="1000", *methods):
    answers, labels = Path(folder) / f"answers-{millions}", Path(folder) / "labels"
    if not answers.exists():
        write(answers, int(millions) * 1_000_000)
    for method in methods or ("bcc", "consensus"):
        seconds, peak, parts = run_process(sys.executable, "-m", "benchmarks.billion", "--fit", answers, labels, method)
        tables = (pd.read_parquet(file, columns=["task", "label"]) for file in labels.iterdir())
        right, n = np.sum([((truth(own["task"].to_numpy()) == own["label"]).sum(), len(own)) for own in tables], axis=0)
        print(
            f"{method}: {seconds:.0f} s, at most {peak:.2f} GB, {n:,} labels, accuracy {right / n:.4f}\n{parts}",
            flush=True,
        )
        assert n == int(millions) * 1_000_000 // PER_TASK
        assert peak < 8


if __name__ == "__main__":
    fit(*sys.argv[2:]) if sys.argv[1] == "--fit" else main(*sys.argv[1:])
