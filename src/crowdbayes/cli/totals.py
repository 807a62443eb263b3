"""crowdbayes totals"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from crowdbayes._errors import InputError
from crowdbayes.cli import options
from crowdbayes.cli.options import option


def totals(
    reading: options.Reads,
    meaning: options.Means,
    counting: options.Counts,
    answers: options.MaybeAnswers = None,
    output: options.Output = None,
    plot: options.Plot = None,
    gold: options.RandomGold = None,
    machines: options.Machines = None,
    model: Annotated[
        Path | None, option(help="Count the tasks of a saved fit, in place of answers.", metavar="FILE")
    ] = None,
    kind: options.Kind = None,
    order: options.Order = None,
    survey: options.Survey = False,
    nothing: options.Nothing = None,
    jobs: options.Jobs = None,
) -> None:
    """Count the tasks of each class, or sum numbers or objects, with an interval: overall, or by site or date."""
    from crowdbayes.base.per_question import PerQuestion
    from crowdbayes.cli import counts, inputs, results, subjects

    draw, fitting = results.drawer(plot), options.Fitting(kind=kind, order=order, jobs=jobs)
    if bool(answers) == (model is not None) or (model and machines):
        raise InputError("name a file of answers, with any --machines; or else a --model, whose own tasks are counted")
    fitted: Any = inputs.saved_or_new(model, fitting, meaning)
    if answers:
        data = inputs.read_inputs(answers, counting.reading(reading), gold=gold, whole=survey, kind=fitting.taken)
        known, fields, guesses = None, data.export.tasks, inputs.machines_in(machines, reading, data, fitting.taken)
        if survey or (data.export.surveys and data.export.whole):
            if kind or order or replace(meaning, repeats="first") != options.Meaning():
                raise InputError("a survey has its own model; leave out the flags that describe another")
            fitted = subjects.survey_model(data.export, nothing=nothing or None, repeats=meaning.repeats, n_jobs=jobs)
        else:
            subjects.check_no_survey(nothing)
            fitted = PerQuestion(fitted) if data.several else fitted
        fitted.fit(data.for_model(fitted), true_labels=data.gold, **guesses)
        results.describe_dropped(fitted)
    else:
        taken = inputs.kind_taken(fitted)
        known, fields = gold and inputs.truth_file(gold, reading, taken in inputs.WHOLE, taken), None
    counts.write(fitted, counting, reading, fields, known, draw, output)
