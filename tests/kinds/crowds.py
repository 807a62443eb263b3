"""For each kind, a small simulated project. A kind that is registered and has none here fails the suite."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import crowdbayes as cb
from tests import surveys
from tests.kinds.toy import Bearings
from tests.measures import crowds
from tests.wholes import crowds as wholes

N_TASKS, LENGTH = 120, 6


class Crowd(NamedTuple):
    new: Callable[[], Any]  # a model that a campaign can start from
    answers: pd.DataFrame  # whose tasks are 0 to N_TASKS - 1
    truth: Any
    total: Callable[[Any], pd.Series]  # the totals of some truth

    def truth_of(self, tasks):
        ids = self.truth["task"] if self.truth.ndim == 2 else self.truth.index.get_level_values(-1)
        return self.truth[ids.isin(tasks)]

    def machine(self, name="oracle"):
        """One that is always right."""
        rows = self.truth if self.truth.ndim == 2 else self.truth.rename("label").reset_index()
        return rows.assign(worker=name)


def _pairs(rng):
    return np.repeat(np.arange(N_TASKS), LENGTH), np.argsort(rng.random((N_TASKS, 12)))[:, :LENGTH].ravel()


def classes():
    answers, truth, _ = cb.simulate(N_TASKS, 12, 3, answers_per_task=LENGTH, skill=0.8)
    return Crowd(lambda: cb.Consensus(classes=["c0", "c1", "c2"]), answers, truth, pd.Series.value_counts)


def grades():
    rng, names = np.random.default_rng(0), np.array(crowds.GRADES)
    true, (task, worker) = rng.integers(len(names), size=N_TASKS), _pairs(rng)
    said = (true[task] + rng.normal(0, 0.3 + 0.08 * worker)).round().clip(0, len(names) - 1).astype(int)
    answers, truth = pd.DataFrame({"task": task, "worker": worker, "label": names[said]}), pd.Series(names[true])
    return Crowd(lambda: cb.Consensus(order=crowds.GRADES), answers, truth.rename_axis("task"), pd.Series.value_counts)


def numbers():
    answers, truth, _ = crowds.numbers(N_TASKS, LENGTH, shared=2.5)
    return Crowd(
        lambda: cb.NumberConsensus(tolerance=5.5),
        answers,
        truth.rename_axis("task"),
        lambda truth: pd.Series({"sum": truth.sum()}),
    )


def marks():
    answers, truth, _ = crowds.drawings(N_TASKS, LENGTH)
    empty = pd.DataFrame({"task": sorted(set(range(N_TASKS)) - set(truth["task"]))})
    truth = pd.concat([truth, empty], ignore_index=True)
    return Crowd(cb.MarkConsensus, answers, truth, lambda truth: truth["label"].value_counts())


def ticks():
    answers, truth, _ = surveys.survey(N_TASKS, 5, LENGTH)
    return Crowd(
        cb.Survey, answers, surveys.as_text(truth), lambda truth: truth.str.split("; ").explode().value_counts()
    )


def workflow():
    """The light is asked about only where an animal was seen."""
    _, animals, truth, total = ticks()
    seen = animals[animals["label"].map(lambda label: surveys.NOTHING not in label)]
    said = (seen["task"] + (np.random.default_rng(0).random(len(seen)) < 0.1)) % 2
    answers = pd.concat(
        [animals.assign(question="animals"), seen.assign(question="light", label=said.map({0: "night", 1: "day"}))]
    )
    light = pd.Series(np.where(truth.index % 2, "day", "night"), truth.index)[truth != surveys.NOTHING]
    settings = {
        "questions": {"animals": "survey", "light": ["day", "night"]},
        "branches": {"light": {"animals": ["anything"]}},
    }
    truth = pd.concat({"animals": truth, "light": light}, names=["question"])
    return Crowd(
        lambda: cb.Workflow(**settings), answers.reset_index(drop=True), truth, lambda truth: total(truth["animals"])
    )


def bearings():
    rng = np.random.default_rng(0)
    truth = pd.Series(2 * rng.integers(180, size=N_TASKS)).rename_axis("task")
    task, worker = _pairs(rng)
    answers = pd.DataFrame(
        {"task": task, "worker": worker, "label": truth.to_numpy()[task] + rng.normal(0, 5 + 2 * worker)}
    )
    names = dict(enumerate(["north", "east", "south", "west"]))
    return Crowd(Bearings, answers.round(), truth, lambda truth: ((truth / 90).round() % 4).map(names).value_counts())


def _whole(new, make, total):
    answers, truth = make(*_pairs(rng := np.random.default_rng(0)), rng)
    return Crowd(new, answers, truth, total)


def spans():
    return _whole(cb.SpanConsensus, wholes.spans, lambda truth: truth["label"].value_counts())


def outlines():
    return _whole(lambda: cb.MarkConsensus(shape="outlines"), wholes.outlines, lambda own: own["label"].value_counts())


def text():
    return _whole(cb.TextConsensus, wholes.texts, lambda own: pd.Series({"words": own.str.split().str.len().sum()}))


def ranks():
    return _whole(cb.RankConsensus, wholes.ranks, lambda truth: truth.query("rank == 1")["item"].value_counts())


def pairs():
    return _whole(cb.Leaderboard, wholes.pairs, lambda truth: truth["label"].value_counts())


@cache
def crowd_of(kind):
    return globals()[kind]()
