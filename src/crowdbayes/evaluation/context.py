"""Labels that also go by a task's neighbours: the frames of a burst, the tasks of a site, or those next in order."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError
from crowdbayes.base.model import Groups, Model, censuses_of, fitted
from crowdbayes.base.policy import blanked
from crowdbayes.base.totals.census import Census, Sampling
from crowdbayes.base.totals.table import MISSING, task_groups
from crowdbayes.data.replies import JOIN
from crowdbayes.kernels.arrays import Flags, Reals, by_group, normalised

SHARES = np.linspace(0, 0.95, 20)  # of a task's prior that its neighbours may make up
DECAYS = 0.1, 0.4, 0.7, 0.9  # of a neighbour's weight, from one task to the next
DOUBTS = 0.01, 1, 4, 16  # the tasks that a group's prior is worth
POWERS = 1, 2, 4  # on the neighbours' mean, which their own doubts have blurred
BY_CHANCE = 4.0  # nats: neighbours that make the answers no likelier than this say nothing
SAMPLE = 20_000  # tasks are enough to choose among those


def in_context(model: Model, by: "Groups | None" = None) -> pd.DataFrame:
    """The labels of a model of classes or of a survey, with each task's neighbours as further evidence.

    How much they say is learned from the answers, so neighbours that say nothing change nothing. One volunteer may
    err alike on a whole burst, so a label is never surer than it was alone, or than its neighbours are.

    Args:
        by: Each task's sequence, burst or site. Without it, the tasks lie in the order of their ids.

    Returns:
        By task: label and confidence; and alone, the label without the neighbours. attrs["weight"] is the share of
        a task's prior that they make up.
    """
    found = list(censuses_of(fitted(model), Sampling(None, False)).values())
    if len(found) != 1 or found[0].doubt is not None:
        raise InputError("neighbours can inform one question of classes, or a survey; fit one with --question")
    census, group = found[0], None
    if by is not None:
        group, fields = task_groups(by, census.tasks)
        strays = (fields == MISSING).any(axis=1).to_numpy()[group]
        group = np.where(strays, len(fields) + np.arange(len(group)), group)
    probas, heard = census.probas.astype(float), ~census.blank
    probas[census.known], heard[census.known] = census.truth, True
    before = np.array(census.labels, bool)
    before[census.known] = census.truth > 0.5
    if census.exclusive:
        probas, weight = _informed(probas, heard, group)
        chosen = np.where(weight > 0, probas.argmax(axis=1), before.argmax(axis=1))[:, None] == np.arange(
            probas.shape[1]
        )
        confidence = probas[chosen]
    else:  # each choice by itself. The last column is that of none
        parts = [_informed(np.column_stack([own, 1 - own]), heard, group) for own in probas.T[:-1]]
        informed, weights = np.column_stack([own[:, 0] for own, _ in parts]), np.array([own for _, own in parts])
        ticked = np.where(np.sign(informed - 0.5) == np.sign(probas[:, :-1] - 0.5), before[:, :-1], informed > 0.5)
        chosen, weight = np.column_stack([ticked, ~ticked.any(axis=1)]), float(weights.max(initial=0))
        confidence = np.where(ticked, informed, 1 - informed).min(axis=1, initial=1)
    labels, alone = (blanked(_worded(census, own), ~heard) for own in (chosen, before))
    confidence = np.where(heard, confidence, np.nan)
    table = pd.DataFrame({"label": labels, "confidence": confidence, "alone": alone}, census.tasks)
    table.attrs["weight"] = weight
    return table


def _informed(probas: Reals, heard: Flags, group: Any) -> tuple[Reals, float]:
    usual, few = normalised(probas[heard].sum(axis=0) + 1e-9), np.flatnonzero(heard)[:: 1 + len(probas) // SAMPLE]
    likelihood, best, share, local, prior = probas / usual, BY_CHANCE, 0.0, probas, probas
    for around in _neighbours(probas * heard[:, None], usual, group):
        for power in POWERS:
            support = np.einsum("ij,ij->i", _sharpened(around[few], usual, power), likelihood[few])
            gains = np.log1p(np.outer(SHARES, support - 1)).sum(axis=1)
            if gains.max() > best:
                best, share, local = gains.max(), float(SHARES[gains.argmax()]), around
                prior = _sharpened(around, usual, power)
    if not share:
        return probas, 0.0
    informed = normalised(((1 - share) * usual + share * prior) * likelihood)
    rows, label = np.arange(len(probas)), informed.argmax(axis=1)
    top, most = informed[rows, label], np.maximum(np.maximum(probas, local)[rows, label], 0.51)
    informed[rows, label] = 0
    informed = normalised(informed) * (1 - np.minimum(top, most))[:, None]
    informed[rows, label] = np.minimum(top, most)
    return informed, share


def _sharpened(around: Reals, usual: Reals, power: float) -> Reals:
    """With the usual mean, so that only what differs from task to task can make the answers likelier."""
    sharp = normalised(around**power)
    for _ in range(10):
        sharp = normalised(sharp * (usual / (sharp.mean(axis=0) + 1e-300)))
    return sharp


def _neighbours(probas: Reals, usual: Reals, group: Any) -> Iterator[Reals]:
    """Several means of the other tasks' probabilities, from the nearest to the widest."""
    if group is not None:
        others = np.maximum(by_group(probas, group, int(group.max()) + 1)[group] - probas, 0)
        yield from (normalised(others + doubt * usual) for doubt in DOUBTS)
        return
    from scipy.signal import lfilter

    for decay in DECAYS:
        before, after = (lfilter([0, 1], [1, -decay], own, axis=0) for own in (probas, probas[::-1]))
        yield normalised(before + after[::-1] + 1e-3 * usual)


def _worded(census: Census, chosen: Flags) -> pd.Index:
    if census.exclusive:
        return census.classes.take(chosen.argmax(axis=1))
    distinct, place = np.unique(chosen, axis=0, return_inverse=True)
    return pd.Index([JOIN.join(sorted(census.classes[own])) for own in distinct]).take(place.ravel())
