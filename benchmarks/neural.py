"""The experiment of the BCCNet paper: each method over repeated random initialisations. Test truth only scores.

The box plots go to benchmarks/results/. No run uses validation truth: early stopping watches held-out answers.
"""

import copy
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from crowdkit.learning import CoNAL, CrowdLayer
from matplotlib.figure import Figure
from torch import nn

import crowdbayes as cb
from benchmarks.tables import run, show
from crowdbayes.neural import MLP, BCCNet
from tests import shared

METHODS = {"BCCNet": "vb", "EM": "em", "crowd layer": "crowd_layer", "majority": "majority"}
RESULTS = Path(__file__).parent / "results"


def crowd_kit(name, answers, features, test, seed):
    """crowd-kit's layer on our MLP, with our optimiser, batches, held-out tenth, patience and most epochs."""
    torch.manual_seed(seed)
    (label, classes), (worker, workers) = pd.factorize(answers["label"], sort=True), pd.factorize(answers["worker"])
    x, task = torch.tensor(features.to_numpy("float32")), features.index.get_indexer(answers["task"])
    label, worker, network = torch.tensor(label), torch.tensor(worker), MLP(x.shape[1], len(classes))
    network[1].adapt(x)
    layer = CoNAL(len(classes), len(workers)) if name == "CoNAL" else CrowdLayer(len(classes), len(workers))
    groups = [{"params": network.parameters()}, {"params": layer.parameters(), "weight_decay": 0.0}]
    optimiser, rng = torch.optim.AdamW(groups, 1e-3, weight_decay=0.05), np.random.default_rng(seed)

    def loss(tasks):
        rows = np.flatnonzero(np.isin(task, tasks))
        inputs = x[task[rows]]
        logits = network(inputs)
        said = layer(network[1](inputs), logits, worker[rows]) if name == "CoNAL" else layer(logits, worker[rows])
        return nn.functional.cross_entropy(said, label[rows])

    held, taught = np.split(rng.permutation(len(x)), [len(x) // 10])
    best = (np.inf, 0, None)
    for epoch in range(200):
        network.train()
        for batch in np.array_split(rng.permutation(taught), round(len(taught) / 64)):
            optimiser.zero_grad()
            loss(batch).backward()
            optimiser.step()
        network.eval()
        with torch.no_grad():
            if (value := float(loss(held))) < best[0] - 1e-4:
                best = (value, epoch, copy.deepcopy(network))
        if epoch - best[1] >= 15:
            break
    with torch.no_grad():
        return pd.Series(classes[best[2](torch.tensor(test.to_numpy("float32"))).argmax(dim=1).numpy()], test.index)


def report(title, scores):
    table = pd.DataFrame(scores)
    show(title, table.agg(["mean", "std"]).T)
    figure = Figure((1.5 + 1.1 * table.shape[1], 3.4), layout="constrained")
    axes = figure.subplots()
    axes.boxplot(table.to_numpy(), tick_labels=[name.replace("'s ", "'s\n") for name in table.columns])
    axes.set(title=f"{title}, {len(table)} runs")
    RESULTS.mkdir(exist_ok=True)
    figure.savefig(RESULTS / f"{title.split(':')[0]}.png", dpi=100)


def real(name):
    answers, truth, *_ = shared.data_set(name)
    (features, _), (test, test_truth) = shared.features(name), shared.features(name, "test_")
    scores, own, shares = [], [], []
    for seed in range(30):
        fits = {title: BCCNet(method=m, seed=seed).fit(answers, features=features) for title, m in METHODS.items()}
        labels = {title: fit.predict(features=test) for title, fit in fits.items()}
        labels |= {f"crowd-kit's {n}": crowd_kit(n, answers, features, test, seed) for n in ("CrowdLayer", "CoNAL")}
        scores.append({title: (found == test_truth[found.index]).mean() for title, found in labels.items()})
        own.append(cb.evaluate(fits["BCCNet"].probas_, truth).accuracy)
        seconds = fits["BCCNet"].history_.filter(like="seconds").sum()
        shares.append(seconds["update_seconds"] / seconds.sum())
    report(f"{name}: test accuracy", scores)
    alone = cb.evaluate(cb.BCC().fit_predict_proba(answers), truth).accuracy
    print(
        f"\nTraining labels: {np.mean(own):.3f}, and BCC's {alone:.3f}. VB update: {np.mean(shares):.1%} of an epoch."
    )


def improved(name):
    """The method consensus beside the paper's. A perfectly calibrated model would have the error `by chance`."""
    answers, truth, *_ = shared.data_set(name)
    (features, _), (test, test_truth), rows = shared.features(name), shared.features(name, "test_"), {}
    for method in ("vb", "consensus"):
        for seed in range(30):
            fit = BCCNet(method=method, seed=seed).fit(answers, features=features)
            probas, rng = fit.predict_proba(features=test), np.random.default_rng(seed)
            drawn = pd.Series([rng.choice(probas.columns, p=row) for row in probas.to_numpy()], probas.index)
            new, own, ideal = (
                cb.evaluate(probas, test_truth),
                cb.evaluate(fit.probas_, truth),
                cb.evaluate(probas, drawn),
            )
            rows[method, seed] = (
                new.accuracy,
                new.calibration_error,
                ideal.calibration_error,
                own.accuracy,
                own.calibration_error,
            )
    names = "test accuracy", "its calibration error", "by chance", "own labels", "their calibration error"
    show(name, pd.DataFrame(rows, names).T.groupby(level=0, sort=False).mean())


def sentences():
    """med_cause, with a random one, two or all of each task's answers."""
    answers, truth, *_ = shared.data_set("med_cause")
    texts, rows = pd.read_csv(shared.path("data", "med_cause", "texts.csv"), index_col="task")["text"], {}
    for title, n in {"one answer": 1, "two": 2, "all": len(answers)}.items():
        for seed in range(5):
            some = answers.sample(frac=1, random_state=seed).groupby("task").head(n).sort_index()
            fits = cb.Consensus().fit(some), BCCNet(method="consensus", seed=seed).fit(some, features=texts)
            scores = [cb.evaluate(fit.probas_, truth) for fit in fits]
            rows[title, seed] = [getattr(own, name) for name in ("accuracy", "log_loss") for own in scores]
    names = "answers alone", "with sentences", "log loss alone", "log loss with sentences"
    show("med_cause", pd.DataFrame(rows, names).T.groupby(level=0, sort=False).mean(), 4)


def simulated_answers(rng, truth, matrices, chance):
    """truth is a Series of class numbers, and matrices is (workers, classes, labels)."""
    parts = []
    for worker, matrix in enumerate(matrices):
        seen = truth[rng.random(len(truth)) < chance]
        label = (rng.random((len(seen), 1)) > matrix.cumsum(axis=1)[seen, :-1]).sum(axis=1)
        parts.append(pd.DataFrame({"task": seen.index, "worker": worker, "label": label}))
    return pd.concat(parts, ignore_index=True)


def digits():
    """Images and classes: 4,000 to train and 1,000 to test."""
    table, truth = shared.features("mnist5k")
    order = np.random.default_rng(0).permutation(len(table))
    images, classes = table.to_numpy("float32")[order].reshape(-1, 1, 28, 28), truth[table.index].to_numpy(int)[order]
    return images[:4000], classes[:4000], images[4000:], classes[4000:]


def mnist():
    """The authors' simulated crowd: four workers who each answer 80% of the tasks, about 60% correctly."""
    x, y, test, test_y = digits()
    scores = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        matrices = rng.random((4, 10, 10)) + 6.25 * np.eye(10)
        answers = simulated_answers(rng, pd.Series(y), matrices / matrices.sum(axis=2, keepdims=True), 0.8)
        fits = {title: BCCNet(method=m, seed=seed).fit(answers, features=x) for title, m in METHODS.items()}
        scores.append({title: (fit.predict(features=test) == test_y).mean() for title, fit in fits.items()})
    report("mnist5k: test accuracy, simulated crowd", scores)


def imbalanced():
    """Is the digit an 8? One in ten is. Simulated workers miss up to 70% of those, or raise many false alarms."""
    x, y, test, test_y = digits()
    x, test, scores = x[:2000].reshape(2000, -1), test.reshape(len(test), -1), []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        hit = np.r_[rng.uniform(0.3, 0.5, 6), rng.uniform(0.8, 0.95, 2)]
        false_alarm = np.r_[rng.uniform(0.01, 0.05, 6), rng.uniform(0.25, 0.4, 2)]
        matrices = np.array([[1 - false_alarm, false_alarm], [1 - hit, hit]]).transpose(2, 0, 1)
        answers, row = simulated_answers(rng, pd.Series(y[:2000] == 8).astype(int), matrices, 0.4), {}
        for title, method in (METHODS | {"consensus": "consensus"}).items():
            found = BCCNet(method=method, seed=seed).fit(answers, features=x).predict(features=test).to_numpy() == 1
            row[title] = 2 * (found & (test_y == 8)).sum() / (found.sum() + (test_y == 8).sum())
        scores.append(row)
    report("imbalanced: test F1, simulated crowd", scores)


def labelme():
    real("labelme")


def music():
    real("music")


def consensus():
    improved("labelme")
    improved("music")


if __name__ == "__main__":
    run(labelme, music, consensus, sentences, imbalanced, mnist)
