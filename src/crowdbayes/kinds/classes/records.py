"""An earlier fit's counts where the labels are too many to keep a matrix for each worker."""

from typing import NamedTuple

import numpy as np

from crowdbayes.kernels.arrays import Codes, Reals, by_group


class Records(NamedTuple):
    tally: Reals  # (workers, labels): the answers
    hits: Reals  # by worker: the expected number of right ones
    source: Codes  # by worker: their matrix in shares
    shares: Reals  # (sources, labels, classes): how an answer is shared among the classes

    def counts(self, row: Codes) -> Reals:
        """As Stats has them, summed over the workers who have the same row. row may go on to further workers."""
        pairs, pair = np.unique(np.column_stack([row[: len(self.source)], self.source]), axis=0, return_inverse=True)
        counts = np.zeros((row.max() + 1, *self.shares.shape[1:]))
        for (new, old), tally in zip(pairs, by_group(self.tally, pair.ravel().astype(np.int32), 0), strict=True):
            counts[new] += tally[:, None] * self.shares[old]
        return counts
