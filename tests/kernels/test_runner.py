import multiprocessing
import os
import threading
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crowdbayes as cb
from crowdbayes.kernels import progress, runner, segments
from tests.helpers import python


def test_results_keep_their_order_and_leave_no_thread():
    before = threading.active_count()
    assert runner.run(abs, range(0, -50, -1), 3) == list(runner.results(abs, range(0, -50, -1), 3)) == list(range(50))
    assert threading.active_count() == before


def test_two_threads_really_work_at_once():
    barrier = threading.Barrier(2, timeout=30)
    assert sorted(runner.run(lambda _: barrier.wait(), [0, 1], 2)) == [0, 1]


def test_an_error_stops_the_remaining_work():
    started = []

    def work(item):
        started.append(item)
        raise KeyError(item)

    with pytest.raises(KeyError):
        runner.run(work, range(1000), 2)
    assert len(started) <= 2


def accuracy_of_a_threaded_fit(_):
    crowd = cb.simulate(60_000, 50)
    return cb.evaluate(cb.BCC(3, n_jobs=2).fit_predict_proba(crowd.answers), crowd.truth).accuracy


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.filterwarnings("ignore:.*did not converge")
def test_a_forked_child_can_fit_after_its_parent():
    expected = accuracy_of_a_threaded_fit(None)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map_async(accuracy_of_a_threaded_fit, [None]).get(60) == [expected]


@given(st.lists(st.integers(0, 130), min_size=1, max_size=6), st.integers(0, 99))
def test_sorting_within_segments_is_stable(sizes, seed):
    rng = np.random.default_rng(seed)
    codes = np.int32(rng.permutation(np.repeat(np.arange(len(sizes)), sizes)))
    key = rng.integers(0, 40, len(codes), np.int32)
    indptr, positions = segments.group(codes, len(sizes))
    segments.sort_within(indptr, key, positions, 1)
    assert positions.tolist() == np.lexsort((key, codes)).tolist()


@given(st.lists(st.integers(0, 130), min_size=1, max_size=40), st.integers(0, 99), st.sampled_from([8, 100, 1 << 15]))
def test_sorting_by_task_is_stable_and_counts_repeats(sizes, seed, heap):
    rng = np.random.default_rng(seed)
    task = np.int32(rng.permutation(np.repeat(np.arange(len(sizes)), sizes)))
    worker, label = rng.integers(0, 40, (2, len(task)), np.int32)
    with mock.patch.object(segments, "HEAP", heap), mock.patch.object(segments, "CHUNK", 50):
        indptr, found, repeats = segments.by_task([task.copy(), worker.copy(), label.copy()], len(sizes), 2)
    order = np.lexsort((worker, task))
    assert np.diff(indptr).tolist() == sizes
    assert np.array_equal(found, [worker[order], label[order], order])
    assert repeats == len(task) - len(set(zip(task, worker, strict=True)))


def test_progress_is_silent_unless_asked_for(monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    for show in (False, True):
        with progress.track("Working", 10, show) as advance:
            advance(4)
    assert capsys.readouterr() == ("", "Working: 4 of 10\n")


@pytest.mark.slow
def test_kernels_compile_where_no_folder_can_hold_a_cache():
    code = """
from numba.core import caching
caching.CacheImpl._locator_classes = []  # as on a read-only system
import crowdbayes as cb
print(len(cb.replay(cb.simulate(50).answers, n_orders=1).table))
"""
    assert int(python(code)) > 60
