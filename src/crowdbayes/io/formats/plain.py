"""A plain table with a row for each answer. It takes whatever no other format recognises."""

import pandas as pd

from crowdbayes._errors import InputError, quoted
from crowdbayes.data import columns
from crowdbayes.io.formats import guesses, wide
from crowdbayes.io.options import Options
from crowdbayes.io.source import Source
from crowdbayes.io.submissions import Submissions, by_position, with_ids, with_times
from crowdbayes.io.tables.table import Table

NAME = "table"


def recognises(source: Source) -> bool:
    return True


def read(source: Source) -> Submissions:
    table, options = source.table, source.options
    if options.workflow or options.workflow_version:
        raise InputError("--workflow and --workflow-version are for Zooniverse's exports; this is a plain table")
    places = columns.assign(table.header, columns.ANSWERS, options.roles)
    unread = set(map(columns.key, table.header)) - set(map(columns.key, options.keep))
    if options.layout != "wide" and {"x", "y"} <= unread:
        advice = "if they are points or boxes, use the command marks, or --kind points or boxes"
        if "label" not in places and {"task", "worker"} <= places.keys():
            raise InputError(f"there are columns for x and y, and none for the label; {advice}")
        table.account.notes.append(f"the columns x and y are not read as positions; {advice}")
    one_id = ("task" in places) != ("worker" in places)
    if options.layout == "wide" or (options.layout == "auto" and one_id and "label" not in places):
        return wide.read(table, places, options)
    return read_long(table, places, options)


def read_long(table: Table, places: dict[str, int], options: Options) -> Submissions:
    account = table.account
    columns.require(table.header, places, "task", "worker", "label")
    if options.gold_from == "expert":
        raise InputError("a plain table marks no expert; name the column that holds the gold for --gold-from")
    attributes, fields = (columns.places_of(table.header, names) for names in (options.attributes, options.fields))
    cells = table.frame(sorted({*places.values(), *attributes.values(), *fields.values()}))
    rows = pd.DataFrame({role: cells[places[role]] for role in columns.ANSWERS if role in places})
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
    cells = by_position(cells.loc[rows.index]) if attributes or fields else cells
    return Submissions(
        rows.drop(columns=["label", "question"], errors="ignore"),
        said,
        fields=pd.DataFrame({name: cells[at] for name, at in fields.items()}),
        attributes=pd.DataFrame({name: cells[at] for name, at in attributes.items()}),
        silence="no label",
    )
