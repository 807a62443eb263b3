"""crowdbayes replay"""

from typing import Annotated

import typer

import crowdbayes as cb
from crowdbayes._errors import InputError
from crowdbayes.cli import options
from crowdbayes.cli.console import say
from crowdbayes.cli.options import option


def replay(
    context: typer.Context,
    answers: options.AnswersFile,
    reading: options.Reads,
    meaning: options.Means,
    fitting: options.Fits,
    whole: options.Wholly,
    output: options.Output = None,
    plot: options.Plot = None,
    truth: options.Truth = None,
    gold: options.Gold = None,
    workers: options.Workers = None,
    pilot: Annotated[float, option(help="The share of tasks that the model is fitted on.", metavar="P")] = 0.3,
    recorded: Annotated[
        bool, option("--recorded", help="Take the answers in their recorded order, and not in random ones.")
    ] = False,
    n_orders: Annotated[int, option(help="Random orders of each task's answers.", metavar="N")] = 50,
    seed: options.Seed = 0,
) -> None:
    """Show how many answers early retirement would have saved."""
    from crowdbayes.cli import results, subjects
    from crowdbayes.cli.inputs import read_inputs
    from crowdbayes.io.writers import write_table

    if recorded and getattr(context.get_parameter_source("n_orders"), "name", "") == "COMMANDLINE":
        raise InputError("--n-orders does nothing with --recorded, which is one order; leave it out")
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
    )
    model = subjects.for_answers(data, fitting, meaning, whole)
    result = cb.replay(
        data.for_model(model),
        data.truth,
        model=model,
        true_labels=data.gold,
        workers=data.workers_for(model),
        pilot=pilot,
        order="recorded" if recorded else "random",
        n_orders=n_orders,
        seed=seed,
        n_jobs=fitting.jobs,
    )
    say(result)
    draw(result)
    write_table(result.table, output)
