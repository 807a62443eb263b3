"""Answers from several senders, taken in one transaction and without the cost of a frame."""

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from crowdbayes.base.judge import Judge, Rows
from crowdbayes.campaign.arrival import take_rows
from crowdbayes.campaign.decisions import keep_to_budget, keep_to_question
from crowdbayes.campaign.intake import Row
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.data.books import text


class Entry(NamedTuple):
    """An answer as it will be stored."""

    task: str
    worker: str
    label: str
    answer_id: str | None = None
    time: float | None = None
    price: float | None = None


class Receipt(NamedTuple):
    added: int
    known: int
    retired: list[Any]  # by these answers
    dropped: int  # as a worker's second


def deliver(ledger: Ledger, deliveries: Sequence[Rows]) -> list[Receipt]:
    ledger.state.integer_ids &= all(isinstance(row["task"], int) for rows in deliveries for row in rows)
    named = dict.fromkeys(row.get("question") for rows in deliveries for row in rows)
    keep_to_question(ledger, [own for name in named for own in ledger.judge.questions({"question": name})])
    return take(ledger, [entries(ledger.judge, rows) for rows in deliveries])


def take(ledger: Ledger, deliveries: Sequence[Sequence[Entry]]) -> list[Receipt]:
    state, now, mark, parts = ledger.state, time.time(), ledger.last_event(), list[dict[str, list[Row]]]()
    arrival = state.arrivals
    for delivery in deliveries:
        parts.append(part := dict[str, list[Row]]())
        for task, worker, label, answer_id, when, price in delivery:
            part.setdefault(task, []).append((worker, label, answer_id, arrival, when or now, price, task))
            arrival += 1
    taken = take_rows(ledger, parts, 0)
    receipts = [
        Receipt(len(own.rows) - own.second, len(given) - len(own.rows), [], own.second)
        for own, given in zip(taken, deliveries, strict=True)
    ]
    if any(own.rows for own in taken):
        state.arrivals = arrival
        keep_to_budget(ledger)
        senders = {row[-1]: receipt for own, receipt in zip(taken, receipts, strict=True) for row in own.rows}
        for task in ledger.retired_after(mark):  # a budget may retire one that nobody has just answered
            (senders.get(task) or next(iter(senders.values()))).retired.append(int(task) if state.integer_ids else task)
    return receipts


def entries(judge: Judge, rows: Rows) -> list[Entry]:
    """In order of time, if all have one. The rows of one classification of a whole subject become one entry."""
    if not rows:
        return []
    if len(rows) > 1 and all(row.get("time") is not None for row in rows):
        rows = sorted(rows, key=lambda row: row["time"])
    rows, labels = judge.delivered(rows)
    return [
        Entry(text(row["task"]), text(row["worker"]), label, _id(row), row.get("time"), row.get("price"))
        for row, label in zip(rows, labels, strict=True)
    ]


def set_aside(ledger: Ledger, rows: Iterable[tuple[str, ...]]) -> None:
    """Keeps what does not count. Each row is a task, an answer's id, the reason and the content."""
    ledger.db.executemany("INSERT OR IGNORE INTO aside VALUES (?, ?, ?, ?)", rows)


def _id(row: Mapping[str, Any]) -> str | None:
    return None if (name := row.get("answer_id")) is None else text(name)
