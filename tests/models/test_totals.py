"""Totals, and whether their intervals hold the true counts."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.stats import t

import crowdbayes as cb
from crowdbayes.base.totals.intervals import slopes
from tests import shared, surveys
from tests.helpers import slow
from tests.reference.machines import powered_total

ANSWERS, TRUTH, _ = cb.simulate(1500, 30, 3, answers_per_task=4, skill=0.8, seed=4)
# On a third of the tasks of c2, every worker sees c0.
FOOLED = ANSWERS.assign(
    label=ANSWERS["label"].mask((ANSWERS["task"].map(TRUTH) == "c2") & (ANSWERS["task"] % 3 == 0), "c0")
)
SITE = pd.Series(np.where(TRUTH == "c1", 0, TRUTH.index % 3), TRUTH.index, name="site")  # c1 lives at one site


@pytest.fixture(scope="module")
def fooled():
    return cb.Consensus().fit(FOOLED)


def covered(table, counts):
    counts = counts.reindex(table.index, fill_value=0)
    return ((table["low"] <= counts + 1e-9) & (counts <= table["high"] + 1e-9)).to_numpy()


def test_without_gold_it_allows_for_a_usual_bias(fooled):
    table = fooled.totals()
    assert table["estimate"].tolist() == pytest.approx(fooled.probas_.sum().tolist())
    assert table["labelled"].to_dict() == fooled.labels_.value_counts().to_dict()
    assert set(table["basis"]) == {"model"} and "as large a bias as crowds usually have" in table.attrs["note"]
    assert covered(cb.Consensus().fit(ANSWERS).totals(), TRUTH.value_counts()).all()


def test_gold_corrects_as_the_textbook_does(fooled):
    gold, probas = TRUTH.sample(80, random_state=0), fooled.probas_
    table = fooled.totals(true_labels=gold, random_gold=True, confidence=0.8)
    follow = slopes(probas.loc[gold.index].to_numpy(), pd.get_dummies(gold).to_numpy(float))
    for (name, row), slope in zip(table.iterrows(), follow, strict=True):
        total, error = powered_total(probas[name].tolist(), (gold == name).to_dict(), slope)
        half = t.ppf(0.9, 78) * error
        assert row[["estimate", "low", "high"]].tolist() == pytest.approx([total, total - half, total + half])


def test_the_intervals_cover_what_the_crowd_gets_wrong_and_beat_the_gold_alone(fooled):
    tables = [fooled.totals(true_labels=TRUTH.sample(100, random_state=seed), random_gold=True) for seed in range(200)]
    assert np.mean([covered(table, TRUTH.value_counts()) for table in tables], axis=0).min() > 0.87
    alone = 2 * 1.645 * 1500 * np.sqrt(2 / 9 / 100 * (1 - 100 / 1500))
    assert np.mean([table["high"] - table["low"] for table in tables]) < 0.75 * alone


def test_the_gold_of_the_fit_is_the_sample_if_the_user_says_so(here):
    model = cb.Consensus().fit(FOOLED, TRUTH.sample(300, random_state=1))
    model.save("m")
    assert_frame_equal(table := cb.load("m").totals(random_gold=True), model.totals(random_gold=True))
    assert set(table["basis"]) == {"gold"} and covered(table, TRUTH.value_counts()).all()
    assert model.totals()["estimate"].tolist() == pytest.approx(model.probas_.sum().tolist())
    with pytest.warns(cb.CrowdWarning, match="may be too narrow"):
        cb.DawidSkene().fit(FOOLED, TRUTH[:50]).totals(random_gold=True)


def test_picked_gold_counts_for_itself_and_is_noticed_if_called_random(fooled):
    for picked in (TRUTH[TRUTH != "c0"][:100], TRUTH[fooled.probas_.max(axis=1).nsmallest(60).index]):
        table = fooled.totals(true_labels=picked)
        assert set(table["basis"]) == {"model"} and (table["estimate"] - fooled.probas_.sum()).abs().max() < len(picked)
        with pytest.warns(cb.CrowdWarning, match="does not look like a random sample"):
            fooled.totals(true_labels=picked, random_gold=True)


def test_a_drawn_sample_is_known_for_one_beside_picked_gold_and_with_gaps(fooled):
    sheet, picked = cb.draw_sample(fooled, n=200), TRUTH[TRUTH == "c1"][:100]
    assert sheet.index[:50].equals(cb.draw_sample(fooled, n=50).index)
    drawn = TRUTH[sheet.index].drop(sheet.index[20::40])
    table = fooled.totals(true_labels=drawn.combine_first(picked))
    assert set(table["basis"]) == {"gold"} and covered(table, TRUTH.value_counts()).all()
    assert len(drawn) <= table["n_gold"].max() < len(drawn) + 15
    assert set(fooled.totals(true_labels=drawn[drawn != "c0"])["basis"]) == {"model"}  # an expert who chose among them


def test_a_sample_is_drawn_for_a_width_and_grows_if_the_crowd_is_worse_than_it_seems(fooled):
    first = cb.draw_sample(fooled, 0.06)
    more = cb.draw_sample(fooled, 0.06, true_labels=TRUTH[first.index])
    assert len(more) and more.attrs["n"] == len(first) + len(more)
    table = fooled.totals(true_labels=TRUTH[first.index.union(more.index)])
    assert (table["high"] - table["low"]).max() / len(TRUTH) == pytest.approx(0.06, abs=0.012)


def test_gold_for_every_task_leaves_no_doubt(fooled):
    table, counts = fooled.totals(SITE, true_labels=TRUTH), TRUTH.groupby(SITE).value_counts()
    for column in ("estimate", "low", "high", "labelled"):
        assert table[column].tolist() == pytest.approx(counts.reindex(table.index, fill_value=0).tolist())


def test_a_class_is_not_found_where_it_does_not_live():
    model = cb.Consensus().fit(ANSWERS.groupby("task").head(2))
    table, summed = model.totals(SITE), model.probas_.groupby(SITE).sum()
    assert table.index.names == ["site", "class"] and covered(table, TRUTH.groupby(SITE).value_counts()).all()
    assert table.loc[(1, "c1"), "estimate"] < summed.loc[1, "c1"] / 4
    assert table.groupby("site")["estimate"].sum().tolist() == pytest.approx(SITE.value_counts().sort_index().tolist())


def test_a_group_has_its_own_correction_once_it_has_the_gold(fooled):
    groups = pd.Series(np.where(TRUTH.index % 30 == 1, "small", np.where(TRUTH.index % 3 == 0, "night", "day")))
    tables = [
        fooled.totals(groups, true_labels=TRUTH.sample(150, random_state=seed), random_gold=True) for seed in range(100)
    ]
    assert tables[0].groupby("group")["basis"].first().to_dict() == {"day": "gold", "night": "gold", "small": "pooled"}
    assert np.mean([covered(table, TRUTH.groupby(groups).value_counts())[:6] for table in tables], axis=0).min() > 0.83


def test_groups_as_users_bring_them(fooled):
    expected = fooled.totals(SITE)
    for form in (
        SITE.sample(frac=1, random_state=0),
        SITE.rename(str).rename("site"),
        pd.concat([SITE, SITE]),
        SITE.reset_index(),
    ):
        assert_frame_equal(fooled.totals(form), expected)
    assert fooled.totals(SITE.to_dict()).to_numpy().tolist() == expected.to_numpy().tolist()
    assert fooled.totals(pd.DataFrame({"site": SITE, "class": SITE.index % 2})).index.names == [
        "site",
        "class_group",
        "class",
    ]
    with pytest.warns(cb.CrowdWarning, match="10 tasks have no site"):
        assert fooled.totals(SITE[10:]).loc["(missing)", "n_tasks"].tolist() == [10] * 3
    bad = {
        "must be a Series": "site",
        "more than one site": pd.concat([SITE, SITE + 1]),
        "no task of the groups": {"x": 1},
    }
    for message, by in bad.items():
        with pytest.raises(cb.InputError, match=message):
            fooled.totals(by)


def test_grades_keep_their_order_and_questions_their_names():
    assert cb.Consensus(order=["c2", "c0", "c1"]).fit(ANSWERS).totals().index.tolist() == ["c2", "c0", "c1"]
    table = cb.PerQuestion(cb.Consensus()).fit(ANSWERS.assign(question=ANSWERS["task"] % 2)).totals(SITE)
    assert table.index.names == ["question", "site", "class"] and table["estimate"].sum() == pytest.approx(1500)


def test_a_survey_counts_each_choice():
    ticks, truth = surveys.survey(600, 6, 4)[:2]
    model, counts = cb.Survey().fit(ticks), truth.explode().fillna(surveys.NOTHING).value_counts()
    assert model.totals()["labelled"].to_dict() == model.table_["choice"].value_counts().to_dict()
    tables = [model.totals(true_labels=truth.sample(100, random_state=seed), random_gold=True) for seed in range(25)]
    assert np.mean([covered(table, counts) for table in tables]) > 0.88
    own = cb.Survey().fit(ticks, truth[:100]).totals(pd.Series(truth.index % 2, truth.index), random_gold=True)
    assert set(own["basis"]) == {"gold"} and (own["high"] > own["low"]).all()


@pytest.mark.parametrize("name", ["rte", slow("face"), slow("product"), slow("mvh_stylized")])
def test_real_sets(name):
    answers, truth, _, abstain = shared.data_set(name)
    model = cb.Consensus(abstain=abstain).fit(answers)
    draws = (model.totals(true_labels=truth.sample(100, random_state=seed), random_gold=True) for seed in range(300))
    assert np.mean([covered(table, truth.value_counts()) for table in draws]) >= 0.88
