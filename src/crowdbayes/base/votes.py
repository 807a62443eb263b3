"""The rules that stop by counting votes."""

from typing import Any

import numpy as np
import pandas as pd

RULES = 12  # settings of each


def settings_up_to(longest: int) -> list[int]:
    return [int(n) for n in np.unique(np.geomspace(1, longest, RULES).round())]


def leads(task: Any, named: Any) -> Any:
    """For answers in order within each task: the greatest lead that any class has had before each.

    named is each answer's class, or -1.
    """
    # After each vote, how many its class has. The running maxima of that give the best count and the runner-up's.
    nth = (pd.Series(task).groupby([task, named]).cumcount().to_numpy() + 1) * (named >= 0)
    second = pd.Series(task).groupby([task, nth]).cumcount().to_numpy() > 0
    best, next_best = (pd.Series(n).groupby(task).cummax().to_numpy() for n in (nth, nth * second))
    return pd.Series(best - next_best).groupby(task).cummax().groupby(task).shift(fill_value=0).to_numpy()
