"""Agreement among raters, as users meet it."""

import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import CrowdWarning, InputError, about, counted, quoted, real, whole
from crowdbayes.base.model import Model, Table, clone, ratings_of
from crowdbayes.data.books import Names
from crowdbayes.data.slips import slips
from crowdbayes.evaluation.raters import breakdown, coefficients, settling, wording
from crowdbayes.evaluation.raters.metrics import Nominal, metrics
from crowdbayes.evaluation.raters.questions import model_of, questions
from crowdbayes.evaluation.raters.resampling import Resampler
from crowdbayes.kernels.arrays import Reals

quietly = np.errstate(divide="ignore", invalid="ignore")  # a figure that is not defined is NaN


class NoPairsError(InputError):
    pass


class _Question:
    def __init__(self, model: Model, data: Any, confidence: float, seed: int) -> None:
        self.model, self.data, self.ratings = model, data, ratings_of(model, data)
        self.paired = breakdown.pairable(self.ratings)
        if not len(self.paired.task):
            raise NoPairsError("no task has answers from two workers, so there is no agreement to measure")
        self.over = Resampler(self.ratings.sizes > 0, confidence, seed)
        self.metrics = metrics(self.paired.level, self.paired.label)
        self.metric = next(iter(self.metrics.values()))
        self.table = self._table()

    @cached_property
    @quietly
    def pairs(self) -> dict[tuple[int, int], dict[str, Reals]]:
        return breakdown.pair_figures(self.paired, self.metric, self.over)

    @quietly
    def _table(self) -> pd.DataFrame:
        paired, over, level = self.paired, self.over, self.paired.level
        alphas = {name: coefficients.alpha(paired, metric, over) for name, metric in self.metrics.items()}
        found = {"krippendorff_alpha": next(iter(alphas.values()))}
        found |= {f"krippendorff_alpha_{name}": own for name, own in alphas.items() if len(alphas) > 1}
        if level.name in ("nominal", "ordinal"):
            found["fleiss_kappa"], found["gwet_ac1"] = coefficients.by_chance(self.ratings, paired, over, False)
            if level.name == "ordinal":
                found["fleiss_kappa_quadratic"], found["gwet_ac2"] = coefficients.by_chance(
                    self.ratings, paired, over, True
                )
            if len(np.unique(paired.worker)) <= coefficients.MOST_COLUMNS:
                for name in list(next(iter(self.pairs.values())))[2:]:
                    values = np.ma.masked_invalid([own[name] for own in self.pairs.values()])
                    found[name] = values.mean(axis=0).filled(np.nan)
        if level.values is not None:
            found |= coefficients.intraclass(paired, over)
        found["agreement"] = coefficients.plain(paired, Nominal(), over)
        return pd.DataFrame(
            [over.interval(own) for own in found.values()], pd.Index(list(found), name="figure"), dtype=float
        )


class Agreement:
    """What `agreement` found. With several questions, each table is indexed by the question first."""

    def __init__(self, parts: dict[Any, _Question], fields: pd.DataFrame | None) -> None:
        self._parts, self._fields = parts, fields

    @property
    def table(self) -> pd.DataFrame:
        """A row for each figure, with its estimate, low and high. krippendorff_alpha is at the answers' own level."""
        return self._stacked(lambda own: own.table.copy())

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """By pair, of the 30 busiest workers: n_tasks, agreement, and Cohen's kappa or else alpha, with an interval."""
        return self._stacked(lambda own: breakdown.pair_table(own.pairs, own.paired.workers, own.over))

    @cached_property
    def by_class(self) -> pd.DataFrame:
        """n_answers; agreement, how often a second worker names a class where one has; and alpha against all others."""
        return self._stacked(lambda own: breakdown.by_class(own.paired, own.over))

    @cached_property
    def by_worker(self) -> pd.DataFrame:
        """n_answers; agreement with the others; alpha_without that worker, and the change that this makes."""
        return self._stacked(lambda own: breakdown.by_worker(own.paired, own.metric))

    @cached_property
    def disputed(self) -> pd.DataFrame:
        """The tasks whose answers differ, most useful first: each rater's answer, the model's label, a flag, and an
        empty verdict. Once that is filled in, `read_truth` reads the sheet as gold."""

        def sheet(own: _Question) -> pd.DataFrame:
            with warnings.catch_warnings(action="ignore", category=CrowdWarning):  # the figures have given them
                return settling.disputed(own.paired, clone(own.model).fit(own.data), self._fields)

        return self._stacked(sheet)

    @property
    def slips(self) -> dict[str, str]:
        """The rare labels that look like slips, each with the reason."""
        levels = [(own.ratings.level, own.ratings.label) for own in self._parts.values()]
        found = [
            slips(one.words, np.bincount(label, minlength=len(one.words)))
            for one, label in levels
            if one.name == "nominal"
        ]
        return {label: reason for own in found for label, reason in own.items()}

    @property
    def advice(self) -> str:
        """Which figure fits these answers, and how to read it."""
        return self._joined(lambda own: wording.advice(own.paired, own.table))

    @property
    def methods(self) -> str:
        """A paragraph for a paper, with the figures and their citations."""
        return self._joined(lambda own: wording.methods(own.paired, own.table, own.over.level))

    def __repr__(self) -> str:
        def said(own: _Question) -> str:
            sizes, n_workers = own.ratings.sizes, len(np.unique(own.paired.worker))
            lines = [
                f"{counted(int((sizes > 1).sum()), 'task')} with two or more answers, by {counted(n_workers, 'worker')}"
            ]
            lines += [f"  {counted(n, 'more task')} with one" for n in [int((sizes == 1).sum())] if n]
            lines += [f"  set aside {n:,}: {reason}" for reason, n in own.ratings.dropped.items()]
            return "\n".join(
                [*lines, own.table.to_string(float_format="{:.3f}".format), wording.advice(own.paired, own.table)]
            )

        return self._joined(said)

    @quietly
    def _stacked(self, table: Callable[[_Question], pd.DataFrame]) -> pd.DataFrame:
        tables = {name: table(own) for name, own in self._parts.items()}
        return tables[None] if None in tables else pd.concat(tables, names=["question"])

    def _joined(self, said: Callable[[_Question], str]) -> str:
        return "\n\n".join(f"{name}: " * (name is not None) + said(own) for name, own in self._parts.items())


def agreement(
    data: Table,
    *,
    model: Model | None = None,
    order: Names = None,
    abstain: Names = None,
    tasks: "pd.DataFrame | pd.Series[Any] | None" = None,
    confidence: float = 0.95,
    seed: int = 0,
) -> Agreement:
    """How well the workers agree: Krippendorff's alpha, kappas, Gwet's AC1, the ICC and plain agreement.

    Answers may be missing. The intervals resample the tasks.

    Args:
        model: One that is not fitted, to say what kind the answers are, such as `NumberConsensus()` or `Survey()`. By
            default they are classes, unless they cannot be.
        order, abstain: As `Consensus` takes them, in place of a model.
        tasks: Texts or other fields by task, for the sheet of disputes.
    """
    settings, parts = (real("confidence", confidence, 0, 1, "()"), whole("seed", seed, 0)), dict[Any, _Question]()
    for name, own, rows in questions(model_of(data, model, order, abstain), data):
        if name is None:
            parts[name] = _Question(own, rows, *settings)
            continue
        with about(f"question {quoted(name)}"):
            parts[name] = _Question(own, rows, *settings)
    fields = tasks.to_frame(tasks.name or "text") if isinstance(tasks, pd.Series) else tasks
    return Agreement(parts, fields.set_index("task") if fields is not None and "task" in fields else fields)
