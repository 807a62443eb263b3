"""Drives the compiled sequential update, which serves prediction as well as retirement."""

from typing import NamedTuple

import numpy as np

from crowdbayes import _core
from crowdbayes.kernels.arrays import Codes, Offsets, Reals
from crowdbayes.kernels.runner import bounds, run, segment_spans
from crowdbayes.kernels.segments import owners

UNLIMITED = 2**31 - 1


class Evidence(NamedTuple):
    """Some answers, and what a fitted model makes of each. `walk` in src/core/sequential.pxi gives the shapes."""

    indptr: Offsets
    worker: Codes
    label: Codes
    source: Codes
    row: Codes
    names_class: Codes
    table: Reals
    prior: Reals
    power: Reals
    worth: Reals | None
    lead: Reals | None
    temper: Reals | None = None
    opening: Reals | None = None

    def votes(self) -> Reals:
        """By task: the number of its votes, each counted by its worth."""
        worth = np.append(self.names_class, 0.0)[self.row[self.label]]
        if self.worth is not None:
            worth *= self.worth[self.source[self.worker]]
        return np.bincount(owners(self.indptr), worth, len(self.indptr) - 1).astype(float)


class Walk(NamedTuple):
    probas: Reals
    used: Codes
    passed: Codes  # how many rungs of the ladder each task passed


def walk(
    evidence: Evidence,
    n_jobs: int | None,
    order: Codes | None = None,
    ladder: Reals | None = None,
    least: int = 0,
    most: int = UNLIMITED,
    rungs: Codes | None = None,
    trail: Reals | None = None,
) -> Walk:
    n = len(evidence.indptr) - 1
    probas, used, passed = np.empty((n, evidence.table.shape[2])), np.empty(n, np.int32), np.empty(n, np.int32)

    def step(span: slice) -> None:
        prior = evidence.prior[span] if len(evidence.prior) > 1 else evidence.prior
        temper, opening = (None if own is None else own[span] for own in (evidence.temper, evidence.opening))
        part = evidence._replace(indptr=bounds(evidence.indptr, span), prior=prior, temper=temper, opening=opening)
        _core.walk(*part, order, ladder, least, most, rungs, trail, probas[span], used[span], passed[span])

    run(step, segment_spans(evidence.indptr), n_jobs)
    return Walk(probas, used, passed)


def decide(probas: Reals) -> tuple[Codes, Codes]:
    """For each task the first of its most probable classes, and how many classes tie there."""
    best, n_tied = np.empty(len(probas), np.int32), np.empty(len(probas), np.int32)
    _core.decide(np.ascontiguousarray(probas), best, n_tied)
    return best, n_tied
