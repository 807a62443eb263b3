"""Predictions and features as a campaign keeps them. A prediction is a vote, and any probabilities."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np

from crowdbayes.base.records import MOST_CELLS, MOST_FEATURES, Features, Guesses, Prediction, Records
from crowdbayes.base.tasks import GUIDED, Tasks, marked, packed, unpacked
from crowdbayes.data.predictions import Predictions, Said
from crowdbayes.kernels.arrays import Reals
from crowdbayes.kinds.classes.machines.network import NETWORK, Described, Network, folds_for
from crowdbayes.kinds.classes.machines.panel import Panel


def as_guesses(found: Predictions) -> Guesses:
    rows = list[Prediction]()
    for machine, own in found.said.items():
        probas: Any = repeat(None) if own.probas is None else packed(own.probas)
        rows += zip(repeat(machine), own.tasks.tolist(), own.votes.tolist(), probas)
    return Guesses(found.tasks, rows, found.dropped)


def said_in(stored: Sequence[Prediction], n_classes: int) -> dict[str, Said]:
    rows, said = defaultdict(list), {}
    for machine, *row in stored:
        rows[machine].append(row)
    for machine in sorted(rows):
        places, votes, blobs = zip(*rows[machine], strict=True)
        probas = None
        if any(blobs):
            probas = np.eye(n_classes)[list(votes)]
            probas[[bool(blob) for blob in blobs]] = unpacked(filter(None, blobs), n_classes)
        said[machine] = Said(np.array(places, np.int32), np.array(votes, np.int32), probas)
    return said


def described_by(features: Features | None) -> Described | None:
    return features and Described(features.places, features.values, folds_for(features.tasks))


def hints(records: Records, panel: Panel, network: Network | None, tasks: Tasks) -> Reals | None:
    """What is stored of some tasks, as a model judges it."""
    if not len(guided := np.flatnonzero(marked(tasks, GUIDED))):
        return None
    found = np.zeros((len(tasks), len(panel.offset)))
    for part in np.array_split(guided, 1 + len(guided) * MOST_FEATURES // MOST_CELLS):
        said = said_in(records.predictions(names := tasks["task"][part].tolist()), found.shape[1])
        if network and (described := described_by(records.features(names))):
            said[NETWORK] = network.said(described)
        found[part] = panel.hints(said, len(part))
    return found
