"""Machines in the crowd, and campaigns that train a network. Truth only scores."""

import pandas as pd

import crowdbayes as cb
from benchmarks.tables import run, show
from tests import shared

SETS = "mvh_noise", "mvh_silhouette", "mvh_stylized"


def networks():
    """The worst network is the one with the least accuracy."""
    rows = {}
    for name in SETS:
        (answers, truth, _, abstain), machines = shared.data_set(name), shared.machines(name)
        worst = (machines["label"] == machines["task"].map(truth)).groupby(machines["worker"]).mean().idxmin()
        copies = pd.concat(machines[machines["worker"] == worst].assign(worker=f"copy {n}") for n in range(5))
        model, row = cb.Consensus(abstain=abstain), {}
        for title, given in {"people": None, "nine networks": machines, "five of the worst": copies}.items():
            scores = cb.evaluate(model.fit(answers, machines=given).probas_, truth)
            row |= {title: scores.accuracy, f"{title}: calibration error": scores.calibration_error}
            if given is not None:
                plain = model.fit(pd.concat([answers, given]))
                row[f"{title}, as plain workers"] = cb.evaluate(plain.probas_, truth).accuracy
        rows[name] = row
    show("Accuracy of Consensus", pd.DataFrame(rows))


def rehearsed(answers, truth, **settings):
    rows = []
    for seed in range(10):
        found = cb.rehearse(answers, truth, seed=seed, **settings)
        labels = found.labels
        retired = labels[labels["status"] == "retired"]
        row = {"share": found.result["share"], "accuracy": found.result["accuracy"]}
        row |= {"no answer": (labels["answers_used"] == 0).mean(), "mean confidence": labels["confidence"].mean()}
        rows.append(row | {"real error": (retired["label"] != truth[retired.index]).mean()})
    table = pd.DataFrame(rows)
    return table.mean().to_dict() | {"least accuracy": table["accuracy"].min()}


def campaigns():
    """From a cold start, on a budget of 30% of the answers, in ten orders. The errors are of the retired tasks."""
    rows = {}
    for name in ("labelme", "music", *SETS):
        answers, truth, _, abstain = shared.data_set(name)
        helped = {"machines": shared.machines(name)} if name in SETS else {"features": shared.features(name)[0]}
        settings = {"model": cb.Consensus(abstain=abstain), "budget": 0.3 * len(answers) / answers["task"].nunique()}
        rows[name] = rehearsed(answers, truth, **settings)
        rows[f"{name}, with {next(iter(helped))}"] = rehearsed(answers, truth, **settings, **helped)
    show("Campaigns", pd.DataFrame(rows).T)


if __name__ == "__main__":
    run(networks, campaigns)
