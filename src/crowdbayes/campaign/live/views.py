"""Single tasks as plain values: those on offer, the doubtful ones, their events, and one's whole story."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes.base.policy import NEEDS_EXPERT, OPEN, STATUSES
from crowdbayes.base.tasks import AUDIT, CONTROL, DISPUTED, SAMPLED, Tasks, filled, marked, unlabelled
from crowdbayes.campaign import routing, tables, verdicts
from crowdbayes.campaign.decisions import existing
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.live.reasons import reasons
from crowdbayes.campaign.media import Item, media_of
from crowdbayes.campaign.team import LEAD, OWNER, Member
from crowdbayes.campaign.verdicts import labels_of
from crowdbayes.kernels.arrays import Flags

LATEST, TOLD = 12, 200  # decisions on the dashboard, and answers in a story


def standing(ledger: Ledger) -> dict[str, Any]:
    """What is quick to count. The tasks that were decided last are shown as they are now."""
    state, connection = ledger.state, ledger.store.setting("connection")
    last = ledger.db.execute(f"SELECT task FROM events ORDER BY id DESC LIMIT {4 * LATEST}")
    names = list(dict.fromkeys(task for (task,) in last))[:LATEST]
    latest = {own["task"]: own for own in _briefly(ledger, ledger.named(names), OWNER)}
    waiting = f"SELECT count(*), total(flags & {DISPUTED} > 0) FROM tasks WHERE status = {NEEDS_EXPERT}"
    return {
        **{name: getattr(state, name) for name in ("n_tasks", "n_open", "n_answers")},
        **dict(zip(("n_waiting", "n_disputed"), map(int, ledger.db.execute(waiting).fetchone()), strict=True)),
        "platform": connection and connection.get("name"),
        "in_shadow": state.shadow,
        "latest": [latest[name] for name in names if name in latest],
    }


def events(ledger: Ledger, after: int, limit: int) -> list[dict[str, Any]]:
    return _records(tables.events(ledger, after, limit))


def offer(ledger: Ledger, worker: str, n: int, lease: float | None) -> list[dict[str, Any]]:
    offers = routing.hand_out(ledger, worker, n, None, lease)
    names = [one.task for one in offers]
    media, ids = media_of(ledger, names), tables.ids(ledger, names).tolist()
    return [
        one._asdict() | {"task": task, "media": _items(media.get(one.task, []))}
        for one, task in zip(offers, ids, strict=True)
    ]


def doubtful(ledger: Ledger, n: int) -> dict[str, Any]:
    """Of the tasks that get no more answers and have no verdict: the disputed ones, and then the least sure."""
    tasks = ledger.select(f"WHERE status != {OPEN} AND verdict ISNULL")
    tasks = tasks[~hidden(ledger, tasks, OWNER) | marked(tasks, DISPUTED)]
    confidence = np.where(marked(tasks, DISPUTED), -1, ledger.judge.confidence(tasks))
    order = np.argsort(confidence, kind="stable")
    order = order[((confidence < ledger.judge.usual_threshold) | (tasks["status"] == NEEDS_EXPERT))[order]]
    shown = tasks[order[:n]]
    found = zip(_briefly(ledger, shown, OWNER), reasons(ledger, shown), strict=True)
    return {"n": len(order), "tasks": [own | {"why": why} for own, why in found]}


def case(ledger: Ledger, name: str, member: Member) -> dict[str, Any]:
    """All that is needed to judge a task. stored is its label in full, as a verdict would give it."""
    task, judge = existing(ledger, [name]), ledger.judge
    [about], answers = _briefly(ledger, task, member), [own[1] for own in ledger.answers(task)[0]]
    about |= {"media": _items(media_of(ledger, [name]).get(name, [])), "questions": judge.ballot(answers)}
    if about["audit"]:
        return about | {"why": None, "stored": None}
    return about | {"why": reasons(ledger, task)[0], "stored": task["label"][0]}


def story(ledger: Ledger, name: str, member: Member = OWNER) -> dict[str, Any]:
    """After each answer, the label and the confidence that the latest model gives to all up to it."""
    about, task, judge = case(ledger, name, member), existing(ledger, [name]), ledger.judge
    if about["audit"]:
        return about
    answers = ledger.answers(task)[0][:TOLD]
    steps = (
        judge.judged(np.repeat(task, len(answers)), [answers[: n + 1] for n in range(len(answers))])
        if answers
        else task[:0]
    )
    times = ledger.db.execute("SELECT time FROM answers WHERE task = ? ORDER BY arrival", (name,))
    after = zip(answers, times, judge.worded(judge.labels(steps)), judge.confidence(steps).tolist(), strict=False)
    aside = ledger.db.execute("SELECT answer_id, reason FROM aside WHERE task = ?", (name,))
    query = "SELECT status, label, confidence, answers_used, cause, time FROM events WHERE task = ? ORDER BY id"
    events = _worded(ledger, query, name, lambda labels: labels)
    query = "SELECT author, label, time, withdrawn FROM verdicts WHERE task = ? ORDER BY id"
    return about | {
        "control": bool(marked(task, CONTROL)[0]),
        "answers": [
            {"worker": one[0], "said": judge.said(one[1]), "label": label, "confidence": confidence}
            | {"time": when if ledger.state.dated else None}
            for one, (when,), label, confidence in after
        ],
        "events": [
            own | {"status": STATUSES[own["status"]], "label": None if own["confidence"] < 0 else own["label"]}
            for own in events
        ],
        "verdicts": _worded(ledger, query, name, lambda labels: labels_of(ledger, labels)),
        "aside": [{"answer_id": number, "reason": reason} for number, reason in aside],
    }


def item(ledger: Ledger, task: str, place: int) -> Item | None:
    items = media_of(ledger, [task]).get(task, [])
    return items[place] if place < len(items) else None


def hidden(ledger: Ledger, tasks: Tasks, member: Member) -> Flags:
    """Whoever has seen the crowd's label, or another expert's, is no check on it. A lead sees a dispute."""
    audit = marked(tasks, AUDIT | SAMPLED)
    if member.role == LEAD:
        return np.asarray(
            audit & ~filled(tasks["verdict"]) & ~marked(tasks, DISPUTED) & (tasks["status"] == NEEDS_EXPERT)
        )
    given = verdicts.standing(ledger, tasks["task"].tolist())
    judged = [any(own.author == member.name for own in given.get(task, ())) for task in tasks["task"]]
    return np.asarray(audit & ~np.array(judged, bool))


def _briefly(ledger: Ledger, tasks: Tasks, member: Member) -> list[dict[str, Any]]:
    judge, blind = ledger.judge, hidden(ledger, tasks, member)
    blank, labels = blind | unlabelled(tasks), np.array(judge.worded(judge.labels(tasks)), object)
    columns = {
        "task": tasks["task"],
        "status": STATUSES.to_numpy(object)[tasks["status"]],
        "label": np.where(blank, np.array(None), labels),
        "confidence": np.where(blank, np.array(None), judge.confidence(tasks)),
        "answers_used": np.where(blind, np.array(None), tasks["answers_used"]),
        "n_answers": tasks["n_answers"],
        "audit": blind,
        "by_expert": filled(tasks["verdict"]) & ~blind,
        "disputed": marked(tasks, DISPUTED),
    }
    return [
        dict(zip(columns, own, strict=True)) for own in zip(*(own.tolist() for own in columns.values()), strict=True)
    ]


def _worded(ledger: Ledger, query: str, task: str, read: Callable[[list[Any]], Any]) -> list[dict[str, Any]]:
    """The rows of a query, with their label in words."""
    cursor = ledger.db.execute(query, (task,))
    rows = [dict(zip((own[0] for own in cursor.description), row, strict=True)) for row in cursor]
    labels = ledger.judge.worded(read([row["label"] for row in rows])) if rows else []
    return [row | {"label": label} for row, label in zip(rows, labels, strict=True)]


def _items(items: list[Item]) -> list[dict[str, str]]:
    return [{"kind": kind, "value": value} for kind, value in items]


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return list(json.loads(table.reset_index().to_json(orient="records", date_format="iso", double_precision=15)))
