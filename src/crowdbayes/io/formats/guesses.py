"""A column gets its role from its name. This checks the guess against what the column holds."""

import shlex
from copy import copy
from typing import Any

import pandas as pd

from crowdbayes._errors import InputError, listed, quoted
from crowdbayes.data import columns
from crowdbayes.data.free_text import is_free_text
from crowdbayes.io.account import Account
from crowdbayes.io.options import Options
from crowdbayes.io.tables.table import Table

SAMPLE = 50_000  # rows
LEAST = 3  # tasks or labels, to tell anything from


def checked(rows: pd.DataFrame, table: Table, places: dict[str, int], options: Options) -> pd.DataFrame:
    """The rows of a long table, without a column that only has a role's name. What the user named is not checked."""
    sample = rows.iloc[:SAMPLE]
    sample, spare = sample[sample["label"] != ""], [name for name in table.header if name]
    spare = [name for name in spare if columns.place_of(table.header, name) not in places.values()]
    if "question" in rows and "question" not in options.columns:
        pairs = sample[["task", "question"]].drop_duplicates()
        if pairs["task"].is_unique and pairs["question"].nunique() > max(LEAST, len(pairs) / 2):
            name = quoted(table.header[places["question"]])
            table.account.notes.append(f"the column {name} is taken for each task's own wording, and is not read")
            rows, sample = rows.drop(columns="question"), sample.drop(columns="question")
    if "task" not in options.columns:
        _check_task(sample, table, table.header[places["task"]], spare)
    if "label" not in options.columns:
        _check_label(sample, table, table.header[places["label"]], spare)
    return rows


def _check_task(sample: pd.DataFrame, table: Table, name: str, spare: list[str]) -> None:
    """A column named task may hold the kind of task, and another the thing that was judged."""
    ids, rivals = sample.filter(["task", "worker", "question"]), _rivals(spare, "task")
    if rivals and (repeated := ids.duplicated().mean()) >= 0.5:
        for rival, cells in _peek(table, rivals, sample).items():
            if ids.assign(rival=cells).duplicated().mean() < repeated / 4:
                raise InputError(
                    f"most rows repeat a worker's answer to one {quoted(name)}, but not to one {quoted(rival)}; "
                    f"choose with {_flag('task', rival)} and perhaps {_flag('question', name)}, "
                    f"or with {_flag('task', name)}"
                )


def _check_label(sample: pd.DataFrame, table: Table, name: str, spare: list[str]) -> None:
    labels, counts = sample["label"], sample["label"].value_counts()
    if columns.key(name) != "label" and len(counts) >= LEAST and sample["worker"].nunique() > 1:
        numbered = len(counts) == len(labels) > LEAST and pd.to_numeric(labels, errors="coerce").diff()[1:].eq(1).all()
        is_id = (columns.key(name).endswith(("id", "ids")) or numbered) and not _shared(labels, sample)
        if is_id or is_free_text(counts.to_dict()):
            others = _peek(table, spare, sample)
            likely = [other for other in others if _shared(others[other], sample) and others[other].nunique() > 1]
            likely.sort(key=lambda other: not _varies(others[other], sample))
            raise InputError(
                f"the column {quoted(name)} holds ids or free text ({listed(counts.index, 3)}), and no labels; "
                f"choose with {' or '.join(_flag('label', other) for other in likely[:3] or ['NAME'])}"
            )
    rivals = _rivals(spare, "label")
    if rivals and sample["task"].duplicated().sum() >= LEAST and not _varies(labels, sample):
        for rival, cells in _peek(table, rivals, sample).items():
            if _varies(cells, sample) and cells.isin(counts.index).mean() > 0.5:
                raise InputError(
                    f"the column {quoted(name)} is the same for all of a task's workers, as the truth would be, and "
                    f"{quoted(rival)} is not; choose with {_flag('label', rival)} or {_flag('label', name)}"
                )


def _rivals(spare: list[str], role: str) -> list[str]:
    return [name for name in spare if columns.candidates([name], role, columns.ANSWERS[role])]


def _shared(cells: "pd.Series[Any]", sample: pd.DataFrame) -> bool:
    """Whether two workers ever give the same value."""
    return bool(sample["worker"][cells != ""].groupby(cells).nunique().gt(1).any())


def _varies(cells: "pd.Series[Any]", sample: pd.DataFrame) -> bool:
    """Whether the workers of one task ever differ."""
    return bool(cells.groupby([sample[role] for role in ("task", "question") if role in sample]).nunique().gt(1).any())


def _peek(table: Table, names: list[str], sample: pd.DataFrame) -> dict[str, "pd.Series[Any]"]:
    """Other columns, which are read only once a guess is in doubt."""
    again = copy(table)
    again.account = Account("")
    cells = again.named(names).reindex(sample.index, fill_value="") if names else pd.DataFrame()
    return {name: cells[name] for name in names}


def _flag(role: str, name: str) -> str:
    return f"--column {shlex.quote(f'{role}={name}')}"
