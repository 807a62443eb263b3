"""How the judgement of whole subjects changes, answer by answer."""

from typing import Any, NamedTuple

import numpy as np

from crowdbayes.kernels.arrays import Codes, Flags, Offsets, Reals
from crowdbayes.models.subjects.parts import Sheet
from crowdbayes.models.subjects.scorer import Examiner, SubjectScorer


class Step(NamedTuple):
    subjects: Offsets
    label: Any
    confidence: Reals
    floor: Reals


class Ends(NamedTuple):
    label: Any
    confidence: Reals
    used: Codes
    passed: Flags


class Trail:
    """It follows each subject until it would retire at the strictest threshold, so it serves any looser one too."""

    def __init__(self, scorer: SubjectScorer, sheet: Sheet, strictest: float, least: int, most: int) -> None:
        examine, (starts, ends) = Examiner(scorer.deciding, sheet), sheet.spans
        self.sizes, self.least, self.steps = ends - starts, max(least, 1), list[Step]()
        going = np.arange(len(starts))
        while len(going):
            n = len(self.steps) + 1
            found = examine(starts[going], np.minimum(starts[going] + n, ends[going]))
            self.steps.append(step := Step(going, found.label, found.confidence, found.floor))
            going = going[~self._passes(step, n, strictest) & (n < np.minimum(self.sizes[going], most))]

    def ends(self, threshold: float, most: int) -> Ends:
        n = len(self.sizes)
        result = Ends(np.empty(n, object), np.empty(n), np.zeros(n, np.int32), np.zeros(n, bool))
        for number, step in enumerate(self.steps[:most], 1):
            own = ~result.passed[step.subjects]
            at = step.subjects[own]
            result.label[at], result.confidence[at] = step.label[own], step.confidence[own]
            result.used[at], result.passed[at] = (
                np.minimum(number, self.sizes[at]),
                self._passes(step, number, threshold)[own],
            )
        return result

    def _passes(self, step: Step, n: int, threshold: float) -> Flags:
        return np.asarray((step.confidence > np.maximum(step.floor, threshold)) & (n >= self.least))
