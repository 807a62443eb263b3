"""One self-contained HTML page for a project lead."""

import re
from contextlib import nullcontext
from itertools import cycle
from typing import Any

import pandas as pd

from crowdbayes import __version__
from crowdbayes._errors import about, quoted
from crowdbayes.base.brief import Brief, each_alone
from crowdbayes.base.model import Groups, Model, Table, Truth, check_model, clone, crowd_model, kind_of
from crowdbayes.base.registry import default_model
from crowdbayes.io.atomic import PathLike, replacing
from crowdbayes.io.endings import PAGE, check_written
from crowdbayes.io.export import Export
from crowdbayes.kernels.progress import track
from crowdbayes.pictures.style import template
from crowdbayes.report.section import section

MOST_DETAILED = 6  # questions; further ones get their totals and least certain tasks
_TABLE = re.compile('<div class="scroll"><table>.*?</table>', re.DOTALL)


def write_report(
    data: Table,
    path: PathLike,
    *,
    model: Model | None = None,
    true_labels: "Truth | None" = None,
    truth: "Truth | None" = None,
    workers: pd.DataFrame | None = None,
    tasks: pd.DataFrame | None = None,
    machines: pd.DataFrame | None = None,
    totals_by: "Groups | None" = None,
    random_gold: bool | None = None,
    title: str = "Crowd report",
) -> None:
    """Fits a copy of a model, `Consensus()` by default, and writes a page that needs no other file and runs no script.

    An export's survey is shown as one thing, and so are any answers if the model is a `Survey`. Numbers need a
    `NumberConsensus`, and marks a `MarkConsensus`, whose truth is a table of objects. A `Workflow` shows each
    subject as a whole, and then each question.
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
    random_gold: bool | None = None,
) -> str:
    model = default_model() if model is None else crowd_model(check_model(model))
    account = data.account if isinstance(data, Export) else getattr(data, "attrs", {}).get("account")
    whole, sections = (
        Brief("", clone(model), data, true_labels, truth, workers, tasks, machines),
        list[dict[str, Any]](),
    )
    with track("Parts of the report", None) as advance:
        for brief in (kind_of(model).questions or each_alone)(whole):
            with about(f"question {quoted(brief.name)}") if brief.name else nullcontext():
                sections.append(
                    section(brief._replace(detailed=len(sections) < MOST_DETAILED), totals_by, random_gold, advance)
                )
    page = template("report/page.html").render(title=title, account=account, sections=sections, version=__version__)
    return _TABLE.sub(_labelled, page)


def _labelled(table: re.Match[str]) -> str:
    """Each cell gets its column's heading, which a phone shows beside it. Users' text is escaped by now."""
    headings = cycle(re.sub("<[^>]*>", "", own) for own in re.findall(r"<th\b[^>]*>(.*?)</th>", table[0]))
    return re.sub("<td", lambda _: f'<td data-label="{next(headings)}"', table[0])
