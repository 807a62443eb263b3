"""The judge of a workflow's question that takes one choice: any estimator's scorer."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from crowdbayes._errors import AbsenceWarning, InputError, quoted
from crowdbayes.base.model import clone, content_of, is_fitted, model_from
from crowdbayes.base.sheet import Sheet, positions
from crowdbayes.base.traits import Kin
from crowdbayes.data.answers import Coded, coded
from crowdbayes.data.books import as_list, locate, locate_label, text, words
from crowdbayes.kernels.arrays import Offsets, Reals, normalised
from crowdbayes.kernels.segments import owners
from crowdbayes.kernels.sequential import decide
from crowdbayes.kinds.classes.blank import blank_scorer
from crowdbayes.kinds.classes.estimator import Estimator, fit_of, needs_gold, refitted, scorer_of
from crowdbayes.kinds.classes.scorer import Scorer
from crowdbayes.kinds.workflow.parts import Finding, PartJudge, Value

ELSEWHERE = "skill on the other questions"  # an attribute of the workers, which the model is free to ignore


@dataclass(frozen=True)
class ChoicePart:
    model: Estimator
    attributes: pd.DataFrame | None = None  # of the workers that the workflow knows, if the model uses any

    @classmethod
    def from_content(cls, content: dict[str, Any]) -> Self:
        attributes = pd.DataFrame(content["attributes"], content["workers"]) if content["attributes"] else None
        return cls(cast(Estimator, model_from(content)), attributes)

    def content(self) -> dict[str, Any]:
        known = pd.DataFrame() if self.attributes is None else self.attributes
        more = {"attributes": {name: known[name].tolist() for name in known}, "workers": known.index}
        return content_of(self.model) | more

    @cached_property
    def scorer(self) -> Scorer:
        """It has a row for those who have answered only other questions too."""
        if not is_fitted(self.model):
            return blank_scorer(self.model, part=True)
        own = scorer_of(self.model)
        if self.attributes is None:
            return own
        table, source, _ = own.rows(self.attributes.index, self.attributes)
        table = np.concatenate([table, own.table[-1:]])  # the pooled one stays last
        return replace(own, workers=self.attributes.index, table=table, source=source)

    @cached_property
    def choices(self) -> list[str]:
        return list(words(self.scorer.scheme.classes))

    @property
    def workers(self) -> list[str]:
        return list(self._book)

    @property
    def needs_more(self) -> bool:
        """Than the answers, to be fitted."""
        return needs_gold(self.model) or bool(set(as_list(getattr(self.model, "by", None))) - {ELSEWHERE})

    def errors(self, workers: Sequence[str], kin: Kin | None = None) -> Reals:
        """How often each one's votes are wrong."""
        part = self._meeting(kin)
        return np.asarray(part._errors[part._sources(workers)])  # noqa: SLF001

    def plain(self, value: Any) -> Value:
        """The class that a label points to, if any."""
        word, scheme = _one(value), self.scorer.scheme
        if (place := locate_label([word], self.choices)[0]) < 0:
            row = scheme.label_codes(pd.Index([word]))[0]
            place = -1 if row < 0 else scheme.label_class[row]
        return None if place < 0 else self.choices[place]

    def judge(self, sheet: Sheet, question: str, gold: Sequence[Any], n_jobs: int | None) -> PartJudge:
        code, labels = _labels(sheet, question)
        part = self._meeting(sheet.kin)
        scorer = replace(part.scorer, source=part._sources(sheet.workers), n_jobs=n_jobs)  # noqa: SLF001
        label, none, empty = code[sheet.reply], pd.Index([]), np.zeros(0, np.int32)
        nobody = Coded(none, none, labels, np.zeros(1, np.int64), empty, empty, empty, {}, False)
        evidence = scorer.evidence(nobody, None)

        def judged(starts: Offsets, ends: Offsets, _: bool) -> Finding:
            at, owner = positions(starts, ends)
            at, owner = at[label[at] >= 0], owner[label[at] >= 0]
            indptr = np.append(0, np.cumsum(np.bincount(owner, minlength=len(starts))))
            probas = scorer.posterior(evidence._replace(indptr=indptr, worker=sheet.worker[at], label=label[at]))
            for subject, value in enumerate(gold):
                if value is not None:
                    probas[subject] = np.array(self.choices) == self.plain(value)
            return self.finding(probas)

        return judged

    def fitted(
        self, sheet: Sheet, question: str, gold: Sequence[Any], attributes: Any, declared: Any = ()
    ) -> tuple[Self, Finding]:
        """Adds a sheet to what it knows. The model's tasks are the sheet's subjects by number."""
        code, labels = _labels(sheet, question)
        label, n = code[sheet.reply], len(gold)
        given, task = label >= 0, owners(sheet.indptr)
        if not given.any():
            return self, self.judge(sheet, question, gold, 1)(*sheet.spans, True)
        columns = {
            "task": task[given],
            "worker": pd.Categorical.from_codes(sheet.worker[given], pd.Index(sheet.workers)),
            "label": pd.Categorical.from_codes(label[given], labels),
        }
        answers = coded(pd.DataFrame(columns), "all")
        answers = replace(answers, workers=words(answers.workers), labels=words(answers.labels))
        known = pd.Series(gold, dtype=object).iloc[answers.tasks].dropna()
        known.attrs["declared"] = declared
        with warnings.catch_warnings(action="ignore", category=AbsenceWarning):
            if is_fitted(self.model):
                fresh = replace(answers, tasks=answers.tasks + int(fit_of(self.model).tasks.max()) + 1)
                known = known.set_axis(known.index + (fresh.tasks[0] - answers.tasks[0]))
                model = refitted(self.model, fresh, known, attributes)
            else:
                fresh, model = (
                    answers,
                    clone(self.model).fit(answers, true_labels=known if len(known) else None, workers=attributes),
                )
        by = list(fit_of(model).scorer.newcomers.by)
        part = replace(self, model=model, attributes=attributes[by] if by else None)
        probas = np.tile(normalised(np.exp(part.scorer.log_prior)), (n, 1))
        probas[answers.tasks] = fit_of(model).probas[locate(fresh.tasks, fit_of(model).tasks)]
        return part, part.finding(probas)

    @cached_property
    def _book(self) -> dict[str, int]:
        return dict(zip(words(self.scorer.workers).tolist(), self.scorer.source.tolist(), strict=True))

    @cached_property
    def _errors(self) -> Reals:
        scorer = self.scorer
        votes = scorer.scheme.label_class >= 0
        chances, prior = normalised(np.exp(scorer.table[:, votes]), axis=1), normalised(np.exp(scorer.log_prior))
        return np.asarray(1 - np.einsum("klj,lj,j->k", chances, scorer.scheme.pointing[votes], prior))

    def _meeting(self, kin: Kin | None) -> Self:
        """With the newcomers among some workers, if the model uses their attributes."""
        if kin is None or self.attributes is None or self.attributes.columns.intersection(kin.given.columns).empty:
            return self
        new = kin.given[locate(kin.given.index, self.attributes.index) < 0].reindex(columns=self.attributes.columns)
        return replace(self, attributes=pd.concat([self.attributes, new.fillna("")]))

    def _sources(self, workers: Iterable[str]) -> Any:
        pooled = len(self.scorer.table) - 1
        return np.array([self._book.get(name, pooled) for name in workers], np.int32)

    def finding(self, probas: Reals) -> Finding:
        code = decide(probas)[0]
        confidence = probas[np.arange(len(code)), code]
        return Finding(code, list(self.choices), confidence, 1 - confidence, probas, self.choices)


def _labels(sheet: Sheet, question: str) -> tuple[Any, pd.Index]:
    """By reply, its label's code or -1; and the labels."""
    book: dict[str, int] = {}
    codes = [-1 if value is None else book.setdefault(_one(value), len(book)) for value in sheet.values(question)]
    return np.array(codes, np.int32), pd.Index(list(book), dtype=object)


def _one(value: Any) -> str:
    if not isinstance(value, dict | list):
        return text(value)
    if len(value) != 1:
        raise InputError(f"it takes one choice, and an answer ticks {quoted(list(value))}; declare it a survey")
    return str(next(iter(value)))
