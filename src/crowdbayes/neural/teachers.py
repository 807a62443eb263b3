"""What the network learns from: BCCNet's posterior, or one of the paper's baselines."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from crowdbayes.kernels.arrays import Reals, normalised
from crowdbayes.kernels.sweep import expected_logs
from crowdbayes.kinds.classes.dawid_skene import point_estimates
from crowdbayes.kinds.classes.problem import Problem

METHODS = ("vb", "consensus", "em", "crowd_layer", "majority")
PRIOR_ANSWERS, LEAST_ALPHA = 10.0, 0.1


def crowd_prior(problem: Problem) -> Reals:
    """A Dirichlet prior centred on the crowd's own confusions. With many classes, a flat one swamps a short record."""
    return PRIOR_ANSWERS * _pooled_confusions(problem)[None] + LEAST_ALPHA


def _pooled_confusions(problem: Problem) -> Reals:
    return normalised(problem.sweep.count(problem.vote_shares()).sum(axis=0) + 1, axis=0)


class Teacher(nn.Module):
    """Holds q, the belief about each task. As it stands it is the baseline that trains on majority-vote labels."""

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        shares = problem.vote_shares()
        self.q: Reals = normalised((shares == shares.max(axis=1, keepdims=True)).astype(float))

    def loss(self, logits: Tensor, tasks: Any) -> Tensor:
        return nn.functional.cross_entropy(logits, torch.from_numpy(self.q[tasks]).to(logits.dtype).to(logits.device))

    def update(self, log_prior: Reals) -> None:
        """Learns from the network's log-probabilities for every task."""


class Posterior(Teacher):
    """Steps 3, 1 and 2 of BCC with the network as each task's prior; or with point estimates, EM."""

    def __init__(self, problem: Problem, alpha0: Reals | None) -> None:
        super().__init__(problem)
        problem = replace(problem, narrow=False)
        self.problem, self.alpha0, self.sweep, self.q = problem, alpha0, problem.sweep, problem.vote_shares()

    def update(self, log_prior: Reals) -> None:
        counts = self.sweep.count(self.q)
        table = point_estimates(counts) if self.alpha0 is None else expected_logs(counts, self.alpha0)[0]
        self.sweep.expect(table, np.zeros(table.shape[2]), log_prior, self.problem.gold)
        self.q = self.sweep.q()


class CrowdLayer(Teacher):
    """Rodrigues and Pereira: a matrix for each worker on top of the network's output, trained on the raw labels."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.problem = problem
        # From the identity, the matrices learn too slowly for a rare class, and the network gives that class up.
        start = torch.tensor(np.log(_pooled_confusions(problem)), dtype=torch.float32)
        self.matrices = nn.Parameter(start.repeat(len(problem.answers.workers), 1, 1))

    def loss(self, logits: Tensor, tasks: Any) -> Tensor:
        def tensor(values: Any) -> Tensor:
            return torch.from_numpy(values.astype(np.int64)).to(logits.device)

        answers, gold = self.problem.answers, self.problem.gold
        position, row, _ = answers.of(tasks)
        said = torch.einsum(
            "alj,aj->al", self.matrices[tensor(answers.worker[position])], logits.softmax(dim=1)[tensor(row)]
        )
        total = nn.functional.cross_entropy(said, tensor(self.problem.label[position]), reduction="sum")
        if gold is not None:
            total = total + nn.functional.cross_entropy(logits, tensor(gold[tasks]), ignore_index=-1, reduction="sum")
        return total / len(tasks)

    def update(self, log_prior: Reals) -> None:
        self.q = self.problem.with_gold(np.exp(log_prior))


def teacher_for(method: str, problem: Problem, alpha0: Reals) -> Teacher:
    if method in ("vb", "em"):
        return Posterior(problem, alpha0 if method == "vb" else None)
    return CrowdLayer(problem) if method == "crowd_layer" else Teacher(problem)
