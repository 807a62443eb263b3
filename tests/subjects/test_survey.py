import numpy as np
import pandas as pd
import pytest

import crowdbayes as cb
from tests import shared, surveys
from tests.helpers import frame, one_subject
from tests.surveys import BINS, NOTHING, as_sets, as_text, plurality, scores


def test_it_beats_plurality_and_knows_how_often(camera, survey):
    answers, truth, _ = camera
    ours = scores(as_sets(survey.labels_), truth)
    for blanks_vote in (False, True):
        theirs = scores(plurality(answers, blanks_vote), truth)
        assert ours["exact"] > theirs["exact"] + 0.005
        assert ours["rare"] >= theirs["rare"]
    assert survey.confidence_.mean() == pytest.approx(ours["exact"], abs=0.01)


def test_every_subject_has_a_row_and_blank_stands_alone(camera, survey):
    table = survey.table_
    assert list(table.columns[:3]) == ["choice", "confidence", "n_answers"]
    assert table.groupby("task")["choice"].agg("; ".join).equals(survey.labels_.rename("choice"))
    assert set(table.index) == set(camera[1].index)
    assert not table.index.duplicated(keep=False)[table["choice"] == NOTHING].any()


def test_the_plurality_figures_are_the_usual_ones(camera, survey):
    first = survey.table_.groupby("task").first()
    assert as_sets(first["plurality"]).equals(plurality(camera[0]).rename_axis("task").rename("plurality"))
    row = cb.Survey().fit(one_subject("deer", "deer", "deer", "elk", "nothing")).table_.iloc[0]
    evenness = -(0.75 * np.log(0.75) + 0.25 * np.log(0.25)) / np.log(2)
    assert row[["n_votes", "support", "blank_share", "evenness"]].tolist() == pytest.approx([3, 0.6, 0.2, evenness])
    assert row["also_named"] == "elk (1)"


def test_counts_have_a_range_that_holds(camera, survey):
    rows = survey.table_.set_index("choice", append=True)
    rows = rows.join(camera[2].rename("true").rename_axis(["task", "choice"]), how="inner")
    low, best, high = (
        rows[f"HOWMANY{end}"].map(["1", "2", "3-5", "6-10", "MANY"].index) for end in ("_low", "", "_high")
    )
    true = rows["true"].map(BINS.index)
    assert (best == true).mean() > 0.95
    assert ((low <= true) & (true <= high)).mean() > 0.9
    assert (high - low).mean() < 0.5
    assert (rows["DOING"] == true.map(lambda at: surveys.BEHAVIOURS[at % 3])).mean() > 0.9


def test_follow_ups_come_only_from_those_who_chose_the_species():
    deer, elk = {"deer": {"n": "2", "doing": ["eating"]}}, {"elk": {"n": "9", "doing": ["running"]}}
    table = cb.Survey().fit(one_subject(deer, deer, deer, deer, elk, {"deer": {"n": "1"}})).table_
    assert table[["choice", "n", "doing"]].to_numpy().tolist() == [["deer", "2", "eating"]]


def test_a_lone_rare_follow_up_is_believed():
    answers = frame([(at, at, {"deer": {"doing": ["eating" if at else "grooming"]}}) for at in range(200)])
    first = cb.Survey().fit(answers).table_.iloc[0]
    assert first["doing"] == "grooming"
    assert first["doing_confidence"] > 0.5


def test_it_finds_the_look_alikes(survey):
    pairs = survey.confusions_.loc["SP00"]["share"].nlargest(3)
    assert pairs.iloc[1] > 4 * pairs.iloc[2]


def test_a_species_that_one_volunteer_chose_is_kept(camera, survey):
    lone = one_subject({"WOLVERINE": {}})
    assert cb.Survey().fit(pd.concat([camera[0], lone])).labels_["x"] == survey.predict(lone)["x"] == "WOLVERINE"


def test_a_crowd_that_is_split_between_two_names_has_not_seen_two_animals(camera, survey):
    split = one_subject(*["STOAT"] * 4, *["WEASEL"] * 4)
    assert cb.Survey().fit(pd.concat([camera[0], split])).confidence_["x"] < 0.7
    assert survey.predict_table(split)["subject_confidence"].max() < 0.7


def test_a_new_species_changes_no_other_judgement(survey):
    usual = one_subject("SP01", "SP02", NOTHING)
    beside = survey.predict_table(pd.concat([usual, one_subject("YETI", task="y")])).loc[["x"]]
    pd.testing.assert_frame_equal(beside, survey.predict_table(usual))


