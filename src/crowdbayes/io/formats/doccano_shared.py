"""The export of older doccano: a record for each text, with every member's labels in it."""

from collections import defaultdict
from typing import Any

from crowdbayes.io.formats import doccano
from crowdbayes.io.formats.parts import of_doccano
from crowdbayes.io.source import Source
from crowdbayes.io.submissions import Gathering, Submissions, chosen_id
from crowdbayes.io.tables.table import cell_text
from crowdbayes.io.wholes import TEXT

NAME = doccano.NAME
TAKES = ("task",)


def recognises(source: Source) -> bool:
    lists = (one.get("annotations") for one in source.records if isinstance(one, dict))
    return _is_label(next((own[0] for own in lists if isinstance(own, list) and own), None))


def read(source: Source) -> Submissions:
    """A row of the account is all that one member said about a text, or a text that has no labels."""
    account, found = source.account, Gathering(source)
    for number, record in enumerate(source.records, 1):
        account.rows += 1
        given = record.get("annotations") if isinstance(record, dict) and record.get("id") is not None else None
        if record == {}:
            account.drop("blank")
        elif not isinstance(given, list) or not all(map(_is_label, given)):
            account.malformed(number, "is not a text with an id and annotations", source.options.skip_malformed)
        elif not given:
            account.drop("no annotation")
        else:
            by_user = defaultdict(list)
            for one in given:
                by_user[cell_text(one["user"])].append(one)
            account.rows += len(by_user) - 1
            fields = record | (record["meta"] if isinstance(record.get("meta"), dict) else {})
            task = chosen_id("task", fields, source.options) or cell_text(record["id"])
            for user, own in by_user.items():
                if source.options.kind == "spans" and all("start_offset" in one for one in own):
                    marks = [one | {"question": ""} for one in of_doccano(own, record.get("text"), "spans")]
                    row = {"task": task, "worker": user, TEXT: record.get("text")}
                    found.add(len(found.rows) + 1, row, {}, fields, marks)
                elif any("start_offset" in one for one in own):
                    account.drop("spans or shapes, and no choice")
                else:
                    said = {"label": tuple(cell_text(one["label"]) for one in own)}
                    found.add(len(found.rows) + 1, {"task": task, "worker": user}, said, fields)
    return found.done()


def _is_label(annotation: Any) -> bool:
    return isinstance(annotation, dict) and annotation.keys() >= {"label", "user"}
