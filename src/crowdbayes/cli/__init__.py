"""The command. Each file is one subcommand, and imports the library only when it runs, so that --help is quick."""

import gc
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
    predict,
    rehearse,
    replay,
    report,
    retire,
    serve,
    study,
    suggest,
    survey,
    totals,
    train,
)
from crowdbayes.cli.console import Command

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

for function in (
    demo.demo,
    aggregate.aggregate,
    survey.survey,
    marks.marks,
    totals.totals,
    evaluate.evaluate,
    report.report,
    convert.convert,
    rehearse.rehearse,
    suggest.suggest,
    replay.replay,
    study.study,
    certify.certify,
    retire.retire,
    serve.serve,
    train.train,
    predict.predict,
    heatmap.heatmap,
):
    app.command(cls=Command)(function)
app.add_typer(campaign.app, name="campaign")
app.add_typer(connect.app, name="connect")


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
