"""What early stopping watches: validation truth, or else the likelihood of held-out tasks' answers."""

import warnings
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, logsumexp
from torch import nn

from crowdbayes._errors import CrowdWarning, InputError
from crowdbayes.data.gold import align_gold
from crowdbayes.kernels.arrays import Reals, log
from crowdbayes.kernels.segments import sum_rows
from crowdbayes.kinds.classes.bcc import variational
from crowdbayes.kinds.classes.dirichlet_prior import PUBLISHED
from crowdbayes.kinds.classes.fitted import Fit
from crowdbayes.kinds.classes.machines.weighing import log_shares
from crowdbayes.kinds.classes.problem import Problem
from crowdbayes.neural.features import Features, as_features
from crowdbayes.neural.training import log_probabilities

HELD_OUT, LEAST_HELD_OUT, MOST_HELD_OUT = 0.1, 5, 5000  # a share of the tasks, within these limits


class Judge:
    """Scores a network by the mean log-likelihood of what is known about tasks that it does not train on.

    The logits are first scaled by the best factor, so that a network that is right but too sure is not marked down.
    """

    def __init__(
        self,
        problem: Problem,
        training: Features,
        validation: Any,
        batch_size: int,
        seed: int,
        crowd: Fit | None = None,
    ) -> None:
        """With a crowd model of the tasks, the training is cross-fitted, and every one of them is held out in turn."""
        judged = problem.known
        self.batch_size, self.features, n_classes = batch_size, None, len(problem.scheme.classes)
        if (validation is None or crowd) and len(judged) < 2 * LEAST_HELD_OUT:
            raise InputError(
                f"a network needs at least {2 * LEAST_HELD_OUT} tasks with answers, and there are {len(judged)}"
            )
        if validation is not None:
            if not isinstance(validation, tuple | list) or len(validation) != 2:
                raise InputError("validation must be a pair: (features, truth)")
            truth = validation[1]
            features = as_features(
                validation[0], None, training.recipe, getattr(truth, "index", None), training.encoding
            )
            classes = align_gold(truth, features.tasks, "the validation truth").classes(
                problem.scheme, "the validation truth"
            )
            self.features, self.rows, self.taught = features, np.flatnonzero(classes >= 0), judged
            self.evidence = log(np.eye(n_classes)[classes[self.rows]])
            return
        if crowd:
            self.rows = self.taught = judged
            self.evidence = log(crowd.probas[judged]) - log_shares(crowd.probas[judged])
            return
        # One yardstick for all epochs and methods: the workers' matrices from BCC alone.
        with warnings.catch_warnings(action="ignore", category=CrowdWarning):
            table = variational(problem, PUBLISHED, 20, 1e-6).scorer.table[:-1]
        evidence = sum_rows(problem.answers.indptr, problem.rows, table.reshape(-1, n_classes), problem.n_jobs)
        if problem.gold is not None:
            evidence[problem.gold >= 0] = log(np.eye(n_classes)[problem.gold[problem.gold >= 0]])
        order = problem.shuffled_by_class(seed)
        n = int(np.clip(round(HELD_OUT * len(order)), LEAST_HELD_OUT, MOST_HELD_OUT))
        self.rows = order[((np.arange(n) + 0.5) * len(order) / n).astype(int)]
        self.taught = np.setdiff1d(judged, self.rows)
        self.evidence = evidence[self.rows] - evidence[self.rows].max(axis=1, keepdims=True)

    def __call__(self, network: nn.Module, log_prior: Reals) -> float:
        return self.calibrate(network, log_prior)[0]

    def calibrate(self, network: nn.Module, log_prior: Reals) -> tuple[float, float]:
        """The score, and the factor for the logits that reaches it."""
        if self.features is None:
            logs = log_prior[self.rows]
        else:
            logs = log_probabilities(network, self.features, self.rows, log_prior.shape[1], self.batch_size)

        def loss(factor: float) -> float:
            return -float(logsumexp(log_softmax(factor * logs, axis=1) + self.evidence, axis=1).mean())

        best = minimize_scalar(loss, bounds=(0.1, 1.5), method="bounded", options={"xatol": 0.02})
        return -float(best.fun), float(best.x)
