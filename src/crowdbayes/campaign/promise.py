"""Keeps the error that was asked for: which tasks may retire, and how many verdicts it takes to vouch for them.

A rule retires the settled tasks up to some doubt. It is verified once its sample has a fixed margin fewer losses than
the target would bring. A rule whose error is at the target gets so far ahead, at any size up to the horizon, with a
chance under 9%. A larger sample must make its losses EVIDENCE times as likely under a lower error as under the target,
which by Ville's inequality adds at most 1%.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

from crowdbayes.campaign.audit import ENOUGH, Audit, Sample
from crowdbayes.kernels.arrays import Reals

# Each is the size at which the target would bring so many wrong labels: of an audit, of its gaps' filling, of the test.
LOSSES, MOST_LOSSES, HORIZON = 23.8, 24.5, 25.0
MARGIN = 1.64  # standard deviations at the horizon
EVIDENCE, LOWER = 100, 0.65  # the lower error is this part of the target
AIM = 0.55  # the part of the target at which a rule is likely to be verified
BATCHES = 5  # in which the experts are asked, so that the rule can move between them
RUNGS = np.linspace(0.05, 1, 20)  # the shares of the settled tasks that the rules retire
EARLY = 0.1  # a campaign is, while a greater share of its tasks is open
HOPE = 0.03  # the least chance for which verdicts are spent


class Rule(NamedTuple):
    doubt: float
    depth: float  # tasks with a draw within this of 1 are audited, if they would retire
    asking: bool  # whether more verdicts are wanted


def audit_size(target: float) -> int:
    return math.ceil(LOSSES / target)


def most_losses(n: int, target: float) -> float:
    """At which a sample of n verifies."""
    wrong, right = math.log(LOWER), math.log((1 - LOWER * target) / (1 - target))
    early = min(n * target, HORIZON) - MARGIN * math.sqrt(HORIZON * (1 - target))
    return max(early, (n * right - math.log(EVIDENCE)) / (right - wrong))


def verifies(sample: Sample, target: float | None) -> bool:
    """With no target, whether it measures the error."""
    n = len(sample.losses)
    return n >= ENOUGH and (target is None or bool(sample.losses.sum() + sample.missing <= most_losses(n, target)))


class Means(NamedTuple):
    """What a campaign has to keep its error with."""

    target: float
    waiting: Reals  # the depths of the open tasks, in order, each of which is expected to be as any that is settled
    left: float  # the verdicts that may still be asked for
    counted: float  # the depth to which all tasks are audited in any case, and are already taken off those


def rule(audit: Audit, means: Means, trusted: float) -> Rule:
    """The rule that is expected to retire most tasks, verified, once the audit is over.

    trusted is the doubt up to which tasks retire while there are too few verdicts to go by.
    """
    if not len(audit.doubts):
        return Rule(trusted, 0.0, False)
    if audit.measured:
        ladder = np.unique(np.quantile(audit.doubts, RUNGS, method="higher")).tolist()
        prospects = [_Prospect.of(audit, doubt, means) for doubt in ladder]
        if not max(worth := [one.size * one.chance * (one.chance > HOPE) for one in prospects]):
            return Rule(-1.0, 0.0, False)
        doubt, found = [*ladder[:-1], 1.0][best := int(np.argmax(worth))], prospects[best]
    else:
        doubt, found = trusted, _Prospect.of(audit, trusted, means)
    # While many tasks are open the rule may widen much, and verdicts that went deeper than any rule needs are lost.
    size = len(audit.doubts) + len(means.waiting)
    early = found.asking and len(means.waiting) > EARLY * size
    return Rule(doubt, min(found.depth, audit_size(means.target) / size) if early else found.depth, found.asking)


def attainable(audit: Audit, share: float) -> float:
    """The least target, in whole percents, at which this share of the settled tasks is likely to be verified."""
    surest = audit.doubts[audit.under(float(np.quantile(audit.doubts, share)))]
    return math.ceil(100 * float(audit.reliability.errors(surest).mean()) / AIM) / 100


class _Prospect(NamedTuple):
    size: int
    chance: float  # that the rule ends verified
    depth: float  # to which the next batch goes
    asking: bool

    @classmethod
    def of(cls, audit: Audit, doubt: float, means: Means) -> "_Prospect":
        target, waiting, left, counted = means
        members, sample = audit.under(doubt), audit.sample(doubt)
        steps = np.floor(np.arange(len(waiting) + 1) * len(members) / len(audit.doubts))
        coming = waiting[np.diff(steps) > 0]
        size, ahead = len(members) + len(coming), np.count_nonzero(coming < sample.depth)
        if verifies(sample, target) and ahead <= len(sample.losses) / BATCHES:
            gaps = np.sort(np.r_[audit.depths[members[~audit.asked[members]]], coming, np.inf, np.inf])
            beyond = gaps[min(max(int(left + (MOST_LOSSES - LOSSES) / target), 0), len(gaps) - 1)]
            return cls(size, 1.0, min(sample.depth, float(np.nextafter(beyond, 0))), False)
        order = np.argsort(depths := np.r_[audit.depths[members], coming], kind="stable")
        asked = np.r_[audit.asked[members], coming <= counted][order]
        losses = np.r_[audit.losses[members], np.full(len(coming), np.nan)][order]
        losses = losses[: np.count_nonzero(np.cumsum(~asked) <= max(left, 0))]
        unknown, spare = np.isnan(losses), most_losses(len(losses), target) - np.nansum(losses)
        if not unknown.any():
            return cls(size, 0.0, sample.depth, False)
        errors, n = audit.reliability.mean_errors(audit.doubts[members]), int(unknown.sum())
        chance = audit.reliability.weights @ bdtr(min(math.floor(spare), n), n, errors) if spare >= 0 else 0.0
        batch = np.cumsum(unknown & (order[: len(losses)] < len(members))) <= audit_size(target) / BATCHES
        return cls(size, float(chance), float(depths[order[np.count_nonzero(batch) - 1]]), True)
