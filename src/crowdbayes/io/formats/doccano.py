"""doccano's export: a zip with a file for each member, whose name is the worker."""

import re
from collections.abc import Sequence

from crowdbayes._errors import InputError
from crowdbayes.data.columns import ANSWERS, candidates
from crowdbayes.io.account import Account
from crowdbayes.io.formats.forms import parsed
from crowdbayes.io.formats.guesses import peek
from crowdbayes.io.formats.label_studio_results import BROKEN
from crowdbayes.io.formats.parts import of_doccano, text_among
from crowdbayes.io.source import Source
from crowdbayes.io.submissions import Gathering, Submissions
from crowdbayes.io.tables.table import cell_text
from crowdbayes.io.wholes import TEXT

NAME = "doccano export"
TAKES = ("task",)
LABELS, CONTENT = ("cats", "label", "entities"), ("text", "data", "filename")


def recognises(source: Source) -> bool:
    """A column such as user is the text's own metadata, if it stands among the signs of doccano's files."""
    table = source.table
    if not (table.has("id") and any(map(table.has, LABELS)) and any(map(table.has, CONTENT))):
        return False
    if "worker" in source.options.columns or not candidates(table.header, "worker", ANSWERS["worker"]):
        return "worker" not in source.options.columns
    named = "task" in source.options.columns or candidates(table.header, "task", ANSWERS["task"])
    return not source.alone and (table.has("Comments") or not named) and peek(table, ["id"])["id"].is_unique


def read(source: Source) -> Submissions:
    table, account, options, member = source.table, source.account, source.options, source.name
    if member == "all":
        raise InputError("doccano's collaborative export has no workers; export a project whose members label apart")
    if source.alone and not options.worker_per_file:
        raise InputError(
            "it has no column for the worker; if doccano wrote it, name its zip or every member's file, and otherwise "
            "choose one with --column worker=NAME"
        )
    task, label = options.columns.get("task") or "id", next(filter(table.has, LABELS))
    if options.kind:
        return _parts(source, task)
    cells, found = table.named([task, label, *filter(None, table.header)]), Gathering(source)
    for number, row in zip(cells.index, cells.to_dict("records"), strict=True):
        given = parsed(row[label])
        ticks = given if isinstance(given, list) else _parted(row[label]) if source.document is None else [row[label]]
        if not row[task]:
            account.malformed(number, f"has no {task}", options.skip_malformed)
        elif any(isinstance(tick, list | dict) for tick in ticks):
            account.drop("spans or shapes, and no choice")
        elif not any(tick != "" for tick in ticks):
            account.drop("no label, and perhaps not seen")
        else:
            said = {"label": tuple(cell_text(tick).strip() for tick in ticks if tick != "")}
            found.add(number, {"task": row[task], "worker": member}, said, {str(name): row[name] for name in row})
    return found.done(nameless=bool(candidates(table.header, "worker", ANSWERS["worker"])))


def _parts(source: Source, task: str) -> Submissions:
    """A member's file lists every text, so one with no span may never have been seen."""
    account, options, found = source.account, source.options, Gathering(source)
    if source.document is None:
        raise InputError(f"doccano's {options.kind} are read from its JSONL export")
    for number, record in enumerate(source.records, 1):
        account.rows += 1
        try:
            text, name = text_among(record, *CONTENT), cell_text(record[task])
            given = of_doccano(record.get("entities") or record.get("label") or [], text, str(options.kind))
        except BROKEN:
            account.malformed(number, f"is not a text with its {task} and {options.kind}", options.skip_malformed)
            continue
        row = {"task": name, "worker": source.name} | ({TEXT: text} if options.kind == "spans" else {})
        found.add(number, row, {}, record, [own | {"question": ""} for own in given])
    return found.done(silence="no label, and perhaps not seen")


def settle(parts: Sequence[Submissions], account: Account) -> None:
    """A cell that was edited may be out of order. Its parts are labels if the files also have each elsewhere."""
    columns = [(part.said, name) for part in parts for name in part.said]
    labels = {label for said, name in columns for ticks in said[name] for label in ticks}
    if joined := {label: own for label in labels if len(own := label.split("#")) > 1 and labels.issuperset(own)}:
        for said, name in columns:
            said[name] = said[name].map(lambda ticks: tuple(one for tick in ticks for one in joined.get(tick, [tick])))


def _parted(cell: str) -> list[str]:
    """CSV joins the sorted labels with #, which a label may have too: at its end, as in C#, or at its start."""
    parts = re.split("#(?=#)" if cell.startswith("#") else "#(?=[^#])", cell)
    return parts if parts == sorted(parts) else [cell]
