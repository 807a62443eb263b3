"""Judges a campaign's tasks by the model and policy in its file, and keeps their rows there."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from crowdbayes.campaign.store import Store
from crowdbayes.data.answers import Coded, coded
from crowdbayes.data.attributes import align_attributes
from crowdbayes.data.books import encode, words
from crowdbayes.io import archive
from crowdbayes.io.atomic import PathLike
from crowdbayes.kernels.arrays import Reals
from crowdbayes.models.base import Estimator, scorer_of, stored
from crowdbayes.models.registry import restore
from crowdbayes.retirement.certificate import Certificate, check_task_prior, from_json
from crowdbayes.retirement.policy import Policy, Stops

TASK_COLUMNS = ["task", "status", "answers_used", "probas", "prior", "verdict"]


class Ledger:
    """Every method but transaction itself must be called inside a transaction."""

    def __init__(self, path: PathLike) -> None:
        self.store, self._generation = Store(path), -1

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[Self]:
        with self.store.transaction(write):
            self.load()
            try:
                yield self
            except BaseException:
                self._generation = -1  # a model that was stored is rolled back too
                raise

    def load(self) -> None:
        """Reads the model and the policy, unless they are the ones in hand."""
        store = self.store
        [(generation,)] = store.db.execute("SELECT max(generation) FROM model")
        if generation != self._generation:
            self.model = self.stored_model("DESC")
            self.scorer = scorer_of(self.model)
            self.policy = Policy.of(self.scorer, *map(store.setting, ("threshold", "min_answers", "max_answers")))
            saved = store.setting("certificate")
            self.certificate: Certificate | None = None if saved is None else from_json(saved, store.path)
            self._generation = generation

    def stored_model(self, order: Literal["ASC", "DESC"]) -> Estimator:
        [(file,)] = self.store.db.execute(f"SELECT file FROM model ORDER BY generation {order} LIMIT 1")
        with archive.opened(io.BytesIO(file), f"the model in {self.store.path}") as content:
            return restore(content)

    def coded(self, rows: pd.DataFrame) -> Coded:
        """Each task's rows are in order of arrival already: stored ones by their key, and new ones after them."""
        return coded(rows[["task", "worker", "label"]], self.scorer.repeats)

    def advance(self, tasks: pd.Index, rows: pd.DataFrame, before: pd.DataFrame) -> pd.DataFrame:
        after = self.judge(tasks, rows, before)
        for has_prior in after["prior"].notna().unique():
            check_task_prior(self.certificate, bool(has_prior))
        self.write(after)
        return after

    def judge(self, tasks: pd.Index, rows: pd.DataFrame, before: pd.DataFrame) -> pd.DataFrame:
        """The rows of the tasks table that these answers lead to."""
        model, own = self.model, before[before["prior"].notna() & before["task"].isin(tasks)]
        answers = self.coded(rows).with_tasks(tasks)
        prior = pd.DataFrame(self.probas(own["prior"]), pd.Index(own["task"]), model.classes_) if len(own) else None
        result = self.policy.walk(self.scorer.score(answers, self.attributes(answers.workers), prior))
        names = pd.Series(words(answers.tasks).tolist(), dtype=object)
        priors = names.map(dict(zip(own["task"], own["prior"], strict=True))).astype(object) if len(own) else None
        columns = {"task": names, "status": result.status, "answers_used": result.used}
        return pd.DataFrame(columns | {"probas": pd.Series(blobs(result.probas), dtype=object), "prior": priors})

    def write(self, rows: pd.DataFrame) -> None:
        names = TASK_COLUMNS[: 4 + bool(rows["prior"].notna().any())]
        query = f"REPLACE INTO tasks ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
        self.store.db.executemany(query, zip(*(rows[name].tolist() for name in names), strict=True))

    def decisions(self, rows: pd.DataFrame, **more: "pd.Series[Any]") -> pd.DataFrame:
        codes, tasks = encode(rows["task"])
        order = np.argsort(codes)
        used, status = (rows[name].to_numpy(np.int32)[order] for name in ("answers_used", "status"))
        table = Stops(self.probas(rows["probas"])[order], used, status).table(self.ids(tasks), self.model.classes_)
        return table.assign(**{name: values.to_numpy()[order] for name, values in more.items()})

    def ids(self, tasks: pd.Index) -> pd.Index:
        """Ids are stored as text, and come back as integers if they have only ever been given so."""
        ids = tasks.astype(np.int64) if self.store.setting("integer_ids") else pd.Index(tasks.tolist())
        return ids.rename("task")

    def probas(self, blobs: "pd.Series[Any]") -> Reals:
        return np.frombuffer(b"".join(blobs.tolist()), "<f8").reshape(-1, len(self.model.classes_))

    def store_workers(self, workers: pd.DataFrame | None) -> None:
        by = self.scorer.newcomers.by
        if by and workers is not None:
            named = "worker" in getattr(workers, "columns", ())
            ids = encode(workers["worker"] if named else getattr(workers, "index", pd.Index([])))[1]
            values = map(json.dumps, align_attributes(workers, by, ids)[0].to_numpy().tolist())
            self.store.db.executemany("REPLACE INTO workers VALUES (?, ?)", zip(words(ids), values, strict=True))

    def attributes(self, ids: pd.Index) -> pd.DataFrame | None:
        by = list(self.scorer.newcomers.by)
        if not by:
            return None
        rows = self.store.select("workers", ["worker", "attributes"], words(ids))
        if rows.empty:
            return None
        return pd.DataFrame([json.loads(values) for values in rows["attributes"]], pd.Index(rows["worker"]), by)


def store_model(store: Store, model: Estimator) -> None:
    """The file keeps the latest model, and the first, from which every refit starts."""
    file = io.BytesIO()
    archive.dump(file, stored(model))
    generation = store.db.execute("INSERT INTO model (file) VALUES (?)", (file.getbuffer(),)).lastrowid
    store.db.execute("DELETE FROM model WHERE generation NOT IN (?, (SELECT min(generation) FROM model))", [generation])


def blobs(values: Reals) -> list[bytes]:
    return list(np.ascontiguousarray(values, "<f8").view(f"V{8 * values.shape[1]}").ravel().tolist())
