"""From summed evidence to probabilities that come true."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from crowdbayes.kernels.arrays import Codes, Flags, Reals
from crowdbayes.kinds.classes.consensus.fallback import Evidence
from crowdbayes.kinds.classes.problem import Problem

LEAST_GOLD = 8  # fewer tasks say nothing about calibration
LONGEST = 1000  # further votes count as independent
# Where workers err together at all, which is certain from FULL on, agreeing with them overstates being right: a first
# vote loses the share FLATTERY, and ρ is BASE + SLOPE × the measured dependence.
FULL, FLATTERY, BASE, SLOPE = 0.1, 0.2, 0.1, 0.5
PULL = 1.2  # × the dependence: how far the mean confidence then moves to the share of the votes that agree
SHARED = 1.2  # with the odds of an error raised by this factor, for the errors that they share
SPREADS = 1.0, 0.4, 0.3, 0.4  # of the prior on ln ρ, ln scale, the abstentions' weight and a log prior
HELD = 1e-3  # the spread of one that is not fitted
ORDERS, PREFIXES = 4, (1, 2, 3, 5, 8, 13, 21, 34)  # where a gold task's answers are cut short
BUDGET = 1 << 21  # cuts × classes


class Calibration(NamedTuple):
    """The log posterior after n votes is log_prior + scale / (1 + dependence (n - 1)) × (lead + summed evidence)."""

    dependence: float
    scale: float
    abstention: float  # the weight of abstentions' evidence
    log_prior: Reals
    lead: Reals

    @property
    def prior(self) -> Reals:
        """The log prior of a task with no votes."""
        return np.asarray(self.log_prior + self.lead - np.logaddexp.reduce(self.log_prior + self.lead))

    @property
    def power(self) -> Reals:
        return self.scale / (1 + self.dependence * np.maximum(np.arange(LONGEST + 1.0) - 1, 0))


class Cuts(NamedTuple):
    """Gold tasks, judged by a fit that did not know their class, after some or all of their answers."""

    votes: Reals  # (cuts, classes) summed evidence
    abstentions: Reals
    n_votes: Reals
    truth: Codes
    weight: Reals  # sums to 1 for each task
    whole: Flags  # whether it has all of the task's answers


def without_gold(evidence: Evidence, dependence: float) -> Calibration:
    """The discount changes no label, since the prior takes it too, unless that is the user's own."""
    together, n_votes = min(1.0, dependence / FULL) ** 2, evidence.worths.sum(axis=1)
    scale, rho = 1 - FLATTERY * together, BASE * together + SLOPE * dependence
    more = np.maximum(n_votes - 1, 0)
    log_prior = evidence.log_prior - evidence.lead

    def confidence(rho: float) -> float:
        scores = log_prior + (evidence.lead + evidence.sums[::step]) * (scale / (1 + rho * more[::step, None]))
        return float(np.mean(1 / np.exp(scores - scores.max(axis=1, keepdims=True)).sum(axis=1)))

    step = 1 + evidence.sums.size // 8000
    # Few votes, or votes that stop once they agree, agree too often to say anything.
    pull = min(PULL * dependence, 1.0) * float(np.clip((evidence.votes.sum() / max(len(more), 1) - 3) / 2, 0, 1))
    if pull > 0:
        label = (evidence.sums + evidence.log_prior).argmax(axis=1)
        agreeing = np.mean(evidence.worths[np.arange(len(label)), label] / n_votes)
        grid = np.linspace(rho / 2, min(3 * rho, 1.0), 7)
        target = (1 - pull) * confidence(rho) + pull * agreeing / (agreeing + SHARED * (1 - agreeing))
        rho = float(np.interp(-target, np.maximum.accumulate([-confidence(value) for value in grid]), grid))
    return Calibration(rho, scale, 0.0, log_prior, evidence.lead)


def with_earlier(own: Calibration, problem: Problem) -> tuple[Calibration, float]:
    """Blends in an earlier fit's, and gives its weight: its share of the answers, or all if only it has its gold."""
    if not (earlier := problem.earlier) or not earlier.share:
        return own, 0.0
    share = 1.0 if earlier.n_gold >= LEAST_GOLD else earlier.share
    scorer = earlier.fit.scorer
    lead = 0.0 if scorer.lead is None else scorer.lead
    old: Any = earlier.fit.details["dependence"], scorer.power[0], 0.0, scorer.log_prior - lead, lead
    return Calibration(*(new + share * (value - new) for new, value in zip(own, old, strict=True))), share


