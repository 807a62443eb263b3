"""Workflows that are edited while they run, or built from pages."""

from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal

from crowdbayes.platforms.zooniverse.wording import UNFINISHED
from tests.platforms.episode import stored
from tests.platforms.following import ANSWERS, LABELS, classify, linked, status
from tests.platforms.zooniverse import question

RETYPED = ["c1", "c0", "c2", "dont_know"]


def retype(panoptes):
    panoptes.versions["4.2"] = {"T0": question(*RETYPED)}
    return classify(panoptes, ANSWERS[400:], RETYPED)


def test_answers_that_were_retyped_in_another_order_keep_their_meaning(cli, panoptes, expected):
    classify(panoptes, ANSWERS[:400])
    retype(panoptes)
    cli(panoptes.connect, "--once")
    assert_frame_equal(status(), expected)


@pytest.mark.parametrize("by_caesar", [False, True])
def test_an_edit_during_a_run_is_loaded(panoptes, expected, by_caesar):
    classify(panoptes, ANSWERS[:400])
    with linked(panoptes) as (link, caesar):
        link.catch_up()
        for one in retype(panoptes)[: 20 * by_caesar]:
            caesar.process(one)
        assert link.catch_up()["aside"] == {}
    assert_frame_equal(status(), expected)


def paged(panoptes):
    """As the Pages Editor saves it: an answer leads to a page, and a page to the next."""
    answers = {"label": "Yes", "next": "P1"}, {"label": "No"}
    panoptes.versions = {
        "4.1": {"T0": question(*answers, required=True), "T1": question("cat", "dog"), "T2": question("day", "night")}
    }
    panoptes.steps = [
        ["P0", {"taskKeys": ["T0"]}],
        ["P1", {"taskKeys": ["T1"], "next": "P2"}],
        ["P2", {"taskKeys": ["T2"]}],
    ]


def said(*values):
    return [{"task": f"T{at}", "value": value} for at, value in enumerate(values)]


def test_every_page_of_a_workflow_is_asked_for(cli, panoptes):
    paged(panoptes)
    for who in range(1, 6):
        panoptes.classify(1, who, said(0, 1, 0))
        panoptes.classify(2, who, said(1))
    assert "started c.db, for T0, T1, T2" in cli(panoptes.connect, "--once").stderr
    assert status()[["T0", "T1", "T2"]].to_numpy().tolist() == [["Yes", "dog", "day"], ["No", *["not applicable"] * 2]]


def test_branching_pages_are_not_guessed_from_the_export_that_lacks_them(cli, panoptes):
    paged(panoptes)
    words = "connect zooniverse c.db --workflow 7 --caesar --public-url https://crowd.invalid --once --workflows"
    assert "branches between pages" in cli(words, panoptes.write_workflows("w.csv"), code=2).stderr
    assert not Path("c.db").exists()


@pytest.mark.parametrize("sign", ["completed", "finished_at", "required"])
def test_a_classification_counts_only_once_it_is_finished(cli, panoptes, sign):
    panoptes.versions = {"4.1": {"T0": question(*LABELS, next="T1"), "T1": question("day", "night", required=True)}}
    panoptes.classify(1, 1, said(0, 0))
    saved = panoptes.classify(1, 2, said(1) if sign == "required" else said(1, 1))
    saved |= {"completed": False} if sign == "completed" else {}
    saved["metadata"] |= {"started_at": "2024-01-01T00:00:00Z"} if sign == "finished_at" else {}
    panoptes.classify(1, 3, said(0, 0))
    assert f"set aside 1: {UNFINISHED}" in cli(panoptes.connect, "--once --question T0").stdout
    assert stored("SELECT label FROM answers") == [("c0",), ("c0",)]
    saved |= {"completed": True, "annotations": said(2, 1)}
    assert "set aside" not in cli(panoptes.connect, "--once").stdout
    assert stored("SELECT label FROM answers WHERE answer_id = '2'") == [("c2",)]
