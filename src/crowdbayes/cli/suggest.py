"""crowdbayes suggest"""

from typing import Annotated

import crowdbayes as cb
from crowdbayes._errors import InputError, counted
from crowdbayes.cli import options
from crowdbayes.cli.console import say


def suggest(
    answers: options.AnswersFile,
    n: Annotated[int, options.option("-n", help="How many more answers to buy.", metavar="N")],
    reading: options.Reads,
    meaning: options.Means,
    fitting: options.Fits,
    output: options.Output = None,
    model: options.MaybeModel = None,
    gold: options.Gold = None,
    workers: options.Workers = None,
    tasks: options.NewTasks = None,
    task_prior: options.TaskPrior = None,
    machines: options.Machines = None,
    survey: options.Survey = False,
    max_answers: Annotated[int | None, options.option(help="No task is taken past this many.", metavar="N")] = None,
) -> None:
    """Say how many more answers to buy for each task. It fits a model, unless one is given."""
    from crowdbayes.base.model import check_model
    from crowdbayes.cli import inputs, subjects
    from crowdbayes.cli.results import write_result

    chosen = inputs.saved_or_new(model, fitting, meaning)
    kind = inputs.kind_taken(chosen) if model else fitting.taken
    files = {"gold": gold, "workers": workers}
    data = inputs.read_inputs(
        answers, reading, **files, by=fitting.attributes, whole=kind in inputs.WHOLE or survey, kind=kind
    )
    if model is None:
        chosen = subjects.for_answers(data, fitting, meaning, options.Whole(survey=survey))
    elif survey:
        raise InputError("a saved model has its own settings; leave out --model, or --survey")
    guesses = inputs.machines_in(machines, reading, data, kind)
    if model is None:
        chosen.fit(data.for_model(chosen), true_labels=data.gold, workers=data.workers_for(chosen), **guesses)
    counts = cb.suggest(
        chosen := check_model(data.matching(chosen)),
        data.for_model(chosen),
        n,
        max_answers=max_answers,
        tasks=None if tasks is None else inputs.task_table(tasks, reading).index,
        true_labels=data.gold,
        workers=data.workers_for(chosen),
        task_prior=inputs.task_prior_file(task_prior, reading),
        **guesses,
    )
    say(f"buy {counted(int(counts.sum()), 'answer')}, for {counted(len(counts), 'task')}")
    write_result(counts.to_frame(), output, data.export.tasks)
