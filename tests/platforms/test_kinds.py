"""Numbers and marks on both platforms. Each must give what its export does."""

import json
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal

import crowdbayes as cb
from crowdbayes.base.model import judge_of
from crowdbayes.platforms import forms
from crowdbayes.platforms.label_studio.setup import Setup
from tests.measures import crowds
from tests.platforms.episode import stored
from tests.platforms.following import status

TOOLS = ["seal", "pup"]
FORM = """<View><Image name="i" value="$image"/><Number name="n" toName="i"/>
<Rating name="each" toName="i" perRegion="true"/>
<RectangleLabels name="box" toName="i"><Label value="seal"/></RectangleLabels>
<KeyPoint name="spot" toName="i"/></View>"""


def answers_held():
    """A box from a file is stored by way of its corners, which moves the last digit."""
    rows = stored("SELECT answer_id, label FROM answers ORDER BY answer_id")
    return [(name, json.loads(label, parse_float=lambda word: round(float(word), 6))) for name, label in rows]


def slider(panoptes):
    answers = crowds.numbers(30)[0].round(3)
    panoptes.versions = {"4.1": {"T0": {"type": "slider"}}}
    for task, who, value in answers.itertuples(index=False):
        panoptes.classify(
            task + 1, who + 1, [{"task": "T0", "taskType": "slider", "value": str(value) if who % 2 else value}]
        )
    return cb.NumberConsensus(), answers


def drawing(panoptes, tool):
    marks = crowds.drawings(30, boxes=tool == "rectangle")[0].round(1)
    panoptes.versions = {"4.1": {"T0": {"type": "drawing", "tools": [{"type": tool, "label": name} for name in TOOLS]}}}
    for (task, who), own in marks.groupby(["task", "worker"], sort=False):
        drawn = own.dropna().drop(columns=["task", "worker"]).to_dict("records")
        value = [{"tool": TOOLS.index(one.pop("label")), "frame": 0} | one for one in drawn]
        panoptes.classify(task + 1, who + 1, [{"task": "T0", "value": value}])
    return cb.MarkConsensus(), marks


@pytest.mark.parametrize("tool", ["slider", "point", "rectangle"])
def test_zooniverse(cli, panoptes, tool):
    model, answers = slider(panoptes) if tool == "slider" else drawing(panoptes, tool)
    answers = answers.assign(task=answers["task"] + 1, worker="user-" + (answers["worker"] + 1).astype(str))
    cb.Campaign.create("c.db", model.fit(answers), 0.55, max_answers=5).close()
    cli(panoptes.connect, "--once")
    assert_frame_equal(status(), cb.retire(model, answers, 0.55, max_answers=5), check_dtype=False)
    assert panoptes.retired == set(range(1, 31))

    live = answers_held()
    export = panoptes.write_classifications("all.csv")
    panoptes.classifications.clear()
    Path("c.db").unlink()
    assert "started c.db, for T0" in cli(panoptes.connect, "--once --classifications", export).stderr
    assert answers_held() == live


def test_label_studio(here):
    setup, size = Setup.of(FORM), {"original_width": 200, "original_height": 100, "to_name": "i"}
    assert setup.design.questions == {"n": "number", "box": "boxes", "spot": "points"}
    results = [
        {"from_name": "n", "type": "number", "value": {"number": 1.234}},
        {
            "from_name": "box",
            "type": "rectanglelabels",
            "value": {"x": 10, "y": 20, "width": 5, "height": 50, "rectanglelabels": ["seal"]},
        }
        | size,
    ]
    labels = {}
    for name in setup.design.questions:
        judge = judge_of(forms.model_for(setup.design, [name], ()))
        labels[name] = json.loads(forms.label_of(judge, judge.asks(setup.design, [name]), setup.reply(results)))
    assert labels == {"n": 1.234, "box": [{"x": 20, "y": 20, "width": 10, "height": 50, "label": "seal"}], "spot": []}
    with pytest.raises(cb.InputError, match="choose one with --question"):
        forms.model_for(setup.design, setup.design.chosen(()), ())
