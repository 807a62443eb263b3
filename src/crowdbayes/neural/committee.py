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
from crowdbayes.kinds.classes.fitted import Fit
from crowdbayes.kinds.classes.machines.weighing import log_shares
from crowdbayes.kinds.classes.problem import Problem
from crowdbayes.neural.features import Features
from crowdbayes.neural.teachers import Teacher
from crowdbayes.neural.training import Run, Schedule, log_probabilities, logits_of

MEMBERS = 5
HEED = 0.6  # the power on the crowd's evidence in what is taught, so that a member can outvote a shared error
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
    order = problem.shuffled_by_class(seed)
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
    """Holds a belief for each member: the crowd's evidence times that member's own.

    Were a member taught what the others think, their knowledge of its held-out tasks would reach it. The class
    proportions stay the crowd model's, or the members would drift toward the classes that the crowd favours.
    """

    def __init__(self, problem: Problem, crowd: Fit) -> None:
        super().__init__(problem)
        self.q = np.repeat(crowd.probas[:, :, None], MEMBERS, axis=2)
        self.crowd = HEED * log(crowd.probas) + (1 - HEED) * log_shares(crowd.probas[problem.known])

    def hear(self, member: int, tasks: Any, logs: Reals) -> None:
        self.q[tasks, :, member] = softmax(self.crowd[tasks] + logs - logsumexp(logs, axis=0), axis=1)


class CrossFittedRun(Run):
    def __init__(
        self, network: nn.Module, teacher: Anchored, features: Features, folds: Codes, schedule: Schedule
    ) -> None:
        judged = np.flatnonzero(folds >= 0)
        super().__init__(network, teacher, features, judged, judged, schedule)
        self.folds, self.hear = folds, teacher.hear

    def _loss(self, tasks: Any, rng: np.random.Generator) -> Tensor:
        batch, targets = self.features.batch(tasks).to(self.device), self._tensor(self.teacher.q[tasks])
        total, members = torch.zeros((), device=self.device), self.network.get_submodule("members")
        for fold, member in enumerate(members.children()):
            if len(own := np.flatnonzero(self.folds[tasks] != fold)) < 2:
                continue
            x, q = batch[own], targets[own, :, fold]
            if x.is_floating_point():  # and not tokens
                share = self._tensor(rng.beta(MIXUP, MIXUP, (len(own), 1)))
                x, q = x.lerp(x.roll(1, 0), share.reshape(-1, *[1] * (x.ndim - 1))), q.lerp(q.roll(1, 0), share)
            logits = logits_of(member, x, q.shape[1])
            total = total + nn.functional.cross_entropy(logits, q.to(logits.dtype))
        return total / MEMBERS

    def _judgement(self) -> Reals:
        sizes = self.teacher.q.shape[1], self.schedule.batch_size
        return held_out_logs(self.average, self.features, self.judged, self.folds, *sizes)

    def _teach(self, log_prior: Reals) -> None:
        for fold, member in enumerate(self.average.get_submodule("members").children()):
            own = self.judged[self.folds[self.judged] != fold]
            self.hear(
                fold, own, log_probabilities(member, self.features, own, log_prior.shape[1], self.schedule.batch_size)
            )

    def _tensor(self, values: Any) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)
