"""Grades, numbers and marks on real crowds, beside the plain methods; and campaigns on them from a cold start."""

import numpy as np
import pandas as pd

import crowdbayes as cb
from benchmarks.tables import run, show
from crowdbayes.kinds.marks.scores import object_scores
from crowdbayes.kinds.numbers.scores import number_scores
from tests.shared import data_set, path

NUMBERS = ("emotion", "movie_reviews", "body_height", "population")
MARKS = ("braylan_boxes", "spots_synthetic", "spots_dense")


def drawn(name):
    return cb.read_marks(path("data", name, "answers.csv")), pd.read_csv(path("data", name, "truth.csv"))


def grades():
    rows = {}
    for name in ("politifact6", "nyt_relevance", "web"):
        answers, truth, _, _ = data_set(name)
        given, order = answers["label"].astype(int).groupby(answers["task"]), sorted(set(answers["label"]), key=int)
        labels = {"Rounded mean": np.floor(given.mean() + 0.5), "Median": np.floor(given.median() + 0.5)}
        labels |= {
            "No order": cb.Consensus().fit_predict(answers),
            "Order": cb.Consensus(order=order).fit_predict(answers),
        }
        rows[name] = {method: (own.astype(int) - truth.astype(int)).abs().mean() for method, own in labels.items()}
    show("Mean absolute error, in grades", pd.DataFrame(rows).T)


def numbers():
    rows = {}
    for name in NUMBERS:
        answers, truth, _, _ = data_set(name)
        blind, taught = number_scores(cb.NumberConsensus().fit(answers), answers, truth, None), []
        for seed in range(20):
            gold = truth.sample(20, random_state=seed)
            found = number_scores(cb.NumberConsensus().fit(answers, gold), answers, truth, gold)
            taught.append([found["errors"].iloc[0, 0], found["coverage"]])
        ours, *plain = blind["errors"].iloc[0]
        rows[name] = [min(plain), ours, ours / min(plain), blind["coverage"], *np.mean(taught, axis=0)]
    columns = ["Mean or median", "NumberConsensus", "Ratio", "Coverage", "With 20 gold", "Coverage with it"]
    show("Mean absolute error, and how often the 90% intervals cover", pd.DataFrame(rows, columns).T)


def marks():
    rows = {}
    for name in MARKS:
        table, truth = drawn(name)
        rows[name] = pd.Series(object_scores(cb.MarkConsensus().fit(table), truth, 4))[["precision", "recall", "f1"]]
    show("Objects above 0.5", pd.DataFrame(rows).T)


def stopping():
    rows = {}
    for name in (*NUMBERS, *MARKS):
        answers, truth = drawn(name) if name in MARKS else data_set(name)[:2]
        found = cb.rehearse(answers, truth, model=cb.MarkConsensus() if name in MARKS else cb.NumberConsensus())
        ours, full = found.result, found.full_crowd
        rows[name] = [1 - ours["share"], ours["accuracy"], full["accuracy"], found.labels["confidence"].mean()]
    show(
        "Campaigns at their defaults",
        pd.DataFrame(rows, ["Saving", "Right", "With all answers", "Mean confidence"]).T,
        2,
    )


if __name__ == "__main__":
    run(grades, numbers, marks, stopping)
