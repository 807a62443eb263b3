"""Numbers as people read them: rounded as the answers were, and counted in bands for a histogram."""

from collections import Counter
from itertools import pairwise

import numpy as np

from crowdbayes.kernels.arrays import Reals

BANDS, MOST_DIGITS = 12, 6


def digits_of(values: Reals) -> int:
    """The decimals that nine in ten of these numbers need at most, not counting the zeros that start a small one."""
    values = np.abs(values[np.isfinite(values) & (values != 0)])
    most = max(MOST_DIGITS - 1 - int(np.floor(np.log10(np.median(values)))), 0) if len(values) else 0
    return next((n for n in range(most) if np.isclose(values, values.round(n), 1e-9, 0).mean() >= 0.9), most)


def plain(value: float, digits: int) -> str:
    return f"{round(value, digits) + 0.0:,.{digits}f}"


def banded(values: Reals, digits: int = 0) -> Counter[str]:
    """From the lowest: how many have each value, or lie in each band. Empty bands are there too."""
    values = np.round(values[np.isfinite(values)], digits)
    if len(distinct := np.unique(values)) <= BANDS:
        return Counter({plain(own, digits): int((values == own).sum()) for own in distinct})
    unit, (low, high) = 10.0**-digits, np.quantile(values, [0.02, 0.98], method="nearest")
    if 0 < 100 * low < high:  # each band is then two or three times the last
        steps = np.outer(
            10.0 ** np.arange(np.floor(np.log10(low)), np.log10(high) + 1), [1, 2, 5] if high < 1e4 * low else [1]
        )
        edges = steps.ravel()[
            np.searchsorted(steps.ravel(), low, "right") - 1 : np.searchsorted(steps.ravel(), high, "right") + 1
        ]
    else:
        power = 10 ** np.floor(np.log10(width := max((high - low) / BANDS, unit)))
        step = next(own * power for own in (1, 2, 5, 10) if own * power >= width * (1 - 1e-9))
        edges = step * np.arange(np.floor(low / step), np.floor(high / step) + 2)
    edges = np.unique(edges.round(digits))
    under, *counts, over = np.bincount(np.searchsorted(edges, values, "right"), minlength=len(edges) + 1).tolist()
    names = [
        " to ".join(dict.fromkeys([plain(start, digits), plain(end - unit, digits)])) for start, end in pairwise(edges)
    ]
    found = {f"under {plain(edges[0], digits)}": under} if under else {}
    found |= dict(zip(names, counts, strict=True)) | ({f"{plain(edges[-1], digits)} or more": over} if over else {})
    return Counter(found)
