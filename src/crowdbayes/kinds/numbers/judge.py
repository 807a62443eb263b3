"""The judge of numbers. A label is right if it is within the tolerance."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, stdtr

from crowdbayes._errors import InputError, listed
from crowdbayes.base.bands import banded, digits_of, plain
from crowdbayes.base.beside import as_table
from crowdbayes.base.judge import Stored, Tallied, ballot_question
from crowdbayes.base.measure import GUESS, MeasureJudge
from crowdbayes.base.policy import THRESHOLD
from crowdbayes.base.ratings import Level
from crowdbayes.base.sheet import Examine, Judgement, Sheet, positions
from crowdbayes.base.tasks import CONFIRMED, Tasks, filled, marked
from crowdbayes.base.totals.census import Amounts
from crowdbayes.data.answers import Coded, check_one_question
from crowdbayes.data.books import as_list, locate, text, words
from crowdbayes.data.replies import NUMBER
from crowdbayes.data.values import ABSTAINED, known_numbers, usable
from crowdbayes.kernels.arrays import Flags, Offsets, Reals
from crowdbayes.kernels.segments import owners
from crowdbayes.kinds.numbers.gold import spans, strays
from crowdbayes.kinds.numbers.judging import band, judged, labelled, summed, tolerance_of
from crowdbayes.kinds.numbers.scorer import NumberScorer, Posterior

if TYPE_CHECKING:
    from crowdbayes.kinds.numbers.estimator import NumberConsensus

ABSTENTION = "abstention"  # as one is stored


class NumberJudge(MeasureJudge[NumberScorer]):
    has_strays, poorly = True, "is within the tolerance with a chance of"
    tallied = Tallied("Values found", "Value", ordered=True)

    def __init__(self, model: "NumberConsensus") -> None:
        super().__init__(model)
        self.counts, self.abstain = model.counts, [ABSTENTION, *as_list(model.abstain)]
        self.tolerance, self.confirmed = tolerance_of(model.tolerance, model.counts), model.confirmed

    def rows(self, data: Any) -> pd.DataFrame:
        values, abstains, frame = self._usable(data)
        return frame.assign(label=_stored(values, abstains))

    def read(self, data: Any) -> tuple[Coded, Sheet]:
        """Each answer is a reply of its own."""
        values, abstains, frame = self._usable(data)
        rows, missing = np.arange(len(values)), np.isnan(values) & ~abstains
        answers = self._coded(frame.assign(label=pd.arrays.IntegerArray(rows, missing) if missing.any() else rows))
        return answers, Sheet.of(answers, values[answers.labels.to_numpy(np.int64)])

    def spelled(self, labels: list[Any]) -> list[str]:
        given = [label if isinstance(label, float) and label == label else text(label) for label in labels]
        values, abstains, aside = self._parted(pd.Series(given, range(1, len(given) + 1), object, "label"))
        for reason, rows in aside.items():
            raise InputError(f"the label {listed(rows)} is {reason}; correct it, or list it in abstain")
        if None in (stored := _stored(values, abstains)):
            raise InputError("a label is missing")
        return list(stored)

    def parsed(self, labels: Any) -> Reals:
        with suppress(ValueError):
            return np.array(labels, float)
        return np.array([np.nan if label in ("", ABSTENTION, None) else float(label) for label in labels], float)

    def written(self, labels: Any) -> Any:
        return _texts(self.parsed(labels), "")

    def vote(self, label: str) -> Any:
        return None if label == ABSTENTION else label

    def known(self, truth: Any, what: str) -> dict[str, str]:
        values = known_numbers(truth, what, self.counts)
        return dict(zip(words(values.index), _texts(np.asarray(values, float), ""), strict=True))

    def agreement(self, labels: Any, truth: Any) -> Reals:
        values, true = self.parsed(labels), self.parsed(truth)
        low, high = (values, values) if self.scorer is None else band(self.scorer, values, self.tolerance)
        return np.asarray(((low <= true) & (true <= high)) | (np.isnan(values) & np.isnan(true)), float)

    def level(self, labels: list[str], answers: Coded) -> tuple[Any, Level]:
        codes, values = pd.factorize(self.parsed(labels), sort=True)
        return codes, Level("interval", pd.Index(values), np.asarray(values, float))

    def table(self, sheet: Sheet, tasks: pd.Index) -> pd.DataFrame:
        """The answers are summed in the order of a fit, which gives its results to the last digit."""
        assert self.scorer
        order = np.lexsort((sheet.worker, owners(sheet.indptr)))
        sheet = replace(sheet, worker=sheet.worker[order], reply=sheet.reply[order])
        posterior, sizes = self._posteriors(self.scorer, sheet)(*sheet.spans)
        quantiles = self.scorer.correction.applied(posterior)
        return pd.DataFrame(judged(self.scorer, quantiles, self.tolerance) | {"n_answers": sizes}, tasks)

    def amounts(self, sheet: Sheet) -> dict[str | None, Amounts]:
        if self.scorer is None:
            raise InputError("totals need a model that has learned; add more answers, or call refit")
        quantiles = self.scorer.correction.applied(self._posteriors(self.scorer, sheet)(*sheet.spans)[0])
        return {None: summed(self.scorer, quantiles, self.counts, spans(sheet.indptr, sheet.replies[sheet.reply]))}

    def strays(self, tasks: Tasks, answers: Stored) -> Flags:
        sheet = self.stored_sheet(tasks, self._counted(answers))
        span = spans(sheet.indptr, sheet.replies[sheet.reply])
        return self.strays_in(span, tasks["verdict"], pd.Index(tasks["task"])) & ~marked(tasks, CONFIRMED)

    def strays_in(self, span: Reals | None, gold: Any, ids: pd.Index) -> Flags:
        if self.scorer is None or span is None:
            return np.zeros(len(gold), bool)
        found = strays(self.scorer, span, self.parsed(np.where(filled(gold), gold, "nan")))
        return found & (locate(ids, pd.Index(as_list(self.confirmed))) < 0)

    @property
    def ceiling(self) -> float:
        return self._chance(0)

    @property
    def usual_threshold(self) -> float:
        return max(self._chance(1 / ndtri((1 + THRESHOLD) / 2)), 0.5) if self.scorer else THRESHOLD

    def _chance(self, own: float) -> float:
        """That a usual label is right, if the standard deviation of the crowd's own doubt is this part of the room."""
        if self.scorer is None:
            return 1.0
        room = self._room(self.scorer)
        return float(2 * ndtr(room / max(np.sqrt((own * room) ** 2 + self.scorer.left), 1e-300)) - 1)

    def _room(self, scorer: NumberScorer) -> float:
        """The tolerance at the median value, in places."""
        return float(np.ptp(scorer.places(np.array(band(scorer, scorer.values(np.zeros(1)), self.tolerance)))) / 2)

    def counted(self, labels: Any, question: str | None, columns: pd.Index) -> pd.DataFrame:
        return pd.DataFrame(self.parsed(labels)[:, None], columns=columns)

    def shown(self, labels: Any) -> dict[str, Any]:
        return {"label": self.parsed(labels)}

    def worded(self, labels: Any) -> list[str | None]:
        digits = self._digits(values := self.parsed(labels))
        return [None if np.isnan(value) else plain(value, digits) for value in values.tolist()]

    def tally(self, labels: Any) -> Counter[str]:
        return banded(values := self.parsed(labels), self._digits(values))

    def split(self, answers: Sequence[str]) -> str:
        if len(set(given := [own for own in answers if own != ABSTENTION])) < 4:
            return super().split(answers)
        low, high = self.worded([min(given, key=float), max(given, key=float)])
        return f"its {len(given):,} answers run from {low} to {high}"

    def _digits(self, labels: Reals) -> int:
        return digits_of(self.parsed(self.with_others([])) if self.records else labels)

    def ballot(self, answers: Sequence[str] = ()) -> list[dict[str, Any]]:
        return [ballot_question(typed="number")]

    def from_reply(self, said: Mapping[str, Any]) -> str:
        """A platform writes a number with a decimal point and no more."""
        try:
            return self.spelled([float(value) for value in said.values()])[0]
        except (TypeError, ValueError):
            raise InputError("it is no number") from None

    def _takes(self, form: Any) -> bool:
        return bool(form == NUMBER)

    def _examiner(self, sheet: Sheet) -> Examine:
        scorer = self.scorer
        weigh = scorer and self._posteriors(scorer, sheet)

        def examine(starts: Offsets, ends: Offsets) -> Judgement:
            if scorer and weigh:
                posterior, sizes = weigh(starts, ends)
                label, confidence = labelled(scorer, scorer.correction.applied(posterior), self.tolerance)

                def own() -> Reals:
                    quantiles = scorer.correction._replace(variance=0, shared=0).applied(posterior)
                    return np.where(sizes > 0, labelled(scorer, quantiles, self.tolerance)[1], GUESS)

            else:
                at, owner = positions(starts, ends)
                found = pd.Series(sheet.replies[sheet.reply[at]]).groupby(owner).agg(["median", "count"])
                label, sizes = found.reindex(range(len(starts))).fillna({"count": 0}).to_numpy(float).T
                label, confidence = label.round() if self.counts else label, np.full(len(starts), GUESS)
            confidence = np.where(sizes > 0, confidence, GUESS)
            return Judgement(label.__getitem__, confidence, votes=sizes, own=own if scorer else None)

        return examine

    def _posteriors(
        self, scorer: NumberScorer, sheet: Sheet
    ) -> Callable[[Offsets, Offsets], tuple[Posterior, Offsets]]:
        """From spans to their posteriors, and how many numbers each has."""
        value = sheet.replies[sheet.reply]
        given, before = ~np.isnan(value), np.append(0, np.cumsum(~np.isnan(value)))
        place, variance = scorer.weighed(value := value[given], pd.Index(sheet.workers), sheet.worker[given], sheet.kin)

        def posteriors(starts: Offsets, ends: Offsets) -> tuple[Posterior, Offsets]:
            at, sizes = positions(before[starts], before[ends])[0], before[ends] - before[starts]
            answers = value[at], place[at], variance[at]
            return scorer.posterior(np.append(0, np.cumsum(sizes)), *answers, self.model.n_jobs), sizes

        return posteriors

    def _error_rates(self, scorer: NumberScorer, traits: Reals) -> Reals:
        return np.asarray(2 * stdtr(scorer.tail, -self._room(scorer) / np.exp(traits[1] / 2)))

    def _usable(self, data: Any) -> tuple[Reals, Flags, pd.DataFrame]:
        """The rows that are not set aside: their numbers, which of them abstain, and themselves."""
        check_one_question(table := as_table(data))
        values, abstains, aside = self._parted(table["label"])
        kept = np.ones(len(table), bool)
        for rows in aside.values():
            kept[rows.index] = False
        frame = table[kept] if aside else table.copy(deep=False)
        frame.attrs["dropped"] = {reason: len(rows) for reason, rows in aside.items()}
        return values[kept], abstains[kept], frame

    def _parted(self, labels: "pd.Series[Any]") -> tuple[Reals, Flags, dict[str, "pd.Series[Any]"]]:
        values, aside = usable(
            labels, self.abstain if labels.dtype.kind not in "iuf" else self.abstain[1:], self.counts
        )
        abstains = np.zeros(len(values), bool)
        abstains[aside.pop(ABSTAINED, pd.Series()).index] = True
        return values, abstains, aside


def _stored(values: Reals, abstains: Flags) -> Any:
    return np.where(abstains, ABSTENTION, _texts(values, None))


def _texts(values: Reals, missing: str | None) -> Any:
    return np.array(
        [repr(value).removesuffix(".0") if value == value else missing for value in values.tolist()], object
    )
