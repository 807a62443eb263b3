"""Consensus on real answers that are thinned, stopped early, or joined by simulated accounts."""

import numpy as np
import pandas as pd

import crowdbayes as cb
from benchmarks.tables import run, show
from tests import shared
from tests.crowds import data_set, garbled, joined, stopped, thinned

MODELS = {"Majority": cb.MajorityVote, "BCC": cb.BCC, "Consensus": cb.Consensus}


def scores(answers, truth, model=cb.Consensus, abstain=None):
    return cb.evaluate(model(abstain=abstain).fit_predict_proba(answers), truth)


def intruders():
    rows = {}
    for name in shared.STANDARD:
        answers, truth, *_ = data_set(name)
        classes = np.sort(answers["label"].unique())
        source = garbled(truth.reindex(answers["task"].unique()).fillna(classes[0]), 0.35, np.random.default_rng(9))
        cases = {
            "none": (None, 0),
            "20 constant": (lambda rng, tasks, classes=classes: classes[0], 20),
            "100 random": (lambda rng, tasks, classes=classes: rng.choice(classes, len(tasks)), 100),
            "10 copies": (lambda rng, tasks, source=source: garbled(source, 0.05, rng)[tasks].to_numpy(), 10),
        }
        for case, added in cases.items():
            crowd = joined(answers[["task", "worker", "label"]], "added", *added)
            rows[case, name] = {method: scores(crowd, truth, model).accuracy for method, model in MODELS.items()}
    show("Mean accuracy with added accounts", pd.DataFrame(rows).T.groupby(level=0, sort=False).mean())


def few_answers():
    rows = {}
    for name in shared.STANDARD + shared.WIDER:
        answers, truth, _, abstain = data_set(name)
        for most in (1, 2, 3):
            few = thinned(answers, most)
            rows[most, name] = {method: scores(few, truth, model, abstain).accuracy for method, model in MODELS.items()}
    show("Mean accuracy by answers a task", pd.DataFrame(rows).T.groupby(level=0).mean())


def early_stopping():
    rows = {}
    for name in shared.STANDARD:
        answers, truth, *_ = data_set(name)
        answers = answers.drop_duplicates(["task", "worker"]).sample(frac=1, random_state=0)[
            ["task", "worker", "label"]
        ]
        model, nth = cb.Consensus().fit(answers), answers.groupby("task").cumcount().to_numpy()
        rules = {"a lead of two": stopped(answers)}
        for threshold in (0.8, 0.95):
            used = cb.retire(model, answers, threshold)["answers_used"][answers["task"]].to_numpy()
            rules[f"threshold {threshold}"] = answers[nth < used]
        for rule, paid in rules.items():
            parts = {"stopped": paid, "fixed": thinned(answers, len(paid) / paid["task"].nunique())}
            rows[rule, name] = {design: scores(part, truth).calibration_error for design, part in parts.items()}
    table = pd.DataFrame(rows).T
    show("Mean calibration error", table.groupby(level=0).mean())
    show("Calibration error on sp", table.xs("sp", level=1))


if __name__ == "__main__":
    run(intruders, few_answers, early_stopping)
