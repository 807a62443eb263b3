"""Simulated crowds that give grades, numbers, marks, and answers about tiles."""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

GRADES = ["none", "minor", "major", "destroyed", "gone"]  # not in the order of the alphabet


def _pairs(rng, n_tasks, n_workers, each):
    worker = np.argsort(rng.random((n_tasks, n_workers)))[:, :each].ravel()
    return np.repeat(np.arange(n_tasks), each), worker


def grades(n_tasks=400, each=5, seed=0):
    """Answers, the truth, and each worker's leaning in grades."""
    rng = np.random.default_rng(seed)
    truth, leaning, (task, worker) = (
        rng.integers(5, size=n_tasks),
        np.linspace(-0.8, 0.8, 15),
        _pairs(rng, n_tasks, 15, each),
    )
    said = np.clip(np.round(truth[task] + leaning[worker] + rng.normal(0, 0.9, len(task))), 0, 4).astype(int)
    answers = pd.DataFrame({"task": task, "worker": worker, "label": np.take(GRADES, said)})
    return answers, pd.Series(np.take(GRADES, truth)), leaning


def numbers(n_tasks=300, each=5, seed=0, wild=0.03, shared=0.0):
    """Answers, the truth, and each worker's bias and scatter. shared is the size of an error that all make alike."""
    rng = np.random.default_rng(seed)
    truth, (task, worker) = rng.normal(10, 20, n_tasks), _pairs(rng, n_tasks, 12, each)
    workers = pd.DataFrame({"bias": rng.permutation(np.linspace(-4, 4, 12)), "scatter": np.geomspace(1.5, 8, 12)})
    label = truth[task] + rng.normal(*workers.to_numpy()[worker].T) + 300 * (rng.random(len(task)) < wild)
    label += rng.normal(0, shared, n_tasks)[task]
    return pd.DataFrame({"task": task, "worker": worker, "label": label}), pd.Series(truth), workers


def drawings(n_tasks=40, each=6, seed=0, boxes=False, objects=4):
    """Marks with a row for each empty view, the true objects, and each worker's misses, false marks and scatter."""
    rng = np.random.default_rng(seed)
    traits = {
        "miss_rate": np.linspace(0.05, 0.5, 10),
        "false_marks": np.linspace(0, 2, 10),
        "scatter": np.linspace(1, 4, 10),
    }
    workers = pd.DataFrame({name: rng.permutation(values) for name, values in traits.items()})

    def placed(n):
        return np.column_stack([rng.uniform(0, 1000, (n, 2)), rng.uniform(40, 90, (n, 2)), rng.integers(2, size=n)])

    true, rows = [placed(rng.poisson(objects)) for _ in range(n_tasks)], []
    for task, worker in zip(*_pairs(rng, n_tasks, 10, each), strict=True):
        miss, false, scatter = workers.loc[worker]
        seen = true[task][rng.random(len(true[task])) > miss].copy()
        seen[:, :4] += rng.normal(0, scatter, (len(seen), 4))
        seen[:, 4] = (seen[:, 4] + (rng.random(len(seen)) < 0.15)) % 2
        rows += [(task, worker, *mark) for mark in [*seen, *placed(rng.poisson(false))] or [[np.nan] * 5]]
    names = ["x", "y", "width", "height", "label"]
    tables = (
        pd.DataFrame(rows, columns=["task", "worker", *names]),
        pd.DataFrame([(task, *one) for task, own in enumerate(true) for one in own], columns=["task", *names]),
    )
    tables = [table.assign(label=table["label"].map({0: "seal", 1: "pup"})) for table in tables]
    return *(table if boxes else table.drop(columns=["width", "height"]) for table in tables), workers


def swipes(side=30, each=3, smooth=3, streaks=0, seed=0):
    """Answers about tiles with ids of zoom-x-y, and the truth. As in MapSwipe, a worker does a strip at a time.

    smooth is how many tiles damage spreads over, and streaks how far a worker's readiness to say yes drifts on a strip.
    """
    rng = np.random.default_rng(seed)
    field = gaussian_filter(rng.normal(size=(side, side)), smooth)
    truth, skill, rows = field > np.quantile(field, 0.8), rng.uniform(0.3, 1.2, 40), []
    names = np.array([[f"18-{70000 + x}-{110000 + y}" for x in range(side)] for y in range(side)])
    for top in range(0, side, 3):
        for worker in rng.choice(40, each, replace=False):
            strip, mood = truth[top : top + 3], 3.3 * streaks * gaussian_filter(rng.normal(size=side), 3)
            said = np.digitize(skill[worker] * (2 * strip - 1) + rng.normal(size=strip.shape) + mood, [0.2, 0.6])
            label = np.take(["no", "maybe", "yes"], said.ravel())
            rows.append(pd.DataFrame({"task": names[top : top + 3].ravel(), "worker": worker, "label": label}))
    return pd.concat(rows, ignore_index=True), pd.Series(truth.ravel(), names.ravel())
