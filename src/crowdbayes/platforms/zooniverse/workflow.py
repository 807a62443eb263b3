"""Follows one workflow's classifications, and retires its subjects."""

import json
import mimetypes
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from crowdbayes._errors import InputError, warn
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.live.deliveries import Entry, set_aside
from crowdbayes.campaign.media import KINDS, Item, store_media
from crowdbayes.campaign.store import AMONG, keys
from crowdbayes.platforms import forms
from crowdbayes.platforms.base import Platform, is_number, receive
from crowdbayes.platforms.zooniverse.caesar import Caesar
from crowdbayes.platforms.zooniverse.panoptes import NAME, PAGE, Panoptes
from crowdbayes.platforms.zooniverse.wording import UNSEEN, Classification, Wording
from crowdbayes.retirement.policy import NEEDS_EXPERT

LATE = 60.0  # seconds by which a classification may be stored after one with a higher id
HOOKS = "caesar"


class Zooniverse(Platform):
    """versions are rows of the workflows export. Without the API, they are all that it knows of the workflow."""

    name, together = NAME, PAGE

    def __init__(self, workflow: int, versions: list[dict[Any, Any]], api: Panoptes | None, caesar: bool) -> None:
        self.project, self._id = f"workflow {workflow}", workflow
        self._exported, self._api, self._caesar = versions, api, caesar
        self.remote, self.reopens = api.remote if api else None, api is not None
        self._wording = Wording(versions + (api.versions() if api else []))
        self.design, self.cap = self._wording.design, api.cap if api else None
        self._marks = deque[tuple[float, int]]()  # times, and the highest id that had been read by each
        self._unseen, self._event = threading.Event(), 0

    def adapt(self, ledger: Ledger) -> None:
        self._adapted(ledger, self._wording)

    def preparations(self, most: int | None) -> dict[str, Callable[[], None]]:
        if self.cap and (most is None or most > self.cap):
            warn(f"the workflow retires a subject at {self.cap} classifications, and the campaign may want more")
        return {}

    def pull(self) -> None:
        if self._api and self._unseen.is_set():
            self._unseen.clear()
            try:
                self._wording = self.engine.read(self._adapted, Wording(self._exported + self._api.versions())).result()
            except InputError:
                self._unseen.set()
                raise
            self.engine.write(self._retry).result()
        if not self._marks:
            self.engine.write(self._retry).result()
            self._marks.append((0.0, self.engine.read(_last_read).result()))
        if not self._api:
            return
        while len(self._marks) > 1 and self._marks[1][0] < time.monotonic() - LATE:
            self._marks.popleft()
        last, sure = self._marks[-1][1], self._marks[0][1]
        for page in self._api.classifications(sure):
            self.take(page)
            last = max([last, *(int(one.id) for one in page)])
            old = [int(one.id) for one in page if one.time and one.time < time.time() - 10 * LATE]
            self.engine.write(_note_read, sure := max([sure, *old]), durable=False).result()
        self._marks[0] = 0.0, sure
        self._marks.append((time.monotonic(), last))
        self.illustrate()

    def illustrate(self) -> None:
        if not self._api:
            return
        event, subjects = self.engine.read(_referred, self._event).result()
        for start in range(0, len(subjects), PAGE):
            found = self._api.locations(subjects[start : start + PAGE])
            self.engine.write(store_media, {one: located(urls) for one, urls in found.items()}, durable=False).result()
        self._event = event

    def take(self, given: Sequence[Classification]) -> int:
        return self.engine.write(self._store, given).result() if given else 0

    def tell(self, tasks: Sequence[str], closed: bool) -> None:
        if self._api and (subjects := list(filter(is_number, tasks))):
            (self._api.retire if closed else self._api.unretire)(subjects)

    def hooks(self) -> Mapping[str, Callable[[Any], Any]]:
        caesar = Caesar(self.engine, self._id, self.take)
        return {f"{HOOKS}/extract": caesar.extract, f"{HOOKS}/reduce": caesar.reduce} if self._caesar else {}

    def _adapted(self, ledger: Ledger, wording: Wording) -> Wording:
        wording.prefer(partial(forms.knows, ledger.judge))
        return wording

    def _store(self, ledger: Ledger, given: Sequence[Classification]) -> int:
        query = f"SELECT alias, worker FROM aliases WHERE alias {AMONG}"
        names, entries = dict(ledger.db.execute(query, (keys([one.worker for one in given]),))), []
        for one in given:
            try:
                label = forms.label_of(ledger.judge, self.questions, self._wording.reply(one))
            except InputError as reason:
                before = ledger.db.total_changes
                set_aside(ledger, [(one.subject, one.id, str(reason), json.dumps(vars(one), sort_keys=True))])
                if str(reason) == UNSEEN and ledger.db.total_changes > before:
                    self._unseen.set()
            else:
                entries.append(Entry(one.subject, names.get(one.worker, one.worker), label, one.id, one.time))
        receive(ledger, entries)
        return len(entries)

    def _retry(self, ledger: Ledger) -> None:
        """Takes the classifications whose version was not known when they came, if it now is."""
        rows = ledger.db.execute("SELECT rowid, content FROM aside WHERE reason = ?", (UNSEEN,))
        waiting = {row: Classification(**json.loads(content)) for row, content in rows}
        known = {row: one for row, one in waiting.items() if one.version in self._wording.answers}
        ledger.db.executemany("DELETE FROM aside WHERE rowid = ?", [(row,) for row in known])
        self._store(ledger, list(known.values()))


def located(urls: Sequence[str]) -> list[Item]:
    kinds = ((mimetypes.guess_type(urlsplit(url).path)[0] or "image").split("/")[0] for url in urls)
    return [(kind if kind in KINDS else "text", url) for kind, url in zip(kinds, urls, strict=True)]


def _last_read(ledger: Ledger) -> int:
    return int(ledger.store.setting("connection").get("read", 0))


def _note_read(ledger: Ledger, last: int) -> None:
    ledger.store.set(connection=ledger.store.setting("connection") | {"read": last})


def _referred(ledger: Ledger, event: int) -> tuple[int, list[str]]:
    query = f"SELECT task FROM events WHERE id > ? AND status = {NEEDS_EXPERT}"
    query += " AND task NOT IN (SELECT task FROM media)"
    tasks = {task for (task,) in ledger.db.execute(query, (event,))}  # DISTINCT would make SQLite read every event
    return ledger.last_event(), sorted(filter(is_number, tasks))
