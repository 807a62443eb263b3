"""Refits a campaign's model, and judges its tasks again."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError
from crowdbayes.base import tasks as rows
from crowdbayes.base.model import Model
from crowdbayes.base.policy import OPEN
from crowdbayes.base.tasks import AUDIT, CONFIRMED, CONTROL, GOLD, GUIDED, SAMPLED, Tasks, filled
from crowdbayes.campaign import promise
from crowdbayes.campaign.allocator import Allocator
from crowdbayes.campaign.audit import Audit
from crowdbayes.campaign.decisions import keep_to_budget, score, walk, with_answers
from crowdbayes.campaign.ledger import Ledger, file_of, store_model
from crowdbayes.campaign.state import State
from crowdbayes.campaign.steering import error_ratio, steer
from crowdbayes.campaign.tasks import ROWS
from crowdbayes.data.answers import Coded, coded
from crowdbayes.kernels.arrays import Reals

# It takes stock when the answers, the tasks or the verdicts have grown by a factor, so all refits together cost a fixed
# multiple of the last. The smaller factor serves when the open tasks or a part of the spare budget have run out.
GROWTH, LITTLE, SPENT = 1.2, 1.03, 0.7
FEWEST, FEWEST_VERDICTS = 30, 10
SAMPLE = 20_000  # tasks are enough for a forecast


def due(allocator: Allocator, state: State) -> bool:
    def grown(now: int, then: int, factor: float, fewest: int) -> bool:
        return now >= max(then * factor, then + fewest)

    planned = allocator.goal.budget is not None or allocator.goal.error is not None
    ending = not state.n_open or (allocator.goal.budget and allocator.spare(state) < SPENT * state.reviewed_spare)
    return bool(
        state.drained
        or grown(state.n_answers, state.reviewed_answers, GROWTH, FEWEST)
        or (ending and grown(state.n_answers, state.reviewed_answers, LITTLE, FEWEST // 3))
        or grown(state.corrections, state.reviewed_verdicts, GROWTH, FEWEST_VERDICTS)
        or (state.n_answers >= FEWEST and grown(state.n_guides, state.reviewed_guides, GROWTH, FEWEST))
        or (planned and grown(state.n_tasks, state.reviewed_tasks, GROWTH, FEWEST))
    )


def claim(allocator: Allocator, state: State) -> int:
    """Notes that stock is being taken, so that no other writer does. Returns how many more tasks to expect."""
    coming = state.n_tasks - state.reviewed_tasks if state.n_answers else 0
    state.reviewed_answers, state.reviewed_tasks = state.n_answers, state.n_tasks
    state.reviewed_verdicts, state.reviewed_spare = state.corrections, allocator.spare(state)
    state.reviewed_guides, state.drained = state.n_guides, False
    return coming


class Learned(NamedTuple):
    file: bytes  # of a model
    seen: int  # as State.changes


def fit(ledger: Ledger) -> Learned | None:
    """A model of all that the campaign holds, if there is anything to learn. Others may write while it is fitted."""
    with ledger.transaction():
        seen = ledger.state.changes
        if ledger.allocator and (not ledger.state.n_answers or seen == ledger.state.fitted):
            return None
        first, latest = ledger.first, ledger.judge
        # The audit's verdicts measure the model, so it must not learn from them.
        query = f"SELECT task, verdict FROM tasks WHERE verdict IS NOT NULL AND NOT flags & {AUDIT | SAMPLED}"
        gold = pd.Series(dict(ledger.db.execute(query)), dtype=object)
        query = f"SELECT task FROM tasks WHERE flags & {CONFIRMED}"
        gold.attrs["confirmed"] = [task for (task,) in ledger.db.execute(query)]
        lesson = ledger.guides.lesson(ledger.store, _answers(ledger, first.model.repeats), gold)
    model = first.learned(lesson, latest)
    return None if model is None else Learned(file_of(model), seen)


def adopt(ledger: Ledger, learned: Learned | None, model: Model | None = None) -> None:
    """Makes it the campaign's model, unless another writer has meanwhile learned from more.

    model is its file, if that has been read already.
    """
    if learned and learned.seen >= ledger.state.fitted:
        store_model(ledger.store, learned.file)
        ledger.store.set(certificate=None)
        ledger.state.fitted = learned.seen
        ledger.load(model)


def rejudge(ledger: Ledger, reopen: bool) -> tuple[Tasks, Tasks]:
    """For a campaign with a fixed policy. Returns the tasks on which the model differs, before and after."""
    before = ledger.select("WHERE verdict IS NULL")
    after = before.copy()
    for part, answers in with_answers(ledger, after):
        walk(ledger, part, answers)
    differs = _differs(ledger, before, after)
    changed = (before["status"] == OPEN) | (differs & reopen)
    ledger.save(before[changed], after[changed], "refit")
    return before[differs], after[differs]


def review(ledger: Ledger, allocator: Allocator, coming: int) -> tuple[Tasks, Tasks]:
    """For a campaign that runs itself: labels every task by the model in hand, sets the price, and decides again.

    Returns the tasks whose decision changes, as they were and are.
    """
    before, after = reviewed(ledger, allocator, coming)
    ledger.save(before, after, "refit")
    keep_to_budget(ledger)
    ledger.state.reviewed_spare = allocator.spare(ledger.state)
    differs = _differs(ledger, before, after)
    return before[differs], after[differs]


def reviewed(ledger: Ledger, allocator: Allocator, coming: int) -> tuple[Tasks, Tasks]:
    """The started tasks before and after a review. It sets the state's price and rule, and writes nothing."""
    state, before = ledger.state, started(ledger, allocator)
    after = before.copy()
    for part, answers in with_answers(ledger, after):
        score(ledger, part, answers)
    target, is_open, flags = allocator.goal.error, before["status"] == OPEN, after["flags"].copy()
    ratio = 1.0 if target is None else error_ratio(ledger, allocator, Audit.of(ledger, after[~is_open]))
    aim = None if target is None else promise.AIM * target / ratio
    state.price = allocator.price(*sample(ledger, allocator, after, coming), state, coming, aim)
    allocator.decide(after, state, leased := ledger.leased(after))
    short = allocator.promised(after) - allocator.promised(before) - allocator.spare(state)
    allocator.give_up(after, state, leased, short)
    if target is not None:
        closed, after["status"], after["flags"] = after["status"] != OPEN, before["status"], flags
        unstarted = [draw for (draw,) in ledger.db.execute(f"SELECT draw FROM tasks WHERE NOT {is_started(allocator)}")]
        steer(ledger, allocator, after[closed], np.r_[after["draw"][~closed], unstarted], target, ratio)
        allocator.conclude(after, closed, state)
    return before, after


