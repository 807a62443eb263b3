"""Free text beside crowd-kit's ROVER, and a leaderboard beside evalica's Bradley-Terry. The crowds are simulated."""

from functools import cache

import evalica
import numpy as np
import pandas as pd
import pytest
from crowdkit.aggregation import ROVER

import crowdbayes as cb
from tests.wholes import crowds


@cache
def transcripts():
    """Each has about 40 words, as a long sentence does."""
    task, worker = np.repeat(np.arange(4000), 7), np.tile(np.arange(7), 4000)
    parts = crowds.texts(task, worker, np.random.default_rng(0))[0]
    return parts.groupby([task // 4, worker])["label"].agg(" ".join).rename_axis(["task", "worker"]).reset_index()


@pytest.mark.parametrize("tool", ["crowdbayes", "crowd-kit"])
def test_text(timed, tool):
    answers, group = transcripts(), "1,000 texts of 40 words, by seven workers"
    if tool == "crowdbayes":
        timed(group, lambda: cb.TextConsensus().fit_predict(answers))
    else:
        timed(group, lambda: ROVER(str.split, " ".join).fit_predict(answers.rename(columns={"label": "text"})), 1)


@cache
def battles():
    """A tenth of the 1,000 workers guess."""
    rng, n = np.random.default_rng(0), 10**6
    true, left, worker = rng.normal(size=100), rng.integers(100, size=n), rng.integers(1000, size=n)
    right = (left + rng.integers(1, 100, size=n)) % 100
    margin = (worker >= 100) * (true[left] - true[right]) + rng.logistic(size=n)
    names = np.array([f"model {at}" for at in range(100)], object)
    table = {
        "worker": worker,
        "left": names[left],
        "right": names[right],
        "label": np.where(margin > 0, "left", "right"),
    }
    return pd.DataFrame(table), pd.Series(true - true.mean(), names)


@pytest.mark.parametrize("tool", ["crowdbayes", "evalica"])
def test_pairs(timed, note, tool):
    pairs, true = battles()

    def ours():
        return cb.Leaderboard().fit(pairs).scores_["score"]

    def theirs():
        winners = pairs["label"].map({"left": evalica.Winner.X, "right": evalica.Winner.Y})
        return np.log(evalica.bradley_terry(pairs["left"], pairs["right"], winners).scores)

    scores = timed("a million comparisons of 100 items", ours if tool == "crowdbayes" else theirs, 3)
    note(f"{tool}: the scores are off by {(scores - true).std():.3f}, as a root mean square")
