"""The classifier of De Lellis, Nakayama and Porfiri: one table for each group of workers, counted from gold."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed, real
from crowdbayes.data.attributes import crossed, group_codes
from crowdbayes.data.scheme import Scheme
from crowdbayes.kernels.arrays import Codes, Reals, log, normalised
from crowdbayes.kernels.sequential import Evidence
from crowdbayes.models.base import Estimator
from crowdbayes.models.fitted import Estimate, Problem, Tables

IMPOSSIBLE = -1e6  # stands for log 0 where all of a task's answers are taken together


class DemographicBayes(Estimator):
    """P(label | class, group), counted from the answers to gold tasks. The class prior is uniform by default.

    Args:
        by: The attributes whose combinations form the groups. None puts all workers in one group.
        pseudo_count: Added to every count. 0 gives the paper's plain frequencies.
    """

    by: Any
    pseudo_count: float

    def __init__(
        self,
        by: Any = None,
        *,
        pseudo_count: float = 1.0,
        classes: Any = None,
        abstain: Any = None,
        label_classes: Mapping[Any, Any] | None = None,
        class_prior: Any = None,
        repeats: str = "first",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _check_gold(self, problem: Problem) -> None:
        if problem.gold is None:
            raise InputError("DemographicBayes counts its tables from gold: pass true_labels= or --gold")
        absent = problem.classes_without_gold()
        if len(absent):
            raise InputError(
                f"no gold task has the class {listed(absent)}; "
                "add gold for it or, if it names no class, list it in abstain"
            )

    def _estimate(self, problem: Problem) -> Estimate:
        pseudo_count = real("pseudo_count", self.pseudo_count, 0, float("inf"), "[)")
        n_classes = len(problem.scheme.classes)
        group, groups = crossed(problem.attributes)
        known = problem.with_gold(np.zeros((len(problem.answers.tasks), n_classes)))
        counts = np.zeros((len(groups) + 1, len(problem.scheme.labels), n_classes))
        np.add.at(counts, group, problem.sweep().count(known))
        counts[-1] = counts.sum(axis=0)
        # A group that answered no gold takes the pooled table, and so does a class row with nothing to go on.
        empty = ~counts.any(axis=(1, 2), keepdims=True) | ((counts + pseudo_count).sum(axis=1, keepdims=True) == 0)
        frequencies = normalised(counts + pseudo_count, axis=1)
        table = log(np.where(empty, frequencies[-1], frequencies))
        prior = np.full(n_classes, 1 / n_classes) if problem.class_prior is None else problem.class_prior
        newcomers = {"by": list(problem.attributes), "groups": groups}
        return Estimate(Tables(table, group, np.log(prior), newcomers=newcomers))

    def _newcomers(self, attributes: pd.DataFrame) -> tuple[Tables, Codes]:
        return self._fit.tables, group_codes(attributes, self._fit.tables.newcomers["groups"])

    def _posterior(self, evidence: Evidence, scheme: Scheme) -> Reals:
        # With plain frequencies, answers can rule out every class between them. The sequential rule then believes
        # the earliest. An aggregate must not depend on order, so it keeps the classes that are ruled out least often.
        table = np.where(np.isinf(evidence.table).all(axis=2, keepdims=True), 0, np.maximum(evidence.table, IMPOSSIBLE))
        return super()._posterior(evidence._replace(table=table), scheme)

    def _confusion(self) -> Reals:
        return np.exp(self._fit.tables.table[self._fit.tables.source])