def started(ledger: Ledger, allocator: Allocator) -> Tasks:
    return ledger.select(f"WHERE {is_started(allocator)}")


def is_started(allocator: Allocator) -> str:
    """In SQL: all tasks but those that wait for a first answer and are sure to get it, which may be most."""
    return f"(n_answers > 0 OR status != {OPEN} OR flags & {CONTROL | GOLD | GUIDED})" if allocator.goal.least else "1"


def sample(ledger: Ledger, allocator: Allocator, tasks: Tasks, coming: int = 0) -> tuple[Tasks, Reals]:
    """Some of the started tasks and stand-ins for the rest, with the number of tasks that each represents."""
    some, fresh = tasks[:: 1 + len(tasks) // SAMPLE], rows.blank([""] * 33, ledger.judge.prior)
    control = coming * allocator.goal.shares(ledger.state.n_tasks)[0]
    fresh["draw"], fresh["flags"][-1] = np.linspace(0, 1 / rows.LOTS, 33, endpoint=False), CONTROL
    waiting = ledger.state.n_tasks - len(tasks) + coming - control
    counts = np.r_[np.full(len(some), len(tasks) / max(len(some), 1)), np.full(32, waiting / 32), control]
    return rows.joined([some, fresh], ledger.n_sides), counts


def _differs(ledger: Ledger, before: Tasks, after: Tasks) -> Any:
    decided = ((before["status"] != OPEN) | (after["status"] != OPEN)) & ~filled(before["verdict"])
    return decided & ((before["status"] != after["status"]) | ledger.judge.relabelled(before, after, decided))


def _answers(ledger: Ledger, repeats: str) -> Coded:
    """Reads every answer, a part at a time, into integer codes."""
    n, books = ledger.state.n_answers, [dict[str, int]() for _ in range(3)]
    codes, arrival, start = np.empty((3, n), np.int32), np.empty(n, np.int64), 0
    cursor = ledger.db.execute("SELECT task, worker, label, arrival FROM answers ORDER BY task, arrival")
    while part := cursor.fetchmany(ROWS):
        span = slice(start, start := start + len(part))
        *columns, arrival[span] = zip(*part, strict=True)
        for book, own, values in zip(books, codes, columns, strict=True):
            own[span] = [book.setdefault(value, len(book)) for value in values]
    if start != n:
        raise InputError(f"{ledger.store.path} has lost {n - start:,} answers; restore it from a copy")
    names = zip(("task", "worker", "label"), codes, books, strict=True)
    frame = {name: pd.Categorical.from_codes(own, pd.Index(list(book))) for name, own, book in names}
    # Where tasks stop early, later answers go to harder ones, which would look like workers losing their skill.
    times = {} if ledger.allocator else {"time": arrival}
    del arrival, books
    answers = coded(pd.DataFrame(frame | times, copy=False), repeats)
    plain = {name: pd.Index(getattr(answers, name).tolist(), name=name[:-1]) for name in ("tasks", "workers", "labels")}
    return replace(answers, **plain)
