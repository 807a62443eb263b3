"""A plain table with a row for each task and a column for each worker, or the other way round."""

import re
import shlex
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, counted, listed, quoted
from crowdbayes.data import columns
from crowdbayes.data.books import fold
from crowdbayes.data.columns import key
from crowdbayes.data.free_text import is_text
from crowdbayes.data.numerals import NUMERAL
from crowdbayes.data.wide import is_verdict, strangers
from crowdbayes.io.account import Account
from crowdbayes.io.options import AUTO, Options
from crowdbayes.io.submissions import Submissions, by_position, with_ids, with_times
from crowdbayes.io.tables.footer import is_summary
from crowdbayes.io.tables.table import Table

GAPS = ("na", "n/a", "#n/a", "nan", "<na>", "null", "-", ".")  # what programs and people write in place of nothing
_ID = re.compile(r"(?i:id|#|no\.?|nr\.?|number|index|key|case|row|.*[ _.-]id)|.*[a-z]I[dD]")
_ITEM = re.compile(r"(q|question|item|task|image|img|photo|trial)[ _.-]?\d", re.IGNORECASE)


def read(table: Table, places: dict[str, int], options: Options) -> Submissions:
    header, account = table.header, table.account
    if options.follow_ups not in ([], [AUTO]):
        raise InputError("--follow-up is for a table with a row for each answer, and this one is wide")
    ids = sorted(places.keys() & {"task", "worker"}, key=lambda role: (role not in options.columns, places[role]))
    own, other = ("task", "worker") if ids[:1] != ["worker"] else ("worker", "task")
    fields, attributes = (columns.places_of(header, names) for names in (options.fields, options.attributes))
    cells = table.frame(range(len(header)), ragged=True)
    if options.header:
        _check_header(header, cells, options.layout == "wide")
    first = places[own] if ids else _ids_at(header, cells, {*fields.values(), *attributes.values()})
    numbered = not header[0] and cells[0].is_unique and len(cells) > 1  # as R and pandas write their rows' names
    first = 0 if first is None and numbered else first
    names = _row_numbers(cells, account) if first is None else cells[first]
    rows = pd.DataFrame({own: names} | ({"time": cells[places["time"]]} if "time" in places else {}))
    rows = with_times(with_ids(rows, [own], account, options), account, options)
    apart = {first, places.get("time"), places.get("answer_id"), *fields.values(), *attributes.values()}
    apart |= {at for at, name in enumerate(header) if key(name) == "id"}
    answering = [at for at in range(numbered, len(header)) if at not in apart and (cells[at] != "").any()]
    grid = cells.loc[rows.index, answering].set_axis([header[at] for at in answering], axis=1)
    grid = _without_verdicts(_without_texts(grid, account), rows[own], options, account)
    grid = _without_gaps(grid, options, account)
    if options.layout == "auto" or first is None:
        _check_one_vocabulary(grid, header, own, first is not None)
    if options.layout == "auto" and not ids:
        _check_raters(grid, header, first)
    if (grid.columns == "").any() or grid.columns.has_duplicates:
        raise InputError(f"each {other}'s column needs a name of its own; the header has {listed(grid.columns, 12)}")
    values = grid.to_numpy(object)
    filled = values != ""
    if own == "task":
        filled[:, :1] |= ~filled.any(axis=1, keepdims=True)  # a task that nobody answered stays
    else:
        account.drop("no label", int((~filled.any(axis=1)).sum()))
    row, column = np.nonzero(filled)
    labels = pd.Series(values[row, column].tolist(), dtype=cells[0].dtype)
    rows = rows.loc[grid.index].iloc[row].assign(**{other: grid.columns[column].where(labels != "", "")})
    account.notes.append(f"a row per {own}, and {counted(grid.shape[1], f'{other} column')}: {listed(grid.columns, 6)}")
    described = {"attributes": attributes | fields} if own == "worker" else {"fields": attributes | fields}
    tables: dict[str, Any] = {
        kind: pd.DataFrame({name: by_position(cells[at].loc[rows.index]) for name, at in named.items()})
        for kind, named in described.items()
    }
    if own == "worker" and options.gold_from:
        raise InputError("with a row per worker, no column can hold the gold; pass it in a file with --gold")
    return Submissions(rows, {"": labels}, silence="no label", **tables)


def _check_header(header: list[str], cells: pd.DataFrame, insisted: bool) -> None:
    """pandas numbers the columns that have no names, and only that can look like a row of labels and be a header."""
    names = [name for name in header if name]
    counted_off = insisted and any(names == [str(start + at) for at in range(len(names))] for start in (0, 1))
    if not counted_off and set(names) <= set(pd.unique(cells.to_numpy(object).ravel())):
        raise InputError(
            f"the first row ({listed(header, 12)}) holds labels, and no names; add a header, or pass --no-header"
        )


