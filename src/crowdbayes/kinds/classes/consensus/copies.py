"""Finds accounts that share one source: they agree closely, and also where everyone else sees another class."""

from typing import Any

import numpy as np

from crowdbayes import _core
from crowdbayes.kernels.arrays import Codes, Flags, Offsets, Reals, normalised
from crowdbayes.kernels.runner import bounds, run, segment_spans, thread_count
from crowdbayes.kernels.segments import group, owners, sum_rows
from crowdbayes.kinds.classes.problem import Problem, every_task

LEVELS = (0.75, 0.55, 0.35)  # of kappa. The tightest groups are judged first, and then have no say on the others
LEAST_SHARED, PARTNERS, REACH = 16, 6, 32
LEAST_TASKS = 100  # that two or more of a group answer
ALIKE = 0.1  # in kappa: each end of a link is about as close to the other as to anyone
SEARCHED, COMPARISONS = 10_000_001, 4_000_000  # the most answers in the search, and pairs of them
BUDGET = 10_000, 250_000  # answers in a first look, and in a verdict
# Experts too have errors in common, as a crowd that shares mistakes of its own sees them. So copies must have this part
# of their votes' variance in common errors, or less if they hardly ever differ.
SHARED_ERROR, LEAST_ERROR, PER_DIFFERENCE = 0.2, 0.1, 4
TWO_CLASSES = 0.13  # more, since a wrong vote is then as far from right as can be


def copy_groups(problem: Problem, tally: Reals) -> tuple[Codes, Reals]:
    """By worker: their group or -1, and how many of the group answer a task that any of them answers."""
    found, crowding, n_votes = np.full(len(tally), -1, np.int32), np.ones(len(tally)), tally.sum(axis=1)
    if problem.n_tasks < LEAST_TASKS:
        return found, crowding
    problem = problem.sample(every_task, most=SEARCHED, of="answers").problem
    habits = normalised(tally @ problem.scheme.pointing)
    partner, kappa = closest(problem, habits, *group(problem.answers.worker, len(tally)))
    best, n_links = kappa.max(axis=1), 0
    kappa[kappa < np.maximum(best[:, None], best[partner]) - ALIKE] = 0
    for level in LEVELS:
        worker, slot = np.nonzero((kappa > level) & (found < 0)[:, None])
        other = partner[worker, slot]
        if len(worker) == n_links:
            continue
        n_links, candidates = len(worker), _components(worker, other, found)
        members, outside = np.flatnonzero(candidates >= 0), (candidates < 0) & (found < 0)
        if min(np.bincount(candidates[members], n_votes[members]).max(initial=0), n_votes @ outside) < 2 * LEAST_TASKS:
            continue
        for look in range(2):
            if len(members):
                guilty, sizes = _verdicts(problem, habits, candidates, outside, look, members)
                members = members[guilty[candidates[members]]]
        found[members], crowding[members] = found.max() + 1 + candidates[members], sizes[candidates[members]]
    found[found >= 0] = np.unique(found[found >= 0], return_inverse=True)[1]
    return found, crowding


