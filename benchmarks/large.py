"""One large job in a process of its own, so that its memory can be measured. It prints its seconds and accuracy.

python -m benchmarks.large fit MODEL TASKS WORKERS CLASSES ANSWERS_A_TASK SPREAD_OF_ACTIVITY
python -m benchmarks.large map FOLDER
python -m benchmarks.large campaign FOLDER learning|fitted start|add|refit
"""

import sys
import time

import numpy as np

import crowdbayes as cb


def fit(model, *sizes):
    """The answers are simulated in pieces, as 32-bit arrays in random order, and they count toward the memory."""
    n_tasks, n_workers, n_classes, per_task, spread = map(int, sizes)
    rng, n = np.random.default_rng(0), n_tasks * per_task
    truth, skill = rng.integers(n_classes, size=n_tasks, dtype=np.int32), rng.beta(7, 3, n_workers)
    activity = np.exp(spread * rng.standard_normal(n_workers))
    task, worker, label = np.arange(n, dtype=np.int32), np.empty(n, np.int32), np.empty(n, np.int32)
    rng.shuffle(task)
    for start in range(0, n, 1_000_000):
        part = slice(start, start + 1_000_000)
        size = len(task[part])
        worker[part] = rng.choice(n_workers, size, p=activity / activity.sum()) if spread else task[part] % n_workers
        task[part] //= per_task
        right = rng.random(size) < skill[worker[part]]
        label[part] = (truth[task[part]] + ~right * rng.integers(1, n_classes, size)) % n_classes
    start = time.perf_counter()
    fitted = getattr(cb, model)().fit(cb.Answers.from_arrays(task, worker, label))
    print(time.perf_counter() - start, fitted.n_iter_, (fitted.labels_ == truth).mean())


def draw(folder):
    from crowdbayes import maps

    start = time.perf_counter()
    result = maps.heatmap(maps.read_marks(f"{folder}/marks.csv"), maps.read_tiles(f"{folder}/tiles.csv"), cell_size=30)
    result.save(folder)
    print(time.perf_counter() - start, result.counts["marks"])


def campaign(folder, kind, step):
    """Adding counts the reading of the folder's answers.csv."""
    start, path, model = time.perf_counter(), f"{folder}/c.db", cb.Consensus(classes=["c0", "c1", "c2"])
    if step == "start":
        cb.Campaign.create(path, model.fit(cb.simulate(5000, 5000, 3).answers) if kind == "fitted" else model).close()
    else:
        with cb.Campaign(path) as project:
            if step == "add":
                project.add(cb.read_answers(f"{folder}/answers.csv"))
            else:
                project.add_verdicts({0: "c0"})  # so that there is something to learn
                project.refit()
    print(time.perf_counter() - start)


if __name__ == "__main__":
    {"fit": fit, "map": draw, "campaign": campaign}[sys.argv[1]](*sys.argv[2:])
