"""Gathers marks into objects, and learns from those how precisely each worker draws."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln

from crowdbayes import _core
from crowdbayes.data.marks import Marked
from crowdbayes.data.values import step_of
from crowdbayes.kernels.arrays import Codes, Offsets, Reals
from crowdbayes.kernels.runner import CHUNK, bounds, run, segment_spans
from crowdbayes.kernels.segments import owners

TAIL, REACH = 4.0, 9.0  # the errors' degrees of freedom; the standard deviations beyond which nothing joins
ROUNDS, SETTLED = 8, 0.03  # the most; and the change in the workers' log-variances that ends them
POOLING = 6.0  # the crowd's variance counts as so many of a worker's marks
SAMPLE, NEAR = 5_000, 0.3  # marks that give the first scale; the quantile of their distances to a neighbour that does
BOX_ERROR, POINT_ERROR = 0.1, 0.01  # as shares of a box and of the field, where no two workers can be compared


class Field(NamedTuple):
    """Where a mark lands that belongs to no object found so far."""

    log_room: float  # of the space over which such marks spread: an area, and for boxes also their range of sizes
    step: float  # to which coordinates are rounded


class Objects(NamedTuple):
    of_mark: Offsets
    task: Codes
    size: Offsets  # marks
    places: Reals
    squares: Reals  # by mark: its squared distance from its object,
    weight: Reals  # its precision times the weight that it deserves,
    share: Reals  # and that as a share of its object's


def learn_matching(marks: Marked, n_jobs: int | None) -> tuple[Field, Reals, Reals]:
    """The field; and by worker, with a last entry for a newcomer, their variance and their lone marks in a view."""
    n, d, worker = len(marks.workers), marks.places.shape[1], marks.worker[marks.view]
    views = np.bincount(marks.worker, minlength=n + 1)
    field, usual = _first_guess(marks)
    variance, lone = np.full(n + 1, usual), np.full(n + 1, 0.2 * (len(worker) + 1) / (views.sum() + 1))
    least, found = 1e-4 * usual, np.full(len(worker), -1)
    for _ in range(ROUNDS):
        objects = gather(marks, field, variance, lone, n_jobs, found, 2)
        shared = objects.size[objects.of_mark] > 1
        freedom = np.bincount(worker, shared * (1 - objects.share), n + 1)
        squares = np.bincount(worker, shared * objects.weight * variance[worker] * objects.squares, n + 1) / d
        usual = max(float(np.exp(np.average(np.log((squares + usual) / (freedom + 1)), weights=freedom + 1e-9))), least)
        before, variance = variance, np.maximum((squares + POOLING * usual) / (freedom + POOLING), least)
        lone = (np.bincount(worker, ~shared, n + 1) + 2 * ((~shared).sum() + 1) / (views.sum() + 1)) / (views + 2)
        if not len(worker) or np.abs(np.log(variance / before))[worker].mean() < SETTLED:
            break
    return field, variance, lone


def gather(
    marks: Marked,
    field: Field,
    variance: Reals,
    lone: Reals,
    n_jobs: int | None,
    found: Offsets | None = None,
    sweeps: int = 3,
) -> Objects:
    """variance and lone are by worker. found is where the last call left off, and is brought up to date."""
    places, d, view = marks.places, marks.places.shape[1], marks.view
    found = np.full(len(places), -1) if found is None else found
    by_view = variance[marks.worker] + (0 if marks.boxes else field.step**2 / 12)
    peak = gammaln((TAIL + d) / 2) - gammaln(TAIL / 2) - d / 2 * np.log(TAIL * np.pi)
    alone = np.log(lone)[marks.worker][view] - field.log_room - peak
    if marks.boxes:
        alone += np.log(_sides(places)[:, :2]).sum(axis=1)

    def match(span: slice) -> None:
        _core.match_marks(bounds(marks.indptr, span), marks.starts, by_view, places, alone, TAIL, REACH, sweeps, found)

    firsts = marks.starts[marks.indptr]
    if len(places):
        run(match, segment_spans(firsts, 1 + 32 * len(places) // CHUNK), n_jobs)
    task = owners(firsts)
    slot = firsts[task] + found
    used = np.bincount(slot, minlength=len(slot)) > 0
    return _placed(places, (np.cumsum(used) - 1)[slot], task[used], by_view[view])


def _placed(places: Reals, of_mark: Offsets, task: Codes, variance: Reals) -> Objects:
    """Each object lies at the mean of its marks, in which the wild ones and those of careless workers count less."""
    n, weight = len(task), 1 / variance
    for _ in range(3):
        share = weight / np.bincount(of_mark, weight, n)[of_mark]
        centres: Any = np.column_stack([np.bincount(of_mark, share * column, n) for column in places.T])
        squares = _squares(places, centres[of_mark])
        weight = (TAIL + places.shape[1]) / (TAIL * variance + squares / np.maximum(1 - share, 0.05))
    return Objects(of_mark, task, np.bincount(of_mark, minlength=n), centres, squares, weight, share)


def _sides(boxes: Reals) -> Reals:
    return np.tile(boxes[:, 2:] - boxes[:, :2], 2)


def _squares(one: Reals, other: Reals) -> Reals:
    gaps = one - other
    return np.asarray(np.einsum("ij,ij->i", gaps, gaps / (_sides(one) * _sides(other)) if one.shape[1] == 4 else gaps))


def _first_guess(marks: Marked) -> tuple[Field, float]:
    """The field, and a variance from the distances between a mark and the nearest by the image's next worker."""
    from scipy.spatial import KDTree

    places, view = marks.places, marks.view
    if not len(places):
        return Field(0.0, 0.0), 1.0
    centres = (places[:, :2] + places[:, -2:]) / 2
    extent = np.ptp(np.quantile(centres[:: 1 + len(centres) // SAMPLE], [0.01, 0.99], axis=0), axis=0)
    extent = np.maximum(extent, extent.max() / 20) if extent.any() else np.full(2, np.abs(centres).max() or 1.0)
    task = owners(marks.indptr)[view]
    some = np.flatnonzero(task % (1 + len(places) // SAMPLE) == task[0] % (1 + len(places) // SAMPLE))
    turn = np.cumsum(np.diff(view[some], prepend=-1) > 0)
    spots = np.column_stack([(centres[some] - centres.min(axis=0)) / (np.ptp(centres) or 1.0), 4.0 * turn])
    other = some[KDTree(spots, balanced_tree=False).query(spots + np.array([0, 0, 4]))[1]]
    compared = (task[other] == task[some]) & (view[other] != view[some])
    squares = _squares(places[some], places[other])[compared]
    step = step_of(places[:, 0])
    variance = BOX_ERROR**2 if marks.boxes else POINT_ERROR**2 * extent.prod()
    if squares.any():
        measured = float(np.quantile(squares[squares > 0], NEAR)) / (4.4 if marks.boxes else 1.43)  # 2 χ² at NEAR
        variance = min(measured, 4 * variance) if marks.boxes else measured
    if not marks.boxes:
        return Field(
            float(np.log(np.maximum(extent, 30 * np.sqrt(variance))).sum()), min(step, np.sqrt(12 * variance))
        ), variance
    sizes = np.log(_sides(places)[:, :2])
    spread = np.cov(sizes.T, bias=True) + 0.1 * np.eye(2)
    room = np.log(np.maximum(extent, 3 * np.exp(np.median(sizes, axis=0)))).sum()
    return Field(float(room + np.log(2 * np.pi * np.e * np.sqrt(np.linalg.det(spread)))), step), variance
