"""What the report says about several questions."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

import pandas as pd

from crowdbayes._errors import listed, quoted
from crowdbayes.base.beside import as_rows
from crowdbayes.base.brief import Brief, all_questions, each_alone
from crowdbayes.base.model import Model, clone
from crowdbayes.base.tasks import object_array
from crowdbayes.io.export import Export
from crowdbayes.kinds.ticks.report import alone
from crowdbayes.kinds.ticks.survey import Survey
from crowdbayes.kinds.workflow.choices import ChoicePart
from crowdbayes.kinds.workflow.estimators import Workflow, blank_start, sheet_of
from crowdbayes.kinds.workflow.truth import Known, known


def with_surveys(brief: Brief) -> Iterator[Brief]:
    """For a model of classes: each survey of an export is shown as one thing, and then each other question."""
    data, model = brief.data, brief.model
    if not (surveys := data.surveys if isinstance(data, Export) and data.whole else []):
        yield from each_alone(brief)
        return
    for name in surveys:
        survey = Survey(name, n_jobs=model.n_jobs, repeats=model.repeats)
        yield from alone(brief._replace(model=survey, workers=None, machines=None))
    done = [*surveys, *(name for name, main in data.shortcuts.items() if main in surveys)]
    if parts := {name: part for name, part in data.parts.items() if name.split(":")[0] not in done}:
        gold, truth = (
            own if getattr(own, "index", pd.Index([])).nlevels > 1 else None for own in (brief.gold, brief.truth)
        )
        yield from all_questions(brief._replace(data=replace(data, parts=parts), gold=gold, truth=truth))


def whole_and_parts(brief: Brief) -> Iterator[Brief]:
    """The subjects as a whole, which is how a campaign retires them; and then each question by itself."""
    yield brief._replace(name="All questions together")
    model = cast(Workflow, brief.model)
    answers, sheet = sheet_of(model, brief.data)
    scorer, rows = blank_start(model, brief.data, sheet), as_rows(answers)
    gold, truth = (None if own is None else known(own, scorer, "the truth") for own in (brief.gold, brief.truth))
    for name, part in scorer.parts.items():
        said = rows.assign(label=object_array(sheet.values(name))[sheet.reply]).dropna(subset="label")
        own: Model = (
            part.model if isinstance(part, ChoicePart) else Survey(nothing=model.nothing, choices=model.choices)
        )
        workers = brief.workers if isinstance(part, ChoicePart) else None
        if len(said):
            yield Brief(
                name,
                clone(own, repeats="all"),
                said,
                _of(gold, name),
                _of(truth, name),
                workers,
                brief.tasks,
                None,
                rehearsed=False,
            )


def section(brief: Brief) -> dict[str, Any]:
    model = cast(Workflow, brief.model)
    ways = [
        f"The question {quoted(name)} is asked after "
        + " or ".join(quoted(parent) + ("" if to is None else f" is {listed(to, 4)}") for parent, to in gates.items())
        for name, gates in model.branches_.items()
    ]
    return {
        "kind": "whole subjects",
        "about": ". ".join([f"A subject is right if its answers to {listed(model.required_, 12)} all are", *ways])
        + ".",
    }


def _of(truth: Known | None, question: str) -> "pd.Series[Any] | None":
    own = {task: one[question] for task, one in (truth or {}).items() if one.get(question) is not None}
    return pd.Series(own, dtype=object) if own else None
