"""NumberConsensus."""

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
    assert 0.85 < covered(model, TRUTH) < 0.96
    assert model.workers_[["bias", "scatter"]].corrwith(WORKERS).min() > 0.9
    strict = cb.NumberConsensus(tolerance=1.5).fit(ANSWERS)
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
    assert 0.82 < covered(model, truth) < 0.97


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
    assert covered(blind, rest) < 0.3 and "all of them share" in blind.diagnoses_[0]
    assert covered(taught, rest) > 0.82 and taught.diagnoses_ == []
    assert off(taught.labels_, rest) < 1.2 * off(model.labels_, rest)
    assert taught.labels_[:25].tolist() == gold.tolist()
    for useless in (gold, gold[:1] + 500, pd.concat([gold, TRUTH[25:26] + 500])):
        others = rest[1:]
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
