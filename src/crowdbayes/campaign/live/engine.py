"""One thread writes, one process learns and takes stock, and another answers the questions that take long."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, Self, TypeVar, cast

from crowdbayes._errors import InputError
from crowdbayes.base.judge import Rows
from crowdbayes.base.tasks import blank
from crowdbayes.campaign import learner
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.live import overview, renewal, shadow
from crowdbayes.campaign.live.checkpoints import copy_log
from crowdbayes.campaign.live.deliveries import Receipt, deliver
from crowdbayes.campaign.live.helper import Helper
from crowdbayes.campaign.store import Store, StoreError
from crowdbayes.campaign.team import Member, identify
from crowdbayes.io.atomic import PathLike

Result = TypeVar("Result")
TICK, RETRY = 0.2, 30.0  # seconds between looks at whether to learn, and after a failure
# Pauses, as multiples of the time that the work took: while answers come, after a step of judging again; and after an
# overview.
YIELD, REST = 8, 10
log = logging.getLogger("crowdbayes")


class Engine:
    """Any thread may call it. The functions that it is given take a `Ledger` first, and run in a transaction."""

    def __init__(self, path: PathLike) -> None:
        self.path, self._ledger = path, Ledger(path)
        self._run(False, False, _warm)
        self._door = Store(path)  # a connection of its own, so that no request waits for the writer to be let in
        self._writer, self._learner, self._reader = ThreadPoolExecutor(1), Helper(path), Helper(path)
        self.overview: dict[str, Any] | None = None  # the latest
        self.troubles: dict[str, str] = {}  # by what is failing
        self.learning = False
        self._asked, self._n_delivered, self._reopened = False, 0, 0
        self._surveyed, self._next_survey = None, 0.0
        self._stop, self._keeping = threading.Event(), threading.Lock()
        copying = self._ledger.store, lambda job: self._writer.submit(job).result(), self._stop
        self._threads = [threading.Thread(target=job, daemon=True) for job in (self._keep, partial(copy_log, *copying))]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._learner.close()
        self._reader.close()
        for thread in self._threads:
            thread.join()
        self._writer.shutdown()
        self._door.close()
        self._ledger.store.close()

    def write(self, function: Callable[..., Result], *arguments: Any, durable: bool = True) -> "Future[Result]":
        """Its result comes once the change is on disk."""
        return self._writer.submit(self._run, True, durable, function, *arguments)

    def read(self, function: Callable[..., Result], *arguments: Any) -> "Future[Result]":
        """For what is quick."""
        return self._writer.submit(self._run, False, False, function, *arguments)

    def ask(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """For what may be slow. It waits for the result."""
        return cast(Result, self._reader(_reading, function, *arguments))

    def identify(self, digest: str) -> Member | None:
        """Whose token has this digest."""
        with self._door.transaction():
            return identify(self._door.db, digest)

    def deliver(self, deliveries: Sequence[Rows]) -> "Future[list[Receipt | InputError]]":
        """One wait for the disk serves them all. One that is refused changes nothing, and spoils no other."""
        self._n_delivered += 1
        return self._writer.submit(self._deliver, deliveries)

    def refit(self) -> None:
        """Asks for one, and does not wait."""
        self._asked = True

    def paused(self) -> AbstractContextManager[Any]:
        """For a block in which it does not learn."""
        return self._keeping

    def settle(self) -> dict[str, Any]:
        """Does all the learning that is due, and returns an overview of the result."""
        with self._keeping:
            while self._step():
                pass
            return self._survey()

    def report(self, what: str, error: Exception | None) -> None:
        """Says that something fails, once for as long as it does; or, with None, that it works."""
        if error is None:
            if self.troubles.pop(what, None):
                log.info("%s works again", what)
        elif self.troubles.get(what) != (message := str(error) or type(error).__name__):
            self.troubles[what] = message
            unexpected = not isinstance(error, InputError | MemoryError)
            log.warning("%s fails, and will be tried again: %s", what, message, exc_info=error if unexpected else None)

    def _run(self, write: bool, durable: bool, function: Callable[..., Result], *arguments: Any) -> Result:
        with self._ledger.transaction(write, durable) as ledger:
            return function(ledger, *arguments)

    def _deliver(self, deliveries: Sequence[Rows]) -> list[Receipt | InputError]:
        try:
            return [*self._run(True, True, deliver, deliveries)]
        except InputError as error:
            if len(deliveries) == 1 or isinstance(error, StoreError):
                return [error] * len(deliveries)
        return [outcome for one in deliveries for outcome in self._deliver([one])]

    def _keep(self) -> None:
        pause = 0.0
        while not self._stop.wait(pause):
            try:
                with self._keeping:
                    pause = 0.0 if self._step() else TICK
                    if time.monotonic() >= self._next_survey and self._surveyed != self.read(overview.mark).result():
                        self._survey()
                self.report("Learning", None)
            except Exception as error:
                pause = RETRY
                if not self._stop.is_set():
                    self.report("Learning", error)

    def _step(self) -> bool:
        """Whether there was anything to do."""
        due, in_shadow = self.read(_needs).result()
        if due or self._asked:
            self._asked, self.learning = False, True
            try:
                self._learn()
            finally:
                self.learning = False
            return True
        if in_shadow:
            waiting, self._reopened = self.write(shadow.turn, self._reopened, durable=False).result()
            return waiting
        return False

    def _learn(self) -> None:
        lesson = self._learner(renewal.study)
        self.write(renewal.adopt, lesson, durable=False).result()
        last: str | None = ""
        while last is not None and not self._stop.is_set():
            began, n_delivered = time.monotonic(), self._n_delivered
            last = self.write(renewal.rejudge, lesson, last, durable=False).result()
            if self._n_delivered != n_delivered:
                self._stop.wait(min(YIELD * (time.monotonic() - began), 2 * TICK))

    def _survey(self) -> dict[str, Any]:
        mark = self.read(overview.mark).result()
        found: dict[str, Any] = self._learner(_reading, overview.overview)
        self.overview = found | {"history": self.write(overview.record, found["summary"], durable=False).result()}
        self._surveyed, self._next_survey = mark, time.monotonic() + min(max(REST * found["seconds"], 1), 300)
        return self.overview


def _warm(ledger: Ledger) -> None:
    """Loads the compiled code, which the first answer would otherwise wait for."""
    task = ledger.judge.judged(blank([""], ledger.judge.prior), [[]])
    if ledger.allocator:
        ledger.allocator.outlook(task)


def _needs(ledger: Ledger) -> tuple[bool, bool]:
    return bool(ledger.allocator and learner.due(ledger.allocator, ledger.state)), ledger.state.shadow


def _reading(ledger: Ledger, function: Callable[..., Result], *arguments: Any) -> Result:
    with ledger.transaction():
        return function(ledger, *arguments)
