"""What the commands that give totals share: the tasks' groups, and the result."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from crowdbayes._errors import InputError
from crowdbayes.cli.console import say
from crowdbayes.cli.inputs import task_table
from crowdbayes.cli.options import PERIODS, Counting, Reading
from crowdbayes.cli.results import write_result
from crowdbayes.data.books import fold
from crowdbayes.data.columns import place_of
from crowdbayes.data.times import clock_times


def groups(wanted: list[str], tasks: Path | None, reading: Reading, kept: pd.DataFrame | None) -> pd.DataFrame | None:
    """Each of wanted is a field of the file of tasks, or else of those kept from the answers; or FIELD:PERIOD."""
    if not wanted:
        if tasks:
            raise InputError("--tasks holds the fields to count by; name one of them too")
        return None
    if (table := kept if tasks is None else task_table(tasks, reading)) is None:
        raise InputError("the fields to count by must come from a file of the tasks; pass --tasks")
    columns = {}
    for word, (field, period) in zip(wanted, map(Counting.parted, wanted), strict=True):
        values = table.iloc[:, place_of(list(table.columns), field)]
        columns[word if period else values.name] = (
            clock_times(values).dt.strftime(PERIODS[period]) if period else _one_spelling(values)
        ).to_numpy(object)
    return pd.DataFrame(columns, table.index).replace("", None)


def write(
    source: Any,
    counting: Counting,
    reading: Reading,
    kept: Any,
    gold: Any,
    draw: Callable[[Any], object],
    output: Path | None,
) -> None:
    by = groups(counting.by or [], counting.tasks, reading, kept)
    table = source.totals(by, true_labels=gold, random_gold=counting.random_gold, confidence=counting.confidence)
    show(table, draw, output)


def show(table: pd.DataFrame, draw: Callable[[Any], object], output: Path | None) -> None:
    say(f"Totals with {table.attrs['confidence']:.0%} intervals. {table.attrs['note']}")
    draw(table)
    write_result(table if table.attrs["unit"] == "sum" else table.round(2), output)


def _one_spelling(values: "pd.Series[Any]") -> "pd.Series[Any]":
    """North and north are one site, under the commoner of the two."""
    names = values.value_counts().index
    usual = {fold(name): name for name in names[::-1]}
    return values.map({name: usual[fold(name)] for name in names})
