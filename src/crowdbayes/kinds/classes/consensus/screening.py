"""Which workers look at the task at all. Those who do not are left out, so that any number of them changes nothing."""

from typing import NamedTuple

import numpy as np

from crowdbayes.kernels.arrays import Flags, Offsets, Reals, highest, normalised
from crowdbayes.kinds.classes.consensus.runs import Runs, company
from crowdbayes.kinds.classes.problem import Problem

ROUNDS, SETTLED = 12, 0.01
GUESSING = (0.02, 0.5, 0.98)  # the shares from which the search may start
SLIPS = 0.01  # of the others' labels may be wrong, without telling against a worker who never follows them
LOOKING = 4.0  # log-odds that a worker looks, before their agreement is seen
GOLD = 3.0  # a gold class speaks as loudly as this many workers
UNTRUSTED = 0.1  # the trust under which a worker is reported as guessing
NO_VOTE, ONE_VOTE = 0.1, 1.1  # up to these sums, weighted votes count as none and as a lone one


class Voices(NamedTuple):
    """A vote adds to its task's `lean` its worker's strength, times its departure from their habits."""

    strength: Reals  # by worker
    habits: Reals  # (workers, classes)


class Screen(NamedTuple):
    trust: Reals  # by worker: the probability that their votes depend on the task
    voices: Voices


def given(problem: Problem) -> Reals:
    """(workers, labels): the number of votes."""
    return np.asarray(problem.total(Problem.row_tally) * (problem.scheme.label_class >= 0), float)


def lean(problem: Problem, voices: Voices, gold_tally: Offsets) -> Reals:
    """(tasks, classes): how much more often than is their habit the trusted workers name each class."""
    sums = problem.votes(*voices)
    if problem.gold is not None and (known := np.flatnonzero(problem.gold >= 0)).size:
        sums[known] += GOLD * (np.eye(len(gold_tally))[problem.gold[known]] - gold_tally / gold_tally.sum())
    return sums


def _leans(problem: Problem, voices: Voices, gold_tally: Offsets) -> tuple[Reals, Reals, Reals]:
    """(workers, classes): the sums of the lean over their votes, over those for that class, and of its square."""
    own = lean(problem, voices, gold_tally)
    sums, _, same = problem.met(own)
    return sums, same, problem.met(np.square(own, out=own))[0]


def screen(problem: Problem, tally: Reals, share: Reals, members: Reals, runs: Runs) -> Screen:
    """Tests each worker's votes for covariance with the others', who are weighed in turn by their own result.

    tally is from `given`, and share is the part of a vote that each worker has, which is under 1 for a copy.
    members is how many workers each stands for.
    """
    votes = tally @ problem.scheme.pointing
    named = votes / members[:, None]
    sizes = named.sum(axis=1)
    varied = np.asarray(named.max(axis=1) < sizes)
    # A worker's habit is no evidence. That of a worker with few votes is taken to be the crowd's.
    centre = normalised(named + 2 * normalised((share * varied) @ named + 1))
    heard, trust = (share == 1) & (varied | (sizes < 8)), np.ones(len(sizes))  # copies would vouch for each other
    strength = heard * np.sqrt(20 / np.maximum(sizes, 20))  # or the chance agreement of the busiest would lead
    for _ in range(ROUNDS):
        voices = Voices(strength, centre)
        score, scale = _covariances(problem, voices, votes)
        before, (trust, slope) = trust, _mixture(score, scale * varied, sizes)
        strength = heard * trust * slope
        if np.abs(trust - before) @ (members * sizes) <= SETTLED * (trust @ (members * sizes)):
            break
    if (doubted := (trust < 0.5) | (~varied & (sizes > 1))).any() and varied.any():
        trust = np.where(doubted, _second_look(problem, tally, share * trust * ~doubted, trust, varied), trust)
    if runs.correlation:
        heard = np.ones(len(trust))
        for _ in range(3):
            heard = 1 - (1 - trust) * (1 - _agrees(problem, tally, share * heard, members))
        trust = heard
    return Screen(trust, voices)


def _covariances(problem: Problem, voices: Voices, named: Reals) -> tuple[Reals, Reals]:
    """By worker: the covariance of their votes with the others' lean, in standard errors; and that lean's spread.

    named is (workers, classes), of their votes.
    """
    total, same, squares = problem.total(_leans, voices, problem.gold_tally)
    strength, centre, sizes = voices.strength[:, None], voices.habits, np.einsum("kj->k", named)[:, None]
    # Each worker's own votes are taken out of the three sums.
    squares += strength * (strength * (named * (1 - 2 * centre) + sizes * centre**2) - 2 * (same - centre * total))
    total -= strength * (named - sizes * centre)
    same -= strength * named * (1 - centre)
    habits, n_classes = normalised(named), named.shape[1]
    spread = np.maximum(squares - total**2 / np.maximum(sizes, 1), 0)
    covariance = np.einsum("kj->k", same - habits * total)
    variance = np.einsum("kj,kj,kj->k", habits, 1 - habits, spread) * n_classes / max(n_classes - 1, 1)
    usable = variance > 1e-6
    return usable * covariance / np.sqrt(np.maximum(variance, 1e-6)), usable * np.sqrt(spread.sum(axis=1))


