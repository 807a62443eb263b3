"""What Consensus tells a project lead about each worker."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes.kernels.arrays import Codes, Reals, normalised
from crowdbayes.kinds.classes.consensus.fitting import State
from crowdbayes.kinds.classes.consensus.hierarchy import Hierarchy
from crowdbayes.kinds.classes.consensus.roster import Roster
from crowdbayes.kinds.classes.consensus.screening import UNTRUSTED
from crowdbayes.kinds.classes.consensus.tiers import Tiers
from crowdbayes.kinds.classes.fitted import Fit
from crowdbayes.kinds.classes.problem import Problem
from crowdbayes.kinds.classes.workers import worker_summary

NINETY_PER_CENT = 1.28  # standard deviations
NOTABLE = 0.15  # a change in accuracy


def _doubt(problem: Problem, q: Reals) -> Reals:
    q *= 1 - q
    return np.asarray(np.einsum("klj,lj->k", problem.sweep.count(q), problem.scheme.pointing))


def _skill_errors(roster: Roster, hierarchy: Hierarchy, dependence: float) -> tuple[Reals, float]:
    """Standard errors in log-odds: each worker's own, and one that all share."""
    doubt = roster.trust * roster.problem.total_with_q(_doubt) / roster.members
    information = np.maximum(hierarchy.information[:, 0] - doubt, hierarchy.information[:, 0] / 10)  # Louis' formula
    information += (1 - roster.trust) * roster.n_votes / roster.members / 5  # about that of a guess
    # Without gold, skill is agreement with the crowd. On the development sets the two differ by about this much.
    unchecked = 1 - float(roster.problem.gold_tally.sum()) / roster.problem.n_tasks
    return 1 / np.sqrt(information + 1 / hierarchy.variances[0]), unchecked * (0.15 + 1.2 * dependence)


def _matrices(roster: Roster, state: State, abstention: Reals) -> Any:
    """(workers, labels, classes): P(label | class) among votes, for a worker who may look or may guess."""
    voting = roster.problem.scheme.label_class >= 0
    habits = normalised((np.einsum("klj->kl", state.counts) + 0.5) * voting)
    matrices = np.exp(state.hierarchy.table, dtype=np.float32)
    matrices *= roster.trust[:, None, None]
    matrices += ((1 - roster.trust[:, None]) * habits)[:, :, None]
    matrices[:, ~voting] = np.exp(abstention[~voting])
    return matrices


def by_worker(fit: Fit, roster: Roster, tiers: Tiers, state: State, abstention: Reals, workers: pd.Index) -> Fit:
    """From a fit to the rows of the roster's stretches, to one that describes each worker by their latest."""
    latest, scorer, counts, later = roster.latest, fit.scorer, fit.counts, np.arange(len(workers), len(roster.owner))
    errors, shared_error = _skill_errors(tiers.roster, state.hierarchy, fit.details["dependence"])
    details: dict[str, Any] = {"matrices": _matrices(tiers.roster, state, abstention), "shared_error": shared_error}
    recall = np.einsum("klj,lj,j->k", details["matrices"], scorer.scheme.pointing, state.proportions)

    def summed(values: Any) -> Any:
        np.add.at(own := values[: len(workers)], roster.owner[later], values[later])
        return own

    if (row := tiers.row) is not None and tiers.skills:
        recall, errors = recall[row], np.where(tiers.roster.members[row] > 1, tiers.skills.error, errors[row])
        tally = summed(roster.problem.total(Problem.row_tally).copy()) + getattr(roster.problem.records, "tally", 0)
        details |= {"tally": tally.astype(np.int32), "hits": summed(tiers.skills.hits.copy())}
        scorer = replace(scorer, source=row[latest])
    elif len(later):
        counts, details["matrices"] = summed(counts), details["matrices"][latest]
        worth = None if scorer.worth is None else scorer.worth[latest]
        scorer = replace(
            scorer, table=scorer.table[np.append(latest, -1)], source=scorer.source[: len(workers)], worth=worth
        )
    details["changed"] = np.zeros(len(workers), bool)
    details["changed"][roster.owner[later][np.abs(recall[later] - recall[roster.owner[later]]) > NOTABLE]] = True
    each: dict[str, Any] = {
        "skill_error": errors,
        "trust": roster.trust,
        "copy_group": roster.group,
        "share": roster.share,
    }
    details |= {name: np.take(values, latest) for name, values in each.items()}
    return fit._replace(scorer=replace(scorer, workers=workers), counts=counts, details=fit.details | details)


def stored_matrices(fit: Fit, workers: Codes | slice = slice(None)) -> Reals:
    """With an abstention's rate in each class, relative to its overall rate."""
    return np.asarray(fit.details["matrices"][fit.rows(workers)], float)


def worker_records(fit: Fit) -> pd.DataFrame:
    proportions, own_error = fit.details["proportions"], fit.details["skill_error"]
    recall = np.einsum("klj,lj->kj", fit.details["matrices"], fit.scorer.scheme.pointing)[fit.rows()]
    recall = np.clip(recall, 1e-6, 1 - 1e-6)
    accuracy, slope = recall @ proportions, (recall * (1 - recall)) @ proportions
    variance = slope**2 * (own_error**2 + fit.details["shared_error"] ** 2)
    strength = np.maximum(accuracy * (1 - accuracy) / variance, 1)
    records = worker_summary(fit, accuracy * strength, (1 - accuracy) * strength)

    def informedness(deviations: float) -> Reals:
        odds = recall / (1 - recall) * np.exp(deviations * own_error)[:, None]
        return np.asarray(((odds / (1 + odds)).sum(axis=1) - 1) / max(len(proportions) - 1, 1))

    records["informedness"] = informedness(0)
    trust, group = fit.details["trust"], fit.details["copy_group"]
    weights = records["n_answers"] * trust + 1e-9
    usual = np.quantile(records["informedness"], 0.5, weights=weights, method="inverted_cdf")
    records["spammer"] = ((informedness(NINETY_PER_CENT) < usual / 2) | (trust < UNTRUSTED)) & (len(proportions) > 1)
    records["copy_group"] = pd.arrays.IntegerArray(group.astype(np.int64) + 1, group < 0)
    records["changed"] = fit.details["changed"]
    if fit.scorer.scheme.rank is not None:
        above = np.einsum("klj,lj,j->k", stored_matrices(fit), fit.scorer.scheme.gaps, proportions)
        records["bias"] = above - np.average(above, weights=weights)
    return records
