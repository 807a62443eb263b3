"""Drawn marks, from a plain table or a platform's export."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from crowdbayes._errors import InputError
from crowdbayes.data.numerals import numbers
from crowdbayes.data.times import parsed_times
from crowdbayes.io import columns
from crowdbayes.io.atomic import PathLike
from crowdbayes.io.endings import suffix
from crowdbayes.io.export import Export, merged_labels, of_questions
from crowdbayes.io.options import Options, make_options
from crowdbayes.io.plain import with_ids
from crowdbayes.io.readers import export_or_table
from crowdbayes.io.table import Table, open_table, reading

PLACE: columns.Roles = {"x": "", "y": "", "width": "", "height": ""}
OBJECTS: columns.Roles = {"task": columns.TASKS["task"], **PLACE, "label": columns.ANSWERS["label"]}
MARKS: columns.Roles = {**columns.ANSWERS, **OBJECTS}


def read_marks(path: PathLike, **options: Any) -> pd.DataFrame:
    """Points or boxes from a plain table, or a Zooniverse or Label Studio export. Takes the options of `read_export`.

    The columns are task, worker, x and y, and width, height and label where there are any. A row with no position says
    that the worker looked and marked nothing. attrs["account"] says what became of each row.
    """
    export = read_drawings(path, MARKS, ("task", "worker"), options)
    assert export.marks is not None
    marks = export.marks.rename(columns={"tile": "task"})
    marks.attrs["account"] = export.account
    return marks


def read_objects(path: PathLike, **options: Any) -> pd.DataFrame:
    """Known objects: as read_marks, from a plain table with no workers."""
    settings = make_options(options)
    with reading(path, settings) as account:
        objects = _plain(open_table(path, OBJECTS, settings, account), OBJECTS, ["task"], settings)
        objects.attrs["account"] = account
        return objects


def read_drawings(path: PathLike, roles: columns.Roles, required: Sequence[str], options: dict[str, Any]) -> Export:
    """An export that has marks. A plain table must have a column for x, y and each of the required roles."""
    settings = make_options(options | {"marks": True})
    with reading(path, settings) as account:
        found = export_or_table(path, roles, settings, account)
        if isinstance(found, Table):
            return Export(account, {}, marks=_plain(found, roles, required, settings))
        if found.marks is None:
            raise InputError("it holds no drawn marks")
        return found


def holds_marks(path: PathLike, options: dict[str, Any]) -> bool:
    """Whether a plain table has columns for a position."""
    settings = make_options(options)
    with reading(path, settings) as account:
        return suffix(path) != ".json" and {"x", "y"} <= set(
            map(columns.key, open_table(path, MARKS, settings, account).header)
        )


def _plain(table: Table, roles: columns.Roles, required: Sequence[str], options: Options) -> pd.DataFrame:
    places = columns.assign(table.header, roles, options.columns)
    columns.require(table.header, places, *required, "x", "y")
    marks = table.frame(list(places.values())).set_axis(list(places), axis=1)
    for role in [role for role in required if role != "label"]:
        marks = marks.loc[with_ids(marks[[role]], [role], table, options).index]
    if "label" in marks:
        marks = marks.assign(label=merged_labels(marks["label"], options, table.account))
    marks = marks.assign(**{name: numbers(marks[name], "row") for name in PLACE if name in marks})
    marks = marks.assign(
        **{name: marks[name].mask(marks[name] == "") for name in ("time", "answer_id", "question") if name in marks}
    )
    if "time" in marks:
        marks = marks.assign(time=parsed_times(marks["time"]))
    return of_questions(marks, options, table.account).reset_index(drop=True)
