"""The command. Each file is one subcommand, and imports the library only when it runs, so that --help is quick."""

import gc
from collections.abc import Callable
from typing import Annotated

import typer

from crowdbayes import __version__
from crowdbayes.cli import (
    aggregate,
    campaign,
    certify,
    connect,
    convert,
    demo,
    evaluate,
    heatmap,
    marks,
    places,
    predict,
    raters,
    rehearse,
    replay,
    report,
    retire,
    serve,
    study,
    suggest,
    survey,
    team,
    totals,
    train,
    wholes,
)
from crowdbayes.cli.console import Command

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

JOBS: dict[str, list[Callable[..., None]]] = {
    "Try it": [demo.demo],
    "Turn answers into labels": [
        aggregate.aggregate,
        survey.survey,
        marks.marks,
        wholes.spans,
        wholes.leaderboard,
        places.context,
        convert.convert,
    ],
    "Count, map and check the labels": [
        totals.totals,
        totals.sample,
        places.detections,
        heatmap.heatmap,
        report.report,
        evaluate.evaluate,
    ],
    "Check the raters": [raters.agreement, raters.compare],
    "Plan how many answers to collect": [rehearse.rehearse, suggest.suggest, replay.replay, study.study],
    "Run a live campaign": [serve.serve],
    "Use a fitted model on new tasks": [predict.predict, certify.certify, retire.retire],
    "Learn from images, texts or features": [train.train],
}
for job, functions in JOBS.items():
    for function in functions:
        app.command(cls=Command, rich_help_panel=job)(function)
app.add_typer(campaign.app, name="campaign", rich_help_panel="Run a live campaign")
app.add_typer(team.app, name="team", rich_help_panel="Run a live campaign")
app.add_typer(connect.app, name="connect", rich_help_panel="Run a live campaign")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"crowdbayes {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Turn noisy crowd answers into labels. Results go to -o or standard output, and all else to standard error."""


def main() -> None:
    gc.set_threshold(200_000)  # a small job is mostly imports, and the collector would search them again and again
    try:
        app(prog_name="crowdbayes")
    finally:
        gc.freeze()  # and once more on the way out
