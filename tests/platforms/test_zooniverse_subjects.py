"""Which subjects may be retired on Zooniverse, and which put back."""

import pandas as pd
import pytest

import crowdbayes as cb
from crowdbayes.campaign.verdicts import undo_verdict
from tests.platforms.episode import stored
from tests.platforms.following import ANSWERS, LABELS, classify, closed, linked, status
from tests.platforms.zooniverse import question

FEEDBACK = {"#training_subject": "True", "#feedback_1_id": "rule", "#feedback_1_answer": "2"}


def agreed(subject, n=5, label="c0"):
    return pd.DataFrame({"task": subject, "worker": range(500, 500 + n), "label": label})


def test_training_subjects_are_gold_and_never_retired(cli, panoptes, expected):
    panoptes.versions["4.1"] = {"T0": question(*LABELS, feedback={"enabled": True, "rules": [{"id": "rule"}]})}
    panoptes.training_set, panoptes.metadata = {1000}, {1001: FEEDBACK}
    classify(panoptes, ANSWERS.query("task < 1010"))
    cli(panoptes.connect, "--once")
    assert panoptes.retired == set(range(1002, 1010))
    assert stored("SELECT task, verdict FROM tasks WHERE verdict != ''") == [("1001", "c2")]

    panoptes.training_set.add(1002)  # after it was retired
    classify(panoptes, ANSWERS.query("task == 1002").assign(worker=1)[:1])
    cli(panoptes.connect, "--once")
    assert panoptes.retired == set(range(1003, 1010))


@pytest.mark.parametrize("running", [False, True])
def test_caesar_retires_no_training_subject(panoptes, expected, running):
    panoptes.metadata[1] = {"#training_subject": "true"}
    with linked(panoptes, running=running) as (_, caesar):
        for one in classify(panoptes, pd.concat([agreed(1), agreed(2)])):
            caesar.process(one)
    assert caesar.retired == {2}


def test_only_our_own_retirements_are_undone(panoptes, expected):
    panoptes.reasons = {2: "human", 3: "consensus"}  # the last is that of another reducer
    classify(panoptes, pd.concat([agreed(subject, 1) for subject in range(1, 5)]))
    with linked(panoptes) as (link, _):
        link.catch_up()
        with cb.Campaign("c.db") as campaign:
            campaign.add_verdicts(dict.fromkeys(range(1, 5), "c0"))
        link.push()
        assert panoptes.reasons == {1: "consensus", 2: "human", 3: "consensus", 4: "consensus"}
        panoptes.reasons[4] = "flagged"
        for subject in "1234":
            link.engine.write(undo_verdict, subject).result()
        link.push()
    assert (closed(), panoptes.reasons) == (set(), {2: "human", 3: "consensus", 4: "flagged"})


def test_a_subject_is_not_retired_on_the_extracts_of_its_previous_ones(panoptes, expected):
    panoptes.metadata = {2: {"previous_subject_ids": "[1]"}, 4: {"previous_subject_ids": "[3]"}}
    given = classify(panoptes, pd.concat([agreed(1), agreed(2, 1), agreed(3, 1), agreed(4, label="c1")]))
    with linked(panoptes) as (_, caesar):
        for one in given:
            caesar.process(one)
    assert caesar.retired == closed() == {1, 4}
    assert stored("SELECT task, count(*) FROM answers GROUP BY task") == [("1", 5), ("2", 1), ("3", 1), ("4", 5)]


def test_a_subject_that_the_workflow_retired_at_its_limit_does_not_wait_for_more(cli, panoptes, expected):
    classify(panoptes, pd.concat([agreed(1, 1), agreed(2, 1)]))
    for who in range(5):
        panoptes.classify(1, who + 1, [{"task": "T0", "value": None}])
    panoptes.reasons = {1: "classification_count"}
    cli(panoptes.connect, "--once")
    assert status()["status"].to_dict() == {1: "needs_expert", 2: "open"}
