"""One decision for each subject: retire, certify, replay, rehearse, campaigns, and their commands."""

import numpy as np
import pandas as pd
import pytest

import crowdbayes as cb
from tests import surveys
from tests.helpers import one_subject, slow
from tests.surveys import NOTHING, as_sets, as_text, scores


def stop(model, labels, threshold=None, **limits):
    answers = one_subject(*labels)
    return cb.retire(model, answers, threshold, **limits).iloc[0][["label", "answers_used", "status"]].tolist()


@pytest.fixture(scope="module")
def later():
    """More subjects of the same project."""
    answers, truth, _ = surveys.survey(2500)
    answers = answers.assign(task=answers["task"] + 10_000, worker=answers["worker"] + 10**6)
    return answers, as_text(truth).set_axis(truth.index + 10_000)


def test_blanks_go_quickly_but_never_on_thin_evidence(survey):
    assert stop(survey, [NOTHING] * 9)[1] <= 2
    one_sighting = [NOTHING, NOTHING, "SP40", *[NOTHING] * 6]
    assert stop(survey, one_sighting, 0.5, min_answers=3) == [NOTHING, 5, "retired"]
    assert stop(survey, one_sighting, 0.5, min_answers=3, max_answers=4) == [NOTHING, 4, "needs_expert"]


def test_a_chosen_species_takes_more(survey):
    usual, strict = (stop(survey, ["SP03"] * 9, threshold)[1] for threshold in (None, {"sp03": 0.9999}))
    assert strict > usual
    assert stop(survey, ["SP04"] * 9, {"SP03": 0.9999}) == stop(survey, ["SP04"] * 9)
    with pytest.warns(cb.CrowdWarning, match="never seen"):
        stop(survey, ["SP04"], {"SP0": 0.99})


def test_retire_stops_at_the_first_sure_answer(survey, later):
    answers = later[0][later[0]["task"] < 10_100]
    result, nth = cb.retire(survey, answers, 0.99), answers.groupby("task").cumcount()
    used, retired = answers["task"].map(result["answers_used"]), result["status"] == "retired"
    then = survey.predict_table(answers[nth < used]).groupby("task").first()
    assert then["subject_confidence"].to_numpy() == pytest.approx(result["confidence"].to_numpy())
    assert (result["confidence"][retired] > 0.99).all()
    before = survey.predict_table(answers[nth < used - 1]).groupby("task").first()
    guarded = (before["choice"] == NOTHING) & before["also_named"].notna()
    assert (before["subject_confidence"][~guarded] <= 0.99).all()


def test_a_certificate_holds_and_belongs_to_its_rules(survey, later):
    answers, truth = later
    audit = answers["task"] < 11_200
    found = cb.certify(survey, answers[audit], truth, error=0.03)
    result = cb.retire(survey, answers[~audit], certificate=found).query("status == 'retired'")
    assert len(result) > 1000
    assert (result["label"] != truth[result.index]).mean() < 0.03
    with pytest.raises(cb.InputError, match="another model"):
        cb.retire(survey, answers, {"SP01": 0.999}, certificate=found)
    assert cb.certify(survey, answers[audit], truth.replace(NOTHING, "SP00"), error=0.03).threshold is None


def test_replay(camera):
    found = cb.replay(camera[0], as_text(camera[1]), model=cb.Survey(), n_orders=2)
    assert found.best.loc["bayes", "share"] < min(found.best.loc["margin", "share"], 0.4)
    assert found.full_crowd["accuracy"] == pytest.approx(
        scores(surveys.plurality(camera[0]), camera[1])["exact"], abs=0.01
    )


@pytest.mark.parametrize("budget", [None, slow(4)])
def test_a_cold_start_keeps_the_accuracy_on_two_fifths_of_the_answers(camera, survey, budget):
    answers, truth, _ = camera
    found = cb.rehearse(answers, as_text(truth), model=cb.Survey(), budget=budget)
    ours = scores(as_sets(found.labels.groupby("task")["choice"].agg("; ".join)), truth)
    assert found.result["share"] <= 0.4
    assert found.result["accuracy"] == pytest.approx(ours["exact"])
    assert ours["exact"] > scores(as_sets(survey.labels_), truth)["exact"] - 0.01
    assert ours["rare"] >= scores(surveys.plurality(answers), truth)["rare"]


