"""How much workers err together, measured without gold."""

import numpy as np

from crowdbayes.kernels.arrays import Reals
from crowdbayes.models.consensus.hierarchy import Hierarchy
from crowdbayes.models.problem import Problem

# A task that misleads most workers is fitted as an easy task of the wrong class, so residuals show only a small part
# of the dependence. On the development sets the ρ that is best for log loss is about this multiple of what they show.
HIDDEN = 8.0
FEW = 5  # with fewer votes a task than this, the fit hides still more
INDEPENDENT, USUAL = 0.1, 0.3  # the prior: this chance of ρ = 0, and otherwise exponential with this mean
BUDGET = 1 << 19  # answers × labels; more would not change the estimate


def dependence(problem: Problem, hierarchy: Hierarchy, q: Reals) -> float:
    """The posterior mean of ρ, where n votes are worth n / (1 + ρ (n - 1)) independent ones."""
    correlation, error = residual_correlation(problem, hierarchy, q)
    n_votes = len(problem.answers) / np.count_nonzero(problem.answers.sizes)
    hidden = HIDDEN * max(1.0, (FEW - 1) / max(n_votes - 1, 1))
    grid = np.linspace(0, 1, 201)
    prior = np.exp(-grid / USUAL)
    prior *= (1 - INDEPENDENT) / prior.sum()
    prior[0] += INDEPENDENT
    log_posterior = np.log(prior) - 0.5 * ((correlation - grid / hidden) / (error + 0.002)) ** 2
    weights = np.exp(log_posterior - log_posterior.max())
    return float(weights @ grid / weights.sum())


def residual_correlation(problem: Problem, hierarchy: Hierarchy, q: Reals) -> tuple[float, float]:
    """The correlation between two votes on a task, given its class, with its standard error. 0 if the model holds."""
    answers, n_votes = problem.answers, len(hierarchy.votes)
    sizes = answers.sizes
    tasks = np.flatnonzero(sizes > 1)
    tasks = tasks[:: 1 + int(sizes[tasks].sum()) * n_votes // BUDGET]
    owner, classes = np.nonzero(q[tasks] > 0.003)  # each plausible class of each task
    task = tasks[owner]
    if len(tasks) < 2 or not len(task):
        return 0.0, np.inf
    position, pair, starts = answers.of(task, 1000)
    expected = np.exp(hierarchy.table[answers.worker[position], :, classes[pair]][:, hierarchy.votes])
    given = problem.label[position, None] == hierarchy.votes
    voted = given.any(axis=1)
    residual = (given - expected) * voted[:, None]
    variance = np.maximum(1 - np.einsum("av,av->a", expected, expected), 0) * voted

    def over_pairs(values: Reals) -> Reals:
        """By task: the sum over pairs of different votes of the product of their values, averaged over classes."""
        sums = np.add.reduceat(values, starts)
        pairs = np.einsum("pv,pv->p", sums, sums) - np.add.reduceat(np.einsum("av,av->a", values, values), starts)
        return np.bincount(owner, pairs * q[task, classes], len(tasks)).astype(float)

    products, scales = over_pairs(residual), over_pairs(np.sqrt(variance)[:, None])
    if scales.sum() < 1e-6:
        return 0.0, np.inf
    correlation = products.sum() / scales.sum()
    noise = np.sum((products - correlation * scales) ** 2) / scales.sum() ** 2
    return float(correlation), float(np.sqrt(noise + 1 / (n_votes * scales.sum() ** 2)))
