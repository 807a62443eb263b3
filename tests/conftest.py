import gc

import pytest
from hypothesis import settings
from typer.testing import CliRunner

import crowdbayes as cb
from crowdbayes.cli import app
from tests.browser import chromium, firefox

pytest.register_assert_rewrite("tests.platforms.episode")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
gc.set_threshold(20_000)  # with every library loaded, collecting at the usual rate takes a twentieth of the run


@pytest.fixture(scope="session")
def crowd():
    """Three classes, two groups of workers, some spammers and abstentions."""
    skill = {"novice": 0.6, "expert": 0.9}
    return cb.simulate(400, 40, 3, answers_per_task=6, skill=skill, spammers=0.1, abstention=0.05, seed=1)


@pytest.fixture(scope="session")
def fitted(crowd):
    return cb.Consensus("group", abstain="dont_know").fit(crowd.answers, workers=crowd.workers)


@pytest.fixture(scope="session")
def plain(crowd):
    """A fitted model that needs no attributes."""
    return cb.Consensus(abstain="dont_know").fit(crowd.answers)


@pytest.fixture(
    scope="module", params=[chromium, pytest.param(firefox, marks=pytest.mark.slow)], ids=["chromium", "firefox"]
)
def browser(request):
    """Playwright holds this thread's event loop for as long as it is open."""
    with request.param() as opened:
        yield opened


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cli(here):
    """Runs the command in an empty folder, and checks its exit code."""

    def run(*arguments, code=0):
        words = [word for item in arguments for word in (item.split() if isinstance(item, str) else [str(item)])]
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        assert result.exit_code == code, result.stderr
        return result

    return run
