"""crowdbayes campaign"""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import crowdbayes as cb
from crowdbayes._errors import InputError, counted, printable
from crowdbayes.cli import options
from crowdbayes.cli.console import Command, say
from crowdbayes.cli.options import CampaignFile as File
from crowdbayes.cli.options import option

if TYPE_CHECKING:
    import pandas as pd

    from crowdbayes.campaign.summary import Summary

app = typer.Typer(no_args_is_help=True, help="Keep a running project's state in one file, and retire tasks live.")


@app.command(cls=Command)
def init(
    campaign: File,
    policy: options.Stops,
    reading: options.Reads,
    meaning: options.Means,
    fitting: options.Fits,
    whole: options.Wholly,
    model: options.MaybeModel = None,
    budget: options.Budget = None,
    error: options.Error = None,
    gold: options.Gold = None,
    control: Annotated[float | None, option(help="The share of tasks that run to the end.", metavar="P")] = None,
    audit: Annotated[float | None, option(help="The share that go to the experts at random.", metavar="P")] = None,
    seed: options.Seed = 0,
) -> None:
    """Start a campaign: with --class, --order, --kind, --survey or --workflows, to learn; or with a --model."""
    from crowdbayes.base.model import answer_kind
    from crowdbayes.cli import inputs, subjects
    from crowdbayes.kinds.workflow.estimators import SubjectModel

    if model is None and (whole.survey or reading.workflows):
        chosen = subjects.with_rules(subjects.designed(reading, fitting, meaning, whole), whole)
    else:
        chosen = subjects.with_rules(inputs.saved_or_new(model, fitting, meaning), whole)
    known = (
        None
        if gold is None
        else inputs.truth_file(gold, reading, isinstance(chosen, SubjectModel), answer_kind(chosen))
    )
    aims: dict[str, Any] = {"budget": budget, "error": error, "control": control, "audit": audit, "seed": seed}
    cb.Campaign.create(campaign, chosen, true_labels=known, **aims, **policy.keywords()).close()
    say(f"started {campaign}" + ("" if isinstance(chosen, SubjectModel) else f", for {answer_kind(chosen)}"))


@app.command(cls=Command)
def add(
    campaign: File,
    reading: options.Reads,
    describing: options.Describes,
    answers: options.MaybeAnswers = None,
    output: options.Output = None,
    workers: options.Workers = None,
    gold: Annotated[Path | None, option(help="Known labels, which retire their tasks.", metavar="FILE")] = None,
    tasks: options.NewTasks = None,
    task_prior: options.TaskPrior = None,
    machines: options.Machines = None,
    price: Annotated[float | None, option(help="What each of these answers cost.", metavar="X")] = None,
    confirm: options.Confirm = None,
) -> None:
    """Add answers, tasks, predictions, features or verdicts, and list the tasks that retire without an expert."""
    import pandas as pd

    from crowdbayes.base.model import answer_kind
    from crowdbayes.campaign.media import kind_of
    from crowdbayes.campaign.project import one_change
    from crowdbayes.cli import inputs
    from crowdbayes.cli.results import write_result
    from crowdbayes.kinds.workflow.estimators import SubjectModel

    if not (answers or gold or tasks or task_prior or machines or describing.path):
        raise InputError("name a file of answers, or pass --gold, --tasks, --task-prior, --machines or --features")
    with cb.Campaign(campaign) as project:
        whole, kind = isinstance(project.model, SubjectModel), answer_kind(project.model)
        data = (
            None
            if not answers
            else inputs.read_inputs(answers, reading, gold=gold, workers=workers, whole=whole, kind=kind)
        )
        verdicts = data.gold if data else None if gold is None else inputs.truth_file(gold, reading, whole, kind)
        listed = pd.DataFrame() if tasks is None else inputs.task_table(tasks, reading)
        media = listed if any(map(kind_of, listed)) else None
        prior = inputs.task_prior_file(task_prior, reading)
        guides = inputs.machines_in(machines, reading, data, kind)
        if describing.path:
            stored = project.status().index if describing.path.is_dir() else ()  # only files need naming
            named = [*listed.index, *(data.answers()["task"].unique() if data else ()), *stored]
            guides["features"] = inputs.features_table(describing, reading, named)
        with one_change(project):  # all of the files go in, or none
            retired = [project.add_tasks(listed.index, task_prior=prior, media=media, **guides)]
            if data:
                given = data.answers() if data.several and not whole and kind not in options.DRAWINGS else data.export
                retired.append(project.add(given, workers=data.workers_for(project.model), price=price))
            if verdicts is not None and reading.gold_from:  # the file itself shows that their tasks exist
                project.add_tasks(verdicts.index.unique(-1))
            if verdicts is not None:
                project.add_verdicts(verdicts, confirmed=confirm)
    for name, table in guides.items():
        say(f"read {counted(len(table), 'row')} of {name}")
    for reason, n in retired[0].attrs.get("dropped", {}).items():
        say(f"  set aside {n:,}: {reason}")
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
        found = _summary(project)
    print(describe_statuses(table))
    stored, late, verdicts = (int(table[name].sum()) for name in ("n_answers", "late_answers", "by_expert"))
    print(f"{counted(stored, 'answer')} stored, {late:,} of them late; {counted(verdicts, 'verdict')} by experts")
    print(certificate or printable(found.on_error()[0]))


@app.command(cls=Command)
def summary(campaign: File) -> None:
    """Give the answers paid for, the saving and the error."""
    with cb.Campaign(campaign) as project:
        print(printable(str(_summary(project))))


