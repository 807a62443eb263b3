"""What an abstention says about the class. Only gold is asked, so abstentions cannot capture the classes."""

import numpy as np

from crowdbayes.kernels.arrays import Codes, Flags, Reals
from crowdbayes.kernels.segments import sum_rows
from crowdbayes.kinds.classes.problem import Problem


def has_gold(problem: Problem) -> Flags:
    return (
        np.zeros(problem.n_tasks, bool) if problem.gold is None else (problem.gold >= 0) & (problem.answers.sizes > 0)
    )


def abstention_evidence(problem: Problem, gold: Codes | None) -> Reals:
    """(labels, classes): the log of each abstention's rate in a class over its overall rate; 0 for votes.

    The task is the unit of observation, since one blurred image makes everyone abstain.
    """
    scheme, n_classes = problem.scheme, len(problem.scheme.classes)
    evidence, abstentions = np.zeros((len(scheme.labels), n_classes)), np.flatnonzero(scheme.label_class < 0)
    sizes = problem.answers.sizes
    if gold is None or not len(abstentions) or not (known := (gold >= 0) & (sizes > 0)).any():
        return evidence
    chosen = np.ascontiguousarray(np.eye(len(scheme.labels))[:, abstentions])
    shares = sum_rows(problem.answers.indptr, problem.label, chosen, problem.n_jobs)[known] / sizes[known, None]
    members = np.eye(n_classes)[gold[known]]
    overall, n = shares.mean(axis=0) + 1e-9, members.sum(axis=0)[:, None]
    gaps = (members.T @ shares - n * overall) / np.maximum(n, 1)
    noise = (shares.var(axis=0) + 1e-12) / np.maximum(n, 1e-9)
    between = np.maximum((n * gaps**2).sum(axis=0) - (n_classes - 1) * shares.var(axis=0), 0) / len(shares)
    between *= n_classes / max(n_classes - 1, 1)
    rates = overall + gaps * between / (between + noise)
    floor = 0.5 / sizes[known].sum()
    evidence[abstentions] = np.log((rates + floor) / (overall + floor)).T
    return evidence
