"""What holds for every estimator."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal, assert_series_equal

import crowdbayes as cb
from tests.helpers import MODELS, UNSUPERVISED, frame, random_answers

every_model = pytest.mark.parametrize("model", MODELS)
without_gold = pytest.mark.parametrize("model", UNSUPERVISED)


def fit(model, crowd, answers=None, **params):
    estimator = model(abstain=["dont_know"], **params)
    return estimator.fit(crowd.answers if answers is None else answers, true_labels=crowd.truth[:60])


@every_model
def test_results_have_crowd_kits_shapes(model, crowd):
    fitted = fit(model, crowd)
    assert (fitted.labels_.name, fitted.labels_.index.name) == ("agg_label", "task")
    assert list(fitted.probas_) == list(fitted.priors_.index) == list(fitted.errors_) == ["c0", "c1", "c2"]
    assert fitted.errors_.index.names == ["worker", "label"]
    for sums in (fitted.probas_.sum(axis=1), fitted.priors_.sum(), fitted.errors_.groupby("worker").sum()):
        assert np.allclose(sums, 1)
    workers = fitted.workers_
    assert workers["n_answers"].to_dict() == crowd.answers["worker"].value_counts().to_dict()
    assert workers["accuracy"].between(workers["accuracy_low"], workers["accuracy_high"]).all()
    abstains = (crowd.answers["label"] == "dont_know").groupby(crowd.answers["worker"]).mean()
    assert np.allclose(workers["abstention_rate"], abstains)
    assert (fitted.labels_ == crowd.truth).mean() > 0.85


@every_model
def test_gold_is_kept_and_prediction_repeats_the_fit(model, crowd):
    fitted = fit(model, crowd)
    assert fitted.labels_[:60].tolist() == crowd.truth[:60].tolist()
    assert_frame_equal(fitted.predict_proba(crowd.answers)[60:], fitted.probas_[60:], check_exact=True)
    assert_series_equal(fitted.predict(crowd.answers)[60:], fitted.labels_[60:])


@every_model
@pytest.mark.filterwarnings("ignore:.*did not converge")
def test_threads_and_row_order_change_nothing(model):
    crowd = cb.simulate(60_000, 300, 3, answers_per_task=10, abstention=0.05)  # several chunks
    params = {"n_iter": 3} if model in MODELS[2:] else {}
    expected = fit(model, crowd, n_jobs=1, **params).probas_
    found = fit(model, crowd, crowd.answers.sample(frac=1, random_state=0), n_jobs=2, **params).probas_
    assert_frame_equal(found, expected, check_exact=True)


@without_gold
@given(seed=st.integers(0, 10**6))
@pytest.mark.filterwarnings("ignore:.*did not converge")
def test_renaming_changes_only_rounding(model, seed):
    answers = frame(random_answers(seed, 25, 6, 3, 3)[0])
    params = {} if model is cb.MajorityVote else {"n_iter": 8, "tol": 0}
    expected = model(**params).fit_predict_proba(answers).to_numpy()
    assert np.allclose(model(**params).fit_predict_proba(-answers).to_numpy()[::-1, ::-1], expected, atol=1e-7)


@without_gold
def test_ten_thousand_answers_on_one_task(model):
    rows = [(0, worker, int(worker % 3 > 0)) for worker in range(10_000)] + [(1, 0, 0), (1, 3, 0)]
    fitted = model().fit(frame(rows))
    assert np.isfinite(fitted.probas_.to_numpy()).all()
    assert fitted.labels_[0] == 1 or model is cb.DawidSkene  # it can explain any single answer equally well
    assert np.isfinite(cb.retire(fitted, frame(rows), min_answers=10_000)["confidence"]).all()


@without_gold
def test_one_class_and_one_worker(model):
    assert model().fit_predict_proba(frame("1ax 1bx 2ax")).to_dict() == {"x": {"1": 1.0, "2": 1.0}}
    assert model().fit_predict(frame("1ax 2ay 3ax 4ay")).tolist() == ["x", "y", "x", "y"]


@without_gold
@pytest.mark.parametrize(
    "values",
    [
        pd.Series([3, 20]),
        pd.Series([3, 20], dtype="uint8"),
        pd.Series([3, 20], dtype="Int64"),
        pd.Series([False, True]),
        pd.Series([0.5, 1.5]),
        pd.Series(pd.Categorical(["a", "b"], ["b", "unused", "a"])),
        pd.Series([1, "b"]),
        pd.Series(["NA", "None"]),
        pd.Series(["label", "task"]),
    ],
    ids=str,
)
def test_ids_and_labels_keep_their_values_through_a_file(model, values, here):
    def column(*places):
        return values.iloc[list(places)].reset_index(drop=True)

    answers = pd.DataFrame({"task": column(0, 0, 1, 1), "worker": column(0, 1, 0, 1), "label": column(0, 0, 1, 1)})
    model().fit(answers).save("m")
    for labels in (model().fit_predict(answers), cb.load("m").labels_, cb.load("m").predict(answers)):
        assert labels.to_dict() == dict(zip(values, values, strict=True))
        assert labels.dtype == values.dtype or values.dtype == object


@without_gold
def test_a_tie_goes_to_the_first_class_and_is_flagged(model):
    fitted = model().fit(frame([*map(tuple, ["1ax", "1bx", "2ay", "2by", "3cy", "3dx"]), ("3", "a", None)]))
    assert fitted.labels_["3"] == "x"
    assert fitted.ties_.tolist() == [False, False, True]
    assert fitted.dropped_ == {"no label": 1}


@without_gold
def test_a_declared_class_that_nobody_gave(model):
    fitted = model(classes=["z", "y", "x"]).fit(frame("1ax 1bx 2ay 2by"))
    assert list(fitted.probas_) == ["x", "y", "z"]
    assert fitted.labels_.tolist() == ["x", "y"]
    assert np.isfinite(fitted.predict_proba(frame("3az")).to_numpy()).all()


@without_gold
def test_labels_can_point_to_other_classes(model):
    fitted = model(label_classes={"m": "damaged", "s": "damaged"}).fit(frame("1am 1bs 1co 2ao 2bo 2co 3as 3bs 3cm"))
    assert fitted.labels_.tolist() == ["damaged", "o", "damaged"]


@pytest.mark.parametrize("model", MODELS[1:])
def test_a_fixed_class_prior_is_used(model, crowd):
    fitted = fit(model, crowd, class_prior={"c2": 8, "c0": 1, "c1": 1})
    assert fitted.priors_.tolist() == pytest.approx([0.1, 0.1, 0.8])
    assert fitted.probas_["c2"].mean() > fit(model, crowd).probas_["c2"].mean()


@every_model
def test_unseen_workers_are_counted_and_an_unseen_label_is_refused(model, crowd):
    fitted = fit(model, crowd)
    probas = fitted.predict_proba(frame([("new", "nobody", "c1"), ("new", 0, "c1")]))
    assert (probas.idxmax(axis=1).item(), probas.attrs["unseen_workers"]) == ("c1", 1)
    assert fitted.predict_proba(frame([])).shape == (0, 3)
    with pytest.raises(cb.InputError, match="never seen the label 'c9'"):
        fitted.predict(frame([(1, 1, "c9")]))


@every_model
def test_parameters(model):
    assert model().set_params(repeats="all").get_params()["repeats"] == "all"
    assert repr(model(abstain=["?"])) == f"{model.__name__}(abstain=['?'])"
    with pytest.raises(cb.InputError, match="no parameter 'colour'"):
        model().set_params(colour=1)
    with pytest.raises(cb.InputError, match="not fitted"):
        model().predict(frame("1ax"))


@pytest.mark.parametrize("model", MODELS[2:])
def test_reaching_the_cap_is_not_convergence(model, crowd):
    with pytest.warns(cb.CrowdWarning, match="did not converge in 4"):
        capped = fit(model, crowd, n_iter=4, tol=0)
    assert (capped.n_iter_, capped.converged_, len(capped.loss_history_)) == (4, False, 4)
    assert fit(model, crowd).converged_


@every_model
@pytest.mark.parametrize(
    ("answers", "gold", "params", "message"),
    [
        ("", None, {}, "no answers"),
        ("1ax 2ay", pd.Series(["x", "y"], ["1", "1"]), {}, "task '1' conflicting"),
        ("1ax 2ay", {"8": "x"}, {}, "same ids"),
        ("1ax 2ay", {"1": "z"}, {"classes": ["x", "y"]}, "names 'z'"),
        ("1ax 2ay", None, {"classes": ["x"]}, "'y' names none"),
        ("1ax 2ay", None, {"abstain": ["x", "y"]}, "no answer names a class"),
        ("1ax 2ay", None, {"class_prior": [1, 0]}, "above 0"),
        ("1ax 2ay", None, {"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_input_names_the_cause(model, answers, gold, params, message):
    with pytest.raises(cb.InputError, match=message):
        model(**params).fit(frame(answers), true_labels=gold)


@pytest.mark.parametrize(
    ("gold", "params", "message"),
    [
        ({"1": 1, "2": 2, "9": 1}, {}, "ignored the gold for 1 task"),
        ({"1": 1}, {}, "never has the class '2'"),
        ({"1": "1.0", "2": "2"}, {}, "read '1.0' as '1'"),
        (None, {"abstain": ["dunno"]}, "no answer has the abstain label 'dunno'"),
    ],
)
def test_suspicious_input_warns_and_invents_no_class(gold, params, message):
    with pytest.warns(cb.CrowdWarning, match=message):
        assert list(cb.BCC(**params).fit(frame("1a1 2a2"), gold).classes_) == ["1", "2"]


@pytest.mark.parametrize(("n_labels", "message"), [(4000, "GB of memory"), (50_000, "different labels")])
def test_an_id_column_taken_for_the_label_is_refused(n_labels, message):
    number = np.arange(50_000)
    with pytest.raises(cb.InputError, match=f"{message}.*does not hold ids"):
        cb.Consensus().fit(cb.Answers.from_arrays(number // 5, number % 9000, number % n_labels))
