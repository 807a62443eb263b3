"""The Monte Carlo study, beside a literal loop compiled with Numba that reruns each threshold."""

import numba
import numpy as np
import pytest

import crowdbayes as cb
from crowdbayes.studies.study import PAPER_THRESHOLDS
from tests import shared

N_SPLITS, N_ORDERS = 2000, 100


@numba.njit
def literal(labels, truth, group, n_classes, n_labels, n_train, n_splits, n_orders, thresholds, rng):
    """labels is (workers, tasks), with -1 for no answer. Returns accuracy, answers used and majority's accuracy."""
    n_workers, n_tasks = labels.shape
    sums, posterior, votes = np.zeros((3, len(thresholds))), np.empty(n_classes), np.empty(n_classes)
    for _ in range(n_splits):
        workers, tables = rng.permutation(n_workers), np.ones((group.max() + 1, n_classes, n_labels))
        for worker in workers[:n_train]:
            for task in range(n_tasks):
                if labels[worker, task] >= 0:
                    tables[group[worker], truth[task], labels[worker, task]] += 1
        tables /= tables.sum(axis=2).reshape(-1, n_classes, 1)
        order = workers[n_train:]
        for _ in range(n_orders):
            for i in range(1, len(order)):
                j = int(rng.random() * (i + 1))
                order[i], order[j] = order[j], order[i]
            for level, threshold in enumerate(thresholds):
                for task in range(n_tasks):
                    for j in range(n_classes):
                        posterior[j], votes[j] = 1 / n_classes, 0
                    for worker in order:
                        label = labels[worker, task]
                        if label < 0:
                            continue
                        sums[1, level] += 1
                        if label < n_classes:
                            votes[label] += 1
                        total = top = 0.0
                        for j in range(n_classes):
                            posterior[j] *= tables[group[worker], j, label]
                            total += posterior[j]
                        for j in range(n_classes):
                            posterior[j] /= total
                            top = max(top, posterior[j])
                        if top > threshold + 1e-9:
                            break
                    sums[0, level] += credit(posterior, truth[task])
                    sums[2, level] += credit(votes, truth[task])
    return sums / (n_splits * n_orders * n_tasks)


@numba.njit(inline="always")
def credit(scores, truth):
    tied = 0
    for j in range(len(scores)):
        if scores[j] > scores[truth]:
            return 0.0
        tied += scores[j] == scores[truth]
    return 1 / tied


def race(timed, group, name, answers, truth, workers, by, abstain, n_train, n_splits):
    def study(**more):
        settings = {"by": [by], "abstain": abstain, "n_train": n_train, "n_orders": N_ORDERS} | more
        return cb.study(answers, truth, workers, **settings).table["accuracy"].to_numpy()

    if name != "literal":
        accuracy = timed(group, lambda: study(n_splits=n_splits, n_jobs=int(name[0])))
    else:
        codes = {label: code for code, label in enumerate([*sorted(truth.unique()), *abstain])}
        grid = answers.assign(label=answers["label"].map(codes)).pivot(index="worker", columns="task", values="label")
        labels, classes = grid.fillna(-1).to_numpy(np.int64).copy(), truth[grid.columns].map(codes).to_numpy()
        design = labels, classes, workers[by][grid.index].factorize()[0], truth.nunique(), len(codes), n_train
        rest = N_ORDERS, np.array(PAPER_THRESHOLDS), np.random.default_rng(0)
        literal(*design, 1, *rest)
        accuracy = timed(group, lambda: literal(*design, n_splits, *rest), 1)[0]
    assert accuracy == pytest.approx(study(n_splits=n_splits, seed=1), abs=0.02)


@pytest.mark.parametrize("name", ["literal", "1 thread", "2 threads"])
def test_vocab88(timed, name):
    answers, truth, workers, abstain = shared.data_set("vocab88")
    race(timed, "study, vocab88, 200,000 trials", name, answers, truth, workers, "education", abstain, 45, N_SPLITS)


@pytest.mark.parametrize("name", ["literal", "1 thread", "2 threads"])
def test_sparse_ten_classes(timed, name):
    answers, truth, workers = cb.simulate(300, 400, 10, answers_per_task=20, skill={"a": 0.45, "b": 0.7})
    race(timed, "study, sparse, ten classes, 2,000 trials", name, answers, truth, workers, "group", [], 200, 20)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_the_papers_whole_protocol(timed, n_jobs):
    answers, truth, workers, abstain = shared.data_set("vocab88")
    settings = {"by": ["education", "age_band", "education+age_band"], "abstain": abstain, "n_train": 45}
    assert (
        len(timed("study, whole protocol", lambda: cb.study(answers, truth, workers, **settings, n_jobs=n_jobs)).table)
        == 72
    )
