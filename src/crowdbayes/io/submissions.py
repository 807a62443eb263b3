"""The common table, which every format yields."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdbayes._errors import InputError, counted, listed, quoted
from crowdbayes.data.books import fold
from crowdbayes.data.columns import NoSuchColumnError, key
from crowdbayes.data.numerals import EXACT, MARKS, doubtful
from crowdbayes.data.times import UnclearTimesError, as_dates, parsed_times
from crowdbayes.io.account import Account
from crowdbayes.io.cells import may_hold
from crowdbayes.io.options import Options
from crowdbayes.io.source import Source
from crowdbayes.io.tables.table import cell_text

Said = str | tuple[str, ...]
ANONYMOUS = "anonymous-"
_TABLES = "fields", "attributes", "marks", "follow_ups"


@dataclass
class Submissions:
    """What workers handed in. All but the rows themselves refers to them by position.

    Attributes:
        rows: task and worker; and time, answer_id and expert where the file has them. The index tells which row of the
            file each comes from. With a column scope, an id names another task in each scope, of one question if given.
        said: By question: a label, or a tuple of ticks. "" keeps the task and gives no answer. An empty tuple is no
            answer, or no to every option of a multiple choice. A question with no name is "".
        options: Of the questions that the file declares to be multiple choices. Another is one if anyone ticked two.
        known: By question, the gold that the platform marks.
        fields, attributes: Those of the task and of the worker that the user asked for.
        marks: x, y, label and question; and width, height, outline, image_width and image_height where they are known.
        follow_ups: Columns that describe the choice in their row.
        silence: Why a row that says nothing is set aside.
        nameless: Whether the file names no worker, and is taken for one.
        contents: Of a file among others, whose ids may be its own: by task, the fields that say what it is.
    """

    rows: pd.DataFrame
    said: dict[str, "pd.Series[Any]"]
    options: dict[str, set[str]] = field(default_factory=dict)
    known: dict[str, "pd.Series[Any]"] = field(default_factory=dict)
    fields: pd.DataFrame = field(default_factory=pd.DataFrame)
    attributes: pd.DataFrame = field(default_factory=pd.DataFrame)
    marks: pd.DataFrame = field(default_factory=pd.DataFrame)
    follow_ups: pd.DataFrame = field(default_factory=pd.DataFrame)
    silence: str = "no answer"
    nameless: bool = False
    contents: pd.DataFrame = field(default_factory=pd.DataFrame)


class Gathering:
    """Makes submissions one at a time, for a format of records."""

    def __init__(self, source: Source) -> None:
        self.account, self.options = source.account, source.options
        self.account.decimal = self.account.decimal or EXACT  # a platform's record holds numbers as such
        self.rows: list[dict[str, Any]] = []
        self.numbers: list[int] = []
        self.said: dict[str, dict[int, Said]] = defaultdict(dict)
        self.fields: list[Mapping[str, Any]] = []
        self.marks: list[dict[str, Any]] = []

    def add(
        self,
        number: int,
        row: dict[str, Any],
        said: Mapping[str, Said],
        fields: Mapping[str, Any] | None = None,
        marks: Iterable[dict[str, Any]] = (),
    ) -> None:
        """An author whom the file does not name is a worker of their own."""
        at = len(self.rows)
        unnamed = ANONYMOUS + (row.get("answer_id") or f"{self.account.source}-{number}")
        self.rows.append(row | {"worker": row["worker"] or unnamed, "unnamed": not row["worker"]})
        self.numbers.append(number)
        self.fields.append(fields or {})
        self.marks += [mark | {"at": at} for mark in marks]
        for name, value in said.items():
            self.said[name][at] = value

    def done(self, **more: Any) -> Submissions:
        rows = pd.DataFrame(self.rows or {"task": [], "worker": [], "unnamed": []}, pd.Index(self.numbers, dtype=int))
        if n := rows.index[rows.pop("unnamed").astype(bool)].nunique():
            self.account.notes.append(f"{counted(n, 'row')} with no author, each taken for a worker of its own")
        if "time" in rows:
            try:
                rows["time"] = parsed_times(rows["time"].mask(rows["time"] == ""))
            except UnclearTimesError:
                if rows.pop("time").fillna("").any():
                    self.account.notes.append("some times are missing or unclear, so the order is that of the rows")
        held = list(dict.fromkeys(name for fields in self.fields for name in fields))
        names = {name: _field(name, held) for name in self.options.fields}
        fields = pd.DataFrame({name: [cell_text(one.get(own)) for one in self.fields] for name, own in names.items()})
        said = {name: pd.Series(values, dtype=object) for name, values in self.said.items()}
        marks = pd.DataFrame(self.marks).set_index("at") if self.marks else pd.DataFrame()
        return Submissions(rows, said, fields=fields, marks=marks, **more)


def _field(name: str, held: list[str]) -> str:
    for own in [name] * (name in held) + [own for own in held if key(own) == key(name)]:
        return own
    raise InputError(f"no task has the field {quoted(name)}; their fields are {listed(held, 20) or 'none'}")


class IdleColumnError(NoSuchColumnError):
    """A platform's export has no use for a column that the user named, though a file beside it may."""

    def __init__(self, message: str, role: str) -> None:
        super().__init__(message)
        self.role = role


