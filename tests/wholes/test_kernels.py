"""The kernels for texts, spans and rankings, against their literal twins."""

import json

import numpy as np
import pandas as pd
import pytest

import crowdbayes as cb
from crowdbayes import _core
from crowdbayes.kinds.ranks.lists import lists_of
from crowdbayes.kinds.text.words import worded
from tests.reference import wholes as reference

pytestmark = pytest.mark.parametrize("seed", range(5))
ONE, OTHER = np.mgrid[:8, :8].reshape(2, -1).astype(np.int32)


def test_edit_distances(seed):
    rng = np.random.default_rng(seed)
    texts = [rng.choice(list("abcd"), size).tolist() for size in (1, 2, 5, 9, 63, 64, 65, 140)]
    expected = [
        reference.edits(texts[a], texts[b]) / max(len(texts[a]), len(texts[b])) for a, b in zip(ONE, OTHER, strict=True)
    ]
    assert worded(list(map(" ".join, texts))).distances(ONE, OTHER) == pytest.approx(expected)


def test_the_alignment_mends_errors_that_no_two_workers_share(seed):
    rng, true = np.random.default_rng(seed), [f"w{at}" for at in range(40)]
    texts = [list(true) for _ in range(5)]
    for number, at in sorted(enumerate(3 * rng.permutation(13)), key=lambda own: -own[1]):
        texts[number % 5][at : at + 1] = [[], ["wrong"], [true[at], "extra"]][rng.integers(3)]
    answers = pd.DataFrame({"task": 0, "worker": range(5), "label": map(" ".join, texts)})
    assert true not in texts and cb.TextConsensus().fit(answers).labels_[0].split() == true


def test_span_marginals(seed):
    rng = np.random.default_rng(seed)
    start = rng.integers(20, size=10)
    end, start = np.unique(np.column_stack([start + rng.integers(1, 7, size=10), start]), axis=0).T
    scores, order, found = rng.normal(0, 3, len(end)), np.argsort(start, kind="stable"), np.empty(len(end))
    places = np.searchsorted(end, start, "right"), order, np.searchsorted(start[order], end)
    _core.span_marginals(scores, *(own.astype(np.int32) for own in places), found)
    assert found == pytest.approx(reference.span_marginals(list(zip(start, end, strict=True)), scores))


@pytest.mark.parametrize("below", [False, True])
def test_discordance(seed, below):
    rng = np.random.default_rng(seed)
    given = [
        {item: rng.integers(4) for item in rng.permutation(list("abcdefg"))[:size]} for size in (1, 1, 2, 3, 4, 5, 7, 7)
    ]
    stored = [
        json.dumps([[item for item in own if own[item] == rank] for rank in sorted({*own.values()})]) for own in given
    ]
    expected = [reference.discordance(given[a], given[b], below) for a, b in zip(ONE, OTHER, strict=True)]
    assert lists_of(stored).distances(ONE, OTHER, below) == pytest.approx(expected)
