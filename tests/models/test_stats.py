import numpy as np

from crowdbayes.kinds.classes.stats import Stats


def test_stats_add_and_fade():
    one, two = Stats(np.ones((1, 2, 2)), np.array([1.0, 3]), 2, -4), Stats(np.eye(2)[None], np.ones(2), 1, -1)
    both = one * 0.5 + two
    assert both.counts.tolist() == [[[1.5, 0.5], [0.5, 1.5]]]
    assert (both.totals.tolist(), both.bound, both.log_evidence) == ([1.5, 2.5], 2, -3)
    assert one.totals.tolist() == [1, 3]