def test_a_fitted_campaign_decides_as_retire_does(survey, later, tmp_path):
    answers = later[0][later[0]["task"] < 10_200]
    with cb.Campaign.create(tmp_path / "c.db", survey, {"SP01": 0.999}, max_answers=8) as campaign:
        for part in np.array_split(np.arange(len(answers)), 7):
            campaign.add(answers.iloc[part])
    with cb.Campaign(tmp_path / "c.db") as campaign:
        pd.testing.assert_frame_equal(campaign.status(), cb.retire(survey, answers, {"SP01": 0.999}, max_answers=8))
        assert campaign.add(campaign.answers()).attrs["added"] == 0


def test_a_live_survey_from_nothing(tmp_path):
    with cb.Campaign.create(tmp_path / "c.db", cb.Survey(thresholds={"wolf": 0.99999}), max_answers=4, audit=0) as live:
        live.add_tasks(["a", "b", "c"])
        assert len(live.next("ann", 3)) == 3
        for worker in ("ann", "bo", "cy", "di"):
            for task, label in (("a", ["deer", "fox"]), ("b", "wolf"), ("c", [])):
                live.add({"task": task, "worker": worker, "label": label})
        status = live.status()
        assert status["label"].tolist() == ["deer; fox", "wolf", "nothing here"]
        assert status["status"].tolist() == ["retired", "needs_expert", "retired"]
        live.add_verdicts({"b": "dog"}, choices="dog")
        live.refit()
        assert live.events().iloc[-1][["task", "label", "cause"]].tolist() == ["b", "dog", "verdict"]
        assert live.summary().n_retired == 3


def test_routing_in_a_survey():
    answers, truth, _ = surveys.survey(150, 8, 6)
    assert cb.rehearse(answers, as_text(truth), model=cb.Survey(), route=True).result["accuracy"] > 0.93


def test_the_commands(cli):
    answers, truth, _ = surveys.survey(500, 12, 6)
    surveys.write_survey("pilot.csv", answers[answers["task"] < 200])
    surveys.write_survey("rest.csv", answers[answers["task"] >= 200])
    as_text(truth).str.split("; ").explode().rename("choice").to_csv("truth.csv")
    assert "wholly right" in cli("survey pilot.csv --truth truth.csv --save-model m -o s.csv").stderr
    table = pd.read_csv("s.csv")
    assert list(table.columns[:4]) == ["task", "choice", "confidence", "n_answers"]

    cli("aggregate pilot.csv --wide -o w.csv")
    wide = pd.read_csv("w.csv")
    assert wide["T0"].tolist() == table.groupby("task")["choice"].agg("; ".join).tolist()
    assert ((wide["T0:SP00"] == "yes") == wide["T0"].str.contains("SP00")).all()

    cli("certify rest.csv --model m --truth truth.csv --error 0.1 --strict SP01=0.99 -o c.json")
    cli("retire rest.csv --model m --certificate c.json --strict SP01=0.99 -o r.csv")
    assert pd.read_csv("r.csv")["task"].tolist() == list(range(200, 500))
    cli("predict rest.csv --model m -o p.csv")
    assert list(pd.read_csv("p.csv").columns) == list(table.columns)
    assert "saves" in cli("replay rest.csv --truth truth.csv --n-orders 2 --plot replay.png").stderr
    cli("rehearse rest.csv --truth truth.csv --budget 3 --labels l.csv --plot saving.png")
    assert list(pd.read_csv("l.csv").columns) == [*table.columns, "answers_used", "status"]

    cli("campaign init c.db --survey")
    cli("campaign add c.db rest.csv")
    assert "added 0 answers" in cli("campaign add c.db rest.csv").stderr
    assert "needs a workflow" in cli("retire rest.csv --model m --require T0", code=2).stderr


def test_the_report_shows_a_survey_as_one_thing(cli, here):
    answers = surveys.survey(200, 8, 5)[0]
    answers["label"] = [{name.replace("SP01", "<b>"): more for name, more in own.items()} for own in answers["label"]]
    surveys.write_survey("export.csv", answers)
    cli("report export.csv -o page.html")
    page = (here / "page.html").read_text()
    assert all(words in page for words in ("What was found", "What is confused with what", "Doubtful subjects"))
    assert "T0:SP00" not in page
    assert '"Choice">&lt;b&gt;</td>' in page


def test_a_rehearsal_doubts_the_spelling_only_of_a_choice_that_never_comes():
    answers = surveys.survey(60, 4, 4)[0]
    answers.at[answers.index[-1], "label"] = {"LYNX": {}}
    assert len(cb.rehearse(answers, model=cb.Survey(thresholds={"lynx": 0.999})).labels) >= 60
    with pytest.warns(cb.CrowdWarning, match="'linx', which the model has never seen"):
        cb.rehearse(answers, model=cb.Survey(thresholds={"linx": 0.999}))
