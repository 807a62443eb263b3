"""A running project's state, in one file."""

import io
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed, warn, whole
from crowdbayes.data.answers import Answers
from crowdbayes.data.attributes import align_attributes
from crowdbayes.data.books import as_list, encode, locate, text
from crowdbayes.data.gold import align_gold, clean_truth
from crowdbayes.data.priors import probabilities
from crowdbayes.io import archive
from crowdbayes.io.atomic import PathLike
from crowdbayes.kernels.arrays import Reals
from crowdbayes.kernels.sequential import Rule, walk
from crowdbayes.models.base import Data, Estimator
from crowdbayes.models.registry import restore
from crowdbayes.retirement.certificate import Certificate
from crowdbayes.retirement.gain import expected_gain
from crowdbayes.retirement.intake import COLUMNS, read_batch, unseen, words
from crowdbayes.retirement.rule import OPEN, RETIRED, decisions, make_rule, policy, statuses, thresholds
from crowdbayes.retirement.store import Store

TASK_COLUMNS = ["task", "status", "answers_used", "probas", "prior", "verdict"]


class Campaign:
    """Takes answers as they come, and retires tasks as `retire` would on the same order. A decision, once made, stands.

    Every change is one transaction: once a call returns it is on disk, and if it fails nothing has changed. Several
    processes may use one file. `Campaign.create` starts a campaign, and `Campaign(path)` opens it again.
    """

    def __init__(self, path: PathLike) -> None:
        self._store, self._generation = Store(path), -1

    @classmethod
    def create(
        cls,
        path: PathLike,
        model: Estimator,
        threshold: Any = None,
        *,
        min_answers: int | None = None,
        max_answers: int | None = None,
        certificate: Certificate | None = None,
    ) -> Self:
        """Starts a campaign with a fitted model and the policy of `retire`. It refuses to replace a file."""
        threshold, least, most = policy(model, threshold, min_answers, max_answers, certificate)
        rule = make_rule(model, threshold, least, most)
        if model.repeats == "last":
            raise InputError('a campaign cannot take an answer back, so it needs a model with repeats="first" or "all"')
        levels = dict(zip(map(text, model.classes_), thresholds(model, threshold).tolist(), strict=True))

        def fill(store: Store) -> None:
            _store_model(store, model._crowd_model())
            store.set(threshold=levels, min_answers=rule.least, max_answers=rule.most, arrivals=0, integer_ids=True)
            store.set(certificate=None if certificate is None else certificate._json())

        Store.create(path, fill)
        return cls(path)

    @property
    def model(self) -> Estimator:
        """The model that judges new answers."""
        with self._transaction():
            return self._model

    @property
    def certificate(self) -> Certificate | None:
        """None if there never was one, or a refit has voided it."""
        with self._transaction():
            return self._certificate

    def add(self, answers: Data | Mapping[str, Any], *, workers: pd.DataFrame | None = None) -> pd.DataFrame:
        """Takes a frame of answers, or one as a mapping, and returns the tasks that they retire.

        Answers that the campaign has already are skipped, so an export may overlap the last one. The result's attrs
        count the answers that were added, known, late (their task was decided) and dropped.
        """
        frame = pd.DataFrame([answers]) if isinstance(answers, Mapping) else answers
        with self._transaction(write=True):
            store, batch = self._store, read_batch(frame, self._model._fit.scheme)
            self._store_workers(workers)
            keys = batch.tasks.tolist()
            before = store.select("tasks", TASK_COLUMNS, keys)
            stored = store.select("answers", COLUMNS, before["task"])
            rows = batch.rows[unseen(batch.rows, stored)]
            if len(rows):
                arrivals = store.setting("arrivals")
                rows = rows.assign(arrival=rows["arrival"] + arrivals)
                store.set(arrivals=int(rows["arrival"].max()) + 1)
                names = [name for name in COLUMNS if name != "answer_id" or rows[name].notna().any()]
                query = f"INSERT INTO answers ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
                store.db.executemany(query, zip(*(_values(rows[name]) for name in names), strict=True))
            decided = pd.Index(before["task"][before["status"] != OPEN])
            every = pd.concat([stored, rows.astype(object)]) if len(stored) else rows
            tasks = batch.tasks[locate(batch.tasks, decided) < 0]
            changed = self._advance(tasks, every[~every["task"].isin(decided)] if len(decided) else every, before)
            if keys and not batch.integer_ids and store.setting("integer_ids"):
                store.set(integer_ids=False)
            result = self._decisions(changed[changed["status"] == RETIRED])
        ends = changed[changed["status"] != OPEN]
        unused = (
            every["task"].value_counts().reindex(ends["task"], fill_value=0).to_numpy()
            - ends["answers_used"].to_numpy()
        )
        late = int(rows["task"].isin(decided).sum()) + int(unused.sum())
        result.attrs.update(added=len(rows), known=len(batch.rows) - len(rows), late=late, dropped=batch.dropped)
        return result

    def add_tasks(self, tasks: Any = None, *, task_prior: pd.DataFrame | None = None) -> pd.DataFrame:
        """Announces tasks that nobody has answered, so that `next` offers them. Returns those that retire at once.

        Args:
            task_prior: Probabilities, task × class, that replace the class prior for tasks that are still open.
        """
        with self._transaction(write=True):
            classes, priors = self._model.classes_, {}
            if task_prior is not None:
                values = probabilities(task_prior, classes, "task_prior")
                priors = dict(zip(words(task_prior.index), _blobs(values), strict=True))
            book = encode(pd.Index([*as_list(tasks), *([] if task_prior is None else task_prior.index)]))[1]
            if len(book) and book.dtype.kind not in "iu":
                self._store.set(integer_ids=False)
            before = self._store.select("tasks", TASK_COLUMNS, words(book))
            tasks = words(book).difference(pd.Index(before["task"][before["status"] != OPEN]), sort=False)
            known = dict(zip(before["task"], before["prior"], strict=True)) | priors
            before = pd.DataFrame({"task": list(known), "prior": list(known.values())}, dtype=object)
            changed = self._advance(tasks, self._store.select("answers", COLUMNS, tasks), before)
            return self._decisions(changed[changed["status"] == RETIRED])

    def add_verdicts(self, verdicts: "pd.Series[Any] | Mapping[Any, Any]") -> None:
        """Retires tasks with an expert's class, whatever the crowd said. A refit uses them as gold."""
        series = clean_truth(verdicts, "the verdicts")
        with self._transaction(write=True):
            scheme, tasks = self._model._fit.scheme, words(series.index)
            unknown = tasks.difference(pd.Index(self._store.select("tasks", ["task"], tasks)["task"]))
            if len(unknown):
                raise InputError(
                    f"the campaign has no task {listed(unknown, 3)}; correct the id, or add the task first"
                )
            codes = align_gold(series, series.index, "the verdicts").classes(scheme, "a verdict")
            rows = zip(_blobs(np.eye(len(scheme.classes))[codes]), words(scheme.classes)[codes], tasks, strict=True)
            self._store.db.executemany(
                f"UPDATE tasks SET status = {RETIRED}, probas = ?, verdict = ? WHERE task = ?", rows
            )

    def status(self, *, details: bool = False) -> pd.DataFrame:
        """Every task, as in the result of `retire`. With details also n_answers, late_answers and by_expert."""
        with self._transaction():
            rows = self._store.select("tasks", TASK_COLUMNS)
            if not details:
                return self._decisions(rows)
            sizes = rows["task"].map(dict(self._store.db.execute("SELECT task, count(*) FROM answers GROUP BY task")))
            sizes = sizes.fillna(0).astype(np.int64)
            late = (sizes - rows["answers_used"]).where(rows["status"] != OPEN, 0).astype(np.int64)
            return self._decisions(rows, n_answers=sizes, late_answers=late, by_expert=rows["verdict"].notna())

    def answers(self) -> pd.DataFrame:
        """Every stored answer, late ones too, in order of arrival."""
        with self._transaction():
            rows = self._store.select("answers", COLUMNS)
        return rows.sort_values("arrival").drop(columns="arrival").reset_index(drop=True).infer_objects()

    def next(self, worker: Any, n: int = 10) -> pd.DataFrame:
        """The n open tasks, never one that the worker has answered, on which their answer would tell most.

        The column gain is the information, in bits, that the answer is expected to give about the class.
        """
        whole("n", n, 1)
        with self._transaction():
            query = f"""SELECT task, answers_used, probas FROM tasks WHERE status = {OPEN} AND NOT EXISTS
                (SELECT 1 FROM answers WHERE answers.task = tasks.task AND worker = ?)"""
            found = self._store.db.execute(query, (text(worker),)).fetchall()
            rows = pd.DataFrame(found, columns=["task", "answers_used", "probas"], dtype=object)
            ids = pd.Index([text(worker)])
            tables, [source], _ = self._model._sources(ids, self._attributes(self._model, ids))
            used = rows["answers_used"].to_numpy(np.int64)
            gain = expected_gain(self._probas(rows["probas"]), used, tables, source, self._model._fit.scheme)
            best = np.lexsort((used, -gain))[:n]
            return pd.DataFrame(
                {"gain": gain[best], "answers_used": used[best]}, self._ids(pd.Index(rows["task"])[best])
            )

    def refit(self, *, reopen: bool = False) -> pd.DataFrame:
        """Fits the model to all answers and verdicts so far, and judges open tasks by it. It voids a certificate.

        Returns the decided tasks on which the new model differs: label, status, new_label and new_status. They change
        only with reopen=True, and an expert's verdict never does.
        """
        with self._transaction():
            old, rows = self._model, self._store.select("answers", COLUMNS)
            verdicts = self._store.select("tasks", ["task", "verdict"]).dropna().set_index("task")["verdict"]
            answers = _coded(rows, old.repeats)
            attributes = self._attributes(old, answers.workers)
        gold = verdicts[locate(verdicts.index, answers.tasks) >= 0]
        classes = list(old.classes_) if old.classes is None else old.classes
        if attributes is None and (by := getattr(old, "by", None)):
            warn(f"no answer came with its worker's attributes, so the refit does without {listed(as_list(by))}")
            attributes = pd.DataFrame("", answers.workers, as_list(by))
        model = old._clone(classes=classes).fit(answers, true_labels=gold if len(gold) else None, workers=attributes)
        with self._transaction(write=True):  # the fit took no lock, so more answers may have come
            voided = self._certificate is not None
            _store_model(self._store, model)
            self._store.set(certificate=None)
            self._load()
            before, rows = self._store.select("tasks", TASK_COLUMNS), self._store.select("answers", COLUMNS)
            after = (
                self._judge(pd.Index(before["task"]), rows, before).set_index("task").loc[before["task"]].reset_index()
            )
            labels = [self._probas(table["probas"]).argmax(axis=1) for table in (before, after)]
            differs = (before["status"] != after["status"]) | (labels[0] != labels[1])
            differs &= (before["status"] != OPEN) & before["verdict"].isna()
            self._write(after[(before["status"] == OPEN) | (differs & reopen)])
            report = self._decisions(before[differs])[["label", "status"]]
            report = report.join(self._decisions(after[differs])[["label", "status"]].add_prefix("new_"))
        if voided:
            warn("the refit voids the certificate; its threshold stays in use, without the promise")
        return report

    def close(self) -> None:
        self._store.db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _transaction(self, write: bool = False) -> Iterator[None]:
        with self._store.transaction(write):
            self._load()
            try:
                yield
            except BaseException:
                self._generation = -1  # a model that was stored is rolled back too
                raise

    def _load(self) -> None:
        """Reads the model and the policy, unless they are the ones in hand."""
        store = self._store
        [(generation,)] = store.db.execute("SELECT max(generation) FROM model")
        if generation != self._generation:
            [(file,)] = store.db.execute("SELECT file FROM model WHERE generation = ?", (generation,))
            with archive.opened(io.BytesIO(file), f"the model in {store.path}") as content:
                self._model: Estimator = restore(content)
            self._rule: Rule = make_rule(self._model, *map(store.setting, ("threshold", "min_answers", "max_answers")))
            saved = store.setting("certificate")
            self._certificate: Certificate | None = None if saved is None else Certificate._from_json(saved, store.path)
            self._generation = generation

    def _advance(self, tasks: pd.Index, rows: pd.DataFrame, before: pd.DataFrame) -> pd.DataFrame:
        after = self._judge(tasks, rows, before)
        if self._certificate is not None:
            for has_prior in after["prior"].notna().unique():
                self._certificate._check_task_prior(bool(has_prior))
        self._write(after)
        return after

    def _judge(self, tasks: pd.Index, rows: pd.DataFrame, before: pd.DataFrame) -> pd.DataFrame:
        """The rows of the tasks table that these answers lead to."""
        model, own = self._model, before[before["prior"].notna() & before["task"].isin(tasks)]
        answers = _coded(rows, model.repeats)._with_tasks(tasks)
        prior = pd.DataFrame(self._probas(own["prior"]), pd.Index(own["task"]), model.classes_) if len(own) else None
        answers, evidence, _ = model._apply(answers, self._attributes(model, answers.workers), prior)
        result = walk(evidence, self._rule, answers._order, model.n_jobs)
        names = pd.Series(words(answers.tasks).tolist(), dtype=object)
        priors = names.map(dict(zip(own["task"], own["prior"], strict=True))).astype(object) if len(own) else None
        columns = {"task": names, "status": statuses(result, self._rule), "answers_used": result.used}
        return pd.DataFrame(columns | {"probas": pd.Series(_blobs(result.probas), dtype=object), "prior": priors})

    def _write(self, rows: pd.DataFrame) -> None:
        names = TASK_COLUMNS[: 4 + bool(rows["prior"].notna().any())]
        query = f"REPLACE INTO tasks ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
        self._store.db.executemany(query, zip(*(rows[name].tolist() for name in names), strict=True))

    def _decisions(self, rows: pd.DataFrame, **more: "pd.Series[Any]") -> pd.DataFrame:
        codes, tasks = encode(rows["task"])
        order = np.argsort(codes)
        used, status = (rows[name].to_numpy(np.int32)[order] for name in ("answers_used", "status"))
        table = decisions(self._probas(rows["probas"])[order], used, status, self._ids(tasks), self._model.classes_)
        return table.assign(**{name: values.to_numpy()[order] for name, values in more.items()})

    def _ids(self, tasks: pd.Index) -> pd.Index:
        """Ids are stored as text, and come back as integers if they have only ever been given so."""
        return (tasks.astype(np.int64) if self._store.setting("integer_ids") else pd.Index(tasks.tolist())).rename(
            "task"
        )

    def _probas(self, blobs: "pd.Series[Any]") -> Reals:
        return np.frombuffer(b"".join(blobs.tolist()), "<f8").reshape(-1, len(self._model.classes_))

    def _store_workers(self, workers: pd.DataFrame | None) -> None:
        by = self._model._fit.tables.newcomers.get("by")
        if by and workers is not None:
            ids = encode(
                workers["worker"]
                if "worker" in getattr(workers, "columns", ())
                else getattr(workers, "index", pd.Index([]))
            )[1]
            values = map(json.dumps, align_attributes(workers, by, ids)[0].to_numpy().tolist())
            self._store.db.executemany("REPLACE INTO workers VALUES (?, ?)", zip(words(ids), values, strict=True))

    def _attributes(self, model: Estimator, ids: pd.Index) -> pd.DataFrame | None:
        by = model._fit.tables.newcomers.get("by")
        if not by:
            return None
        rows = self._store.select("workers", ["worker", "attributes"], words(ids))
        if rows.empty:
            return None
        return pd.DataFrame([json.loads(values) for values in rows["attributes"]], pd.Index(rows["worker"]), by)


def _store_model(store: Store, model: Estimator) -> None:
    file = io.BytesIO()
    archive.dump(file, model._content())
    generation = store.db.execute("INSERT INTO model (file) VALUES (?)", (file.getbuffer(),)).lastrowid
    store.db.execute("DELETE FROM model WHERE generation < ?", (generation,))


def _coded(rows: pd.DataFrame, repeats: str) -> Answers:
    """Each task's rows are in order of arrival already: stored ones by their key, and new ones after them."""
    return Answers(rows[["task", "worker", "label"]], repeats=repeats)


def _blobs(values: Reals) -> list[bytes]:
    return list(np.ascontiguousarray(values, "<f8").view(f"V{8 * values.shape[1]}").ravel().tolist())


def _values(column: "pd.Series[Any]") -> list[Any]:
    if isinstance(column.array, pd.Categorical):  # one string object for each distinct value
        return list(column.array.categories.to_numpy(object)[column.array.codes].tolist())
    return column.tolist()
