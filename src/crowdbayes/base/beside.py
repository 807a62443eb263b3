"""What a model of a `SheetJudge` is given beside the answers: gold, workers' attributes and machines.

A machine is a worker whose answers come first and cost nothing, so it is weighed as any other is.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed
from crowdbayes.base.model import Described
from crowdbayes.data.answers import Answers, Coded, coded
from crowdbayes.data.books import locate, words
from crowdbayes.data.gold import check_known
from crowdbayes.data.numerals import EXACT
from crowdbayes.io.export import Export
from crowdbayes.kernels.arrays import Offsets
from crowdbayes.kernels.segments import owners


class Beside(NamedTuple):
    attributes: pd.DataFrame | None = None  # by worker, as folded text
    machines: Sequence[str] = ()
    free: "pd.Series[int] | None" = None  # by task: its predictions
    gold: "pd.Series[Any] | None" = None  # by task, as text
    dropped: Mapping[str, int] = {}  # of the rows, before machines and people were joined


def beside_of(model: object) -> Beside:
    return getattr(model, "_beside", Beside())


def with_beside(model: Described, beside: Beside) -> Described:
    vars(model)["_beside"] = beside
    return model


def with_free(answers: Coded, guesses: Coded) -> tuple[Coded, Offsets]:
    """With predictions as the first answers of their tasks; and how many of those each task has."""
    if len(answers):
        check_known(guesses.tasks, locate(guesses.tasks, answers.tasks), answers.tasks, "the machines", quiet=True)
    if len(both := guesses.workers[locate(guesses.workers, answers.workers) >= 0]):
        raise InputError(f"{listed(both)} is both a machine and a worker of the answers; remove it from the answers")
    tasks = answers.with_tasks(guesses.tasks).tasks
    frames = [
        as_rows(one).assign(task=tasks[locate(one.tasks, tasks)][owners(one.indptr)]) for one in (guesses, answers)
    ]
    joined = coded(
        pd.concat([frame.astype({"worker": object}) for frame in frames], ignore_index=True), "all"
    ).with_tasks(tasks)
    free = np.append(guesses.sizes, 0)[locate(joined.tasks, guesses.tasks)]
    return replace(joined, dropped=answers.dropped | guesses.dropped), free


def as_rows(answers: Coded) -> pd.DataFrame:
    """Task by task, in order of arrival. Labels are text, as they are stored."""
    order = answers.order
    columns = {"task": answers.tasks[owners(answers.indptr)], "worker": answers.workers[answers.worker[order]]}
    rows = pd.DataFrame(columns | {"label": words(answers.labels).to_numpy(object)[answers.label[order]]})
    rows.attrs["decimal"] = EXACT
    return rows


def as_table(data: Any) -> pd.DataFrame:
    """Any form of one question's answers."""
    if isinstance(data, Export | Answers):
        return data.answers if isinstance(data, Export) else data.to_frame()
    if isinstance(data, Coded):
        return as_rows(data)
    return pd.DataFrame([data]) if isinstance(data, Mapping) else cast(pd.DataFrame, data)
