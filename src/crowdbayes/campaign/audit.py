"""What experts' verdicts on random tasks show of the labels that the crowd gives.

The tasks are audited in the order of their draws, from the highest. So for any rule, the first so many of the tasks
that it retires are a random sample of all that it retires, and one audit serves every rule.
"""

from typing import NamedTuple, Self

import numpy as np

from crowdbayes.base.policy import OPEN, RETIRED
from crowdbayes.base.tasks import AUDIT, GOLD, GUIDED, SAMPLED, Tasks, filled, marked
from crowdbayes.campaign.intervals import Interval, mean_range, within
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.reliability import Reliability
from crowdbayes.kernels.arrays import Flags, Offsets, Reals

ENOUGH = 10  # verdicts, before an error is stated
GAPS = 0.1  # a refit brings tasks under a rule that were not drawn for it. A sample ends where they pass this share


class Sample(NamedTuple):
    losses: Reals
    missing: float  # the loss expected of the tasks among them that have no verdict
    shift: float  # by how much all of the rule's tasks are expected to be worse than those that have one
    depth: float  # of the last

    @property
    def error(self) -> Interval:
        """Of all the rule's tasks. The model's confidence corrects for a sample that happens to be easy or hard."""
        low, high = mean_range(self.losses.sum(), n := len(self.losses))
        if n < ENOUGH:
            return Interval(np.nan, 0.0, 1.0)
        return within(
            self.losses.mean() + self.shift, max(low + min(self.shift, 0), 0), min(high + max(self.shift, 0), 1)
        )


class Audit(NamedTuple):
    """Every task that the crowd has settled and no expert has picked out, in the order of the audit."""

    doubts: Reals
    depths: Reals  # one less the draw
    asked: Flags
    losses: Reals  # or NaN
    reliability: Reliability

    @classmethod
    def of(cls, ledger: Ledger, tasks: Tasks | None = None) -> Self:
        """tasks are all those that are not open, with the status that they had before any review in progress."""
        judge, allocator = ledger.judge, ledger.allocator
        tasks = ledger.select(f"WHERE status != {OPEN}") if tasks is None else tasks
        ruled, known = filled(tasks["verdict"]), (tasks["answers_used"] > 0) | marked(tasks, GUIDED)
        tasks = tasks[~marked(tasks, GOLD) & (~ruled | (known & marked(tasks, AUDIT | SAMPLED)))]
        ruled, losses = filled(tasks["verdict"]), np.full(len(tasks), np.nan)
        truth = tasks[ruled]
        stray, answers = np.zeros(len(tasks), bool), ledger.answers(truth)
        stray[ruled] = judge.strays(truth, answers)
        tasks[ruled] = crowd = judge.judged(truth, answers, truth["answers_used"])
        losses[ruled] = 1 - judge.agreement(judge.labels(crowd), judge.labels(truth))
        doubts, asked = 1 - judge.confidence(tasks), marked(tasks, SAMPLED)
        settled = ~allocator.unsettled(tasks) if allocator else asked | (tasks["status"] == RETIRED)
        kept = np.flatnonzero(settled & ~stray & (asked | ~ruled))
        kept = kept[np.argsort(-tasks["draw"][kept], kind="stable")]
        reliability = Reliability.of(doubts[ruled & ~stray], losses[ruled & ~stray])
        return cls(doubts[kept], 1 - tasks["draw"][kept], asked[kept], losses[kept], reliability)

    @property
    def measured(self) -> bool:
        return bool(np.count_nonzero(~np.isnan(self.losses)) >= ENOUGH)

    def under(self, doubt: float) -> Offsets:
        """The tasks that retire under the rule that refers any greater doubt to the experts."""
        return np.flatnonzero(self.doubts <= doubt)

    def sample(self, doubt: float) -> Sample:
        members = self.under(doubt)
        judged, expected = ~np.isnan(self.losses[members]), self.reliability.errors(self.doubts[members])
        ends = np.flatnonzero(judged & (np.cumsum(~self.asked[members]) <= GAPS * np.arange(1, len(members) + 1)))
        if not len(ends):
            return Sample(np.zeros(0), 0.0, 0.0, 0.0)
        start, judged = members[: ends[-1] + 1], judged[: ends[-1] + 1]
        own = expected[: len(start)]
        shift = expected.mean() - own[judged].mean()
        return Sample(
            self.losses[start[judged]], float(own[~judged].sum()), float(shift), float(self.depths[start[-1]])
        )
