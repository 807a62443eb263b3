"""Tables with a column for each worker, as cleanlab takes them."""

import re
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed, warn
from crowdbayes.data.books import fold
from crowdbayes.data.columns import ANSWERS, TASKS, TRUTH, candidates, key, recognised

_VERDICT = re.compile(
    rf"({TRUTH['truth'].replace(' ', '|')}|goldstandard|true|actual|reference|gt|key|answerkey|majority(vote)?"
    r"|consensus|final|adjudicated|aggregated?|predicted|prediction)(label|class|answer|value)?s?|labels?|ytrue"
)


def is_verdict(name: object) -> bool:
    """Whether a name is that of the truth, or of a result that was made from the answers, and so of no worker."""
    words = re.split(r"[\W_]+", str(name).casefold())
    return bool(_VERDICT.fullmatch(key(name))) or "truth" in words or (words[0] == "true" and len(words) > 1)


def strangers(cells: pd.DataFrame) -> list[bool]:
    """Columns of answers share their labels. These do not."""
    counts = [column[column != ""].value_counts() for _, column in cells.items()]
    counts = [count.groupby(count.index.map(fold)).sum() for count in counts]
    users = pd.concat(counts).index.value_counts() if counts else pd.Series([0])
    shared = users.index[users > max(1, np.nan_to_num(users.max()) // 4)]
    return [count[count.index.isin(shared)].sum() < count.sum() / 2 for count in counts]


def is_wide(data: Any) -> bool:
    """Only where nothing else is likely: no column is named as a long table's, and the labels are shared, with gaps."""
    if not isinstance(data, pd.DataFrame) or "worker" in data or recognised(list(map(str, data)), ANSWERS, {}):
        return False
    gaps = data.isna().any().to_numpy()
    if gaps.sum() < 2:
        return False
    alien = np.array(strangers(data))
    return not (alien & ~gaps).any() and 2 * alien.sum() < len(alien)


def lengthened(table: Any) -> tuple[pd.DataFrame, pd.Index]:
    """A row for each answer, and all tasks."""
    if not isinstance(table, pd.DataFrame | np.ndarray) or table.ndim != 2:
        raise InputError("a wide table is a DataFrame or a two-dimensional array, with a column for each worker")
    table = pd.DataFrame(table)
    if len(ids := candidates(list(map(str, table)), "task", TASKS["task"])) == 1:
        table = table.set_index(table.columns[ids[0]])
    for role, names in (("task", table.index), ("worker", table.columns)):
        if names.has_duplicates or names.nlevels > 1:
            raise InputError(f"each {role} of a wide table needs one name of its own; it has {listed(names)}")
    if verdicts := [name for name in table if is_verdict(name)]:
        warn(f"left out the column {listed(verdicts)}, which is no worker's; if it is, rename it")
        table = table.drop(columns=verdicts)
    if not all(alien := strangers(table)):
        for name in table.columns[alien]:
            if len(table) > 2 and table[name].nunique() == len(table):
                raise InputError(f"the column {listed([name])} holds ids and no answers; drop it, or make it the index")
    values = table.to_numpy()
    row, column = np.nonzero(pd.notna(values))
    labels = pd.Series(values[row, column]).infer_objects()
    if labels.dtype.kind == "f" and (labels.abs() < 2**53).all() and (labels % 1 == 0).all():
        labels = labels.astype(np.int64)  # only the gaps made them floats
    return pd.DataFrame({"task": table.index[row], "worker": table.columns[column], "label": labels}), table.index
