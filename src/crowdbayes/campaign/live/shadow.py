"""A shadow run: the platform goes on as before, and the campaign sees only the answers that it would have asked for.

The platform's answers wait in the table shadow, and are let in by turns. One whose task is decided when its turn comes
is spared. If that task reopens, it waits again.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from crowdbayes.base.policy import OPEN, RETIRED
from crowdbayes.campaign.decisions import take_tasks, with_answers
from crowdbayes.campaign.intake import PART
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.live.deliveries import Entry, take
from crowdbayes.campaign.store import AMONG, keys

FIELDS = "task, worker, label, answer_id, time"
STEP, FEWEST, MOST = 0.05, 10, 500  # a turn lets in this share of the answers so far, so that learning keeps pace


def hold(ledger: Ledger, entries: Sequence[Entry]) -> None:
    take_tasks(ledger, list(dict.fromkeys(entry.task for entry in entries)), {})
    new = "NOT EXISTS (SELECT 1 FROM answers WHERE task = ? AND answer_id = ?)"
    query = f"INSERT OR IGNORE INTO shadow ({FIELDS}) SELECT ?, ?, ?, ?, ? WHERE {new}"
    ledger.db.executemany(query, [(*entry[:5], entry.task, entry.answer_id) for entry in entries])


def turn(ledger: Ledger, event: int) -> tuple[bool, int]:
    """Returns whether any answer was waiting, and the event up to which reopenings have been dealt with."""
    db, last, size = ledger.db, ledger.last_event(), int(np.clip(STEP * ledger.state.n_answers, FEWEST, MOST))
    reopened = f"SELECT task FROM events JOIN tasks USING (task, status) WHERE id > ? AND +status = {OPEN}"
    db.execute(f"UPDATE shadow SET spared = 0 WHERE task IN ({reopened})", (event,))
    status = "(SELECT status FROM tasks WHERE tasks.task = shadow.task)"
    query = f"SELECT id, {status}, {FIELDS} FROM shadow WHERE NOT spared ORDER BY time, id LIMIT ?"
    rows, wanted = db.execute(query, (size,)).fetchall(), dict[str, Any]()
    for row in rows:
        if row[1] == OPEN:
            wanted.setdefault(row[2], row)  # the next may turn out not to be needed
    db.executemany("UPDATE shadow SET spared = 1 WHERE id = ?", [row[:1] for row in rows if row[1] != OPEN])
    db.executemany("DELETE FROM shadow WHERE id = ?", [row[:1] for row in wanted.values()])
    take(ledger, [[Entry(*row[2:]) for row in wanted.values()]])
    return bool(rows), last


def end(ledger: Ledger) -> None:
    """Lets in all that was held back, since it has been paid for."""
    while rows := ledger.db.execute(f"SELECT id, {FIELDS} FROM shadow ORDER BY id LIMIT {PART}").fetchall():
        take(ledger, [[Entry(*row[1:]) for row in rows]])
        ledger.db.execute("DELETE FROM shadow WHERE id <= ?", rows[-1][:1])


def findings(ledger: Ledger) -> dict[str, int]:
    """How many answers were used and spared, and how many retired labels the spared ones would change."""
    [(waiting, spared)] = ledger.db.execute("SELECT total(NOT spared), total(spared) FROM shadow")
    tasks = ledger.select(f"WHERE status = {RETIRED} AND verdict ISNULL AND task IN (SELECT task FROM shadow)")
    changed = 0
    for part, answers in with_answers(ledger, tasks):
        names, more = part["task"].tolist(), defaultdict[str, list[Any]](list)
        query = f"SELECT worker, label, task FROM shadow WHERE task {AMONG} ORDER BY time, id"
        for answer in ledger.db.execute(query, (keys(names),)):
            more[answer[-1]].append(answer)
        whole = ledger.judge.judged(part, [own + more[name] for name, own in zip(names, answers, strict=True)])
        changed += int(ledger.judge.relabelled(part, whole, np.ones(len(part), bool)).sum())
    counts = {"used": ledger.state.n_answers, "spared": int(spared), "waiting": int(waiting)}
    return counts | {"compared": len(tasks), "changed": changed}
