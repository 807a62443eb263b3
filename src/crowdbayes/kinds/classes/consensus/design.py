"""Workers' attributes as terms of a regression."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdbayes._errors import listed, quoted, warn
from crowdbayes.data.attributes import MISSING, crossed, group_codes
from crowdbayes.kernels.arrays import Codes, Reals

MOST_LEVELS = 8  # an attribute whose values are numbers, and more varied than this, has a smooth effect
KNOTS = 5


class Term(NamedTuple):
    """Each worker's effect is a blend of two of the term's effects. The last one is 0, and stands for "unknown"."""

    low: Codes
    high: Codes
    share: Reals  # of high
    size: int

    def effects(self, values: Reals) -> Reals:
        padded = np.vstack([values, np.zeros(values.shape[1])])
        if not self.share.any():
            return padded[self.low]
        return np.asarray(padded[self.low] * (1 - self.share[:, None]) + padded[self.high] * self.share[:, None])

    def totals(self, values: Reals) -> Reals:
        """The transpose of effects."""
        parts = [(self.low, 1 - self.share), (self.high, self.share)][: 1 + bool(self.share.any())]
        sums = [[np.bincount(at, share * column, self.size + 1) for column in values.T] for at, share in parts]
        return np.asarray(np.sum(sums, axis=0).T[:-1], float)


def learn_design(attributes: pd.DataFrame) -> list[dict[str, Any]]:
    """A term for each attribute, and one for the combinations of those that are categories."""
    design: list[dict[str, Any]] = []
    for name in attributes:
        numbers = _numbers(attributes[name])
        known = np.isfinite(numbers)
        unread = attributes[name][~known & (attributes[name] != MISSING)]
        varied = len(np.unique(numbers[known])) > MOST_LEVELS
        smooth = varied and known.sum() >= 4 * len(unread)
        if varied and len(unread):
            outcome = "they count as missing" if smooth else "so all of its values count as categories"
            examples = listed(unread.unique(), 3)
            warn(f"{quoted(name)} has numbers, and values that are not plain numbers ({examples}); {outcome}")
        if smooth:
            knots = np.unique(np.quantile(numbers[known], np.linspace(0.02, 0.98, KNOTS)))
            design.append({"by": [name], "knots": knots})
        else:
            design.append({"by": [name], "groups": crossed(attributes[[name]])[1]})
    categories = [term["by"][0] for term in design if "groups" in term]
    if len(categories) > 1:
        design.append({"by": categories, "groups": crossed(attributes[categories])[1]})
    return design


def terms(design: list[dict[str, Any]], attributes: pd.DataFrame) -> list[Term]:
    return [_smooth(term, attributes) if "knots" in term else _grouped(term, attributes) for term in design]


def categories(codes: Any, size: int) -> Term:
    return Term(codes.astype(np.int32), codes.astype(np.int32), np.zeros(len(codes)), size)


def _grouped(term: dict[str, Any], attributes: pd.DataFrame) -> Term:
    size, codes = len(term["groups"]), group_codes(attributes[term["by"]], term["groups"])
    codes[codes < 0] = size
    return categories(codes, size)


def _smooth(term: dict[str, Any], attributes: pd.DataFrame) -> Term:
    """Straight lines between the knots, and one more effect for workers who gave no number."""
    knots, numbers = term["knots"], _numbers(attributes[term["by"][0]])
    position = np.where(np.isfinite(numbers), np.interp(numbers, knots, np.arange(len(knots))), len(knots))
    low = position.astype(np.int32)
    return Term(low, low + np.int32(1), position - low, len(knots) + 1)


def _numbers(words: "pd.Series[Any]") -> Reals:
    """NaN for what is no plain number. A comma is a decimal point, unless it could as well separate thousands."""
    plain = words.str.replace(r"^(?!-?[1-9]\d{0,2},\d{3}$)(-?\d+),", r"\1.", regex=True)
    return np.asarray(pd.to_numeric(plain, errors="coerce"), float)
