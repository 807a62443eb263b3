"""Where a batch of further answers helps most."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, counted, warn, whole
from crowdbayes.base.model import Model, Table, Truth, fitted, judge_of
from crowdbayes.data.books import locate
from crowdbayes.kernels.arrays import Offsets, Reals
from crowdbayes.kernels.sequential import UNLIMITED
from crowdbayes.stopping.plan import HORIZON, Plan

MOST_BOUGHT = 10**9


def suggest(
    model: Model,
    data: Table,
    n: int,
    *,
    max_answers: int | None = None,
    tasks: Iterable[Hashable] | None = None,
    true_labels: "Truth | None" = None,
    workers: pd.DataFrame | None = None,
    task_prior: pd.DataFrame | None = None,
    machines: pd.DataFrame | None = None,
) -> "pd.Series[int]":
    """Shares n more answers among the tasks, so that the fewest labels are expected to stay wrong.

    Args:
        model: Any fitted model.
        data: The answers so far.
        max_answers: No task is taken past this many.
        tasks: Further tasks, which nobody has answered yet.
        true_labels: Gold. Those tasks get no answers, nor do those that the model was given as gold.

    Returns:
        How many answers to buy for each task that should get any, the most useful tasks first.
    """
    judge = judge_of(fitted(model))
    most = UNLIMITED if max_answers is None else min(whole("max_answers", max_answers, 1), UNLIMITED)
    if whole("n", n, 0) > MOST_BOUGHT:
        raise InputError(f"n is {n:,}, and the limit is {MOST_BOUGHT:,}")
    case, plan = judge.case(data, workers, task_prior, machines, tasks), Plan.of(judge.signal(), 1)
    answers, (probas, votes, stake) = case.answers, case.standing()
    outlook, room = plan.outlook(probas, votes, stake), np.maximum(most - answers.sizes, 0)
    room[locate(answers.tasks, judge.taught()[1]) >= 0] = 0
    if true_labels is not None:
        room[case.audited(true_labels)[0] >= 0] = 0
    ahead = int(min(HORIZON, max(room.max(initial=0), 1), max(n, 1)))
    rates = _rates(np.column_stack([plan.batch(outlook, votes, k) for k in range(1, ahead + 1)]), room)
    rates[answers.sizes == 0, 0] += max(rates.max(initial=0), 1)  # a first answer comes before all others
    counts = _share(rates, room, n)
    if counts.sum() < n:
        warn(f"the tasks have room for only {counted(int(counts.sum()), 'more answer')}; raise max_answers")
    order = np.argsort(-rates[:, 0], kind="stable")
    order = order[counts[order] > 0]
    return pd.Series(counts[order], answers.tasks[order], name="n_answers")


def _rates(gains: Reals, room: Offsets) -> Reals:
    """The slopes of the concave hull of each row, since one answer may be worth nothing where three turn the label."""
    rates, reached, n = np.empty_like(gains), np.zeros(len(gains)), gains.shape[1]
    gains = np.where(np.arange(n) < room[:, None], gains, 0)
    for k in range(n):
        rates[:, k] = np.maximum(((gains[:, k:] - reached[:, None]) / np.arange(1, n - k + 1)).max(axis=1), 0)
        reached += rates[:, k]
    return rates


def _share(rates: Reals, room: Offsets, n: int) -> Offsets:
    """Takes the n best of the rates that there is room for, and spreads evenly what they cannot hold."""
    task, step = np.nonzero(np.arange(rates.shape[1]) < room[:, None])
    best = np.lexsort((task, -np.round(rates[task, step], 12)))[:n]
    counts = np.bincount(task[best], minlength=len(room))
    while (left := n - counts.sum()) and len(free := np.flatnonzero(counts < room)[:left]):
        counts[free] += np.minimum(left // len(free), (room - counts)[free])
    return counts
