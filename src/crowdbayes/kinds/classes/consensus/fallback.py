"""From the fitted matrices to the evidence that decides: nearer to a plain vote, the less the data bears them out."""

from typing import NamedTuple

import numpy as np

from crowdbayes.data.scheme import Scheme
from crowdbayes.kernels.arrays import Flags, Reals
from crowdbayes.kernels.segments import sum_rows
from crowdbayes.kinds.classes.consensus.fitting import State, winners
from crowdbayes.kinds.classes.consensus.hierarchy import usual_skill
from crowdbayes.kinds.classes.consensus.roster import Roster
from crowdbayes.kinds.classes.consensus.screening import NO_VOTE, ONE_VOTE
from crowdbayes.kinds.classes.problem import Problem, Sample

NOISY = 0.9  # the overfit at which the evidence is two thirds a plain vote. At 1.6 it is nothing else
AMBIGUOUS = 0.25, 0.8  # as the dependence crosses this range, confusions are put down to unclear tasks and skill stays
SORTED = 0.02, 0.25  # so too as the runs cross this one: a worker who meets few classes shows few of their confusions
DOUBT = 0.5  # log-odds: so much of the class proportions may then be an error that the crowd shares
RARE, STRAY = 2.0, 30  # how fast a class counts as rare below an even share; a surplus of tasks that is half believed
TOGETHER = 0.2  # the dependence from which such a surplus is not believed at all
TELLING_GOLD = 100  # so many gold tasks halve what the dependence takes away
TELLING_HINT = 1.0  # log-odds: machines that say this much of a task check a lone vote on it
SAMPLE = 10_000
PANEL = 3.2, 5  # up to so many workers, no crowd shows what a confusion is worth; from so many, one does
# Among grades, misses that grow with this range of powers suggest a smooth quantity that was cut into grades. There the
# evidence moves toward a plain vote as answers come, halfway once HEDGE follow the first.
SMOOTH, HEDGE = (0.7, 1.2), 4.0
PLAIN_POWERS = 1.5, 0.5  # of that vote, in a crowd and in a panel, whose majority stands


class Evidence(NamedTuple):
    table: Reals  # (workers, labels, classes)
    worth: Reals  # by worker: what their vote counts for in the discount, from 0 to 1
    log_prior: Reals
    lead: Reals  # the part of it that takes the discount: all of it, or none of the user's own
    strength: float  # of a plain vote
    learned: float  # the share of the evidence that is not a plain vote
    sample: Sample  # of the tasks without gold. For each of them:
    sums: Reals  # the summed evidence,
    worths: Reals  # the worth of the votes for each class,
    votes: Reals  # and their number


def evidence(roster: Roster, state: State, dependence: float) -> Evidence:
    problem, weight, pointing, hierarchy = (
        roster.problem,
        roster.weight,
        roster.problem.scheme.pointing,
        state.hierarchy,
    )
    n_classes, voting, voices = pointing.shape[1], problem.scheme.label_class >= 0, weight * roster.n_votes
    suspicion = 1 / (1 + (problem.gold_tally.sum() + (problem.earlier.n_gold if problem.earlier else 0)) / TELLING_GOLD)
    few = np.interp(voices.sum() ** 2 / (voices @ (voices / roster.members) + 1e-12), PANEL, [1, 0])
    few *= suspicion * min(dependence / TOGETHER, 1)
    plain = _plain_vote(problem.scheme, np.interp(few, [0, 1], PLAIN_POWERS))
    given = np.einsum("klj->kl", state.counts) * voting
    size = max(float(np.vdot(plain, plain)), 1e-9)
    sizes, information = given.sum(axis=1), _information(hierarchy.table, state.proportions)
    total = (weight * information) @ sizes + 1e-12
    overfit = hierarchy.n_fitted / total  # fitted numbers for each nat of information in the votes
    worth = weight * np.minimum(information * total / ((weight * information**2) @ sizes + 1e-24), 1)
    alone = problem.total(_unchecked, weight)
    checked = (sizes - alone + 1e-9) / (sizes - alone + np.minimum(alone, 3 * roster.members) + 1e-9)

    centre = hierarchy.table.mean(axis=2, keepdims=True)
    table, tested = hierarchy.table - centre, weight * checked
    skill = np.einsum("klj,lj,kl->k", table, plain, given) * voting.sum() / size
    strength = float((tested @ skill + 10 * usual_skill(n_classes)) / (tested @ sizes + 10))
    unclear = max(suspicion * np.interp(dependence, AMBIGUOUS, [0, 1]), few, np.interp(roster.runs, SORTED, [0, 1]))
    own = np.einsum("klj,lj->k", table, plain) / size
    table += unclear * (own[:, None, None] * plain - table)
    believed = max(1 - 1.3 * overfit**2 / (overfit**2 + NOISY**2), 0) * (1 - suspicion * roster.camps)
    learned = believed * float(tested @ sizes / (weight @ sizes + 1e-12))
    if problem.scheme.rank is not None:
        more = max(voices.sum() / problem.n_tasks - 1, 0)
        believed *= 1 - suspicion * np.interp(hierarchy.power, SMOOTH, [0, 1]) * more / (more + HEDGE)
    table *= (believed * checked * weight)[:, None, None]
    table += ((1 - believed * checked) * weight * strength)[:, None, None] * plain
    table += centre
    worth += (1 - believed * checked) * (weight - worth)

    sample = problem.sample(_voted, weight, most=SAMPLE)
    indptr, rows, votes = sample.problem.answers.indptr, sample.problem.rows, sample.problem.votes(weight)
    sums = sum_rows(indptr, rows, table.reshape(-1, n_classes), problem.n_jobs)
    worths = sum_rows(indptr, rows, (worth[:, None, None] * pointing).reshape(-1, n_classes), problem.n_jobs)
    shown, log_prior = float(tested @ sizes / (weight @ sizes + 1e-12)), np.log(state.proportions)
    if problem.class_prior is None:  # where nothing checks the votes, the prior cannot overturn one
        log_prior *= believed * max(min(2 * shown, 1), min(0.9 * strength / (np.ptp(log_prior) + 1e-9), 1))
        log_prior -= unclear * np.clip(log_prior - log_prior.mean(), -DOUBT, DOUBT)
        log_prior *= 1 - few
        pull = min(1.0, dependence / TOGETHER) ** 2
        log_prior -= _surplus(sums + log_prior, winners(votes), pull, sample.stride)
    lead = log_prior * (problem.class_prior is None)
    return Evidence(table, worth, log_prior, lead, strength, learned, sample, sums, worths, votes)


