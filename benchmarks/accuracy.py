"""Accuracy and honesty on real data, beside crowd-kit and cleanlab. Every method runs at its defaults.

Scores are over the tasks that have truth and an answer naming a class. The peers know no abstentions, so they get the
answers without them.
"""

import numpy as np
import pandas as pd
from crowdkit import aggregation

import crowdbayes as cb
from benchmarks.tables import run, show
from tests import shared

GROUPS = {"standard": shared.STANDARD, "wider": shared.WIDER, "quiz": shared.QUIZZES, "other": shared.OTHERS}
NAMES = [name for group in GROUPS.values() for name in group]
MOST_WORKERS = 2000  # cleanlab takes a table of tasks × workers, and many minutes beyond this


def cleanlab(votes):
    """CROWDLAB needs a classifier's probabilities. With no features, it gets the smoothed vote shares."""
    from cleanlab.multiannotator import get_label_quality_multiannotator

    codes, classes = pd.factorize(votes["label"], sort=True)
    if votes["worker"].nunique() > MOST_WORKERS:
        return None
    grid = votes.assign(label=codes).pivot(index="task", columns="worker", values="label")
    shares = pd.crosstab(votes["task"], codes).loc[grid.index].to_numpy() + 1 / len(classes)
    shares = shares / shares.sum(axis=1, keepdims=True)
    brief = {"return_detailed_quality": False, "return_annotator_stats": False, "verbose": False}
    found = get_label_quality_multiannotator(grid.to_numpy(float), shares, **brief)["label_quality"]
    chosen, score = np.eye(len(classes))[found["consensus_label"]], found[["consensus_quality_score"]].to_numpy()
    score = np.maximum(score, 1 / len(classes) + 1e-6)
    return pd.DataFrame(chosen * score + (1 - chosen) * (1 - score) / (len(classes) - 1), grid.index, classes)


def crowd_kit(model, most_answers=np.inf):
    def probas(votes):
        if len(votes) > most_answers:
            return None
        table = model().fit_predict_proba(votes.astype(object)).fillna(0)
        return table.div(table.sum(axis=1), axis=0)

    return probas


OURS = {"Majority": cb.MajorityVote, "DawidSkene": cb.DawidSkene, "BCC": cb.BCC, "Consensus": cb.Consensus}
PEERS = {
    "crowd-kit DS": crowd_kit(aggregation.DawidSkene),
    "crowd-kit one-coin": crowd_kit(aggregation.OneCoinDawidSkene),
    "crowd-kit MACE": crowd_kit(aggregation.MACE, most_answers=30_000),  # beyond that it takes minutes
    "cleanlab": cleanlab,
}


def scored(name):
    """The data set, its votes, and the truth of the tasks that have one."""
    data = shared.data_set(name)
    votes = data.answers[~data.answers["label"].isin(data.abstain)].drop_duplicates(["task", "worker"])
    return data, votes, data.truth[data.truth.index.isin(votes["task"])]


def without_gold():
    scores = {}
    for name in NAMES:
        data, votes, truth = scored(name)
        results = {
            method: model(abstain=data.abstain).fit_predict_proba(data.answers) for method, model in OURS.items()
        }
        for method, probas in (results | {method: peer(votes) for method, peer in PEERS.items()}).items():
            if probas is not None:
                sure = (confidence := probas.max(axis=1)).index[confidence > 0.99].intersection(truth.index)
                wrong = 1 - cb.evaluate(probas.loc[sure], truth[sure]).accuracy if len(sure) >= 20 else np.nan
                scores[name, method] = {**cb.evaluate(probas, truth).scores, "wrong above 0.99": wrong}
    table, methods = pd.DataFrame(scores).T, [*OURS, *PEERS]
    show("Accuracy", table["accuracy"].unstack().loc[NAMES, methods])
    columns = ["accuracy", "calibration_error", "log_loss", "wrong above 0.99"]
    for title, names in GROUPS.items():
        groups = table.loc[list(names), columns].groupby(level=1)
        show(
            f"Means over the {title} sets",
            groups.mean().loc[[name for name in methods if groups.size()[name] == len(names)]],
            4,
        )
    show("Consensus", table.xs("Consensus", level=1)[columns])


def with_gold():
    rows = {}
    for name in shared.STANDARD + shared.WIDER:
        data, _, truth = scored(name)
        answers, draws = cb.Answers(data.answers), []
        model = cb.Consensus(abstain=data.abstain)
        plain = model.fit_predict_proba(answers)
        for seed in range(10):
            gold = truth.sample(50, random_state=seed)
            rest = truth.drop(gold.index)
            before, after = cb.evaluate(plain, rest), cb.evaluate(model.fit_predict_proba(answers, gold), rest)
            draws.append([before.calibration_error, after.calibration_error, after.accuracy - before.accuracy])
        rows[name] = np.mean(draws, axis=0)
    table = pd.DataFrame(rows, ["calibration error without", "with gold", "gain in accuracy"]).T
    means = pd.DataFrame({title: table.loc[list(GROUPS[title])].mean() for title in ("standard", "wider")}).T
    show("Consensus with 50 gold tasks", pd.concat([table, means]), 4)


def boldness():
    rows = {}
    for name in ("rte", "sp", "tweet_sentiment"):
        data, _, truth = scored(name)
        probas = cb.Consensus().fit_predict_proba(data.answers).loc[truth.index]
        sure = probas[probas.max(axis=1) > 0.95]
        rows[name] = {"above 0.95": len(sure) / len(probas), "of those wrong": 1 - cb.evaluate(sure, truth).accuracy}
    show("Consensus without gold", pd.DataFrame(rows).T)


def attributes():
    data, _, truth = scored("vocab_oneoff")

    def accuracy(workers):
        model = cb.Consensus(None if workers is None else list(workers), abstain=data.abstain)
        return cb.evaluate(model.fit_predict_proba(data.answers, workers=workers), truth).accuracy

    shuffled = [data.workers.sample(frac=1, random_state=seed).set_axis(data.workers.index) for seed in range(5)]
    rows = {
        "none": accuracy(None),
        "its three": accuracy(data.workers),
        "shuffled": np.mean([*map(accuracy, shuffled)]),
    }
    show("Consensus on vocab_oneoff, by attributes", pd.Series(rows).to_frame("accuracy"), 4)


if __name__ == "__main__":
    run(without_gold, with_gold, boldness, attributes)
