import pandas as pd
import pytest

import crowdbayes as cb

POLICY = {"threshold": 0.93, "max_answers": 5}


@pytest.fixture(scope="module")
def live():
    """Later answers: from known and new workers, with some repeats."""
    crowd = cb.simulate(50, 50, 3, answers_per_task=6, skill={"novice": 0.6, "expert": 0.9}, abstention=0.05, seed=2)
    return pd.concat([crowd.answers, crowd.answers[:20].assign(label="c0")], ignore_index=True), crowd.workers


@pytest.fixture
def campaign(fitted, here):
    with cb.Campaign.create("c.db", fitted, **POLICY) as project:
        yield project
