"""Distances between labels, and their sums within groups of answers, from which every figure is made."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from crowdbayes.base.ratings import Distance, Level
from crowdbayes.kernels.arrays import Codes, Reals

# The pairs of different labels that are measured, of a quick distance and of a kind's own. Past that, they are sampled.
QUICK, SLOW, PIECE = 20_000_000, 20_000, 1 << 20


class Metric(ABC):
    @abstractmethod
    def __call__(self, first: Codes, second: Codes) -> Reals: ...

    @abstractmethod
    def sums(self, group: Any, label: Codes) -> Reals:
        """By answer: the sum of its distances to all answers of its group."""


class Nominal(Metric):
    def __call__(self, first: Codes, second: Codes) -> Reals:
        return np.asarray(first != second, float)

    def sums(self, group: Any, label: Codes) -> Reals:
        _, cell, counts = cells(group, label)
        return np.asarray(np.bincount(group)[group] - counts[cell], float)


@dataclass
class Squared(Metric):
    values: Reals  # by label

    def __call__(self, first: Codes, second: Codes) -> Reals:
        return (self.values[first] - self.values[second]) ** 2

    def sums(self, group: Any, label: Codes) -> Reals:
        values, n = self.values[label], np.bincount(group)
        values -= (np.bincount(group, values) / np.maximum(n, 1))[group]
        values *= values
        return np.asarray(n[group] * values + np.bincount(group, values)[group])


@dataclass
class Pairwise(Metric):
    distance: Distance
    budget: int = QUICK

    def __call__(self, first: Codes, second: Codes) -> Reals:
        found, differs = np.zeros(len(first)), np.flatnonzero(first != second)
        for start in range(0, len(differs), PIECE):
            own = differs[start : start + PIECE]
            found[own] = self.distance(first[own], second[own])
        return found

    def sums(self, group: Any, label: Codes) -> Reals:
        """The different labels of a group stand in a ring, in random order, and each meets those who follow it."""
        keys, cell, counts = cells(group, label)
        owner, own = np.divmod(keys, int(label.max(initial=0)) + 1)
        order = np.lexsort((np.random.default_rng(0).random(len(keys)), owner))
        sizes = np.bincount(owner)
        start, size, at = (np.cumsum(sizes) - sizes)[owner], sizes[owner], np.arange(len(keys))
        own, weight, sums, met = own[order], counts[order], np.zeros(len(keys)), np.zeros(len(keys))
        step, spent, budget = 1, 0, self.budget // (1 if len(sizes) > 1 else 8)  # one mean needs fewer than many sums
        while len(at := at[2 * step <= size[at]]) and spent < budget:
            other = start[at] + (at - start[at] + step) % size[at]
            once = np.where(2 * step == size[at], 0.5, 1)  # opposite cells meet from both sides
            found = once * self(own[at], own[other])
            for one, two in ((at, other), (other, at)):
                sums[one] += found * weight[two]
                met[one] += once * weight[two]
            step, spent = step + 1, spent + len(at)
        sums *= (np.bincount(owner, counts)[owner] - weight) / np.maximum(met, 1e-300)
        return np.asarray(sums[np.argsort(order)][cell])


def cells(group: Any, label: Codes) -> tuple[Any, Any, Any]:
    """The distinct pairs of a group and a label, as sorted keys; each answer's; and how many each has."""
    keys = np.asarray(group, np.int64) * (int(label.max(initial=0)) + 1) + label
    if keys.max(initial=0) > 4 * len(keys):
        return np.unique(keys, return_inverse=True, return_counts=True)
    counts = np.bincount(keys)
    return np.flatnonzero(counts), (np.cumsum(counts > 0) - 1)[keys], counts[counts > 0]


def metrics(level: Level, label: Codes) -> dict[str, Metric]:
    """All that suit a level, by name, with its own first. label has the answers whose ranks an ordinal one goes by."""
    if level.distance is not None:
        return {level.name: Pairwise(level.distance, SLOW)}
    if level.name == "sets":
        return {"jaccard": _of_sets(level, False), "masi": _of_sets(level, True), "nominal": Nominal()}
    if (values := level.values) is None:
        return {"nominal": Nominal()}
    counts = np.bincount(label, minlength=len(values))
    found: dict[str, Metric] = {"ordinal": Squared(np.cumsum(counts) - counts / 2), "interval": Squared(values)}
    if level.name == "ordinal":
        found["nominal"] = Nominal()
    if values.min(initial=0) >= 0:
        found["ratio"] = Pairwise(lambda one, two: ((values[one] - values[two]) / (values[one] + values[two])) ** 2)
    return {level.name: found[level.name]} | found


def _of_sets(level: Level, masi: bool) -> Metric:
    """MASI (Passonneau 2006) also asks whether one set holds the other."""
    bits, sizes = np.packbits(level.members.astype(bool).toarray(), axis=1), level.members.sum(axis=1)

    def distance(first: Codes, second: Codes) -> Reals:
        both = np.bitwise_count(bits[first] & bits[second]).sum(axis=1)
        share = both / (sizes[first] + sizes[second] - both)
        return np.asarray(
            1 - share * (np.where(both == np.minimum(sizes[first], sizes[second]), 2, 1) / 3 if masi else 1)
        )

    return Pairwise(distance, QUICK // (1 + bits.shape[1] // 8))
