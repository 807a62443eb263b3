"""doccano's export: a zip with a file for each member, whose name is the worker."""

from pathlib import Path

from crowdbayes._errors import InputError
from crowdbayes.data.columns import ANSWERS, candidates
from crowdbayes.io.endings import suffix
from crowdbayes.io.formats.forms import parsed
from crowdbayes.io.source import Source
from crowdbayes.io.submissions import Gathering, Submissions
from crowdbayes.io.tables.table import cell_text

NAME = "doccano export"
LABELS, CONTENT = ("cats", "label"), ("text", "data", "filename")


def recognises(source: Source) -> bool:
    table = source.table
    named = "worker" in source.options.columns or candidates(table.header, "worker", ANSWERS["worker"])
    return table.has("id") and any(map(table.has, LABELS)) and any(map(table.has, CONTENT)) and not named


def read(source: Source) -> Submissions:
    table, account, options = source.table, source.account, source.options
    member = Path(source.shown).name.rpartition(suffix(source.path))[0] or source.path.stem
    if member == "all":
        raise InputError("doccano's collaborative export has no workers; export a project whose members label apart")
    if source.alone:
        raise InputError(
            "it has no column for the worker; if doccano wrote it, name its zip or every member's file, and otherwise "
            "choose one with --column worker=NAME"
        )
    task, label = options.columns.get("task") or "id", next(filter(table.has, LABELS))
    cells, found = table.named([task, label, *filter(None, table.header)]), Gathering(source)
    for number, row in zip(cells.index, cells.to_dict("records"), strict=True):
        ticks = given if isinstance(given := parsed(row[label]), list) else row[label].split("#")
        if not row[task]:
            account.malformed(number, f"has no {task}", options.skip_malformed)
        elif any(isinstance(tick, list | dict) for tick in ticks):
            account.drop("spans or shapes, and no choice")
        elif not any(tick != "" for tick in ticks):
            account.drop("no label, and perhaps not seen")
        else:
            said = {"label": tuple(cell_text(tick).strip() for tick in ticks if tick != "")}
            found.add(number, {"task": row[task], "worker": member}, said, {str(name): row[name] for name in row})
    return found.done()
