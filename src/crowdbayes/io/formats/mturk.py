"""MTurk batch results."""

import re
from typing import Any

import pandas as pd

from crowdbayes.data.books import fold
from crowdbayes.data.columns import ANSWERS, assign, place_of
from crowdbayes.io.formats import forms
from crowdbayes.io.source import Source
from crowdbayes.io.submissions import Submissions, by_position, with_ids, with_times

NAME = "MTurk batch"
TAKES = "task", "worker", "time", "answer_id"
COLUMNS = {"task": "HITId", "worker": "WorkerId", "time": "SubmitTime", "answer_id": "AssignmentId"}
ANSWER, WHOLE_FORM = "answer.", "taskanswers"
# MTurk stamps times in the requester's zone, as in "Tue Feb 19 12:10:14 PST 2019".
OFFSETS = {"PST": "-0800", "PDT": "-0700", "UTC": "+0000", "GMT": "+0000"}

settle = forms.settle


def recognises(source: Source) -> bool:
    return source.table.has("HITId", "WorkerId") and any(fold(name).startswith(ANSWER) for name in source.table.header)


def read(source: Source) -> Submissions:
    """A task is a HIT, unless the user names an Input column, and each Answer column is a field of the form."""
    table, options, account = source.table, source.options, source.account
    header, table.nested = table.header, True
    named = {role: name if table.has(name) else "" for role, name in COLUMNS.items()} | options.roles
    places = assign(header, ANSWERS, named | {"label": "", "question": ""})
    cells = table.frame(range(len(header)), ragged=True)
    if table.has("AssignmentStatus"):
        rejected = cells[place_of(header, "AssignmentStatus")].str.casefold() == "rejected"
        account.drop("rejected", int(rejected.sum()))
        cells = cells[~rejected]
    rows = pd.DataFrame({role: cells[at] for role, at in places.items()})
    rows = with_ids(rows, ["task", "worker"], account, options)
    if "time" in rows:
        rows = with_times(rows.assign(time=_times(rows["time"])), account, options)
    given = {name[len(ANSWER) :]: cells[at] for at, name in enumerate(header) if fold(name).startswith(ANSWER)}
    filled = {}
    for number, row in pd.DataFrame(given).loc[rows.index].to_dict("index").items():
        if (form := _form(row)) is None:
            problem = "has an Answer.taskAnswers that is not a JSON list"
            account.malformed(int(str(number)), problem, options.skip_malformed)
        else:
            filled[number] = form
    rows = rows.loc[list(filled)]
    found = forms.filled_in(rows, list(filled.values()), options, account)
    inputs = {
        name: place_of(header, f"Input.{name}" if table.has(f"Input.{name}") else name) for name in options.fields
    }
    found.fields = pd.DataFrame({name: by_position(cells[at].loc[rows.index]) for name, at in inputs.items()})
    return found


def _form(row: dict[Any, str]) -> dict[str, Any] | None:
    """Boxes that share a name have their values joined by bars. A Crowd HTML form can be one cell of JSON."""
    form: dict[str, Any] = {}
    for name, cell in row.items():
        if fold(name) != WHOLE_FORM:
            joined = "|" in cell and isinstance(forms.parsed(cell), str)
            form[name] = [tick.strip() for tick in cell.split("|") if tick.strip()] if joined else cell
        elif isinstance(parts := forms.parsed(cell or "[]"), list) and all(isinstance(part, dict) for part in parts):
            form |= {own: value for part in parts for own, value in part.items()}
        else:
            return None
    return form


def _times(words: "pd.Series[str]") -> "pd.Series[Any]":
    stamped = words.str.replace("|".join(OFFSETS), lambda zone: OFFSETS[zone[0]], regex=True)
    times = pd.to_datetime(stamped, format="%a %b %d %H:%M:%S %z %Y", utc=True, errors="coerce")
    # Any other zone is the same throughout the batch, so the order does not need it.
    unknown = times.isna().mean() >= 0.5
    return words.map(lambda word: re.sub(r" [A-Z]{3,5}(?= \d{4}$)", "", word)) if unknown else times
