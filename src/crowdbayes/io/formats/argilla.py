"""Argilla 2's records, nested or flattened."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import orjson

from crowdbayes._errors import InputError, counted, listed
from crowdbayes.io.formats.parts import of_argilla, text_among
from crowdbayes.io.source import Source
from crowdbayes.io.submissions import Gathering, Said, Submissions, chosen_id
from crowdbayes.io.tables.table import cell_text
from crowdbayes.io.wholes import TEXT

NAME = "Argilla export"
TAKES = ("task",)
USERS = ".responses.users"
_OWN = re.compile(r"^(id|fields|responses)$|\.responses(\.users|\.status)?$", re.IGNORECASE)
Response = tuple[str, str, Any, Any]  # question, user, value and status


def recognises(source: Source) -> bool:
    table = source.table
    return table.has("id", "fields", "responses") or (
        table.has("id") and any(name.lower().endswith(USERS) for name in table.header)
    )


def read(source: Source) -> Submissions:
    """A row is all that one user said about a record, or a record with no response. Suggestions are a model's."""
    account, options, found = source.account, source.options, Gathering(source)
    cells = source.table.named([name for name in source.table.header if name])
    cells = cells.rename(columns=lambda name: _OWN.sub(lambda part: part[0].lower(), name))
    unread: dict[str, None] = {}
    for number, record in zip(cells.index, cells.to_dict("records"), strict=True):
        by_user: dict[str, list[Response]] = defaultdict(list)
        try:
            for at, response in enumerate(_responses(record)):
                by_user[response[1] or f" {at}"].append(response)
            fields: Any = record | {
                name: x for part in ("metadata", "fields") for name, x in _inner(record, part).items()
            }
            if not record["id"]:
                raise ValueError
        except (ValueError, TypeError, KeyError, AttributeError, SyntaxError, RecursionError, MemoryError):
            account.malformed(number, "is not a record with an id and lists of responses", options.skip_malformed)
            continue
        account.rows += max(len(by_user), 1) - 1
        account.drop("no answer", not by_user)
        task = chosen_id("task", fields, options) or record["id"]
        for responses in by_user.values():
            if not all(response[3] for response in responses):
                raise InputError(
                    "these responses have no status, so drafts and discarded ones would vote; export the records "
                    "flattened, as with dataset.records.to_list(flatten=True), which keeps it"
                )
            sent = [response for response in responses if response[3] == "submitted"]
            if not sent:
                account.drop(str(responses[0][3]))
                continue
            if options.kind:
                _add_parts(
                    found,
                    number,
                    {"task": task, "worker": sent[0][1]},
                    sent,
                    fields,
                    _inner(record, "fields") or {"text": record.get("text")},
                )
                continue
            said = {question: _said(value) for question, _, value, _ in sent}
            unread |= dict.fromkeys(question for question, value in said.items() if value is None)
            choices = {question: value for question, value in said.items() if value is not None}
            found.add(len(found.rows) + 1, {"task": task, "worker": sent[0][1]}, choices, fields)
    for question, values in found.said.items():  # a ranking lists every option each time, in various orders
        ticks = set(values.values())
        if len(ticks) > 1 == len({frozenset(one) for one in ticks}) and all(isinstance(one, tuple) for one in ticks):
            unread[question] = None
    if options.kind:  # an empty list may be that of a multiple choice
        asked = {mark["question"] for mark in found.marks if len(mark) > 2}
        found.marks = [mark for mark in found.marks if mark["question"] in asked]
    if unread:
        account.notes.append(
            f"left out {counted(len(unread), 'question')} of spans or rankings: {listed(unread)}; see --kind"
        )
    found.said = {question: values for question, values in found.said.items() if question not in unread}
    return found.done()


def _add_parts(
    found: Gathering, number: int, row: dict[str, Any], sent: list[Response], fields: Any, shown: Any
) -> None:
    try:
        given = {question: of_argilla(value, str(found.options.kind)) for question, _, value, _ in sent}
    except (KeyError, TypeError):
        found.account.malformed(number, "has a response that cannot be read", found.options.skip_malformed)
        return
    marks = [
        own | {"question": question} for question, parts in given.items() if parts is not None for own in parts or [{}]
    ]
    if found.options.kind == "spans":
        row |= {TEXT: text_among(shown)}
    found.add(len(found.rows) + 1, row, {}, fields, marks)


def _responses(record: dict[Any, str]) -> Iterator[Response]:
    for question, responses in _inner(record, "responses").items():
        for one in responses or ():
            yield question, cell_text(one.get("user_id")), one["value"], one.get("status")
    for name in [name for name in record if name.endswith(USERS) and record[name]]:
        question, users = name.removesuffix(USERS), _value(record[name])
        values, states = (record.get(f"{question}.responses{end}") for end in ("", ".status"))
        lists = users, _value(values or "[]"), _value(states) if states else [None] * len(users)
        for user, value, status in zip(*lists, strict=True):
            yield question, "" if user == "None" else cell_text(user), value, status


def _inner(record: dict[Any, str], name: str) -> dict[str, Any]:
    return dict(_value(record[name])) if record.get(name, "").startswith("{") else {}


def _value(cell: str) -> Any:
    """JSON, or the literal that pandas writes into a CSV file. NumPy's has no commas, and would be misread."""
    try:
        return orjson.loads(cell)
    except orjson.JSONDecodeError:
        if re.search(r"'\s+'", cell):
            raise
        return ast.literal_eval(cell)


def _said(value: Any) -> Said | None:
    if isinstance(value, dict) or (isinstance(value, list) and any(isinstance(one, list | dict) for one in value)):
        return None
    return tuple(map(cell_text, value)) if isinstance(value, list) else cell_text(value).strip() or ()
