"""The judge of a campaign whose answers are numbers or marks."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes.campaign.judge import Answer
from crowdbayes.campaign.sides import SidedJudge, sides
from crowdbayes.campaign.tasks import UNSURE, Tasks
from crowdbayes.data.books import words
from crowdbayes.io.export import Export
from crowdbayes.kernels.arrays import Reals
from crowdbayes.models.kinds import assessor_of, takes_marks
from crowdbayes.models.measures import Measure
from crowdbayes.retirement.policy import Policy, measure_stops

USUAL_ERROR = 0.4  # of an answer, before any fit
LEAST = 1e-6  # confidence, so that the two sides have odds


class MeasureJudge(SidedJudge):
    nothing = ""

    def __init__(self, model: Measure[Any]) -> None:
        self.assessor = own = assessor_of(model)
        self._marks = takes_marks(model)
        workers = words(own.scorer.traits.workers) if own.scorer else pd.Index([], dtype=object)
        errors = own.errors(pd.Index([*workers, ""])) if own.scorer else np.array([USUAL_ERROR])
        super().__init__(workers, errors, model.repeats)

    def rows(self, data: Any) -> Any:
        return self.assessor.rows(pd.DataFrame([data]) if isinstance(data, Mapping) else data)

    def questions(self, data: Any) -> list[str]:
        return super().questions(data.marks if isinstance(data, Export) and self._marks else data)

    def spelled(self, labels: list[Any]) -> list[str]:
        return self.assessor.spelled(labels)

    def stored(self, labels: list[str]) -> list[str]:
        return labels

    def vote(self, label: str) -> Any:
        return label if self.assessor.says_something(label) else None

    def judged(self, tasks: Tasks, answers: Sequence[Sequence[Answer]], first: Any = None) -> Tasks:
        kept, tasks = self._counted(answers, first), tasks.copy()
        tasks["label"], confidence = self.assessor.assess(kept)
        tasks["probas"] = sides(np.maximum(confidence, LEAST))
        tasks["answers_used"] = [len(own) for own in kept]
        tasks["votes"] = [sum(self.assessor.says_something(answer[1]) for answer in own) for own in kept]
        # Any answer can be wild, and only a second one shows that, or teaches the model how often it is.
        tasks["flags"] = tasks["flags"] & ~UNSURE | UNSURE * ((tasks["votes"] < 2) | (not self.assessor.checked))
        return tasks

    def walk(self, tasks: Tasks, answers: Sequence[Sequence[Answer]], policy: Policy) -> None:
        ends, tasks["status"] = measure_stops(self.assessor, self._counted(answers), policy)
        tasks["label"], tasks["answers_used"] = ends.label, ends.used
        tasks["probas"] = sides(np.maximum(ends.confidence, LEAST))

    def agreement(self, labels: Any, truth: Any) -> Reals:
        return self.assessor.agreement(labels, truth)

    def shown(self, labels: Any) -> dict[str, Any]:
        return self.assessor.shown(labels)

    def verdicts(self, truth: Any, what: str) -> dict[str, Any]:
        return self.assessor.known(truth, what)