def test_nothing_excludes_the_rest_and_can_be_named():
    assert cb.Survey().fit(one_subject("deer", "deer", "deer", "Nothing here!")).labels_.tolist() == ["deer"]
    assert cb.Survey().fit(one_subject("deer; nothing")).labels_.tolist() == ["deer"]
    assert cb.Survey(nothing="Rien").fit(one_subject("rien; cerf", "rien; cerf")).labels_.tolist() == ["cerf"]


def test_every_way_of_writing_ticks_gives_one_result(tmp_path):
    answers = surveys.survey(150, 6, 4)[0]
    lists = answers.assign(label=answers["label"].map(list))
    path = surveys.write_survey(tmp_path / "export.csv", answers)
    forms = [
        lists.explode("label"),
        lists.assign(label=lists["label"].map("|".join)),
        cb.read_export(path),
        cb.read_answers(path),
    ]
    expected = cb.Survey().fit(lists)
    for form in forms:
        found = cb.Survey().fit(form)
        assert found.labels_.tolist() == expected.labels_.tolist()
        assert found.confidence_.to_numpy() == pytest.approx(expected.confidence_.to_numpy())


def test_follow_ups_can_be_columns():
    answers = frame([(1, "a", "deer"), (1, "a", "fox"), (1, "b", "deer"), (1, "b", "fox")]).assign(n=[3, 1, 3, None])
    assert cb.Survey(follow_ups="n").fit(answers).table_["n"].tolist() == ["3", "1"]


def test_tick_all_that_apply_with_many_ticks():
    rng = np.random.default_rng(0)
    truth, noise = rng.random((400, 14)) < np.linspace(0.1, 0.6, 14), rng.uniform(0.02, 0.3, 30)
    ticks = {
        (task, worker): truth[task] ^ (rng.random(14) < noise[worker] * np.where(truth[task], 1, 0.4))
        for task in range(400)
        for worker in rng.choice(30, 5, replace=False)
    }
    model = cb.Survey().fit(frame([(*key, [f"o{j}" for j in np.flatnonzero(own)]) for key, own in ticks.items()]))
    found = np.array([[f"o{j}" in label.split("; ") for j in range(14)] for label in model.labels_])
    majority = np.array(list(ticks.values())).reshape(400, 5, 14).mean(axis=1) > 0.5
    exact = (found == truth).all(axis=1).mean()
    assert exact > (majority == truth).all(axis=1).mean()
    assert model.confidence_.mean() == pytest.approx(exact, abs=0.1)


def test_gold_stands():
    answers = pd.concat([one_subject("deer", "deer"), one_subject("deer", task="y")])
    assert cb.Survey(choices=["elk", "fox"]).fit(answers, {"x": "elk; fox"}).labels_.tolist() == ["elk; fox", "deer"]


def test_threads_and_order_of_rows_change_nothing(camera, survey, monkeypatch):
    monkeypatch.setattr("crowdbayes.kinds.ticks.part.PIECE", 2000)
    one, two = (cb.Survey(n_jobs=n).fit(camera[0]).confidence_ for n in (1, 2))
    assert one.equals(two)
    assert cb.Survey().fit(camera[0][::-1]).confidence_.to_numpy() == pytest.approx(survey.confidence_.to_numpy())


def test_a_saved_model_is_the_same(camera, survey, tmp_path):
    survey.save(tmp_path / "m")
    loaded = cb.load(tmp_path / "m")
    pd.testing.assert_frame_equal(loaded.table_, survey.table_)
    pd.testing.assert_frame_equal(cb.retire(loaded, camera[0]), cb.retire(survey, camera[0]))
    assert as_text(camera[1]).eq(loaded.predict(camera[0])).mean() > 0.98


def test_bad_input_is_named():
    with pytest.raises(cb.InputError, match="up to 1,000 choices"):
        cb.Survey().fit(frame([(at, "a", f"free text {at}") for at in range(1200)]))
    with pytest.raises(cb.InputError, match="name the survey"):
        cb.Survey().fit(frame("1ax 1by").assign(question=["p", "q"]))
    with pytest.raises(cb.InputError, match="no answers"):
        cb.Survey().fit(frame([(1, "a", None)]))


@pytest.mark.parametrize(
    ("name", "count"), [("gorongosa", "HWMN"), ("michigan", "HOWMANYANIMALSDOYOUSEE"), ("chicago", "HWMN")]
)
def test_real_surveys(name, count):
    export = cb.read_export(shared.path("exports", f"zoo_{name}", "classifications.csv"))
    table = cb.Survey().fit(export).table_
    assert set(table.index) == set(export.answers["task"])
    alone = table[table["n_answers"] == 1]
    assert alone.groupby("task")["choice"].agg("; ".join).eq(alone.groupby("task")["plurality"].first()).all()
    assert table[count].notna().any()
    assert table[count][table["choice"].isin(["NOTHINGHERE", "NTHNGHR"])].isna().all()
