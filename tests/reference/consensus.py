"""Consensus's estimates and the expected gain, one pair of answers or one term at a time."""

import math
from itertools import permutations

import numpy as np


def residual_correlation(tasks, q, recall, weights):
    """tasks lists each task's (worker, label) votes, and recall[worker, class] is a probability."""
    products = scales = 0.0
    for votes, posterior in zip(tasks, q, strict=True):
        for j, chance in enumerate(posterior):
            for pair in permutations(votes, 2) if chance > 0.003 else ():
                products += chance * math.prod(weights[k] * ((label == j) - recall[k, j]) for k, label in pair)
                scales += chance * math.prod(weights[k] * math.sqrt(recall[k, j] * (1 - recall[k, j])) for k, _ in pair)
    return products / scales


def kappa_bound(first, second):
    """Each worker's votes map a task to a label."""
    shared, mine, theirs = first.keys() & second.keys(), list(first.values()), list(second.values())
    chance = sum(mine.count(label) * theirs.count(label) for label in set(mine)) / len(mine) / len(theirs)
    return 1 - (math.sqrt(sum(first[task] != second[task] for task in shared)) + 1.5) ** 2 / (
        len(shared) * (1 - chance)
    )


def changes(record, depth=3):
    def strength(cut):
        gap = np.mean(record[:cut]) - np.mean(record[cut:])
        return gap**2 / (max(np.var(record), 0.4) * (1 / cut + 1 / (len(record) - cut)))

    cut = max(range(10, len(record) - 9), key=lambda cut: round(strength(cut), 9), default=None)
    if not depth or cut is None or strength(cut) <= 16:
        return []
    return [*changes(record[:cut], depth - 1), cut, *(cut + later for later in changes(record[cut:], depth - 1))]


def covariance(rows, worker, table):
    """Of a worker's votes with the sum of the others' rows of table, in standard errors. The last label abstains."""
    n_classes = table.shape[2]
    own = [(task, label) for task, k, label in rows if k == worker and label < n_classes]
    lean = np.array(
        [sum((table[k, x] for t, k, x in rows if t == task and k != worker), np.zeros(n_classes)) for task, _ in own]
    )
    votes = np.eye(n_classes)[[label for _, label in own]]
    variance = len(own) * votes.var(axis=0) @ lean.var(axis=0) * n_classes / (n_classes - 1)
    return np.sum((votes - votes.mean(axis=0)) * lean) / math.sqrt(variance)


def calibration_loss(found, start, cuts):
    """Minus the log posterior of a calibration, for gold whose classes are in the usual proportions."""
    loss = (math.log((found.dependence + 0.03) / (start.dependence + 0.03)) / 1.0) ** 2 / 2
    loss += (math.log(found.scale / start.scale) / 0.4) ** 2 / 2 + ((found.abstention - 0.3) / 0.3) ** 2 / 2
    loss += np.var(found.log_prior - start.log_prior) * len(start.log_prior) / 0.4**2 / 2
    for votes, abstentions, n, truth, weight, _ in zip(*cuts, strict=True):
        power = found.scale / (1 + found.dependence * max(n - 1, 0))
        odds = np.exp(found.log_prior + power * (votes + found.abstention * abstentions))
        loss -= weight * math.log(odds[truth] / odds.sum())
    return loss


def information(posterior, likelihood):
    """Between a task's class and a vote, in bits. likelihood[label][class] is a probability."""
    total = 0.0
    for row in likelihood:
        chance = sum(p * x for p, x in zip(posterior, row, strict=True))
        total += sum(p * x * math.log2(x / chance) for p, x in zip(posterior, row, strict=True))
    return total
