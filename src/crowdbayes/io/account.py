"""What became of each row of a file."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import pandas as pd

from crowdbayes._errors import InputError, counted
from crowdbayes.data.numerals import SEMICOLONS

Table = TypeVar("Table", pd.DataFrame, "pd.Series[Any]")
SHOWN = 4  # of several files


@dataclass
class Account:
    """Every row below the header is used or set aside, so rows == used + sum(set_aside.values()).

    Attributes:
        set_aside: Rows by reason.
        notes: What else the reader decided or left out, in sentences.
    """

    source: str
    format: str = "table"
    rows: int = 0
    set_aside: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list, repr=False)  # the columns of a wide table that hold the tasks' text
    decimal: str | None = field(default=None, repr=False)  # what is known of the decimal mark, for `numerals`
    doubts: dict[str, str] = field(default_factory=dict, repr=False)  # where labels such as 1.250 first stand
    line_of: Callable[[int], int] = field(default=int, repr=False, compare=False)  # on which a row starts

    @property
    def used(self) -> int:
        return self.rows - self.set_aside.total()

    def __str__(self) -> str:
        lines = [f"{self.source}: {self.format}, {counted(self.rows, 'row')}, {self.used:,} used"]
        lines += [f"  set aside {n:,}: {reason}" for reason, n in self.set_aside.items()]
        return "\n".join(lines + [f"  {note}" for note in self.notes])

    def drop(self, reason: str, n: int = 1) -> None:
        if n:
            self.set_aside[reason] += int(n)

    def with_line(self, message: str) -> str:
        """A message that starts with a row, as a spreadsheet numbers it, gains the line in a text editor."""
        found = re.match(r"row (\d+)(?! \(line)\b", message)
        if not found or (line := self.line_of(int(found[1]))) == int(found[1]):
            return message
        return f"{found[0]} (line {line}){message[found.end() :]}"

    def attached(self, table: Table) -> Table:
        table.attrs["account"] = self
        return self.numbered(table)

    def numbered(self, table: Table) -> Table:
        """With what is needed to read its cells as numbers."""
        table.attrs["rows"] = self.doubts
        if self.decimal:
            table.attrs["decimal"] = self.decimal
        return table

    def malformed(self, row: int, problem: str, skip: bool, n: int = 1) -> None:
        """Stops at a malformed row, unless the user chose to skip them. row is the first of n."""
        if not skip:
            raise InputError(f"row {row} {problem}; correct it, or skip such rows with --skip-malformed")
        if "malformed" not in self.set_aside:
            self.notes.append("a malformed row: " + self.with_line(f"row {row} {problem}"))
        self.drop("malformed", n)


def combined(accounts: Sequence[Account]) -> Account:
    """Of several files that are read as one."""
    if len(accounts) == 1:
        return accounts[0]
    source = ", ".join(one.source for one in accounts[:SHOWN]) + ", ..." * (len(accounts) > SHOWN)
    whole = Account(source, " and ".join(dict.fromkeys(one.format for one in accounts)))
    sayers, marks = defaultdict(list), {one.decimal for one in accounts}
    whole.decimal = SEMICOLONS if SEMICOLONS in marks else next(iter(marks - {None}), None)
    for one in accounts:
        whole.doubts = one.doubts | whole.doubts
        whole.rows += one.rows
        whole.set_aside.update(one.set_aside)
        for note in one.notes:
            sayers[note].append(one.source)
    whole.notes = [f"{one.source}: {counted(one.rows, 'row')}" for one in accounts[:SHOWN]]
    whole.notes += [
        note if len(names) == len(accounts) else f"{', '.join(names[:SHOWN])}: {note}" for note, names in sayers.items()
    ]
    return whole
