"""Drawn marks, from a plain table or a platform's export."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from crowdbayes._errors import InputError, about
from crowdbayes.data import columns
from crowdbayes.data.numerals import numbers
from crowdbayes.io.account import Account, combined
from crowdbayes.io.atomic import PathLike
from crowdbayes.io.endings import suffix
from crowdbayes.io.export import Export, merged_labels, of_questions
from crowdbayes.io.formats import plain
from crowdbayes.io.ids import plain_ids
from crowdbayes.io.options import Options, make_options
from crowdbayes.io.registry import exported, format_of
from crowdbayes.io.source import Paths, opened, sources
from crowdbayes.io.submissions import with_ids, with_times
from crowdbayes.io.tables.table import Table

PLACE: columns.Roles = {"x": "", "y": "", "width": "", "height": ""}
OBJECTS: columns.Roles = {"task": columns.TASKS["task"], **PLACE, "label": columns.ANSWERS["label"]}
MARKS: columns.Roles = {**columns.ANSWERS, **OBJECTS}


def read_marks(path: Paths, **options: Any) -> pd.DataFrame:
    """Points or boxes from a plain table, or a platform's export, or several. Takes the options of `read_export`.

    The columns are task, worker, x and y, and width, height and label where there are any. A row with no position and
    no label says that the worker looked and marked nothing. attrs["account"] says what became of each row.
    """
    export = read_drawings(path, MARKS, ("task", "worker"), options)
    assert export.marks is not None
    marks = export.marks.rename(columns={"tile": "task"})
    marks.attrs["account"] = export.account
    return marks


def read_objects(path: PathLike, **options: Any) -> pd.DataFrame:
    """Known objects: as read_marks, from a plain table with no workers."""
    settings = make_options(options)
    with opened(path, OBJECTS, settings) as table:
        objects = _tidied(_plain(table, OBJECTS, ["task"], settings), settings, table.account)
        objects.attrs["account"] = table.account
        return objects


def read_drawings(path: Paths, roles: columns.Roles, required: Sequence[str], options: dict[str, Any]) -> Export:
    """An export that has marks. A plain table must have a column for x, y and each of the required roles."""
    settings = make_options(options | {"marks": True})
    with sources(path, roles, settings) as files:
        tables = [source for source in files if format_of(source) is plain]
        if not tables:
            if (found := exported(files, settings)).marks is None:
                raise InputError(f"{files[0].shown}: it holds no drawn marks")
            return found
        if len(tables) < len(files):
            raise InputError(f"an export cannot be read with {tables[0].shown}; make a table with convert --marks")
        parts = []
        for source in files:
            with source.reading():
                parts.append(_plain(source.table, roles, required, settings))
        if len({"time" in part and part["time"].dtype.kind for part in parts}) > 1:
            parts = [part.drop(columns="time", errors="ignore") for part in parts]
        account = combined([source.account for source in files])
        with about(account.source):
            return Export(account, {}, marks=_tidied(pd.concat(parts), settings, account))


def holds_marks(path: Paths, options: dict[str, Any]) -> bool:
    """Whether a plain table has columns for a position."""
    with sources(path, MARKS, make_options(options)) as files:
        return suffix(files[0].path) != ".json" and format_of(files[0]) is plain and files[0].table.has("x", "y")


def _plain(table: Table, roles: columns.Roles, required: Sequence[str], options: Options) -> pd.DataFrame:
    places = columns.assign(table.header, roles, options.roles)
    columns.require(table.header, places, *required, "x", "y")
    marks = table.frame(list(places.values())).set_axis(list(places), axis=1)
    for role in [role for role in required if role != "label"]:
        marks = marks.loc[with_ids(marks[[role]], [role], table.account, options).index]
    marks = marks.assign(**{name: numbers(marks[name], "row") for name in PLACE if name in marks})
    words = [name for name in ("answer_id", "question", "outline") if name in marks]
    return with_times(
        marks.assign(**{name: marks[name].mask(marks[name] == "") for name in words}), table.account, options
    )


def _tidied(marks: pd.DataFrame, options: Options, account: Account) -> pd.DataFrame:
    ids = [role for role in ("task", "tile", "worker") if role in marks]
    marks = marks.reset_index(drop=True)
    marks = marks.assign(**{role: plain_ids(marks[role], role, account) for role in ids})
    if "label" in marks:
        marks = marks.assign(label=merged_labels(marks["label"].fillna(""), options, account))
    return of_questions(marks, options, account)
