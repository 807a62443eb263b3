"""The kernels for numbers and marks, written slowly and literally."""

import numpy as np
from scipy import stats


def posterior(values, scales, tail, levels):
    """On a fine grid: a value's quantiles, the means of u, u e and u e² for each answer, and the mean penalty."""
    grid = np.sinh(np.linspace(-7, 7, 200_001))
    errors = (values[:, None] - grid) / scales[:, None]
    weights = stats.t.pdf(grid, 4) * stats.t.pdf(errors, tail).prod(axis=0) * np.gradient(grid)
    weights /= weights.sum()
    u = (tail + 1) / (tail + errors**2)
    moments = np.array([(u * errors**power) @ weights for power in range(3)])
    return np.interp(levels, weights.cumsum(), grid), moments, np.log1p(errors**2 / tail).sum(axis=0) @ weights


def match(views, variances, alone, tail, sweeps):
    """One image's objects, as sets of (view, mark). Each view in turn takes the best pairs first."""
    objects, seen = [], {at for at, view in enumerate(views) if not len(view)}
    for _ in range(sweeps):
        for at, view in enumerate(views):
            seen.add(at)
            objects = [kept for members in objects if (kept := {one for one in members if one[0] != at})]
            pairs, others = [], len(seen) - 1
            for number, members in enumerate(objects):
                weights = np.array([1 / variances[v] for v, _ in members])
                centre = np.average([views[v][m] for v, m in members], axis=0, weights=weights)
                spread, size = variances[at] + 1 / weights.sum(), len(members)
                for place, mark in enumerate(view):
                    gaps = (mark - centre) ** 2
                    if len(mark) == 4:
                        gaps /= np.tile((mark[2:] - mark[:2]) * (centre[2:] - centre[:2]), 2)
                    gain = np.log((size - 0.5) / (others - size + 1)) - len(mark) / 2 * np.log(spread)
                    pairs.append((gain - (tail + len(mark)) / 2 * np.log1p(gaps.sum() / spread / tail), place, number))
            free, taken = set(range(len(view))), set()
            for gain, place, number in sorted(pairs, reverse=True):
                if gain > alone and place in free and number not in taken:
                    objects[number].add((at, place))
                    free.remove(place)
                    taken.add(number)
            objects += [{(at, place)} for place in free]
    return objects
