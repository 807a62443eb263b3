"""NumberConsensus, as users meet it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, counted
from crowdbayes.data.answers import Answers
from crowdbayes.data.values import Valued, by_task, valued
from crowdbayes.io.export import Export
from crowdbayes.models.assessor import FEW_CHECKS
from crowdbayes.models.base import clone
from crowdbayes.models.measures import Measure, Outcome, scorer_if_fitted, with_outcome
from crowdbayes.models.numbers.fitting import learn
from crowdbayes.models.numbers.gold import LINE_FROM, correction
from crowdbayes.models.numbers.judging import band, judged, tolerance_of
from crowdbayes.models.numbers.scale import NAMES, choose_scale
from crowdbayes.models.numbers.scorer import Correction, NumberScorer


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
        repeats: Which of a worker's answers to one task count: "first", "last" or "all".
        n_jobs: Threads; None uses every core. It never changes a result.
    """

    counts: bool = False
    tolerance: float | str | None = None
    abstain: Any = None
    repeats: str = "first"
    n_jobs: int | None = None
    _kind = NumberScorer

    def fit(
        self, data: pd.DataFrame | Answers, true_labels: "pd.Series[Any] | Mapping[Any, Any] | None" = None
    ) -> Self:
        """Fits to answers. Known values for some tasks correct what the whole crowd gets wrong."""
        return self._keep(_fitted(self, data, true_labels, None))

    def fit_predict(self, data: pd.DataFrame | Answers, true_labels: Any = None) -> "pd.Series[float]":
        """Takes the arguments of fit, and returns labels_."""
        return self.fit(data, true_labels).labels_

    def predict_table(self, data: pd.DataFrame | Answers) -> pd.DataFrame:
        """As table_, for new answers. The model does not change."""
        return judged(self._outcome.scorer, _read(self, data), tolerance_of(self.tolerance, self.counts), self.n_jobs)

    def predict(self, data: pd.DataFrame | Answers) -> "pd.Series[float]":
        """As labels_, for new answers."""
        return self.predict_table(data)["label"].rename("agg_label")

    @property
    def table_(self) -> pd.DataFrame:
        """By task: label, low, high, confidence and n_answers."""
        return pd.concat([self._outcome.results, self._outcome.tasks], axis=1).set_index("task")

    @property
    def labels_(self) -> "pd.Series[float]":
        """Each task's value: the median of its posterior. NaN for a task with no usable answer."""
        return self.table_["label"].rename("agg_label")

    @property
    def intervals_(self) -> pd.DataFrame:
        """By task: low and high, between which the value lies with 90% probability.

        Without gold, that is the value on which an endless crowd would settle, which may itself be off.
        """
        return self.table_[["low", "high"]]

    @property
    def scale_(self) -> str:
        """The scale on which the errors have one size: "linear", "square-root" or "logarithmic"."""
        return NAMES[self._outcome.scorer.scale.power]

    @property
    def tolerance_(self) -> float:
        """How far off a label of the median value may be, and still count as right."""
        scorer = self._outcome.scorer
        middle = scorer.values(np.zeros(1))
        low, high = band(scorer, np.round(middle) if self.counts else middle, tolerance_of(self.tolerance, self.counts))
        return float(high[0] - low[0] - self.counts) / 2

    @property
    def workers_(self) -> pd.DataFrame:
        """By worker: n_answers; and, for a task of the median value and in the answers' unit, the bias against the
        other workers and the scatter, which is the size of a usual error once the bias is removed.
        """
        return self._outcome.workers.set_index("worker")


def refitted(model: NumberConsensus, data: pd.DataFrame, gold: Any) -> NumberConsensus:
    """A clone that has learned from these answers as well as from all that the model has."""
    earlier = scorer_if_fitted(model)
    return with_outcome(clone(model), _fitted(model, data, gold, earlier))


def _read(model: NumberConsensus, data: Any) -> Valued:
    data = data.answers if isinstance(data, Export) else data
    return valued(data, model.repeats, model.abstain, model.counts, model.n_jobs)


def _fitted(model: NumberConsensus, data: Any, truth: Any, earlier: NumberScorer | None) -> Outcome[NumberScorer]:
    tolerance, given = tolerance_of(model.tolerance, model.counts), _read(model, data)
    if not len(given.value):
        raise InputError("no answer is a number")
    tasks = given.answers.tasks
    gold = np.full(len(tasks), np.nan) if truth is None else by_task(truth, tasks, "the gold", counts=model.counts)
    scorer = learn(given, earlier.scale if earlier else choose_scale(given, model.counts), model.n_jobs)
    scorer, known = earlier.joined(scorer) if earlier else scorer, ~np.isnan(gold)
    if (compared := known & (given.answers.sizes > 0)).sum() > scorer.correction.n_gold:
        part = Valued(given.answers.of_tasks(compared), given.value[np.repeat(compared, given.answers.sizes)])
        quantiles = replace(scorer, correction=Correction()).quantiles(part, model.n_jobs)
        scorer = replace(scorer, correction=correction(quantiles, scorer.places(gold[compared]), scorer.spread))
    table = judged(scorer, given, tolerance, model.n_jobs)
    for name, values in {"label": gold, "low": gold, "high": gold, "confidence": 1.0}.items():
        table[name] = np.where(known, values, table[name])
    answered, results = table[["n_answers"]].reset_index(), table.drop(columns="n_answers").reset_index(drop=True)
    return Outcome(scorer, answered, results, _records(scorer), given.answers.dropped, _diagnoses(scorer, given))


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
            "The intervals allow for disagreement between workers, but not for an error that all of them share. "
            "Give the true values of twenty or more tasks as gold to measure and correct that."
        )
    if empty := int((given.answers.sizes == 0).sum()):
        notes.append(f"There is no usable answer, and so no label, for {counted(empty, 'task')}.")
    return notes
