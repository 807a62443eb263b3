"""The Dask cluster, as a fit uses it. Every result can be computed again, so a lost worker costs only time."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

from crowdbayes._errors import InputError, optional
from crowdbayes.kernels.runner import thread_count

dask, distributed = optional("dask", "dask"), optional("distributed", "dask")

FAN_IN = 4  # neighbouring shards lie on one machine, so most sums never cross the network
PATIENCE = 10  # seconds, for a scheduler to answer


def local_client(n_jobs: int | None) -> Any:
    """Threads of this process, since the kernels release the GIL. What does not fit in memory goes to disk."""
    with dask.config.set({"distributed.worker.memory.pause": False}):  # the memory may be the caller's own
        loopback = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
        threads = {"processes": False, "n_workers": 1, "memory_limit": 1.0, "threads_per_worker": thread_count(n_jobs)}
        quiet = {"scheduler_kwargs": {"dashboard": False}, "silence_logs": logging.CRITICAL}
        return distributed.Client(**loopback, **threads, **quiet)


def remote_client(address: str) -> Any:
    try:
        return distributed.Client(address, timeout=PATIENCE)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}; give it as tcp://HOST:PORT ({error})") from error


def check_workers(client: Any) -> None:
    """Work for a cluster that has no workers would wait for ever."""
    try:
        client.wait_for_workers(1, timeout=6 * PATIENCE)
    except TimeoutError as error:
        raise InputError("the Dask scheduler has no workers; start some with: dask worker ADDRESS") from error


def current_client() -> Any:
    try:
        return distributed.get_client()
    except ValueError:
        return None


def shared(client: Any, value: Any) -> Any:
    """A future of the value, sent once. Unlike a scattered one, it outlives the workers that hold it."""
    import dask

    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):  # it is meant to be large
        return client.submit(_Constant(value), pure=False)


class _Constant:
    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self) -> Any:
        return self.value


def each(function: Callable[..., Any], parts: Sequence[Any], common: Any) -> list[Any]:
    """function(number, part, common) for each part, not yet computed."""
    return [dask.delayed(function, pure=False)(number, part, common) for number, part in enumerate(parts)]


def reduced(function: Callable[..., Any], parts: list[Any]) -> Any:
    """In a tree that depends on nothing but the number of parts."""
    while len(parts) > 1:
        parts = [dask.delayed(function, pure=False)(*parts[at : at + FAN_IN]) for at in range(0, len(parts), FAN_IN)]
    return parts[0]


def computed(client: Any, lazy: Any) -> Any:
    return client.gather(client.compute(lazy))


def by_range(frame: Any, column: str, n: int) -> list[Any]:
    """The rows for each value of the column, from 0 to n - 1."""
    if n == 1:
        return list(frame.repartition(npartitions=1).to_delayed())
    return list(frame.set_index(column, divisions=list(range(n + 1)), shuffle_method="p2p").to_delayed())