def _mixture(score: Reals, scale: Reals, sizes: Reals) -> tuple[Reals, Reals]:
    """The score of a worker who guesses is standard normal. That of one who looks has the mean slope × scale, with a
    slope from a normal distribution. Returns the chance of the latter, and the slope as a share of the usual one.

    The share who guess is learned apart for each order of magnitude of activity.
    """
    trust, slope, tested = np.ones(len(score)), np.ones(len(score)), np.flatnonzero(scale > 0)
    score, scale, band = score[tested], scale[tested], np.log(sizes[tested]).astype(int)
    if not len(tested):
        return trust, slope

    def log_odds(mean: float, spread: float) -> tuple[Reals, Reals]:
        variance = 1 + (spread * scale) ** 2
        return (score**2 - (score - mean * scale) ** 2 / variance - np.log(variance)) / 2, variance

    few = slice(None, None, 1 + len(score) // 5000)
    slopes = np.geomspace(0.3 / scale.max(), 0.3 / scale.max() + np.abs(score).max() / np.median(scale), 12)

    def fits(mean: float) -> Reals:
        """(shares, bands): the log-likelihood for each of a few shares who guess."""
        odds = log_odds(mean, mean / 2)[0][few]
        return np.array(
            [np.bincount(band[few], np.logaddexp(np.log(x), np.log(1 - x) + odds), band.max() + 1) for x in GUESSING]
        )

    mean = max(slopes, key=lambda mean: fits(mean).max(axis=0).sum())
    guessing = np.array(GUESSING)[fits(mean).argmax(axis=0)]
    spread = mean / 2
    for _ in range(20):
        evidence, variance = log_odds(mean, spread)
        looks = 1 / (1 + guessing[band] / (1 - guessing[band]) * np.exp(-np.clip(evidence, -40, 40)))
        guessing = np.maximum(np.bincount(band, 1 - looks) - 1, 1e-3) / (np.bincount(band) + 2)
        own, weight = mean + spread**2 * scale * (score - mean * scale) / variance, looks * scale**2 / variance + 1e-12
        mean = max(np.average(score / scale, weights=weight), 1e-9)
        spread = np.sqrt(np.average((own - mean) ** 2 + spread**2 / variance, weights=looks + 1e-12))
        spread = np.clip(spread, mean / 3, mean / 2)
    trust[tested], slope[tested] = looks, np.clip(own / mean, 0, 3)
    return trust, slope


def _tops(problem: Problem, weight: Reals) -> Reals:
    """(tasks, classes): shared among the classes with the most votes, or nothing where there are none."""
    votes = problem.votes(weight)
    top = (votes == highest(votes)[:, None]) * (votes > NO_VOTE)
    return np.asarray(top / np.maximum(np.einsum("ij->i", top, dtype=float), 1)[:, None])


def _n_tops(problem: Problem, weight: Reals) -> Reals:
    return np.asarray(_tops(problem, weight).sum(axis=0))


def _hits(problem: Problem, weight: Reals, usual: Reals) -> Reals:
    """By worker: how often they name the others' label."""
    top = _tops(problem, weight)
    top[highest(top) == 0] = usual
    return np.asarray(problem.met(problem.with_gold(top))[2].sum(axis=1))


def _second_look(problem: Problem, tally: Reals, weight: Reals, trust: Reals, varied: Flags) -> Reals:
    """Covariance says nothing of a worker with one label, or one whose tasks have one class. Agreement does."""
    pointing, usual = problem.scheme.pointing, normalised(problem.total(_n_tops, weight) + 1)
    sizes, hits = np.maximum(tally.sum(axis=1), 1), problem.total(_hits, weight, usual)
    agreement, chance = hits / sizes, normalised(tally @ pointing) @ usual
    # Against a worker who gives the others' label half of the time, and that one label otherwise.
    odds = np.exp(sizes * np.log(np.minimum((1 + agreement + SLIPS) / 2, 1))) * 2 * len(usual)
    typical = (weight @ hits + 1) / (weight @ sizes + 1)
    cleared = agreement - chance > np.maximum((typical - chance) / 2, 2 / np.sqrt(sizes))
    return np.asarray(np.where(varied, np.maximum(trust, cleared), np.minimum(odds, 1)))


def _agrees(problem: Problem, tally: Reals, weight: Reals, members: Reals) -> Reals:
    """The chance that a worker looks, by plain agreement. Within a run of one class there is no covariance to find."""
    own = tally @ problem.scheme.pointing
    others, agreeing = company(problem, tally, weight)
    pairs, chance = others.sum(axis=1), normalised(own) @ normalised(weight @ own)
    kappa = (agreeing / (pairs + 1e-9) - chance) / (1 - chance + 1e-9)
    noise = (chance + 0.1) / (1.1 - chance) / (np.clip(pairs, 0, own.sum(axis=1)) / members + 1e-9)
    usual = max(float(np.average(kappa, weights=weight * pairs + 1e-12)), 1e-3)
    wide = noise + (usual / 2) ** 2
    odds = (kappa**2 / noise - (np.minimum(kappa, usual) - usual) ** 2 / wide - np.log(wide / noise)) / 2
    return np.asarray(1 / (1 + np.exp(-np.clip(odds + LOOKING, -40, 40))))
