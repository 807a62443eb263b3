"""NumberConsensus."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import crowdbayes as cb
from tests.helpers import frame, table
from tests.measures.crowds import numbers
from tests.shared import data_set

ANSWERS, TRUTH, WORKERS = numbers()
MISLED = numbers(shared=2.5)[0]  # the same answers, and on each task an error that all share


@pytest.fixture(scope="module")
def model():
    return cb.NumberConsensus().fit(ANSWERS)


def off(labels, truth=TRUTH):
    return (labels - truth).abs().mean()


def plain(answers, truth):
    return min(off(answers.groupby("task")["label"].agg(how), truth) for how in ("mean", "median"))


def covered(model, truth):
    ends = model.intervals_.reindex(truth.index)
    return truth.between(ends["low"], ends["high"]).mean()


def test_it_learns_the_workers_and_states_its_doubt(model):
    assert off(model.labels_) < 0.7 * plain(ANSWERS, TRUTH)
    assert 0.85 < covered(cb.NumberConsensus().fit(MISLED), TRUTH) < 0.96
    assert model.workers_[["bias", "scatter"]].corrwith(WORKERS).min() > 0.9
    strict = cb.NumberConsensus(tolerance=1.5).fit(MISLED)
    assert strict.table_["confidence"].mean() == pytest.approx(((strict.labels_ - TRUTH).abs() <= 1.5).mean(), abs=0.06)
    assert (model.scale_, strict.tolerance_) == ("linear", pytest.approx(1.5))


@pytest.mark.parametrize(("factor", "shift"), [(1e-9, 0), (1e12, 0), (-3, 0), (1, 1e6)])
def test_the_unit_does_not_matter(model, factor, shift):
    other = cb.NumberConsensus().fit(
        ANSWERS.assign(label=ANSWERS["label"] * factor + shift).sample(frac=1, random_state=0)
    )
    assert ((other.labels_ - shift) / factor).tolist() == pytest.approx(model.labels_.tolist(), abs=1e-4)


def test_errors_that_grow_with_the_value():
    answers, truth = ANSWERS.assign(label=np.exp(ANSWERS["label"] / 12)), np.exp(TRUTH / 12)
    model = cb.NumberConsensus().fit(answers)
    assert model.scale_ == "logarithmic"
    assert off(np.log(model.labels_), np.log(truth)) < 0.8 * off(
        np.log(answers.groupby("task")["label"].median()), TRUTH / 12
    )
    assert 0.82 < covered(cb.NumberConsensus().fit(MISLED.assign(label=np.exp(MISLED["label"] / 12))), truth) < 0.97


def width(model):
    return model.intervals_.diff(axis=1)["high"][100:].mean()


def test_more_answers_do_not_shrink_the_shared_error():
    few, many = (cb.NumberConsensus().fit(numbers(each=each, shared=2.5)[0]) for each in (6, 12))
    assert width(many) > 0.85 * width(few) and 0.85 < covered(many, numbers(each=12)[1]) < 0.96


def test_gold_shows_that_a_crowd_shares_no_error(model):
    taught = cb.NumberConsensus().fit(ANSWERS, TRUTH[:100])
    assert 0.85 < covered(taught, TRUTH[100:]) < 0.97 and width(taught) < 0.7 * width(model)


def test_a_slip_in_the_gold_moves_only_its_own_task_until_it_is_confirmed():
    gold, rest = TRUTH[:20], TRUTH.index[20:]
    slipped, without = gold.mask(gold.index == 3, 900), cb.NumberConsensus().fit(MISLED, gold.drop(3))
    with pytest.warns(cb.CrowdWarning, match="task '?3'? is far from every answer"):
        model = cb.NumberConsensus().fit(MISLED, slipped)
    assert model.labels_[3] == 900
    assert_frame_equal(model.table_.loc[rest], without.table_.loc[rest])
    assert width(cb.NumberConsensus(confirmed=[3]).fit(MISLED, slipped)) > 1.5 * width(model)


def test_a_slip_in_a_verdict_sends_no_task_back(here):
    with cb.Campaign.create("c.db", cb.NumberConsensus(tolerance=9), error=0.3, max_answers=5) as campaign:
        campaign.add(MISLED)
        campaign.close_tasks()
        while not campaign.summary().verified:
            campaign.add_verdicts(TRUTH[campaign.expert_queue().query("audit").index])
        before = campaign.status(details=True).query("not by_expert")
        with pytest.warns(cb.CrowdWarning, match="far from every answer"):
            campaign.add_verdicts(pd.Series({before.index[0]: 8121.0}))
            campaign.refit()
        assert (campaign.status()["status"] == "retired").sum() >= (before["status"] == "retired").sum() > 150
        assert campaign.status()["confidence"][before.index[1:]].mean() > before["confidence"].mean() - 0.02


def test_counts_are_whole_and_empty_images_stay_empty():
    rng = np.random.default_rng(0)
    truth = pd.Series(rng.poisson(rng.gamma(1, 15, 300)) * (rng.random(300) < 0.6))
    true = truth.to_numpy()[ANSWERS["task"]]
    said = np.round(true + np.sqrt(true) * rng.normal(ANSWERS["worker"] / 8 - 0.7, 0.5)) + (
        rng.random(len(true)) < 0.03
    )
    model = cb.NumberConsensus(counts=True).fit(answers := ANSWERS.assign(label=np.maximum(said, 0)))
    assert (model.table_[["low", "label", "high"]] % 1 == 0).all(axis=None)
    assert (model.labels_[truth == 0] == 0).mean() > 0.98
    assert off(model.labels_, truth) < 0.9 * plain(answers, truth)


def test_gold_corrects_what_the_whole_crowd_gets_wrong(model):
    shrunk, gold, rest = ANSWERS.assign(label=0.7 * ANSWERS["label"] - 5), TRUTH[:25], TRUTH[25:]
    blind, taught = cb.NumberConsensus().fit(shrunk), cb.NumberConsensus().fit(shrunk, gold)
    assert covered(blind, rest) < 0.3 and "all workers share" in blind.diagnoses_[0]
    assert covered(taught, rest) > 0.82 and taught.diagnoses_ == []
    assert off(taught.labels_, rest) < 1.2 * off(model.labels_, rest)
    assert taught.labels_[:25].tolist() == gold.tolist()
    for useless in (gold, gold[:1] + 500, pd.concat([gold, TRUTH[25:26] + 500])):
        others = rest[1:]
        with warnings.catch_warnings(action="ignore", category=cb.CrowdWarning):  # that a value may be a slip
            assert off(cb.NumberConsensus().fit(ANSWERS, useless).labels_, others) < 1.1 * off(model.labels_, others)


def test_what_is_no_number_is_counted_by_name():
    rows = [
        (1, "a", "4"),
        (1, "b", " 4,5"),
        (1, "c", "lots"),
        (2, "a", "inf"),
        (2, "b", "-3"),
        (3, "a", "?"),
        (3, "b", None),
    ]
    with pytest.warns(cb.CrowdWarning) as said:
        model = cb.NumberConsensus(counts=True, abstain="?").fit(frame(rows))
    assert model.dropped_ == {"no label": 1, "an abstention": 1, "not a number": 1, "infinite": 1, "a count under 0": 1}
    assert "'lots'" in str(said[0].message)
    assert model.table_["n_answers"].tolist() == [2, 0, 0] and model.labels_.isna().tolist() == [False, True, True]
    for bad, message in ((frame("1ax 1by 2a3"), "most labels are no numbers"), (frame([(1, 1, "1,234")]), "ambiguous")):
        with pytest.raises(cb.InputError, match=message):
            cb.NumberConsensus().fit(bad)
    with pytest.raises(cb.InputError, match="'many', which is not a finite"):
        cb.NumberConsensus().fit(ANSWERS, {1: "many"})
    with pytest.raises(cb.InputError, match="tolerance must be"):
        cb.NumberConsensus(tolerance="wide").fit(ANSWERS)


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.floats(-1e30, 1e30) | st.integers(0, 2)), min_size=1)
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_numbers_get_a_label_inside_their_interval(rows):
    found = cb.NumberConsensus().fit(frame(rows)).table_
    assert np.isfinite(found).all(axis=None) and found["confidence"].between(0, 1).all()
    assert found["label"].between(found["low"], found["high"]).all()


def test_the_commands_and_a_saved_model_agree(cli, model):
    ANSWERS.to_csv("a.csv", index=False)
    TRUTH.rename_axis("task").rename("truth").to_csv("t.csv")
    done = cli("aggregate a.csv --kind numbers --truth t.csv --save-model m")
    assert "  numbers: from" in done.stderr and f"hold the truth for {covered(model, TRUTH):.0%}" in done.stderr
    assert cli("predict a.csv --model m").stdout == done.stdout
    assert table(done.stdout)["label"].astype(float).tolist() == pytest.approx(model.labels_.tolist())
    assert_frame_equal(cb.load("m").workers_.reset_index(drop=True), model.workers_.reset_index(drop=True))
    pd.concat([ANSWERS.assign(question="m"), ANSWERS.assign(question="cm", label=ANSWERS["label"] * 100)]).to_csv(
        "q.csv"
    )
    both = table(cli("aggregate q.csv --kind numbers").stdout).astype({"label": float}).groupby("question")["label"]
    assert both.get_group("cm").tolist() == pytest.approx((100 * both.get_group("m")).tolist())
    for words in (
        "aggregate a.csv --kind numbers --method bcc",
        "certify a.csv --model m",
    ):
        assert cli(words, code=2).stderr.splitlines()[-1].startswith("error:")


@pytest.mark.slow
def test_real_numbers():
    ratios = []
    for name in ("emotion", "movie_reviews", "body_height", "population"):
        answers, truth, _, _ = data_set(name)
        rival = plain(answers.astype({"label": float}), truth := truth.astype(float))
        ratios.append(off(cb.NumberConsensus().fit(answers).labels_, truth) / rival)
    assert max(ratios) <= 1.03 and np.mean(ratios) <= 0.85


def test_a_pilot_loses_little(model, monkeypatch):
    monkeypatch.setattr("crowdbayes.kinds.numbers.fitting.PILOT", 300)
    piloted = cb.NumberConsensus().fit(ANSWERS).labels_
    assert off(piloted, model.labels_) > 0 and off(piloted) < 1.05 * off(model.labels_)
