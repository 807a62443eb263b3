"""A survey's follow-up questions, each judged among those who chose the species."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from crowdbayes.data.bins import as_written, in_order
from crowdbayes.data.replies import JOIN
from crowdbayes.kernels.arrays import Codes, Offsets, Reals, normalised

CAREFUL, BELIEF, N_ITER = (
    0.75,
    20.0,
    25,
)  # the share of careful answers before any data, and how many answers that is worth
NEAR = 0.25  # a count that is one more bin away is so much less likely
RANGE = 0.9
MOST_ANSWERS = 100  # a follow-up with more distinct ones is free text


def follow_ups(
    details: Sequence[dict[str, Any]], given: Offsets, row: Offsets, species: Codes
) -> Iterator[tuple[str, Any]]:
    """Yields the columns of a table that has a row for each entry of species.

    Args:
        details: The distinct sets of follow-up answers.
        given, row: For each tick of a row's species, its place in details and that row.
    """
    questions: dict[str, list[Any]] = defaultdict(lambda: [None] * len(details))
    for at, answers in enumerate(details):
        for name, value in answers.items():
            questions[name][at] = value
    for name, values in sorted(questions.items()):
        several = any(isinstance(value, list) for value in values)
        lists = [[value] if isinstance(value, str) else value or [] for value in values]
        if not 0 < len(codes := sorted({option for own in lists for option in own})) <= MOST_ANSWERS:
            continue
        worded = as_written(name, codes)
        lists, options = [[worded[code] for code in own] for own in lists], sorted(set(worded.values()))
        bins = None if several else in_order(options)
        options = bins or options
        chosen = np.array([[option in own for option in options] for own in lists], bool)
        counts: Any = np.stack([np.bincount(row, column[given], len(species)) for column in chosen.T], axis=1)
        asked, words = counts.any(axis=1), np.array(options, object)
        if several:
            columns = _ticks(counts, np.bincount(row, minlength=len(species)), species, words)
        else:
            columns = _choice(counts[asked], species[asked], words, bins is not None)
        for ending, found in columns.items():
            whole = np.full(len(species), np.nan if found.dtype.kind == "f" else None, found.dtype)
            whole[asked] = found[asked] if several else found
            yield name + ending, whole


def _choice(counts: Reals, species: Codes, words: Any, ordered: bool) -> dict[str, Any]:
    """The label is one that somebody gave: the most probable, or for a count the nearest to the median."""
    probas, places = _posterior(counts, species, ordered), np.arange(len(words))
    best, columns = np.where(counts > 0, probas, -1).argmax(axis=1), {}
    if ordered:
        below = probas.cumsum(axis=1)
        low, middle, high = ((below < level).sum(axis=1) for level in ((1 - RANGE) / 2, 0.5, (1 + RANGE) / 2))
        best = np.where(counts > 0, np.abs(places - middle[:, None]) - probas / 2, np.inf).argmin(axis=1)
        columns = {"_low": words[np.minimum(low, best)], "_high": words[np.maximum(high, best)]}
    return {"": words[best], **columns, "_confidence": probas[np.arange(len(best)), best]}


def _ticks(counts: Reals, n: Offsets, species: Codes, words: Any) -> dict[str, Any]:
    """Whoever chose the species and left a box empty has said no. Most of them decide, and the model breaks ties."""
    text, confidence, asked = np.full(len(n), "", object), np.ones(len(n)), counts.any(axis=1)
    for word, yes in zip(words, counts.T, strict=True):
        chance = np.zeros(len(n))
        chance[asked] = _posterior(np.stack([n - yes, yes], axis=1)[asked], species[asked], False)[:, 1]
        ticked = (2 * yes > n) | ((2 * yes == n) & (chance > 0.5))
        text[ticked] += JOIN + word
        confidence *= np.where(ticked, chance, 1 - chance)
    return {"": np.array([own.removeprefix(JOIN) for own in text], object), "_confidence": confidence}


def _posterior(counts: Reals, species: Codes, ordered: bool) -> Reals:
    """Dawid and Skene, with one matrix for the whole crowd and as each species' prior the shares of its answers."""
    rows, inverse, times = np.unique(np.c_[species, counts], axis=0, return_inverse=True, return_counts=True)
    group, counts, places = np.unique(rows[:, 0], return_inverse=True)[1], rows[:, 1:], np.arange(counts.shape[1])
    gaps = np.abs(places - places[:, None])
    probas = normalised(counts)
    # A careless answer is likelier to be a common one, so a rare one is believed even where it stands alone.
    careless = normalised((times @ probas + 0.01) * (NEAR**gaps + 0.01 if ordered else np.ones(gaps.shape)))
    usual = CAREFUL * (gaps == 0) + (1 - CAREFUL) * careless
    totals = np.stack([np.bincount(group, own * times) for own in probas.T], axis=1)
    prior = normalised(totals + 5 * normalised(totals.sum(axis=0) + 1))
    checked = times * (counts.sum(axis=1) > 1)  # a lone answer says nothing about the errors
    for _ in range(N_ITER):
        confusion = normalised((probas * checked[:, None]).T @ counts + BELIEF * usual)
        scores = counts @ np.log(confusion).T + np.log(prior)[group]
        probas = normalised(np.exp(scores - scores.max(axis=1, keepdims=True, initial=-np.inf)))
    return np.asarray(probas[inverse.ravel()])
