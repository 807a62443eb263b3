"""One self-contained HTML page for a project lead."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from crowdbayes import __version__
from crowdbayes._errors import InputError, about, quoted
from crowdbayes.data.answers import Answers, Data, coded
from crowdbayes.data.books import fold, text
from crowdbayes.io.atomic import PathLike, replacing
from crowdbayes.io.endings import PAGE, check_written
from crowdbayes.io.export import Export
from crowdbayes.kernels.progress import track
from crowdbayes.models.base import Estimator, clone, crowd_model, fit_of
from crowdbayes.models.consensus.estimator import Consensus
from crowdbayes.models.marks.estimator import MarkConsensus
from crowdbayes.models.measures import Measure
from crowdbayes.models.per_question import by_question, machines_for, of_question
from crowdbayes.models.subjects.estimators import Survey, rows_of
from crowdbayes.report.measures import mark_section, number_section
from crowdbayes.report.sections import Question, details, overview, totals_section
from crowdbayes.report.style import template
from crowdbayes.report.survey import survey_section
from crowdbayes.retirement.policy import check_model

MOST_DETAILED = 6  # questions; further ones get their totals and least certain tasks


def write_report(
    data: Data | Export,
    path: PathLike,
    *,
    model: Estimator | Survey | Measure[Any] | None = None,
    true_labels: "pd.Series[Any] | None" = None,
    truth: "pd.Series[Any] | None" = None,
    workers: pd.DataFrame | None = None,
    tasks: pd.DataFrame | None = None,
    machines: Any = None,
    totals_by: Any = None,
    random_gold: bool = True,
    title: str = "Crowd report",
) -> None:
    """Fits a copy of a model, `Consensus()` by default, and writes a page that needs no other file and runs no script.

    An export's survey is shown as one thing, and so are any answers if the model is a `Survey`. Numbers need a
    `NumberConsensus`, and marks a `MarkConsensus`, whose truth is a table of objects.
    The page names workers and shows how accurate they are, so share it as you would the answers.

    Args:
        true_labels: Gold for the fit.
        truth: Classes that only score it.
        tasks: Fields to show beside the least certain tasks.
        machines: As in `Consensus.fit`.
        totals_by, random_gold: As by and random_gold in `Consensus.totals`.
    """
    check_written(path, PAGE)
    page = render_report(data, model, true_labels, truth, workers, tasks, title, machines, totals_by, random_gold)
    with replacing(path) as file:
        file.write(page.encode())


def render_report(
    data: Any,
    model: Any,
    true_labels: Any,
    truth: Any,
    workers: Any,
    tasks: Any,
    title: str,
    machines: Any = None,
    totals_by: Any = None,
    random_gold: bool = True,
) -> str:
    if isinstance(model, Measure | Survey) and machines is not None:
        raise InputError(f"a {type(model).__name__} takes no machines")
    if isinstance(model, Measure) and totals_by is not None:
        raise InputError("totals count classes or a survey's choices, and not numbers or marks")
    counting = {"by": totals_by, "random_gold": random_gold}
    page = template("page.html")
    account = data.account if isinstance(data, Export) else getattr(data, "attrs", {}).get("account")
    sections: list[dict[str, Any]] = []
    with track("Questions in the report", None) as advance:
        measured = isinstance(model, Measure)
        for section in (
            _measures(data, model, true_labels, truth)
            if measured
            else _choices(data, model, true_labels, truth, workers, tasks, machines, counting)
        ):
            sections.append(section)
            advance(1)
    return str(page.render(title=title, account=account, sections=sections, version=__version__))


def _measures(data: Any, model: Any, gold: Any, truth: Any) -> Iterator[dict[str, Any]]:
    if isinstance(model, MarkConsensus):
        if gold is not None:
            raise InputError("a model of marks takes no gold; known objects go in as truth")
        yield mark_section(data, model, truth)
    elif len(getattr(data, "questions", ())) > 1 or "question" in getattr(data, "columns", ()):
        for name, rows in by_question(data):
            with about(f"question {quoted(name)}"):
                known = of_question(gold, name, "the gold"), of_question(truth, name, "the truth")
                yield number_section(str(name), rows, model, *known)
    else:
        yield number_section("", data.answers if isinstance(data, Export) else data, model, gold, truth)


def _choices(
    data: Any, model: Any, gold: Any, truth: Any, workers: Any, tasks: Any, machines: Any, counting: Any
) -> Iterator[dict[str, Any]]:
    usual = Consensus() if model is None or isinstance(model, Survey) else crowd_model(check_model(model))
    surveys = _surveys(data, model)
    for name, own in surveys.items():
        yield survey_section(
            name, rows_of(own, data), own, _of_survey(gold, name), _of_survey(truth, name), tasks
        ) | totals_section(own, counting)
    if not isinstance(model, Survey):
        for at, question in enumerate(
            _questions(data, usual, gold, truth, workers, tasks, machines, surveys), len(surveys)
        ):
            yield overview(question) | (
                details(question) | totals_section(question.model, counting) if at < MOST_DETAILED else {}
            )


def _surveys(data: Any, model: Any) -> dict[str, Survey]:
    if isinstance(model, Survey):
        return {model.question or "": clone(model)}
    names = data.surveys if isinstance(data, Export) and data.whole else []
    return {
        name: Survey(name, n_jobs=model and model.n_jobs, repeats=model.repeats if model else "first") for name in names
    }


def _of_survey(values: Any, name: str) -> Any:
    """The part of some gold or truth that is about one survey, or its options."""
    if values is None or not name or not isinstance(getattr(values, "index", None), pd.MultiIndex):
        return values
    part = values[[fold(text(question).split(":")[0]) == fold(name) for question in values.index.get_level_values(0)]]
    return part if len(part) else None


def _questions(
    data: Any,
    template: Estimator,
    gold: Any,
    truth: Any,
    workers: Any,
    tasks: Any,
    machines: Any,
    surveys: Collection[str],
) -> Iterator[Question]:
    def fitted(name: str, rows: Data, gold: Any, truth: Any, machines: Any) -> Question:
        answers = coded(rows, template.repeats, template.n_jobs)
        model = clone(template).fit(Answers(answers), true_labels=gold, workers=workers, machines=machines)
        return Question(name, answers.with_tasks(fit_of(model).tasks), model, gold, truth, workers, tasks, machines)

    if surveys:
        done = [*surveys, *(name for name, main in data.shortcuts.items() if main in surveys)]
        data = replace(data, parts={name: part for name, part in data.parts.items() if name.split(":")[0] not in done})
        gold, truth = (
            values if isinstance(getattr(values, "index", None), pd.MultiIndex) else None for values in (gold, truth)
        )
    elif isinstance(data, Export) and len(data.questions) < 2:
        data = data.answers
    if not isinstance(data, Export) and "question" not in getattr(data, "columns", ()):
        yield fitted("", data, gold, truth, machines)
        return
    for name, rows in by_question(data):
        with about(f"question {quoted(name)}"):
            known = of_question(gold, name, "the gold"), of_question(truth, name, "the truth")
            question = fitted(str(name), rows, *known, machines_for(machines, name))
        yield question
