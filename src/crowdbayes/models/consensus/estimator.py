"""Consensus, as users meet it."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import CrowdWarning
from crowdbayes.data.attributes import crossed
from crowdbayes.kernels.arrays import Codes, Reals, normalised
from crowdbayes.kernels.sweep import Sweep
from crowdbayes.models.base import IterativeEstimator
from crowdbayes.models.consensus import calibration
from crowdbayes.models.consensus.abstentions import abstention_evidence
from crowdbayes.models.consensus.dependence import dependence
from crowdbayes.models.consensus.design import Term, learn_design, terms
from crowdbayes.models.consensus.fitting import State, steps
from crowdbayes.models.consensus.hierarchy import expected_matrices
from crowdbayes.models.consensus.records import skill_errors, worker_records
from crowdbayes.models.fitted import Estimate, Problem, Tables
from crowdbayes.models.iteration import iterate

FOLDS = 4
LEAST_GOLD = 8  # fewer tasks say nothing about calibration


class Consensus(IterativeEstimator):
    """The recommended model: a confusion matrix for each worker, pooled toward their group and the crowd, with
    probabilities that allow for workers erring together. `loss_history_` is the log-likelihood of the votes.

    Args:
        by: Attributes of the workers that may say something about their answers: categories or numbers.
        tol: The fit also stops once a task's probabilities change by less than ten times this, on average.
    """

    by: Any

    def __init__(
        self,
        by: Any = None,
        *,
        n_iter: int = 300,
        tol: float = 1e-5,
        classes: Any = None,
        abstain: Any = None,
        label_classes: Mapping[Any, Any] | None = None,
        class_prior: Any = None,
        repeats: str = "first",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    @property
    def dependence_(self) -> float:
        """ρ, from 0 to 1: n votes on a task are worth n / (1 + ρ (n - 1)) independent ones."""
        return float(self._fit.details["dependence"])

    @property
    def priors_(self) -> "pd.Series[float]":
        return pd.Series(self._fit.details["proportions"], index=self.classes_)

    @property
    def workers_(self) -> pd.DataFrame:
        """By worker: answers given, accuracy with a 95% interval, abstention rate, informedness and a spammer flag.

        Informedness is 1 for a perfect worker and 0 for one whose answers ignore the task, however they guess.
        A likely spammer's is, with 90% probability, under half of that of the median answer's author.
        """
        return worker_records(self._fit)

    def _estimate(self, problem: Problem) -> Estimate:
        problem.check_size(copies=5)
        design, sweep, scheme = learn_design(problem.attributes), problem.sweep(), problem.scheme
        regression = terms(design, problem.attributes)
        cuts = self._held_out(problem, sweep, regression)
        state, history, converged = self._run(problem, sweep, regression, problem.gold)
        hierarchy = state.hierarchy
        fitted = calibration.without_gold(problem, state.proportions, dependence(problem, hierarchy, sweep.q))
        if cuts is not None:
            fitted = calibration.with_gold(fitted, cuts, state.proportions, problem.class_prior is not None)
        newcomers: dict[str, Any] = {
            "by": list(problem.attributes),
            "design": design,
            "effects": hierarchy.effects,
            "level": hierarchy.level,
            "pattern": hierarchy.pattern,
            "skill_variance": float(hierarchy.variances[0]),
            "abstention": fitted.abstention * abstention_evidence(problem, problem.gold),
        }
        pooled = _expected_table(
            newcomers, scheme.pointing, hierarchy.means.mean(axis=0, keepdims=True), hierarchy.means[:, 0].var()
        )
        table = np.concatenate([hierarchy.table, pooled])
        table[:-1] += newcomers["abstention"]
        source = np.arange(len(table) - 1, dtype=np.int32)
        details = {
            "dependence": fitted.dependence,
            "proportions": state.proportions,
            **skill_errors(problem, sweep, hierarchy, fitted.dependence),
        }
        return Estimate(
            Tables(table, source, fitted.log_prior, fitted.power, newcomers), state.counts, history, converged, details
        )

    def _run(
        self, problem: Problem, sweep: Sweep, regression: list[Term], gold: Codes | None
    ) -> tuple[State, list[float], bool]:
        # Variances that the data hardly constrains creep on, and the objective with them, long after the tasks settle.
        course, size = steps(problem, sweep, regression, gold), len(problem.answers)
        return iterate("Consensus", course, self.n_iter, self.tol, size, lambda state: state.moved < 10 * self.tol)

    def _held_out(self, problem: Problem, sweep: Sweep, regression: list[Term]) -> calibration.Cuts | None:
        """Judges each gold task by a fit from which its class was withheld."""
        if problem.gold is None:
            return None
        known = np.flatnonzero((problem.gold >= 0) & (np.diff(problem.answers._indptr) > 0)).astype(np.int32)
        if len(known) < LEAST_GOLD:
            return None
        known, parts = known[np.argsort(problem.gold[known], kind="stable")], []
        for fold in range(FOLDS):
            gold = problem.gold.copy()
            gold[known[fold::FOLDS]] = -1
            with warnings.catch_warnings(action="ignore", category=CrowdWarning):
                table = self._run(problem, sweep, regression, gold)[0].hierarchy.table
            parts.append(
                calibration.cut(
                    problem, known[fold::FOLDS], table, abstention_evidence(problem, gold), problem.gold, FOLDS
                )
            )
        return calibration.Cuts(*(np.concatenate(values) for values in zip(*parts, strict=True)))

    def _newcomers(self, attributes: pd.DataFrame) -> tuple[Tables, Codes]:
        tables, crowd = self._fit.tables, self._fit.tables.newcomers
        group = crossed(attributes)[0]
        regression = terms(crowd["design"], attributes.iloc[np.unique(group, return_index=True)[1]])
        traits = sum(term.effects(effects) for term, effects in zip(regression, crowd["effects"], strict=True))
        assert isinstance(traits, np.ndarray)
        traits[:, 0] += crowd["level"]
        known = np.any([term.low < term.size for term in regression], axis=0)
        table = np.concatenate([tables.table, _expected_table(crowd, self._fit.scheme.pointing, traits, 0.0)])
        return replace(tables, table=table), np.where(known[group], len(tables.table) + group, -1).astype(np.int32)

    def _confusion(self) -> Reals:
        fit = self._fit
        votes, given = fit.scheme.label_class >= 0, fit.counts.sum(axis=2)
        rates = normalised(
            given + 2 * normalised(given.sum(axis=0))
        )  # of each label, drawn a little toward the crowd's
        rates[:, votes] = rates[:, votes].sum(axis=1, keepdims=True)
        return normalised(np.exp(fit.tables.table[:-1]) * rates[:, :, None], axis=1)


def _expected_table(crowd: dict[str, Any], pointing: Reals, traits: Reals, more_variance: float) -> Reals:
    votes = pointing.any(axis=1)
    table = np.repeat(crowd["abstention"][None], len(traits), axis=0)
    table[:, votes] = np.log(
        expected_matrices(crowd["pattern"], pointing[votes], traits, crowd["skill_variance"] + more_variance)
    )
    return np.asarray(table)
