"""What takes something back: answers that a platform has changed or deleted, and its deleted tasks."""

from collections.abc import Callable, Mapping, Sequence

from crowdbayes.base.policy import OPEN
from crowdbayes.base.tasks import filled, informed
from crowdbayes.campaign.decisions import decide, end_tasks, keep_to_budget
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.live.deliveries import Entry, set_aside
from crowdbayes.campaign.store import AMONG, keys

CHANGED, DELETED = "changed on the platform", "deleted on the platform"


def withdraw(ledger: Ledger, current: Mapping[str, Sequence[Entry]], is_its: Callable[[str], bool]) -> None:
    """Sets aside the answers that differ from all that a platform now has for these tasks, which are judged afresh.

    is_its tells the platform's ids from those of answers that came some other way.
    """
    labels = {(entry.task, entry.answer_id): entry.label for own in current.values() for entry in own}

    def take_out(table: str) -> list[tuple[str, ...]]:
        query = f"SELECT task, answer_id, worker, label FROM {table} WHERE task {AMONG} AND answer_id NOTNULL"
        found = ledger.db.execute(query, (keys(list(current)),))
        stale = [row for row in found if labels.get(row[:2]) != row[3] and is_its(row[1])]
        set_aside(ledger, [(*row[:2], CHANGED if row[:2] in labels else DELETED, keys(row[2:])) for row in stale])
        ledger.db.executemany(f"DELETE FROM {table} WHERE task = ? AND answer_id = ?", [row[:2] for row in stale])
        return stale

    take_out("shadow")  # no total counts these yet
    if not (gone := take_out("answers")):
        return
    ledger.db.executemany("UPDATE records SET n_answers = n_answers - 1 WHERE worker = ?", [row[2:3] for row in gone])
    ledger.state.n_answers -= len(gone)
    ledger.state.n_withdrawn += len(gone)
    before = ledger.named(list({row[0] for row in gone}))
    after, answers = before.copy(), ledger.answers(before)
    after["n_answers"] = [len(own) for own in answers]
    after["status"][~filled(after["verdict"])], after["stopped"] = OPEN, 0
    decide(ledger, after, answers)
    ledger.save(before, after, "correction")


def remove_tasks(ledger: Ledger, names: Sequence[str]) -> None:
    """For tasks that a platform no longer has. One with answers is decided on those, and the others are forgotten."""
    tasks = ledger.named(names)
    kept = (tasks["n_answers"] > 0) | filled(tasks["verdict"]) | informed(tasks)
    end_tasks(ledger, tasks[kept])
    empty = tasks[~kept]
    for table in ("tasks", "media", "leases"):
        ledger.db.execute(f"DELETE FROM {table} WHERE task {AMONG}", (keys(empty["task"].tolist()),))
    ledger.state.n_tasks -= len(empty)
    ledger.state.n_open -= int((empty["status"] == OPEN).sum())
    if ledger.allocator:
        ledger.state.promised -= ledger.allocator.promised(empty)
    keep_to_budget(ledger)
