"""crowdbayes suggest"""

from typing import Annotated

import crowdbayes as cb
from crowdbayes._errors import counted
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
    max_answers: Annotated[int | None, options.option(help="No task is taken past this many.", metavar="N")] = None,
) -> None:
    """Say how many more answers to buy for each task. It fits a model, unless one is given."""
    from crowdbayes.cli import inputs
    from crowdbayes.cli.results import write_result
    from crowdbayes.retirement.policy import check_model

    chosen = inputs.saved_or_new(model, fitting, meaning)
    if model is None:
        check_model(chosen)
    kind = "classes" if model else fitting.taken
    data = inputs.read_inputs(answers, reading, gold=gold, workers=workers, by=fitting.attributes, kind=kind)
    guesses = inputs.machines_in(machines, reading, data)
    if model is None:
        chosen.fit(data.answers(), true_labels=data.gold, workers=data.workers, **guesses)
    counts = cb.suggest(
        check_model(data.matching(chosen)),
        data.answers(),
        n,
        max_answers=max_answers,
        tasks=None if tasks is None else inputs.task_table(tasks, reading).index,
        true_labels=data.gold,
        workers=data.workers,
        task_prior=inputs.task_prior_file(task_prior, reading),
        **guesses,
    )
    say(f"buy {counted(int(counts.sum()), 'answer')}, for {counted(len(counts), 'task')}")
    write_result(counts.to_frame(), output, data.export.tasks)
