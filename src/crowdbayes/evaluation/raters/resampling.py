"""Intervals by resampling the tasks."""

from typing import Any

import numpy as np

from crowdbayes.kernels.arrays import Reals

DRAWS, MOST_BLOCKS = 1000, 500


class Resampler:
    """Sums anything over the tasks as they are, in the first row, and then over each resample of them.

    Many tasks are dealt at random into blocks, which are resampled in their place.
    """

    def __init__(self, used: Any, confidence: float, seed: int) -> None:
        """used marks the tasks that have answers."""
        rng, n = np.random.default_rng(seed), int(np.count_nonzero(used))
        self.n_blocks, self.block, self.level = min(n, MOST_BLOCKS), np.zeros(len(used), np.int64), confidence
        self.block[used] = rng.permutation(n) % self.n_blocks
        draws = rng.multinomial(self.n_blocks, np.full(self.n_blocks, 1 / self.n_blocks), DRAWS)
        self.weights = np.vstack([np.ones(self.n_blocks), draws])

    def __call__(self, task: Any, values: Any = None, column: Any = 0, width: int | None = None) -> Reals:
        """Of entries, each of a task. With a width, each column is summed apart."""
        cells = self.block[task] * (width or 1) + column
        sums = np.bincount(cells, values, self.n_blocks * (width or 1)).reshape(self.n_blocks, -1)
        return np.asarray(self.weights @ (sums if width else sums[:, 0]))

    def interval(self, values: Reals) -> dict[str, Any]:
        """A resample in which a figure is not defined is left out."""
        draws = np.sort(np.where(np.isfinite(values[1:]), values[1:], np.nan), axis=0)
        last = np.maximum(np.isfinite(draws).sum(axis=0, keepdims=True) - 1, 0)
        low, high = (
            np.take_along_axis(draws, np.rint(last * (1 + way * self.level) / 2).astype(int), 0)[0] for way in (-1, 1)
        )
        estimate = np.where(np.isfinite(values[0]), values[0], np.nan)[()]
        return {"estimate": estimate, "low": np.minimum(low, estimate), "high": np.maximum(high, estimate)}
