"""How Numba compiles our kernels, and the random numbers that they share."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])


_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def compiled(function: Function) -> Function:
    """Kernels use plain loops where NumPy would be shorter: each array expression adds to the first run's wait."""
    try:
        return cast(Function, numba.njit(**_OPTIONS, cache=True)(function))
    except RuntimeError:  # no folder is writable, so compile in each process
        return cast(Function, numba.njit(**_OPTIONS)(function))


def internal(function: Function) -> Function:
    """For a part of a kernel, which Python must never call: it saves compiling the conversion of its arguments."""
    return cast(Function, numba.njit(**_OPTIONS, no_cpython_wrapper=True)(function))


def inlined(function: Function) -> Function:
    """For a helper of a hot loop, which makes no array: it need not count references to those that it is given."""
    return cast(Function, numba.njit(**_OPTIONS, no_cpython_wrapper=True, forceinline=True, _nrt=False)(function))


@inlined
def mixed(state: Any) -> Any:
    """The output function of SplitMix64."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@inlined
def stream_of(seed: int, unit: int, part: int) -> Any:
    """A seed of its own for each unit of work, so that no result depends on how the work is shared out."""
    return mixed(mixed(mixed(np.uint64(seed) + np.uint64(1)) + np.uint64(unit)) + np.uint64(part))


@compiled
def shuffled(source: Any, out: Any, n: int, seed: int, unit: int, part: int) -> None:
    """out[:n] = a random permutation of source[:n]."""
    state = stream_of(seed, unit, part)
    for i in range(n):
        state += np.uint64(0x9E3779B97F4A7C15)
        j = ((mixed(state) >> np.uint64(32)) * np.uint64(i + 1)) >> np.uint64(32)
        out[np.uint64(i)] = out[j]
        out[j] = source[np.uint64(i)]
