"""The judge of marks. An image's label is right by the share of its objects, true or found, that are both."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd
from scipy.special import expit

from crowdbayes._errors import InputError, counted, listed
from crowdbayes.base.bands import banded
from crowdbayes.base.beside import as_table
from crowdbayes.base.judge import Tallied, ballot_question
from crowdbayes.base.measure import GUESS, MeasureJudge
from crowdbayes.base.ratings import Level
from crowdbayes.base.sheet import Examine, Judgement, Sheet
from crowdbayes.base.totals.census import Amounts
from crowdbayes.data.answers import Coded
from crowdbayes.data.books import as_list, fold, locate_label, text
from crowdbayes.data.boxes import PLACE
from crowdbayes.data.marks import SHAPES, Marked, checked_marks
from crowdbayes.io.export import Export
from crowdbayes.kernels.arrays import Offsets, Reals
from crowdbayes.kinds.marks.comparison import paired
from crowdbayes.kinds.marks.detection import FALSE, KINDS, ODDS
from crowdbayes.kinds.marks.gold import check_labels
from crowdbayes.kinds.marks.scorer import Found, MarkScorer
from crowdbayes.kinds.marks.tables import object_amounts
from crowdbayes.kinds.marks.views import (
    as_replies,
    checked_mark,
    gatherer,
    is_stored,
    marks_in,
    unfolded,
    view_text,
    view_texts,
    views_of,
)

if TYPE_CHECKING:
    from crowdbayes.kinds.marks.estimator import MarkConsensus


class MarkJudge(MeasureJudge[MarkScorer]):
    partly_right, in_cells = True, False
    tallied = Tallied("Objects found", "Objects on an image", ordered=True)

    def __init__(self, model: "MarkConsensus") -> None:
        super().__init__(model)
        self.shape = self.scorer.shape if self.scorer else model.shape

    def rows(self, data: Any) -> pd.DataFrame:
        if is_stored(data := data if isinstance(data, Export) else as_table(data)):
            return pd.DataFrame(data).assign(label=self.spelled(data["label"].tolist()))
        views, marks = views_of(checked_marks(data).reset_index(drop=True), self.shape)
        return views.assign(label=view_texts(marks, marks["task"], len(views)))

    def read(self, data: Any) -> tuple[Coded, Sheet]:
        """Each view is a reply of its own."""
        if is_stored(data := data if isinstance(data, Export) else as_table(data)) or self.shape is None:
            return super().read(data)
        views, marks = views_of(checked_marks(data).reset_index(drop=True), self.shape)
        answers = self._coded(views.assign(label=np.arange(len(views))))
        sheet = Sheet.of(answers, as_replies(marks, len(views), self.shape))
        return answers, replace(sheet, reply=answers.labels.to_numpy(np.int32)[sheet.reply])

    def questions(self, data: Any) -> list[str]:
        return super().questions(data.marks if isinstance(data, Export) else data)

    def spelled(self, labels: list[Any]) -> list[str]:
        try:
            return [view_text(checked_mark(mark, self.shape) for mark in marks_in(label)) for label in labels]
        except (ValueError, TypeError, LookupError) as error:
            need = "x, y, width and height" if self.shape == "boxes" else "x and y"
            raise InputError(f"an answer must be a list of marks, each with {need} as numbers ({error})") from None

    def parsed(self, labels: list[str]) -> Any:
        if self.scorer is None:
            return labels
        marks = unfolded(pd.DataFrame({"task": range(len(labels)), "worker": 0, "label": labels})).dropna(subset="x")
        return as_replies(marks.astype(dict.fromkeys(PLACE, float)), len(labels), self.scorer.shape)

    def known(self, truth: Any, what: str) -> dict[str, str]:
        if isinstance(truth, pd.DataFrame):
            rows = self.rows(truth.drop(columns=["answer_id", "time"], errors="ignore").assign(worker=what))
            for reason in rows.attrs.get("dropped", ()):
                raise InputError(f"{what} has a mark with {reason}")
            truth = rows.set_index("task")["label"]
        if not isinstance(truth, pd.Series | Mapping):
            raise InputError(f"{what} must be a table of task, x and y, or a list of marks for each task")
        return {text(task): self.spelled([label])[0] for task, label in truth.items()}

    def check_new(
        self, verdicts: Mapping[str, Any], declared: Any, named: Callable[[], Iterable[str]], what: str
    ) -> None:
        usual = [*as_list(declared), *(self.scorer.labels if self.scorer else ())]
        if (new := _labels_in(verdicts.values())) and (locate_label(new, usual) < 0).any():
            check_labels(new, [*usual, *_labels_in(named())], what)

    def agreement(self, labels: Any, truth: Any) -> Reals:
        """Where both have labels, two objects are the same only if their labels are."""
        shares, radius = np.ones(len(labels)), self.scorer.radius if self.scorer else 0.0
        for at, pair in enumerate(zip(labels, truth, strict=True)):
            if pair[0] != pair[1]:
                one, other = (marks_in(own or "[]") for own in pair)
                first, second = (
                    np.array([[mark.get(name, 0) for name in PLACE] for mark in own]).reshape(-1, 4)
                    for own in (one, other)
                )
                names = [np.array([fold(mark.get("label", "")) for mark in own], object) for own in (one, other)]
                both = paired(first, second, self.shape == "boxes", radius, names).sum()
                shares[at] = both / (len(one) + len(other) - both) if len(one) + len(other) else 1
        return shares

    def level(self, labels: list[str], answers: Coded) -> tuple[Any, Level]:
        """How near two points must be is learned from the answers."""
        if self.scorer is None and (model := self.refitted(answers, pd.Series(dtype=object), 0)):
            return MarkJudge(cast("MarkConsensus", model)).level(labels, answers)
        return super().level(labels, answers)

    def found(self, sheet: Sheet, tasks: pd.Index) -> tuple[Marked, Found]:
        assert self.scorer
        marks = gatherer(sheet)(*sheet.spans)._replace(tasks=tasks)
        return marks, self.scorer.find(marks, self.model.n_jobs, sheet.kin)

    def amounts(self, sheet: Sheet) -> dict[str | None, Amounts]:
        if self.scorer is None:
            raise InputError("totals need a model that has learned; add more answers, or call refit")
        marks, found = self.found(sheet, pd.RangeIndex(len(sheet.indptr) - 1))
        return {None: object_amounts(self.scorer, marks, found)}

    def counted(self, labels: Any, question: str | None, columns: pd.Index) -> pd.DataFrame:
        names = {fold(name): name for name in columns}
        found = [
            Counter(names.get(fold(own := mark.get("label", "")), own) for mark in marks_in(label)) for label in labels
        ]
        counts = pd.DataFrame(found, range(len(found)), dtype=float).fillna(0)
        if "" in counts and len(columns) > 1:
            raise InputError(f"the gold has objects with no label, and the totals are of {listed(columns)}; label them")
        if len(columns) == 1:
            return counts.sum(axis=1).to_frame(columns[0])
        return counts.reindex(columns=columns.append(counts.columns.difference(columns)), fill_value=0.0)

    def shown(self, labels: Any) -> dict[str, Any]:
        counts = pd.array([label.count('{"x":') if label else None for label in labels], "Int64")
        return {"label": counts, "objects": np.array(labels, object)}

    def said(self, label: str) -> str:
        return counted(len(marks_in(label)), "mark")

    def worded(self, labels: Any) -> list[str | None]:
        return [counted(len(marks_in(label)), "object") if label else None for label in labels]

    def tally(self, labels: Any) -> Counter[str]:
        return banded(self.shown(labels)["label"].to_numpy(float, na_value=np.nan))

    def ballot(self, answers: Sequence[str] = ()) -> list[dict[str, Any]]:
        views = self.with_others(answers)
        shape = self.shape or ("boxes" if any('"width":' in view for view in views) else "points")
        return [ballot_question(choices=sorted(filter(None, _labels_in(views))), typed=shape)]

    @property
    def ceiling(self) -> float:
        return self.scorer.ceiling if self.scorer else 1.0

    def teaches(self, rows: pd.DataFrame) -> bool:
        return bool((rows["label"] != "[]").any())

    def _takes(self, form: Any) -> bool:
        return form in SHAPES and self.shape in (None, "points", form)

    def _examiner(self, sheet: Sheet) -> Examine:
        if (scorer := self.scorer) is None:  # the first view stands for all
            firsts = np.array([*sheet.replies, ""], object)[np.append(sheet.reply, -1)]
            return lambda starts, ends: Judgement(
                lambda rows: firsts[np.where(ends > starts, starts, -1)[rows]], np.full(len(starts), GUESS)
            )
        gathered = gatherer(sheet)

        def examine(starts: Offsets, ends: Offsets) -> Judgement:
            found, seen = scorer.find(marks := gathered(starts, ends), self.model.n_jobs, sheet.kin), ends > starts

            def labels(rows: Offsets) -> Any:
                place = np.full(len(starts), -1)
                place[rows] = np.arange(len(rows))
                kept = np.flatnonzero((found.detected.real > 0.5) & (place[found.objects.task] >= 0))
                objects = scorer.described(marks, found.objects, kept)
                return np.where(seen[rows], view_texts(objects, place[found.objects.task[kept]], len(rows)), "")

            confidence = np.where(seen, found.confidence, GUESS)
            return Judgement(labels, confidence, own=lambda: np.where(seen, found.shares(1), GUESS))

        return examine

    def _error_rates(self, scorer: MarkScorer, traits: Reals) -> Reals:
        rates = scorer.rates.objects
        right, false = ((rates * expit(ODDS + traits[2:].T[:, FALSE])) @ KINDS).T
        real = rates @ KINDS[:, 0]
        return np.asarray((real - right + false) / np.maximum(real + false, 1))


def _labels_in(views: Iterable[str]) -> list[str]:
    return list({mark["label"]: 0 for view in views for mark in marks_in(view) if "label" in mark})
