"""Judges a campaign's tasks by the model and policy in its file, and keeps their rows there."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import pandas as pd

from crowdbayes.data.answers import Answers
from crowdbayes.data.attributes import align_attributes
from crowdbayes.data.books import encode
from crowdbayes.io import archive
from crowdbayes.io.atomic import PathLike
from crowdbayes.kernels.arrays import Reals
from crowdbayes.kernels.sequential import Rule, walk
from crowdbayes.models.base import Estimator
from crowdbayes.models.registry import restore
from crowdbayes.retirement.certificate import Certificate
from crowdbayes.retirement.intake import words
from crowdbayes.retirement.rule import decisions, make_rule, statuses
from crowdbayes.retirement.store import Store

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
            [(file,)] = store.db.execute("SELECT file FROM model WHERE generation = ?", (generation,))
            with archive.opened(io.BytesIO(file), f"the model in {store.path}") as content:
                self.model: Estimator = restore(content)
            self.rule: Rule = make_rule(self.model, *map(store.setting, ("threshold", "min_answers", "max_answers")))
            saved = store.setting("certificate")
            self.certificate: Certificate | None = None if saved is None else Certificate._from_json(saved, store.path)
            self._generation = generation

    def advance(self, tasks: pd.Index, rows: pd.DataFrame, before: pd.DataFrame) -> pd.DataFrame:
        after = self.judge(tasks, rows, before)
        if self.certificate is not None:
            for has_prior in after["prior"].notna().unique():
                self.certificate._check_task_prior(bool(has_prior))
        self.write(after)
        return after

    def judge(self, tasks: pd.Index, rows: pd.DataFrame, before: pd.DataFrame) -> pd.DataFrame:
        """The rows of the tasks table that these answers lead to."""
        model, own = self.model, before[before["prior"].notna() & before["task"].isin(tasks)]
        answers = coded(rows, model.repeats)._with_tasks(tasks)
        prior = pd.DataFrame(self.probas(own["prior"]), pd.Index(own["task"]), model.classes_) if len(own) else None
        answers, evidence, _ = model._apply(answers, self.attributes(model, answers.workers), prior)
        result = walk(evidence, self.rule, answers._order, model.n_jobs)
        names = pd.Series(words(answers.tasks).tolist(), dtype=object)
        priors = names.map(dict(zip(own["task"], own["prior"], strict=True))).astype(object) if len(own) else None
        columns = {"task": names, "status": statuses(result, self.rule), "answers_used": result.used}
        return pd.DataFrame(columns | {"probas": pd.Series(blobs(result.probas), dtype=object), "prior": priors})

    def write(self, rows: pd.DataFrame) -> None:
        names = TASK_COLUMNS[: 4 + bool(rows["prior"].notna().any())]
        query = f"REPLACE INTO tasks ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
        self.store.db.executemany(query, zip(*(rows[name].tolist() for name in names), strict=True))

    def decisions(self, rows: pd.DataFrame, **more: "pd.Series[Any]") -> pd.DataFrame:
        codes, tasks = encode(rows["task"])
        order = np.argsort(codes)
        used, status = (rows[name].to_numpy(np.int32)[order] for name in ("answers_used", "status"))
        table = decisions(self.probas(rows["probas"])[order], used, status, self.ids(tasks), self.model.classes_)
        return table.assign(**{name: values.to_numpy()[order] for name, values in more.items()})

    def ids(self, tasks: pd.Index) -> pd.Index:
        """Ids are stored as text, and come back as integers if they have only ever been given so."""
        return (tasks.astype(np.int64) if self.store.setting("integer_ids") else pd.Index(tasks.tolist())).rename(
            "task"
        )

    def probas(self, blobs: "pd.Series[Any]") -> Reals:
        return np.frombuffer(b"".join(blobs.tolist()), "<f8").reshape(-1, len(self.model.classes_))

    def store_workers(self, workers: pd.DataFrame | None) -> None:
        by = self.model._fit.tables.newcomers.get("by")
        if by and workers is not None:
            ids = encode(
                workers["worker"]
                if "worker" in getattr(workers, "columns", ())
                else getattr(workers, "index", pd.Index([]))
            )[1]
            values = map(json.dumps, align_attributes(workers, by, ids)[0].to_numpy().tolist())
            self.store.db.executemany("REPLACE INTO workers VALUES (?, ?)", zip(words(ids), values, strict=True))

    def attributes(self, model: Estimator, ids: pd.Index) -> pd.DataFrame | None:
        by = model._fit.tables.newcomers.get("by")
        if not by:
            return None
        rows = self.store.select("workers", ["worker", "attributes"], words(ids))
        if rows.empty:
            return None
        return pd.DataFrame([json.loads(values) for values in rows["attributes"]], pd.Index(rows["worker"]), by)


def store_model(store: Store, model: Estimator) -> None:
    file = io.BytesIO()
    archive.dump(file, model._content())
    generation = store.db.execute("INSERT INTO model (file) VALUES (?)", (file.getbuffer(),)).lastrowid
    store.db.execute("DELETE FROM model WHERE generation < ?", (generation,))


def coded(rows: pd.DataFrame, repeats: str) -> Answers:
    """Each task's rows are in order of arrival already: stored ones by their key, and new ones after them."""
    return Answers(rows[["task", "worker", "label"]], repeats=repeats)


def blobs(values: Reals) -> list[bytes]:
    return list(np.ascontiguousarray(values, "<f8").view(f"V{8 * values.shape[1]}").ravel().tolist())
