"""Numbers one answer at a time. A label is right if it is within the tolerance."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from crowdbayes._errors import InputError, listed
from crowdbayes.data.answers import Answers, check_one_question
from crowdbayes.data.books import as_list, text, words
from crowdbayes.data.values import ABSTAINED, known_numbers, usable, valued
from crowdbayes.io.export import Export
from crowdbayes.kernels.arrays import Reals
from crowdbayes.models.assessor import GUESS, Assessor, Given, as_frame
from crowdbayes.models.measures import scorer_if_fitted
from crowdbayes.models.numbers.estimator import NumberConsensus, refitted
from crowdbayes.models.numbers.judging import band, judged, tolerance_of
from crowdbayes.models.numbers.scorer import NumberScorer

ABSTENTION = "abstention"  # as one is stored


class NumberAssessor(Assessor):
    def __init__(self, model: NumberConsensus) -> None:
        self.model, self.tolerance = model, tolerance_of(model.tolerance, model.counts)
        self.scorer: NumberScorer | None = scorer_if_fitted(model)

    def rows(self, data: Any) -> pd.DataFrame:
        data = data.answers if isinstance(data, Export) else data.to_frame() if isinstance(data, Answers) else data
        check_one_question(data)
        labels, aside = self._stored(data["label"])
        kept = np.ones(len(data), bool)
        for rows in aside.values():
            kept[rows.index] = False
        frame: pd.DataFrame = data.assign(label=labels)[kept]
        frame.attrs["dropped"] = {reason: len(rows) for reason, rows in aside.items()}
        return frame

    def spelled(self, labels: Sequence[Any]) -> list[str]:
        given = [label if isinstance(label, float) and label == label else text(label) for label in labels]
        stored, aside = self._stored(pd.Series(given, range(1, len(given) + 1), object, "label"))
        for reason, rows in aside.items():
            raise InputError(f"the label {listed(rows)} is {reason}; correct it, or list it in abstain")
        if None in stored:
            raise InputError("a label is missing")
        return list(stored)

    def says_something(self, label: str) -> bool:
        return label != ABSTENTION

    def _stored(self, labels: "pd.Series[Any]") -> tuple[Any, dict[str, "pd.Series[Any]"]]:
        abstain = [ABSTENTION, *as_list(self.model.abstain)]
        values, aside = usable(labels, abstain, self.model.counts)
        stored = _texts(values, None)
        stored[aside.pop(ABSTAINED, pd.Series()).index] = ABSTENTION
        return stored, aside

    def _assess(self, answers: Given) -> tuple[Any, Reals]:
        frame = as_frame(answers)
        frame = frame.assign(label=_values(frame["label"])).dropna()
        if self.scorer is None or frame.empty:
            middle = frame.groupby("task")["label"].median()
            table = pd.DataFrame({"label": middle.round() if self.model.counts else middle, "confidence": GUESS})
        else:
            table = judged(self.scorer, valued(frame, "all", None, False, 1), self.tolerance, 1)
        table = table.reindex(range(len(answers)))
        return _texts(table["label"].to_numpy(), ""), table["confidence"].fillna(GUESS).to_numpy()

    def agreement(self, labels: Any, truth: Any) -> Reals:
        values, true = _values(labels), _values(truth)
        low, high = (values, values) if self.scorer is None else band(self.scorer, values, self.tolerance)
        return np.asarray(((low <= true) & (true <= high)) | (np.isnan(values) & np.isnan(true)), float)

    def shown(self, labels: Any) -> dict[str, Any]:
        return {"label": _values(labels)}

    def errors(self, workers: pd.Index) -> Reals:
        assert self.scorer
        scorer, middle = self.scorer, self.scorer.values(np.zeros(1))
        room = np.ptp(scorer.places(np.array(band(scorer, middle, self.tolerance)))) / 2
        return np.asarray(2 * stdtr(scorer.tail, -room / np.exp(scorer.traits.of(workers)[1] / 2)))

    def known(self, truth: Any, what: str) -> dict[str, str]:
        values = known_numbers(truth, what, self.model.counts)
        return dict(zip(words(values.index), _texts(np.asarray(values, float), ""), strict=True))

    def refitted(self, answers: pd.DataFrame, gold: "pd.Series[Any]") -> NumberConsensus | None:
        values = _values(answers["label"])
        if np.isnan(values).all():
            return None
        gold = gold[gold.index.isin(answers["task"])].astype(float)
        return refitted(self.model, answers.assign(label=values), gold if len(gold) else None)


def _texts(values: Reals, missing: str | None) -> Any:
    return np.array(
        [missing if np.isnan(value) else repr(value).removesuffix(".0") for value in values.tolist()], object
    )


def _values(labels: Any) -> Reals:
    return np.array([np.nan if label in ("", ABSTENTION, None) else float(label) for label in labels], float)