def _summary(project: "cb.Campaign") -> "Summary":
    with warnings.catch_warnings(action="ignore", category=cb.CrowdWarning):  # it holds them
        return project.summary()


@app.command(cls=Command)
def audit(
    campaign: File,
    n: Annotated[int, option("-n", help="How many.", metavar="N")] = 100,
    output: options.Output = None,
) -> None:
    """Send more of the retired tasks to the experts, at random, to measure the error; and list their queue."""
    from crowdbayes.cli.results import write_result

    with cb.Campaign(campaign) as project:
        write_result(_blind(project.audit(n)), output)


@app.command(cls=Command)
def aim(
    campaign: File,
    error: Annotated[float, option(help="The share of the retired labels that may be wrong.", metavar="P")],
    output: options.Output = None,
) -> None:
    """Change the error that was asked for, and list the decisions that this changes."""
    from crowdbayes.cli.results import write_result

    with cb.Campaign(campaign) as project:
        write_result(project.aim(error), output)


def _blind(queue: "pd.DataFrame") -> "pd.DataFrame":
    """An expert who has seen the crowd's label is no check on it."""
    said = queue.columns.difference(["answers_used", "audit"])
    return queue.assign(**{name: queue[name].astype(object).mask(queue["audit"]) for name in said})


@app.command(cls=Command)
def totals(
    campaign: File,
    reading: options.Reads,
    counting: options.Counts,
    output: options.Output = None,
    plot: options.Plot = None,
    gold: options.RandomGold = None,
) -> None:
    """Count the tasks of each class, with an interval. The audit's verdicts correct it, unless there is --gold."""
    from crowdbayes.cli import counts, inputs, results

    draw = results.drawer(plot)
    with cb.Campaign(campaign) as project:
        known = gold and inputs.truth_file(gold, reading, True, inputs.kind_taken(project.model))
        counts.write(project, counting, reading, None, known, draw, output)


@app.command(cls=Command)
def events(
    campaign: File,
    after: Annotated[int, option(help="The id of the last event that you have dealt with.", metavar="ID")] = 0,
    output: options.Output = None,
) -> None:
    """List each decision: retirements, referrals to the experts, reopenings and changes of label."""
    from crowdbayes.cli.results import write_result

    with cb.Campaign(campaign) as project:
        table = project.events(after)
    write_result(table.assign(time=table["time"].dt.strftime("%Y-%m-%dT%H:%M:%SZ")), output)


@app.command(cls=Command)
def experts(
    campaign: File,
    n: Annotated[int | None, option("-n", help="How many; all by default.", metavar="N")] = None,
    output: options.Output = None,
) -> None:
    """List the tasks that need an expert, most useful first. Their verdicts go in with add --gold."""
    from crowdbayes.cli.results import write_result

    with cb.Campaign(campaign) as project:
        write_result(_blind(project.expert_queue(n)), output)


@app.command(cls=Command)
def close(
    campaign: File,
    reading: options.Reads,
    tasks: Annotated[Path | None, option(help="Tasks that can get no more answers.", metavar="FILE")] = None,
    everything: Annotated[bool, option("--all", help="Every open task, as when the project ends.")] = False,
    output: options.Output = None,
) -> None:
    """Decide tasks on the answers that they have, for good, and list those that this retires."""
    from crowdbayes.cli.inputs import task_table
    from crowdbayes.cli.results import write_result

    if everything == (tasks is not None):
        raise InputError("pass either --tasks or --all")
    with cb.Campaign(campaign) as project:
        write_result(project.close_tasks(None if tasks is None else task_table(tasks, reading).index), output)


@app.command("next", cls=Command)
def next_tasks(
    campaign: File,
    reading: options.Reads,
    worker: Annotated[str, option(help="Whom the tasks are for.", metavar="ID")],
    n: Annotated[int, option("-n", help="How many.", metavar="N")] = 10,
    among: Annotated[Path | None, option(help="Choose from these tasks only.", metavar="FILE")] = None,
    lease: Annotated[float | None, option(help="How long the tasks are held for them.", metavar="SECONDS")] = None,
    output: options.Output = None,
) -> None:
    """List the open tasks on which a worker's answer would add most."""
    from crowdbayes.cli.inputs import task_table
    from crowdbayes.cli.results import write_result

    with cb.Campaign(campaign) as project:
        listed = None if among is None else task_table(among, reading).index
        write_result(project.next(worker, n, among=listed, lease=lease), output)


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
        changes, applied = project.refit(reopen=reopen), reopen or project.runs_itself
        if save_model:
            project.model.save(save_model)
    n_open = int((changes["status"] == "open").sum())
    say(f"{counted(n_open, 'open task')} newly decided")
    say(counted(len(changes) - n_open, "decision") + (" changed" if applied else " would change with --reopen"))
    write_result(changes, output)


@app.command(cls=Command)
def export(
    campaign: File,
    output: options.Output = None,
    answers: Annotated[bool, option("--answers", help="Write the stored answers instead.")] = False,
    details: Annotated[bool, option("--details", help="With each answer's time and price.")] = False,
    survey: Annotated[bool, option("--survey", help="Write the survey's table instead: a row per choice.")] = False,
) -> None:
    """Write every task's label, confidence and status."""
    from crowdbayes.io.writers import write_table

    if answers and survey:
        raise InputError("pass --answers or --survey, not both")
    with cb.Campaign(campaign) as project:
        if survey:
            from crowdbayes.campaign.project import survey_of

            table = survey_of(project).reset_index()
        else:
            table = project.answers(details=details) if answers else project.status(details=True).reset_index()
        if not answers and (found := _summary(project)).target is not None and not found.verified:
            say(found.standing())
    write_table(table, output)
