"""Workers' attributes, aligned with the workers and reduced to groups."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, counted, listed, quoted, warn
from crowdbayes.data.books import encode, fold, locate, locate_label
from crowdbayes.kernels.arrays import Codes, Flags

MISSING = ""


def align_attributes(table: Any, by: Sequence[Any], workers: pd.Index) -> tuple[pd.DataFrame, Flags]:
    """The chosen attributes as folded text with a row per worker, and which workers the table lists."""
    if not by:
        return pd.DataFrame(index=workers), np.ones(len(workers), bool)
    if table is None:
        raise InputError(f"grouping by {listed(by)} needs the workers' attributes: pass workers= or --workers")
    if not isinstance(table, pd.DataFrame):
        raise InputError("workers must be a DataFrame indexed by worker, as read_workers returns")
    if "worker" in table.columns:
        table = table.set_index("worker")
    places = locate_label(by, table.columns)
    if (places < 0).any():
        unknown = [name for name, place in zip(by, places, strict=True) if place < 0]
        raise InputError(f"the workers have no attribute {listed(unknown)}; they have {listed(table.columns)}")
    folded = pd.DataFrame({name: _folded(table.iloc[:, at]) for name, at in zip(by, places.tolist(), strict=True)})
    codes = encode(table.index)[0]
    rows_with_ids = folded.set_index(pd.Index(codes)).reset_index(allow_duplicates=True)
    distinct = (codes >= 0) & ~rows_with_ids.duplicated().to_numpy()
    ids, folded = table.index[distinct], folded[distinct]
    twice = pd.Index(codes[distinct]).duplicated()
    if twice.any():
        raise InputError(f"worker {quoted(ids[twice][0])} has two rows with different attributes; keep one")
    rows = locate(workers, ids)
    aligned = {name: np.append(folded[name].to_numpy(object), MISSING)[rows] for name in folded}
    return pd.DataFrame(aligned, index=workers, dtype=object), rows >= 0


def training_attributes(table: Any, by: Sequence[Any], workers: pd.Index) -> pd.DataFrame:
    """As align_attributes, but says so when the table leaves workers out."""
    attributes, found = align_attributes(table, by, workers)
    if not found.any():
        raise InputError(
            f"none of the answers' workers ({listed(workers, 3)}) is in the table of attributes; "
            "check that it is indexed by worker, with the same ids"
        )
    if not found.all():
        absent = workers[~found]
        warn(f"no attributes for {counted(len(absent), 'worker')} ({listed(absent, 3)}); they count as missing")
    return attributes


def crossed(attributes: pd.DataFrame) -> tuple[Codes, list[tuple[str, ...]]]:
    """Each worker's group, and the groups: the combinations of values that occur, sorted."""
    keys = list(attributes.itertuples(index=False, name=None)) or [()] * len(attributes)
    groups = sorted(set(keys))
    return group_codes(attributes, groups), groups


def group_codes(attributes: pd.DataFrame, groups: Sequence[Sequence[str]]) -> Codes:
    """Each worker's place among groups, or -1."""
    places = {tuple(key): code for code, key in enumerate(groups)}
    keys = list(attributes.itertuples(index=False, name=None)) or [()] * len(attributes)
    return np.array([places.get(key, -1) for key in keys], np.int32)


def _folded(column: "pd.Series[Any]") -> Any:
    codes, book = encode(column)
    return np.array([*map(fold, book), MISSING], object)[codes]
