"""The kinds of answer. Each is imported only when it is asked for, since some need SciPy."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, cast

import pandas as pd

from crowdbayes.io.zooniverse.workflows import Design

if TYPE_CHECKING:
    from crowdbayes.base.brief import Brief
    from crowdbayes.base.model import Model
    from crowdbayes.base.stage import Project, Stage

# By name, the module whose KIND describes it.
KINDS = {
    "classes": "crowdbayes.kinds.classes.kind",
    "grades": "crowdbayes.kinds.grades.kind",
    "ticks": "crowdbayes.kinds.ticks.kind",
    "workflow": "crowdbayes.kinds.workflow.kind",
    "numbers": "crowdbayes.kinds.numbers.kind",
    "marks": "crowdbayes.kinds.marks.kind",
    "outlines": "crowdbayes.kinds.outlines.kind",
    "spans": "crowdbayes.kinds.spans.kind",
    "text": "crowdbayes.kinds.text.kind",
    "ranks": "crowdbayes.kinds.ranks.kind",
    "pairs": "crowdbayes.kinds.pairs.kind",
}


@dataclass(frozen=True, kw_only=True)
class Kind:
    """What is needed of a kind before there is a model. All else comes from a model and its `Judge`.

    Attributes:
        models: Its estimators. The first is the default.
        settings: Those of its default model.
        for_form: A model that knows nothing yet, for some questions of a platform's form and the labels that abstain;
            or None, if they are not of this kind.
        for_table: A model for a table that can only hold this kind of answer, or None.
        stage: Prepares and scores a rehearsal, in place of `SheetStage`.
        questions: Parts the report into sections, in place of one for each question.
        section: What a section says of a fitted model, beyond or in place of what it says of any.
        most_rehearsed: The answers on which the report rehearses a campaign.
    """

    models: "tuple[type[Model], ...]"
    settings: Mapping[str, Any] = field(default_factory=dict)
    for_form: "Callable[[Design, Sequence[str], list[str] | None], Model | None] | None" = None
    for_table: "Callable[[pd.DataFrame], Model | None] | None" = None
    stage: "Callable[[Project], Stage] | None" = None
    questions: "Callable[[Brief], Iterator[Brief]] | None" = None
    section: "Callable[[Brief], dict[str, Any]] | None" = None
    most_rehearsed: int = 8_000


def kind(name: str) -> Kind:
    return cast(Kind, import_module(KINDS[name]).KIND)


def kinds() -> Iterator[Kind]:
    return map(kind, list(KINDS))


def default_model() -> "Model":
    return next(kinds()).models[0]()


def model_for(data: Any) -> "Model":
    """The default, unless these answers cannot be classes. A kind that is registered later has the first word."""
    if isinstance(data, pd.DataFrame):
        for own in reversed(list(kinds())):
            if own.for_table and (model := own.for_table(data)) is not None:
                return model
    return default_model()


def model_named(name: str) -> "type[Model] | None":
    return next((model for own in kinds() for model in own.models if model.__name__ == name), None)


def lazily(name: str) -> Callable[..., Any]:
    """A function that is imported when it is first called, so that loading a model needs no extra."""
    return lambda *arguments: resolve_name(name)(*arguments)
