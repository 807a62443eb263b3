"""What a model of one question's classes knows of every task."""

import numpy as np
import pandas as pd

from crowdbayes._errors import warn
from crowdbayes.base.totals.census import LEAST_SAMPLE, Census, Sampling
from crowdbayes.data.gold import align_gold
from crowdbayes.data.scheme import Scheme
from crowdbayes.kernels.arrays import Codes, Flags, Reals
from crowdbayes.kinds.classes.fitted import Fit
from crowdbayes.kinds.classes.label_table import unlabelled


def of_fit(fit: Fit, sampling: Sampling) -> Census:
    probas, gold, known = fit.probas.copy(), np.full(len(fit.tasks), -1, np.int32), fit.details["gold"]
    gold[known] = probas[known].argmax(axis=1)
    sampled, heard = gold >= 0, ~np.isnan(fit.details["unruled"]).any(axis=1)  # where the crowd's own word is known
    sampled[known[~heard]], probas[known[heard]] = False, fit.details["unruled"][heard]
    blank = unlabelled(probas, fit.n_answers, fit.scorer.unanswered)
    census = of_classes(fit.tasks, fit.scorer.scheme, probas, blank, gold, sampled, sampling)
    taught = gold[census.known] >= 0
    census.sampled[taught & ~sampled[census.known]] = False
    if fit.history and "dependence" not in fit.details and (census.sampled & taught).sum() >= LEAST_SAMPLE:
        warn(
            "this model fits its gold tasks better than the others, so the intervals may be too narrow; use Consensus, "
            "or keep the random sample out of the fit and give it to totals alone"
        )
    return census


def of_classes(
    tasks: pd.Index,
    scheme: Scheme,
    probas: Reals,
    blank: Flags,
    gold: Codes,
    sampled: Flags,
    sampling: Sampling,
) -> Census:
    """gold and sampled are by task. The sampling's own truth is the sample in place of those."""
    if sampling.truth is not None:
        new = align_gold(sampling.truth, tasks).classes(scheme)
        gold, sampled = np.where(new >= 0, new, gold), new >= 0
    known, shown = np.flatnonzero(gold >= 0), scheme.shown
    labels, truth = scheme.decide(probas)[0][:, None] == shown, (gold[known, None] == shown).astype(float)
    return Census(
        tasks,
        scheme.classes[shown],
        probas[:, shown],
        labels,
        known,
        truth,
        sampling.among(tasks, blank, sampled)[known],
        blank,
    )
