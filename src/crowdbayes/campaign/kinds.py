"""The kinds of model that a campaign can follow: of one question's classes, of whole subjects, of numbers or marks."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from crowdbayes.campaign.judge import Judge
from crowdbayes.campaign.measures import MeasureJudge
from crowdbayes.campaign.subjects import SubjectJudge
from crowdbayes.models.base import Estimator, fit_of, is_fitted, scorer_of, settings_of, stored
from crowdbayes.models.blank import blank_scorer
from crowdbayes.models.fitted import Fit
from crowdbayes.models.kinds import MEASURES, measure_from
from crowdbayes.models.measures import Measure, stored_measure
from crowdbayes.models.registry import restore, unfitted
from crowdbayes.models.subjects.estimators import KINDS, SubjectModel, restore_subjects, stored_subjects

Model = Estimator | SubjectModel | Measure[Any]


def judge_of(model: Model, attributes: Callable[[pd.Index], pd.DataFrame | None]) -> tuple[Judge, Fit | None]:
    if isinstance(model, SubjectModel):
        return SubjectJudge(model), None
    if isinstance(model, Measure):
        return MeasureJudge(model), None
    if is_fitted(model):
        return Judge(scorer_of(model), attributes), fit_of(model)
    return Judge(blank_scorer(model), attributes), None


def content_of(model: Model) -> dict[str, Any]:
    if isinstance(model, SubjectModel):
        return stored_subjects(model)
    if isinstance(model, Measure):
        return stored_measure(model)
    return stored(model) if is_fitted(model) else settings_of(model)


def model_from(content: dict[str, Any]) -> Model:
    if content["model"] in KINDS:
        return restore_subjects(content)
    if content["model"] in MEASURES:
        return measure_from(content)
    return restore(content) if "fit" in content else unfitted(content)
