"""crowdbayes agreement, and crowdbayes compare"""

from pathlib import Path
from typing import Annotated, Any

import crowdbayes as cb
from crowdbayes._errors import InputError
from crowdbayes.cli import options
from crowdbayes.cli.console import say
from crowdbayes.cli.options import option

Confidence = Annotated[float, option(help="Of the intervals.", metavar="P")]


def _written(what: str) -> Any:
    return option(help=f"Write {what} here.", metavar="FILE")


def agreement(
    answers: options.AnswersFile,
    reading: options.Reads,
    meaning: options.Means,
    output: options.Output = None,
    kind: options.Kind = None,
    order: options.Order = None,
    survey: options.Survey = False,
    tasks: Annotated[
        Path | None, option(help="The tasks' texts or other fields, for the sheet.", metavar="FILE")
    ] = None,
    disputed_out: Annotated[Path | None, _written("the sheet of disputed tasks")] = None,
    pairs_out: Annotated[Path | None, _written("each pair of workers' agreement")] = None,
    classes_out: Annotated[Path | None, _written("each class's agreement")] = None,
    workers_out: Annotated[Path | None, _written("the agreement without each worker")] = None,
    confidence: Confidence = 0.95,
    seed: options.Seed = 0,
) -> None:
    """Measure how well the workers agree: Krippendorff's alpha, kappa, AC1 and the ICC, with a list to settle."""
    from crowdbayes.cli import inputs
    from crowdbayes.cli.results import write_result

    if tasks and not disputed_out:
        raise InputError("--tasks is for the sheet of disputes; name that with --disputed-out")
    data, model, given = _read(answers, reading, meaning, options.Fitting(kind=kind, order=order), survey)
    fields = inputs.task_table(tasks, reading) if tasks else data.export.tasks
    if disputed_out and fields is None and (texts := data.export.account.texts):
        fields = cb.read_export(answers, **reading.keywords() | {"keep": texts}).tasks
    found = cb.agreement(given, model=model, tasks=fields, confidence=confidence, seed=seed)
    say(f"{found}\n\nFor a methods section:\n{found.methods}\n")
    for path, name in (
        (disputed_out, "disputed"),
        (pairs_out, "pairs"),
        (classes_out, "by_class"),
        (workers_out, "by_worker"),
    ):
        if path:
            write_result(getattr(found, name), path)
    write_result(found.table, output)


def compare(
    answers: options.AnswersFile,
    machines: Annotated[list[Path], option(help="The models' labels: a row or a column for each.", metavar="FILE")],
    reading: options.Reads,
    meaning: options.Means,
    output: options.Output = None,
    kind: options.Kind = None,
    order: options.Order = None,
    survey: options.Survey = False,
    epsilon: Annotated[
        float, option(help="0.1 against crowd workers, 0.15 skilled ones, 0.2 experts.", metavar="X")
    ] = 0.1,
    confidence: Confidence = 0.95,
    seed: options.Seed = 0,
) -> None:
    """Say whether each language model, or other machine, can stand in for an annotator."""
    from crowdbayes.cli.inputs import machines_in
    from crowdbayes.cli.results import write_result

    data, model, given = _read(answers, reading, meaning, fitting := options.Fitting(kind=kind, order=order), survey)
    guesses = machines_in(machines, reading, data, fitting.taken)["machines"]
    table = cb.compare(given, guesses, model=model, epsilon=epsilon, confidence=confidence, seed=seed)
    for reason, n in table.attrs.get("dropped", {}).items():
        say(f"  set aside {n:,}: {reason}")
    brief = table[["verdict", "winning_rate", "advantage", "agreement", "people", "lean", "leans_to"]]
    say(f"{brief.to_string(float_format='{:.2f}'.format)}\n{table.attrs['note']}")
    write_result(table, output)


def _read(
    answers: Any, reading: options.Reading, meaning: options.Meaning, fitting: options.Fitting, survey: bool
) -> tuple[Any, Any, Any]:
    """The files, the model, and the answers as that takes them."""
    from crowdbayes.cli import inputs, subjects

    data = inputs.read_inputs(answers, reading, whole=survey, kind="ticks" if survey else fitting.taken)
    whole = options.Whole(survey=survey or (len(data.export.surveys) == 1 and not reading.question))
    model = subjects.new_model(fitting, meaning, whole) if whole.survey else fitting.model(meaning)
    return data, model, data.export if data.several else data.for_model(model)
