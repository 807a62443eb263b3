"""What a platform has yet to hear, read from the event log. The mark moves only after it has, so nothing is lost."""

from collections.abc import Sequence

from crowdbayes.base.policy import OPEN
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.live.deliveries import set_aside
from crowdbayes.campaign.store import AMONG, keys

REFUSED = "a decision that the platform refused"
EVENTS = 500  # at a time


def untold(ledger: Ledger, after: int | None = None) -> tuple[int | None, dict[str, bool]]:
    """The last of some further events, or None; and for each task that they close or reopen, whether it is closed."""
    query = f"SELECT id, task, (status = {OPEN}) != (former_status = {OPEN}) FROM events WHERE id > ? ORDER BY id"
    rows = ledger.db.execute(f"{query} LIMIT {EVENTS}", [ledger.store.setting("told") if after is None else after])
    events = rows.fetchall()
    return events[-1][0] if events else None, closed(ledger, [task for _, task, turns in events if turns])


def closed(ledger: Ledger, tasks: Sequence[str]) -> dict[str, bool]:
    """As they are now, so that an event which is out of date does no harm. A training task never is."""
    query = f"SELECT task, status != {OPEN} AND task NOT IN (SELECT task FROM training) FROM tasks WHERE task {AMONG}"
    return {task: bool(is_closed) for task, is_closed in ledger.db.execute(query, (keys(tasks),))}


def refused(ledger: Ledger) -> list[str]:
    return [task for (task,) in ledger.db.execute("SELECT task FROM aside WHERE reason = ?", [REFUSED])]


def told(ledger: Ledger, event: int | None, taken: Sequence[str], refusals: dict[str, str]) -> None:
    ledger.db.execute(f"DELETE FROM aside WHERE task {AMONG} AND reason = ?", (keys([*taken, *refusals]), REFUSED))
    set_aside(ledger, [(task, "", REFUSED, why) for task, why in refusals.items()])
    if event is not None:
        ledger.store.set(told=event)
