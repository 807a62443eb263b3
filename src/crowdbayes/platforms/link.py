"""Keeps a campaign and a platform in step: answers come in, and decisions go out."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from crowdbayes._errors import InputError, counted, listed
from crowdbayes.campaign.decisions import keep_to_question
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.live import shadow
from crowdbayes.campaign.live.engine import Engine
from crowdbayes.campaign.live.overview import set_aside_by_reason
from crowdbayes.kernels.sequential import UNLIMITED
from crowdbayes.platforms import outbox
from crowdbayes.platforms.base import Platform
from crowdbayes.platforms.remote import RefusedError

TICK, LONGEST = 0.25, 60.0  # seconds between two tries: at the least, and after many failures


class Link:
    """It writes to the platform only if asked to, and never in a shadow run."""

    def __init__(
        self, engine: Engine, platform: Platform, questions: Sequence[str], in_shadow: bool, writes: bool
    ) -> None:
        self.engine, self.platform, self._stop = engine, platform, threading.Event()
        platform.engine, platform.wake, platform.undone = engine, threading.Event(), set()
        platform.questions, most = engine.write(_attach, platform, questions, in_shadow).result()
        self._preparations = platform.preparations(most)
        self.writes = bool(platform.remote) and writes and not in_shadow
        if platform.remote:
            platform.remote.stop, platform.remote.may_write = self._stop, self.writes

    def catch_up(self, tell: bool = True) -> dict[str, Any]:
        """Reads all that is there, and learns from it before the platform hears of anything. Returns an overview."""
        if self.writes:
            for prepare in self._preparations.values():
                prepare()
        with self.engine.paused():
            self.platform.pull()
        overview = self.engine.settle()
        self.platform.illustrate()
        self.platform.undone.update(self.engine.read(outbox.refused).result())
        if self.writes and tell:
            self.push()
        return overview | {"aside": self.engine.read(set_aside_by_reason).result()}

    def push(self) -> None:
        while (news := self.engine.read(outbox.untold).result())[0] is not None and not self._stop.is_set():
            self.platform.undone.difference_update(news[1])
            self._tell(*news)
        if undone := list(self.platform.undone):
            self._tell(None, self.engine.read(outbox.closed, undone).result())
            self.platform.undone.difference_update(undone)

    def intentions(self) -> list[str]:
        """What a run that writes would now do."""
        tasks, last = dict[str, bool](), None
        while (news := self.engine.read(outbox.untold, last).result())[0] is not None:
            last = news[0]
            tasks |= news[1]
        lines = list(self._preparations)
        for verb, state in (("close", True), ("keep open, or open again,", False)):
            if (names := [task for task, closed in tasks.items() if closed == state]) or state:
                lines.append(f"{verb} {counted(len(names), 'task')}" + f": {listed(names)}" * bool(names))
        return lines

    @contextmanager
    def running(self, poll: float) -> Iterator[None]:
        """For as long as a block lasts. Whatever fails is tried again."""
        jobs = [(f"Reading from {self.platform.name}", self.platform.pull, self.platform.wake, poll)]
        jobs += [(f"Retiring on {self.platform.name}", self.push, threading.Event(), TICK)] * self.writes
        threads = [threading.Thread(target=self._repeat, args=job, daemon=True) for job in jobs]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self._stop.set()
            self.platform.wake.set()
            end = time.monotonic() + 5  # a request that hangs is given up, and is made again by the next run
            for thread in threads:
                thread.join(max(end - time.monotonic(), 0))

    def _repeat(self, what: str, job: Callable[[], None], wake: threading.Event, usual: float) -> None:
        pause = TICK
        while not self._stop.wait(pause):
            wake.wait(max(usual - pause, 0))
            wake.clear()
            try:
                if not self._stop.is_set():
                    job()
                    self.engine.report(what, None)
                pause = TICK
            except Exception as error:
                pause = min(2 * pause, LONGEST)
                if not self._stop.is_set():
                    self.engine.report(what, error)

    def _tell(self, event: int | None, tasks: dict[str, bool]) -> None:
        refusals, size = dict[str, str](), self.platform.together
        for state in (True, False):
            names = [task for task, closed in tasks.items() if closed == state]
            for start in range(0, len(names), size):
                refusals |= self._refusals(names[start : start + size], state)
        self.engine.write(outbox.told, event, list(tasks), refusals, durable=False).result()

    def _refusals(self, tasks: list[str], closed: bool) -> dict[str, str]:
        """One task that the platform will not take must not hold up the others."""
        try:
            self.platform.tell(tasks, closed)
        except RefusedError as error:
            if not (half := len(tasks) // 2):
                return {tasks[0]: str(error)}
            return self._refusals(tasks[:half], closed) | self._refusals(tasks[half:], closed)
        return {}


def _attach(ledger: Ledger, platform: Platform, wanted: Sequence[str], in_shadow: bool) -> tuple[list[str], int | None]:
    """Returns the campaign's questions, and the most answers that it gives a task."""
    state, before = ledger.state, ledger.store.setting("connection") or {}
    attached, now = "name" in before, {"name": platform.name, "project": platform.project}
    if attached and not now.items() <= before.items():
        raise InputError(
            f"this campaign follows {before['project']} on {before['name']}; start another for {platform.project}"
        )
    if platform.stamp != before.setdefault("stamp", platform.stamp):
        raise InputError(f"this campaign follows {platform.project} of another {platform.name}; start another for this")
    if in_shadow and attached and not state.shadow:
        raise InputError("this campaign has been live, so it cannot be a shadow; start another for that")
    platform.adapt(ledger)
    names = platform.design.chosen(wanted or before.get("questions", ()))
    questions = ledger.judge.asks(platform.design, names)
    if questions != before.get("questions", questions):
        raise InputError(f"this campaign is for {listed(before['questions'])}; start another for {listed(questions)}")
    ledger.store.set(connection=before | now | {"questions": questions})
    keep_to_question(ledger, questions)
    state.platform, state.one_way = True, not platform.reopens
    if state.shadow and not in_shadow:
        shadow.end(ledger)
    state.shadow = in_shadow
    return questions, None if ledger.policy.most >= UNLIMITED else ledger.policy.most
