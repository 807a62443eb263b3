"""A survey's likelihood and posterior by brute force: every set, and every way in which each tick could have come."""

import math
from collections import Counter
from itertools import combinations, permutations

import numpy as np


def urn(look, n, balls=20):
    """The chance of each of n equal draws, if every draw adds a ball of its kind."""
    return math.prod((balls * look + k) / (balls + k) for k in range(n)) ** (1 / n)


def likelihood(tables, votes, reply, present, kind, skill):
    """A ticked choice that is present names itself. Each other tick is a stray, or one present choice misnamed."""
    missing, straying = (0 if len(present) == 1 else 1), (4 if present else 3)
    miss = {s: min(tables.rates[kind, missing] * tables.factors[s, 0] * skill[0], 0.95) for s in present}
    misname = {s: min(tables.rates[kind, 2] * tables.factors[s, 1] * skill[1], 0.95) for s in present}
    stray = tables.rates[kind, straying] * skill[2]
    unnamed, wrong = [s for s in present if s not in reply], [c for c in reply if c not in present]
    total = 0
    for n in range(min(len(unnamed), len(wrong)) + 1):
        for sources in combinations(unnamed, n):
            for names in permutations(wrong, n):
                way = math.prod(
                    (1 - miss[s]) * misname[s] * urn(tables.look[s, c], votes[c])
                    for s, c in zip(sources, names, strict=True)
                )
                way *= math.prod(miss[s] for s in unnamed if s not in sources)
                total += way * math.prod(stray * tables.stray[c] for c in wrong if c not in names)
    named = math.prod((1 - miss[s]) * (1 - misname[s]) for s in present if s in reply)
    return named * total * math.exp(-stray * (1 - sum(tables.stray[s] for s in present)))


def posterior(tables, replies, skills, sets):
    """By set and kind of subject, with the log of their sum."""
    joint, votes = np.zeros((len(sets), len(tables.rates))), Counter(c for reply in replies for c in reply)
    for row, present in zip(joint, sets, strict=True):
        prior = math.exp(tables.log_size[len(present)]) * math.prod(tables.weight[s] for s in present)
        for kind in range(len(row)):
            chances = (
                likelihood(tables, votes, *given, kind, skill)
                for *given, skill in zip(replies, [present] * len(replies), skills, strict=True)
            )
            row[kind] = prior * math.exp(tables.log_mix[int(bool(present)), kind]) * math.prod(chances)
    return joint / joint.sum(), math.log(joint.sum())
