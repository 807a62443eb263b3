"""For tasks whose label is no class: a subject's whole answer, a number, or the objects on an image.

The rest of a campaign sees two classes, the label and its rivals, and workers who tell them apart so often.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes.campaign.judge import Judge
from crowdbayes.campaign.tasks import UNSURE, Tasks, filled
from crowdbayes.data.books import words
from crowdbayes.data.scheme import make_scheme
from crowdbayes.kernels.arrays import Reals
from crowdbayes.models.scorer import Scorer
from crowdbayes.models.subjects.ticks import DEPENDENCE

SIDES = pd.Index(["label", "rivals"])
DISCOUNT = 1 / (1 + DEPENDENCE * np.maximum(np.arange(200) - 1, 0))


class SidedJudge(Judge):
    hope = 1.3  # a plan does not foresee the answers that a stray tick or a wild number calls for
    nothing: str  # the label of a task without answers

    def __init__(self, workers: pd.Index, errors: Reals, repeats: str) -> None:
        """errors holds how often each worker's answer is wrong, and last a newcomer's."""
        self.accuracy = pd.Series(1 - errors[:-1], words(workers))
        halves = np.clip(errors / 2, 0.01, 0.5)[:, None, None]  # a half is a guess
        table = np.log(np.where(np.eye(2), 1 - halves, halves))
        known = workers, table[:-1], table[-1], np.log([0.5, 0.5]), DISCOUNT
        super().__init__(replace(Scorer.by_worker(make_scheme(SIDES), *known), repeats=repeats), lambda _: None)

    def labels(self, tasks: Tasks) -> Any:
        return np.where(filled(tasks["label"]), tasks["label"], self.nothing)

    def chances(self, tasks: Tasks, labels: Any) -> Reals:
        """A rival is given all of the probability that the label lacks."""
        best, same = self.confidence(tasks), self.agreement(labels, self.labels(tasks))
        return same * best + (1 - same) * (1 - best)

    def ruled(self, tasks: Tasks, labels: Any) -> Tasks:
        tasks = tasks.copy()
        tasks["verdict"] = tasks["label"] = np.array(labels, object)
        tasks["probas"], tasks["stake"], tasks["flags"] = (1, 0), 1, tasks["flags"] & ~UNSURE
        return tasks


def sides(confidence: Reals) -> Reals:
    """The label comes first even where it has under half."""
    return np.stack([confidence, np.minimum(1 - confidence, confidence)], axis=1)
