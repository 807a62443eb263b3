"""Slow and literal twins of the kernels for texts, spans and rankings."""

import math
from itertools import combinations, product


def edits(first, second):
    row = list(range(len(second) + 1))
    for i, one in enumerate(first, 1):
        before, row = row, [i]
        for j, other in enumerate(second, 1):
            row.append(min(before[j] + 1, row[-1] + 1, before[j - 1] + (one != other)))
    return row[-1]


def span_marginals(spans, scores):
    """Sums over every set in which no two overlap."""
    weights = {}
    for chosen in product([False, True], repeat=len(spans)):
        kept = [span for span, own in zip(spans, chosen, strict=True) if own]
        if all(one[1] <= other[0] or other[1] <= one[0] for one, other in combinations(kept, 2)):
            weights[chosen] = math.exp(sum(score for score, own in zip(scores, chosen, strict=True) if own))
    return [
        sum(own for chosen, own in weights.items() if chosen[at]) / sum(weights.values()) for at in range(len(spans))
    ]


def discordance(first, second, below):
    """Each is a rank by item."""

    def sign(ranks, one, other):
        one, other = ranks.get(one, math.inf), ranks.get(other, math.inf)
        return int(one > other) - int(one < other)

    items = first.keys() | second.keys() if below else first.keys() & second.keys()
    gaps = [abs(sign(first, *pair) - sign(second, *pair)) / 2 for pair in combinations(items, 2)]
    return sum(gaps) / len(gaps) if gaps else 0.5 * (first is not second)
