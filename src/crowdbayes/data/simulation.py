"""Simulated crowds with known truth."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdbayes._errors import InputError, real, whole
from crowdbayes.data import priors
from crowdbayes.kernels.arrays import Reals

ABSTENTION = "dont_know"
STREAM = 2  # so that a split which the user draws from the same seed does not follow the classes


class Crowd(NamedTuple):
    """A simulated crowd: its answers, the true classes, and each worker's group, skill and whether they spam."""

    answers: pd.DataFrame
    truth: "pd.Series[Any]"
    workers: pd.DataFrame


def simulate(
    n_tasks: int = 1000,
    n_workers: int = 100,
    n_classes: int = 2,
    *,
    answers_per_task: int = 5,
    skill: float | Mapping[str, float] = 0.75,
    skill_spread: float = 0.7,
    spammers: float = 0.0,
    abstention: float = 0.0,
    class_prior: Sequence[float] | None = None,
    difficulty: float = 0.0,
    activity: float = 0.0,
    seed: int = 0,
) -> Crowd:
    """Simulates a crowd. Tasks and workers are numbered from 0, and the classes are "c0", "c1" and so on.

    Args:
        skill: The median worker's accuracy, or one for each named group. Groups are equally likely.
        skill_spread: The standard deviation between workers of a group, in log-odds.
        spammers: The share of workers who ignore the task and answer from their own random mix of labels.
        abstention: The chance that an answer is "dont_know".
        class_prior: The classes' relative sizes; equal by default.
        difficulty: The standard deviation between tasks, in log-odds. Above 0, half of a task's errors also go to
            one decoy class, so that workers err together. At 0 all errors are independent.
        activity: The spread of the workers' log-normal activity: 0 is even, and 2 is a heavy tail.
    """
    whole("n_tasks", n_tasks, 1)
    whole("n_classes", n_classes, 2)
    if whole("answers_per_task", answers_per_task, 1) > whole("n_workers", n_workers, 1):
        raise InputError(f"answers_per_task ({answers_per_task}) cannot exceed n_workers ({n_workers})")
    for name, value in (("skill_spread", skill_spread), ("difficulty", difficulty), ("activity", activity)):
        real(name, value, 0, 10)
    groups = dict(skill) if isinstance(skill, Mapping) else {"all": skill}
    medians = np.array([real("skill", value, 0, 1, "()") for value in groups.values() or [None]])
    names = pd.Index([f"c{j:0{len(str(n_classes - 1))}}" for j in range(n_classes)] + [ABSTENTION])
    rng = np.random.default_rng([whole("seed", seed, 0), STREAM])

    truth = rng.choice(n_classes, n_tasks, p=priors.class_prior(class_prior, names[:-1]))
    group = rng.integers(len(groups), size=n_workers)
    ability = np.log(medians / (1 - medians))[group] + skill_spread * rng.standard_normal(n_workers)
    spams = rng.permutation(n_workers) < round(real("spammers", spammers, 0, 1) * n_workers)
    worker = _assign(rng, n_tasks, answers_per_task, np.exp(activity * rng.standard_normal(n_workers)))

    hardness = difficulty * rng.standard_normal((n_tasks, 1))
    shift = rng.integers(1, n_classes, worker.shape)
    if difficulty:
        shift = np.where(rng.random(worker.shape) < 0.5, rng.integers(1, n_classes, (n_tasks, 1)), shift)
    shift[rng.logistic(size=worker.shape) < ability[worker] - hardness] = 0
    label = (truth[:, None] + shift) % n_classes
    habits = rng.dirichlet(np.ones(n_classes), n_workers).cumsum(axis=1)[worker[spams[worker]], :-1]
    label[spams[worker]] = (rng.random((len(habits), 1)) > habits).sum(axis=1)
    label[rng.random(worker.shape) < real("abstention", abstention, 0, 1, "[)")] = n_classes

    order = rng.permutation(worker.size)
    columns = {"task": order // answers_per_task, "worker": worker.ravel()[order], "label": names[label.ravel()[order]]}
    traits = {"group": pd.Index(groups)[group], "skill": 1 / (1 + np.exp(-ability)), "spammer": spams}
    traits["skill"][spams] = np.nan
    return Crowd(
        pd.DataFrame(columns),
        pd.Series(names[truth], index=pd.RangeIndex(n_tasks, name="task"), name="truth"),
        pd.DataFrame(traits, index=pd.RangeIndex(n_workers, name="worker")),
    )


def _assign(rng: np.random.Generator, n_tasks: int, size: int, weights: Reals) -> NDArray[np.intp]:
    """Distinct workers for each task, drawn in proportion to their weights."""
    worker = np.empty((n_tasks, size), np.intp)
    pending = np.arange(n_tasks)
    if 4 * size < len(weights):  # a sparse design: draw freely, and draw again where a worker came up twice
        chances = weights / weights.sum()
        rows = rng.choice(len(weights), worker.shape, p=chances)
        for _ in range(20):
            rows.sort(axis=1)
            worker[pending] = rows
            twice = np.diff(rows, axis=1, prepend=-1) == 0
            rows[twice] = rng.choice(len(weights), twice.sum(), p=chances)
            pending, rows = pending[twice.any(axis=1)], rows[twice.any(axis=1)]
    for tasks in np.array_split(pending, 1 + len(pending) * len(weights) // 4_000_000):
        race = rng.exponential(size=(len(tasks), len(weights))) / weights
        worker[tasks] = np.argpartition(race, size - 1, axis=1)[:, :size]
    return worker
