"""The table of labels that the commands write."""

from typing import Any

import numpy as np
import pandas as pd

from crowdbayes.data.scheme import Scheme
from crowdbayes.kernels.sequential import decide


def label_table(probas: pd.DataFrame, n_answers: Any = None, scheme: Scheme | None = None) -> pd.DataFrame:
    values = probas.to_numpy()
    best, n_tied = scheme.decide(values) if scheme else decide(values)
    shown = scheme.shown if scheme else range(values.shape[1])
    columns = {"label": probas.columns.take(best), "confidence": values[np.arange(len(values)), best]}
    columns |= {} if n_answers is None else {"n_answers": n_answers}
    columns |= {"tie": n_tied > 1} | {f"p_{probas.columns[j]}": values[:, j] for j in shown}
    return pd.DataFrame(columns, probas.index, copy=False)
