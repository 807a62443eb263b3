"""Single tasks as plain values: those on offer, those for the experts, their events, and one's whole story."""

import json
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes.base.policy import NEEDS_EXPERT, STATUSES
from crowdbayes.base.tasks import AUDIT, CONTROL, SAMPLED, filled, marked, unlabelled
from crowdbayes.campaign import routing, tables
from crowdbayes.campaign.decisions import existing
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.media import Item, media_of
from crowdbayes.data.books import text

LATEST, TOLD = 12, 200  # decisions on the dashboard, and answers in a story


def standing(ledger: Ledger) -> dict[str, Any]:
    """What is quick to count."""
    state, connection = ledger.state, ledger.store.setting("connection")
    latest = events(ledger, max(ledger.last_event() - LATEST, 0), LATEST)[::-1]
    hidden = _hidden(ledger, [text(event["task"]) for event in latest])
    return {
        **{name: getattr(state, name) for name in ("n_tasks", "n_open", "n_answers")},
        "n_waiting": ledger.db.execute(f"SELECT count(*) FROM tasks WHERE status = {NEEDS_EXPERT}").fetchone()[0],
        "platform": connection and connection.get("name"),
        "in_shadow": state.shadow,
        "latest": [one | {"label": None, "confidence": None} if text(one["task"]) in hidden else one for one in latest],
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


def queue(ledger: Ledger, n: int) -> dict[str, Any]:
    """The first tasks for the experts, and the questions to put to them. An audit's task has no label."""
    tasks = _records(tables.expert_queue(ledger, n))
    media = media_of(ledger, [text(task["task"]) for task in tasks])
    shown = [
        {name: None if task["audit"] else task[name] for name in ("label", "confidence", "answers_used")}
        | {"task": task["task"], "audit": task["audit"], "media": _items(media.get(text(task["task"]), []))}
        for task in tasks
    ]
    return {"tasks": shown, "questions": ledger.judge.ballot()}


def story(ledger: Ledger, name: str) -> dict[str, Any]:
    """After each answer, the label and the confidence that the latest model gives to all up to it."""
    task, judge = existing(ledger, [name]), ledger.judge
    about = {"task": name, "status": STATUSES[task["status"][0]], "n_answers": int(task["n_answers"][0])}
    about["media"] = _items(media_of(ledger, [name]).get(name, []))
    if _hidden(ledger, [name]):
        return about | {"audit": True}
    answers = ledger.answers(task)[0][:TOLD]
    steps = (
        judge.judged(np.repeat(task, len(answers)), [answers[: n + 1] for n in range(len(answers))])
        if answers
        else task[:0]
    )
    times = ledger.db.execute("SELECT time FROM answers WHERE task = ? ORDER BY arrival", (name,))
    after = zip(answers, times, judge.worded(judge.labels(steps)), judge.confidence(steps).tolist(), strict=False)
    aside = ledger.db.execute("SELECT answer_id, reason FROM aside WHERE task = ?", (name,))
    return about | {
        "audit": False,
        "label": None if unlabelled(task)[0] else judge.worded(judge.labels(task))[0],
        "confidence": None if unlabelled(task)[0] else float(judge.confidence(task)[0]),
        "by_expert": bool(task["verdict"][0]),
        "control": bool(marked(task, CONTROL)[0]),
        "answers": [
            {"worker": one[0], "said": judge.said(one[1]), "label": label, "confidence": confidence}
            | {"time": when if ledger.state.dated else None}
            for one, (when,), label, confidence in after
        ],
        "events": _records(tables.events(ledger, 0, None, name)),
        "aside": [{"answer_id": number, "reason": reason} for number, reason in aside],
    }


def item(ledger: Ledger, task: str, place: int) -> Item | None:
    items = media_of(ledger, [task]).get(task, [])
    return items[place] if place < len(items) else None


def _hidden(ledger: Ledger, names: list[str]) -> set[str]:
    """An expert who has seen the crowd's label is no check on it."""
    tasks = ledger.named(names)
    return set(
        tasks["task"][marked(tasks, AUDIT | SAMPLED) & ~filled(tasks["verdict"]) & (tasks["status"] == NEEDS_EXPERT)]
    )


def _items(items: list[Item]) -> list[dict[str, str]]:
    return [{"kind": kind, "value": value} for kind, value in items]


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return list(json.loads(table.reset_index().to_json(orient="records", date_format="iso", double_precision=15)))
