"""Learns what the machines are worth.

Each machine offers a few kinds of evidence, and one regression weighs them all against the crowd. So machines that say
the same divide one weight among them, and nobody's probabilities are taken at their word.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from crowdbayes.data.predictions import Said
from crowdbayes.kernels.arrays import Flags, Offsets, Reals, by_group, log, normalised
from crowdbayes.kinds.classes.consensus.hierarchy import usual_skill
from crowdbayes.kinds.classes.machines.lone import Surer
from crowdbayes.kinds.classes.machines.panel import Panel, logs

PRIOR_VOTES = 20  # for each class, from a machine that errs evenly: what its confusions are drawn toward
SPREAD = 0.5  # of the prior on each weight. That on their sum is 1
BY_CHANCE = 4.0  # nats: machines that make the answers no likelier than this are more likely to know nothing
SHARED = 0.5  # × how much the crowd's votes echo each other: the part of the machines' evidence that echoes them too
CLEARLY = 0.01  # nats a task
BUDGET = 1 << 22  # tasks × classes × kinds of evidence; more would not change the weights


def weigh(said: Mapping[str, Said], crowd: Reals, judged: Offsets, echo: Reals, surer: Surer | None = None) -> Panel:
    """Makes the crowd's answers most likely, given the machines.

    Args:
        crowd: (tasks, classes): the probabilities from the answers alone.
        judged: The tasks that have answers or gold.
        echo: By task, from 0 to 1: how far its answers repeat each other. So far, machines may share their error too,
            and are held to the crowd's probabilities and not to the classes behind them.
        surer: What to take in the place of crowd, unless the answers are clearly less likely under it.
    """
    panel, loss = _weighed(said, crowd, judged, echo)
    if surer is None:
        return panel
    other, more = _weighed(said, surer.crowd, judged, echo)
    scale = surer.power**-0.5  # the votes keep their modest weight, so the machines give way
    other = other._replace(tables=scale * other.tables, powers=scale * other.powers, offset=scale * other.offset)
    return panel if more - loss > max(BY_CHANCE, CLEARLY * panel.n_tasks) else other


def _weighed(said: Mapping[str, Said], crowd: Reals, judged: Offsets, echo: Reals) -> tuple[Panel, float]:
    """With the loss."""
    n_classes, place = crowd.shape[1], np.full(len(crowd), -1)
    place[judged] = 0
    said = {name: own.part(met) for name, own in said.items() if (met := place[own.tasks] == 0).any()}
    if not said or n_classes < 2:
        return Panel.empty(n_classes), 0.0
    tasks = np.unique(np.concatenate([own.tasks for own in said.values()]))
    n_kinds = sum(2 if own.probas is None else 4 for own in said.values())
    sample = tasks[:: 1 + len(tasks) // max(BUDGET // (n_kinds * n_classes), 1000)]
    place[judged], place[sample] = -1, np.arange(len(sample))
    evidence, kinds = np.zeros((n_kinds, len(sample), n_classes)), list[tuple[int, Reals, Reals]]()
    for at, own in enumerate(said.values()):
        chosen = place[own.tasks] >= 0
        for table, values, power in _kinds(own, crowd[own.tasks], chosen):
            centre = values.mean(axis=0) if len(values) else np.zeros(n_classes)  # so that silence says nothing
            evidence[len(kinds), place[own.tasks[chosen]]] = values - centre
            kinds.append((at, table - centre, power))
    evidence -= evidence.mean(axis=2, keepdims=True)
    log_prior = log_shares(crowd[sample])
    weights, offset, loss = _regress(evidence, crowd[sample], log_prior, echo[sample, None])
    scale = 1 - SHARED * echo[sample].mean()
    tables, powers, shares = np.zeros((len(said), n_classes, n_classes)), np.zeros((len(said), 2)), np.zeros(len(said))
    for (at, table, power), weight, values in zip(kinds, scale * weights, evidence, strict=True):
        tables[at] += weight * table
        powers[at] += weight * power
        shares[at] += weight * values.std()
    shares /= max(shares.sum(), 1e-12)
    return Panel(list(said), tables, powers, scale * offset, log_prior, shares, len(tasks)), loss


def log_shares(probas: Reals) -> Reals:
    """The class proportions that these probabilities imply: the prior under which they are a posterior."""
    return np.log(normalised(probas.sum(axis=0) + 0.1))


def _kinds(own: Said, crowd: Reals, chosen: Flags) -> list[tuple[Reals, Reals, Reals]]:
    """A machine's kinds of evidence: each one's table, its values on the chosen rows, and its powers.

    They are a plain vote, a vote by the machine's confusions on all other tasks, and any probabilities.
    """
    n_classes, votes, none = crowd.shape[1], own.votes[chosen], np.zeros(2)
    counts = by_group(crowd, own.votes, n_classes)
    habits, total = normalised(counts.sum(axis=1) + 1e-3), len(own.votes)
    chance = float(habits @ counts.sum(axis=0)) / total
    skill = np.clip(((counts.trace() + 1) / (total + 2) - chance) / max(1 - chance, 1e-9), 0, 0.99)
    counts += PRIOR_VOTES * (skill * np.eye(n_classes) + (1 - skill) * habits[:, None]) + 0.01
    plain, sizes = usual_skill(n_classes) * np.eye(n_classes), counts.sum(axis=0)
    without_own = np.log((counts[votes] - crowd[chosen]) / (sizes - crowd[chosen]))
    kinds = [(plain, plain[votes], none), (np.log(counts / sizes), without_own, none)]
    if own.probas is not None:
        kinds += zip(np.zeros((2, n_classes, n_classes)), logs(own.probas[chosen]), np.eye(2), strict=True)
    return kinds


def _regress(evidence: Reals, crowd: Reals, log_prior: Reals, echo: Reals) -> tuple[Reals, Reals, float]:
    """A weight of 0 or more for each kind, the offset that makes their sum a likelihood, and the loss."""
    from scipy.optimize import minimize
    from scipy.special import expit, log_softmax, logsumexp

    n, answers = len(evidence), log(crowd) - log_prior

    def predicted(x: Reals) -> Reals:
        return np.asarray(log_softmax(log_prior + x[n:] + np.tensordot(x[:n], evidence, 1), axis=1))

    def loss(x: Reals) -> tuple[float, Reals]:
        ours, weights, bias = predicted(x), x[:n], x[n:]
        likelihood = logsumexp(ours + answers, axis=1, keepdims=True)
        slope = np.exp(ours) - (1 - echo) * np.exp(ours + answers - likelihood) - echo * crowd
        fit = np.sum((1 - echo) * likelihood) + np.sum(echo * crowd * ours)
        penalty = weights.sum() ** 2 + weights @ weights / SPREAD**2 + bias @ bias
        along = np.tensordot(evidence, slope, 2) + weights.sum() + weights / SPREAD**2
        return float(penalty / 2 - fit), np.r_[along, slope.sum(axis=0) + bias]

    def best(most: float | None) -> Any:
        bounds = [(0, most)] * n + [(None, None)] * len(log_prior)
        return minimize(loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds)

    without, found = best(0), best(None)
    x = without.x + expit(without.fun - found.fun - BY_CHANCE) * (found.x - without.x)
    return x[:n], log_prior + x[n:] - logsumexp(predicted(x), axis=0, b=1 / len(crowd)), float(found.fun)
