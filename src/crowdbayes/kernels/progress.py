"""Progress on standard error: silent unless asked for, and then only for work that lasts."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

shown: ContextVar[bool] = ContextVar("shown", default=False)

QUIET_SECONDS = 1.0
LOG_SECONDS = 10.0  # between lines, where standard error is no terminal


@contextmanager
def track(description: str, total: int | None, show: bool = False) -> Iterator[Callable[[int], None]]:
    """Yields a function that is called with each further amount of work done."""
    visible = show or shown.get()
    due, done = time.monotonic() + QUIET_SECONDS, 0
    draw: Callable[[int], None] | None = None

    def advance(amount: int) -> None:
        nonlocal due, done, draw
        done += amount
        if not visible or time.monotonic() < due:
            return
        if sys.stderr.isatty():
            draw = draw or stack.enter_context(_bar(description, total))
            draw(done)
        else:
            print(f"{description}: {done:,}" + (f" of {total:,}" if total else ""), file=sys.stderr)
            due = time.monotonic() + LOG_SECONDS

    with ExitStack() as stack:
        yield advance


@contextmanager
def _bar(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total)
        yield lambda done: bar.update(task, completed=done)
