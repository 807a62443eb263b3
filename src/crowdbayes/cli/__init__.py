"""The command. Each file is one subcommand, and imports the library only when it runs, so that --help is quick."""

import gc
from importlib import import_module
from typing import Annotated

import typer

from crowdbayes import __version__
from crowdbayes.cli import campaign
from crowdbayes.cli.console import Command

COMMANDS = "demo aggregate report convert replay study certify retire train predict heatmap".split()  # noqa: SIM905

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

for name in COMMANDS:
    app.command(cls=Command)(getattr(import_module(f"{__name__}.{name}"), name))
app.add_typer(campaign.app, name="campaign")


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
