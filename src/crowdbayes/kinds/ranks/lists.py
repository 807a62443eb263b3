"""Rankings as arrays, and their weighted mean."""

from typing import Any, NamedTuple

import numpy as np
import orjson
import pandas as pd
from scipy.special import ndtri

from crowdbayes import _core
from crowdbayes.base.sheet import positions
from crowdbayes.base.wholes.judge import Gathered
from crowdbayes.kernels.arrays import Codes, Offsets, Reals

ROUNDS, SKILL, RECORD = 5, 1.5, 5.0  # the power on a list's precision; the items that its author's record is worth
DOUBT = 0.2  # lists, by which a score is drawn to the middle


class Lists(NamedTuple):
    indptr: Offsets
    items: Codes
    ranks: Reals  # from 1, where a tie has the mean of its places
    names: Any

    def distances(self, first: Codes, second: Codes, below: bool) -> Reals:
        found = np.empty(len(first))
        _core.discordance(self.indptr, self.items, self.ranks, len(self.names), below, first, second, found)
        return found


def lists_of(labels: list[str]) -> Lists:
    """A stored list has a group of items for each rank."""
    given = [orjson.loads(label or "[]") for label in labels]
    groups = np.array([len(group) for own in given for group in own], np.int64)
    items, names = pd.factorize(np.array([item for own in given for group in own for item in group], object), sort=True)
    indptr = np.cumsum([0, *(sum(map(len, own)) for own in given)], dtype=np.int64)
    ranks = np.repeat(np.cumsum(groups) - (groups - 1) / 2, groups) - np.repeat(indptr[:-1], np.diff(indptr))
    return Lists(indptr, items.astype(np.int32), ranks, names)


class Scores(NamedTuple):
    """By item of a task, in the order of the tasks and then from the best."""

    task: Offsets
    item: Codes
    score: Reals
    error: Reals
    n_lists: Offsets


def scores(answers: Gathered, below: bool) -> Scores:
    """Thurstone's model: a list is a noisy view of the items' scores, and its ranks stand for normal scores.

    A list weighs by how well it follows the others. One of only some items may lie high or low among them all.
    """
    lists, n = answers.replies, len(answers.reply)
    at, answer = positions(lists.indptr[answers.reply], lists.indptr[answers.reply + 1])
    cells, cell = np.unique(answers.owner[answer] * len(lists.names) + lists.items[at], return_inverse=True)
    (task, item), n_lists = np.divmod(cells, max(len(lists.names), 1)), np.bincount(cell, minlength=len(cells))
    ends, sizes, ranks = (
        np.searchsorted(task, np.arange(len(answers.indptr))),
        np.bincount(answer, minlength=n),
        lists.ranks[at],
    )
    if below:  # each list gets all items of its task, with those that it lacks tied for last
        whole = np.diff(ends)[answers.owner]
        every, owner = positions(ends[answers.owner], ends[answers.owner + 1])
        filled = ((sizes + 1 + whole) / 2)[owner]
        filled[(np.cumsum(whole) - whole)[answer] + cell - ends[answers.owner[answer]]] = ranks
        cell, answer, ranks, sizes = every, owner, filled, whole
    values, sizes = -ndtri((ranks - 0.375) / (sizes[answer] + 0.25)), np.maximum(sizes, 1)
    values -= (np.bincount(answer, values, n) / sizes)[answer]
    usual = np.clip(np.cos(np.pi * np.minimum(answers.errors, 0.5)), 0.05, 0.99)  # a correlation, from Kendall's
    length = np.diff(answers.indptr)[answers.owner]
    fit, offset, score, total = usual, np.zeros(n), np.zeros(len(cells)), np.zeros(len(cells))
    partial = (sizes < np.diff(ends)[answers.owner]).any()  # then an order has to spread from list to list
    for _ in range(ROUNDS * (1 + 4 * partial)):
        weight = (fit / (1 - fit**2)) ** SKILL
        weight = (weight * length / np.bincount(answers.owner, weight)[answers.owner])[answer]
        total, own = np.bincount(cell, weight, len(cells)).astype(float), weight * (values + offset[answer])
        total = total + DOUBT * np.minimum(total, 1)
        score = np.bincount(cell, own, len(cells)) / total
        others = (score[cell] * total[cell] - own) / (total[cell] - weight)
        offset = np.bincount(answer, others, n) / sizes
        others -= offset[answer]
        spread = np.sqrt(np.bincount(answer, others**2, n) * np.bincount(answer, values**2, n))
        seen = (spread > 1e-9) * sizes * (1 - 2 / np.maximum(length, 2))
        fit = (seen * np.bincount(answer, others * values, n) / (spread + 1e-12) + RECORD * usual) / (seen + RECORD)
        fit = np.clip(fit, 0.02, 0.99)
    noise = np.bincount(answers.owner, 1 - fit**2, len(ends) - 1) / np.maximum(np.diff(answers.indptr), 1)
    order = np.lexsort((item, -np.round(score, 9), task))
    columns: list[Any] = [task, item.astype(np.int32), score, np.sqrt(noise[task] / total), n_lists]
    return Scores(*(own[order] for own in columns))
