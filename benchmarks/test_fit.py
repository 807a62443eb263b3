"""Fitting two million answers, from a DataFrame to labels, beside crowd-kit."""

import math
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from crowdkit.aggregation import DawidSkene

import crowdbayes as cb
from benchmarks.crowds import two_million
from crowdbayes.kernels.runner import thread_count
from crowdbayes.kinds.classes.posing import pose

TWENTY = {
    "crowd-kit": lambda: DawidSkene(n_iter=20, tol=-math.inf),  # it would otherwise stop when its objective falls
    "BCC": lambda: cb.BCC(n_iter=20, tol=0),
    "DawidSkene": lambda: cb.DawidSkene(n_iter=20, tol=0),
}


@pytest.mark.parametrize("n_classes", [2, 5, 50])
@pytest.mark.parametrize("name", TWENTY)
def test_twenty_iterations(timed, name, n_classes):
    answers, rounds = two_million(n_classes), 1 if name == "crowd-kit" else 5
    labels = timed(f"20 iterations, {n_classes} classes", lambda: TWENTY[name]().fit_predict(answers), rounds)
    assert len(labels) == 200_000


@pytest.mark.parametrize("name", ["crowd-kit", "Consensus"])
def test_defaults(timed, name):
    answers, model = two_million(5), DawidSkene if name == "crowd-kit" else cb.Consensus
    assert len(timed("default fit", lambda: model().fit_predict(answers), 1 if name == "crowd-kit" else 5)) == 200_000


@pytest.mark.parametrize("times", [1, 10])
def test_ten_times_the_answers_and_workers(timed, times):
    answers = two_million(5, times)
    labels = timed("20 iterations, by size", lambda: TWENTY["BCC"]().fit_predict(answers))
    assert len(labels) == 200_000 * times


def test_memory(note):
    answers, model = two_million(5), cb.BCC()
    tracemalloc.start()
    model.fit(answers)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    needed = 8 * (200_000 * 5 + 5000 * 5 * 5)
    note(f"BCC's peak beyond its input and its two arrays: {(peak - needed) / len(answers):.1f} bytes an answer")
    assert peak - needed <= 40 * len(answers)


def test_bandwidth(note):
    """The sweep's traffic beside that of a plain copy, with the same threads."""

    def fastest(function):
        return min((start := time.perf_counter(), function(), time.perf_counter() - start)[2] for _ in range(10))

    threads = thread_count(None)
    source, target = np.ones((threads, 50_000_000 // threads)), np.ones((threads, 50_000_000 // threads))
    with ThreadPoolExecutor(threads) as pool:
        copying = 2 * source.nbytes / fastest(lambda: list(pool.map(np.copyto, target, source))) / 1e9
    sweep = pose(cb.BCC(), two_million(5), None, None).sweep
    table = np.log(np.random.default_rng(0).random(sweep.shape))
    seconds = fastest(lambda: sweep.expect(table, np.zeros(5)))
    streamed = (sweep.rows.nbytes + sweep.indptr.nbytes + 16 * 200_000) / seconds / 1e9
    note(
        f"one sweep takes {1e3 * seconds:.1f} ms, or {1e9 * seconds / len(sweep.rows):.1f} ns an answer: it streams "
        f"{streamed:.1f} GB/s, and a plain copy reaches {copying:.0f} GB/s"
    )
    assert np.allclose(sweep.q().sum(axis=1), 1)
