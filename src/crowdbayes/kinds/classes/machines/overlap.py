"""How much of what the machines say the crowd has said already."""

import numpy as np

from crowdbayes.kernels.arrays import Codes, Reals, normalised

# So much of the lesser of the two is in the greater: all of it, if the machine was taught by this very crowd. Both are
# from the development sets, and neither applies to a crowd whose own errors are independent.
OVERLAP, TAUGHT, TOGETHER = 0.8, 1.0, 0.15
SPREAD = 0.3  # of the prior on the logarithm of the power, where gold can correct it


def temper(crowd: Reals, machines: Reals, dependence: float, taught: bool) -> float:
    """The power on the joint probabilities, from each side's own probabilities of the same tasks."""
    sides = _information(crowd), _information(machines)
    return 1 - (TAUGHT if taught else OVERLAP) * min(dependence / TOGETHER, 1) * min(sides) / (sum(sides) + 1e-9)


def with_gold(guess: float, joint: Reals, truth: Codes) -> float:
    """The most probable power, given the joint probabilities of the gold tasks."""
    if not len(truth):
        return guess
    powers = np.geomspace(0.2, 1.25, 50)
    chances = [normalised(joint**power)[np.arange(len(truth)), truth] for power in powers]
    return float(
        powers[np.argmax(np.log(np.add(chances, 1e-4)).sum(axis=1) - np.log(powers / guess) ** 2 / (2 * SPREAD**2))]
    )


def _information(probas: Reals) -> float:
    """In nats a task."""
    return max(float(np.vdot(probas, np.log((probas + 1e-300) / (probas.mean(axis=0) + 1e-300)))) / len(probas), 0)
