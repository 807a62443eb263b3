"""Consensus's estimates and the expected gain, one pair of answers or one term at a time."""

import math
from itertools import permutations

import numpy as np


def residual_correlation(tasks, q, matrices):
    """tasks lists each task's (worker, label) votes, and matrices[worker, label, class] is a probability."""
    products = scales = 0.0
    for votes, posterior in zip(tasks, q, strict=True):
        for j, weight in enumerate(posterior):
            if weight <= 0.003:
                continue
            for pair in permutations(votes, 2):
                first, second = (np.eye(matrices.shape[1])[label] - matrices[worker, :, j] for worker, label in pair)
                products += weight * first @ second
                scales += weight * math.prod(math.sqrt(1 - sum(matrices[worker, :, j] ** 2)) for worker, _ in pair)
    return products / scales


def calibration_loss(found, start, cuts):
    """Minus the log posterior of a calibration, for gold whose classes are in the usual proportions."""
    loss = (math.log((found.dependence + 0.03) / (start.dependence + 0.03)) / 1.0) ** 2 / 2
    loss += (math.log(found.scale / start.scale) / 0.3) ** 2 / 2 + ((found.abstention - 0.3) / 0.3) ** 2 / 2
    loss += np.var(found.log_prior - start.log_prior) * len(start.log_prior) / 0.25**2 / 2
    for votes, abstentions, n, truth, weight in zip(*cuts, strict=True):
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
