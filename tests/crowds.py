"""Simulated twins of the real sets, so that each claim about those is also tested where they are absent."""

from functools import cache

import numpy as np
import pandas as pd

import crowdbayes as cb
from tests import shared

TWINS = {
    "spam": {"n_tasks": 800, "n_workers": 150, "answers_per_task": 10, "spammers": 0.3, "activity": 1.2},
    "hard": {"n_tasks": 1000, "n_workers": 60, "answers_per_task": 15, "skill": 0.85, "difficulty": 1.5},
    "rare": {"n_tasks": 3000, "n_workers": 150, "answers_per_task": 3, "skill": 0.85, "class_prior": [7, 1]},
    "five": {"n_tasks": 1500, "n_workers": 150, "n_classes": 5, "skill": 0.6, "skill_spread": 1.2, "difficulty": 0.7},
    "ten": {"n_tasks": 700, "n_workers": 40, "n_classes": 10, "answers_per_task": 4, "difficulty": 1.0},
    "shy": {"n_tasks": 600, "n_workers": 90, "answers_per_task": 8, "abstention": 0.3, "difficulty": 1.0},
}


@cache
def data_set(name):
    """A simulated set, or else a real one."""
    if name not in TWINS:
        return shared.data_set(name)
    answers, truth, workers = cb.simulate(**TWINS[name], seed=len(name))
    return shared.DataSet(answers, truth, workers, ["dont_know"] * ("abstention" in TWINS[name]))


def joined(answers, name, labels, n_accounts, share=1.0, seed=0):
    """The answers, with those of further accounts. labels(rng, tasks) gives one account's, and each sees some tasks."""
    rng, tasks, parts = np.random.default_rng(seed), answers["task"].unique(), [answers.astype({"worker": str})]
    for number in range(n_accounts):
        own = tasks[rng.random(len(tasks)) < share]
        parts.append(pd.DataFrame({"task": own, "worker": f"{name} {number}", "label": labels(rng, own)}))
    return pd.concat(parts, ignore_index=True)


def garbled(labels, chance, rng):
    """A Series of labels, each of which is another with this chance."""
    codes, classes = pd.factorize(labels, sort=True)
    shift = rng.integers(1, len(classes), len(codes)) * (rng.random(len(codes)) < chance)
    return pd.Series(classes[(codes + shift) % len(classes)], labels.index)


def thinned(answers, most, seed=0):
    """At most so many answers a task, or so many on average."""
    shuffled = answers.sample(frac=1, random_state=seed)
    extra = np.random.default_rng(seed).random(len(shuffled))[pd.factorize(shuffled["task"])[0]] < most % 1
    return shuffled[shuffled.groupby("task").cumcount() < int(most) + extra]


def stopped(answers, lead=2, seed=0):
    """Each task's answers until one label has a lead."""
    shuffled = answers.sample(frac=1, random_state=seed)
    votes = pd.get_dummies(shuffled["label"], dtype=int)
    before = np.sort((votes.groupby(shuffled["task"]).cumsum() - votes).to_numpy(), axis=1)
    over = pd.Series(before[:, -1] - before[:, -2] >= lead, shuffled.index)
    return shuffled[~over.groupby(shuffled["task"]).cummax()]


def drifting(skill, n_workers=30, n_tasks=3000, seed=0):
    """Two classes and five timed answers a task. skill(worker, share of the project that is over, the worker's number
    of answers so far) is the chance of a right answer, or negative for always giving the label 0."""
    rng, task = np.random.default_rng(seed), np.arange(n_tasks).repeat(5)
    truth, worker = rng.integers(2, size=n_tasks), rng.random((n_tasks, n_workers)).argsort()[:, :5].ravel()
    answers = pd.DataFrame({"task": task, "worker": worker, "time": task + rng.random(len(task))})
    chance = skill(worker, task / n_tasks, answers.groupby("worker").cumcount().to_numpy())
    answers["label"] = np.where(chance < 0, 0, truth[task] ^ (rng.random(len(task)) > chance))
    return answers.sample(frac=1, random_state=seed), pd.Series(truth)
