"""A kind that the package does not have: bearings on a compass, in whole degrees. It shows what a new one takes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr

from crowdbayes import InputError
from crowdbayes.base.measure import Measure, MeasureJudge, plain_outcome
from crowdbayes.base.registry import Kind
from crowdbayes.base.sheet import Judgement, positions
from crowdbayes.base.traits import Traits

NEAR = np.radians(15)  # a label within this is right
POINTS = np.array(["north", "east", "south", "west"])


@dataclass(frozen=True)
class Scorer:
    traits: Traits  # the logarithm of the errors' variance
    n_checks: int


class Judge(MeasureJudge):
    def spelled(self, labels):
        degrees = pd.to_numeric(pd.Series(labels, dtype=object), errors="coerce")
        if degrees.isna().any():
            raise InputError("a bearing must be a number of degrees")
        return [str(round(one) % 360) for one in degrees]

    def parsed(self, labels):
        return np.exp(1j * np.radians([float(label or "nan") for label in labels]))

    def agreement(self, labels, truth):
        return 1.0 * (np.abs(np.angle(self.parsed(labels) * self.parsed(truth).conj())) <= NEAR)

    def counted(self, labels, question, columns):
        quarter = np.round(np.angle(self.parsed(labels)) / np.pi * 2)[:, None] % 4
        return pd.DataFrame(1.0 * (quarter == np.arange(4)), columns=POINTS)

    def _examiner(self, sheet):
        variance = (
            np.exp(self.scorer.traits.of(sheet.workers, sheet.kin)[0]) if self.scorer else np.ones(len(sheet.workers))
        )
        weights = 1 / variance[sheet.worker]

        def examine(starts, ends):
            at, owner = positions(starts, ends)
            mean = _summed(owner, weights[at] * sheet.replies[sheet.reply[at]], len(starts))
            labels = np.where(ends > starts, self.spelled(np.degrees(np.angle(mean))), "").astype(object)
            return Judgement(labels.__getitem__, 2 * ndtr(NEAR * np.sqrt(np.abs(mean))) - 1)

        return examine

    def _error_rates(self, scorer, traits):
        return 2 * ndtr(-NEAR / np.exp(traits[0] / 2))


@dataclass(eq=False, repr=False, kw_only=True)
class Bearings(Measure):
    repeats: str = "first"
    n_jobs: int | None = None

    _kind, _scorer = "bearings", Scorer

    def _judge(self):
        return Judge(self)

    def _fitted(self, data, gold, earlier):
        def learn(sheet, known):
            """Each answer is compared with the gold, or else with the task's other answers."""
            given, owner, n = sheet.replies[sheet.reply], positions(*sheet.spans)[1], len(sheet.workers)
            true = self._judge().parsed(known)[owner]
            others = np.where(np.isnan(true), _summed(owner, given, len(known))[owner] - given, true)
            checked = np.abs(others) > 1e-9
            squares = np.bincount(sheet.worker, checked * np.angle(given * others.conj()) ** 2, n + 1)
            sizes = np.bincount(sheet.worker, checked, n + 1)
            usual = (squares.sum() + 0.1) / (sizes.sum() + 1)
            traits = Traits(pd.Index(sheet.workers), np.log((squares + 3 * usual) / (sizes + 3))[:, None], sizes[:-1])
            if earlier:
                return Scorer(earlier.traits.blended(traits), earlier.n_checks + int(checked.sum()))
            return Scorer(traits, int(checked.sum()))

        return plain_outcome(self, data, gold, learn)


def _summed(owner, values, n):
    return np.bincount(owner, values.real, n) + 1j * np.bincount(owner, values.imag, n)


KIND = Kind(models=(Bearings,))
