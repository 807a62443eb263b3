"""How answers are judged before anything has been learned."""

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError
from crowdbayes.data import priors
from crowdbayes.data.books import as_list, book_of, locate_label
from crowdbayes.data.scheme import declared, scheme_for
from crowdbayes.kinds.classes.consensus.calibration import BASE, FLATTERY, SLOPE, Calibration
from crowdbayes.kinds.classes.consensus.dependence import USUAL
from crowdbayes.kinds.classes.consensus.hierarchy import usual_skill
from crowdbayes.kinds.classes.estimator import Estimator
from crowdbayes.kinds.classes.scorer import Scorer

USUAL_DISCOUNT = Calibration(BASE + SLOPE * USUAL, 1 - FLATTERY, 0.0, np.zeros(0), np.zeros(0)).power


def blank_scorer(settings: Estimator, part: bool = False) -> Scorer:
    """Every worker has the usual skill, and they err together as much as usual. The settings must name the classes.

    A part of a workflow may have only one, as a box does that says "Wow!".
    """
    classes = as_list(declared(settings))
    if len(classes) < (1 if part else 2):
        raise InputError(
            "a model that is not fitted must name two or more classes, "
            'as in Consensus(classes=["yes", "no"]) or with --class for each'
        )
    labels = [*(settings.label_classes or {}), *as_list(settings.abstain)]
    labels += [name for name, at in zip(classes, locate_label(classes, labels), strict=True) if at < 0]
    scheme = scheme_for(settings, book_of(labels))
    fixed, n = priors.class_prior(settings.class_prior, scheme.classes, declared(settings)), len(scheme.classes)
    log_prior = np.log(np.full(n, 1 / n) if fixed is None else fixed)
    table = usual_skill(n) * scheme.nearness()[None]
    return Scorer(
        scheme,
        pd.Index([]),
        table,
        np.zeros(0, np.int32),
        log_prior,
        USUAL_DISCOUNT,
        repeats=settings.repeats,
        declared=declared(settings),
    )
