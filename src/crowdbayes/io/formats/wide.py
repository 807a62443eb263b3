"""A plain table with a row for each task and a column for each worker, or the other way round."""

from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, counted, listed, quoted
from crowdbayes.data import columns
from crowdbayes.data.books import fold
from crowdbayes.data.wide import is_verdict, strangers
from crowdbayes.io.account import Account
from crowdbayes.io.options import Options
from crowdbayes.io.submissions import Submissions, by_position, with_ids, with_times
from crowdbayes.io.tables.table import Table

GAPS = ("na", "n/a", "#n/a", "nan", "<na>", "null", "-", ".")  # what programs and people write in place of nothing


def read(table: Table, places: dict[str, int], options: Options) -> Submissions:
    header, account = table.header, table.account
    ids = sorted(places.keys() & {"task", "worker"}, key=lambda role: (role not in options.columns, places[role]))
    own, other = ("task", "worker") if ids[:1] != ["worker"] else ("worker", "task")
    fields, attributes = (columns.places_of(header, names) for names in (options.fields, options.attributes))
    cells = table.frame(range(len(header)), ragged=True)
    numbered = not header[0] and cells[0].is_unique and len(cells) > 1  # as R and pandas write their rows' names
    names = cells[places[own]] if ids else cells[0] if numbered else _row_numbers(cells, account)
    rows = pd.DataFrame({own: names} | ({"time": cells[places["time"]]} if "time" in places else {}))
    rows = with_times(with_ids(rows, [own], account, options), account, options)
    apart: set[object] = {places.get(role) for role in (own, "time", "answer_id")} | {
        *fields.values(),
        *attributes.values(),
    }
    answering = [at for at in range(numbered, len(header)) if at not in apart and (cells[at] != "").any()]
    grid = cells.loc[rows.index, answering].set_axis([header[at] for at in answering], axis=1)
    grid = _without_gaps(_without_verdicts(grid, rows[own], options, account), options, account)
    if options.layout == "auto" or not (ids or numbered):
        _check_one_vocabulary(grid, header, own, bool(ids))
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
