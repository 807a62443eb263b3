"""Tasks that reach workers by class: runs of frames, sorted batches, specialists.

A worker who keeps naming one class may favour it, or may keep meeting it. Only the others' votes on their tasks can
tell which. So far as it is the second, workers are judged under a prior for each task that follows its workers' other
tasks. The labels do not take that prior.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crowdbayes.kernels.arrays import Reals, normalised
from crowdbayes.kernels.segments import sum_rows
from crowdbayes.kinds.classes.problem import Problem

AT_RANDOM = 0.8  # the prior chance that tasks reach workers regardless of their class
LEAST = 0.01  # a smaller correlation is ignored
FLOOR = 0.03  # of its usual share, under which no class falls


class Runs(NamedTuple):
    correlation: float  # between the classes of two tasks of one worker
    problem: Problem  # with the prior of each task


def runs(problem: Problem, tally: Reals, members: Reals) -> Runs:
    """tally is (workers, labels), of the votes."""
    own = tally @ problem.scheme.pointing
    sizes = own.sum(axis=1)
    weight = ((members == 1) & (sizes > 1)) / (sizes + 10)  # so that a few long records do not decide it
    usual = normalised(own.sum(axis=0))
    if usual.max() > 1 - 1e-6 or not weight.any():
        return Runs(0.0, problem)
    correlation, reliability = _correlation(own, usual, weight, *company(problem, tally, np.ones(len(own))))
    if correlation < LEAST:
        return Runs(0.0, problem)
    # The regression of a task's class on the mean vote shares of a worker's other tasks.
    sums, squares = problem.total(_shares)
    n, centre = sums.sum(axis=1), normalised(sums.sum(axis=0))
    sums -= np.outer(n, centre)
    squares -= 2 * sums @ centre + n * (centre @ centre)
    shared = correlation * reliability * (1 - usual @ usual)
    between = max(weight @ (_dots(sums, sums) - squares) / (weight @ (n * (n - 1))), shared)
    within = max(squares.sum() / n.sum() - between, 1e-9)
    slope = (weight > 0) * shared / np.sqrt(reliability) / (between * np.maximum(n - 1, 1) + within)
    return Runs(correlation, problem.changed(_localised, slope[:, None] * sums, slope, centre))


def company(problem: Problem, tally: Reals, weight: Reals) -> tuple[Reals, Reals]:
    """The others' weighted votes on the tasks of each worker's: (workers, classes); and those that agree with it."""
    (met, _, same), own = problem.total(_met, weight), weight[:, None] * (tally @ problem.scheme.pointing)
    return np.maximum(met - own, 0), np.einsum("kj->k", same - own)


def _correlation(own: Reals, usual: Reals, weight: Reals, others: Reals, agreeing: Reals) -> tuple[float, float]:
    """Its posterior mean; and the correlation between two votes on one task.

    The first is the covariance of a worker's vote with the others' on their other tasks, over that on the same task.
    No worker's bias enters it. It can be no more than the workers' habits allow.
    """
    sizes, pairs, variance = own.sum(axis=1), others.sum(axis=1), 1 - usual @ usual
    theirs = normalised(others.sum(axis=0) + usual)
    habit, beside = own - np.outer(sizes, usual), others - np.outer(pairs, theirs)
    same = agreeing - pairs * (normalised(own) @ theirs) - beside @ usual
    reliability = float(np.clip((same.sum() / variance + 0.25 * 20) / (pairs.sum() + 20), 0.05, 1))
    alone = _dots(habit, habit) - sizes * (1 + usual @ usual) + 2 * own @ usual
    most = float(np.clip(weight @ alone / (weight @ (sizes * (sizes - 1))) / (variance * reliability), 0, 1))
    across, full = weight * (_dots(habit, beside) - same), weight * (sizes - 1) * pairs * variance * reliability
    found = across.sum() / (full.sum() + 1e-9)
    error = np.sqrt(np.sum((across - found * full) ** 2) + 0.1) / (full.sum() + 1e-9)
    grid = np.linspace(0, most, 51)
    logs = np.log(np.r_[AT_RANDOM, np.full(50, (1 - AT_RANDOM) / 50)]) - ((found - grid) / error) ** 2 / 2
    return float(normalised(np.exp(logs - logs.max())) @ grid), reliability


def _dots(first: Reals, second: Reals) -> Reals:
    return np.asarray(np.einsum("kj,kj->k", first, second))


def _met(problem: Problem, weight: Reals) -> Reals:
    return problem.met(problem.votes(weight))


def _vote_shares(problem: Problem) -> Reals:
    votes = problem.votes()
    return np.asarray(votes / np.maximum(np.einsum("ij->i", votes), 1)[:, None])


def _shares(problem: Problem) -> tuple[Reals, Reals]:
    shares = _vote_shares(problem)
    return problem.met(shares)[:2].sum(axis=0), np.einsum("akj->k", problem.met(shares**2)[:2])


def _localised(problem: Problem, pulls: Reals, slope: Reals, centre: Reals) -> Problem:
    """A task's own votes are left out of its prior."""
    answers, shares = problem.answers, _vote_shares(problem)
    sums = sum_rows(answers.indptr, answers.worker, np.column_stack([pulls, slope]), problem.n_jobs)
    moved = sums[:, :-1] - sums[:, -1:] * (shares - np.outer(shares.sum(axis=1), centre))
    local = normalised(np.maximum(centre + moved / np.maximum(answers.sizes, 1)[:, None], FLOOR * centre) + 1e-12)
    return replace(problem, local=np.log(local / (centre + 1e-12)))
