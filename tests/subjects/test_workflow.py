import csv
import json
import pathlib

import numpy as np
import pandas as pd
import pytest

import crowdbayes as cb
from tests.helpers import frame
from tests.surveys import survey_annotations, write_export

NA = "not applicable"


def galaxies(n=300, seed=0, n_workers=40):
    """Is it a disc; if so, has it a bar; and if it has, is that strong. With the truth by (question, task)."""
    rng, rows, truth = np.random.default_rng(seed), [], {}
    skill = rng.uniform(0.55, 0.98, n_workers)
    questions = {"shape": ["disc", "round", "star"], "bar": ["yes", "no"], "size": ["strong", "weak"]}
    for task in range(n):
        real, reached = {name: int(rng.integers(2)) for name in questions}, True
        for name, labels in questions.items():
            truth[name, task], reached = labels[real[name]] if reached else NA, reached and not real[name]
        for worker in rng.choice(n_workers, 6, replace=False):
            for name, labels in questions.items():
                given = real[name] if rng.random() < skill[worker] else rng.integers(len(labels))
                rows.append((task, worker, labels[given], name))
                if given:
                    break
    return pd.DataFrame(rows, columns=["task", "worker", "label", "question"]), pd.Series(truth)


@pytest.fixture(scope="module")
def tree():
    answers, truth = galaxies()
    return answers, truth, cb.Workflow().fit(answers)


def test_branches_are_inferred_and_followed(tree):
    _, truth, model = tree
    assert model.branches_ == {"bar": {"shape": ["disc"]}, "size": {"bar": ["yes"]}}
    table = model.table_
    assert ((table["bar"] == NA) == (table["shape"] != "disc")).all()
    assert ((table["size"] == NA) == (table["bar"] != "yes")).all()
    for name in ("shape", "bar", "size"):
        right = (table[name].astype(object) == truth[name]).mean()
        assert right > 0.95
        assert table[f"{name}_confidence"].mean() == pytest.approx(right, abs=0.06)


def test_a_question_that_is_only_skipped_is_missing_and_holds_nothing_up():
    answers = cb.simulate(200, 10, answers_per_task=3, skill=0.9).answers
    both = pd.concat([answers.assign(question="main"), answers[answers["task"] < 20].assign(question="extra")])
    model = cb.Workflow().fit(both)
    assert (model.branches_, model.required_) == ({}, ["main"])
    assert model.table_["extra"].isna().sum() == 180


def test_skill_is_shared_where_it_helps_and_only_there():
    rng = np.random.default_rng(1)
    skill, truth = rng.choice([0.5, 0.95], 300), rng.integers(2, size=(2, 3000))

    def answers(question, skills, n):
        pairs = [(task, worker) for task in range(n) for worker in rng.choice(300, 3, replace=False)]
        rows = [(task, who, int(truth[question, task] ^ (rng.random() > skills[who]))) for task, who in pairs]
        return frame(rows).assign(question=f"q{question}")

    def gain(skills):
        common, rare = answers(0, skill, 3000), answers(1, skills, 300)
        together = cb.Workflow(branches={}).fit(pd.concat([common, rare])).table_["q1"].dropna().astype(int)
        return (together == truth[1, :300]).mean() - (cb.Consensus().fit(rare).labels_ == truth[1, :300]).mean()

    assert gain(skill) > 0.02
    assert gain(rng.permutation(skill)) > -0.015


def test_a_subject_retires_when_the_questions_that_matter_are_settled(tree):
    answers, truth, model = tree
    every = cb.retire(model, answers, 0.9)
    shape = cb.retire(cb.Workflow(required="shape").fit(answers), answers, 0.9)
    assert (shape["answers_used"] <= every["answers_used"]).all()
    assert shape["answers_used"].mean() < every["answers_used"].mean() - 0.5
    retired = every[every["status"] == "retired"]
    right = np.all([retired[name] == truth[name][retired.index] for name in ("shape", "bar", "size")], axis=0)
    assert right.mean() > 0.9


def test_a_saved_workflow_is_the_same(tree, tmp_path):
    answers, _, model = tree
    model.save(tmp_path / "m")
    loaded = cb.load(tmp_path / "m")
    assert loaded.table_.astype(object).equals(model.table_.astype(object))
    pd.testing.assert_frame_equal(cb.retire(loaded, answers), cb.retire(model, answers))


@pytest.mark.parametrize("model", [cb.MajorityVote(), cb.BCC(), cb.DawidSkene()], ids=repr)
def test_any_model_serves(tree, model):
    answers, truth, _ = tree
    assert (cb.Workflow(model).fit(answers).predict_table(answers)["bar"].astype(object) == truth["bar"]).mean() > 0.9


def test_a_rehearsal_of_a_tree(tree):
    answers, truth, _ = tree
    found = cb.rehearse(answers, truth, model=cb.Workflow(), true_labels=truth[truth.index.get_level_values(1) < 5])
    assert found.result["share"] < 0.9
    assert found.result["accuracy"] > found.full_crowd["accuracy"] - 0.02
    assert found.labels["answers_used"].mean() == pytest.approx(found.result["answers_used"])
    assert (found.labels["size_confidence"][:5] == 1).all()


