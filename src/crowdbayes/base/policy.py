"""When to stop."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, real, whole
from crowdbayes.kernels.arrays import Codes, Flags, Reals
from crowdbayes.kernels.sequential import UNLIMITED

OPEN, RETIRED, NEEDS_EXPERT = range(3)
STATUSES = pd.Index(["open", "retired", "needs_expert"])
THRESHOLD = 0.95
Threshold: TypeAlias = "float | Mapping[Any, float] | Sequence[float] | pd.Series[float]"  # for all, or by class


class Stops(NamedTuple):
    """Where each task stops."""

    label: Any  # as a `Judge` has them
    confidence: Reals
    probas: Reals  # by side
    used: Codes
    status: Codes


@dataclass(frozen=True)
class Policy:
    thresholds: Reals  # by side
    least: int = 1
    most: int = UNLIMITED

    @classmethod
    def of(cls, levels: Sequence[Any], least: Any, most: Any) -> Self:
        """From a user's arguments, of which the last two may be None."""
        thresholds = np.array([real("threshold", level, 0.5, 1, "[)") for level in levels])
        most = UNLIMITED if most is None else min(whole("max_answers", most, 0), UNLIMITED)
        least = min(most, 1) if least is None else whole("min_answers", least, 0)
        if least > most:
            raise InputError(f"min_answers ({least}) cannot exceed max_answers ({most})")
        return cls(thresholds, least, most)

    @classmethod
    def endless(cls, n_sides: int) -> Self:
        """It takes every answer."""
        return cls(np.full(n_sides, THRESHOLD), UNLIMITED)

    def status(self, passed: Any, used: Codes) -> Codes:
        return np.where(passed, RETIRED, NEEDS_EXPERT * (used >= self.most))


def decision_table(
    labels: dict[str, Any], confidence: Reals, used: Codes, status: Codes, tasks: pd.Index
) -> pd.DataFrame:
    """labels holds the column label, and any others that go last. A task with no label has no confidence."""
    columns = {
        "label": labels["label"],
        "confidence": np.where(pd.isna(labels["label"]), np.nan, confidence),
        "answers_used": used.astype(np.int64),
        "status": STATUSES.take(status),
    }
    more = {f"{name}_label" if name in columns else name: own for name, own in labels.items() if name != "label"}
    return pd.DataFrame(columns | more, index=tasks, copy=False)


def blanked(labels: Any, blank: Flags) -> Any:
    """Missing where a task has none. Whole numbers stay whole."""
    if not blank.any():
        return labels
    given = pd.Series(labels)
    return (given.convert_dtypes() if given.dtype.kind in "iub" else given).mask(blank).array
