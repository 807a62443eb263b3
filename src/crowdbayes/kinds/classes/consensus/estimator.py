"""Consensus, as users meet it."""

import warnings
from dataclasses import KW_ONLY, dataclass

import numpy as np
import pandas as pd

from crowdbayes._errors import CrowdWarning
from crowdbayes.base.iteration import iterate
from crowdbayes.data.books import Names
from crowdbayes.data.gold import held_out
from crowdbayes.kernels.arrays import Codes, Reals, normalised
from crowdbayes.kinds.classes.consensus import calibration
from crowdbayes.kinds.classes.consensus.abstentions import abstention_evidence, has_gold
from crowdbayes.kinds.classes.consensus.calibration import LEAST_GOLD
from crowdbayes.kinds.classes.consensus.dependence import dependence
from crowdbayes.kinds.classes.consensus.design import Term, learn_design, terms
from crowdbayes.kinds.classes.consensus.diagnosis import diagnoses
from crowdbayes.kinds.classes.consensus.fallback import evidence
from crowdbayes.kinds.classes.consensus.fitting import State, steps
from crowdbayes.kinds.classes.consensus.newcomers import Crowd, crowd_of, earlier_crowd
from crowdbayes.kinds.classes.consensus.one_offs import one_offs
from crowdbayes.kinds.classes.consensus.records import by_worker, stored_matrices, worker_records
from crowdbayes.kinds.classes.consensus.roster import Roster, roster
from crowdbayes.kinds.classes.consensus.tiers import Tiers, tiers
from crowdbayes.kinds.classes.estimator import IterativeEstimator
from crowdbayes.kinds.classes.fitted import Fit
from crowdbayes.kinds.classes.machines.joining import with_machines
from crowdbayes.kinds.classes.problem import Problem, Sample
from crowdbayes.kinds.classes.scorer import Scorer

FOLDS = 4


