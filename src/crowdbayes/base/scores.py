"""How a table of labels from any tool scores against the truth."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, quoted
from crowdbayes.data.books import encode


class Scores(NamedTuple):
    figures: dict[str, float]
    n_tasks: int
    n_missing: int  # tasks of the truth that have no result, and are left out
    by_class: pd.DataFrame | None = None
    evaluation: Any = None  # of classes, for its picture


def one_each(table: pd.DataFrame) -> pd.DataFrame:
    if (again := pd.Index(encode(table.index)[0]).duplicated()).any():
        raise InputError(
            f"task {quoted(table.index[again][0])} has several rows. Workers' answers go to aggregate first, and a "
            "survey's choices need --survey"
        )
    return table


def class_rates(labelled: Any, true: Any, both: Any, names: pd.Index) -> pd.DataFrame:
    with np.errstate(invalid="ignore"):
        rates = {"precision": both / labelled, "recall": both / true, "f1": 2 * both / (labelled + true)}
    sizes = {"n_true": true.astype(np.int64), "n_labelled": np.rint(labelled).astype(np.int64)}
    return pd.DataFrame(sizes | rates, names.rename("class"))
