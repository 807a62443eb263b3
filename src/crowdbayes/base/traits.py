"""Numbers that describe each worker, and what a newcomer is given."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from crowdbayes.data.books import extended, locate, words
from crowdbayes.kernels.arrays import Reals, by_group

RECORD, POOLING = 10.0, 3.0  # a record of so many answers counts as half a worker; the crowd counts as so many


class Kin(NamedTuple):
    """Attributes by worker, as folded text."""

    known: pd.DataFrame  # of those whom the model was fitted on
    given: pd.DataFrame  # of those who are being judged

    def shifts(self, workers: pd.Index, traits: "Traits") -> Reals:
        """How far the known members of each one's groups are from a newcomer, averaged over the attributes."""
        weights, apart = traits.sizes / (traits.sizes + RECORD), traits.values[:-1] - traits.values[-1]
        shifts = np.zeros((len(workers), apart.shape[1]))
        for name, column in self.known.items():
            codes, groups = pd.factorize(column.mask(column == ""))
            group = np.append(codes, -1)[locate(traits.workers, column.index)] % (len(groups) + 1)
            means = by_group(weights[:, None] * apart, group.astype(np.int32), len(groups) + 1)
            means /= np.bincount(group, weights, len(means))[:, None] + POOLING
            means[-1] = 0
            shifts += means[
                np.append(groups.get_indexer(pd.Index(self.given[name])), -1)[locate(workers, self.given.index)]
            ]
        return shifts / self.known.shape[1]


class Traits(NamedTuple):
    """What is known of each worker."""

    workers: pd.Index
    values: Reals  # (workers + 1, traits). The last row is a newcomer's
    sizes: Reals  # the answers that each row but that one rests on

    def of(self, workers: Any, kin: Kin | None = None) -> Reals:
        """(traits, workers). One who is not known is like the others of their groups."""
        values = self.values[places := locate(workers := pd.Index(workers), self.workers)]
        if kin is not None and (places < 0).any():
            values[places < 0] += kin.shifts(workers[places < 0], self)
        return np.asarray(values.T)

    def blended(self, other: "Traits") -> "Traits":
        """With another fit's, each by the answers that it rests on."""
        workers = extended(words(self.workers), words(other.workers))[1]
        sums, sizes = np.zeros((len(workers) + 1, self.values.shape[1])), np.zeros(len(workers) + 1)
        for one in (self, other):
            rows, weights = np.append(locate(one.workers, workers), -1), np.append(one.sizes, one.sizes.sum()) + 1e-9
            sums[rows] += weights[:, None] * one.values
            sizes[rows] += weights
        return Traits(workers, sums / sizes[:, None], sizes[:-1])

    def checked(self) -> Self:
        if (
            self.values.ndim != 2
            or len(self.values) != len(self.workers) + 1
            or self.sizes.shape != (len(self.workers),)
        ):
            raise ValueError("its arrays do not fit together")
        return self
