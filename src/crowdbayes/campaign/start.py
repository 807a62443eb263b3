"""Makes a new campaign's file."""

from typing import Any

from crowdbayes._errors import InputError, listed
from crowdbayes.base.model import Model, check_model, crowd_model, is_fitted, judge_of, with_threshold
from crowdbayes.base.registry import model_named
from crowdbayes.campaign.goal import Goal
from crowdbayes.campaign.ledger import file_of, store_model
from crowdbayes.campaign.store import Store
from crowdbayes.data.books import text
from crowdbayes.data.gold import declared_in
from crowdbayes.io.atomic import PathLike
from crowdbayes.stopping.certificate import Certificate, as_json
from crowdbayes.stopping.retirement import policy_for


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
    model, threshold = with_threshold(check_model(model), threshold)
    fitted = is_fitted(model)
    runs_itself = not fitted or aims["budget"] is not None or aims["error"] is not None
    if not fitted and model_named(type(model).__name__) is not type(model):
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
    policy = policy_for(judge := judge_of(model), threshold, least, most, certificate)
    if not policy.most and not fitted:
        raise InputError(
            "with max_answers=0 nobody checks the machines, so it needs a model that was fitted with them; "
            "or give a small budget in its place, such as 0.02"
        )
    if runs_itself and len(judge.sides) < 2:
        raise InputError("a budget or an error needs a model with two or more classes")
    goal = Goal.of(policy, threshold, least, **aims) if runs_itself else None
    gold = {} if true_labels is None else judge.verdicts(true_labels, "the gold")
    judge.check_start(gold, declared_in(true_labels))

    def fill(store: Store) -> None:
        store_model(store, file_of(crowd_model(model) if fitted else model))
        store.set(threshold=dict(zip(map(text, judge.sides), policy.thresholds.tolist(), strict=True)))
        store.set(min_answers=policy.least, max_answers=policy.most, goal=goal and vars(goal), gold=gold)
        store.set(certificate=None if certificate is None else as_json(certificate))
        store.set(taught=judge.n_taught)

    Store.create(path, fill)
