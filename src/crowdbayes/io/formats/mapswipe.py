"""MapSwipe's export of results: a row for each volunteer and tile."""

from dataclasses import replace

from crowdbayes._errors import InputError, quoted
from crowdbayes.data.columns import ANSWERS, assign, key
from crowdbayes.io.formats.guesses import peek
from crowdbayes.io.formats.plain import read_long
from crowdbayes.io.source import Source
from crowdbayes.io.submissions import Submissions

NAME = "MapSwipe export"
TAKES = *ANSWERS, "attributes"
CELL, PART = "task_partition_index", "#"  # a project may cut each tile into cells, counted row by row
COLUMNS = {"task": "task_id", "worker": "user_id", "label": "result"}  # every missing username is written "unknown"
COUNTS = ("task_id", "0_count", "total_count")
RESULTS = {"0": "no", "1": "yes", "2": "maybe", "3": "bad_imagery"}  # unless a project has options of its own
CELL_RESULTS = {"0": "no", "1": "yes", "2": "yes"}  # none, one and several


def recognises(source: Source) -> bool:
    return source.table.has(*COLUMNS.values(), "group_id") or source.table.has(*COUNTS)


def read(source: Source) -> Submissions:
    table, options = source.table, source.options
    if table.has(*COUNTS) and not table.has("user_id"):
        raise InputError("these are MapSwipe's counts by tile, with no workers; use the project's results file")
    table.comments, taken = True, set(map(key, options.columns.values()))
    named = {role: name for role, name in COLUMNS.items() if key(name) not in taken} | options.roles
    found = read_long(table, assign(table.header, ANSWERS, named), replace(options, columns=named, follow_ups=()))
    if table.has(CELL) and (cells := peek(table, [CELL], found.rows)[CELL].str.removesuffix(".0")).nunique() > 1:
        found.rows["task"] += (PART + cells).where(cells != "", "")
        table.account.notes.append(f"each cell of a tile is a task, as in {quoted(found.rows['task'].iloc[0])}")
    return found
