import numpy as np
import pandas as pd
import pytest

import crowdbayes as cb

PROBAS = pd.DataFrame({"x": [0.9, 0.85, 0.5, 0.0, 0.3], "y": [0.1, 0.15, 0.5, 1.0, 0.7]})


def test_scores_worked_by_hand():
    result = cb.evaluate(PROBAS, pd.Series({"0": "x", "1": "y", "2": "x", "3": "y", "77": "x"}))
    assert result.n_tasks == 4
    assert result.accuracy == pytest.approx(2.5 / 4)
    assert result.balanced_accuracy == pytest.approx((1.5 / 2 + 1 / 2) / 2)
    assert result.log_loss == pytest.approx(-np.log([0.9, 0.15, 0.5, 1]).mean())
    assert result.brier == pytest.approx(2 * (0.01 + 0.85**2 + 0.25) / 4)
    assert result.calibration_error == pytest.approx(2 * abs(0.875 - 0.5) / 4)
    assert result.reliability["n_tasks"].tolist() == [0, 0, 0, 0, 1, 0, 0, 0, 2, 1]


def test_a_class_that_is_never_predicted_counts_as_wrong():
    with pytest.warns(cb.CrowdWarning, match="never predicted"):
        assert cb.evaluate(PROBAS, pd.Series({0: "x", 3: "z"})).accuracy == 0.5


@pytest.mark.parametrize(("truth", "message"), [({9: "x"}, "same ids"), ({0: "z"}, "none of the classes")])
def test_truth_that_matches_nothing_is_refused(truth, message):
    with pytest.raises(cb.InputError, match=message):
        cb.evaluate(PROBAS, pd.Series(truth))
