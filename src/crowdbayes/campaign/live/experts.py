"""Hands the experts their tasks, one at a time, so that no two are given the same one unless that is meant."""

import time
from typing import Any, NamedTuple

from crowdbayes.base.policy import NEEDS_EXPERT
from crowdbayes.base.tasks import AUDIT, DISPUTED, SAMPLED, marked
from crowdbayes.campaign import tables
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.live import views
from crowdbayes.campaign.team import LEAD, Member

LEASE, SKIPPED = 600.0, 12 * 3600.0  # seconds for which a task is held, and for which a skipped one comes last
AHEAD = 50  # tasks, of which others may take some before one is held
_SECOND = """SELECT task FROM verdicts AS first WHERE doubled AND withdrawn ISNULL AND NOT EXISTS (
    SELECT 1 FROM verdicts WHERE task = first.task AND withdrawn ISNULL AND (author != first.author OR author = :name)
)"""
_HELD = "SELECT task FROM desks WHERE NOT skipped AND expires > :now AND holder != :holder"
_JUDGED = "SELECT task FROM verdicts WHERE author = :name AND withdrawn ISNULL"


class Desk(NamedTuple):
    """Where a member works. People who share a token have a seat each."""

    member: Member
    seat: str = ""

    @property
    def values(self) -> dict[str, Any]:
        return {"name": self.member.name, "holder": f"{self.member.name}\n{self.seat}", "now": time.time()}


def held(ledger: Ledger, desk: Desk, skip: str | None) -> dict[str, Any] | None:
    """The task that is held for a desk already, unless it is to be skipped."""
    values = desk.values
    ledger.db.execute("DELETE FROM desks WHERE expires <= :now", values)
    if skip is not None:
        query = "REPLACE INTO desks VALUES (:task, :holder, :now + :long, 1)"
        ledger.db.execute(query, values | {"task": skip, "long": SKIPPED})
    own = _tasks(ledger, "SELECT task FROM desks WHERE holder = :holder AND NOT skipped ORDER BY expires DESC", desk)
    return hold(ledger, desk, own) if own else None


def candidates(ledger: Ledger, desk: Desk) -> list[str]:
    """Disputes come first, for a lead. Then the audit's tasks and the doubtful ones take turns."""
    tasks, lead = tables.waiting(ledger), desk.member.role == LEAD
    disputed, audit = marked(tasks, DISPUTED), marked(tasks, AUDIT | SAMPLED)
    doubtful, sample = (tasks["task"][own & ~disputed].tolist() for own in (~audit, audit))
    sample = sample if lead else _tasks(ledger, _SECOND, desk) + sample
    odd = len(set(_tasks(ledger, _JUDGED, desk))) % 2
    order = tasks["task"][disputed & lead].tolist() + (sample + doubtful if odd else doubtful + sample)
    skipped = _tasks(ledger, "SELECT task FROM desks WHERE holder = :holder AND skipped ORDER BY expires", desk)
    taken, place = set(_tasks(ledger, _HELD, desk)), {task: at for at, task in enumerate(skipped)}
    return sorted((task for task in order if task not in taken), key=lambda task: place.get(task, -1))[:AHEAD]


def hold(ledger: Ledger, desk: Desk, names: list[str]) -> dict[str, Any] | None:
    """Leases the first of these tasks that is free, and still wants a verdict from this member."""
    tasks, lead = ledger.named(names), desk.member.role == LEAD
    wanted = set(tasks["task"][(tasks["status"] == NEEDS_EXPERT) & (lead | ~marked(tasks, DISPUTED))])
    wanted = (wanted if lead else wanted.union(_tasks(ledger, _SECOND, desk))).difference(_tasks(ledger, _HELD, desk))
    ledger.db.execute("DELETE FROM desks WHERE holder = :holder AND NOT skipped", desk.values)
    if (name := next((name for name in names if name in wanted), None)) is None:
        return None
    query = "REPLACE INTO desks VALUES (:task, :holder, :now + :long, 0)"
    ledger.db.execute(query, desk.values | {"task": name, "long": LEASE})
    return views.case(ledger, name, desk.member) | {"task": tables.ids(ledger, [name]).tolist()[0], "lease": LEASE}


def n_waiting(ledger: Ledger, member: Member) -> int:
    """For this member."""
    query = f"SELECT count(*) FROM tasks WHERE status = {NEEDS_EXPERT} AND NOT flags & ?"
    [(n,)] = ledger.db.execute(query, (DISPUTED * (member.role != LEAD),))
    return int(n) + (0 if member.role == LEAD else len(_tasks(ledger, _SECOND, Desk(member))))


def _tasks(ledger: Ledger, query: str, desk: Desk) -> list[str]:
    return [task for (task,) in ledger.db.execute(query, desk.values)]
