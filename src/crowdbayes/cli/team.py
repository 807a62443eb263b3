"""crowdbayes team"""

from typing import Annotated

import typer

import crowdbayes as cb
from crowdbayes.cli import options
from crowdbayes.cli.console import Command, say

app = typer.Typer(no_args_is_help=True, help="Give people and programs their own tokens for a campaign's service.")
Name = Annotated[str, typer.Argument(help="As their verdicts will show it.", metavar="NAME", show_default=False)]


@app.command(cls=Command)
def add(
    campaign: options.CampaignFile,
    name: Name,
    role: Annotated[str, options.option(help="expert, lead or platform.", metavar="ROLE")] = "expert",
) -> None:
    """Add a member, and print their token. It is shown only this once."""
    with cb.Campaign(campaign) as project:
        print(project.add_member(name, role))
    say("That token is not stored, so pass it on now. It works at once, also if the service is running.")


@app.command(cls=Command)
def revoke(campaign: options.CampaignFile, name: Name) -> None:
    """Make a member's token useless. Their verdicts stay."""
    with cb.Campaign(campaign) as project:
        project.revoke(name)
    say("The token is revoked.")


@app.command("list", cls=Command)
def members(campaign: options.CampaignFile, output: options.Output = None) -> None:
    """List the members, with their roles and the tasks that each has judged."""
    from crowdbayes.io.writers import write_table

    with cb.Campaign(campaign) as project:
        write_table(project.team().reset_index(), output)
