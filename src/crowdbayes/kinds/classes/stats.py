"""What a pass over the answers leaves."""

from dataclasses import dataclass

import numpy as np

from crowdbayes.kernels.arrays import Reals


@dataclass(frozen=True)
class Stats:
    """Sums over tasks. Those of two sets of tasks add up to those of both, and a factor below 1 fades them."""

    counts: Reals  # (workers, labels, classes): the answers, each shared among the classes by its task's probabilities
    totals: Reals  # (classes,): the probabilities of the tasks that are drawn from the class proportions
    bound: float = 0.0  # the tasks' own part of the variational bound
    log_evidence: float = 0.0

    def __add__(self, other: "Stats | None") -> "Stats":
        return self if other is None else Stats(*map(np.add, vars(self).values(), vars(other).values()))

    def __mul__(self, factor: float) -> "Stats":
        return Stats(*(factor * value for value in vars(self).values()))
