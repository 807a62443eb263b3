"""The stopping rules and the Monte Carlo study, one answer and one threshold at a time."""

import math

import numpy as np


def sequential(likelihoods, prior, thresholds, least=1, most=math.inf):
    """Multiplies in each answer's P(label | class). Returns the posterior, the answers used and whether it stopped."""
    posterior, used = list(prior), 0
    while True:
        if used >= least and any(p > level + 1e-10 for p, level in zip(posterior, thresholds, strict=True)):
            return posterior, used, True
        if used == len(likelihoods) or used == most:
            return posterior, used, False
        joint = [p * x for p, x in zip(posterior, likelihoods[used], strict=True)]
        total, used = sum(joint), used + 1
        if total > 0:
            posterior = [x / total for x in joint]


def credit(scores, truth):
    tied = [j for j, score in enumerate(scores) if score >= max(scores) * (1 - 1e-9)]
    return (truth in tied) / len(tied)


def votes(labels, n_classes):
    """Label j names class j, and higher labels abstain."""
    return [labels.count(j) for j in range(n_classes)]


def until_margin(labels, n_classes, margin):
    for used in range(1, len(labels) + 1):
        second, top = sorted(votes(labels[:used], n_classes))[-2:]
        if top - second >= margin:
            break
    return used


def group_tables(answers, truth, group, shape, pseudo_count):
    """answers maps (task, worker) to a label. P(label | class) as (classes, labels) by group, and pooled as None."""
    tallies = {None: np.zeros(shape)}
    for (task, worker), label in answers.items():
        for key in (group[worker], None):
            tallies.setdefault(key, np.zeros(shape))[truth[task], label] += 1
    tables = {}
    for key, tally in tallies.items():
        tables[key] = tally + pseudo_count
        for j in range(shape[0]):
            total = tables[key][j].sum()
            tables[key][j] = tables[key][j] / total if total else 1 / shape[1] if key is None else tables[None][j]
    return tables


def trial(answers, truth, group, tables, order, tasks, threshold):
    """By task: the credit of Bayes, the answers used, and the credit of majority vote on those answers."""
    n_classes, rows = len(tables[None]), []
    for task in tasks:
        seen = [(worker, answers[task, worker]) for worker in order if (task, worker) in answers]
        likelihoods = [tables.get(group[worker], tables[None])[:, label] for worker, label in seen]
        posterior, used, _ = sequential(likelihoods, [1 / n_classes] * n_classes, [threshold] * n_classes)
        majority = votes([label for _, label in seen[:used]], n_classes)
        rows.append((credit(posterior, truth[task]), used, credit(majority, truth[task])))
    return np.array(rows)
