"""MTurk batch results."""

import re
from collections.abc import Sequence
from typing import Any

import orjson
import pandas as pd

from crowdbayes._errors import InputError, counted, listed
from crowdbayes.data.books import fold
from crowdbayes.data.times import parsed_times
from crowdbayes.io.columns import key, place_of
from crowdbayes.io.export import Export, chosen_questions, export_of
from crowdbayes.io.options import Options
from crowdbayes.io.plain import with_ids
from crowdbayes.io.table import Table

# MTurk stamps times in the requester's zone, as in "Tue Feb 19 12:10:14 PST 2019".
OFFSETS = {"PST": "-0800", "PDT": "-0700", "UTC": "+0000", "GMT": "+0000"}


def is_mturk(header: Sequence[str]) -> bool:
    return {"hitid", "workerid"} <= set(map(key, header)) and any(fold(name).startswith("answer.") for name in header)


def read_mturk(table: Table, options: Options) -> Export:
    """A task is a HIT, unless columns names an Input column, and each Answer column is a question."""
    header, account = table.header, table.account
    account.format = "MTurk batch"
    cells = table.frame(range(len(header)), ragged=True)
    named = {"task": "HITId", "worker": "WorkerId", "time": "SubmitTime", "answer_id": "AssignmentId"}
    named = {role: name for role, name in named.items() if key(name) in map(key, header)} | dict(options.columns)
    ids = pd.DataFrame(
        {role: cells[place_of(header, name)] for role, name in named.items() if name and role != "label"}
    )
    if "assignmentstatus" in map(key, header):
        rejected = cells[place_of(header, "AssignmentStatus")].str.casefold() == "rejected"
        account.drop("rejected", int(rejected.sum()))
        ids = ids[~rejected]
    ids = with_ids(ids, [role for role in ("task", "worker", "time") if role in ids], table, options)
    cells = cells.loc[ids.index]
    if "time" in ids:
        ids["time"] = _times(ids["time"])
    given = {name[len("answer.") :]: cells[at] for at, name in enumerate(header) if fold(name).startswith("answer.")}
    if "taskAnswers" in given:
        given |= _unpacked(given.pop("taskAnswers"))
    given = {name: column for name, column in given.items() if (column != "").any()}
    if not given:
        raise InputError("no assignment holds an answer")
    chosen = chosen_questions(list(given), options)
    answers = pd.concat([ids.assign(label=given[name], question=name) for name in chosen])
    answers = answers[answers["label"] != ""]
    account.drop("no answer", len(ids) - answers.index.nunique())
    if len(chosen) > 1:
        account.notes.append(f"{counted(len(chosen), 'question')} in each HIT: {listed(chosen)}")

    def field(name: str) -> "pd.Series[Any]":
        return cells[place_of(header, f"Input.{name}" if key(f"Input.{name}") in map(key, header) else name)]

    tasks = (
        pd.DataFrame({name: field(name) for name in options.keep}).groupby(ids["task"]).first()
        if options.keep
        else None
    )
    gold = None
    if options.gold_from:
        if len(chosen) > 1:
            raise InputError(f"--gold-from needs one question; choose among {listed(chosen)} with --question")
        known = field(options.gold_from)
        gold = pd.concat({chosen[0]: known[known != ""].groupby(ids["task"]).first().rename("truth")})
    order = [role for role in ("task", "worker", "label", "time", "answer_id", "question") if role in answers]
    return export_of(answers[order], options, account, tasks=tasks, gold=gold)


def _times(words: "pd.Series[str]") -> "pd.Series[Any]":
    stamped = words.str.replace("|".join(OFFSETS), lambda zone: OFFSETS[zone[0]], regex=True)
    times = pd.to_datetime(stamped, format="%a %b %d %H:%M:%S %z %Y", utc=True, errors="coerce")
    # Any other zone is the same throughout the batch, so the order does not need it.
    return (
        times
        if times.notna().all()
        else parsed_times(words.map(lambda word: re.sub(r" [A-Z]{3,5}(?= \d{4}$)", "", word)))
    )


def _unpacked(cells: "pd.Series[str]") -> dict[str, "pd.Series[Any]"]:
    """Crowd HTML forms put all answers in one JSON cell: {"name": {"label": ...}} or {"name": {"option": true}}."""

    def choice(value: Any) -> str:
        if isinstance(value, dict):
            return str(value.get("label") or "|".join(name for name, ticked in value.items() if ticked is True))
        return "" if value is None else str(value)

    records = {}
    for row, cell in cells.items():
        try:
            records[row] = {name: choice(value) for form in orjson.loads(cell or "[]") for name, value in form.items()}
        except (orjson.JSONDecodeError, AttributeError, TypeError):
            raise InputError(f"row {row} has an Answer.taskAnswers that is not a JSON list; correct it") from None
    frame = pd.DataFrame(list(records.values()), index=cells.index).fillna("")
    return {str(name): frame[name] for name in frame}
