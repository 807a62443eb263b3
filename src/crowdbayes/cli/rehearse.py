"""crowdbayes rehearse"""

from pathlib import Path
from typing import Annotated

import crowdbayes as cb
from crowdbayes.cli import options
from crowdbayes.cli.console import say
from crowdbayes.cli.options import option


def rehearse(
    answers: options.AnswersFile,
    reading: options.Reads,
    meaning: options.Means,
    fitting: options.Fits,
    whole: options.Wholly,
    describing: options.Describes,
    output: options.Output = None,
    labels: Annotated[Path | None, option(help="Write the labels that the campaign ends with.", metavar="FILE")] = None,
    plot: options.Plot = None,
    truth: options.Truth = None,
    gold: options.Gold = None,
    workers: options.Workers = None,
    machines: options.Machines = None,
    budget: options.Budget = None,
    error: options.Error = None,
    route: Annotated[bool, option("--route", help="Let the campaign choose each worker's tasks.")] = False,
    min_answers: options.MinAnswers = None,
    max_answers: options.MaxAnswers = None,
    seed: options.Seed = 0,
) -> None:
    """Run a campaign from a cold start on a finished project's answers, and show what it saves."""
    from crowdbayes.cli import results, subjects
    from crowdbayes.cli.inputs import features_table, machines_in, read_inputs
    from crowdbayes.io.writers import write_table

    draw = results.drawer(plot)
    data = read_inputs(
        answers,
        reading,
        gold=gold,
        truth=truth,
        workers=workers,
        by=fitting.attributes,
        whole=whole.survey,
        kind=fitting.taken,
        follow_ups="auto" if whole.survey else None,
    )
    model = subjects.for_answers(data, fitting, meaning, whole)
    result = cb.rehearse(
        data.for_model(model),
        data.truth,
        budget=budget,
        error=error,
        route=route,
        model=model,
        min_answers=min_answers,
        max_answers=max_answers,
        true_labels=data.gold,
        workers=data.workers_for(model),
        features=features_table(describing, reading, data.answers()["task"].unique()) if describing.path else None,
        seed=seed,
        **machines_in(machines, reading, data, fitting.taken),
    )
    say(result)
    for warning in result.summary.warnings:
        say(warning)
    draw(result)
    if labels and "tie" not in result.labels:  # whole subjects
        results.write_result(result.labels, labels, data.export.tasks)
    elif labels:
        table = result.labels.rename(columns={"answers_used": "n_answers"})
        table = table.assign(answers_used=table["n_answers"], status=table.pop("status"))
        results.write_result(table, labels, data.export.tasks)
    write_table(result.table, output)