def cut(problem: Problem, tasks: Codes, evidence: Evidence, abstention: Reals, truth: Codes, n_folds: int) -> Cuts:
    """Half of a task's weight is on all its answers, and half on the first few in random orders."""
    answers, table, rng = problem.answers, evidence.table, np.random.default_rng(0)
    most = max(BUDGET // (n_folds * ORDERS * len(PREFIXES) * table.shape[2]), 25)
    tasks = tasks[:: 1 + len(tasks) // most]
    sizes, (position, owner, starts) = answers.sizes[tasks], answers.of(tasks)
    worker, label = answers.worker[position], problem.label[position]
    worth = evidence.worth[worker] * (problem.scheme.label_class[label] >= 0)
    values = np.hstack([table[worker, label], abstention[label], worth[:, None]])
    short, length = np.nonzero(np.array(PREFIXES) < sizes[:, None])
    n_short = np.bincount(short, minlength=len(tasks))
    sums, weights, cut_tasks = [np.add.reduceat(values, starts)], [np.where(n_short, 0.5, 1.0)], [tasks]
    for _ in range(ORDERS):
        shuffled = values[np.argsort(owner + rng.random(len(owner)))]
        running = np.vstack([np.zeros(values.shape[1]), np.cumsum(shuffled, axis=0)])
        sums.append(running[starts[short] + np.array(PREFIXES)[length]] - running[starts[short]])
        weights.append(0.5 / ORDERS / n_short[short])
        cut_tasks.append(tasks[short])
    votes, abstentions = np.hsplit(np.vstack(sums)[:, :-1], 2)
    n_votes = np.vstack(sums)[:, -1]
    known = truth[np.concatenate(cut_tasks)], np.concatenate(weights), np.arange(len(votes)) < len(tasks)
    return Cuts(votes + evidence.lead, abstentions, n_votes, *known)


def with_gold(start: Calibration, cuts: Cuts, proportions: Reals, fixed_prior: bool) -> Calibration:
    """The most probable calibration, given the cuts and a prior around the one found without gold."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    n_classes, rows = len(proportions), np.arange(len(cuts.truth))
    # Gold is often chosen to cover every class, so weigh it back to the proportions that it would have by chance.
    seen = np.bincount(cuts.truth, cuts.weight, n_classes)
    plausible = np.clip(seen, proportions * seen.sum() / 1.5, proportions * seen.sum() * 1.5)
    weight = cuts.weight * np.minimum(plausible / np.maximum(seen, 1e-9), 3)[cuts.truth]
    more, floor = np.maximum(cuts.n_votes - 1, 0), 0.03
    centre = np.concatenate([[np.log(start.dependence + floor), np.log(start.scale), 0.3], start.log_prior])
    limits = np.array([(np.log(floor), np.log(1 + floor)), (-3, 1), (0, 1.5)] + [(-np.inf, np.inf)] * n_classes)

    def loss(standard: Reals, centre: Reals, spread: Reals, weight: Reals) -> tuple[float, Reals]:
        x = centre + spread * standard
        dependence = np.exp(x[0]) - floor
        power = np.exp(x[1]) / (1 + dependence * more)
        evidence = (cuts.votes + x[2] * cuts.abstentions) * power[:, None]
        logs = log_softmax(x[3:] + evidence, axis=1)
        slope = np.exp(logs)
        slope[rows, cuts.truth] -= 1
        slope *= weight[:, None]
        along = np.einsum("cj,cj->c", slope, evidence)
        gradient = [
            -np.sum(along * more / (1 + dependence * more)) * np.exp(x[0]),
            along.sum(),
            np.einsum("cj,cj,c", slope, cuts.abstentions, power),
            *slope.sum(axis=0),
        ]
        return float(standard @ standard / 2 - np.sum(weight * logs[rows, cuts.truth])), spread * gradient + standard

    def best(centre: Reals, spreads: Sequence[float], weight: Reals) -> Reals:
        spread = np.repeat(spreads, [1, 1, 1, n_classes])
        settings: Any = {"jac": True, "method": "L-BFGS-B", "bounds": (limits - centre[:, None]) / spread[:, None]}
        return np.asarray(centre + spread * minimize(loss, 0 * centre, (centre, spread, weight), **settings).x)

    x = best(centre, [*SPREADS[:3], HELD], weight)
    if not fixed_prior:  # it moves labels, so it goes by tasks as they are labelled
        x = best(x, [HELD, HELD, HELD, SPREADS[3]], weight / cuts.weight * cuts.whole)
    dependence = max(float(np.exp(x[0])) - floor, 0.0)
    return Calibration(dependence, float(np.exp(x[1])), float(x[2]), x[3:], start.lead)
