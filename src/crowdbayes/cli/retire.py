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
    """Take each task's answers in order, and stop as soon as one class is sure enough."""
    from crowdbayes._load import load_crowd_model
    from crowdbayes.cli import results
    from crowdbayes.cli.inputs import machines_in, read_inputs, task_prior_file
    from crowdbayes.cli.subjects import with_rules
    from crowdbayes.models.kinds import answer_kind

    saved, settings = with_rules(load_crowd_model(model), rules), policy.keywords()
    data = read_inputs(
        answers, reading, workers=workers, kind=answer_kind(saved), follow_ups=getattr(saved, "follow_ups", None)
    )
    fitted, prior = data.matching(saved), task_prior_file(task_prior, reading)
    table = cb.retire(
        fitted,
        data.for_model(fitted),
        workers=data.workers,
        task_prior=prior,
        **settings,
        **machines_in(machines, reading, data),
    )
    say(results.describe_statuses(table))
    results.describe_unseen(table)
    results.write_result(table, output, data.export.tasks)
