import pytest

import crowdbayes as cb
from tests import surveys


@pytest.fixture(scope="session")
def camera():
    """Answers, true sets and true counts."""
    return surveys.survey(1500)


@pytest.fixture(scope="session")
def survey(camera):
    return cb.Survey().fit(camera[0])
