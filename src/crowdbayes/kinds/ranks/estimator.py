"""RankConsensus, as users meet it."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from crowdbayes.base.measure import Measure, Outcome, details_of
from crowdbayes.base.model import Truth, clone
from crowdbayes.base.wholes.model import whole_outcome
from crowdbayes.base.wholes.scorer import WholeScorer
from crowdbayes.kinds.ranks.judge import RankJudge


@dataclass(eq=False, repr=False, kw_only=True)
class RankConsensus(Measure[WholeScorer]):
    """For answers that put items in order: a table of task, worker, item and rank, in which the lowest rank is first
    and equal ones are a tie. A list counts for more the better it follows the others, and the better its author is.

    A task's label reads "a > b = c", and its confidence is the share of its pairs that are expected to be in order.

    Args:
        unranked: What it says of an item that a list lacks it: "below", as in a top five; or "unknown", where each
            worker saw only some. By default that is learned from the lists.
        repeats: Which of a worker's answers to one task count: "first", "last" or "all".
        n_jobs: Threads; None uses every core. It never changes a result.
    """

    unranked: str = "auto"
    repeats: str = "first"
    n_jobs: int | None = None
    _kind, _scorer = "ranks", WholeScorer

    @property
    def ranks_(self) -> pd.DataFrame:
        """A row for each item of each task, from the first: task, item, rank, score, confidence and n_lists.

        confidence is the share of the other items that it is expected to be on the right side of.
        """
        return details_of(self)

    def _judge(self) -> RankJudge:
        return RankJudge(self)

    def _written(self) -> pd.DataFrame:
        return self.ranks_.set_index("task")

    def _fitted(self, data: Any, gold: "Truth | None", earlier: WholeScorer | None) -> Outcome[WholeScorer]:
        return whole_outcome(RankJudge(clone(self)), data, gold, earlier)
