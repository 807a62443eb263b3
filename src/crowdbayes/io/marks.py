"""Drawn marks, from a plain table or a platform's export."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from crowdbayes._errors import InputError, about
from crowdbayes.data import columns
from crowdbayes.data.boxes import boxed, has_position, place_columns
from crowdbayes.data.marks import FILE_ROW
from crowdbayes.data.numerals import numbers
from crowdbayes.io.account import Account, combined
from crowdbayes.io.atomic import PathLike
from crowdbayes.io.endings import suffix
from crowdbayes.io.export import Export, constant, merged_labels, of_questions
from crowdbayes.io.formats import plain
from crowdbayes.io.ids import plain_ids
from crowdbayes.io.options import AUTO, Options, make_options
from crowdbayes.io.registry import check_taken, exported, format_of
from crowdbayes.io.source import Paths, opened, sources
from crowdbayes.io.submissions import with_ids, with_times
from crowdbayes.io.tables.table import Table

PLACE: columns.Roles = {"x": "", "y": "", "width": "", "height": ""}
OBJECTS: columns.Roles = {"task": columns.TASKS["task"], **PLACE, "label": columns.ANSWERS["label"]}
MARKS: columns.Roles = {**columns.ANSWERS, **OBJECTS}
_KEPT = "kept:"  # before the name of a field that --keep asks for
_IDLE = {"--layout": "layout", "--attribute": "attributes", "--gold-from": "gold_from", "--follow-up": "follow_ups"}


def read_marks(path: Paths, **options: Any) -> pd.DataFrame:
    """Points or boxes from a plain table, or a platform's export, or several. Takes the options of `read_export`.

    The columns are task, worker, x and y, and width, height and label where there are any. A row with no position and
    no label says that the worker looked and marked nothing. attrs["account"] says what became of each row.
    """
    export = read_drawings(path, MARKS, ("task", "worker"), options)
    assert export.marks is not None
    return export.account.attached(export.marks.rename(columns={"tile": "task"}).reset_index(drop=True))


def read_objects(path: PathLike, **options: Any) -> pd.DataFrame:
    """Known objects: as read_marks, from a plain table with no workers."""
    settings = make_options(options)
    with opened(path, OBJECTS, settings) as table:
        objects = _tidied(_plain(table, OBJECTS, ["task"], settings), settings, table.account)
        return table.account.attached(objects.rename_axis(FILE_ROW))


def read_drawings(path: Paths, roles: columns.Roles, required: Sequence[str], options: dict[str, Any]) -> Export:
    """An export that has marks. A plain table must have a column for x, y and each of the required roles."""
    settings = make_options(options | {"marks": True})
    with sources(path, roles, settings) as files:
        tables = [source for source in files if format_of(source) is plain]
        if not tables:
            if (found := exported(files, settings)).marks is None:
                raise InputError(f"{files[0].shown}: it holds no drawn marks")
            found.marks = found.account.numbered(found.marks)
            return found
        if len(tables) < len(files):
            raise InputError(f"an export cannot be read with {tables[0].shown}; make a table with convert --marks")
        parts, given = [], [role for role in required if role != "worker" or not settings.worker_per_file]
        for source in files:
            with source.reading():
                check_taken([plain], replace(settings, columns={}))
                if idle := [flag for flag, name in _IDLE.items() if getattr(settings, name) not in (None, [], AUTO)]:
                    raise InputError(f"{idle[0]} does not apply to a table of marks; leave it out")
                marks = _plain(source.table, roles, given, settings)
                parts.append(marks.assign(worker=source.name) if settings.worker_per_file else marks)
        if len({"time" in part and part["time"].dtype.kind for part in parts}) > 1:
            parts = [part.drop(columns="time", errors="ignore") for part in parts]
        account = combined([source.account for source in files])
        with about(account.source):
            marks = _tidied(pd.concat(parts, ignore_index=len(parts) > 1), settings, account)
            kept = {name: marks.pop(_KEPT + name).reset_index(drop=True) for name in settings.keep}
            tasks = constant(pd.DataFrame(kept), marks[required[0]].rename("task"))
            marks = account.numbered(marks.rename_axis(FILE_ROW if len(parts) == 1 else None))
            return Export(account, {}, marks=marks, tasks=tasks)


def holds_marks(path: Paths, options: dict[str, Any]) -> bool:
    """Whether a plain table has columns for a position."""
    with sources(path, MARKS, make_options(options)) as files:
        is_table = suffix(files[0].path) != ".json" and format_of(files[0]) is plain
        return is_table and has_position(files[0].table.header)


def _plain(table: Table, roles: columns.Roles, required: Sequence[str], options: Options) -> pd.DataFrame:
    places = columns.assign(table.header, roles, options.roles)
    header = [next((role for role, own in places.items() if own == at), name) for at, name in enumerate(table.header)]
    placing = [name for pair in place_columns(header).values() for name in pair]
    places = {role: at for role, at in places.items() if role not in PLACE}
    places |= {name: header.index(name) for name in placing}
    places |= {_KEPT + name: at for name, at in columns.places_of(table.header, options.keep).items()}
    columns.require(table.header, places, *required, *([] if placing else ["x", "y"]))
    cells = table.frame(sorted(set(places.values())))
    marks = pd.DataFrame({name: cells[at] for name, at in places.items()})
    for role in [role for role in required if role != "label"]:
        marks = marks.loc[with_ids(marks[[role]], [role], table.account, options).index]
    marks.attrs["decimal"] = table.account.decimal
    marks = boxed(marks.assign(**{name: numbers(marks[name], "row") for name in placing}))
    words = [name for name in ("answer_id", "question", "outline") if name in marks]
    return with_times(
        marks.assign(**{name: marks[name].mask(marks[name] == "") for name in words}), table.account, options
    )


def _tidied(marks: pd.DataFrame, options: Options, account: Account) -> pd.DataFrame:
    ids = [role for role in ("task", "tile", "worker") if role in marks]
    marks = marks.assign(**{role: plain_ids(marks[role], role, account) for role in ids})
    if "label" in marks:
        marks = marks.assign(label=merged_labels(marks["label"].fillna(""), options, account))
    return of_questions(marks, options, account)
