"""What machines have predicted: from a user's table to each machine's votes and probabilities."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, counted, listed, quoted, warn
from crowdbayes.data.books import encode, locate, locate_label, text, words
from crowdbayes.data.free_text import is_text
from crowdbayes.data.numerals import numbers
from crowdbayes.data.scheme import Scheme
from crowdbayes.kernels.arrays import Codes, Reals, normalised

MOST_MACHINES = 200
UNNAMED = "machine"


class Said(NamedTuple):
    """One machine's predictions."""

    tasks: Codes
    votes: Codes  # a class for each of those
    probas: Reals | None = None  # (tasks, classes), if it gives more than labels

    def part(self, rows: Any) -> "Said":
        return Said(self.tasks[rows], self.votes[rows], None if self.probas is None else self.probas[rows])


def said_of(tasks: Codes, probas: Reals) -> Said:
    return Said(tasks, probas.argmax(axis=1).astype(np.int32), probas)


class Predictions(NamedTuple):
    tasks: pd.Index  # the book of each machine's tasks
    said: dict[str, Said]
    dropped: dict[str, int]

    def among(self, tasks: pd.Index) -> dict[str, Said]:
        """In the codes of another book, without the tasks that it lacks."""
        places = locate(self.tasks, tasks)
        moved = {name: own._replace(tasks=places[own.tasks]) for name, own in self.said.items()}
        return {name: own.part(own.tasks >= 0) for name, own in moved.items()}


def by_column(table: pd.DataFrame) -> pd.DataFrame:
    """A table with a column of labels for each machine becomes one with a row for each prediction. Any other stays."""
    names = [name for name in table.columns if name not in ("task", "question")]
    if not names or any(
        text(name) in ("label", "worker", "x") or text(name).casefold().startswith("p_") for name in names
    ):
        return table
    table = table if "task" in table else table.rename_axis("task").reset_index()
    names = [
        name
        for name in names
        if table[name].dtype.kind in "iufb" or not is_text(table[name].dropna().astype(str), text(name))
    ]
    parts = {name: table[name].astype(object) for name in names}
    ids = [name for name in ("task", "question") if name in table]
    return (
        table[ids]
        .assign(**{text(name): own for name, own in parts.items()})
        .melt(ids, None, "worker", "label")
        .dropna()
    )


def prediction_rows(given: Any, classes: Any = ()) -> pd.DataFrame:
    """With the columns task and worker. One machine's may come as labels or probabilities by task.

    Other columns are taken for machines, unless one is named for one of the classes.
    """
    table = given.to_frame("label") if isinstance(given, pd.Series) else given
    if not isinstance(table, pd.DataFrame):
        raise InputError(
            "machines must be a DataFrame with the columns task, worker, and label or p_<class>, "
            f"not {type(given).__name__}"
        )
    if table.columns.has_duplicates:
        raise InputError(f"the machines have two columns named {listed(table.columns[table.columns.duplicated()])}")
    if "question" in table and table["question"].nunique() > 1:
        raise InputError("the machines answer several questions; pick one, or use PerQuestion")
    if "task" not in table:
        if isinstance(table.index, pd.MultiIndex) or (table.index.name is None and "worker" in table):
            raise InputError(f"the machines need a column named 'task'; they have {listed(table.columns)}")
        table = table.rename_axis("task").reset_index()
    if not (locate_label(table.columns.drop("task"), classes) >= 0).any():
        table = by_column(table)
    return table if "worker" in table else table.assign(worker=UNNAMED)


