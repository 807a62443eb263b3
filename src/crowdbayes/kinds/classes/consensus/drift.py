"""Where a worker's skill changes. Each stretch of their answers is then fitted as a worker of its own."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdbayes.kernels.arrays import Codes, Flags, Offsets, Reals
from crowdbayes.kernels.runner import bounds, run, segment_spans
from crowdbayes.kernels.segments import group, owners, sort_within
from crowdbayes.kinds.classes.consensus.screening import Voices, lean
from crowdbayes.kinds.classes.problem import Problem

CHANGE = 4.0  # standard errors at the best cut: under one steady worker in a hundred has that by chance
SHORTEST, SPLITS = 10, 3  # answers in a stretch; rounds of cutting every stretch in two
APPRENTICESHIPS, LEARNING = (5, 10, 20, 40, 80), 5.0  # answers after which the whole crowd may improve; standard errors
CUT = np.dtype([("worker", np.int64), ("nth", np.int64), ("moment", np.complex128)])  # the answer that begins a stretch


class Stretches(NamedTuple):
    problem: Problem  # whose workers they are. A worker's first has their own code, and later ones follow all of those
    owner: Codes  # by stretch: its worker
    abrupt: Flags  # by worker: whether their own record shows a change
    early: Flags | None  # by stretch, if the crowd as a whole learns: whether it is an apprenticeship


class _Found(NamedTuple):
    """In the records of some workers."""

    changes: Any  # of CUT
    ends: list[Any]  # the same, for each length of an apprenticeship
    lags: Reals  # (those lengths, 2): how much worse the first answers are than the later, and the sum of its squares


def stretches(problem: Problem, voices: Voices, single: Flags) -> Stretches | None:
    """voices are the screen's. Only the single workers have a record: the others stand for several."""
    found, n_workers = problem.by_worker(_sides, _read, voices, problem.gold_tally, single), len(single)
    cuts, lags = np.concatenate([own.changes for own in found]), np.sum([own.lags for own in found], axis=0)
    abrupt, scores, learned = (
        np.bincount(cuts["worker"], minlength=n_workers) > 0,
        lags[:, 0] / np.sqrt(lags[:, 1] + 1),
        0,
    )
    if scores.max() > LEARNING:
        learned = APPRENTICESHIPS[scores.argmax()]
        cuts = np.unique(np.concatenate([cuts, *(own.ends[scores.argmax()] for own in found)]))
    if not len(cuts):
        return None
    owner = np.append(np.arange(n_workers), cuts["worker"]).astype(np.int32)
    early = np.append(np.zeros(n_workers), cuts["nth"]) < learned if learned else None
    return Stretches(problem.changed(_split, owner, cuts), owner, abrupt, early)


def _sides(problem: Problem, voices: Voices, gold_tally: Offsets, single: Flags) -> tuple[Codes, Any, Any]:
    """For each answer: its worker, its moment, and whether the others lean to it (1), away from it (-1) or neither."""
    answers, named, leans = problem.answers, problem.named, lean(problem, voices, gold_tally)
    own = (voices.strength[:, None] * (1 - voices.habits[:, problem.scheme.label_class])).ravel()
    sides = np.empty(len(answers), np.int8)

    def step(span: slice) -> None:
        part = slice(answers.indptr[span.start], answers.indptr[span.stop])
        cell = owners(bounds(answers.indptr, span)) * leans.shape[1] + named[part]
        support = leans[span].take(cell) - own.take(problem.rows[part])
        sides[part] = np.sign(support) * ((np.abs(support) > 1e-9) & (named[part] >= 0))

    run(step, segment_spans(answers.indptr), problem.n_jobs)
    kept = slice(None) if single.all() else single[answers.worker]
    return answers.worker[kept], problem.moments[kept], sides[kept]


def _read(worker: Codes, moment: Any, sides: Any) -> _Found:
    order: Any
    if moment.dtype == np.int32:
        indptr, order = group(worker, int(worker.max(initial=0)) + 1)
        sort_within(indptr, moment, order, None)
    else:
        indptr, order = np.append(0, np.cumsum(np.bincount(worker))), np.lexsort((moment.imag, moment.real, worker))
    sides = sides.take(order)
    blanks = np.flatnonzero(sides == 0)
    running = np.cumsum(np.append(np.int8(0), sides[sides != 0]), dtype=np.int32)
    seen = indptr - blanks.searchsorted(indptr)
    places = changes(running, seen)
    places += (blanks - np.arange(len(blanks))).searchsorted(places, "right")

    def cuts(places: Offsets) -> Any:
        found = np.empty(len(places), CUT)
        found["worker"], found["moment"] = worker[order[places]], moment[order[places]]
        found["nth"] = places - indptr[found["worker"]]
        return found

    ends = [cuts(indptr[:-1][np.diff(indptr) > length] + length) for length in APPRENTICESHIPS]
    return _Found(cuts(places), ends, np.array([_lag(running, seen, length) for length in APPRENTICESHIPS]))


def _split(problem: Problem, owner: Codes, cuts: Any) -> Problem:
    n_workers, worker, earlier = len(owner) - len(cuts), problem.answers.worker.copy(), problem.earlier
    at = np.flatnonzero(np.bincount(cuts["worker"], minlength=n_workers).astype(bool)[worker])
    coming = cuts["worker"].searchsorted(np.arange(n_workers))[worker[at]]
    whose, moments = (
        np.append(cuts["worker"], -1),
        cuts["moment"] if np.iscomplexobj(problem.moments) else cuts["moment"].real,
    )
    while len(at):
        past = (whose[coming] == owner[worker[at]]) & (problem.moments[at] >= moments.take(coming, mode="clip"))
        at, coming = at[past], coming[past] + 1
        worker[at] = n_workers + coming - 1
    if earlier and not earlier.records:  # its answers belong to the first stretches
        counts = np.pad(earlier.stats.counts, ((0, len(cuts)), (0, 0), (0, 0)))
        earlier = earlier._replace(stats=replace(earlier.stats, counts=counts))
    answers = replace(problem.answers, workers=pd.RangeIndex(len(owner)), worker=worker)
    return replace(problem, answers=answers, attributes=problem.attributes.iloc[owner], earlier=earlier)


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


def _lag(running: Codes, indptr: Offsets, length: int) -> tuple[float, float]:
    start, size = indptr[:-1][np.diff(indptr) > length], np.diff(indptr)[np.diff(indptr) > length]
    lag = length * (running[start + size] - running[start]) / size - (running[start + length] - running[start])
    return float(lag.sum()), float(lag @ lag)
