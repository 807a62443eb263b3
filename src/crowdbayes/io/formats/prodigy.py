"""What Prodigy's db-out writes: a line for each decision."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from crowdbayes.io.account import Account
from crowdbayes.io.formats.label_studio_results import BROKEN
from crowdbayes.io.formats.parts import of_prodigy
from crowdbayes.io.options import Options
from crowdbayes.io.source import Source
from crowdbayes.io.submissions import Gathering, Submissions, chosen_id
from crowdbayes.io.tables.table import cell_text
from crowdbayes.io.wholes import TEXT

NAME = "Prodigy export"
TAKES = "task", "worker"
EDITED = ("text_input", "relations", "diff")  # with those named _manual, the views whose "accept" only means "done"


def recognises(source: Source) -> bool:
    marked = any(isinstance(one, dict) and one.keys() >= {"_input_hash", "answer"} for one in source.records[:50])
    return marked and not source.options.columns.get("label")


def read(source: Source) -> Submissions:
    """A task is an input. In a choice the vote is the ids that were ticked; elsewhere it is accept or reject."""
    account, options, found = source.account, source.options, Gathering(source)
    offered: dict[str, set[str]] = {}
    for number, record in enumerate(source.records, 1):
        account.rows += 1
        if record == {}:
            account.drop("blank")
        elif not _is_decision(record):
            account.malformed(number, "is not a decision with _input_hash and answer", options.skip_malformed)
        elif options.kind:
            _add_parts(found, number, record)
        elif reason := _no_vote(record):
            account.drop(reason)
        else:
            is_choice = "options" in record
            question = cell_text(record.get("label")) or ("accept" if is_choice else "answer")
            if is_choice and (record.get("config") or {}).get("choice_style") == "multiple":
                offered.setdefault(question, set()).update(cell_text(option["id"]) for option in record["options"])
            row, fields = _row(record, options)
            row |= {"scope": cell_text(record.get("_task_hash")), "question": question, "asked": _asked(record)}
            vote = tuple(map(cell_text, record.get("accept") or ())) if is_choice else record["answer"].lower()
            found.add(number, row, {question: vote}, fields)
    submissions = found.done(options=offered)
    if "time" in submissions.rows and submissions.rows["time"].dtype.kind in "if":
        submissions.rows["time"] = pd.to_datetime(submissions.rows["time"], unit="s", utc=True, errors="coerce")
    return submissions


def _row(record: dict[str, Any], options: Options) -> tuple[dict[str, Any], dict[str, Any]]:
    fields = record | dict(record.get("meta") or {})
    task = chosen_id("task", fields, options) or cell_text(record["_input_hash"])
    worker = chosen_id("worker", fields, options) or record.get("_annotator_id") or record.get("_session_id")
    return {"task": task, "worker": cell_text(worker), "time": record.get("_timestamp")}, fields


def _add_parts(found: Gathering, number: int, record: dict[str, Any]) -> None:
    """Where the view shows a model's span for a vote, that span is not the worker's."""
    view, kind = str(record.get("_view_id")), str(found.options.kind)
    if record["answer"].lower() != "accept" or view in ("ner", "spans", "image", "pos", "classification"):
        found.account.drop("not accepted" if record["answer"].lower() != "accept" else f"a vote, and no {kind}")
        return
    row, fields = _row(record, found.options)
    try:
        given = [own | {"question": ""} for own in of_prodigy(record, kind)]
    except BROKEN:
        found.account.malformed(number, f"has {kind} that cannot be read", found.options.skip_malformed)
    else:
        found.add(
            number, row | {"seen": True} | ({TEXT: record.get("text")} if kind == "spans" else {}), {}, fields, given
        )


def settle(parts: Sequence[Submissions], account: Account) -> None:
    """The hash of a task changes with the order of its options. One set of them is one question, under its first."""
    first: dict[tuple[str, str], str] = {}
    for rows in [part.rows for part in parts if "asked" in part.rows]:
        given = zip(rows["task"], rows.pop("asked"), rows["scope"], strict=True)
        rows["scope"] = [first.setdefault((task, asked), scope) if asked else scope for task, asked, scope in given]


def _asked(record: dict[str, Any]) -> str:
    if "options" not in record:
        return ""
    ids = sorted(cell_text(option["id"]) for option in record["options"])
    return cell_text([ids, *(record.get(name) for name in ("label", "spans", "arcs"))])


def _is_decision(record: Any) -> bool:
    return (
        isinstance(record, dict)
        and record.get("_input_hash") is not None
        and str(record.get("answer")).lower() in ("accept", "reject", "ignore")
        and all(
            isinstance(record.get(name) or kind(), kind)
            for name, kind in (("accept", list), ("config", dict), ("meta", dict))
        )
        and isinstance(options := record.get("options", []), list)
        and all(isinstance(option, dict) and "id" in option for option in options)
    )


def _no_vote(record: dict[str, Any]) -> str | None:
    answer, view = record["answer"].lower(), str(record.get("_view_id"))
    if answer == "ignore" or (answer == "reject" and "options" in record):
        return "ignored" if answer == "ignore" else "rejected"
    return None if "options" in record or _asks_for_a_vote(view, record) else "spans or text, and no vote"


def _asks_for_a_vote(view: str, record: dict[str, Any]) -> bool:
    """Blocks do only if each is known to, or if they show a label and nothing was typed or marked."""
    if view != "blocks":
        return not view.endswith("_manual") and view not in EDITED
    if isinstance(blocks := (record.get("config") or {}).get("blocks"), list):
        views = [str(block.get("view_id")) for block in blocks if isinstance(block, dict)]
        return all(one != "blocks" and _asks_for_a_vote(one, record) for one in views)
    return bool(record.get("label")) and not record.keys() & {"user_input", "spans", "tokens", "relations"}
