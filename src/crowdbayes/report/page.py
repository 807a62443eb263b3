"""One self-contained HTML page for a project lead."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from crowdbayes import __version__
from crowdbayes._errors import about, optional, quoted
from crowdbayes.data.answers import Answers, Data, coded
from crowdbayes.io.atomic import PathLike, check_destination, replacing
from crowdbayes.io.export import Export
from crowdbayes.kernels.progress import track
from crowdbayes.models.base import Estimator, clone, crowd_model
from crowdbayes.models.consensus.estimator import Consensus
from crowdbayes.models.per_question import by_question, of_question
from crowdbayes.report.sections import Question, details, overview
from crowdbayes.retirement.policy import check_model

MOST_DETAILED = 6  # questions; further ones get their totals and least certain tasks


def write_report(
    data: Data | Export,
    path: PathLike,
    *,
    model: Estimator | None = None,
    true_labels: "pd.Series[Any] | None" = None,
    truth: "pd.Series[Any] | None" = None,
    workers: pd.DataFrame | None = None,
    tasks: pd.DataFrame | None = None,
    title: str = "Crowd report",
) -> None:
    """Fits a copy of a model, `Consensus()` by default, and writes a page that needs no other file and runs no script.

    The page names workers and shows how accurate they are, so share it as you would the answers.

    Args:
        true_labels: Gold for the fit.
        truth: Classes that only score it.
        tasks: Fields to show beside the least certain tasks.
    """
    check_destination(path)
    page = render_report(data, model, true_labels, truth, workers, tasks, title)
    with replacing(path) as file:
        file.write(page.encode())


def render_report(data: Any, model: Any, true_labels: Any, truth: Any, workers: Any, tasks: Any, title: str) -> str:
    jinja2 = optional("jinja2", "plot")
    template = Consensus() if model is None else crowd_model(check_model(model))
    account = data.account if isinstance(data, Export) else getattr(data, "attrs", {}).get("account")
    sections: list[dict[str, Any]] = []
    with track("Questions in the report", None) as advance:
        for question in _questions(data, template, true_labels, truth, workers, tasks):
            sections.append(overview(question) | (details(question) if len(sections) < MOST_DETAILED else {}))
            advance(1)
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    pages.filters.update(n="{:,.0f}".format, percent="{:.0%}".format, fine="{:.3f}".format)
    page = pages.get_template("page.html")
    return str(page.render(title=title, account=account, sections=sections, version=__version__))


def _questions(data: Any, template: Estimator, gold: Any, truth: Any, workers: Any, tasks: Any) -> Iterator[Question]:
    def fitted(name: str, rows: Data, gold: Any, truth: Any) -> Question:
        answers = coded(rows, template.repeats, template.n_jobs)
        model = clone(template).fit(Answers(answers), true_labels=gold, workers=workers)
        return Question(name, answers, model, gold, truth, workers, tasks)

    if isinstance(data, Export) and len(data.questions) < 2:
        data = data.answers
    if not isinstance(data, Export) and "question" not in getattr(data, "columns", ()):
        yield fitted("", data, gold, truth)
        return
    for name, rows in by_question(data):
        with about(f"question {quoted(name)}"):
            known = of_question(gold, name, "the gold"), of_question(truth, name, "the truth")
            question = fitted(str(name), rows, *known)
        yield question
