"""Drives the compiled sequential update, which serves prediction as well as retirement."""

from typing import NamedTuple

import numpy as np

from crowdbayes import _core
from crowdbayes.kernels.arrays import Codes, Flags, Offsets, Reals
from crowdbayes.kernels.runner import bounds, run, segment_spans

UNLIMITED = 2**31 - 1


class Evidence(NamedTuple):
    """Some answers, and what a fitted model makes of each. `walk` in src/sequential.pxi gives the shapes."""

    indptr: Offsets
    worker: Codes
    label: Codes
    source: Codes
    row: Codes
    names_class: Flags
    table: Reals
    prior: Reals
    power: Reals


class Rule(NamedTuple):
    log_odds: Reals | None = None  # a threshold per class; None never stops
    least: int = 0
    most: int = UNLIMITED


class Walk(NamedTuple):
    probas: Reals
    used: Codes
    stopped: Flags


def walk(evidence: Evidence, rule: Rule, order: Codes | None, n_jobs: int | None) -> Walk:
    n = len(evidence.indptr) - 1
    probas, used, stopped = np.empty((n, evidence.table.shape[2])), np.empty(n, np.int32), np.empty(n, np.int8)

    def step(span: slice) -> None:
        _core.walk(
            bounds(evidence.indptr, span),
            order,
            evidence.worker,
            evidence.label,
            evidence.source,
            evidence.row,
            evidence.names_class.view(np.uint8),
            evidence.table,
            evidence.prior[span] if len(evidence.prior) > 1 else evidence.prior,
            evidence.power,
            *rule,
            probas[span],
            used[span],
            stopped[span],
        )

    run(step, segment_spans(evidence.indptr), n_jobs)
    return Walk(probas, used, stopped.view(np.bool_))


def decide(probas: Reals) -> tuple[Codes, Codes]:
    """For each task the first of its most probable classes, and how many classes tie there."""
    best, n_tied = np.empty(len(probas), np.int32), np.empty(len(probas), np.int32)
    _core.decide(np.ascontiguousarray(probas), best, n_tied)
    return best, n_tied
