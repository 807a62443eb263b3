"""Keeps what comes beside the answers: workers' attributes, machines' predictions and tasks' features."""

import json
import sqlite3
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed
from crowdbayes.base.records import MOST_CELLS, MOST_FEATURES, Features, Guesses, Lesson, Prediction
from crowdbayes.campaign.store import AMONG, Store, keys
from crowdbayes.data.answers import Coded
from crowdbayes.data.books import words
from crowdbayes.data.features import feature_table
from crowdbayes.data.predictions import MOST_MACHINES


class Guides(NamedTuple):
    """The `Records` of a campaign."""

    db: sqlite3.Connection
    by: list[Any]

    def attributes(self, workers: pd.Index) -> pd.DataFrame | None:
        query = f"SELECT worker, attributes FROM workers WHERE worker {AMONG}"
        found = dict(self.db.execute(query, (keys(words(workers).tolist()),))) if self.by else {}
        return pd.DataFrame(list(map(json.loads, found.values())), pd.Index(found), self.by) if found else None

    def some_answers(self) -> list[str]:
        return [label for (label,) in self.db.execute("SELECT label FROM answers LIMIT 300")]

    def predictions(self, tasks: Sequence[str]) -> list[Prediction]:
        query = "SELECT machine, key, vote, probas FROM json_each(?) JOIN predictions ON task = value"
        return self.db.execute(query, (keys(tasks),)).fetchall()

    def features(self, tasks: Sequence[str]) -> Features | None:
        query = "SELECT key, task, numbers FROM json_each(?) JOIN features ON task = value"
        if not (rows := self.db.execute(query, (keys(tasks),)).fetchall()):
            return None
        places, names, blobs = zip(*rows, strict=True)
        return Features(np.array(places, np.int32), names, np.frombuffer(b"".join(blobs), "<f4").reshape(len(rows), -1))

    def lesson(self, store: Store, answers: Coded, gold: "pd.Series[Any]") -> Lesson:
        """Of the tasks that have answers. Of very many, only a sample's features are read."""
        names, features = answers.tasks.tolist(), None
        if layout := store.setting("features"):
            step = 1 + len(names) * max(len(layout[0]), 512) // MOST_CELLS
            if features := self.features(names[::step]):
                features = features._replace(places=features.places * np.int32(step))
        predictions = self.predictions(names) if store.setting("machines") else []
        return Lesson(answers, gold, self.attributes(answers.workers), predictions, features)


def store_predictions(store: Store, found: Guesses, names: list[str]) -> int:
    """names are found's tasks as they are stored. Returns how many predictions are new or changed."""
    machines = list(dict.fromkeys([*store.setting("machines"), *(row[0] for row in found.rows)]))
    if len(machines) > MOST_MACHINES:
        raise InputError(f"the campaign would have {len(machines):,} machines, and the limit is {MOST_MACHINES}")
    store.set(machines=machines)
    query = """INSERT INTO predictions VALUES (?, ?, ?, ?)
        ON CONFLICT (task, machine) DO UPDATE SET vote = excluded.vote, probas = excluded.probas
        WHERE vote != excluded.vote OR probas IS NOT excluded.probas"""
    before = store.db.total_changes
    store.db.executemany(query, ((names[place], machine, *own) for machine, place, *own in found.rows))
    return store.db.total_changes - before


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
