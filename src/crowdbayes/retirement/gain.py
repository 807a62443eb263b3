"""What one more answer would be worth."""

from typing import Any

import numpy as np

from crowdbayes.data.scheme import Scheme
from crowdbayes.kernels.arrays import Reals, normalised
from crowdbayes.models.fitted import Tables


def expected_gain(probas: Reals, used: Any, tables: Tables, source: int, scheme: Scheme) -> Reals:
    """By task: the mutual information, in bits, between its class and a vote from the source.

    Where workers err together a further vote is partly an echo, so it is scaled by what the calibration makes of it.
    """
    likelihood = normalised(np.exp(tables.table[source][scheme.label_class >= 0]), axis=0)
    information = _entropy(probas @ likelihood.T) - probas @ _entropy(likelihood.T)
    before, after = (n * tables.power[np.minimum(n, len(tables.power) - 1)] for n in (used, used + 1))
    return np.asarray(np.maximum(information, 0) * np.maximum(after - before, 1e-6))


def _entropy(rows: Reals) -> Reals:
    return np.asarray(-np.einsum("il,il->i", rows, np.log2(np.maximum(rows, 1e-300))))
