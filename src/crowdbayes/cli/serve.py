"""crowdbayes serve"""

from crowdbayes.cli import options
from crowdbayes.cli.console import say


def serve(campaign: options.CampaignFile, serving: options.Serves) -> None:
    """Run a campaign as a service, with a dashboard. The token is CROWDBAYES_TOKEN, or is made and printed."""
    from crowdbayes.cli.session import Session

    with Session(serving) as session:
        engine = session.open(campaign)
        if "name" in (known := engine.read(lambda ledger: ledger.store.setting("connection")).result() or {}):
            say(f"This campaign follows {known['project']} on {known['name']}, which only connect keeps in step.")
        session.serve()
        session.wait()
