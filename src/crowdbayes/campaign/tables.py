"""The frames that a campaign returns."""

from typing import Any

import numpy as np
import pandas as pd

from crowdbayes.base.policy import NEEDS_EXPERT, OPEN, RETIRED, STATUSES, blanked, decision_table
from crowdbayes.base.tasks import AUDIT, CONTROL, SAMPLED, Tasks, filled, marked, unlabelled
from crowdbayes.campaign.audit import Audit
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.promise import verifies
from crowdbayes.campaign.routing import Offer
from crowdbayes.campaign.store import AMONG, keys
from crowdbayes.campaign.verdicts import labels_of
from crowdbayes.data.books import encode
from crowdbayes.data.numerals import EXACT


def ids(ledger: Ledger, tasks: Any) -> pd.Index:
    """Ids are stored as text, and come back as integers if they have only ever been given so."""
    values = np.array(list(map(int, tasks)), np.int64) if ledger.state.integer_ids else list(tasks)
    index: pd.Index = pd.Index(values, name="task")
    return index


def decisions(ledger: Ledger, tasks: Tasks, ordered: bool = False, **more: Any) -> pd.DataFrame:
    """As in the result of `retire`, and sorted as there unless they are ordered already."""
    index, order = ids(ledger, tasks["task"]), np.arange(len(tasks))
    if not ordered and len(tasks) > 1:
        order = np.argsort(index.to_numpy() if ledger.state.integer_ids else encode(index)[0])
        index = index[order]
    confidence, used, status = ledger.judge.confidence(tasks), tasks["answers_used"], tasks["status"]
    shown = ledger.judge.shown(ledger.judge.labels(tasks)[order])
    shown["label"] = blanked(shown["label"], unlabelled(tasks)[order])
    table = decision_table(shown, confidence[order], used[order], status[order], index)
    return table.assign(**{name: values[order] for name, values in more.items()}) if more else table


def details(ledger: Ledger, tasks: Tasks) -> pd.DataFrame:
    sizes = tasks["n_answers"].astype(np.int64)
    late = (sizes - tasks["answers_used"]) * (tasks["status"] != OPEN)
    more: dict[str, Any] = {"n_answers": sizes, "late_answers": late, "by_expert": filled(tasks["verdict"])}
    if ledger.allocator:
        more["control"] = marked(tasks, CONTROL)
    if ledger.allocator and (target := ledger.allocator.goal.error) is not None:
        kept = verifies(Audit.of(ledger).sample(ledger.state.doubt), target)
        more["verified"] = more["by_expert"] | (kept & (tasks["status"] == RETIRED))
    return decisions(ledger, tasks, **more)


def retired(ledger: Ledger, names: list[str]) -> pd.DataFrame:
    """Those of these tasks that are retired."""
    if names:
        return decisions(ledger, ledger.select(f"WHERE task {AMONG} AND status = {RETIRED}", keys(names)))
    if ledger.state.integer_ids not in ledger.empty:  # the usual result of one answer, which is much quicker copied
        ledger.empty[ledger.state.integer_ids] = decisions(ledger, ledger.named([]))
    return ledger.empty[ledger.state.integer_ids].copy()


def changes(ledger: Ledger, before: Tasks, after: Tasks) -> pd.DataFrame:
    old, new = (decisions(ledger, tasks)[["label", "status"]] for tasks in (before, after))
    return old.join(new.add_prefix("new_"))


def events(ledger: Ledger, after: int, limit: int | None, of_task: str | None = None) -> pd.DataFrame:
    query = f"SELECT * FROM events WHERE id > :after {'AND task = :task' if of_task else ''} ORDER BY id LIMIT :limit"
    rows = ledger.db.execute(query, {"after": after, "task": of_task, "limit": limit or -1}).fetchall()
    number, task, status, label, confidence, used, former, cause, seconds = (
        zip(*rows, strict=True) if rows else [()] * 9
    )
    blank = np.array(confidence, float) < 0
    columns = {
        "task": ids(ledger, task).array,
        "status": STATUSES.take(np.array(status, int)).array,
        "label": blanked(ledger.judge.shown(label)["label"], blank),
        "confidence": np.where(blank, np.nan, np.array(confidence, float)),
        "answers_used": np.array(used, np.int64),
        "former_status": STATUSES.take(np.array(former, int)).array,
        "cause": pd.Index(cause, dtype=STATUSES.dtype).array,
        "time": _dates(np.array(seconds, float)),
    }
    return pd.DataFrame(columns, pd.Index(np.array(number, np.int64), name="id"), copy=False)


def verdicts(ledger: Ledger, of_task: str | None = None) -> pd.DataFrame:
    query = f"SELECT id, task, author, label, time, withdrawn FROM verdicts {'WHERE task = :task' if of_task else ''}"
    rows = ledger.db.execute(f"{query} ORDER BY id", {"task": of_task}).fetchall()
    number, task, author, label, *times = zip(*rows, strict=True) if rows else [()] * 6
    columns = {"task": ids(ledger, task).array, "author": list(author)} | ledger.judge.shown(labels_of(ledger, label))
    columns |= {name: _dates(np.array(own, float)) for name, own in zip(("time", "withdrawn"), times, strict=True)}
    return pd.DataFrame(columns, pd.Index(np.array(number, np.int64), name="id"))


def answers(ledger: Ledger, with_details: bool) -> pd.DataFrame:
    names = ["task", "worker", "label", "answer_id", *["time", "price"] * with_details]
    rows = ledger.db.execute(f"SELECT {', '.join(names)} FROM answers ORDER BY arrival").fetchall()
    table = pd.DataFrame(rows, columns=names)
    table.attrs["decimal"] = EXACT
    if with_details:
        table["price"] = table["price"].astype(float)
        if ledger.state.dated:
            table["time"] = _dates(table["time"].to_numpy(float))
    return table


def offered(ledger: Ledger, offers: list[Offer]) -> pd.DataFrame:
    columns = {
        "gain": np.array([offer.gain for offer in offers], float),
        "answers_used": np.array([offer.answers_used for offer in offers], np.int64),
    }
    return pd.DataFrame(columns, ids(ledger, [offer.task for offer in offers]), copy=False)


def expert_queue(ledger: Ledger, n: int | None) -> pd.DataFrame:
    tasks = waiting(ledger)[:n]
    return decisions(ledger, tasks, ordered=True, audit=marked(tasks, AUDIT | SAMPLED)).drop(columns="status")


def waiting(ledger: Ledger) -> Tasks:
    """Audit tasks take every other place, in their random order, so that any start of the queue gives a fair sample."""
    tasks = ledger.select(f"WHERE status = {NEEDS_EXPERT}")
    audit, probas = marked(tasks, AUDIT | SAMPLED), tasks["probas"]
    risk = tasks["stake"] * ledger.allocator.plan.risk(probas) if ledger.allocator else 1 - probas.max(axis=1)
    place = np.empty(len(tasks))
    for chosen, key in ((~audit, -risk), (audit, -tasks["draw"])):
        place[chosen] = np.argsort(np.argsort(key[chosen], kind="stable"))
    return tasks[np.lexsort((audit, place))]


def _dates(seconds: Any) -> Any:
    return pd.DatetimeIndex(np.round(seconds * 1e6).astype("datetime64[us]"), tz="UTC").array
