"""MapSwipe's export of results: a row for each volunteer and tile."""

from collections.abc import Sequence
from dataclasses import replace

from crowdbayes.io.columns import key
from crowdbayes.io.export import Export
from crowdbayes.io.options import Options
from crowdbayes.io.plain import read_plain
from crowdbayes.io.table import Table

FORMAT = "MapSwipe export"
COLUMNS = {"task": "task_id", "worker": "user_id", "label": "result"}  # every missing username is written "unknown"
RESULTS = {"0": "no", "1": "yes", "2": "maybe", "3": "bad_imagery"}  # unless a project has options of its own


def is_mapswipe(header: Sequence[str]) -> bool:
    return set(map(key, [*COLUMNS.values(), "group_id"])) <= set(map(key, header))


def read_mapswipe(table: Table, options: Options) -> Export:
    table.account.format, table.comments = FORMAT, True
    taken = set(map(key, options.columns.values()))
    usual = {role: name for role, name in COLUMNS.items() if key(name) not in taken}
    return read_plain(table, replace(options, columns=usual | dict(options.columns)))
