"""A plain table with a row for each answer. It takes whatever no other format recognises."""

import pandas as pd

from crowdbayes._errors import InputError, quoted
from crowdbayes.data import columns
from crowdbayes.data.boxes import has_position
from crowdbayes.io import wholes
from crowdbayes.io.formats import guesses, wide
from crowdbayes.io.options import AUTO, Options
from crowdbayes.io.source import Source
from crowdbayes.io.submissions import Submissions, by_position, with_ids, with_times
from crowdbayes.io.tables.table import Table
from crowdbayes.io.ticks import as_ticks

NAME = "table"
TAKES = *columns.ANSWERS, "layout", "attributes", "header", "follow_ups"


def recognises(source: Source) -> bool:
    return True


def read(source: Source) -> Submissions:
    if source.options.kind:
        return wholes.read_table(source)
    table, options = source.table, source.options
    places = columns.assign(table.header, columns.ANSWERS, options.roles)
    unread = set(map(columns.key, table.header)) - set(map(columns.key, options.keep))
    if options.layout != "wide" and has_position(unread):
        advice = "if they are points or boxes, use the command marks, or --kind points or boxes"
        if "label" not in places and {"task", "worker"} <= places.keys():
            raise InputError(f"there are columns for x and y, and none for the label; {advice}")
        table.account.notes.append(f"the columns x and y are not read as positions; {advice}")
    if options.layout == "wide" or (options.layout == "auto" and guesses.is_wide(table, places, options)):
        return wide.read(table, places, options)
    nameless = "worker" not in places and (options.worker_per_file or not source.alone)
    if "task" not in places and "task" not in options.columns:
        places |= guesses.task_by_id(table, nameless)
    return read_long(table, places, options, source.name if nameless else None)


def read_long(table: Table, places: dict[str, int], options: Options, worker: str | None = None) -> Submissions:
    """worker is that of every row, where no column names one."""
    account = table.account
    columns.require(table.header, places, "task", *["worker"] * (worker is None), "label")
    table.ticks = table.header[places["label"]]
    if options.gold_from == "expert":
        raise InputError("a plain table marks no expert; name the column that holds the gold for --gold-from")
    attributes, fields = (columns.places_of(table.header, names) for names in (options.attributes, options.fields))
    taken = {*places.values(), *attributes.values(), *fields.values()}
    guessed = options.follow_ups == [AUTO]
    details = columns.places_of(table.header, () if guessed else options.follow_ups)
    cells = table.frame(sorted({*taken, *details.values()}))
    rows = pd.DataFrame({role: cells[places[role]] for role in columns.ANSWERS if role in places})
    if worker is not None:
        rows.insert(1, "worker", worker)
    rows = guesses.checked(rows, table, places, options)
    rows = with_ids(rows, [role for role in ("task", "worker", "question") if role in rows], account, options)
    if (silent := (rows["task"] == "") | (rows.get("question", "-") == "")).any():
        account.drop("no label", int(silent.sum()))
        rows = rows[~silent]
    rows = with_times(rows, account, options)
    if "answer_id" in rows:
        rows = rows.assign(answer_id=rows["answer_id"].mask(rows["answer_id"] == ""))
    names = {role: table.header[at] for role, at in places.items() if role in rows}
    if renamed := [f"{quoted(name)} as {role}" for role, name in names.items() if name != role]:
        account.notes.append(f"read the column {', '.join(renamed)}")
    labels = by_position(rows["label"])
    said = {"": labels}
    if "question" in rows and len(rows):
        said = {str(name): part for name, part in labels.groupby(by_position(rows["question"]))}
    said = {name: own if (ticks := as_ticks(own)) is None else ticks for name, own in said.items()}
    cells = by_position(cells.loc[rows.index]) if attributes or fields or details else cells
    follow_ups = pd.DataFrame({name: cells[at] for name, at in details.items()})
    return Submissions(
        rows.drop(columns=["label", "question"], errors="ignore"),
        said,
        fields=pd.DataFrame({name: cells[at] for name, at in fields.items()}),
        attributes=pd.DataFrame({name: cells[at] for name, at in attributes.items()}),
        follow_ups=by_position(guesses.follow_ups(table, taken, rows)) if guessed else follow_ups,
        silence="no label",
        nameless=worker is not None,
    )
