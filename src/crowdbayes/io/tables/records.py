"""JSON, and JSON Lines."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import orjson

from crowdbayes._errors import InputError
from crowdbayes.io.account import Account
from crowdbayes.io.atomic import PathLike, note_input
from crowdbayes.io.options import Options
from crowdbayes.io.tables.header import EmptyError
from crowdbayes.io.tables.table import Table
from crowdbayes.io.tables.text import open_text

_START = re.compile(r"[^\s,]")


def read_json(path: PathLike, options: Options) -> Any:
    note_input(path)
    with open_text(path, options.encoding) as file:
        if not (content := file.read()).strip():
            raise EmptyError("is empty")
    try:
        return json.loads(content, parse_constant=lambda _: None)  # Python writes NaN for what is missing
    except (ValueError, RecursionError) as error:
        raise InputError(f"is not valid JSON ({error}); for one record a line, name the file .jsonl") from None


def line_of_record(path: PathLike, encoding: str, number: int) -> int:
    """The line on which a record of a JSON list starts."""
    with open_text(path, encoding, None) as file:
        content, decoder = file.read(), json.JSONDecoder()
    at = content.index("[") + 1
    for passed in range(number):
        if not (found := _START.search(content, at)) or found[0] == "]":
            return number
        at = found.start() if passed == number - 1 else decoder.raw_decode(content, found.start())[1]
    return content.count("\n", 0, at) + 1 if "\n" in content.strip() else number


def json_lines(path: PathLike, options: Options) -> Iterator[Any]:
    """A blank line is an empty record, and a broken one is None."""
    with open_text(path, options.encoding, None) as file:
        for line in file:
            try:
                yield orjson.loads(line) if line.strip() else {}
            except orjson.JSONDecodeError:
                yield None


def from_records(given: Iterable[Any], options: Options, account: Account) -> Table:
    records = dict(enumerate(given, 1))
    if others := [number for number, record in records.items() if not isinstance(record, dict)]:
        account.rows += len(others)
        account.malformed(others[0], "is not a JSON object", options.skip_malformed, len(others))
        records = {number: record for number, record in records.items() if isinstance(record, dict)}
    header = list(dict.fromkeys(name for record in records.values() for name in record))
    columns = [[record.get(name) for record in records.values()] for name in header]
    return Table(header, (np.array(list(records), np.int64), columns), account)