def _plain_vote(scheme: Scheme, power: float) -> Reals:
    """(labels, classes): evidence that sums to a majority vote or, among grades, to their median at a power of 1
    and to their mean at 2."""
    near = scheme.nearness(power)
    return np.asarray(near - near.mean(axis=1, keepdims=True))


def _information(table: Reals, proportions: Reals) -> Reals:
    """By worker: the mutual information between a vote and the class, in nats."""
    chances = np.exp(table) * proportions
    logs = np.log(np.einsum("klj->kl", chances) + 1e-300)
    return np.asarray(np.maximum(np.einsum("klj,klj->k", chances, table) - np.einsum("klj,kl->k", chances, logs), 1e-9))


def _n_votes(problem: Problem, weight: Reals) -> Reals:
    """By task, each with its worker's weight. It is NaN for gold."""
    each = np.multiply.outer(weight, problem.scheme.label_class >= 0).reshape(-1, 1)
    sums = sum_rows(problem.answers.indptr, problem.rows, each, problem.n_jobs)[:, 0]
    return sums if problem.gold is None else np.where(problem.gold < 0, sums, np.nan)


def _voted(problem: Problem, weight: Reals) -> Flags:
    return _n_votes(problem, weight) > NO_VOTE


def _unchecked(problem: Problem, weight: Reals) -> Reals:
    """By worker: their votes that are alone on a task without gold, and so say nothing of their record."""
    hinted = False if problem.hints is None else np.ptp(problem.hints, axis=1) > TELLING_HINT
    position = problem.answers.of(np.flatnonzero((_n_votes(problem, weight) < ONE_VOTE) & ~np.asarray(hinted)))[0]
    return np.bincount(problem.answers.worker[position], problem.named[position] >= 0, len(weight)).astype(float)


def _surplus(scores: Reals, wins: Reals, pull: float, stride: int) -> Reals:
    """What to take from the log prior of each rare class that the model finds more often than the vote does.

    Noise swells a rare class in the vote. To find still more of it, the model must be following those who favour it.
    """
    taken, n_classes = np.zeros(scores.shape[1]), scores.shape[1]
    if n_classes < 2 or not len(scores):
        return taken
    label, lead = scores.argmax(axis=1), np.diff(np.sort(scores, axis=1)[:, -2:], axis=1).ravel()
    shares = wins.mean(axis=0)
    extra = np.maximum(np.bincount(label, minlength=n_classes) - wins.sum(axis=0), 0)
    extra *= pull * np.clip(RARE * (1 - n_classes * shares), 0, 1) * extra**2 / (extra**2 + (STRAY / stride) ** 2)
    for j in np.flatnonzero(extra >= 1):
        taken[j] = np.sort(lead[label == j])[int(extra[j]) - 1 : int(extra[j]) + 1].mean()
    return taken
