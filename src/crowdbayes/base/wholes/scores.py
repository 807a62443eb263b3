"""How some spans, texts, rankings or outlines from any tool score against the truth."""

import pandas as pd

from crowdbayes._errors import InputError
from crowdbayes.base.scores import Scores
from crowdbayes.base.sheet_judge import SheetJudge


def score_wholes(judge: SheetJudge, labels: pd.DataFrame, truth: pd.DataFrame) -> Scores:
    """Both are tables like the answers. A task that a table of spans or outlines lacks has none."""
    found, true = judge.known(labels, "the labels"), judge.known(truth, "the truth")
    if not found.keys() & true.keys():
        raise InputError("the labels and the truth have no task in common; use the same ids")
    if {"start", "polygon"} & set(labels):
        found = dict.fromkeys(true, "[]") | found
    tasks = [task for task in true if task in found]
    right = judge.agreement([found[task] for task in tasks], [true[task] for task in tasks])
    return Scores(
        {"accuracy": float(right.mean()), "wholly_right": float((right == 1).mean())},
        len(tasks),
        len(true) - len(tasks),
    )
