"""A refit in three steps, none of which keeps the writer for long.

Another process fits and takes stock, without writing. The writer adopts the result, and then judges the tasks again, a
few at a time. If that is cut short, the campaign is still due to take stock.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crowdbayes.base.model import Model
from crowdbayes.base.policy import OPEN
from crowdbayes.campaign import learner
from crowdbayes.campaign.decisions import keep_to_budget, score, walk
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.state import State

SCANNED, JUDGED = 1000, 60  # tasks to a step


class Lesson(NamedTuple):
    learned: learner.Learned | None
    model: Model | None  # read from its file, which takes too long for the writer
    state: State  # with the new price, and the totals at which stock was taken
    reopened: frozenset[str]  # the decided tasks that most deserve it


def study(ledger: Ledger) -> Lesson:
    learned = learner.fit(ledger)
    model = ledger.model_in(learned.file) if learned else None
    with ledger.transaction():
        if not ledger.allocator:
            return Lesson(learned, model, ledger.state, frozenset())
        if model is not None:
            ledger.use(model)
        before, after = learner.reviewed(ledger, ledger.allocator, learner.claim(ledger.allocator, ledger.state))
        reopened = before["task"][(before["status"] != OPEN) & (after["status"] == OPEN)]
        return Lesson(learned, model, ledger.state, frozenset(reopened))


def adopt(ledger: Ledger, lesson: Lesson) -> None:
    learner.adopt(ledger, lesson.learned, lesson.model)
    state = ledger.state
    for name in ("price", "doubt", "depth", "depth_tasks", "forgiven", "asking"):
        setattr(state, name, getattr(lesson.state, name))
    state.reviewed_answers = 0


def rejudge(ledger: Ledger, lesson: Lesson, after: str) -> str | None:
    """Judges the next few tasks in order of id. Returns the last, or None when all are done."""
    state, allocator = ledger.state, ledger.allocator
    query = f"SELECT max(task) FROM (SELECT task FROM tasks WHERE task > ? ORDER BY task LIMIT {SCANNED})"
    [(last,)] = ledger.db.execute(query, (after,))
    if last is None:
        _finish(ledger, lesson.state)
        return None
    wanted = learner.is_started(allocator) if allocator else f"+status = {OPEN}"
    before = ledger.select(f"WHERE task > ? AND task <= ? AND {wanted} ORDER BY task LIMIT {JUDGED}", after, last)
    if not len(before):
        return str(last)
    tasks = before.copy()
    (score if allocator else walk)(ledger, tasks, ledger.answers(before))
    if allocator:
        chosen = np.array([name in lesson.reopened for name in tasks["task"].tolist()])
        for some, rules in ((chosen, state), (~chosen, replace(state, one_way=True))):
            if len(part := tasks[some]):
                allocator.decide(part, rules, ledger.leased(part))
                tasks[some] = part
    ledger.save(before, tasks, "refit")
    return str(last if len(before) < JUDGED else before["task"][-1])


def _finish(ledger: Ledger, then: State) -> None:
    if allocator := ledger.allocator:
        keep_to_budget(ledger)
        state = ledger.state
        state.reviewed_answers, state.reviewed_tasks = then.reviewed_answers, then.reviewed_tasks
        state.reviewed_guides = then.reviewed_guides
        state.drained &= state.changes > then.changes
        state.reviewed_verdicts, state.reviewed_spare = then.reviewed_verdicts, allocator.spare(state)
