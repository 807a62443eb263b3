"""How far each worker's answers are from the truth, learned from their distances to each other."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from crowdbayes.base.sheet import Sheet, positions
from crowdbayes.base.traits import Traits
from crowdbayes.kernels.arrays import Codes, Reals

USUAL = 0.2  # the distance of an answer from the truth, before any fit
PARTNERS = 4  # answers that each is compared with, on either side
FLOOR, RECORD = 0.03, 2.0  # under a distance; the answers that a prior is worth
PAIRED = 0.75  # an answer is so much nearer to the truth than to the nearer half of the others
# Without gold, a label is taken to keep this share of an answer's error, however many answer: a part, and a further
# part of that error itself, since an unclear task misleads all alike.
SHARED = 0.35, 0.8
GOLD_WORTH = 5.0  # tasks that this guess counts as
OWN_WORTH = 1.5  # in the error of one answer, its author's record counts as so many other answers to its task


@dataclass(frozen=True)
class WholeScorer:
    traits: Traits  # the logarithm of a worker's usual distance from the truth, and then any of the kind's own
    n_checks: int
    shared: float = 1.0  # what gold makes of the error that is taken to be shared
    n_gold: int = 0
    crowd: dict[str, Any] = field(default_factory=dict)  # what else the kind has learned

    def joined(self, later: Self) -> Self:
        """With a fit to other answers."""
        gold, more = max(self, later, key=lambda own: own.n_gold), max(later, self, key=lambda own: own.n_checks)
        both = self.traits.blended(later.traits), self.n_checks + later.n_checks
        return type(self)(*both, gold.shared, gold.n_gold, more.crowd)

    def losses(self, owner: Any, n: int, usual: Reals, apart: Reals) -> tuple[Reals, Reals]:
        """By task, the expected distance of its label from the truth: what more answers would mend, and the rest.

        usual and apart are by answer: its author's usual distance from the truth, and its own from the label.
        """
        weights = usual**-2.0
        share = weights / np.bincount(owner, weights, n)[owner]
        others = 1 / share - 1  # how many answers like it have a say in the label
        known = np.minimum(others, 2)
        error = (OWN_WORTH * usual + known * np.minimum(apart / np.maximum(1 - share, 0.3), 1)) / (OWN_WORTH + known)
        mean, size = np.bincount(owner, share * error, n), np.maximum(np.bincount(owner, minlength=n), 1)
        kept = np.minimum(SHARED[0] + SHARED[1] * mean, 1)
        own = np.bincount(owner, share**2 * error, n) * (1 - kept / size)
        return np.minimum(own, 0.9), np.minimum(self.shared * kept * mean, 0.95 - np.minimum(own, 0.9))

    def with_gold(self, real: Reals, own: Reals, shared: Reals) -> Self:
        """From the real losses of labels that had no gold, and the two parts of those that were expected."""
        prior = GOLD_WORTH * shared.mean() + 1e-9
        ratio = (max(real.sum() - own.sum(), 0) + prior) / (shared.sum() + prior)
        return replace(self, shared=float(ratio), n_gold=len(real))


def errors(sheet: Sheet, distances: Callable[[Codes, Codes], Reals], gold: Any) -> tuple[Traits, int]:
    """And the number of checks. gold has each task's true reply, or -1.

    An answer is judged by the nearer half of the others, so that a good one is not blamed for a bad neighbour.
    """
    at, owner = positions(*sheet.spans)
    sizes, found = np.diff(sheet.indptr)[owner], np.full((len(at), 2 * PARTNERS), np.inf)
    for step in range(1, PARTNERS + 1):
        some = np.flatnonzero(2 * step <= sizes)
        other = sheet.indptr[owner[some]] + (some - sheet.indptr[owner[some]] + step) % sizes[some]
        found[some, step - 1] = own = distances(sheet.reply[some], sheet.reply[other])
        found[other, -step] = np.where(2 * step < sizes[some], own, np.inf)
    found.sort(axis=1)
    half = np.minimum(sizes // 2, PARTNERS)
    near = PAIRED * np.where(np.arange(2 * PARTNERS) < half[:, None], found, 0).sum(axis=1) / np.maximum(half, 1)
    known = gold[owner] >= 0
    near[known] = distances(sheet.reply[known], gold[owner][known].astype(np.int32))
    checked, n = known | (sizes > 1), len(sheet.workers)
    usual, logs = (near[checked].sum() + USUAL) / (checked.sum() + 1), np.log(near + FLOOR)
    logs -= logs[checked].sum() / max(checked.sum(), 1)
    logs -= (np.bincount(owner, logs)[owner] / sizes) * np.maximum(sizes - 2, 0) / np.maximum(sizes - 1, 1)
    records = np.bincount(sheet.worker, checked, n).astype(float)
    skill = np.append(np.bincount(sheet.worker, logs * checked, n) / (records + RECORD), 0)
    level = np.exp(2 * skill)  # a distance between two is half the other's
    level *= (usual + 1e-3) / ((records @ level[:-1] + 1) / (records.sum() + 1))
    level[-1] = usual + 1e-3
    values = np.log(np.clip(level, 1e-3, 1))[:, None]
    return Traits(pd.Index(sheet.workers), values, records), int((sizes > 1).sum() - (np.diff(sheet.indptr) > 1).sum())
