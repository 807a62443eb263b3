"""crowdbayes connect"""

from pathlib import Path
from typing import Annotated

import typer

from crowdbayes._errors import InputError, optional
from crowdbayes.cli import options
from crowdbayes.cli.console import Command
from crowdbayes.cli.options import option

app = typer.Typer(no_args_is_help=True, help="Follow a project on a platform, and retire its tasks there.")


@app.command("label-studio", cls=Command)
def label_studio(
    campaign: options.CampaignFile,
    url: Annotated[str, option("--url", help="Label Studio's address.", metavar="URL")],
    project: Annotated[int, option(help="The project's id.", metavar="ID")],
    following: options.Follows,
    starting: options.Starts,
    serving: options.Serves,
) -> None:
    """Follow a Label Studio project and close its retired tasks. Its token is LABEL_STUDIO_API_KEY."""
    from crowdbayes.campaign.team import new_secret
    from crowdbayes.cli.follower import Follower

    with Follower(campaign, following, starting, serving) as run:
        from crowdbayes.campaign.team import digest
        from crowdbayes.platforms.label_studio.project import HOOK, LabelStudio
        from crowdbayes.platforms.remote import is_local

        [token], secret = run.credentials("LABEL_STUDIO_API_KEY"), new_secret()
        run.offer([HOOK], lambda: digest(secret))
        platform = run.patiently(lambda: LabelStudio(url, project, token))
        run.attach(platform)
        if run.catch_up():
            if run.link.writes and (reached := run.public_url or (is_local(url) and run.url)):
                run.patiently(lambda: run.enter_context(platform.calling(reached, secret)))
            run.follow()


@app.command(cls=Command)
def zooniverse(
    campaign: options.CampaignFile,
    workflow: Annotated[int, option(help="The workflow's id.", metavar="ID")],
    following: options.Follows,
    starting: options.Starts,
    serving: options.Serves,
    caesar: Annotated[bool, option("--caesar", help="Be Caesar's extractor and reducer, at --public-url.")] = False,
    endpoint: Annotated[str | None, option(help="Read and retire through this Panoptes API.", metavar="URL")] = None,
    workflows: Annotated[Path | None, option(help="The workflows export.", metavar="FILE")] = None,
    classifications: Annotated[Path | None, option(help="The classifications export.", metavar="FILE")] = None,
    subjects: Annotated[Path | None, option(help="The subjects export.", metavar="FILE")] = None,
) -> None:
    """Follow a Zooniverse workflow and retire its subjects. The API needs PANOPTES_CLIENT_ID and _CLIENT_SECRET."""
    if not (caesar or endpoint):
        raise InputError("pass --caesar, or --endpoint with the address of the Panoptes API, or both")
    if not (endpoint or workflows):
        raise InputError("live answers are numbers, so pass --workflows with the workflows export, or --endpoint")
    if caesar and not (following.public_url or "").startswith("https://"):
        raise InputError("Caesar calls only https: pass --public-url with the address of a TLS proxy for this service")
    optional("httpx", "serve")
    from crowdbayes.cli.console import say
    from crowdbayes.cli.follower import Follower
    from crowdbayes.io.options import make_options
    from crowdbayes.io.readers import read_export
    from crowdbayes.io.zooniverse.workflows import read_versions
    from crowdbayes.platforms.zooniverse import exports
    from crowdbayes.platforms.zooniverse.caesar import instructions
    from crowdbayes.platforms.zooniverse.panoptes import Panoptes
    from crowdbayes.platforms.zooniverse.workflow import HOOKS, Zooniverse

    with Follower(campaign, following, starting, serving) as run:
        names, plain = ("PANOPTES_CLIENT_ID", "PANOPTES_CLIENT_SECRET"), make_options({})
        api = Panoptes(endpoint, workflow, *run.credentials(*names)) if endpoint else None
        versions = read_versions(workflows, plain, str(workflow)) if workflows else []

        def secret() -> str:
            shown, known = run.lasting_secret()
            print(instructions(f"{run.public_url}/hooks/{shown}/caesar"), flush=True)
            return known

        run.offer(HOOKS if caesar else (), secret if caesar else str)
        platform = run.patiently(lambda: Zooniverse(workflow, versions, api, caesar))
        sets = api.training_sets if api else ()
        media, training = exports.read_subjects(subjects, plain, workflow, sets) if subjects else ({}, {})
        engine = run.attach(platform)
        engine.write(exports.take_subjects, media).result()
        platform.take_training(training)
        if classifications:
            chosen = {"workflow": workflow, "workflow_version": "all", "question": platform.questions}
            say((export := read_export(classifications, workflows=workflows, **chosen)).account)
            engine.write(exports.take_export, export).result()
        if run.catch_up():
            run.follow()
