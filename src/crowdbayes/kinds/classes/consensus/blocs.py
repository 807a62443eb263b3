"""Finds workers who answer nearly everything and err together, as language models and networks do.

They agree too loosely to be copies, but their agreement would still be taken for skill.
"""

from typing import NamedTuple

import numpy as np

from crowdbayes.kernels.arrays import Codes, Flags, Offsets, Reals, normalised
from crowdbayes.kernels.segments import owners
from crowdbayes.kinds.classes.problem import Problem, every_task

EVERYTHING, MOST_MEMBERS = 0.7, 64  # of the tasks; the busiest so many are examined
LEAST_TASKS, BUDGET = 150, 1 << 21  # tasks × classes × workers are enough
# So much of their votes' variance must be a common error. Experts show as much beside a crowd that shares mistakes
# of its own, so unless outsiders explain under APART of their agreement, it takes MANY members.
SHARED_ERROR, APART, FEW, MANY = 0.1, 0.5, 3, 5
COPIES = 0.65  # a group whose votes correlate more is no camp


class Blocs(NamedTuple):
    number: Codes  # by worker: their bloc, or -1
    crowding: Reals  # and how many of it share a vote
    camps: bool = False  # whether there are several, which see different things in the tasks


def blocs(problem: Problem, tally: Reals, free: Flags) -> Blocs:
    """Only free workers take part.

    One bloc has one vote. Of several, nothing tells which are the machines, so each has as many as the smallest.
    """
    found, crowding, n_votes = np.full(len(tally), -1, np.int32), np.ones(len(tally)), tally.sum(axis=1)
    busy = np.flatnonzero(free & (n_votes >= max(EVERYTHING * problem.n_tasks, LEAST_TASKS)))
    if len(busy) <= FEW:
        return Blocs(found, crowding)
    from scipy.cluster.hierarchy import linkage

    busy = busy[np.argsort(-n_votes[busy], kind="stable")[:MOST_MEMBERS]]
    part = problem.sample(every_task, most=max(BUDGET // (len(busy) * problem.shape[2]), 2 * LEAST_TASKS)).problem
    products, pairs = _products(part, normalised(tally @ problem.scheme.pointing), busy, free)
    groups = [[place] for place in range(len(busy))]
    distances = 1 - np.clip(products / (pairs + 1e-9), -1, 1)[np.triu_indices(len(busy), 1)]
    for first, second, *_ in linkage(distances, "average"):
        groups.append(groups[int(first)] + groups[int(second)])
    judged = [(group, *_excess(group, products, pairs, part.n_tasks)) for group in groups[len(busy) :]]
    guilty, n_apart = sorted((own for own in judged if own[1] > 0), key=lambda own: -own[1] * len(own[0])), 0
    for group, _, apart in guilty if any(len(group) > FEW for group, *_ in guilty) else ():
        if (found[members := busy[group]] < 0).all():
            found[members], crowding[members] = found.max() + 1, n_votes[members].sum() / problem.n_tasks
            n_apart += apart
    if found.max() > 0:
        crowding[found >= 0] /= crowding[found >= 0].min()
    return Blocs(found, crowding, n_apart > 1)


def _products(problem: Problem, habits: Reals, busy: Offsets, free: Flags) -> tuple[Reals, Reals]:
    """For each two of the busy workers, and last all others together: the summed products of their standardised votes
    on one task, and the number of those."""
    answers, n, n_classes = problem.answers, len(busy) + 1, habits.shape[1]
    kept, column = (problem.named >= 0) & free[answers.worker], np.full(len(habits), n - 1)
    column[busy], worker = np.arange(n - 1), answers.worker[kept]
    votes = np.eye(n_classes)[problem.named[kept]] - habits[worker]
    votes /= np.sqrt(1.001 - np.einsum("kj,kj->k", habits, habits))[worker, None]
    cell, size = column[worker] * problem.n_tasks + owners(answers.indptr)[kept], n * problem.n_tasks
    sums = np.stack([np.bincount(cell, own, size) for own in votes.T], axis=1).reshape(n, -1)
    sizes = np.bincount(cell, minlength=size).reshape(n, -1).astype(float)
    own = np.bincount(column[worker], np.einsum("aj,aj->a", votes, votes), n)
    return sums @ sums.T - np.diag(own), sizes @ sizes.T - np.diag(sizes.sum(axis=1))


def _excess(group: list[int], products: Reals, pairs: Reals, n_tasks: int) -> tuple[float, bool]:
    """The members' correlation beyond what the outsiders explain, as `copies` has it, or 0 if that is too little;
    and whether they are a camp, of whose correlation it is the most."""
    inside = np.bincount(group, minlength=len(pairs)).astype(float)
    support = np.maximum(inside @ products / (inside @ pairs + 1e-9), 0) * (1 - inside)
    outside = (1 - inside) * (0.05 + (support / (support.max() + 1e-9)) ** 2)
    if len(group) < FEW or outside @ pairs @ outside < LEAST_TASKS:
        return 0.0, False
    within, across, among = (
        (one @ products @ other) / (one @ pairs @ other + 1e-9)
        for one, other in ((inside, inside), (inside, outside), (outside, outside))
    )
    margin = 1 / np.sqrt(n_tasks)
    explained = (abs(across) + margin / 8) ** 2 / max(among, 1e-9)
    apart = bool(explained < APART * within and within < COPIES)
    enough = among > 3 * margin and (len(group) >= MANY or apart) and within - explained > SHARED_ERROR
    return float(within - explained) * enough, apart
