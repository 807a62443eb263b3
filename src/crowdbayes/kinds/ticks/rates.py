"""What a survey's fit learns from its expected counts. docs/surveys.md gives the model."""

from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np

from crowdbayes.kernels.arrays import Codes, Reals, normalised

MISS_ALONE, MISS_AMONG, MISNAME, STRAY_BLANK, STRAY_AMONG = range(5)
# Before any data: the rates on a plain, a hard and a very hard subject, and the share of each.
USUAL = np.array([[0.02, 0.1, 0.05, 0.015, 0.015], [0.08, 0.25, 0.2, 0.05, 0.05], [0.25, 0.5, 0.45, 0.15, 0.15]])
USUAL_MIX = np.array([0.5, 0.38, 0.12])
BELIEF = 30.0  # those count as so many answers or subjects
# What most of the crowd does is taken to be right, since nothing could show otherwise.
CEILING = np.array([0.3, 0.65, 0.45, 2.0, 4.0])
LOOK_BELIEF, MIRROR = 4.0, 0.5  # misnamings that the background is worth; and the worth of one in the other direction
UNSEEN = 0.5  # subjects, that every choice starts with
SPREAD = 0.5  # the variance of workers' or choices' factors, before any data
RECALL, MOST_STAKE = 1.0, 25.0  # the mean recall of the choices counts so many times the share of right subjects


@dataclass(frozen=True)
class Counts:
    """As `Sets.count_into` in src/core/sets.pxi describes them."""

    by_choice: Reals
    by_rate: Reals
    look: Reals
    sizes: Reals
    squares: Reals

    @classmethod
    def zeros(cls, n: int) -> Self:
        kinds = len(USUAL)
        return cls(*map(np.zeros, [(n + 1, 6), (kinds, 5, 2), (n + 1, n), (n + 2, kinds), (n + 1, n)]))

    def arrays(self) -> list[Reals]:
        return [getattr(self, entry.name) for entry in fields(self)]

    def __add__(self, other: Self) -> Self:
        return type(self)(*(a + b for a, b in zip(self.arrays(), other.arrays(), strict=True)))

    def of_subjects(self) -> Self:
        """What the subjects hold, without the errors."""
        kept = self.zeros(self.look.shape[1])
        kept.sizes[:], kept.by_choice[:, 5] = self.sizes, self.by_choice[:, 5]
        return kept

    def widened(self, n: int) -> Self:
        """With further choices after its own, which have no counts."""
        wide, old = self.zeros(n), self.look.shape[1]
        wide.by_choice[:old], wide.by_rate[:], wide.sizes[: old + 2] = self.by_choice[:old], self.by_rate, self.sizes
        wide.look[:old, :old], wide.squares[:old, :old] = self.look[:old], self.squares[:old]
        return wide


class Tables(NamedTuple):
    """As `Sets` in src/core/sets.pxi takes them."""

    rates: Reals
    log_mix: Reals
    factors: Reals
    look: Reals
    stray: Reals
    weight: Reals
    log_size: Reals
    inflow: Reals
    sources: Codes
    stake: Reals

    def with_new(self, n_new: int) -> "Tables":
        """Choices that the fit never saw each copy the spare one, which is the last. No other judgement changes."""
        n = len(self.look)
        at = np.r_[:n, np.full(n_new, n - 1)]
        each, look = np.append(at, n), self.look[np.ix_(at, at)]
        look[n - 1 :, n - 1 :] = self.look[:, -1].mean() * (1 - np.eye(n_new + 1))
        return self._replace(
            factors=self.factors[each],
            look=look,
            stray=self.stray[each],
            weight=self.weight[each],
            log_size=np.append(self.log_size, np.full(n_new, self.log_size[-1])),
            inflow=self.inflow[at],
            sources=self.sources[at],
            stake=self.stake[each],
        )


