"""What Consensus tells a project lead about each worker."""

from typing import Any

import numpy as np
import pandas as pd

from crowdbayes.kernels.arrays import Reals
from crowdbayes.kernels.sweep import Sweep
from crowdbayes.models.consensus.hierarchy import Hierarchy
from crowdbayes.models.fitted import Fit
from crowdbayes.models.problem import Problem
from crowdbayes.models.workers import worker_summary

NINETY_PER_CENT = 1.28  # standard deviations


def skill_errors(problem: Problem, sweep: Sweep, hierarchy: Hierarchy, dependence: float) -> dict[str, Any]:
    """Standard errors in log-odds: each worker's own, and one that all share. Uses up sweep.q."""
    sweep.q *= 1 - sweep.q
    doubt = np.einsum("klj,lj->k", sweep.count(sweep.q), problem.scheme.pointing)
    information = np.maximum(hierarchy.information[:, 0] - doubt, hierarchy.information[:, 0] / 10)  # Louis' formula
    # Without gold, skill is agreement with the crowd. On the development sets the two differ by about this much.
    unchecked = 1.0 if problem.gold is None else float(np.mean(problem.gold < 0))
    shared = unchecked * (0.15 + 1.2 * dependence)
    return {"skill_error": 1 / np.sqrt(information + 1 / hierarchy.variances[0]), "shared_error": shared}


def worker_records(fit: Fit) -> pd.DataFrame:
    proportions, own_error, scorer = fit.details["proportions"], fit.details["skill_error"], fit.scorer
    recall = np.clip(np.einsum("klj,lj->kj", np.exp(scorer.table[:-1]), scorer.scheme.pointing), 1e-6, 1 - 1e-6)
    accuracy, slope = recall @ proportions, (recall * (1 - recall)) @ proportions
    variance = slope**2 * (own_error**2 + fit.details["shared_error"] ** 2)
    strength = np.maximum(accuracy * (1 - accuracy) / variance, 1)
    records = worker_summary(fit, accuracy * strength, (1 - accuracy) * strength)

    def informedness(deviations: float) -> Reals:
        odds = recall / (1 - recall) * np.exp(deviations * own_error)[:, None]
        return np.asarray(((odds / (1 + odds)).sum(axis=1) - 1) / max(len(proportions) - 1, 1))

    records["informedness"] = informedness(0)
    usual = np.quantile(records["informedness"], 0.5, weights=records["n_answers"] + 1e-9, method="inverted_cdf")
    records["spammer"] = (informedness(NINETY_PER_CENT) < usual / 2) & (len(proportions) > 1)
    return records
