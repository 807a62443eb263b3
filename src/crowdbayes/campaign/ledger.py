"""A campaign's tables as the rest of it uses them. Every change of a task passes through `save`, which logs it."""

import io
import json
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError
from crowdbayes.base import tasks as rows
from crowdbayes.base.judge import Answer, Judge
from crowdbayes.base.model import Model, content_of, judge_of, model_from
from crowdbayes.base.policy import NEEDS_EXPERT, OPEN, RETIRED, Policy
from crowdbayes.base.tasks import AUDIT, CONTROL, GOLD, SAMPLED, Tasks, filled
from crowdbayes.campaign.allocator import OWED, Allocator
from crowdbayes.campaign.goal import Goal
from crowdbayes.campaign.guides import Guides
from crowdbayes.campaign.intake import STORED, Row
from crowdbayes.campaign.state import State
from crowdbayes.campaign.store import AMONG, Store, insert, keys
from crowdbayes.campaign.tasks import COLUMNS, read_tasks, write_tasks
from crowdbayes.data.attributes import align_attributes
from crowdbayes.data.books import encode, words
from crowdbayes.data.draws import draws
from crowdbayes.data.priors import by_class
from crowdbayes.io import archive
from crowdbayes.io.atomic import PathLike
from crowdbayes.kernels.arrays import Flags
from crowdbayes.stopping.certificate import Certificate, from_json
from crowdbayes.stopping.plan import Plan


