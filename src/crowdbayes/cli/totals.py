"""crowdbayes totals, and crowdbayes sample"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import crowdbayes as cb
from crowdbayes._errors import InputError, counted
from crowdbayes.cli import options
from crowdbayes.cli.console import say
from crowdbayes.cli.options import option

Saved = Annotated[Path | None, option(help="The tasks of a saved fit, in place of answers.", metavar="FILE")]


class Sources(NamedTuple):
    answers: Any
    model: Path | None
    gold: Path | None
    machines: Any
    survey: bool
    nothing: Any
    details: bool = False  # whether a survey's follow-ups are wanted


def totals(
    reading: options.Reads,
    meaning: options.Means,
    counting: options.Counts,
    answers: options.MaybeAnswers = None,
    output: options.Output = None,
    plot: options.Plot = None,
    gold: options.RandomGold = None,
    machines: options.Machines = None,
    model: Saved = None,
    kind: options.Kind = None,
    order: options.Order = None,
    confirm: options.Confirm = None,
    survey: options.Survey = False,
    nothing: options.Nothing = None,
    animals: Annotated[bool, option("--animals", help="Count a survey's animals, and not its subjects.")] = False,
    count: Annotated[str | None, option(help="The follow-up that asks how many.", metavar="NAME")] = None,
    jobs: options.Jobs = None,
) -> None:
    """Count the tasks of each class, or sum numbers or objects, with an interval: overall, or by site or date."""
    from crowdbayes.cli import counts, results

    draw, fitting = results.drawer(plot), options.Fitting(kind=kind, order=order, confirm=confirm, jobs=jobs)
    animals = animals or count is not None
    given = Sources(answers, model, gold, machines, survey or (animals and not model), nothing, animals)
    fitted, fields, known = fitted_from(given, counting.reading(reading), meaning, fitting)
    if not animals:
        return counts.write(fitted, counting, reading, fields, known, draw, output)
    if not hasattr(fitted, "animals") or known is not None or counting.random_gold:
        raise InputError("--animals needs a survey, and gold corrects it only for the subjects in the fit that have it")
    by = counts.groups(counting.by or [], counting.tasks, reading, fields)
    return counts.show(fitted.animals(by, count=count, confidence=counting.confidence), draw, output)


def sample(
    reading: options.Reads,
    meaning: options.Means,
    answers: options.MaybeAnswers = None,
    output: options.Output = None,
    width: Annotated[
        float | None, option(help="Of the totals' intervals, as a share; 0.1 by default.", metavar="P")
    ] = None,
    n: Annotated[int | None, option("-n", help="How many tasks, in place of a width.", metavar="N")] = None,
    gold: Annotated[Path | None, option(help="A sheet that is already filled in.", metavar="FILE")] = None,
    machines: options.Machines = None,
    model: Saved = None,
    kind: options.Kind = None,
    order: options.Order = None,
    survey: options.Survey = False,
    nothing: options.Nothing = None,
    jobs: options.Jobs = None,
) -> None:
    """Draw random tasks for an expert to label. The filled sheet, given to totals as --gold, corrects them."""
    from crowdbayes.cli.results import write_result

    given = Sources(answers, model, gold, machines, survey, nothing)
    fitted, fields, known = fitted_from(given, reading, meaning, options.Fitting(kind=kind, order=order, jobs=jobs))
    sheet = cb.draw_sample(fitted, width, n=n, true_labels=known)
    say(
        f"A sample of {counted(sheet.attrs['n'], 'task')} should give 90% intervals about {sheet.attrs['width']:.1%} "
        f"wide; {len(sheet):,} of them still need a label."
    )
    write_result(sheet, output, fields)


def fitted_from(
    given: Sources, reading: options.Reading, meaning: options.Meaning, fitting: options.Fitting
) -> tuple[Any, Any, Any]:
    """The model, the tasks' fields, and any gold that the fit did not have."""
    from crowdbayes.base.per_question import PerQuestion
    from crowdbayes.cli import inputs, results, subjects

    (answers, model, gold, machines, survey, nothing, details), jobs = given, fitting.jobs
    if bool(answers) == (model is not None) or (model and machines):
        raise InputError("name a file of answers, with any --machines; or else a --model, whose own tasks are counted")
    fitted: Any = inputs.saved_or_new(model, fitting, meaning)
    if answers:
        more: Any = {"whole": survey, "kind": fitting.taken, "follow_ups": "auto" if details else None}
        data = inputs.read_inputs(answers, reading, gold=gold, **more)
        known, fields, guesses = None, data.export.tasks, inputs.machines_in(machines, reading, data, fitting.taken)
        if survey or (data.export.surveys and data.export.whole):
            if fitting.kind or fitting.order or replace(meaning, repeats="first") != options.Meaning():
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
    return fitted, fields, known
