"""How good some sets of choices are, against the truth."""

from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed
from crowdbayes.base.scores import Scores, class_rates
from crowdbayes.data.books import as_list, fold, locate, text
from crowdbayes.data.gold import check_known
from crowdbayes.data.replies import means_nothing, one_set, ticked


def score_choices(table: pd.DataFrame, truth: "pd.Series[Any]", nothing: Any = None) -> Scores:
    """A task's choices are in one cell, or each in a row. It is right if the two sets are the same."""
    if "label" not in table:
        raise InputError(f"found no column for the choice among {listed(table.columns, 12)}")
    spelling: dict[str, str] = {}

    def sets(cells: "pd.Series[Any]") -> "pd.Series[Any]":
        found: dict[str, set[str]] = {}
        for task, cell in cells.dropna().items():
            names = (name for name in ticked(cell) if not means_nothing(name, as_list(nothing)))
            found.setdefault(text(task), set()).update(spelling.setdefault(fold(name), name) for name in names)
        return pd.Series(found, dtype=object)

    rows = truth.dropna().groupby(level=0, sort=False)
    agreed = {task: one_set(cells.tolist(), task, "the truth", as_list(nothing)) for task, cells in rows}
    ours, theirs = sets(table["label"]), sets(pd.Series(agreed, dtype=object))
    check_known(theirs.index, places := locate(theirs.index, ours.index), ours.index, "the truth", quiet=True)
    pairs = list(zip(ours.iloc[places[places >= 0]], theirs[places >= 0], strict=True))
    sides = [own for own, _ in pairs], [true for _, true in pairs], [own & true for own, true in pairs]
    names = pd.Index(sorted(spelling.values()))
    labelled, true, both = [
        pd.Series(side).explode().value_counts().reindex(names, fill_value=0).to_numpy(float) for side in sides
    ]
    sums = [own.sum(keepdims=True) for own in (labelled, true, both)]
    pooled = class_rates(sums[0], sums[1], sums[2], pd.Index([""])).iloc[0]
    figures = {"accuracy": float(np.mean([own == true for own, true in pairs]))}
    figures |= {name: float(pooled[name]) for name in ("precision", "recall", "f1")}
    return Scores(figures, len(pairs), len(theirs) - len(pairs), class_rates(labelled, true, both, names))
