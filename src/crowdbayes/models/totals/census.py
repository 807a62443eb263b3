"""What a model of one question's classes knows of every task."""

from typing import Any

import numpy as np
import pandas as pd

from crowdbayes.data.books import locate
from crowdbayes.data.gold import align_gold
from crowdbayes.data.scheme import Scheme
from crowdbayes.kernels.arrays import Codes, Flags, Reals
from crowdbayes.models.fitted import Fit
from crowdbayes.models.totals.table import Census


def of_fit(fit: Fit, true_labels: Any, random_gold: bool) -> Census:
    probas, gold, known = fit.probas.copy(), np.full(len(fit.tasks), -1, np.int32), fit.details.get("gold", [])
    gold[known] = probas[known].argmax(axis=1)
    if "unruled" not in fit.details:  # a file of format 3 or earlier has not kept what the crowd said of its gold
        if true_labels is not None:
            true_labels = pd.Series(true_labels)
            true_labels = true_labels[locate(true_labels.index, fit.tasks[known]) < 0]
        return of_classes(
            fit.tasks, fit.scorer.scheme, probas, gold, np.zeros(len(gold), bool), true_labels, random_gold
        )
    probas[known] = fit.details["unruled"]
    return of_classes(fit.tasks, fit.scorer.scheme, probas, gold, gold >= 0, true_labels, random_gold)


def of_classes(
    tasks: pd.Index, scheme: Scheme, probas: Reals, gold: Codes, sampled: Flags, true_labels: Any, random_gold: bool
) -> Census:
    """gold and sampled are by task. New true_labels are the sample in place of those."""
    if true_labels is not None:
        new = align_gold(true_labels, tasks).classes(scheme)
        gold, sampled = np.where(new >= 0, new, gold), new >= 0
    known, shown = np.flatnonzero(gold >= 0), scheme.shown
    labels, truth = scheme.decide(probas)[0][:, None] == shown, (gold[known, None] == shown).astype(float)
    return Census(tasks, scheme.classes[shown], probas[:, shown], labels, known, truth, sampled[known] & random_gold)
