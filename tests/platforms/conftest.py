import pytest

import crowdbayes as cb
from tests.platforms.following import ANSWERS
from tests.platforms.standin import listening
from tests.platforms.zooniverse import CREDENTIALS, Panoptes, question


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr("crowdbayes.platforms.remote.PAUSES", (0.01, 0.01, 0.01))


@pytest.fixture
def panoptes(here, monkeypatch):
    """With one question, whose answers are the classes of the fixture plain. Its url and its flags are attributes."""
    for name, value in CREDENTIALS.items():
        monkeypatch.setenv(name, value)
    server = Panoptes({"4.1": {"T0": question("c0", "c1", "c2", "dont_know")}}, limit=6)
    with listening(server) as server.url:
        server.connect = f"connect zooniverse c.db --workflow 7 --endpoint {server.url}"
        yield server


@pytest.fixture
def expected(plain, here):
    """Starts c.db, and gives what it should make of ANSWERS."""
    cb.Campaign.create("c.db", plain, 0.9, max_answers=6).close()
    return cb.retire(plain, ANSWERS, 0.9, max_answers=6)