@dataclass(eq=False, repr=False)
class Consensus(IterativeEstimator):
    """The recommended model: a confusion matrix for each worker, pooled toward their group and the crowd, with
    probabilities that allow for workers erring together. `loss_history_` is the log-likelihood of the votes.

    Args:
        by: Attributes of the workers that may say something about their answers: categories or numbers.
        order: The classes from lowest to highest, if they are grades. A near miss is then likelier than a far one,
            workers may be harsh or lenient, and a task's label is its median grade, which is off by least.
        tol: The fit also stops once a task's probabilities change by less than ten times this, on average.
    """

    by: Names = None
    _: KW_ONLY
    order: Names = None
    n_iter: int = 300
    tol: float = 1e-5
    _kinds = Scorer, Crowd
    _takes_shards = _shares_matrices = True

    @property
    def dependence_(self) -> float:
        """ρ, from 0 to 1: n votes on a task are worth n / (1 + ρ (n - 1)) independent ones."""
        return float(self._fit.details["dependence"])

    @property
    def priors_(self) -> "pd.Series[float]":
        return pd.Series(self._fit.details["proportions"], index=self.classes_)

    @property
    def workers_(self) -> pd.DataFrame:
        """By worker: answers given, accuracy with a 95% interval, abstention rate, informedness and three flags.

        Informedness is 1 for a perfect worker and 0 for one whose answers ignore the task, however they guess.
        A likely spammer's is, with 90% probability, under half of that of the median answer's author. copy_group
        numbers the accounts that count as one. Where a worker's skill has changed, the figures are the latest.
        Among grades, bias is the mean number of grades by which a worker is above the others.
        Any machines follow, each with its weight: its share of what the machines add.
        """
        return with_machines(worker_records(self._fit), self._fit)

    def _estimate(self, given: Problem) -> Fit:
        design, alike = learn_design(given.attributes), one_offs(given)
        whole = alike.problem
        everyone, old, fixed = roster(whole, alike.members), earlier_crowd(whole), whole.class_prior is not None
        golden = everyone.problem.sample(has_gold) if whole.gold_tally.any() else None
        attributes, n_traits = everyone.problem.attributes, 1 + int(whole.scheme.pointing.sum())
        known = old.traits(attributes) if old else np.zeros((len(everyone.owner), n_traits))
        rows = tiers(everyone, known, regression := terms(design, attributes))
        who, problem = rows.roster, rows.roster.problem
        problem.check_size(copies=7)
        cuts = None if golden is None else self._held_out(everyone, golden, known, regression)
        state, history, converged = self._run(rows)
        measured = dependence(who, state.hierarchy)
        found = evidence(who, state, measured)
        fitted, share = calibration.with_earlier(calibration.without_gold(found, measured), problem)
        if cuts is not None:
            fitted = calibration.with_gold(fitted, cuts, state.proportions, fixed)
        checked = problem if golden is None else golden.problem
        abstention = (1 - share) * fitted.abstention * abstention_evidence(checked, checked.gold)
        if old and problem.earlier:
            abstention[problem.earlier.labels] += share * old.abstention
        crowd, pooled = crowd_of(who, state.hierarchy, found, design, abstention)
        found.table[:] += who.weight[:, None, None] * abstention
        learned = found.table, pooled, fitted.prior, fitted.power, crowd, found.worth, fitted.lead
        scorer = Scorer.by_worker(whole.scheme, problem.answers.workers, *learned)
        details = {
            "dependence": fitted.dependence,
            "measured": measured,
            "proportions": state.proportions,
            "runs": who.runs,
            "learned": found.learned,
        }
        fit = problem.fit(scorer, state.counts, history, converged, **details)
        probas = found.sample.problem.posterior(scorer)[0]
        fit = by_worker(fit, everyone, rows, state, abstention, whole.answers.workers)
        fit.details["diagnoses"] = diagnoses(everyone, found, probas, whole.answers.workers, fit.details["changed"])
        return alike.expanded(fit, given.answers.workers)

    def _run(self, rows: Tiers) -> tuple[State, list[float], bool]:
        # Variances that the data hardly constrains creep on, and the objective with them, long after the tasks settle.
        who = rows.roster
        course, size = steps(who, rows.known, rows.terms), int(who.weight @ who.n_votes) + 1
        ease = 10
        if (rank := who.problem.scheme.rank) is not None:
            # The objective turns as the model takes shape, and a move to the next of many grades is a small one.
            size, ease = 0, 5 * len(rank)
        return iterate("Consensus", course, self.n_iter, self.tol, size, lambda state: state.moved < ease * self.tol)

    def _held_out(self, who: Roster, golden: Sample, known: Reals, regression: list[Term]) -> calibration.Cuts | None:
        """Judges each gold task by a fit from which its class was withheld."""
        problem, gold = golden.problem, golden.problem.gold
        if gold is None or len(gold) < LEAST_GOLD:
            return None
        parts = []
        for hidden, rest in held_out(gold, FOLDS):
            fold = tiers(who._replace(problem=who.problem.without_gold(golden.tasks[hidden])), known, regression)
            with warnings.catch_warnings(action="ignore", category=CrowdWarning):
                state = self._run(fold)[0]
            found = evidence(fold.roster, state, dependence(fold.roster, state.hierarchy))
            abstention = abstention_evidence(problem, rest)
            parts.append(calibration.cut(fold.recoded(problem), hidden, found, abstention, gold, FOLDS))
        return calibration.Cuts(*(np.concatenate(values) for values in zip(*parts, strict=True)))

    def _confusion(self, workers: Codes | slice) -> Reals:
        scorer, given = self._fit.scorer, self._fit.given
        votes = scorer.scheme.label_class >= 0
        rates = normalised(given + 2 * normalised(given.sum(axis=0)))  # of each label, drawn a little to the crowd's
        rates[:, votes] = rates[:, votes].sum(axis=1, keepdims=True)
        return normalised(stored_matrices(self._fit, workers) * rates[workers, :, None], axis=1)
