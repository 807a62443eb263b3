"""crowdbayes detections, and crowdbayes context"""

from typing import Annotated

import crowdbayes as cb
from crowdbayes._errors import InputError, counted, listed, quoted
from crowdbayes.cli import options
from crowdbayes.cli.console import say
from crowdbayes.cli.options import option
from crowdbayes.cli.totals import Saved, Sources, fitted_from


def detections(
    reading: options.Reads,
    site: Annotated[str, option(help="The subjects' field that names the camera.", metavar="FIELD")],
    time: Annotated[str, option(help="The subjects' field that says when each was taken.", metavar="FIELD")],
    answers: options.MaybeAnswers = None,
    output: options.Output = None,
    days: Annotated[int, option(help="The length of an occasion.", metavar="N")] = 7,
    species: Annotated[
        str | None, option(help="Write this one alone, with a row for each site.", metavar="NAME")
    ] = None,
    threshold: Annotated[float, option(help="From this probability a species counts as seen.", metavar="P")] = 0.5,
    tasks: options.FieldsFile = None,
    gold: options.Gold = None,
    model: Saved = None,
    nothing: options.Nothing = None,
    jobs: options.Jobs = None,
) -> None:
    """Write a survey's detection history for occupancy models: by species and site, a 1 or 0 for each occasion."""
    from crowdbayes.cli import counts, results
    from crowdbayes.data.books import locate_label

    given, kept = Sources(answers, model, gold, None, not model, nothing), options.Counting([site, time], tasks)
    fitted, fields, known = fitted_from(given, kept.reading(reading), options.Meaning(), options.Fitting(jobs=jobs))
    if not hasattr(fitted, "detections") or known is not None:
        raise InputError("--model must be a survey's, and takes no --gold")
    where = counts.groups([site, time], tasks, reading, fields)
    assert where is not None
    table = fitted.detections(where.iloc[:, 0], where.iloc[:, -1], days=days, threshold=threshold)
    if species is not None:
        if (place := locate_label([species], names := table.index.unique("species"))[0]) < 0:
            raise InputError(f"nobody named {quoted(species)}; the species are {listed(names, 20)}")
        table = table.loc[names[place]]
    say(f"{counted(len(table.columns), 'occasion')} of {counted(days, 'day')}, from {table.columns[0]}")
    results.write_result(table, output)


def context(
    reading: options.Reads,
    meaning: options.Means,
    answers: options.MaybeAnswers = None,
    output: options.Output = None,
    by: Annotated[options.Words, option(help="The tasks' field for their sequence or site.", metavar="FIELD")] = None,
    tasks: options.FieldsFile = None,
    gold: options.Gold = None,
    model: Saved = None,
    survey: options.Survey = False,
    nothing: options.Nothing = None,
    jobs: options.Jobs = None,
) -> None:
    """Label tasks with their neighbours as evidence: those of one sequence or site, or else the next by id."""
    from crowdbayes.cli import counts, results

    given, kept = Sources(answers, model, gold, None, survey, nothing), options.Counting(by, tasks).reading(reading)
    fitted, fields, known = fitted_from(given, kept, meaning, options.Fitting(jobs=jobs))
    if known is not None:
        raise InputError("a saved --model takes no --gold; pass the answers in its place")
    table = cb.in_context(fitted, counts.groups(by or [], tasks, reading, fields))
    changed = counted(int((table["label"] != table["alone"])[table["label"].notna()].sum()), "label")
    say(f"Neighbours make up {table.attrs['weight']:.0%} of a task's prior, and change {changed}.")
    results.write_result(table, output, fields)
