"""crowdbayes evaluate"""

from pathlib import Path
from typing import Annotated

import typer

from crowdbayes._errors import InputError
from crowdbayes.cli import options
from crowdbayes.cli.options import option


def evaluate(
    file: Annotated[
        Path,
        typer.Argument(help="Labels or probabilities by task, from any tool.", metavar="LABELS", show_default=False),
    ],
    truth: Annotated[Path, option(help="The known classes, numbers or objects.", metavar="FILE")],
    reading: options.Reads,
    output: options.Output = None,
    classes_out: Annotated[Path | None, option(help="Write each class's precision and recall.", metavar="FILE")] = None,
    plot: Annotated[Path | None, option(help="Draw accuracy against confidence.", metavar="FILE")] = None,
    kind: Annotated[str | None, option(help="As in aggregate; by default the columns say.", metavar="NAME")] = None,
    order: options.Order = None,
    survey: Annotated[bool, option("--survey", help="A task has any number of choices.")] = False,
    nothing: options.Nothing = None,
    within: options.Within = None,
) -> None:
    """Score a file of labels against the truth: accuracy, each class's precision and recall, and calibration."""
    import pandas as pd

    from crowdbayes.cli import inputs, results, scoring, subjects
    from crowdbayes.io.writers import write_table

    draw, meant = results.drawer(plot), options.Fitting(kind=kind, order=order)
    radius = options.radius(within)
    taken = "choices" if survey else meant.taken
    whole = taken in options.WHOLES
    table = inputs.truth_file(file, reading, kind=taken) if whole else inputs.labels_file(file, reading)
    if (taken := taken or scoring.kind_of(table)) in options.WHOLES and not whole:
        table = inputs.truth_file(file, reading, kind=taken)
    subjects.check_no_survey(taken != "choices" and nothing)
    if within is not None and taken != "points":
        raise InputError(f"--within does nothing for {taken}, since it is for points; leave it out")
    known = inputs.truth_file(truth, reading, whole=True, kind=taken)
    found = scoring.describe(table, known, scoring.Rules(taken, meant.grades, nothing, radius), reading.question)
    if plot:
        [first, *others] = (own.evaluation for own in found.values())
        if others or first is None or not first.reliability["n_tasks"].any():
            raise InputError("--plot needs one question's classes, with their confidence or probabilities")
        draw(first)
    if classes_out:
        parts = {name: own.by_class for name, own in found.items() if own.by_class is not None}
        if not parts:
            raise InputError(f"--classes-out needs classes or choices, and these are {taken}")
        results.write_result(parts[""] if "" in parts else pd.concat(parts, names=["question"]), classes_out)
    rows = pd.DataFrame([{"question": name, "n_tasks": own.n_tasks} | own.figures for name, own in found.items()])
    write_table(rows.drop(columns="question") if "" in found else rows, output)
