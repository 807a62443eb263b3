"""Cross-fitted training: every task is judged by a copy of the network that has not been trained on it.

One network soon learns its tasks' errors by heart, and then confirms them to the crowd model. These copies cannot.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from scipy.special import logsumexp, softmax
from torch import Tensor, nn

from crowdbayes.kernels.arrays import Codes, Reals, log
from crowdbayes.models.problem import Problem
from crowdbayes.neural.features import Features
from crowdbayes.neural.teachers import Teacher
from crowdbayes.neural.training import Run, Schedule, log_probabilities, logits_of

MEMBERS = 5
MIXUP = 0.4  # each task is blended with another, in a share drawn from Beta(MIXUP, MIXUP) (Zhang et al. 2018)


class Committee(nn.Module):
    """Gives the logarithm of its members' mean probabilities."""

    def __init__(self, members: Iterable[nn.Module]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, x: Tensor) -> Tensor:
        logs = torch.stack([member(x).log_softmax(dim=1) for member in self.members])
        return logs.logsumexp(dim=0) - math.log(len(logs))


def folds_of(problem: Problem, seed: int) -> Codes:
    """By task: the member that is not trained on it, or -1 if none is. Each fold has its share of every class."""
    order = np.random.default_rng(seed).permutation(problem.known)
    order = order[np.argsort(problem.vote_shares()[order].argmax(axis=1), kind="stable")]
    folds = np.full(len(problem.answers.tasks), -1, np.int32)
    folds[order] = np.arange(len(order)) % MEMBERS
    return folds


def held_out_logs(
    committee: Any, features: Features, rows: Any, folds: Codes, n_classes: int, batch_size: int
) -> Reals:
    logs = np.empty((len(rows), n_classes))
    for fold, judge in enumerate([committee, *committee.members], -1):
        own = folds[rows] == fold
        logs[own] = log_probabilities(judge, features, rows[own], n_classes, batch_size)
    return logs


class Anchored(Teacher):
    """The crowd's probabilities times the network's likelihood. The class proportions stay the crowd model's."""

    def __init__(self, problem: Problem, crowd: Reals) -> None:
        super().__init__(problem)
        self.q, self.crowd, self.known = crowd, log(crowd), problem.known

    def update(self, log_prior: Reals) -> None:
        self.q = softmax(self.crowd + log_prior - logsumexp(log_prior[self.known], axis=0), axis=1)


class CrossFittedRun(Run):
    def __init__(
        self, network: nn.Module, teacher: Teacher, features: Features, folds: Codes, schedule: Schedule
    ) -> None:
        judged = np.flatnonzero(folds >= 0)
        super().__init__(network, teacher, features, judged, judged, schedule)
        self.folds = folds

    def _loss(self, tasks: Any, rng: np.random.Generator) -> Tensor:
        batch, targets = self.features.batch(tasks).to(self.device), self._tensor(self.teacher.q[tasks])
        total, members = torch.zeros((), device=self.device), self.network.get_submodule("members")
        for fold, member in enumerate(members.children()):
            if len(own := np.flatnonzero(self.folds[tasks] != fold)) < 2:
                continue
            x, q = batch[own], targets[own]
            if x.is_floating_point():  # and not tokens
                share = self._tensor(rng.beta(MIXUP, MIXUP, (len(own), 1)))
                x, q = x.lerp(x.roll(1, 0), share.reshape(-1, *[1] * (x.ndim - 1))), q.lerp(q.roll(1, 0), share)
            logits = logits_of(member, x, q.shape[1])
            total = total + nn.functional.cross_entropy(logits, q.to(logits.dtype))
        return total / MEMBERS

    def _judgement(self) -> Reals:
        sizes = self.teacher.q.shape[1], self.schedule.batch_size
        return held_out_logs(self.average, self.features, self.judged, self.folds, *sizes)

    def _tensor(self, values: Any) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)
