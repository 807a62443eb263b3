"""From a table with a row for each part, to one with a row for each answer."""

from collections.abc import Callable
from typing import Any

import numpy as np
import orjson
import pandas as pd

from crowdbayes._errors import InputError, listed, quoted
from crowdbayes.data.books import encode
from crowdbayes.data.numerals import EXACT, numbers
from crowdbayes.kernels.arrays import Flags, Reals


def gathered(table: pd.DataFrame, packed: Callable[[pd.DataFrame], list[Any]]) -> pd.DataFrame:
    """A worker's rows on a task are one answer, unless answer_id parts them.

    packed gets the table with a column answer, and gives each answer's parts.
    """
    if absent := [name for name in ("task", "worker") if name not in table]:
        raise InputError(f"the answers need a column named {listed(absent)}; they have {listed(table.columns, 12)}")
    keys = pd.DataFrame(
        {name: encode(table[name])[0] for name in ("task", "worker", "answer_id", "question") if name in table}
    )
    if "answer_id" in keys and table["answer_id"].is_unique:  # it only numbers the rows
        keys = keys.drop(columns="answer_id")
    answer = keys.groupby(list(keys), sort=False).ngroup().to_numpy()
    rows = table.filter(["task", "worker", "time", "answer_id", "question"])[~keys.duplicated().to_numpy()]
    rows = rows.assign(label=pd.array([stored(own) for own in packed(table.assign(answer=answer))], object))
    rows.attrs["decimal"] = EXACT
    return rows


def stored(parts: Any) -> str:
    return orjson.dumps(parts).decode()


def by_answer(table: pd.DataFrame, kept: Flags, *columns: Any) -> list[list[Any]]:
    """Each answer's distinct parts, in order."""
    found: list[set[Any]] = [set() for _ in range(int(table["answer"].to_numpy().max(initial=-1)) + 1)]
    for answer, *part in zip(*(np.asarray(own)[kept].tolist() for own in (table["answer"], *columns)), strict=True):
        found[answer].add(tuple(part))
    return [sorted(own) for own in found]


def numeric(table: pd.DataFrame, name: str) -> Reals:
    if name not in table:
        raise InputError(f"the answers need a column named {quoted(name)}; they have {listed(table.columns[:-1], 12)}")
    return np.asarray(numbers(table[name].set_axis(table["task"]), "task"), float)


def refuse(table: pd.DataFrame, wrong: Any, problem: str) -> None:
    """Names the first of the wrong rows."""
    if np.any(wrong):
        row, n = table[np.asarray(wrong)].iloc[0], int(np.count_nonzero(wrong))
        where = f"task {quoted(row['task'])}" + f", by {quoted(row['worker'])}" * (row["worker"] != "")
        raise InputError(f"{where} has {problem}" + f", as do {n - 1:,} more rows" * (n > 1))
