"""Runs serial kernels on chunks of work, in threads.

A pool lives no longer than the user's call, so a forked child inherits none, and Ctrl-C waits for one chunk at most.
Chunks are cut from the data alone and results come back in order, so the number of threads never changes a result.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from itertools import pairwise
from typing import TypeVar

import numpy as np

from crowdbayes._errors import whole
from crowdbayes.kernels.arrays import Offsets

Item = TypeVar("Item")
Result = TypeVar("Result")

CHUNK = 1 << 18  # answers: long enough to hide the cost of handing work to a thread

_helpers: ContextVar[Executor | None] = ContextVar("helpers", default=None)


def thread_count(n_jobs: int | None) -> int:
    """None and -1 mean every core that this process may use."""
    if n_jobs is None or n_jobs == -1:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return whole("n_jobs", n_jobs, 1)


def stream(
    function: Callable[[Item], Result], items: Iterable[Item], executor: Executor, in_flight: int
) -> Iterator[Result]:
    """function(item) for each item in order, with a bounded number submitted at a time."""
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(executor.submit(function, item))
            if len(pending) >= in_flight:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


@contextmanager
def helpers(n_jobs: int | None) -> Iterator[None]:
    """Threads that serve all work in the block. Starting new ones costs as much as a short kernel takes."""
    with ThreadPoolExecutor(max(thread_count(n_jobs) - 1, 1)) as pool:
        token = _helpers.set(pool)
        try:
            yield
        finally:
            _helpers.reset(token)


def results(function: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None) -> Iterator[Result]:
    """For long work, whose results are wanted as they come."""
    n_threads = min(thread_count(n_jobs), len(items))
    if n_threads <= 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(n_threads) as pool:
        yield from stream(function, items, pool, 8 * n_threads)


def run(function: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None) -> list[Result]:
    """The caller's thread works too, since waking another can take as long as a kernel does."""
    n_threads = min(thread_count(n_jobs), len(items))
    if n_threads <= 1:
        return list(map(function, items))
    waiting, done, failed = deque(range(len(items))), dict[int, Result](), dict[int, BaseException]()

    def work() -> None:
        while True:
            try:
                place = waiting.popleft()
            except IndexError:
                return
            try:
                done[place] = function(items[place])
            except BaseException as error:
                failed[place] = error
                waiting.clear()

    shared = _helpers.get()
    with nullcontext(shared) if shared else ThreadPoolExecutor(n_threads - 1) as pool:
        others = [pool.submit(work) for _ in range(n_threads - 1)]
        try:
            work()
        finally:
            waiting.clear()
            wait([other for other in others if not other.cancel()])
    if failed:
        raise next((error for error in failed.values() if not isinstance(error, Exception)), failed[min(failed)])
    return [done[place] for place in range(len(items))]


def spans(n: int, size: int) -> list[slice]:
    """range(n) in near-equal pieces of at most size."""
    count = max(1, -(-n // max(size, 1)))
    return [slice(n * i // count, n * (i + 1) // count) for i in range(count)]


def segment_spans(indptr: Offsets, count: int | None = None) -> list[slice]:
    """Runs of whole segments with about equal numbers of entries: count of them, or of about CHUNK entries each."""
    total = int(indptr[-1] - indptr[0])
    count = count or max(1, -(-total // CHUNK))
    cuts = np.searchsorted(indptr, indptr[0] + np.arange(1, count) * total // count)
    edges = sorted({0, *cuts.tolist(), len(indptr) - 1})
    return [slice(start, stop) for start, stop in pairwise(edges)]


def bounds(indptr: Offsets, span: slice) -> Offsets:
    """The part of indptr that describes a run of segments."""
    return indptr[span.start : span.stop + 1]
