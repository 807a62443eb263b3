"""A process that reads a campaign, so that long work holds neither the writer nor the interpreter's lock."""

import multiprocessing
import os
import signal
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

import psutil

from crowdbayes._errors import CrowdWarning
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.store import StoreError
from crowdbayes.io.atomic import PathLike

Result = TypeVar("Result")
PRELOADED = [
    "crowdbayes.campaign.live.engine",
    "crowdbayes.campaign.live.downloads",
    "crowdbayes.campaign.live.experts",
]


class Helper:
    """It starts when first called, and again if it has died, as when memory runs out."""

    def __init__(self, path: PathLike) -> None:
        self._path, self._lock, self._closed = os.path.realpath(path), threading.Lock(), False
        self._process: Any = None

    def __call__(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Gives function(ledger, *arguments), or raises what it raised."""
        with self._lock:
            try:
                if self._closed:
                    raise EOFError
                if not (self._process and self._process.is_alive()):
                    self._start()
                self._pipe.send((function, arguments))
                outcome: Result | Exception = self._pipe.recv()
            except (EOFError, OSError):
                raise StoreError("the process that reads the campaign stopped; it may be short of memory") from None
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def close(self) -> None:
        self._closed = True
        while not self._lock.acquire(timeout=0.02):  # a call is under way, and may only be starting its process
            self._kill()
        try:
            self._kill()
            if self._process:
                self._process.join()
                self._pipe.close()
        finally:
            self._lock.release()

    def _kill(self) -> None:
        if self._process:
            self._process.kill()

    def _start(self) -> None:
        forks = "forkserver" in multiprocessing.get_all_start_methods()
        context: Any = multiprocessing.get_context("forkserver" if forks else "spawn")
        if forks:
            context.set_forkserver_preload(PRELOADED)
        self._pipe, theirs = context.Pipe()
        with theirs:
            process = context.Process(target=_work, args=(self._path, theirs), daemon=True)
            process.start()
        self._process = process


def _work(path: str, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    psutil.Process().nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))
    threading.Thread(target=_end_with_parent, daemon=True).start()
    warnings.simplefilter("ignore", CrowdWarning)  # nobody asked for these fits
    ledger = None
    with suppress(EOFError, OSError):
        while True:
            function, arguments = pipe.recv()
            try:
                outcome = function(ledger := ledger or Ledger(path), *arguments)
            except Exception as error:
                outcome = error
            pipe.send(outcome)
            del outcome


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
