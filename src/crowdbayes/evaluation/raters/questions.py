"""From what a user passes, to a model and answers for each question."""

from collections.abc import Iterator
from typing import Any

from crowdbayes._errors import InputError
from crowdbayes.base.brief import Brief, all_questions, each_alone
from crowdbayes.base.model import Model, answer_kind, check_model, clone, crowd_model
from crowdbayes.base.per_question import PerQuestion
from crowdbayes.base.registry import default_model, kind, model_for
from crowdbayes.data.replies import SURVEY
from crowdbayes.io.export import Export


def model_of(data: Any, model: Model | None, order: Any, abstain: Any) -> Model:
    given = {name: value for name, value in (("order", order), ("abstain", abstain)) if value is not None}
    if model is not None and given:
        raise InputError(f"give {next(iter(given))} to the model, or leave the model out")
    if model is None:
        table = data.answers if isinstance(data, Export) and len(data.parts) == 1 else data
        return (default_model() if order is not None else model_for(table)).set_params(**given)
    return clone(crowd_model(check_model(model.model if isinstance(model, PerQuestion) else model)))


def questions(model: Model, data: Any) -> Iterator[tuple[Any, Model, Any]]:
    """The name is None where there is only one."""
    for brief in briefs(model, data, None):
        yield brief.name or None, brief.model, brief.data


def briefs(model: Model, data: Any, machines: Any) -> Iterator[Brief]:
    """A model of several questions gives way to that of each. A survey finds its own among them."""
    brief, settings = Brief("", model, data, None, None, None, None, machines), model.get_params()
    if "model" not in settings:
        yield from [brief] if "question" in settings else each_alone(brief)
        return
    for own in all_questions(brief):
        ticks = (settings["questions"] or {}).get(own.name) == SURVEY
        found = kind("ticks").models[0]() if ticks else model_for(own.data)
        yield own._replace(model=settings["model"] or found if answer_kind(found) == "classes" else found)
