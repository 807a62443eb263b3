"""Machines and features in a rehearsal, which knows the tasks by their codes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes.data.answers import Coded
from crowdbayes.data.books import encode, locate
from crowdbayes.data.gold import check_known
from crowdbayes.data.predictions import predictions
from crowdbayes.kernels.arrays import Reals
from crowdbayes.models.base import Estimator, clone, solved
from crowdbayes.models.machines.network import Described, folds_for
from crowdbayes.models.posing import pose


def from_everything(
    template: Estimator, answers: Coded, gold: Any, workers: Any, machines: Any, features: Any
) -> Reals:
    """The probabilities of a campaign that had bought every answer. The last two have the tasks' codes."""
    problem = pose(template, answers, gold, workers)
    if machines is not None:
        problem = replace(
            problem, machines=predictions(machines, problem.scheme).among(pd.RangeIndex(len(answers.tasks)))
        )
    if features is not None:
        codes, values = features["task"].to_numpy(np.int32), features.drop(columns="task").to_numpy(np.float32)
        problem = replace(problem, described=Described(codes, values, folds_for(map(str, codes))))
    return solved(clone(template), problem).probas


def by_codes(rows: pd.DataFrame, tasks: pd.Index, what: str) -> pd.DataFrame:
    codes, ids = encode(rows["task"])
    check_known(ids, places := locate(ids, tasks), tasks, what, quiet=True)
    return rows.assign(task=(codes := np.append(places, -1)[codes]))[codes >= 0]
