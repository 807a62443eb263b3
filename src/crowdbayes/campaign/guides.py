"""What is known of a task before any answer: machines' predictions, and features for the campaign's network."""

import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed
from crowdbayes.campaign.store import Store, keys
from crowdbayes.campaign.tasks import GUIDED, Tasks, marked, packed, unpacked
from crowdbayes.data.books import words
from crowdbayes.data.features import feature_table
from crowdbayes.data.predictions import MOST_MACHINES, Predictions, Said
from crowdbayes.kernels.arrays import Reals
from crowdbayes.models.machines.network import NETWORK, Described, Network, folds_for
from crowdbayes.models.machines.panel import Panel

MOST_FEATURES = 4096
CELLS = 1 << 24  # tasks × features that are in memory at a time, and that a network learns from


class Guide(NamedTuple):
    """Reads what is stored, and judges it as the model in hand does."""

    db: sqlite3.Connection
    panel: Panel
    network: Network | None

    def hints(self, tasks: Tasks) -> Reals | None:
        if not len(guided := np.flatnonzero(marked(tasks, GUIDED))):
            return None
        hints = np.zeros((len(tasks), len(self.panel.offset)))
        for part in np.array_split(guided, 1 + len(guided) * MOST_FEATURES // CELLS):
            said = stored_predictions(self.db, names := tasks["task"][part].tolist(), hints.shape[1])
            if self.network and (described := stored_features(self.db, names)):
                said[NETWORK] = self.network.said(described)
            hints[part] = self.panel.hints(said, len(part))
        return hints


def store_predictions(store: Store, found: Predictions, names: list[str]) -> int:
    """names are found's tasks as they are stored. Returns how many predictions are new or changed."""
    machines = list(dict.fromkeys([*store.setting("machines"), *found.said]))
    if len(machines) > MOST_MACHINES:
        raise InputError(f"the campaign would have {len(machines):,} machines, and the limit is {MOST_MACHINES}")
    store.set(machines=machines)
    query = """INSERT INTO predictions VALUES (?, ?, ?, ?)
        ON CONFLICT (task, machine) DO UPDATE SET vote = excluded.vote, probas = excluded.probas
        WHERE vote != excluded.vote OR probas IS NOT excluded.probas"""
    before, book = store.db.total_changes, np.array(names, object)
    for machine, own in found.said.items():
        probas: Any = repeat(None) if own.probas is None else packed(own.probas)
        store.db.executemany(query, zip(book[own.tasks], repeat(machine), own.votes.tolist(), probas))
    return store.db.total_changes - before


def stored_predictions(db: sqlite3.Connection, names: Sequence[str], n_classes: int) -> dict[str, Said]:
    """Their tasks are places in names."""
    query = "SELECT machine, key, vote, probas FROM json_each(?) JOIN predictions ON task = value"
    rows, said = defaultdict(list), {}
    for machine, *row in db.execute(query, (keys(names),)):
        rows[machine].append(row)
    for machine in sorted(rows):
        places, votes, blobs = zip(*rows[machine], strict=True)
        probas = None
        if any(blobs):
            probas = np.eye(n_classes)[list(votes)]
            probas[[bool(blob) for blob in blobs]] = unpacked(filter(None, blobs), n_classes)
        said[machine] = Said(np.array(places, np.int32), np.array(votes, np.int32), probas)
    return said


def checked_features(store: Store, features: Any) -> pd.DataFrame:
    """With the columns of the first that the campaign was given."""
    columns, encoder = store.setting("features") or (None, None)
    table = feature_table(features, columns)
    if table.shape[1] > MOST_FEATURES:
        raise InputError(
            f"there are {table.shape[1]:,} features, and a campaign's limit is {MOST_FEATURES:,}; embed them"
        )
    given = features.attrs.get("encoder")
    if columns is None:
        store.set(features=[words(table.columns).tolist(), given])
    elif encoder and given and given["fingerprint"] != encoder["fingerprint"]:
        raise InputError(f"the campaign's features are from the encoder {listed([encoder['name']])}, and these are not")
    return table


def store_features(store: Store, table: pd.DataFrame, names: list[str]) -> int:
    """Returns how many tasks' are new or changed."""
    query = """INSERT INTO features VALUES (?, ?)
        ON CONFLICT (task) DO UPDATE SET numbers = excluded.numbers WHERE numbers != excluded.numbers"""
    before, rows = store.db.total_changes, table.to_numpy("<f4")
    store.db.executemany(query, zip(names, map(np.ndarray.tobytes, rows), strict=True))
    return store.db.total_changes - before


def stored_features(db: sqlite3.Connection, names: Sequence[str]) -> Described | None:
    """Its tasks are places in names."""
    query = "SELECT key, task, numbers FROM json_each(?) JOIN features ON task = value"
    if not (rows := db.execute(query, (keys(names),)).fetchall()):
        return None
    places, tasks, blobs = zip(*rows, strict=True)
    return Described(
        np.array(places, np.int32), np.frombuffer(b"".join(blobs), "<f4").reshape(len(rows), -1), folds_for(tasks)
    )


def for_fit(store: Store, tasks: pd.Index, n_classes: int) -> tuple[dict[str, Said], Described | None]:
    """Of the tasks that have answers. Of very many, only a sample's features are read."""
    names, described = tasks.tolist(), None
    if layout := store.setting("features"):
        step = 1 + len(names) * max(len(layout[0]), 512) // CELLS
        if described := stored_features(store.db, names[::step]):
            described = described._replace(tasks=described.tasks * np.int32(step))
    return stored_predictions(store.db, names, n_classes) if store.setting("machines") else {}, described