def predictions(given: Any, scheme: Scheme, repeats: str = "first") -> Predictions:
    """A row counts by its probabilities if it has any, and else by its label, with its confidence or the usual one."""
    rows = prediction_rows(given, scheme.classes)
    (task, tasks), (machine, names) = encode(rows["task"]), encode(rows["worker"])
    if len(names) > MOST_MACHINES:
        raise InputError(
            f"there are {len(names):,} machines ({listed(names, 3)}), and the limit is {MOST_MACHINES}; "
            "check that the worker column names the machine"
        )
    probas, (votes, strays) = _probabilities(rows, scheme), _votes(rows, scheme)
    if probas is None and "label" not in rows:
        raise InputError(
            f"the machines need a column label, or p_<class> for the classes {listed(scheme.classes)}; "
            f"they have {listed(rows.columns)}"
        )
    soft: Any = np.zeros(len(rows), bool) if probas is None else probas.any(axis=1)
    if probas is not None:
        votes[soft] = probas[soft].argmax(axis=1)
    if (unknown := strays & ~soft).any():
        problem = f"name {listed(rows['label'][unknown].unique())}, but the classes are {listed(scheme.classes)}"
        if (votes < 0).all():
            raise InputError(f"the machines {problem}")
        warn(f"set aside {counted(int(unknown.sum()), 'prediction')}: they {problem}")
    for name, codes in (("task", task), ("worker", machine)):
        if (absent := (codes < 0) & (votes >= 0)).any():
            raise InputError(f"row {rows.index[absent][0]} of the machines has no {name}; fill it in or remove the row")
    kept = np.flatnonzero(votes >= 0)
    again = pd.Index(task[kept] * np.int64(len(names)) + machine[kept]).duplicated(
        "last" if repeats == "last" else "first"
    )
    dropped = {"prediction that names no class": len(rows) - len(kept), "repeated prediction": int(again.sum())}
    kept, said = kept[~again], {}
    sure, n_classes = _shares(rows["confidence"], rows) if "confidence" in rows else None, len(scheme.classes)
    for code, name in enumerate(words(names)):
        if not len(own := kept[machine[kept] == code]):
            continue
        chances = None
        if soft[own].any() or (sure is not None and np.isfinite(sure[own]).any()):
            scores = pd.Series(np.nan if sure is None else sure[own], own)
            level = scores.fillna(scores.dropna().median()).fillna(1.0).to_numpy()[:, None].clip(1e-6)
            chances = level * (votes[own, None] == np.arange(n_classes)) + (1 - level) / n_classes
            chances = chances if probas is None else np.where(soft[own, None], probas[own], chances)
        said[name] = Said(task[own], votes[own], chances)
    return Predictions(tasks, said, {reason: n for reason, n in dropped.items() if n})


def _votes(rows: pd.DataFrame, scheme: Scheme) -> tuple[Codes, Any]:
    """Each row's class or -1; and whether its label is neither a class nor an abstention."""
    if "label" not in rows:
        return np.full(len(rows), -1, np.int32), np.zeros(len(rows), bool)
    codes, book = encode(rows["label"])
    classes = scheme.named_by(book)
    strays = (classes < 0) & (locate_label(book, [*scheme.labels, *scheme.idle]) < 0)
    return np.append(classes, np.int32(-1))[codes], np.append(strays, False)[codes]


def _probabilities(rows: pd.DataFrame, scheme: Scheme) -> Reals | None:
    """(rows, classes), with zeros for a row that has none. The classes without a column share what is left."""
    others = [name for name in rows.columns if name not in ("task", "worker", "label")]
    marked = [name for name in others if text(name).casefold().startswith("p_")]
    columns = marked or ([] if "label" in rows else others)
    classes = scheme.named_by([text(name)[2 * bool(marked) :] for name in columns])
    strays = [name for name, code in zip(columns, classes, strict=True) if code < 0 and marked]
    if (classes < 0).all():
        if marked:
            raise InputError(
                f"the machines have the columns {listed(marked)}, but the classes are {listed(scheme.classes)}"
            )
        return None
    if strays:
        warn(f"ignored the machines' column {listed(strays)}, since the classes are {listed(scheme.classes)}")
    values, given, spent = np.zeros((len(rows), len(scheme.classes))), np.zeros(len(rows), bool), np.zeros(len(rows))
    for name, code in zip(columns, classes, strict=True):
        if code >= 0 or marked:
            own = _shares(rows[name], rows)
            given |= np.isfinite(own)
            spent += (own := np.nan_to_num(own))
            values[:, code] += own * (code >= 0)
    if len(absent := np.setdiff1d(np.arange(len(scheme.classes)), classes)):
        values[:, absent] = (given * np.maximum(1 - spent, 0) / len(absent))[:, None]
    return np.asarray(normalised(values) * values.any(axis=1, keepdims=True))


def _shares(column: "pd.Series[Any]", rows: pd.DataFrame) -> Reals:
    values = numbers(column.set_axis(rows["task"]), "task").to_numpy()
    if len(bad := np.flatnonzero((values < 0) | (values > 1 + 1e-6))):
        raise InputError(
            f"task {quoted(rows['task'].iloc[bad[0]])} has {values[bad[0]]:g} as its {column.name}, which is no "
            "probability; give numbers from 0 to 1, and not percentages or logits"
        )
    return np.asarray(values)
