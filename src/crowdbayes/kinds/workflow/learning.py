"""Fits each question of a workflow, and lets a worker's record on some inform the others."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import CrowdWarning, about, quoted
from crowdbayes.base.model import clone, is_fitted
from crowdbayes.base.sheet import Sheet
from crowdbayes.data.attributes import align_attributes
from crowdbayes.data.books import as_list
from crowdbayes.kinds.classes.consensus.estimator import Consensus
from crowdbayes.kinds.ticks.part import TickPart
from crowdbayes.kinds.workflow.choices import ELSEWHERE, ChoicePart
from crowdbayes.kinds.workflow.parts import Finding
from crowdbayes.kinds.workflow.scorer import Examiner, Findings, Part, SubjectScorer

FEWEST_WORKERS = 20  # to learn how skill carries over


def learn(
    start: SubjectScorer, sheet: Sheet, gold: Sequence[Mapping[str, Any]], workers: Any = None, declared: Any = ()
) -> tuple[SubjectScorer, Findings]:
    """Adds a sheet to what a scorer knows. gold says, for each subject, what is known of it by question.

    declared are the classes that the gold may have although no worker gave them.
    """
    ids, fits = pd.Index(sheet.workers), dict[str, tuple[Part, Finding]]()

    def fit(name: str, part: Part, elsewhere: Any = None) -> None:
        known = [one.get(name) for one in gold]
        with about(f"question {quoted(name)}"):
            if isinstance(part, TickPart):
                fits[name] = part.fitted(sheet, name, known, start.n_jobs)
                return
            by = as_list(getattr(part.model, "by", None))
            if is_fitted(part.model):
                fits[name] = part.fitted(sheet, name, known, _extended(part.attributes, ids))
                return
            attributes = align_attributes(workers, by, ids)[0] if by or elsewhere is not None else None
            if attributes is not None and elsewhere is not None:
                attributes[ELSEWHERE], part = elsewhere, ChoicePart(clone(part.model, by=[*by, ELSEWHERE]))
            fits[name] = part.fitted(sheet, name, known, attributes, declared)

    for name, part in start.parts.items():
        fit(name, part)
    sharing = [name for name, part in start.parts.items() if _can_share(part)]
    if sharing and len(fits) > 1 and len(ids) >= FEWEST_WORKERS:
        skills = {name: _skill(part, sheet, name) for name, (part, _) in fits.items()}
        for name in sharing:
            elsewhere = np.round(np.sum([own for other, own in skills.items() if other != name], axis=0), 2)
            if len(np.unique(elsewhere)) > 1:
                with warnings.catch_warnings(action="ignore", category=CrowdWarning):  # the first fit has given them
                    fit(name, start.parts[name], elsewhere.astype(str))
    scorer = replace(start, parts={name: part for name, (part, _) in fits.items()})
    return scorer, Examiner(scorer, sheet).combined({name: found for name, (_, found) in fits.items()}, *sheet.spans)


def _can_share(part: Part) -> bool:
    return isinstance(part, ChoicePart) and isinstance(part.model, Consensus) and not is_fitted(part.model)


def _skill(part: Part, sheet: Sheet, question: str) -> Any:
    """Each worker's log-odds of being right, less the mean of those who answered; 0 for one who did not."""
    answered = np.array([question in reply for reply in sheet.replies], bool)[sheet.reply]
    known = np.bincount(sheet.worker[answered], minlength=len(sheet.workers)) > 0
    errors = np.clip(part.errors(sheet.workers), 0.005, 0.995)
    odds = np.log((1 - errors) / errors)
    return known * (odds - odds[known].sum() / max(known.sum(), 1))


def _extended(attributes: pd.DataFrame | None, ids: pd.Index) -> pd.DataFrame | None:
    return None if attributes is None else attributes.reindex(attributes.index.union(ids), fill_value="")
