import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crowdbayes as cb
from tests.helpers import MODELS, frame, random_answers
from tests.reference.stopping import sequential


@given(st.integers(0, 10**6), st.sampled_from([2, 3, 5, 9, 18]), st.integers(0, 3), st.integers(3, 9), st.booleans())
def test_retire_matches_the_equations(seed, n_classes, least, most, smooth):
    rows, truth = random_answers(seed, 60, 10, n_classes, n_classes + 1)
    rng, workers = np.random.default_rng(seed), pd.DataFrame({"group": np.arange(10) % 3})
    model = cb.DemographicBayes("group", pseudo_count=float(smooth), abstain=n_classes)
    errors = model.fit(frame(rows), dict(enumerate(truth[:57])), workers=workers).errors_.to_numpy()
    levels, prior = rng.uniform(0.5, 0.99, n_classes), rng.dirichlet(np.ones(n_classes), 60)
    result = cb.retire(model, frame(rows), levels, min_answers=least, max_answers=most, task_prior=pd.DataFrame(prior))
    for task, found in result.iterrows():
        likelihoods = [errors[worker * (n_classes + 1) + label] for own, worker, label in rows if own == task]
        posterior, used, stopped = sequential(likelihoods, prior[task], levels, least, most)
        assert (found["label"], found["answers_used"]) == (np.argmax(posterior), used)
        assert found["confidence"] == pytest.approx(max(posterior), abs=1e-9)
        assert found["status"] == ("retired" if stopped else "needs_expert" if used == most else "open")


def test_a_posterior_equal_to_the_threshold_does_not_stop():
    model = cb.DemographicBayes().fit(frame("1ax 2ax 3ay 4ay"), dict(zip("1234", "xxyy", strict=True)))  # 3 to 1
    used = [cb.retire(model, frame("9ax 9bx 9cx"), level)["answers_used"].item() for level in (0.749, 0.75, 0.9)]
    assert used == [1, 2, 3]


@pytest.mark.parametrize("model", MODELS)
def test_any_model_saves_answers_and_a_stricter_threshold_needs_more(model, crowd):
    fitted = model(abstain="dont_know").fit(crowd.answers, true_labels=crowd.truth[:100])
    loose, strict = (cb.retire(fitted, crowd.answers, level) for level in (0.8, 0.97))
    assert (loose["answers_used"] <= strict["answers_used"]).all()
    assert loose["answers_used"].mean() < strict["answers_used"].mean() < 5.5
    assert (strict["label"] == crowd.truth)[strict["status"] == "retired"].mean() > 0.95


def test_a_prior_alone_retires_a_task_only_with_min_answers_zero(fitted):
    prior = pd.DataFrame([[0.98, 0.01, 0.01]], ["easy"], ["c0", "c1", "c2"])
    statuses = [cb.retire(fitted, frame([]), task_prior=prior, min_answers=n)["status"].item() for n in (0, 1)]
    assert statuses == ["retired", "open"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        *[({"threshold": bad}, r"threshold must be a number in \[0.5, 1\)") for bad in (0.49, 1, 95, np.nan, "high")],
        ({"threshold": {"c0": 0.9}}, "each class once"),
        ({"min_answers": 5, "max_answers": 3}, "cannot exceed"),
        ({"max_answers": 0}, "max_answers"),
    ],
)
def test_a_bad_policy_is_refused(fitted, crowd, settings, message):
    with pytest.raises(cb.InputError, match=message):
        cb.retire(fitted, crowd.answers, **settings)
