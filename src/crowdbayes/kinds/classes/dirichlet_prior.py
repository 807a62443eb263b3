"""Users' Dirichlet priors on the workers' confusion matrices."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed, quoted, warn
from crowdbayes.data.books import locate
from crowdbayes.data.priors import column_order, numbers
from crowdbayes.data.scheme import Scheme
from crowdbayes.kernels.arrays import Reals

PUBLISHED = (4.0, 1.0)


def dirichlet_prior(alpha0: Any, scheme: Scheme, workers: pd.Index) -> Reals:
    """(1 or workers, labels, classes), from any of the forms that BCC's alpha0 takes."""
    if isinstance(alpha0, pd.DataFrame) and alpha0.index.nlevels == 2:
        alpha0 = {worker: rows.droplevel(0) for worker, rows in alpha0.groupby(level=0, observed=True)}
    if isinstance(alpha0, Mapping):
        prior = np.repeat(_matrix(PUBLISHED, scheme)[None], len(workers), axis=0)
        ids = pd.Index(list(alpha0), dtype=object)
        places = locate(ids, workers)
        if (places < 0).any():
            warn(f"alpha0 lists workers who gave no answer: {listed(ids[places < 0], 3)}")
        for place, (worker, matrix) in zip(places, alpha0.items(), strict=True):
            if place >= 0:
                prior[place] = _matrix(matrix, scheme, f"alpha0 for worker {quoted(worker)}")
    elif not isinstance(alpha0, pd.DataFrame) and numbers(alpha0, "alpha0").ndim == 3:
        if len(alpha0) != len(workers):
            raise InputError(f"alpha0 has {len(alpha0):,} matrices for {len(workers):,} workers")
        prior = np.stack([_matrix(matrix, scheme) for matrix in alpha0])
    else:
        prior = _matrix(alpha0, scheme)[None]
    if not ((prior >= 1e-50) & (prior <= 1e12)).all():
        raise InputError("every entry of alpha0 must be above 0, and at most 1e12")
    return np.ascontiguousarray(prior)


def _matrix(values: Any, scheme: Scheme, what: str = "alpha0") -> Reals:
    array = numbers(values, what)
    if isinstance(values, pd.DataFrame):
        rows = column_order(values.index, scheme.labels, f"the index of {what}", "label")
        return array[np.ix_(rows, column_order(values.columns, scheme.classes, f"the columns of {what}"))]
    if array.shape == (2,):
        return np.asarray(np.where(scheme.pointing, array[0], array[1]))
    if array.shape != (len(scheme.classes), len(scheme.labels)):
        raise InputError(
            f"{what} has shape {array.shape}; it needs a row for each class ({listed(scheme.classes)}) "
            f"and a column for each label ({listed(scheme.labels)})"
        )
    return array.T
