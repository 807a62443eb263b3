"""How often a label is really wrong, given the model's doubt of it, as the audit's verdicts show."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from crowdbayes.kernels.arrays import Reals, normalised

PLACES = np.linspace(-9, 3, 49)  # the log-odds of doubts
PIVOT = -2.0
# A curve shifts and tilts those log-odds, and adds errors that no confidence rules out. Each value has a prior weight.
SHIFTS, TILTS = np.linspace(-2.5, 3.5, 19), np.array([0.5, 0.7, 1.0, 1.4, 2.0])
FLOORS, FLOOR_WEIGHTS = np.array([0, 0.01, 0.025, 0.05, 0.1, 0.2]), np.array([16, 4, 2, 1, 0.4, 0.15])
SHIFT_SPREAD, TILT_SPREAD = 0.7, 0.3

_SHIFT, _TILT, _FLOOR = (grid.ravel() for grid in np.meshgrid(SHIFTS, TILTS, np.arange(len(FLOORS))))
_CURVES = expit(PIVOT + _SHIFT[:, None] + _TILT[:, None] * (PLACES - PIVOT))
_CURVES += FLOORS[_FLOOR, None] * (1 - _CURVES)
_PRIOR = np.log(FLOOR_WEIGHTS[_FLOOR]) - ((_SHIFT / SHIFT_SPREAD) ** 2 + (np.log(_TILT) / TILT_SPREAD) ** 2) / 2


class Reliability(NamedTuple):
    """A posterior over curves. It only steers a campaign: what is promised rests on counting."""

    weights: Reals

    @classmethod
    def of(cls, doubts: Reals, losses: Reals) -> Self:
        wrong, right = (np.bincount(_places(doubts), own, len(PLACES)) for own in (losses, 1 - losses))
        scores = _PRIOR + np.log(_CURVES) @ wrong + np.log1p(-_CURVES) @ right
        return cls(normalised(np.exp(scores - scores.max())))

    def errors(self, doubts: Reals) -> Reals:
        """The chance that each label is wrong."""
        return np.asarray((self.weights @ _CURVES)[_places(doubts)])

    def mean_errors(self, doubts: Reals) -> Reals:
        """Of these labels, under each curve."""
        return np.asarray(_CURVES @ np.bincount(_places(doubts), minlength=len(PLACES)) / max(len(doubts), 1))


def _places(doubts: Reals) -> Reals:
    steps = (logit(np.clip(doubts, 1e-9, 1 - 1e-9)) - PLACES[0]) / (PLACES[1] - PLACES[0])
    return np.asarray(np.clip(np.rint(steps), 0, len(PLACES) - 1).astype(np.int64))
