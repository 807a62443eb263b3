"""A column gets its role from its name. This checks the guess against what the column holds."""

import re
import shlex
from copy import copy
from typing import Any

import pandas as pd

from crowdbayes._errors import InputError, listed, quoted
from crowdbayes.data import columns
from crowdbayes.data.free_text import is_free_text, is_text
from crowdbayes.io.account import Account
from crowdbayes.io.options import Options
from crowdbayes.io.tables.table import Table

SAMPLE = 50_000  # rows
LEAST = 3  # tasks or labels, to tell anything from
FEW = 30  # values of a follow-up
_FOLLOW_UP = re.compile(r"(animal)?count|howmany.*|n|num(ber)?(of.*)?|quantity|individuals|behaviou?rs?|sex|young.*")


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


def is_wide(table: Table, places: dict[str, int], options: Options) -> bool:
    """Whether a table may be. A column named response may hold the text that the other columns judge."""
    if {"task", "worker"} <= places.keys() or "label" in options.columns or options.worker_per_file:
        return False
    if "label" not in places:
        return True
    if "worker" in places or len(table.header) < 3 or columns.key(name := table.header[places["label"]]) == "label":
        return False
    return is_text(peek(table, [name])[name], name)


def task_by_id(table: Table, one_worker: bool) -> dict[str, int]:
    """A column named id is the task's if the workers repeat it, and otherwise only numbers the rows."""
    if not table.has("id"):
        return {}
    at = columns.place_of(table.header, "id")
    return {"task": at} if one_worker or peek(table, ["id"])["id"].duplicated().mean() > 0.25 else {}


def follow_ups(table: Table, taken: set[int], rows: pd.DataFrame) -> pd.DataFrame:
    """The other columns that describe the choice in their row: a count, or a few values that are neither the task's
    nor the worker's."""
    cells = peek(table, [name for at, name in enumerate(table.header) if name and at not in taken], rows)
    found = {}
    for name, own in cells.items():
        given, n = rows[own != ""], own[own != ""].nunique()
        varies = all(own[given.index].groupby(given[role]).nunique().gt(1).any() for role in ("task", "worker"))
        if n and (_FOLLOW_UP.fullmatch(columns.key(name)) or (varies and n <= min(FEW, len(given) / 2))):
            found[name] = own
    for names, how in (
        (found, "read {} as follow-ups"),
        ([name for name in cells if name not in found], "left out {}"),
    ):
        if names:
            table.account.notes.append(how.format(listed(names)) + "; --follow-up names those that describe a choice")
    return pd.DataFrame(found)


def _check_task(sample: pd.DataFrame, table: Table, name: str, spare: list[str]) -> None:
    """A column named task may hold the kind of task, and another the thing that was judged."""
    ids, rivals = sample.filter(["task", "worker", "question"]), _rivals(spare, "task")
    if spare and (repeated := ids.duplicated().mean()) >= 0.5:
        ticks = ids.assign(label=sample["label"]).duplicated().mean() < repeated / 4  # a survey has a row for each
        for rival, cells in peek(table, [*rivals, *spare * (not ticks)], sample).items():
            # Whatever its name, such a column has more values than the other, and the workers share them.
            likely = rival in rivals or (cells.nunique() > ids["task"].nunique() and _mostly_shared(cells, sample))
            if likely and ids.assign(rival=cells).duplicated().mean() < repeated / 4:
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
            others = peek(table, spare, sample)
            likely = [other for other in others if _shared(others[other], sample) and others[other].nunique() > 1]
            likely.sort(key=lambda other: not _varies(others[other], sample))
            raise InputError(
                f"the column {quoted(name)} holds ids or free text ({listed(counts.index, 3)}), and no labels; "
                f"choose with {' or '.join(_flag('label', other) for other in likely[:3] or ['NAME'])}"
            )
    rivals = _rivals(spare, "label")
    if rivals and sample["task"].duplicated().sum() >= LEAST and not _varies(labels, sample):
        for rival, cells in peek(table, rivals, sample).items():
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


def _mostly_shared(cells: "pd.Series[Any]", sample: pd.DataFrame) -> bool:
    return bool(sample["worker"].groupby(cells).transform("nunique").gt(1).mean() > 0.5)


def _varies(cells: "pd.Series[Any]", sample: pd.DataFrame) -> bool:
    """Whether the workers of one task ever differ."""
    return bool(cells.groupby([sample[role] for role in ("task", "question") if role in sample]).nunique().gt(1).any())


def peek(table: Table, names: list[str], sample: pd.DataFrame | None = None) -> dict[str, "pd.Series[Any]"]:
    """Other columns, which are read only once a guess is in doubt."""
    if not names:
        return {}
    again = copy(table)
    again.account = Account("")
    cells = again.named(names, ragged=True)
    cells = cells if sample is None else cells.reindex(sample.index, fill_value="")
    return {name: cells[name] for name in names}


def _flag(role: str, name: str) -> str:
    return f"--column {shlex.quote(f'{role}={name}')}"
