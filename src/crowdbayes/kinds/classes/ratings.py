"""Classes and grades, as agreement sees them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes.base.ratings import Level, Ratings
from crowdbayes.data.books import words
from crowdbayes.kinds.classes.posing import pose


def class_ratings(settings: Any, data: Any, machines: Any) -> Ratings:
    """Grades that are numbers keep their values, and others count from 1."""
    problem = pose(
        replace(settings, by=None) if hasattr(settings, "by") else settings, data, None, None, machines=machines
    )
    scheme, answers, values = problem.scheme, problem.answers, None
    classes, place = scheme.classes[scheme.shown], np.append(np.argsort(scheme.shown), -1).astype(np.int32)
    if scheme.rank is not None:
        values = pd.to_numeric(pd.Series(words(classes)), errors="coerce").to_numpy(np.float64)
        values = values if (np.diff(values) > 0).all() else np.arange(1.0, len(classes) + 1)
    named = np.append(scheme.label_class, -1)[scheme.label_codes(answers.labels)]
    found = Ratings.of(answers, place[named], Level.of_classes(classes, values))
    if not (said := problem.machines):
        return found
    n, sizes = len(found.workers), [len(own.tasks) for own in said.values()]
    task = np.concatenate([found.task, *(own.tasks for own in said.values())])
    worker = np.r_[found.worker, n + np.repeat(np.arange(len(said), dtype=np.int32), sizes)]
    label, order = (
        np.concatenate([found.label, *(place[own.votes] for own in said.values())]),
        np.argsort(task, kind="stable"),
    )
    workers = words(found.workers).append(pd.Index(list(said)))
    codes = {"task": task[order], "worker": worker[order], "label": label[order]}
    return found._replace(workers=workers, machines=np.arange(len(workers)) >= n, **codes)
