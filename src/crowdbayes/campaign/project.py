"""A running project's state, in one file."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any, Self

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed, warn, whole
from crowdbayes.campaign.intake import COLUMNS, read_batch, unseen
from crowdbayes.campaign.ledger import TASK_COLUMNS, Ledger, blobs, store_model
from crowdbayes.campaign.store import Store
from crowdbayes.data.answers import Data, coded
from crowdbayes.data.books import as_list, encode, locate, text, words
from crowdbayes.data.gold import align_gold, clean_truth
from crowdbayes.data.priors import probabilities
from crowdbayes.io.atomic import PathLike
from crowdbayes.models.base import Estimator, crowd_model, refitted, scorer_of
from crowdbayes.retirement.certificate import Certificate, as_json
from crowdbayes.retirement.policy import OPEN, RETIRED, Policy, check_model


class Campaign:
    """Takes answers as they come, and retires tasks as `retire` would on the same order. A decision, once made, stands.

    Every change is one transaction: once a call returns it is on disk, and if it fails nothing has changed. Several
    processes may use one file. `Campaign.create` starts a campaign, and `Campaign(path)` opens it again.
    """

    def __init__(self, path: PathLike) -> None:
        self._ledger = Ledger(path)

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
        rule = Policy.of(scorer_of(check_model(model)), threshold, min_answers, max_answers, certificate)
        if model.repeats == "last":
            raise InputError('a campaign cannot take an answer back, so it needs a model with repeats="first" or "all"')
        levels = dict(zip(map(text, model.classes_), rule.thresholds.tolist(), strict=True))

        def fill(store: Store) -> None:
            store_model(store, crowd_model(model))
            store.set(threshold=levels, min_answers=rule.least, max_answers=rule.most, arrivals=0, integer_ids=True)
            store.set(certificate=None if certificate is None else as_json(certificate))

        Store.create(path, fill)
        return cls(path)

    @property
    def model(self) -> Estimator:
        """The model that judges new answers."""
        with self._ledger.transaction() as ledger:
            return ledger.model

    @property
    def certificate(self) -> Certificate | None:
        """None if there never was one, or a refit has voided it."""
        with self._ledger.transaction() as ledger:
            return ledger.certificate

    def add(self, answers: Data | Mapping[str, Any], *, workers: pd.DataFrame | None = None) -> pd.DataFrame:
        """Takes a frame of answers, or one as a mapping, and returns the tasks that they retire.

        Answers that the campaign has already are skipped, so an export may overlap the last one. The result's attrs
        count the answers that were added, known, late (their task was decided) and dropped.
        """
        frame = pd.DataFrame([answers]) if isinstance(answers, Mapping) else answers
        with self._ledger.transaction(write=True) as ledger:
            store, batch = ledger.store, read_batch(frame, ledger.scorer.scheme)
            ledger.store_workers(workers)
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
            changed = ledger.advance(tasks, every[~every["task"].isin(decided)] if len(decided) else every, before)
            if keys and not batch.integer_ids and store.setting("integer_ids"):
                store.set(integer_ids=False)
            result = ledger.decisions(changed[changed["status"] == RETIRED])
        ends = changed[changed["status"] != OPEN]
        given = every["task"].value_counts().reindex(ends["task"], fill_value=0)
        late = int(rows["task"].isin(decided).sum()) + int(given.sum() - ends["answers_used"].sum())
        result.attrs.update(added=len(rows), known=len(batch.rows) - len(rows), late=late, dropped=batch.dropped)
        return result

    def add_tasks(self, tasks: Any = None, *, task_prior: pd.DataFrame | None = None) -> pd.DataFrame:
        """Announces tasks that nobody has answered, so that `next` offers them. Returns those that retire at once.

        Args:
            task_prior: Probabilities, task × class, that replace the class prior for tasks that are still open.
        """
        with self._ledger.transaction(write=True) as ledger:
            classes, priors = ledger.model.classes_, {}
            if task_prior is not None:
                values = probabilities(task_prior, classes, "task_prior")
                priors = dict(zip(words(task_prior.index), blobs(values), strict=True))
            book = encode(pd.Index([*as_list(tasks), *([] if task_prior is None else task_prior.index)]))[1]
            if len(book) and book.dtype.kind not in "iu":
                ledger.store.set(integer_ids=False)
            before = ledger.store.select("tasks", TASK_COLUMNS, words(book))
            tasks = words(book).difference(pd.Index(before["task"][before["status"] != OPEN]), sort=False)
            known = dict(zip(before["task"], before["prior"], strict=True)) | priors
            before = pd.DataFrame({"task": list(known), "prior": list(known.values())}, dtype=object)
            changed = ledger.advance(tasks, ledger.store.select("answers", COLUMNS, tasks), before)
            return ledger.decisions(changed[changed["status"] == RETIRED])

    def add_verdicts(self, verdicts: "pd.Series[Any] | Mapping[Any, Any]") -> None:
        """Retires tasks with an expert's class, whatever the crowd said. A refit uses them as gold."""
        series = clean_truth(verdicts, "the verdicts")
        with self._ledger.transaction(write=True) as ledger:
            scheme, tasks = ledger.scorer.scheme, words(series.index)
            unknown = tasks.difference(pd.Index(ledger.store.select("tasks", ["task"], tasks)["task"]))
            if len(unknown):
                raise InputError(
                    f"the campaign has no task {listed(unknown, 3)}; correct the id, or add the task first"
                )
            codes = align_gold(series, series.index, "the verdicts").classes(scheme, "a verdict")
            rows = zip(blobs(np.eye(len(scheme.classes))[codes]), words(scheme.classes)[codes], tasks, strict=True)
            ledger.store.db.executemany(
                f"UPDATE tasks SET status = {RETIRED}, probas = ?, verdict = ? WHERE task = ?", rows
            )

    def status(self, *, details: bool = False) -> pd.DataFrame:
        """Every task, as in the result of `retire`. With details also n_answers, late_answers and by_expert."""
        with self._ledger.transaction() as ledger:
            rows = ledger.store.select("tasks", TASK_COLUMNS)
            if not details:
                return ledger.decisions(rows)
            sizes = rows["task"].map(dict(ledger.store.db.execute("SELECT task, count(*) FROM answers GROUP BY task")))
            sizes = sizes.fillna(0).astype(np.int64)
            late = (sizes - rows["answers_used"]).where(rows["status"] != OPEN, 0).astype(np.int64)
            return ledger.decisions(rows, n_answers=sizes, late_answers=late, by_expert=rows["verdict"].notna())

    def answers(self) -> pd.DataFrame:
        """Every stored answer, late ones too, in order of arrival."""
        with self._ledger.transaction() as ledger:
            rows = ledger.store.select("answers", COLUMNS)
        return rows.sort_values("arrival").drop(columns="arrival").reset_index(drop=True).infer_objects()

    def next(self, worker: Any, n: int = 10) -> pd.DataFrame:
        """The n open tasks, never one that the worker has answered, on which their answer would tell most.

        The column gain is the information, in bits, that the answer is expected to give about the class.
        """
        whole("n", n, 1)
        with self._ledger.transaction() as ledger:
            query = f"""SELECT task, answers_used, probas FROM tasks WHERE status = {OPEN} AND NOT EXISTS
                (SELECT 1 FROM answers WHERE answers.task = tasks.task AND worker = ?)"""
            found = ledger.store.db.execute(query, (text(worker),)).fetchall()
            rows = pd.DataFrame(found, columns=["task", "answers_used", "probas"], dtype=object)
            ids = pd.Index([text(worker)])
            table, [source], _ = ledger.scorer.rows(ids, ledger.attributes(ids))
            used = rows["answers_used"].to_numpy(np.int64)
            gain = ledger.scorer.gain(ledger.probas(rows["probas"]), used, table[source])
            best = np.lexsort((used, -gain))[:n]
            tasks = ledger.ids(pd.Index(rows["task"])[best])
            return pd.DataFrame({"gain": gain[best], "answers_used": used[best]}, tasks)

    def refit(self, *, reopen: bool = False) -> pd.DataFrame:
        """Adds all answers and verdicts so far to what the first model knew, and judges again. It voids a certificate.

        Returns label, status, new_label and new_status for the open tasks that it decides, and for the decided tasks
        on which the new model differs. The latter change only with reopen=True, and an expert's verdict never does.
        """
        with self._ledger.transaction() as ledger:
            first, rows = ledger.stored_model("ASC"), ledger.store.select("answers", COLUMNS)
            answers = coded(rows.drop(columns="answer_id").assign(time=rows["arrival"].astype(np.int64)), first.repeats)
            verdicts = ledger.store.select("tasks", ["task", "verdict"]).dropna().set_index("task")["verdict"]
            attributes, by = ledger.attributes(answers.workers), list(ledger.scorer.newcomers.by)
        if attributes is None and by:
            warn(f"no answer came with its worker's attributes, so the refit learns nothing new of {listed(by)}")
            attributes = pd.DataFrame("", answers.workers, by)
        model = refitted(first, answers, verdicts, attributes)
        with self._ledger.transaction(write=True) as ledger:  # the fit took no lock, so more answers may have come
            voided = ledger.certificate is not None
            store_model(ledger.store, model)
            ledger.store.set(certificate=None)
            ledger.load()
            before, rows = (ledger.store.select("tasks", TASK_COLUMNS), ledger.store.select("answers", COLUMNS))
            after = ledger.judge(pd.Index(before["task"]), rows, before).set_index("task")
            after = after.loc[before["task"]].reset_index()
            labels = [ledger.probas(table["probas"]).argmax(axis=1) for table in (before, after)]
            differs = (before["status"] != after["status"]) | (labels[0] != labels[1])
            differs &= ((before["status"] != OPEN) | (after["status"] != OPEN)) & before["verdict"].isna()
            ledger.write(after[(before["status"] == OPEN) | (differs & reopen)])
            report = ledger.decisions(before[differs])[["label", "status"]]
            report = report.join(ledger.decisions(after[differs])[["label", "status"]].add_prefix("new_"))
        if voided:
            warn("the refit voids the certificate; its threshold stays in use, without the promise")
        return report

    def close(self) -> None:
        self._ledger.store.db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def one_change(campaign: Campaign) -> AbstractContextManager[Any]:
    """Makes the calls in a block one transaction."""
    return campaign._ledger.transaction(write=True)  # noqa: SLF001


def _values(column: "pd.Series[Any]") -> list[Any]:
    if isinstance(column.array, pd.Categorical):  # one string object for each distinct value
        return list(column.array.categories.to_numpy(object)[column.array.codes].tolist())
    return column.tolist()
