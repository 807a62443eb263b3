"""How a rehearsal scores numbers and marks."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import CrowdWarning, InputError
from crowdbayes.data.answers import Answers, Coded
from crowdbayes.data.books import words
from crowdbayes.models.assessor import Assessor, listed_answers
from crowdbayes.models.kinds import assessor_of


def from_answers(blank: Assessor, answers: Coded, gold: dict[str, str]) -> tuple[Assessor, Any]:
    """A fit to these answers alone, and its labels."""
    with warnings.catch_warnings(action="ignore", category=CrowdWarning):
        model = blank.refitted(Answers(answers).to_frame().astype(str), pd.Series(gold, dtype=object))
    fitted = blank if model is None else assessor_of(model)
    return fitted, fitted.assess(listed_answers(answers))[0]


class MeasureMarker:
    """A label is as right as the fit to all answers says: that sets the tolerance, or how near a point must be."""

    def __init__(self, blank: Assessor, answers: Coded, truth: Any, gold: dict[str, str]) -> None:
        self.assessor, self.everything = from_answers(blank, answers, gold)
        self.n_answers, tasks = len(answers), words(answers.tasks)
        known = None if truth is None else self.assessor.known(truth, "the truth")
        actual = self.everything if known is None else np.array([known.get(task, "") for task in tasks], object)
        self.scored = (actual != "") & ~tasks.isin(list(gold))
        self.actual = actual[self.scored]
        if not self.scored.any():
            raise InputError("no task has truth that is not also gold, so nothing can be scored")

    def __call__(self, labels: Any, paid: int) -> "pd.Series[float]":
        own = np.where(pd.isna(labels), "", labels)[self.scored]
        ours, true = (pd.Series(self.assessor.shown(side)["label"], dtype=float) for side in (own, self.actual))
        figures = {"answers_used": paid / len(labels), "share": paid / self.n_answers}
        figures["accuracy"] = self.assessor.agreement(own, self.actual).mean()
        return pd.Series(figures | {"mean_error": (ours - true).abs().mean()})
