"""The scale on which workers err by as much for large values as for small ones."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdbayes.data.values import SAMPLE, Valued, step_of
from crowdbayes.kernels.arrays import Reals
from crowdbayes.kernels.segments import owners

NAMES = {1.0: "linear", 0.5: "square-root", 0.0: "logarithmic"}
FEWEST, STRAY = 20, 0.02  # tasks to choose by; the share of answers that may be under 0


class Scale(NamedTuple):
    """A Box-Cox power of the value plus an offset, mirrored below 0."""

    power: float
    offset: float
    step: float  # to which answers are rounded
    least: float  # no value is lower: 0 or minus infinity

    def forward(self, values: Any) -> Reals:
        if self.power == 1:
            return np.asarray(values, float)
        grown = np.log1p(np.abs(values) / self.offset)
        return np.asarray(np.sign(values) * (np.expm1(self.power * grown) / self.power if self.power else grown))

    def back(self, places: Reals) -> Reals:
        if self.power != 1:
            grown = np.log1p(self.power * np.abs(places)) / self.power if self.power else np.abs(places)
            places = np.sign(places) * self.offset * np.expm1(np.minimum(grown, 300))
        return np.maximum(places, self.least)

    def rounding(self, values: Reals) -> Reals:
        """The variance that rounding adds to each answer."""
        slope = 1.0 if self.power == 1 else (1 + np.abs(values) / self.offset) ** (self.power - 1) / self.offset
        return np.broadcast_to((self.step * slope) ** 2 / 12, values.shape)


def medians(given: Valued, values: Reals) -> Reals:
    """By task, and NaN for one without answers."""
    found = pd.Series(values).groupby(owners(given.answers.indptr)).median()
    return np.asarray(found.reindex(range(len(given.answers.tasks))), float)


def choose_scale(given: Valued, counts: bool) -> Scale:
    """By how the scatter of a task's answers grows with its median. The linear scale needs no proof, and others do."""
    values, middle = given.value, medians(given, given.value)
    step, positive = step_of(values), middle[middle > 0]
    least = 0.0 if counts or values.min() >= 0 else -np.inf
    if np.mean(values < 0) > STRAY or not len(positive):
        return Scale(1.0, 1.0, step, least)
    offset = max(step / 2, float(np.quantile(positive, 0.05)) / 10)
    task = owners(given.answers.indptr)
    gaps, level = np.abs(np.diff(values)), middle[task[1:]]
    kept = np.flatnonzero((np.diff(task) == 0) & (gaps > 0) & (level > 0))
    kept = kept[:: 1 + len(kept) // SAMPLE]
    points = pd.DataFrame({"level": np.log(level[kept] + offset), "gap": np.log(gaps[kept])}).groupby(task[kept]).mean()
    if len(points) < FEWEST or not points["level"].std() > 1e-6:
        return Scale(0.5 if counts else 1.0, offset, step, least)
    from scipy.stats import theilslopes

    points = points.iloc[:: 1 + len(points) // 1000]
    slope, _, low, _ = theilslopes(points["gap"], points["level"], 0.99)
    power = 1.0 if not low > 0.25 else 0.5 if slope < 0.75 else 0.0
    return Scale(min(power, 0.5) if counts else power, offset, step, least)
