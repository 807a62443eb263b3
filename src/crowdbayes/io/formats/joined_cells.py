"""A table with a row for each task, whose workers are joined in one cell and their labels in another."""

import re
from typing import Any

from crowdbayes.data import columns
from crowdbayes.io.formats.forms import parsed
from crowdbayes.io.source import Source
from crowdbayes.io.submissions import Gathering, Submissions, chosen_id
from crowdbayes.io.tables.table import cell_text
from crowdbayes.io.ticks import SIGNS

NAME = "table"
TAKES = ("task",)


def recognises(source: Source) -> bool:
    header = source.table.header
    plain = columns.candidates(header, "label", columns.ANSWERS["label"]) and columns.candidates(header, "worker", "")
    named = source.options.roles.keys() - {"task"}
    return not plain and not named and all(_plural(header, role) for role in ("worker", "label"))


def read(source: Source) -> Submissions:
    """A row of the account is a task."""
    table, options, found = source.table, source.options, Gathering(source)
    workers, labels = (_plural(table.header, role)[0] for role in ("worker", "label"))
    ids = [table.header[at] for at in columns.candidates(table.header, "task", columns.TASKS["task"] + " id")]
    cells = table.named(list(filter(None, table.header)))
    for number, record in zip(cells.index, cells.to_dict("records"), strict=True):
        fields: Any = record
        task = chosen_id("task", fields, options) or (record[ids[0]] if ids else str(number))
        names, said = _items(record[workers]), parsed(record[labels])
        said = [cell_text(said.get(name)) for name in names] if isinstance(said, dict) else _items(record[labels])
        if len(names) != len(said) or not task:
            problem = f"has {len(names)} {workers} and {len(said)} {labels}" if task else "has no task"
            source.account.malformed(number, problem, options.skip_malformed)
        elif not names:
            source.account.drop("no answer")
        else:
            for name, label in zip(names, said, strict=True):
                found.add(number, {"task": task, "worker": name}, {"": label}, fields)
    return found.done()


def _plural(header: list[str], role: str) -> list[str]:
    names = {name + "s" for name in (role, *columns.ANSWERS[role].split())}
    return [name for name in header if columns.key(name) in names]


def _items(cell: str) -> list[str]:
    if not isinstance(items := parsed(cell), list):
        items = re.split("|".join(SIGNS), cell) if cell else []
    return [cell_text(item).strip() for item in items]
