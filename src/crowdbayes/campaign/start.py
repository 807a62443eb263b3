"""Makes a new campaign's file."""

from typing import Any

from crowdbayes._errors import InputError, listed
from crowdbayes.campaign.goal import Goal
from crowdbayes.campaign.kinds import Model, judge_of
from crowdbayes.campaign.ledger import file_of, store_model
from crowdbayes.campaign.store import Store
from crowdbayes.campaign.subjects import SubjectJudge, check_subjects
from crowdbayes.data.books import text
from crowdbayes.data.gold import declared_in
from crowdbayes.io.atomic import PathLike
from crowdbayes.models.base import Estimator, crowd_model, fit_of, is_fitted, needs_gold
from crowdbayes.models.kinds import MEASURES
from crowdbayes.models.measures import Measure, has_outcome, outcome_of
from crowdbayes.models.registry import METHODS
from crowdbayes.models.subjects.estimators import KINDS, SubjectModel, fitted_tasks, has_fit, with_threshold
from crowdbayes.retirement.certificate import Certificate, as_json
from crowdbayes.retirement.policy import Policy, check_model


def start(
    path: PathLike,
    model: Model,
    threshold: Any,
    least: int | None,
    most: int | None,
    certificate: Certificate | None,
    true_labels: Any,
    aims: dict[str, Any],
) -> None:
    """aims holds budget, error, control, audit and seed."""
    if isinstance(model, SubjectModel):
        model, threshold = with_threshold(model, threshold)
        check_subjects(model)
        fitted, taught = has_fit(model), len(fitted_tasks(model)) if has_fit(model) else 0
    elif isinstance(model, Measure):
        fitted, taught = has_outcome(model), outcome_of(model).scorer.n_checks if has_outcome(model) else 0
    else:
        fitted, taught = is_fitted(check_model(model)), int(fit_of(model).counts.sum()) if is_fitted(model) else 0
    runs_itself = not fitted or aims["budget"] is not None or aims["error"] is not None
    if not fitted and type(model) not in (*METHODS.values(), *KINDS.values()) and type(model).__name__ not in MEASURES:
        raise InputError(f"a campaign cannot train a {type(model).__name__}; fit it first, or use Consensus")
    if runs_itself and certificate is not None:
        raise InputError(
            "a certificate covers one fitted model and threshold, so it takes no budget, error or learning"
        )
    given = {"true_labels": true_labels, "control": aims["control"], "audit": aims["audit"]}
    if not runs_itself and (idle := [name for name, value in given.items() if value is not None]):
        raise InputError(
            f"{listed(idle)} needs a campaign that runs itself: give a budget, an error or an unfitted model"
        )
    if model.repeats == "last":
        raise InputError('a campaign cannot take an answer back, so it needs a model with repeats="first" or "all"')
    judge, _ = judge_of(model, lambda _: None)
    scorer = judge.scorer
    ruled = judge.subjects if isinstance(judge, SubjectJudge) else None if isinstance(model, Measure) else scorer
    policy = Policy.of(ruled, threshold, least, most, certificate)
    if runs_itself and len(scorer.scheme.classes) < 2:
        raise InputError("a budget or an error needs a model with two or more classes")
    goal = Goal.of(policy, threshold, least, **aims) if runs_itself else None
    gold = {} if true_labels is None else judge.verdicts(true_labels, "the gold")
    if isinstance(judge, SubjectJudge):
        judge.check_choices(gold, declared_in(true_labels), list, "the gold")
    if (
        not fitted
        and isinstance(model, Estimator)
        and needs_gold(model)
        and len(set(gold.values())) < len(scorer.scheme.classes)
    ):
        raise InputError(f"{type(model).__name__} learns from gold of every class: pass true_labels= or --gold")

    def fill(store: Store) -> None:
        store_model(store, file_of(crowd_model(model) if fitted and isinstance(model, Estimator) else model))
        store.set(threshold=dict(zip(map(text, scorer.scheme.classes), policy.thresholds.tolist(), strict=True)))
        store.set(min_answers=policy.least, max_answers=policy.most, goal=goal and vars(goal), gold=gold)
        store.set(certificate=None if certificate is None else as_json(certificate))
        store.set(taught=taught)

    Store.create(path, fill)
