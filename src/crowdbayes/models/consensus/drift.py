"""Where a worker's skill changes. Each stretch of their answers is then fitted as a worker of its own."""

from typing import NamedTuple

import numpy as np

from crowdbayes.kernels.arrays import Codes, Flags, Offsets
from crowdbayes.kernels.runner import bounds, run, segment_spans
from crowdbayes.kernels.segments import owners, sort_within
from crowdbayes.models.consensus.screening import Screen
from crowdbayes.models.problem import Problem

CHANGE = 4.0  # standard errors at the best cut: under one steady worker in a hundred has that by chance
SHORTEST, SPLITS = 10, 3  # answers in a stretch; rounds of cutting every stretch in two
APPRENTICESHIPS, LEARNING = (5, 10, 20, 40, 80), 5.0  # answers after which the whole crowd may improve; standard errors


class Stretches(NamedTuple):
    worker: Codes  # by answer: its stretch. A worker's first has their own code, and later ones follow all of those
    owner: Codes  # by stretch: its worker
    abrupt: Flags  # by worker: whether their own record shows a change
    early: Flags | None  # by stretch, if the crowd as a whole learns: whether it is an apprenticeship


def stretches(problem: Problem, screen: Screen, indptr: Offsets, order: Codes) -> Stretches | None:
    """order has a segment of positions for each worker, and is sorted by time in place."""
    answers, named, lean = problem.answers, problem.named, screen.lean
    sort_within(indptr, answers.arrival, order, None, problem.n_jobs)
    own, sides = np.einsum("klj,lj->kl", screen.table, problem.scheme.pointing).ravel(), np.empty(len(answers), np.int8)

    def step(span: slice) -> None:
        """For each vote, whether the other workers lean to it (1), away from it (-1) or neither."""
        part = slice(answers.indptr[span.start], answers.indptr[span.stop])
        cell = owners(bounds(answers.indptr, span)) * lean.shape[1] + named[part]
        support = lean[span].take(cell) - own.take(problem.rows[part])
        sides[part] = np.sign(support) * ((np.abs(support) > 1e-9) & (named[part] >= 0))

    run(step, segment_spans(answers.indptr), problem.n_jobs)
    sides = sides.take(order)
    blanks = np.flatnonzero(sides == 0)
    running = np.cumsum(np.append(np.int8(0), sides[sides != 0]), dtype=np.int32)
    seen = indptr - blanks.searchsorted(indptr)
    cuts, learned = changes(running, seen), _apprenticeship(running, seen)
    cuts += (blanks - np.arange(len(blanks))).searchsorted(cuts, "right")
    abrupt = np.diff(cuts.searchsorted(indptr)) > 0
    if learned:
        cuts = np.union1d(cuts, indptr[:-1][np.diff(indptr) > learned] + learned)
    if not len(cuts):
        return None
    owner = np.searchsorted(indptr, cuts, "right") - 1
    begins = np.concatenate([indptr[:-1], cuts])
    rank, worker = np.argsort(begins, kind="stable").astype(np.int32), np.empty(len(answers), np.int32)
    worker[order] = rank[owners(np.append(begins[rank], len(answers)))]
    owner = np.concatenate([np.arange(len(answers.workers)), owner])
    return Stretches(worker, owner.astype(np.int32), abrupt, begins - indptr[owner] < learned if learned else None)


def changes(running: Codes, indptr: Offsets) -> Offsets:
    """The places within segments at which the mean of values of ±1 changes, from their running sum."""
    start, stop, found = indptr[:-1], indptr[1:], [indptr[:0]]
    for _ in range(SPLITS):
        start, stop = start[stop - start >= 2 * SHORTEST], stop[stop - start >= 2 * SHORTEST]
        if not len(start):
            break
        size = stop - start
        step = 1 + size // 50  # about fifty places are tried
        tried = (size - 2 * SHORTEST) // step + 1
        at, first = np.repeat(np.arange(len(size)), tried), np.cumsum(tried) - tried
        left = SHORTEST + (np.arange(len(at)) - first[at]) * step[at]
        mean = (running[stop] - running[start]) / size
        variance = np.maximum(1 - mean**2, 0.4)  # a few slips of a nearly perfect worker are no change
        excess = running[start[at] + left] - running[start[at]] - left * mean[at]
        strength = excess**2 / (variance[at] * left * (1 - left / size[at]))
        best = np.flatnonzero((strength == np.maximum.reduceat(strength, first)[at]) & (strength > CHANGE**2))
        split, once = np.unique(at[best], return_index=True)
        found.append(start[split] + left[best[once]])
        start, stop = np.append(start[split], found[-1]), np.append(found[-1], stop[split])
    return np.sort(np.concatenate(found))


def _apprenticeship(running: Codes, indptr: Offsets) -> int:
    """The number of first answers that are clearly worse than the same workers' later ones, or 0."""
    scores = {0: LEARNING}
    for length in APPRENTICESHIPS:
        start, size = indptr[:-1][np.diff(indptr) > length], np.diff(indptr)[np.diff(indptr) > length]
        lag = length * (running[start + size] - running[start]) / size - (running[start + length] - running[start])
        scores[length] = lag.sum() / np.sqrt(lag @ lag + 1)
    return max(scores, key=scores.__getitem__)
