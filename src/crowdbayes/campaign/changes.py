"""Whether the crowd or the tasks have changed while a campaign ran."""

from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import quoted
from crowdbayes.base.tasks import CONTROL, unpacked
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.kernels.arrays import Reals

SIGNIFICANT, NOTABLE = 4.0, 0.1  # standard errors, which allows for many looks; and a difference in a share
FEWEST, SAMPLE, CLASSES = 30, 20_000, 20


def changes(ledger: Ledger) -> list[str]:
    found = []
    if drop := _agreement(ledger):
        found.append(
            f"The crowd or the tasks have changed: on the control tasks, an answer agreed with the one before it "
            f"{drop[0]:.0%} of the time, and lately {drop[1]:.0%}. Expect more errors than the summary says, and "
            "look at the latest tasks and workers."
        )
    elif drop := _authors(ledger):
        found.append(
            f"The crowd has changed: the authors of the earlier answers are about {drop[0]:.0%} accurate, and those of "
            f"the latest {drop[1]:.0%}. Look at the newest workers, or hand out the tasks with next."
        )
    if ledger.judge.has_classes and (mix := _classes(ledger)):
        found.append(
            f"The tasks have changed: the class {quoted(mix[0])} was {mix[1]:.0%} of the earlier ones, and is "
            f"{mix[2]:.0%} of the latest. The model takes one mix for all, so consider a campaign for each kind."
        )
    return found


def shift(values: Reals, clusters: Any, sign: int) -> tuple[float, float] | None:
    """The means before and after the point at which values, in order of time, most clearly rise (sign 1) or fall
    (-1); or None if that could be chance. Values of one cluster need not be independent."""
    best, found, codes = SIGNIFICANT, None, pd.factorize(np.asarray(clusters))[0]
    for cut in (len(values) * np.array([0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95])).astype(int):
        if min(cut, len(values) - cut) < FEWEST:
            continue
        weights = np.r_[np.full(cut, -1 / cut), np.full(len(values) - cut, 1 / (len(values) - cut))]
        means = float(values[:cut].mean()), float(values[cut:].mean())
        terms = weights * (values - np.repeat(means, [cut, len(values) - cut]))
        variance = max(np.sum(np.bincount(codes, terms) ** 2), values.var() * weights @ weights, 1e-12)
        change = sign * (means[1] - means[0])
        if change >= NOTABLE and change / np.sqrt(variance) > best:
            best, found = change / np.sqrt(variance), means
    return found


def _agreement(ledger: Ledger) -> tuple[float, float] | None:
    """Only control tasks can show this, since the others go on just when their answers disagree."""
    vote, pairs = cache(ledger.judge.vote), []
    for task, answers in enumerate(ledger.answers(ledger.select(f"WHERE flags & {CONTROL}"))):
        votes = [(vote(label), arrival) for _, label, _, arrival, _ in answers if vote(label) is not None]
        pairs += [(arrival, task, first, second) for (first, _), (second, arrival) in pairwise(votes)]
    _, tasks, firsts, seconds = np.array(sorted(pairs), object).reshape(-1, 4).T
    return shift(ledger.judge.agreement(firsts, seconds), tasks, -1)


def _authors(ledger: Ledger) -> tuple[float, float] | None:
    query = "SELECT worker FROM answers WHERE arrival % ? = 0 ORDER BY arrival"
    workers = [worker for (worker,) in ledger.db.execute(query, (1 + ledger.state.n_answers // SAMPLE,))]
    codes, distinct = pd.factorize(np.array(workers, object))
    accuracy = [ledger.judge.skill(worker).accuracy(ledger.judge.prior) for worker in distinct]
    return shift(np.array(accuracy)[codes], codes, -1)


def _classes(ledger: Ledger) -> tuple[Any, float, float] | None:
    """By the time of each task's first answer. Its probabilities are right on average, however early it stopped."""
    query = """SELECT probas FROM (SELECT task, min(arrival) AS first FROM answers GROUP BY task)
        JOIN tasks USING (task) WHERE first % ? = 0 ORDER BY first"""
    step = (1 + ledger.state.n_answered // SAMPLE) | 1
    probas = unpacked([blob for (blob,) in ledger.db.execute(query, (step,))], ledger.n_sides)
    common = np.argsort(-probas.sum(axis=0), kind="stable")[:CLASSES]
    found = [(ledger.judge.sides[j], *means) for j in common if (means := shift(probas[:, j], range(len(probas)), 1))]
    return max(found, key=lambda one: one[2] - one[1], default=None)
