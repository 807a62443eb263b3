"""What a campaign holds beside the answers, as a `Judge` reads it."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdbayes.data.answers import Coded
from crowdbayes.kernels.arrays import Codes

MOST_FEATURES = 4096
MOST_CELLS = 1 << 24  # tasks × features that are in memory at a time, and that a network learns from

Prediction = tuple[
    str, int, int, bytes | None
]  # a machine, the task's place in a list, and two fields of the kind's own


class Guesses(NamedTuple):
    """Machines' predictions, ready to be stored."""

    tasks: pd.Index
    rows: list[Prediction]
    dropped: dict[str, int]


class Features(NamedTuple):
    places: Codes  # in a list of tasks
    tasks: Sequence[str]
    values: NDArray[np.float32]


class Records(Protocol):
    def attributes(self, workers: pd.Index) -> pd.DataFrame | None: ...

    def some_answers(self) -> list[str]: ...

    def predictions(self, tasks: Sequence[str]) -> list[Prediction]: ...

    def features(self, tasks: Sequence[str]) -> Features | None: ...


class Lesson(NamedTuple):
    """All that a refit learns from. Ids and labels are text."""

    answers: Coded
    gold: "pd.Series[Any]"
    attributes: pd.DataFrame | None
    predictions: list[Prediction]
    features: Features | None
