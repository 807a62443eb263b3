"""crowdbayes retire"""

import crowdbayes as cb
from crowdbayes.cli import options
from crowdbayes.cli.console import say


def retire(
    answers: options.AnswersFile,
    model: options.ModelFile,
    policy: options.Stops,
    reading: options.Reads,
    rules: options.Ruled,
    output: options.Output = None,
    workers: options.Workers = None,
    task_prior: options.TaskPrior = None,
    machines: options.Machines = None,
) -> None:
    """Take each task's answers in order, and stop as soon as its label is sure enough."""
    from crowdbayes._load import load_crowd_model
    from crowdbayes.cli import results
    from crowdbayes.cli.inputs import kind_taken, machines_in, read_inputs, task_prior_file
    from crowdbayes.cli.subjects import with_rules

    saved, settings = with_rules(load_crowd_model(model), rules), policy.keywords()
    data = read_inputs(
        answers,
        reading,
        workers=workers,
        kind=(kind := kind_taken(saved)),
        follow_ups=getattr(saved, "follow_ups", None),
    )
    fitted, prior = data.matching(saved), task_prior_file(task_prior, reading)
    table = cb.retire(
        fitted,
        data.for_model(fitted),
        workers=data.workers_for(fitted),
        task_prior=prior,
        **settings,
        **machines_in(machines, reading, data, kind),
    )
    say(results.describe_statuses(table))
    results.describe_unseen(table)
    results.write_result(table, output, data.export.tasks)
