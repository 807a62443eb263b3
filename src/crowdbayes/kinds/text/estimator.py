"""TextConsensus, as users meet it."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from crowdbayes.base.measure import Measure, Outcome, details_of
from crowdbayes.base.model import Truth, clone
from crowdbayes.base.wholes.model import whole_outcome
from crowdbayes.base.wholes.scorer import WholeScorer
from crowdbayes.kinds.text.judge import TextJudge

DOUBTFUL = 0.8


@dataclass(eq=False, repr=False, kw_only=True)
class TextConsensus(Measure[WholeScorer]):
    """For answers that are typed: transcriptions and translations. It aligns a task's answers word by word, and weighs
    each word by its writers' reliability. Where they are paraphrases, it chooses a whole one.

    A task's confidence is the share of its words that are expected to be right.

    Args:
        repeats: Which of a worker's answers to one task count: "first", "last" or "all".
        n_jobs: Threads; None uses every core. It never changes a result.
    """

    repeats: str = "first"
    n_jobs: int | None = None
    _kind, _scorer = "text", WholeScorer

    @property
    def words_(self) -> pd.DataFrame:
        """A row for each word of each label: task, position, word and confidence."""
        return details_of(self)

    @property
    def doubtful_(self) -> "pd.Series[str]":
        """By task that has any: its words with a confidence under 0.8."""
        words = self.words_.query(f"confidence < {DOUBTFUL}")
        return words.groupby("task", sort=False, observed=True)["word"].agg(" | ".join).rename("doubtful")

    def _judge(self) -> TextJudge:
        return TextJudge(self)

    def _written(self) -> pd.DataFrame:
        return self.table_.join(self.doubtful_)

    def _fitted(self, data: Any, gold: "Truth | None", earlier: WholeScorer | None) -> Outcome[WholeScorer]:
        return whole_outcome(TextJudge(clone(self)), data, gold, earlier)
