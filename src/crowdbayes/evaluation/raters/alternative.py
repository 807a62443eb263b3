"""The alternative annotator test: Calderon, Reichart and Dror, "The Alternative Annotator Test for LLM-as-a-Judge"."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr

from crowdbayes.kernels.arrays import Codes, Reals

LEAST_TASKS, FALSE_DISCOVERIES, POWER = 30, 0.05, 0.8


class Outcome(NamedTuple):
    verdict: str  # passes, fails or open
    winning_rate: float  # the share of the annotators whom the machine can replace
    advantage: float  # the chance that it is at least as near to the others as an annotator is
    n_annotators: int  # who have enough tasks to be tested
    more_answers: float  # that would probably settle an open verdict


def alternative(worker: Codes, person: Reals, machine: Reals, epsilon: float) -> Outcome:
    """By answer: its author, and how far it and the machine's label are from the other answers to its task."""
    close = np.isclose(person, machine, rtol=1e-9, atol=1e-12 * float(person.max(initial=0)))
    lead, n = np.sign(machine - person) * ~close, np.bincount(worker, minlength=1)
    if not (tested := n >= LEAST_TASKS).any():
        short = LEAST_TASKS - np.sort(np.r_[n, 0, 0])[-3:]
        return Outcome("open", np.nan, float(np.mean(lead <= 0)) if len(lead) else np.nan, 0, float(short.sum()))
    mean, squares, advantage = (np.bincount(worker, own)[tested] / n[tested] for own in (lead, lead**2, lead <= 0))
    n, m = n[tested], int(tested.sum())
    error = np.sqrt(np.maximum(squares - mean**2, 1e-300) / (n - 1))
    # Benjamini and Yekutieli's procedure, which holds for tests that depend on each other.
    levels = FALSE_DISCOVERIES * np.arange(1, m + 1) / m / np.sum(1 / np.arange(1, m + 1))
    under = np.flatnonzero(np.sort(stdtr(n - 1, (mean - epsilon) / error)) <= levels)
    found, half = ((under[-1] + 1) / m if len(under) else 0.0, float(advantage.mean()), m), (m - 1) // 2
    if found[0] >= 0.5:
        return Outcome("passes", *found, 0)
    deciding = np.sort((epsilon - mean) / error)[::-1][half]  # in standard errors, for the last who must be won
    if deciding < ndtri(FALSE_DISCOVERIES):
        return Outcome("fails", *found, 0)
    needed = -ndtri(levels[half] if deciding > 0 else FALSE_DISCOVERIES) + ndtri(POWER)
    return Outcome("open", *found, float(np.ceil(n.sum() * ((needed / max(abs(deciding), 0.1)) ** 2 - 1))))
