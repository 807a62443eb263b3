"""Workers who gave one answer, which tells nothing of them. Where there are many, those with the same label and
attributes share a row."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from crowdbayes.data.attributes import crossed
from crowdbayes.kernels.arrays import Codes, Reals
from crowdbayes.kinds.classes.fitted import Fit
from crowdbayes.kinds.classes.problem import Problem

MANY = 2000  # fewer cost little time
FEW = 200  # are enough if they give half of the answers: traits fitted to one answer each can then turn the classes
BY_WORKER = ("skill_error", "trust", "copy_group", "share", "changed")  # of a fit's details


class Alike(NamedTuple):
    problem: Problem  # whose workers are the rows
    members: Reals  # by row
    row: Codes | None = None  # by worker, if any share one

    def expanded(self, fit: Fit, workers: pd.Index) -> Fit:
        """From a fit to the rows, to one that describes each worker."""
        if self.row is None:
            return fit
        details = fit.details | {name: fit.details[name].take(self.row, axis=0) for name in BY_WORKER}
        scorer = replace(fit.scorer, workers=workers, source=fit.scorer.source[self.row])
        if fit.shares_counts:
            each = {name: (details[name].T / self.members).T.take(self.row, axis=0) for name in ("tally", "hits")}
            return fit._replace(scorer=scorer, details=details | each)
        counts = (fit.counts / self.members[:, None, None]).take(self.row, axis=0)
        details["matrices"] = details["matrices"].take(self.row, axis=0)
        return fit._replace(scorer=scorer, counts=counts, details=details)


def one_offs(problem: Problem) -> Alike:
    n_workers, n_labels, _ = problem.shape
    enough = np.clip(problem.n_answers / 2, FEW, MANY)
    if n_workers < enough or problem.earlier:
        return Alike(problem, np.ones(n_workers))
    given = problem.total(Problem.row_tally)
    once = np.flatnonzero(np.einsum("kl->k", given) == 1)
    if len(once) < enough:
        return Alike(problem, np.ones(n_workers))
    record = (given @ np.arange(n_labels))[once]
    if len(problem.attributes.columns):
        record += n_labels * crossed(problem.attributes.iloc[once])[0].astype(np.int64)
    _, first, same = np.unique(record, return_index=True, return_inverse=True)
    speaker = np.arange(n_workers)
    speaker[once] = once[first][same]
    row = (np.cumsum(speaker == np.arange(n_workers), dtype=np.int32) - 1)[speaker]
    return Alike(problem.changed(Problem.merged, row), np.bincount(row).astype(float), row)
