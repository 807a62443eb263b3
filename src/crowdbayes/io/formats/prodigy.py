"""What Prodigy's db-out writes: a line for each decision."""

from typing import Any

import pandas as pd

from crowdbayes.io.source import Source
from crowdbayes.io.submissions import Gathering, Submissions
from crowdbayes.io.tables.table import cell_text

NAME = "Prodigy export"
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
        elif not _is_decision(record, task := options.columns.get("task") or "_input_hash"):
            account.malformed(number, f"is not a decision with {task} and answer", options.skip_malformed)
        elif reason := _no_vote(record):
            account.drop(reason)
        else:
            is_choice = "options" in record
            question = cell_text(record.get("label")) or ("accept" if is_choice else "answer")
            if is_choice and (record.get("config") or {}).get("choice_style") == "multiple":
                offered.setdefault(question, set()).update(cell_text(option["id"]) for option in record["options"])
            worker = record.get(options.columns.get("worker", "_annotator_id")) or record.get("_session_id")
            row = {"task": cell_text(record[task]), "worker": cell_text(worker), "time": record.get("_timestamp")}
            row |= {"scope": cell_text(record.get("_task_hash")), "question": question}
            vote = tuple(map(cell_text, record.get("accept") or ())) if is_choice else record["answer"].lower()
            found.add(number, row, {question: vote}, record | dict(record.get("meta") or {}))
    submissions = found.done(options=offered)
    if "time" in submissions.rows and submissions.rows["time"].dtype.kind in "if":
        submissions.rows["time"] = pd.to_datetime(submissions.rows["time"], unit="s", utc=True, errors="coerce")
    return submissions


def _is_decision(record: Any, task: str) -> bool:
    return (
        isinstance(record, dict)
        and record.get(task) is not None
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
    return (
        "spans or text, and no vote"
        if "options" not in record and (view.endswith("_manual") or view in EDITED)
        else None
    )