def _ids_at(header: list[str], cells: pd.DataFrame, taken: set[int]) -> int | None:
    """Where no column is named for the tasks: one that is named as ids are, or a first that shares nothing."""
    unique = [at for at in range(len(header)) if at not in taken and cells[at][cells[at] != ""].is_unique]
    if named := [at for at in unique if _ID.fullmatch(header[at])]:
        return named[0]
    alone = (
        0 in unique and len(cells) > 1 and not cells[0].isin(["", *cells.iloc[:, 1:].to_numpy(object).ravel()]).any()
    )
    return 0 if alone else None


def _without_texts(grid: pd.DataFrame, account: Account) -> pd.DataFrame:
    """Without the columns that hold the tasks' text or remarks, or that sum up the others."""
    texts = np.array([is_text(cells, str(name)) for name, cells in grid.items()], bool) & np.array(
        strangers(grid), bool
    )
    apart = (texts & ~texts.all()) | np.array([is_summary(name) and len(name) > 2 for name in grid.columns], bool)
    if apart.any():
        account.texts += list(grid.columns[apart & texts])
        account.notes.append(f"{listed(grid.columns[apart])} holds no answers; --keep carries a column into the result")
    return pd.DataFrame(grid.loc[:, ~apart])


def _check_raters(grid: pd.DataFrame, header: list[str], first: int | None) -> None:
    """No name has said that the rows are tasks, or that the table is wide. Small numbers are shared by chance."""
    if first is not None and all(_ITEM.match(name) for name in grid.columns):
        flags = (shlex.quote(f"{role}={header[first]}") for role in ("worker", "task"))
        raise InputError(
            "a row could be a worker's or a task's; say which, with --column {} or --column {}".format(*flags)
        )
    sizes, numeric = grid.mask(grid == "").nunique(), all(map(re.compile(NUMERAL + "|").fullmatch, grid.iloc[0]))
    if numeric and (first is None or sizes.max() > max(12, 3 * sizes.min())):
        raise InputError(
            f"found no column for the task among {listed(header, 12)}; choose one with --column task=NAME, or pass "
            "--layout wide if each worker has a column"
        )


def _row_numbers(cells: pd.DataFrame, account: Account) -> "pd.Series[str]":
    account.notes.append("no column names the tasks, so they are numbered from 0 in the order of the rows")
    return pd.Series(cells.index.to_numpy() - cells.index.to_numpy().min(initial=1 << 62), cells.index).astype(str)


def _without_verdicts(grid: pd.DataFrame, ids: "pd.Series[str]", options: Options, account: Account) -> pd.DataFrame:
    """The truth is no worker, whether it has a column or a row."""
    named = options.columns.get("truth")
    workers = grid.columns if ids.name == "task" else pd.Index(ids)
    apart = np.array([named != "" and (is_verdict(name) or fold(name) == fold(named)) for name in workers], bool)
    if not apart.any():
        return grid
    note = f"{listed(workers[apart])} is no worker, and is kept apart unless you pass --column truth="
    if ids.name == "task":
        account.notes.append(f"{note}; to learn from it, pass --gold-from {quoted(workers[apart][0])}")
        return grid.loc[:, ~apart]
    account.notes.append(note)
    account.drop("the truth", int(apart.sum()))
    return grid[~apart]


def _without_gaps(grid: pd.DataFrame, options: Options, account: Account) -> pd.DataFrame:
    """NA is no answer, unless it may be a class: a row has nothing else, or empty cells already mark the gaps."""
    words = pd.unique(grid.to_numpy(object).ravel()).tolist()
    settled = options.renamed
    gaps = [
        word for word in words if fold(word) in GAPS and fold(word) not in settled and (word != "-" or "+" not in words)
    ]
    if gaps:
        marked = grid.isin(gaps)
        if "" in words or marked.all(axis=1).any():
            raise InputError(
                f"{quoted(gaps[0])} could be a label or a missing answer; say which, with --relabel={gaps[0]}= for no "
                f"answer or --relabel={gaps[0]}={gaps[0]} for a label"
            )
        account.notes.append(
            f"read {listed(gaps)} as no answer ({counted(int(marked.sum().sum()), 'cell')}); "
            f"if it is a label, pass --relabel={gaps[0]}={gaps[0]}"
        )
    gaps += [word for word in words if word and settled.get(fold(word)) == ""]
    return grid.mask(grid.isin(gaps), "") if gaps else grid


def _check_one_vocabulary(grid: pd.DataFrame, header: list[str], own: str, has_ids: bool) -> None:
    """A column that does not share the others' labels is an attribute, or the table is not wide."""
    alien, other = strangers(grid), "worker" if own == "task" else "task"
    if len(alien) > 1 and not any(alien):
        return
    if not has_ids:
        columns.require(header, {}, "task")
    if len(alien) < 3 or all(alien):
        raise InputError(
            f"found no column for the {other} or the label among {listed(header, 12)}; choose them as in "
            f"--column {other}=NAME, or pass --layout wide if each {other} has a column"
        )
    option = "--attribute" if own == "worker" else "--keep"
    raise InputError(
        f"with a row per {own}, the columns {listed(grid.columns[alien])} do not hold the same labels as the others; "
        f"name each column that holds no answers with {option}, or pass --layout wide if they all do"
    )
