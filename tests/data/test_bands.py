"""Numbers for the dashboard's histogram."""

import numpy as np
import pytest

from crowdbayes.base.bands import banded, digits_of


@pytest.mark.parametrize("seed", range(12))
def test_bands_are_in_order_and_hold_what_their_names_say(seed):
    rng, digits = np.random.default_rng(seed), seed % 3
    values = [rng.normal(11160, 3, 500), rng.lognormal(8, 3, 500), rng.normal(0, 40, 500), rng.geometric(0.2, 500)][
        seed % 4
    ]
    found, values = banded(1.0 * values, digits), values.round(digits)
    assert sum(found.values()) == 500 and 3 < len(found) < 18
    starts = []
    for name, n in found.items():
        ends = [float(word.replace(",", "")) for word in name.split() if word[-1].isdigit()]
        low, high = (-np.inf, ends[0] - 1e-6) if "under" in name else (ends[0], np.inf if "more" in name else ends[-1])
        assert n == np.sum((low <= values) & (values <= high)) and "e+" not in name
        starts.append(low)
    assert starts == sorted(starts)


@pytest.mark.parametrize(
    ("values", "digits"), [([1, 20, 300], 0), ([1.5, 2], 1), ([0.00012, 0.0003], 5), ([1000 / 3], 3), ([], 0)]
)
def test_the_digits_are_those_of_the_answers(values, digits):
    assert digits_of(np.array(values, float)) == digits
