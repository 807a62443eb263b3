import pytest

import crowdbayes as cb
from tests.campaign.driver import blank
from tests.service.running import served


@pytest.fixture
def fixed(plain, here):
    """The service of a campaign with a fitted model and a threshold."""
    cb.Campaign.create("c.db", plain, 0.93, max_answers=5).close()
    with served("c.db") as client:
        yield client


@pytest.fixture
def learning(here):
    cb.Campaign.create("c.db", blank(3, abstain=["dont_know"]), max_answers=6).close()
    with served("c.db") as client:
        yield client
