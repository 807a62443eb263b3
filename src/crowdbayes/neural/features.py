"""Features from an array, a frame, a Dataset or a folder, as batches by task."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from crowdbayes._errors import InputError, counted, listed, warn
from crowdbayes.data.books import locate, text
from crowdbayes.data.features import as_numbers, check_tasks, not_finite, texts_in
from crowdbayes.neural.embeddings import embedded, items_of
from crowdbayes.neural.encoders import Encoder
from crowdbayes.neural.folders import open_folder

Recipe = dict[str, Any]  # what prediction must know to prepare features as the fit did


class Encoding(NamedTuple):
    encoder: Any = None
    device: Any = "auto"
    progress: bool = False


PLAIN = Encoding()


@dataclass(frozen=True)
class Features:
    tasks: pd.Index
    recipe: Recipe  # always has the shape of one task's features
    _read: Callable[[Any], Tensor]  # by position in the source
    _positions: Any
    encoding: Encoding

    def __len__(self) -> int:
        return len(self.tasks)

    def batch(self, rows: Any) -> Tensor:
        values = self._read(self._positions[rows])
        if values.is_floating_point() and not torch.isfinite(values.sum()):
            bad = ~torch.isfinite(values.reshape(len(values), -1)).all(dim=1)
            if bad.any():
                raise not_finite(self.tasks[rows][bad.numpy()][0])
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
    source: Any,
    tasks: Any = None,
    recipe: Recipe | None = None,
    answered: pd.Index | None = None,
    encoding: Encoding = PLAIN,
) -> Features:
    """recipe comes from the fit, if there has been one. answered lists the tasks of the answers that came along."""
    more: Recipe = {}
    if "encoder" in recipe if recipe else encoding.encoder is not None or texts_in(source) is not None:
        table, more = _encoded(source, recipe, answered, encoding)
        source, tasks = table.to_numpy(), table.index
    elif isinstance(source, str | os.PathLike):
        source, more = open_folder(source, recipe)
        source.allow_suffixes([] if answered is None else answered)
    if isinstance(source, pd.DataFrame):
        source = source.set_index("task") if "task" in source.columns else source
        tasks, more = source.index, {"columns": [text(name) for name in source.columns]}
        source = as_numbers(source, (more | (recipe or {}))["columns"])
    if isinstance(source, np.ndarray | Tensor | list):
        read = _array_reader(source)
    elif hasattr(source, "__getitem__") and hasattr(source, "__len__"):
        read, tasks = _dataset_reader(source), getattr(source, "tasks", None) if tasks is None else tasks
    else:
        raise InputError(
            "features must be an array, a DataFrame indexed by task, a Dataset with a length, texts or a folder"
        )
    if not len(source):
        raise InputError("the features have no rows")
    ids = _ids(len(source), tasks, answered)
    shape = list(read(np.zeros(1, np.int64)).shape[1:])
    if recipe is not None and shape != recipe["shape"]:
        raise InputError(
            f"each task's features have the shape {tuple(shape)}, and the fit had {tuple(recipe['shape'])}"
        )
    return Features(ids, more | {"shape": shape}, read, np.arange(len(ids)), encoding)


def _encoded(
    source: Any, recipe: Recipe | None, answered: pd.Index | None, how: Encoding
) -> tuple[pd.DataFrame, Recipe]:
    """A fitted model needs the very encoder that it was trained on, wherever that is now."""
    items, kind = items_of(source, () if answered is None else answered)
    if recipe and kind != recipe["kind"]:
        raise InputError(f"the model was trained on {recipe['kind']}s, and these are {kind}s")
    name = how.encoder if not recipe or how.encoder not in (None, "auto") else recipe["encoder"]
    encoder = Encoder(name, kind, how.device, recipe["revision"] if recipe else None)
    if recipe and encoder.fingerprint != recipe["fingerprint"]:
        raise InputError(
            f"the encoder {encoder.name} is not the one that the model was trained on; restore it, or train again"
        )
    more = {"kind": kind, "encoder": encoder.name, "revision": encoder.revision, "fingerprint": encoder.fingerprint}
    return embedded(items, encoder, how.progress), more


def _ids(n: int, tasks: Any, answered: pd.Index | None) -> pd.Index:
    if tasks is None:
        tasks = pd.RangeIndex(n)
        if answered is not None and len(answered) == n and (locate(answered, tasks) < 0).any():
            warn(f"the features' rows are read as the tasks, sorted ({listed(answered, 3)}); tasks= names them")
            tasks = answered
    ids: pd.Index = pd.Index(tasks).rename("task")
    if len(ids) != n:
        raise InputError(f"the features have {counted(n, 'row')}, and tasks names {len(ids):,}")
    check_tasks(ids)
    return ids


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
