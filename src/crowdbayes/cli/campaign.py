"""crowdbayes campaign"""

from pathlib import Path
from typing import Annotated

import typer

import crowdbayes as cb
from crowdbayes._errors import InputError, counted
from crowdbayes.cli import options
from crowdbayes.cli.console import Command, say
from crowdbayes.cli.options import option

app = typer.Typer(no_args_is_help=True, help="Keep a running project's state in one file, and retire tasks live.")

File = Annotated[Path, typer.Argument(help="The campaign's file.", show_default=False)]


@app.command(cls=Command)
def init(campaign: File, model: options.ModelFile, policy: options.Stops) -> None:
    """Start a campaign with a fitted model and a stopping policy."""
    from crowdbayes._load import load_crowd_model
    from crowdbayes.retirement.policy import check_model

    cb.Campaign.create(campaign, check_model(load_crowd_model(model)), **policy.keywords()).close()
    say(f"started {campaign}")


@app.command(cls=Command)
def add(
    campaign: File,
    reading: options.Reads,
    answers: options.MaybeAnswers = None,
    output: options.Output = None,
    workers: options.Workers = None,
    gold: Annotated[Path | None, option(help="Experts' verdicts, which retire their tasks.", metavar="FILE")] = None,
    tasks: Annotated[Path | None, option(help="Tasks that nobody has answered yet.", metavar="FILE")] = None,
    task_prior: options.TaskPrior = None,
) -> None:
    """Add answers, tasks or verdicts, and list the tasks that the crowd's answers or a prior retire."""
    import pandas as pd

    from crowdbayes.campaign.project import one_change
    from crowdbayes.cli import inputs
    from crowdbayes.cli.results import write_result

    if not (answers or gold or tasks or task_prior):
        raise InputError("name a file of answers, or pass --gold, --tasks or --task-prior")
    with cb.Campaign(campaign) as project:
        data = None if answers is None else inputs.read_inputs(answers, reading, gold=gold, workers=workers)
        verdicts = data.gold if data else None if gold is None else inputs.truth_file(gold, reading)
        announced = None if tasks is None else inputs.task_table(tasks, reading).index
        prior = inputs.task_prior_file(task_prior, reading)
        with one_change(project):  # all of the files go in, or none
            retired = [project.add_tasks(announced, task_prior=prior)]
            if data:
                retired.append(project.add(data.answers(), workers=data.workers))
            if verdicts is not None:
                project.add_verdicts(verdicts)
    if data:
        counts = retired[-1].attrs
        say(f"added {counted(counts['added'], 'answer')} ({counts['late']:,} late); {counts['known']:,} were known")
        for reason, n in counts["dropped"].items():
            say(f"  set aside {n:,}: {reason}")
    if verdicts is not None:
        say(f"added {counted(len(verdicts), 'verdict')}")
    table = pd.concat([part for part in retired if len(part)] or retired[:1])
    say(f"{counted(len(table), 'task')} newly retired")
    write_result(table, output, data.export.tasks if data else None)


@app.command(cls=Command)
def status(campaign: File) -> None:
    """Say how the campaign stands."""
    from crowdbayes.cli.results import describe_statuses

    with cb.Campaign(campaign) as project:
        table, certificate = project.status(details=True), project.certificate
    print(describe_statuses(table))
    stored, late, verdicts = (int(table[name].sum()) for name in ("n_answers", "late_answers", "by_expert"))
    print(f"{counted(stored, 'answer')} stored, {late:,} of them late; {counted(verdicts, 'verdict')} by experts")
    print(certificate or "No certificate.")


@app.command("next", cls=Command)
def next_tasks(
    campaign: File,
    worker: Annotated[str, option(help="Whom the tasks are for.", metavar="ID")],
    n: Annotated[int, option("-n", help="How many.", metavar="N")] = 10,
    output: options.Output = None,
) -> None:
    """List the open tasks on which a worker's answer would tell most."""
    from crowdbayes.cli.results import write_result

    with cb.Campaign(campaign) as project:
        write_result(project.next(worker, n), output)


@app.command(cls=Command)
def refit(
    campaign: File,
    reopen: Annotated[bool, option("--reopen", help="Also change the decisions that differ.")] = False,
    output: options.Output = None,
    save_model: options.SaveModel = None,
) -> None:
    """Learn from all answers so far, and list the open tasks that this decides and the decisions that would change."""
    from crowdbayes.cli.results import write_result

    with cb.Campaign(campaign) as project:
        changes = project.refit(reopen=reopen)
        if save_model:
            project.model.save(save_model)
    n_open = int((changes["status"] == "open").sum())
    say(f"{counted(n_open, 'open task')} newly decided")
    say(counted(len(changes) - n_open, "decision") + (" changed" if reopen else " would change with --reopen"))
    write_result(changes, output)


@app.command(cls=Command)
def export(
    campaign: File,
    output: options.Output = None,
    answers: Annotated[bool, option("--answers", help="Write the stored answers instead.")] = False,
) -> None:
    """Write every task's label, confidence and status."""
    from crowdbayes.io.writers import write_table

    with cb.Campaign(campaign) as project:
        write_table(project.answers() if answers else project.status(details=True).reset_index(), output)
