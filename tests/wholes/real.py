"""The real sets of spans, text, rankings, pairs and outlines, each scored as its source says."""

import re
from itertools import combinations

import numpy as np
import pandas as pd
import shapely

import crowdbayes as cb
from tests import shared
from tests.reference.wholes import edits
from tests.thinning import thinned


def table(name, part="answers"):
    return pd.read_csv(shared.path("data", name, f"{part}.csv"), keep_default_na=False, na_values=[""])


def spans():
    """The F1, and the mean confidence beside the precision."""
    model = cb.SpanConsensus().fit(table("ner_news"), texts=table("ner_news", "texts"))
    found, truth = model.spans_, table("ner_news", "truth")
    right = len(found.merge(truth))
    return 2 * right / (len(found) + len(truth)), model


def word_error(labels, truth):
    def words(text):
        return re.sub(r"[^a-z0-9' ]", "", text.lower()).split()

    return np.mean([edits(words(labels[task]), words(own)) / len(words(own)) for task, own in truth.items()])


def text(name):
    model = cb.TextConsensus().fit(table(name))
    return word_error(model.labels_, table(name, "truth").set_index("task")["label"]), model


def ranks():
    model = cb.RankConsensus().fit(table("ranked_lists"))
    both = model.ranks_.merge(table("ranked_lists", "truth"), on=["task", "item"])
    shares = [
        np.mean(
            [
                (1 - np.sign((a - c) * (b - d))) / 2
                for (a, b), (c, d) in combinations(own[["rank_x", "rank_y"]].to_numpy(), 2)
            ]
        )
        for _, own in both.groupby("task")
    ]
    return np.mean(shares), model


def pairs():
    """The log loss of the untied answers to held-out tasks, in five folds."""
    answers = table("llm_pairs")
    fold, losses = np.random.default_rng(0).integers(5, size=answers["task"].max() + 1)[answers["task"]], []
    for number in range(5):
        model, held = (
            cb.Leaderboard().fit(answers[fold != number]),
            answers[(fold == number) & (answers["label"] != "tie")],
        )
        chances = model.predict_proba(held[["left", "right"]])
        left = chances["left"] / (chances["left"] + chances["right"])
        losses += list(-np.log(left.where(held["label"] == "left", 1 - left)))
    return np.mean(losses), model


def outlines(seeds=4):
    """The overlap of the surest object, from five workers a task."""
    answers, found = table("outlines_coco"), []
    truth = (
        table("outlines_coco", "truth").set_index("task")["polygon"].map(lambda own: shapely.from_wkt(own).buffer(0))
    )
    for seed in range(seeds):
        model = cb.MarkConsensus().fit(thinned(answers, 5, seed=seed))
        surest = (
            model.objects_.sort_values("confidence", kind="stable")
            .groupby("task")["polygon"]
            .last()
            .map(shapely.from_wkt)
        )
        found += [
            own.buffer(0).intersection(truth[task]).area / own.buffer(0).union(truth[task]).area
            for task, own in surest.items()
        ]
    return np.mean(found), model