def test_a_campaign_goes_on_from_a_fitted_workflow(tree, tmp_path):
    later, truth = galaxies(150, seed=0)
    with cb.Campaign.create(tmp_path / "c.db", tree[2], error=0.05) as campaign:
        assert campaign.add(later).attrs["added"] == 900
        campaign.refit()
        assert (campaign.status()["bar"] == truth["bar"]).mean() > 0.95
        with pytest.raises(cb.InputError, match=r"question 'bar'.*maybe"):
            campaign.add(frame([(1, "new", "maybe")]).assign(question="bar"))
        with pytest.raises(cb.InputError, match="must answer each"):
            campaign.add_verdicts(pd.Series({("shape", 1): "disc"}))
        campaign.add_verdicts(pd.Series({("shape", 1): "star"}))
        assert campaign.status().loc[1, ["shape", "bar", "confidence"]].tolist() == ["star", NA, 1]


def test_bad_settings_are_named(tree, tmp_path):
    for settings, message in (
        ({"required": "colour"}, "must be among"),
        ({"branches": {"bar": {"size": ["weak"]}, "size": {"bar": ["yes"]}}}, "in a circle"),
        ({"branches": {"bar": {"colour": ["red"]}}}, "which the answers lack"),
        ({"branches": ["bar"]}, "must map each question"),
    ):
        with pytest.raises(cb.InputError, match=message):
            cb.Workflow(**settings).fit(tree[0])
    with pytest.raises(cb.InputError, match="must describe its questions"):
        cb.Campaign.create(tmp_path / "c.db", cb.Workflow())


def asked(task, value):
    return [{"task": task, "value": value}]


DEER = survey_annotations({"DEER": {"N": "1"}}, "T1")


def write_workflows(path):
    """Any animal? If so, a survey. Version 2 rewords the first answer."""
    answers = [{"label": "T0.answers.0.label", "next": "T1"}, {"label": "T0.answers.1.label"}]
    tasks = {"T0": {"type": "single", "answers": answers}, "T1": {"type": "survey", "choices": {}}}
    with pathlib.Path(path).open("w", newline="") as file:
        out = csv.writer(file)
        out.writerow(["workflow_id", "display_name", "version", "minor_version", "first_task", "tasks", "strings"])
        for version, word in ((1, "Yes"), (2, "I see one")):
            strings = {"T0.answers.0.label": word, "T0.answers.1.label": "No"}
            out.writerow([7, "Survey", version, 1, "T0", json.dumps(tasks), json.dumps(strings)])
    return path


@pytest.fixture
def reworded(here):
    rows = [(1, f"u{at}", asked("T0", "Yes") + DEER, "1.1") for at in range(5)]
    rows += [(2, f"u{at}", asked("T0", "No"), "1.1") for at in range(5)]
    rows += [(task, f"v{at}", asked("T0", "I see one") + DEER, "2.1") for task, at in enumerate([0, 1, 2, 3, 4], 1)]
    rows += [(2, "w", asked("T0", "No"), "2.1")]
    return write_export(here / "export.csv", rows), write_workflows(here / "workflows.csv")


def test_a_change_of_wording_is_mapped_or_explained(reworded):
    with pytest.warns(cb.CrowdWarning, match="--relabel 'Yes=I see one'"):
        cb.read_export(reworded[0])
    model = cb.Workflow().fit(cb.read_export(reworded[0], workflows=reworded[1]))
    assert model.branches_ == {"T1": {"T0": ["I see one"]}}
    assert model.table_["T0"].tolist()[:2] == ["I see one", "No"]


def test_a_survey_behind_a_question(reworded, cli):
    cli("survey export.csv --workflows workflows.csv -o out.csv")
    assert pd.read_csv("out.csv")["choice"].tolist() == ["DEER", NA, "DEER", "DEER", "DEER"]
    cli("campaign init c.db --workflows workflows.csv")
    cli("campaign add c.db export.csv --workflows workflows.csv")
    cli("campaign export c.db --survey -o live.csv")
    assert pd.read_csv("live.csv")["choice"].tolist() == ["DEER", NA, "DEER", "DEER", "DEER"]
    assert "no Zooniverse workflows export" in cli("survey export.csv --workflows export.csv", code=2).stderr


@pytest.mark.parametrize("beside", [[], asked("T1", [])])
def test_one_tick_of_a_shortcut_does_not_beat_three_sightings(here, beside):
    shortcut = beside + asked("T2", ["Nothing here"])
    rows = [(1, "a", DEER), (1, "b", DEER), (1, "c", DEER), (1, "d", shortcut), (2, "a", shortcut), (2, "b", shortcut)]
    export = cb.read_export(write_export("export.csv", rows))
    assert cb.Survey().fit(export).labels_.tolist() == ["DEER", "Nothing here"]
    each = cb.PerQuestion(cb.Consensus()).fit(export).labels_
    assert (each["T2:Nothing here"].tolist(), each["T1:DEER"].tolist()) == (["no", "yes"], ["yes", "no"])
