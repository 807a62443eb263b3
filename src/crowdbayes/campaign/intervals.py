"""Intervals that hold however often one looks."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaln

CONFIDENCE = 0.95
_GRID = np.r_[np.geomspace(1e-6, 0.01, 400), np.linspace(0.01, 0.99, 4000), 1 - np.geomspace(0.01, 1e-6, 400)]


class Interval(NamedTuple):
    """An estimate, and the range that holds the truth with 95% confidence."""

    estimate: float
    low: float
    high: float

    def __str__(self) -> str:
        if np.isnan(self.estimate):
            return "not measured yet"
        return f"{self.estimate:.1%} ({self.low:.1%} to {self.high:.1%})"


def mean_range(total: float, n: int, guess: tuple[float, float] = (0.5, 2.0)) -> tuple[float, float]:
    """For the mean of independent values in [0, 1]: Robbins's confidence sequence, with a beta mixture.

    A mean is ruled out once the mixture explains the values 1 / (1 - CONFIDENCE) times as well. That ratio is a
    supermartingale under the true mean, so by Ville's inequality it gets there, at any n, with at most that chance.
    guess holds the beta's parameters. They decide where the range is narrowest, and not whether it holds.
    """
    mixture = betaln(guess[0] + total, guess[1] + n - total) - betaln(*guess)
    kept = np.flatnonzero(total * np.log(_GRID) + (n - total) * np.log1p(-_GRID) > mixture + np.log(1 - CONFIDENCE))
    if not len(kept):  # narrower than the grid
        kept = np.clip(np.searchsorted(_GRID, total / n) + np.array([-1, 0]), 0, len(_GRID) - 1)
    edges = np.r_[0, _GRID, 1]
    return float(edges[kept[0]]), float(edges[kept[-1] + 2])


def within(estimate: float, low: float, high: float) -> Interval:
    return Interval(float(np.clip(estimate, low, high)), float(low), float(high))
