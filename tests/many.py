"""A simulated crowd that names one of very many classes."""

import numpy as np
import pandas as pd


def crowd(n_tasks=1500, n_workers=500, n_classes=100, per_task=3, seed=0, spread=1.0, guessers=0.1):
    """Common and rare classes, each with a look-alike; hard tasks; and workers of whom the trained are better.

    Returns the answers, the truth, and the workers with their real accuracy.
    """
    rng, frequency = np.random.default_rng(seed), 1 / np.arange(3, n_classes + 3)
    truth, ease = rng.choice(n_classes, n_tasks, p=frequency / frequency.sum()), rng.normal(0, 0.7, n_tasks)
    trained, guesses = rng.random(n_workers) < 0.4, rng.random(n_workers) < guessers
    skill = np.where(guesses, -30, rng.normal(0.4 + 1.2 * trained, 0.9))
    activity = spread * rng.standard_normal(n_workers)
    worker = np.argsort(-activity - rng.gumbel(size=(n_tasks, n_workers)))[:, :per_task].ravel()
    task = np.repeat(np.arange(n_tasks), per_task)
    right, alike = rng.logistic(size=len(task)) < skill[worker] + ease[task], rng.random(len(task)) < 0.4
    wrong = np.where(alike & ~guesses[worker], truth[task] ^ 1, rng.integers(n_classes, size=len(task))) % n_classes
    answers = pd.DataFrame({"task": task, "worker": worker, "label": np.where(right, truth[task], wrong)})
    workers = pd.DataFrame({"trained": trained, "guesses": guesses, "accuracy": 1 / (1 + np.exp(-skill))})
    return answers, pd.Series(truth), workers.rename_axis("worker")
