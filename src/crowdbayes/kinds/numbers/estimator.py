"""NumberConsensus, as users meet it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, counted, warn
from crowdbayes.base.measure import FEW_CHECKS, Measure, Outcome, outcome_of
from crowdbayes.base.model import Truth
from crowdbayes.base.sheet import Sheet
from crowdbayes.data.books import Names, as_list, locate
from crowdbayes.data.gold import stray_words
from crowdbayes.data.numerals import EXACT
from crowdbayes.data.values import Valued, by_task, valued
from crowdbayes.io.export import Export
from crowdbayes.kinds.numbers.fitting import learn
from crowdbayes.kinds.numbers.gold import LINE_FROM, correction, spans, strays
from crowdbayes.kinds.numbers.judge import NumberJudge
from crowdbayes.kinds.numbers.judging import band, judged, summed, tolerance_of
from crowdbayes.kinds.numbers.scale import NAMES, choose_scale
from crowdbayes.kinds.numbers.scorer import NumberScorer, Posterior


@dataclass(eq=False, repr=False, kw_only=True)
class NumberConsensus(Measure[NumberScorer]):
    """For answers that are numbers, in any unit. Learns each worker's bias and precision, how wild the errors are,
    and whether they grow with the value.

    Args:
        counts: The numbers are counts. Labels and intervals are then whole, and answers under 0 are set aside.
        tolerance: How far off a label may be and still be right: a number, or a share such as "10%". A task's
            confidence is the probability of that. By default it is a tenth of the standard deviation between
            tasks, or the error of a usual answer if that is more.
        abstain: Labels that stand for no number, such as "dont_know" or -1.
        confirmed: Tasks whose gold is right although it is far from every answer. Such gold otherwise counts for its
            own task alone.
        repeats: Which of a worker's answers to one task count: "first", "last" or "all".
        n_jobs: Threads; None uses every core. It never changes a result.
    """

    counts: bool = False
    tolerance: float | str | None = None
    abstain: Names = None
    confirmed: Names = None
    repeats: str = "first"
    n_jobs: int | None = None
    _kind, _scorer = "numbers", NumberScorer

    @property
    def table_(self) -> pd.DataFrame:
        """By task: label, low, high, confidence and n_answers. A label is the median of the task's posterior."""
        return super().table_

    @property
    def intervals_(self) -> pd.DataFrame:
        """By task: low and high, between which the value lies with 90% probability.

        They allow for an error that all workers share, which gold measures and which is otherwise taken to be as usual.
        """
        return self.table_[["low", "high"]]

    @property
    def scale_(self) -> str:
        """The scale on which the errors have one size: "linear", "square-root" or "logarithmic"."""
        return NAMES[outcome_of(self).scorer.scale.power]

    @property
    def tolerance_(self) -> float:
        """How far off a label of the median value may be, and still count as right."""
        scorer = outcome_of(self).scorer
        middle = scorer.values(np.zeros(1))
        low, high = band(scorer, np.round(middle) if self.counts else middle, tolerance_of(self.tolerance, self.counts))
        return float(high[0] - low[0] - self.counts) / 2

    @property
    def workers_(self) -> pd.DataFrame:
        """By worker: n_answers; and, for a task of the median value and in the answers' unit, the bias against the
        other workers and the scatter, which is the size of a usual error once the bias is removed.
        """
        return super().workers_

    @property
    def _noun(self) -> str:
        return "counts" if self.counts else "numbers"

    def _judge(self) -> NumberJudge:
        return NumberJudge(self)

    def _table_for(self, tasks: pd.Index, sheet: Sheet) -> pd.DataFrame:
        return self._judge().table(sheet, tasks)

    def _fitted(self, data: Any, truth: "Truth | None", earlier: NumberScorer | None) -> Outcome[NumberScorer]:
        """Known values for some tasks correct what the whole crowd gets wrong."""
        judge, data = self._judge(), data.answers if isinstance(data, Export) else data
        abstain = self.abstain if getattr(data, "attrs", {}).get("decimal") != EXACT else judge.abstain
        given = valued(data, self.repeats, abstain, self.counts, self.n_jobs)
        if not len(given.value):
            raise InputError("no answer is a number")
        tasks, sizes = given.answers.tasks, given.answers.sizes
        gold = np.full(len(tasks), np.nan) if truth is None else by_task(truth, tasks, "the gold", counts=self.counts)
        scorer = learn(given, earlier.scale if earlier else choose_scale(given, self.counts), self.n_jobs)
        scorer, known = earlier.joined(scorer) if earlier else scorer, ~np.isnan(gold)
        span = spans(given.answers.indptr, given.value)
        confirmed = [*as_list(self.confirmed), *getattr(truth, "attrs", {}).get("confirmed", ())]
        if (stray := known & (locate(tasks, pd.Index(confirmed)) < 0) & strays(scorer, span, gold)).any():
            warn(stray_words("the gold", tasks[stray], "confirmed= or --confirm"))
        posterior = scorer.of(given, self.n_jobs)
        if (compared := known & (sizes > 0) & ~stray).sum() > scorer.correction.n_gold:
            part = Posterior(*(own[compared] for own in posterior))
            scorer = replace(scorer, correction=correction(part, scorer.places(gold[compared]), scorer.spread))
        quantiles, ruled = scorer.correction.applied(posterior), {"confidence": 1.0}
        found = judged(scorer, quantiles, judge.tolerance).items()
        results = pd.DataFrame({name: np.where(known, ruled.get(name, gold), own) for name, own in found})
        tables = pd.DataFrame({"task": tasks, "n_answers": sizes}), results, _records(scorer)
        return Outcome(
            scorer,
            *tables,
            given.answers.dropped,
            _diagnoses(scorer, given),
            summed(scorer, quantiles, self.counts, span),
        )


def _records(scorer: NumberScorer) -> pd.DataFrame:
    bias, log_variance, _ = scorer.traits.values[:-1].T
    error, unbounded = np.exp(log_variance / 2), replace(scorer, scale=scorer.scale._replace(least=-np.inf))
    columns: dict[str, Any] = {"n_answers": scorer.traits.sizes.astype(np.int64)}
    columns["bias"] = unbounded.values(bias) - unbounded.values(0 * bias)
    columns["scatter"] = (unbounded.values(error) - unbounded.values(-error)) / 2
    return pd.DataFrame(columns, scorer.traits.workers.rename("worker")).reset_index()


def _diagnoses(scorer: NumberScorer, given: Valued) -> list[str]:
    notes = []
    if scorer.n_checks < FEW_CHECKS:
        notes.append(
            f"Only {counted(scorer.n_checks, 'answer')} can be compared with another to the same task, so the size "
            "of the errors, and with it each interval, is a guess. Have more tasks answered twice."
        )
    if scorer.correction.n_gold < LINE_FROM:
        notes.append(
            "The intervals take the error that all workers share to be as large as it usually is. Give the true "
            "values of twenty or more random tasks as gold to measure and correct it."
        )
    if empty := int((given.answers.sizes == 0).sum()):
        notes.append(f"There is no usable answer, and so no label, for {counted(empty, 'task')}.")
    return notes
