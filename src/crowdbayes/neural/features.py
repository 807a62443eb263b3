"""Features from an array, a frame, a Dataset or a folder, as batches by task."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from crowdbayes._errors import InputError, counted, listed, quoted, warn
from crowdbayes.data.books import encode, locate, text
from crowdbayes.neural.folders import open_folder

Recipe = dict[str, Any]  # what prediction must know to prepare features as the fit did


@dataclass(frozen=True)
class Features:
    tasks: pd.Index
    recipe: Recipe  # always has the shape of one task's features
    _read: Callable[[Any], Tensor]  # by position in the source
    _positions: Any

    def __len__(self) -> int:
        return len(self.tasks)

    def batch(self, rows: Any) -> Tensor:
        values = self._read(self._positions[rows])
        if values.is_floating_point() and not torch.isfinite(values.sum()):
            bad = ~torch.isfinite(values.reshape(len(values), -1)).all(dim=1)
            if bad.any():
                task = self.tasks[rows][bad.numpy()][0]
                raise InputError(
                    f"the features of task {quoted(task)} hold NaN or infinity; fill them in or drop the task"
                )
        return values

    def of(self, tasks: pd.Index, what: str = "answers") -> "Features":
        places = locate(tasks, self.tasks)
        if (places < 0).any():
            absent = tasks[places < 0]
            raise InputError(
                f"the features miss {counted(len(absent), 'task')} that the {what} have ({listed(absent, 3)}); "
                f"they are for {listed(self.tasks, 3)}"
            )
        return replace(self, tasks=tasks, _positions=self._positions[places])


def as_features(
    source: Any, tasks: Any = None, recipe: Recipe | None = None, answered: pd.Index | None = None
) -> Features:
    """recipe comes from the fit, if there has been one. answered lists the tasks of the answers that came along."""
    more: Recipe = {}
    if isinstance(source, str | os.PathLike):
        source, more = open_folder(source, recipe)
        source.allow_suffixes([] if answered is None else answered)
    if isinstance(source, pd.DataFrame):
        source = source.set_index("task") if "task" in source.columns else source
        tasks, more = source.index, {"columns": [text(name) for name in source.columns]}
        source = _numbers(source, (more | (recipe or {}))["columns"])
    if isinstance(source, np.ndarray | Tensor | list):
        read = _array_reader(source)
    elif hasattr(source, "__getitem__") and hasattr(source, "__len__"):
        read, tasks = _dataset_reader(source), getattr(source, "tasks", None) if tasks is None else tasks
    else:
        raise InputError("features must be an array, a DataFrame indexed by task, a Dataset with a length, or a folder")
    if not len(source):
        raise InputError("the features have no rows")
    ids = _ids(len(source), tasks, answered)
    shape = list(read(np.zeros(1, np.int64)).shape[1:])
    if recipe is not None and shape != recipe["shape"]:
        raise InputError(
            f"each task's features have the shape {tuple(shape)}, and the fit had {tuple(recipe['shape'])}"
        )
    return Features(ids, more | {"shape": shape}, read, np.arange(len(ids)))


def _ids(n: int, tasks: Any, answered: pd.Index | None) -> pd.Index:
    if tasks is None:
        tasks = pd.RangeIndex(n)
        if answered is not None and len(answered) == n and (locate(answered, tasks) < 0).any():
            warn(f"the features' rows are read as the tasks, sorted ({listed(answered, 3)}); tasks= names them")
            tasks = answered
    ids: pd.Index = pd.Index(tasks).rename("task")
    if len(ids) != n:
        raise InputError(f"the features have {counted(n, 'row')}, and tasks names {len(ids):,}")
    codes, book = encode(ids)
    if len(book) < n:
        raise InputError(
            f"the features have an empty or repeated task, {quoted(ids[(codes < 0) | pd.Index(codes).duplicated()][0])}"
        )
    return ids


def _numbers(frame: pd.DataFrame, wanted: list[str]) -> Any:
    places = locate(pd.Index(wanted), pd.Index([text(name) for name in frame.columns]))
    if (places < 0).any() or len(set(wanted)) < len(wanted):
        absent = [name for name, place in zip(wanted, places, strict=True) if place < 0]
        raise InputError(
            f"the features lack the column {listed(absent)}" if absent else "two feature columns have one name"
        )
    try:
        return frame.iloc[:, places].to_numpy(np.float32, na_value=np.nan)
    except (TypeError, ValueError):
        bad = frame.apply(pd.to_numeric, errors="coerce").isna() & frame.notna()
        row, column = np.argwhere(bad.to_numpy())[0]
        raise InputError(
            f"the feature {quoted(frame.columns[column])} of task {quoted(frame.index[row])} is "
            f"{quoted(frame.iat[row, column])}, which is not a number such as 1.5"
        ) from None


def _array_reader(source: Any) -> Callable[[Any], Tensor]:
    array = source.detach().cpu().numpy() if isinstance(source, Tensor) else np.asarray(source)
    if array.ndim < 2 or array.dtype.kind not in "biuf" or not array[:1].size:
        raise InputError(f"features must be numbers with a row per task, not {array.dtype} of shape {array.shape}")
    keep = isinstance(source, Tensor) and array.dtype.kind == "i"  # such as tokens for an embedding
    return lambda rows: torch.from_numpy(np.ascontiguousarray(array[rows], None if keep else np.float32))


def _dataset_reader(source: Any) -> Callable[[Any], Tensor]:
    def one(row: int) -> Tensor:
        item = source[row]
        value = torch.as_tensor(item[0] if isinstance(item, tuple) else item)  # never the target of an (x, y) pair
        return value if value.dtype in (torch.int32, torch.int64) else value.float()

    def read(rows: Any) -> Tensor:
        items = [one(row) for row in rows.tolist()]
        if len(shapes := {tuple(item.shape) for item in items}) > 1:
            raise InputError(f"the dataset's items must have one shape, and have {' and '.join(map(str, shapes))}")
        return torch.stack(items)

    return read