class Ledger:
    """Every method but transaction itself must be called inside a transaction."""

    def __init__(self, path: PathLike) -> None:
        self.store, self._generation = Store(path), -1
        self.db, self.empty = self.store.db, dict[bool, pd.DataFrame]()

    @contextmanager
    def transaction(self, write: bool = False, durable: bool = True) -> Iterator[Self]:
        generation = None
        try:
            with self.store.transaction(write, durable) as outermost:
                if outermost:
                    self.state = State(**(before := self.store.setting("state")))
                    generation = self.load()
                yield self
                if outermost and write and vars(self.state) != before:
                    self.store.set(state=vars(self.state))
        except BaseException:
            if generation is not None and generation != self._generation:  # a model that was stored is rolled back too
                self._generation = -1
            raise

    def load(self, model: Model | None = None) -> int:
        """Reads the model and the rules, unless they are the ones in hand. Whoever has read the model may pass it."""
        [(generation,)] = self.db.execute("SELECT max(generation) FROM model")
        if generation != self._generation:
            self.use(self.stored_model("DESC") if model is None else model)
            self._generation = generation
        return int(generation)

    def use(self, model: Model) -> None:
        """Judges by this model until the transaction ends."""
        store, self.model, self._generation = self.store, model, -1
        self.judge = judge_of(model)
        self.judge.records = self.guides = Guides(self.db, self.judge.by)
        self.n_sides, levels = (
            len(self.judge.sides),
            by_class(store.setting("threshold"), self.judge.sides, "threshold", None),
        )
        self.policy = Policy.of(levels.tolist(), store.setting("min_answers"), store.setting("max_answers"))
        saved, goal = store.setting("certificate"), store.setting("goal")
        self.certificate: Certificate | None = None if saved is None else from_json(saved, store.path)
        self.gold: dict[str, Any] = store.setting("gold")
        self.allocator: Allocator | None = None  # if there is none, the policy decides
        if goal is not None:
            plan = Plan.of(self.judge.signal(), max(self.policy.most, 1))
            self.allocator = Allocator(
                Goal(**goal), plan, self.judge.hope, self.judge.confidence, store.setting("taught")
            )

    @cached_property
    def first(self) -> Judge:
        """Of the model from which every refit starts."""
        return judge_of(self.stored_model("ASC"))

    def stored_model(self, order: Literal["ASC", "DESC"]) -> Model:
        [(file,)] = self.db.execute(f"SELECT file FROM model ORDER BY generation {order} LIMIT 1")
        return self.model_in(file)

    def model_in(self, file: bytes) -> Model:
        with archive.opened(io.BytesIO(file), f"the model in {self.store.path}") as content:
            return model_from(content)

    def select(self, clause: str = "", *parameters: Any, index: str = "") -> Tasks:
        source = f"tasks INDEXED BY {index}" if index else "tasks"
        cursor = self.db.execute(f"SELECT {COLUMNS} FROM {source} {clause}", parameters)
        tasks = read_tasks(cursor, self.n_sides)
        if self.allocator and not tasks["n_answers"].all():  # a refit does not rewrite those that wait for an answer
            waiting = (tasks["n_answers"] == 0) & ~rows.informed(tasks) & ~filled(tasks["verdict"])
            tasks["probas"][waiting] = self.judge.prior
        return tasks

    def named(self, names: Sequence[str]) -> Tasks:
        return self.select(f"WHERE task {AMONG}", keys(names))

    def admit(self, names: Sequence[str], n_coming: int) -> tuple[Tasks, Flags]:
        """These tasks, and which of them are new. Those are counted, and must then be saved."""
        known = self.named(names)
        if len(known) == len(names):
            return known, np.zeros(len(known), bool)
        present = set(known["task"].tolist())
        new, state = rows.blank([name for name in names if name not in present], self.judge.prior), self.state
        new["draw"] = draws(new["task"], self.allocator.goal.seed if self.allocator else 0)
        if self.allocator:
            control, audit = self.allocator.goal.shares(max(state.n_tasks + len(new), n_coming))
            new["value"] = OWED + rows.lots(new)
            new["flags"] = CONTROL * (new["draw"] < control) + AUDIT * (new["draw"] >= 1 - audit)
            if self.gold:
                gold = np.array([name in self.gold for name in new["task"]], bool)
                new["flags"][gold], new["draw"][gold] = GOLD, 0
                new[gold] = self.judge.ruled(new[gold], [self.gold[name] for name in new["task"][gold]])
            state.promised += self.allocator.promised(new)
        state.n_tasks += len(new)
        state.n_open += len(new)
        return rows.joined([known, new], self.n_sides), np.arange(len(names)) >= len(known)

    def save(self, before: Tasks, after: Tasks, cause: str) -> None:
        """Writes tasks, keeps the totals, and logs each change of a status and of a decided task's label."""
        after["status"][rows.marked(after, rows.DISPUTED)] = NEEDS_EXPERT
        state, was_open, is_open = self.state, before["status"] == OPEN, after["status"] == OPEN
        write_tasks(self.db, after)
        state.n_open += int(np.count_nonzero(is_open) - np.count_nonzero(was_open))
        state.n_answered += int(np.count_nonzero(after["n_answers"]) - np.count_nonzero(before["n_answers"]))
        if self.allocator:
            state.promised += self.allocator.promised(after) - self.allocator.promised(before)
        if was_open.all() and is_open.all():
            return
        state.drained = state.asking and not state.n_open and not self.n_sampled()
        state.n_reopened += int(np.count_nonzero(is_open & ~was_open & (after["answers_used"] > 0)))
        label = self.judge.labels(after)
        logged = (after["status"] != before["status"]) | (~is_open & (after["verdict"] != before["verdict"]))
        logged |= self.judge.relabelled(before, after, ~is_open & ~logged)
        confidence = np.where(rows.unlabelled(after), -1, self.judge.confidence(after))
        columns = after["task"], after["status"], label, confidence, after["answers_used"]
        events = zip(*(values[logged].tolist() for values in (*columns, before["status"])), strict=True)
        query, now = "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", time.time()
        self.db.executemany(query, ((*event, cause, now) for event in events))

    def n_sampled(self) -> int:
        """The audit's tasks that wait for a verdict."""
        query = f"SELECT count(*) FROM tasks WHERE status = {NEEDS_EXPERT} AND flags & {SAMPLED}"
        return int(self.db.execute(query).fetchone()[0])

    def n_audited(self) -> int:
        """The tasks that the audit has given to the experts, or will."""
        return int(self.db.execute(f"SELECT count(*) FROM tasks WHERE flags & {AUDIT | SAMPLED}").fetchone()[0])

    def last_event(self) -> int:
        return int(self.db.execute("SELECT coalesce(max(id), 0) FROM events").fetchone()[0])

    def retired_after(self, event: int) -> list[str]:
        query = f"SELECT task FROM events WHERE id > ? AND status = {RETIRED} AND former_status != {RETIRED}"
        return [task for (task,) in self.db.execute(query, (event,))]

    def answers(self, tasks: Tasks) -> list[list[Answer]]:
        """Those of each task, in order of arrival."""
        found, names = defaultdict[str, list[Answer]](list), tasks["task"][tasks["n_answers"] > 0].tolist()
        if names:
            query = (
                f"SELECT worker, label, answer_id, arrival, task FROM answers WHERE task {AMONG} ORDER BY task, arrival"
            )
            for answer in self.db.execute(query, (keys(names),)):
                found[answer[-1]].append(answer)
        return [found[name] for name in tasks["task"].tolist()]

    def append(self, answers: list[Row]) -> None:
        """Stores new answers, and ends their leases."""
        insert(self.db, f"INSERT INTO answers ({STORED})", answers)
        counted = (
            "INSERT INTO records VALUES (?, ?) "
            "ON CONFLICT (worker) DO UPDATE SET n_answers = n_answers + excluded.n_answers"
        )
        self.db.executemany(counted, Counter(answer[0] for answer in answers).items())
        if self.any_leases():
            ended = ((answer[-1], answer[0]) for answer in answers)
            self.db.executemany("DELETE FROM leases WHERE task = ? AND worker = ?", ended)
        self.state.n_answers += len(answers)

    def end_expired_leases(self) -> None:
        expired = "FROM leases WHERE expires <= ?"
        self.db.execute(f"UPDATE tasks SET held = 0 WHERE task IN (SELECT task {expired})", (now := time.time(),))
        self.db.execute(f"DELETE {expired}", (now,))

    def any_leases(self) -> bool:
        return self.db.execute("SELECT 1 FROM leases LIMIT 1").fetchone() is not None

    def leased(self, tasks: Tasks) -> Flags:
        names = tasks["task"].tolist()
        query = f"SELECT task FROM leases WHERE task {AMONG} AND +expires > ?"
        held = {task for (task,) in self.db.execute(query, (keys(names), time.time()))}
        return np.array([name in held for name in names], bool) if held else np.zeros(len(names), bool)

    def store_workers(self, workers: pd.DataFrame | None) -> None:
        if workers is not None and not (self.judge.by or self.judge.has_classes):
            raise InputError("this campaign's model was fitted without workers=, so it has no use for their attributes")
        if workers is not None and (by := self.judge.by):
            named = "worker" in getattr(workers, "columns", ())
            ids = encode(workers["worker"] if named else getattr(workers, "index", pd.Index([])))[1]
            values = map(json.dumps, align_attributes(workers, by, ids)[0].to_numpy().tolist())
            self.db.executemany("REPLACE INTO workers VALUES (?, ?)", zip(words(ids), values, strict=True))

    def store_aliases(self, aliases: Mapping[str, str]) -> None:
        """From the ids under which a platform sends workers' answers live, to the names that its exports give them."""
        changes = self.db.total_changes
        self.db.executemany("INSERT OR IGNORE INTO aliases VALUES (?, ?)", aliases.items())
        if self.state.platform and self.db.total_changes > changes:
            for table in ("answers", "shadow"):
                known = f"(SELECT worker FROM aliases WHERE alias = {table}.worker)"
                self.db.execute(f"UPDATE {table} SET worker = {known} WHERE worker IN (SELECT alias FROM aliases)")
            self.db.execute("DELETE FROM records")
            self.db.execute("INSERT INTO records SELECT worker, count(*) FROM answers GROUP BY worker")


def file_of(model: Model) -> bytes:
    archive.dump(file := io.BytesIO(), content_of(model))
    return file.getvalue()


def store_model(store: Store, file: bytes) -> None:
    """A campaign keeps the latest model, and the first, from which every refit starts."""
    generation = store.db.execute("INSERT INTO model (file) VALUES (?)", (file,)).lastrowid
    store.db.execute("DELETE FROM model WHERE generation NOT IN (?, (SELECT min(generation) FROM model))", [generation])