def chosen_id(role: str, fields: Mapping[str, Any], options: Options) -> str | None:
    """The value of the field that the user named for the task or the worker, if they did."""
    if not (name := options.columns.get(role)):
        return None
    for own in [name] * (name in fields) + [own for own in fields if key(own) == key(name)]:
        return cell_text(fields[own]).strip()
    raise IdleColumnError(f"a record has no field {quoted(name)} for its {role}; it has {listed(fields, 20)}", role)


def by_position(cells: Any) -> Any:
    return cells.reset_index(drop=True)


def with_ids(rows: pd.DataFrame, ids: Iterable[str], account: Account, options: Options) -> pd.DataFrame:
    """The rows without those that have a label but lack one of the ids."""
    for role in ids:
        bad = (rows[role] == "") & (rows["label"] != "" if "label" in rows else True)
        if bad.any():
            account.malformed(rows.index[bad][0], f"has no {role}", options.skip_malformed, int(bad.sum()))
            rows = rows[~bad]
    return rows


def with_times(rows: pd.DataFrame, account: Account, options: Options) -> pd.DataFrame:
    """Parses the column time, if there is one. A few rows whose time is missing or unclear are malformed."""
    if "time" not in rows:
        return rows
    try:
        return rows.assign(time=parsed_times(rows["time"].mask(rows["time"] == "")))
    except UnclearTimesError as error:
        if not 0 < (n := int(error.rows.sum())) < len(rows) / 2:
            raise
        if not options.skip_malformed:
            raise InputError(f"{error}, or skip such rows with --skip-malformed") from None
        account.malformed(rows.index[error.rows][0], "has no clear time", True, n)
        return with_times(rows[~error.rows], account, options)


def note_doubts(found: Submissions, source: Source) -> None:
    """Notes where a label such as 1.250 first stands. Only a model knows whether it must be read as a number."""
    account = source.account
    for said in found.said.values():
        if pd.api.types.infer_dtype(said) == "string" and may_hold(cells := pa.array(said), b".", b","):
            for mark in MARKS:
                if (at := pc.index(pc.match_substring_regex(cells, f"^{doubtful(mark)}$"), True).as_py()) >= 0:
                    row = account.with_line(f"row {found.rows.index[said.index[at]]}")
                    account.doubts.setdefault(said.iloc[at], f"{source.shown}: {row}")


def joined(parts: Sequence[Submissions], account: Account) -> Submissions:
    """Several files as one. A question is the same in any letter case."""
    if len(parts) == 1:
        return parts[0]
    parts = [part for part in parts if len(part.rows)] or parts
    starts = np.cumsum([0, *(len(part.rows) for part in parts)])
    numbers = np.cumsum([0, *(part.rows.index.to_numpy().max(initial=0) + 1 for part in parts)])
    names = {fold(name): name for part in reversed(parts) for name in part.said if name}
    if any("" in part.said for part in parts):
        if len(names) > 1:
            raise InputError(f"one file names no question, and others hold {listed(names.values())}; add that column")
        names[""] = next(iter(names.values()), "")

    def stacked(tables: Iterable[Any]) -> Any:
        shifted = [one.set_axis(one.index + start) for one, start in zip(tables, starts, strict=False) if len(one)]
        return pd.concat(shifted) if shifted else pd.DataFrame()

    def by_question(groups: list[dict[str, Any]]) -> dict[str, Any]:
        own = [{names[fold(name)]: values for name, values in group.items()} for group in groups]
        asked = dict.fromkeys(name for group in own for name, values in group.items() if len(values))
        return {name: stacked(group.get(name, ()) for group in own) for name in asked}

    tables = [part.rows.set_axis(part.rows.index + number) for part, number in zip(parts, numbers, strict=False)]
    if any("time" in table and table["time"].dtype.kind == "M" for table in tables):
        tables = [table.assign(time=as_dates(table["time"])) if "time" in table else table for table in tables]
    if len({table["time"].dtype.kind.replace("i", "f") if "time" in table else "" for table in tables}) > 1:
        account.notes.append("the files do not all have times of one kind, so the order is that of the files and rows")
        tables = [table.drop(columns="time", errors="ignore") for table in tables]
    options: dict[str, set[str]] = defaultdict(set)
    for part in parts:
        for name, offered in part.options.items():
            options[names[fold(name)]] |= offered
    return Submissions(
        pd.concat(tables),
        by_question([part.said for part in parts]),
        dict(options),
        by_question([part.known for part in parts]),
        **{name: stacked(getattr(part, name) for part in parts) for name in _TABLES},
        silence=parts[0].silence if len({part.silence for part in parts}) == 1 else Submissions.silence,
    )