def closest(problem: Problem, habits: Reals, starts: Offsets, positions: Codes) -> tuple[Codes, Reals]:
    answers, named, task = problem.answers, problem.named, owners(problem.answers.indptr)
    partner, kappa = np.zeros((len(habits), PARTNERS), np.int32), np.full((len(habits), PARTNERS), LEVELS[-1])
    width = min(float(answers.sizes @ answers.sizes) / len(answers), 2.0 * REACH)
    most = max(int(COMPARISONS / width / (1 + (np.diff(starts) >= LEAST_SHARED).sum())), 4 * LEAST_SHARED)

    def step(span: slice) -> None:
        codes = answers.indptr, answers.worker, named, task, bounds(starts, span), positions
        _core.closest(*codes, habits, LEAST_SHARED, most, REACH, partner[span], kappa[span])

    run(step, segment_spans(starts, min(thread_count(problem.n_jobs), 1 + len(answers) // 100_000)), problem.n_jobs)
    return partner, kappa


def _components(first: Any, second: Any, known: Codes) -> Codes:
    """By worker: a number for each set that the links join, or -1. Workers of a known group join none."""
    first, second, lowest = first[known[second] < 0], second[known[second] < 0], np.arange(len(known))
    while (lowest[first] != lowest[second]).any():
        np.minimum.at(lowest, first, lowest[second])
        np.minimum.at(lowest, second, lowest[first])
        lowest = lowest[lowest]
    linked, numbers = np.union1d(first, second), np.full(len(known), -1, np.int32)
    numbers[linked] = np.unique(lowest[linked], return_inverse=True)[1]
    return numbers


def _verdicts(
    problem: Problem, habits: Reals, candidates: Codes, outside: Flags, look: int, suspects: Any
) -> tuple[Flags, Reals]:
    """For each candidate group: whether it shares its errors, and its mean number of answers on its tasks.

    If all errors were independent, the covariance of two members' votes would be that of a member and an outsider,
    squared, over that of two outsiders. Whatever they have beyond it is an error in common.
    The first look, 0, takes fewer tasks and no margin of error, and so clears only those who are far from guilty.
    """
    answers, n_groups, n_classes = problem.answers, int(candidates.max()) + 1, habits.shape[1]
    suspected = np.bincount(suspects, None, len(habits))[:, None].astype(float)
    tasks = np.flatnonzero(sum_rows(answers.indptr, answers.worker, suspected, problem.n_jobs))
    stride = 1 + int(answers.sizes[tasks].sum()) // BUDGET[look]
    tasks = tasks[:: min(stride, 1 + len(tasks) // (4 * LEAST_TASKS))]
    position, task, _ = answers.of(tasks)
    worker, named = answers.worker[position], problem.named[position]
    worker, task = worker[named >= 0], task[named >= 0]
    vote = np.eye(n_classes)[named[named >= 0]] - habits[worker]

    def sums(votes: Reals, weight: Reals, codes: Any, size: int) -> list[Reals]:
        """Of the weights, their squares, the weighted votes' squares, and those votes."""
        rows = weight, weight**2, weight**2 * np.einsum("aj,aj->a", votes, votes), *(votes.T * weight)
        totals = np.array([np.bincount(codes, row, size) for row in rows], float)
        return [totals[0], totals[1], totals[2], totals[3:]]

    inside, out = candidates[worker] >= 0, outside[worker]
    cells, cell = np.unique(task[inside] * n_groups + candidates[worker[inside]], return_inverse=True)
    at, owner = np.divmod(cells, max(n_groups, 1))
    m, _, squares, x = sums(vote[inside], np.ones(len(cell)), cell, len(cells))
    # The outsiders who agree most with the candidates speak for them, chosen on the other half of the tasks.
    size, _, _, centre = sums(vote[inside], np.ones(len(cell)), task[inside], len(tasks))
    worker, task, vote = worker[out], task[out], vote[out]
    half, n_halves = 2 * worker + task % 2, 2 * len(habits)
    support = np.bincount(half, np.einsum("aj,ja->a", vote, (centre / np.maximum(size, 1))[:, task]), n_halves)
    support = np.maximum(support / (np.bincount(half, size[task] > 0, n_halves) + 30), 0)
    weight = 0.05 + (support[half ^ 1] / (support.max() + 1e-9)) ** 2
    n, own, others, y = (part[..., at] for part in sums(vote, weight, task, len(tasks)))

    members = np.bincount(candidates[candidates >= 0], minlength=n_groups)

    def mean(products: Reals, pairs: Reals) -> tuple[Reals, Reals]:
        """With its margin of error, which is wider for a small group: there are many more of those to suspect."""
        total = np.bincount(owner, pairs, n_groups) + 1e-9
        value = np.bincount(owner, products, n_groups) / total
        error = np.sqrt(np.bincount(owner, (products - value[owner] * pairs) ** 2, n_groups)) / total
        return value, look * (0.5 + 4 / members) * (error + 0.003)

    variance, within = mean(squares, m)[0], mean((x * x).sum(axis=0) - squares, m * (m - 1))[0]
    (across, doubt), (among, noise) = mean((x * y).sum(axis=0), m * n), mean((y * y).sum(axis=0) - others, n * n - own)
    explained = (np.abs(across) + doubt) ** 2 / np.maximum(among - noise, 1e-9)
    most = SHARED_ERROR + TWO_CLASSES / max(n_classes - 1, 1)
    enough = np.minimum(most * variance, LEAST_ERROR * variance + PER_DIFFERENCE * (variance - within))
    measurable = (among > 3 * noise) & (np.bincount(owner, m > 1, n_groups) >= look * LEAST_TASKS)
    guilty = measurable & (within > among) & (within - explained > enough)
    return guilty, mean(m, np.ones(len(m)))[0]
