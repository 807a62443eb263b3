"""The loop around an iterative fit."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import TypeVar

from crowdbayes._errors import counted, real, warn, whole
from crowdbayes.kernels.progress import track

State = TypeVar("State")


def iterate(
    name: str,
    steps: Iterator[tuple[float, State]],
    n_iter: int,
    tol: float,
    n_answers: int,
    settled: Callable[[State], bool] = lambda _: False,
) -> tuple[State, list[float], bool]:
    """Takes (objective, state) steps until the objective changes by less than tol per answer, the state has
    settled, or n_iter are done.

    Returns the last state, the objectives, and whether they converged.
    """
    least_change = real("tol", tol, 0, float("inf"), "[)") * n_answers
    history: list[float] = []
    with track(f"Fitting {name}, iteration", None) as advance:
        for objective, state in islice(steps, whole("n_iter", n_iter, 1)):
            history.append(float(objective))
            advance(1)
            converged = len(history) > 1 and abs(history[-1] - history[-2]) < least_change
            converged = converged or settled(state)
            if converged or len(history) == n_iter:
                last = state
                break
            del state  # so that a large table is freed before the next one is made
    if not converged:
        warn(f"{name} did not converge in {counted(n_iter, 'iteration')}; raise n_iter or tol")
    return last, history, converged