def estimate(counts: Counts, before: Tables | None = None) -> Tables:
    """One M step. The last choice is a spare, for those that nobody has ticked yet."""
    n = counts.look.shape[1]
    events, exposure = np.moveaxis(counts.by_rate, 2, 0)
    usual = USUAL * (events.sum(axis=0) + 1) / ((exposure * USUAL).sum(axis=0) + 1)
    rates = np.minimum((events + BELIEF * usual) / (exposure + BELIEF), CEILING)
    mix = normalised(np.array([counts.sizes[0], counts.sizes[1:].sum(axis=0)]) + BELIEF * USUAL_MIX)
    factors = Factors.of(counts.by_choice[:n, :2], counts.by_choice[:n, 2:4])(*np.hsplit(counts.by_choice[:n, :4], 2))
    factors = np.minimum(factors, np.maximum(CEILING / rates.max(axis=0), 1)[[MISS_ALONE, MISNAME]])

    sizes = normalised(counts.sizes.sum(axis=1) + 4 * 0.25 ** np.maximum(np.arange(n + 2) - 1, 0) + 1e-9)
    found = counts.by_choice[:n, 5] + UNSEEN
    share = normalised(found)
    weight, log_size = _set_prior(share, sizes, share if before is None else before.weight[:n])
    background = (share + 1 / n) / 2
    stray = normalised(counts.by_choice[:n, 4] + BELIEF * background)
    # A subject must not vouch for its own label, so a typical subject's part of each confusion is left out.
    own = np.minimum(counts.squares[:n] / np.maximum(counts.look[:n], 1e-12), counts.look[:n])
    look = _look(counts.look[:n] - own, background)
    flows = weight[:, None] * look
    sources = np.argsort(-flows[:-1], axis=0, kind="stable")[:2].T
    sources = np.pad(sources, ((0, 0), (0, 2 - sources.shape[1])), constant_values=-1).astype(np.int32)
    stake = np.minimum(1 + RECALL / (n * share * max(sizes @ np.arange(n + 2), 1e-9)), MOST_STAKE)
    return Tables(
        rates,
        np.log(mix),
        np.vstack([factors, np.ones(2)]),
        look,
        np.append(stray, 0),
        np.append(weight, weight.sum()),
        log_size,
        flows.sum(axis=0),
        np.ascontiguousarray(sources),
        np.append(stake, share @ stake),
    )


class Factors(NamedTuple):
    """A gamma prior, with mean 1, on how many times the usual errors each worker or choice has."""

    strength: Reals  # by kind of error
    scale: Reals  # all errors over all that were expected, which the shared rates will take up

    @classmethod
    def of(cls, observed: Reals, expected: Reals) -> Self:
        """By the method of moments, with weights that keep a few long records from deciding it."""
        scale = (observed.sum(axis=0) + 1) / (expected.sum(axis=0) + 1)
        expected = expected * scale
        weights = 1 / (1 + SPREAD * expected) ** 2
        excess = (weights * ((observed - expected) ** 2 - expected)).sum(axis=0)
        spread = (excess + 10 * SPREAD) / ((weights * expected**2).sum(axis=0) + 10)
        return cls(1 / np.clip(spread, 0.15, 2), scale)

    def __call__(self, observed: Reals, expected: Reals) -> Reals:
        return np.asarray((self.strength + observed) / (self.strength + expected * self.scale))


def _look(seen: Reals, background: Reals) -> Reals:
    """If a is taken for b, b is likely to be taken for a: that lends a rare choice the record of a common one."""
    others = normalised(background * (1 - np.eye(len(seen))))
    beyond = np.maximum(seen - seen.sum(axis=1, keepdims=True) * others, 0)
    mirrored = MIRROR * beyond / (1 + beyond.sum(axis=1, keepdims=True) / (4 * LOOK_BELIEF))
    return normalised(seen + mirrored.T + LOOK_BELIEF * others)


def _set_prior(share: Reals, sizes: Reals, weight: Reals) -> tuple[Reals, Reals]:
    """Odds for the choices and a factor for each size, so that sets hold each choice at its share, and come in these
    sizes. A set's prior is the product of its members' odds and its size's factor."""
    n, most = len(share), min(int(np.flatnonzero(sizes > 1e-6).max()) + 1, len(share))
    weight = normalised(weight)
    for _ in range(3):
        sums = np.zeros(most + 1)  # of the products of each size: the elementary symmetric polynomials
        without = np.zeros((n, most + 1))  # and the same without each choice
        sums[0] = without[:, 0] = 1
        for choice, own in enumerate(weight):
            kept = without[choice].copy()
            without[:, 1:] += own * without[:, :-1]
            sums[1:] += own * sums[:-1]
            without[choice] = kept
        fitted, sums = weight, np.maximum(sums, 1e-300)
        weight = normalised(share / (without[:, :-1] @ (sizes[1 : most + 1] / sums[1:])))
    log_size = np.log(sizes[: most + 1] / sums)
    return fitted, np.append(log_size, np.full(n + 1 - most, log_size[-1] - 3))
