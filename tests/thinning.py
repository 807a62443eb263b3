"""Harder versions of a real crowd: with fewer answers, with tasks that reach workers by class, and with a machine."""

import numpy as np
import pandas as pd


def thinned(answers, length, truth=None, seed=0):
    """At most so many answers a task, at random.

    With truth, the tasks are sorted by it, and each worker keeps the answers nearest to a place of their own in that
    order. So a worker meets mostly one class, as where batches are sorted or workers are specialists.
    """
    rng, answers = np.random.default_rng([seed, 32]), answers.drop_duplicates(["task", "worker"])
    key = rng.random(len(answers))
    if truth is not None:
        tasks = pd.Series(answers["task"].unique()).sample(frac=1, random_state=seed)
        first = answers.sample(frac=1, random_state=seed).drop_duplicates("task").set_index("task")["label"]
        classes = tasks.map(truth).fillna(tasks.map(first))
        place = pd.Series(np.arange(len(tasks)) / len(tasks), tasks[classes.sort_values(kind="stable").index])
        worker, ids = pd.factorize(answers["worker"])
        gap = np.abs(place[answers["task"]].to_numpy() - rng.random(len(ids))[worker])
        key = np.minimum(gap, 1 - gap) + 0.05 * key
    kept = answers.iloc[np.argsort(key, kind="stable")].groupby("task", observed=True).head(length)
    return kept.sort_index() if truth is None else kept.iloc[np.argsort(place[kept["task"]].to_numpy(), kind="stable")]


def weak_machine(truth, classes, seed=0):
    """A simulated classifier that is a third of the way from guessing to perfect, and has one favourite mistake."""
    rng, classes = np.random.default_rng([seed, 33]), np.array(classes, object)
    wrong = rng.choice(classes, len(truth), p=rng.dirichlet(np.full(len(classes), 2.0)))
    label = np.where(rng.random(len(truth)) < 1 / 3, truth.to_numpy(object), wrong)
    return pd.DataFrame({"task": truth.index, "worker": "machine", "label": label})


def runs(n=1600, burst=8, run=20, right=0.97, again=0.07, length=1, seed=0):
    """A simulated camera trap. The frames of a burst show one species, and a volunteer gets a run of frames.

    Each frame has `length` answers, and the share `again` has one more from anybody. Returns answers and truth.
    """
    rng = np.random.default_rng([seed, 34])
    names = np.array(["blank", "wildebeest", "zebra", "gazelle", "giraffe", "lion"], object)
    truth = np.repeat(rng.choice(len(names), -(-n // burst), p=[0.57, 0.15, 0.11, 0.08, 0.07, 0.02]), burst)[:n]
    n_runs, twice = -(-n // run), np.flatnonzero(rng.random(n) < again)
    task = np.r_[np.tile(np.arange(n), length), twice]
    worker = np.concatenate([np.arange(n) // run + turn * n_runs for turn in range(length)])
    worker = np.r_[worker, (twice // run + rng.integers(1, n_runs, len(twice))) % n_runs]
    label = (truth[task] + (rng.random(len(task)) > right) * rng.integers(1, len(names), len(task))) % len(names)
    answers = pd.DataFrame({"task": task, "worker": worker, "label": names[label]})
    return answers, pd.Series(names[truth]).rename_axis("task")
