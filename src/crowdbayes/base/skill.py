"""How much a vote tells, which is all that planning and routing know of a kind.

A task has sides, one of which is true: its classes, or else its label and that label's rivals.
"""

from typing import Any, NamedTuple

import numpy as np

from crowdbayes.kernels.arrays import Reals

COMMONEST = 12  # so many of the sides stand for all


class Signal(NamedTuple):
    """The average vote."""

    proportions: Reals  # of the sides
    error: float  # as `Skill.confusion`
    worth: float  # in the discount
    power: Reals  # the discount, by number of votes
    calibrated: bool = True  # whether the scorer's own probabilities take that discount


class Skill(NamedTuple):
    """One worker's votes."""

    likelihood: Reals  # (votes, sides): P(vote | side)
    pointing: Reals  # (votes, sides): whether that vote is right
    power: Reals
    n_known: float  # the answers that this rests on

    def accuracy(self, proportions: Reals) -> float:
        return float(np.einsum("lj,lj,j", self.likelihood, self.pointing, proportions))

    def confusion(self, proportions: Reals) -> float:
        """How often a vote fails to tell two sides apart. It is a half for one who guesses, however they do."""
        common = np.argsort(-proportions, kind="stable")[:COMMONEST]
        own, chances = self.likelihood[:, common], np.outer(proportions[common], proportions[common])
        np.fill_diagonal(chances, 0)
        overlap = np.minimum(own[:, :, None], own[:, None, :]).sum(axis=0)
        return float((overlap * chances).sum() / chances.sum() / 2) if len(common) > 1 else 0.5

    def gain(self, probas: Reals, votes: Any) -> Reals:
        """By task: the mutual information, in bits, between its side and one more vote.

        Where workers err together a vote is partly an echo, so it is scaled by what the calibration makes of it.
        """
        information = _entropy(probas @ self.likelihood.T) - probas @ _entropy(self.likelihood.T)
        more = (votes + 1) * discount(self.power, votes + 1) - votes * discount(self.power, votes)
        return np.asarray(np.maximum(information, 0) * np.maximum(more, 1e-6))


def discount(power: Reals, votes: Any) -> Reals:
    """The factor on the summed evidence of so many votes, each counted by its worth."""
    return np.asarray(1 / np.interp(votes, np.arange(len(power)), 1 / power))


def _entropy(rows: Reals) -> Reals:
    return np.asarray(-np.einsum("il,il->i", rows, np.log2(np.maximum(rows, 1e-300))))
