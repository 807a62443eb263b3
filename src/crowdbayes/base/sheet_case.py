"""The answers of a sheet, as retirement, certificates and suggestions take them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from crowdbayes.base.judge import Case
from crowdbayes.base.model import Truth
from crowdbayes.base.policy import Policy, Stops
from crowdbayes.base.sheet import Sheet, Trail
from crowdbayes.base.tasks import filled
from crowdbayes.data.answers import Coded
from crowdbayes.kernels.arrays import Codes, Flags, Reals

if TYPE_CHECKING:
    from crowdbayes.base.sheet_judge import SheetJudge


class SheetCase(Case):
    def __init__(self, judge: "SheetJudge", answers: Coded, sheet: Sheet) -> None:
        self.judge, self.answers, self.sheet, self._examine = judge, answers, sheet, judge.examiner(sheet)
        self.attrs, self._trails = (
            {"dropped_rows": sum(answers.dropped.values())},
            dict[tuple[float, int, int], Trail](),
        )

    def stops(self, policy: Policy) -> Stops:
        """An audit asks again and again, so from the second time one trail serves every threshold."""
        strictest, limits = 1.0 if self._trails else policy.thresholds[0], (policy.least, policy.most)
        if (key := (strictest, *limits)) not in self._trails:
            self._trails[key] = Trail(self._examine, self.sheet, *key)
        return stops_along(self._trails[key], policy)

    def standing(self) -> tuple[Reals, Reals, Any]:
        found = self._examine(*self.sheet.spans)
        probas, stake = self.judge.standing(found)
        return probas, (np.diff(self.sheet.indptr) if found.votes is None else found.votes).astype(float), stake

    def audited(self, truth: "Truth | None") -> tuple[Codes, Callable[[Stops], Reals]]:
        if truth is None:
            actual = self.judge.written(self._examine(*self.sheet.spans).label)
        else:
            actual = self.judge.true_labels(truth, self.answers.tasks, "the truth")
        known, losses = filled(actual), dict[tuple[int, str], float]()

        def loss(stops: Stops) -> Reals:
            pairs = list(zip(np.flatnonzero(known).tolist(), stops.label[known], strict=True))
            if new := [pair for pair in pairs if pair not in losses]:
                tasks, labels = zip(*new, strict=True)
                right = self.judge.agreement(np.array(labels, object), actual[list(tasks)])
                losses.update(zip(new, 1 - right, strict=True))
            values = np.zeros(len(known))
            values[known] = [losses[pair] for pair in pairs]
            return values

        return known.astype(np.int32) - 1, loss

    def unlabelled(self, stops: Stops) -> Flags:
        return np.asarray(stops.used + self.sheet.free == 0)


def stops_along(trail: Trail, policy: Policy) -> Stops:
    ends = trail.ends(policy.thresholds[0], policy.most)
    probas = sides(ends.confidence)
    return Stops(ends.label, probas[:, 0], probas, ends.used, policy.status(ends.passed, ends.used))


def sides(confidence: Reals) -> Reals:
    """The label comes first even where it has under half. It has some chance, so that the two have odds."""
    confidence = np.maximum(confidence, 1e-6)
    return np.stack([confidence, np.minimum(1 - confidence, confidence)], axis=1)
