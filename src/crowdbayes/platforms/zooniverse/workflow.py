"""Follows one workflow's classifications, and retires its subjects."""

import json
import mimetypes
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from crowdbayes._errors import InputError, warn
from crowdbayes.base.policy import NEEDS_EXPERT, OPEN
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.live.deliveries import Entry, set_aside
from crowdbayes.campaign.media import KINDS, Item, store_media
from crowdbayes.campaign.store import AMONG, keys
from crowdbayes.platforms import forms, outbox
from crowdbayes.platforms.base import Platform, end_open, is_number, receive
from crowdbayes.platforms.zooniverse import retirements
from crowdbayes.platforms.zooniverse.caesar import Caesar
from crowdbayes.platforms.zooniverse.panoptes import NAME, PAGE, Panoptes
from crowdbayes.platforms.zooniverse.training import Metadata, is_training, note_training, training
from crowdbayes.platforms.zooniverse.wording import UNFINISHED, UNSEEN, Classification, Wording

LATE = 60.0  # seconds by which a classification may be stored after one with a higher id
RETURN = 600.0  # seconds between two looks at the classifications that were not finished
HOOKS = "caesar/extract", "caesar/reduce"


class Zooniverse(Platform):
    """versions are rows of the workflows export. Without the API, they are all that it knows of the workflow."""

    name, together = NAME, PAGE

    def __init__(self, workflow: int, versions: list[dict[Any, Any]], api: Panoptes | None, caesar: bool) -> None:
        self.project, self._id = f"workflow {workflow}", workflow
        self._exported, self._api, self._caesar = versions, api, caesar
        self.remote, self.reopens = api.remote if api else None, api is not None
        self._latest = api.latest() if api else None
        if api:
            api.check_role()
        self._wording = self._worded()
        self.design, self.cap = self._wording.design, api.cap if api else None
        self._marks = deque[tuple[float, int]]()  # times, and the highest id that had been read by each
        self._looked_up: set[str] = set()  # subjects
        self._event, self._next_return = 0, 0.0

    def adapt(self, ledger: Ledger) -> None:
        self._adapted(ledger, self._wording)

    def preparations(self, most: int | None) -> dict[str, Callable[[], None]]:
        if self.cap and (most is None or most > self.cap):
            warn(f"the workflow retires a subject at {self.cap} classifications, and the campaign may want more")
        return {}

    def pull(self) -> None:
        if not self._marks:
            self.engine.write(self._retry).result()
            self._marks.append((0.0, self.engine.read(_last_read).result()))
        if not self._api:
            return
        self._reload(self._api)
        while len(self._marks) > 1 and self._marks[1][0] < time.monotonic() - LATE:
            self._marks.popleft()
        last, sure = self._marks[-1][1], self._marks[0][1]
        for page in self._api.classifications(sure):
            if any(self._wording.answers(one.version) is None for one in page):
                self._reload(self._api)
            self._look_up(self._api, list({one.subject for one in page} - self._looked_up))
            self.take(page)
            self._end_spent(self._api, list({one.subject for one in page}))
            last = max([last, *(int(one.id) for one in page)])
            old = [int(one.id) for one in page if one.time and one.time < time.time() - 10 * LATE]
            self.engine.write(_note_read, sure := max([sure, *old]), durable=False).result()
        self._marks[0] = 0.0, sure
        self._marks.append((time.monotonic(), last))
        if time.monotonic() >= self._next_return:
            self._return_to_unfinished(self._api)
        self.illustrate()

    def illustrate(self) -> None:
        if not self._api:
            return
        event, subjects = self.engine.read(_referred, self._event).result()
        if found := {name: located(one.locations) for name, one in self._api.subjects(subjects).items()}:
            self.engine.write(store_media, found, durable=False).result()
        self._event = event

    def take(self, given: Sequence[Classification]) -> int:
        return self.engine.write(self._store, given).result() if given else 0

    def take_training(self, subjects: Mapping[str, Metadata]) -> None:
        """If we have retired one before it was known for that, it is put back."""
        if subjects:
            self.undone.update(self.engine.write(note_training, subjects, self._wording, self.questions).result())

    def tell(self, tasks: Sequence[str], closed: bool) -> None:
        if not self._api or not (subjects := list(filter(is_number, tasks))):
            return
        if closed:
            self._look_up(self._api, subjects)  # one may have joined a training set
        kept = self.engine.read(training, subjects).result() if closed else set(subjects)
        retirements.retire(self.engine, self._api, [one for one in subjects if one not in kept])
        retirements.unretire(self.engine, self._api, sorted(kept))

    def hooks(self) -> Mapping[str, Callable[[Any], Any]]:
        caesar = Caesar(self._id, self.take, self.take_training, self._may_retire)
        return dict(zip(HOOKS, (caesar.extract, caesar.reduce), strict=True)) if self._caesar else {}

    def _may_retire(self, subjects: Sequence[str]) -> bool:
        """Whether Caesar may retire whichever of these it is asking about."""

        def decided(ledger: Ledger) -> bool:
            closed = outbox.closed(ledger, subjects)
            if ledger.state.shadow or not all(map(closed.get, subjects)):
                return False
            retirements.note_ours(ledger, subjects if len(subjects) == 1 else ())
            return True

        unsure = self._api and self._api.training_sets and not self._looked_up.issuperset(subjects)
        return not unsure and self.engine.write(decided).result()

    def _worded(self) -> Wording:
        return Wording(self._exported + ([*self._api.earlier(), self._latest] if self._api and self._latest else []))

    def _reload(self, api: Panoptes) -> None:
        """If the workflow has been edited."""
        known, self._latest = self._latest, api.latest()
        if self._latest != known:
            try:
                self._wording = self.engine.read(self._adapted, self._worded()).result()
            except BaseException:
                self._latest = known
                raise
            self.engine.write(self._retry).result()

    def _look_up(self, api: Panoptes, subjects: list[str]) -> None:
        found = api.subjects(subjects).items()
        self.take_training(
            {name: one.metadata for name, one in found if one.in_training_set or is_training(one.metadata)}
        )
        self._looked_up.update(subjects)

    def _end_spent(self, api: Panoptes, subjects: list[str]) -> None:
        """Classifications of no use count towards the workflow's own limit, past which no more will come."""
        if api.cap and (spent := self.engine.read(_spent, subjects, api.cap).result()):
            self.engine.write(end_open, list(api.retired(spent))).result()

    def _return_to_unfinished(self, api: Panoptes) -> None:
        """A classification keeps its id when it is finished, so no later page would bring it."""
        waiting = self.engine.read(_unfinished).result()
        for start in range(0, len(waiting), PAGE):
            self.take(api.again(waiting[start : start + PAGE]))
        self._next_return = time.monotonic() + RETURN

    def _adapted(self, ledger: Ledger, wording: Wording) -> Wording:
        wording.prefer(partial(forms.knows, ledger.judge))
        return wording

    def _store(self, ledger: Ledger, given: Sequence[Classification]) -> int:
        query = f"SELECT alias, worker FROM aliases WHERE alias {AMONG}"
        names, entries = dict(ledger.db.execute(query, (keys([one.worker for one in given]),))), []
        noted = "SELECT 1 FROM aside WHERE task = ? AND answer_id = ? AND reason = ?"
        finished = "DELETE FROM aside WHERE task = ? AND answer_id = ? AND reason = ?"
        for one in given:
            try:
                label = forms.label_of(ledger.judge, self.questions, self._wording.reply(one))
            except InputError as reason:
                if str(reason) != UNFINISHED:
                    ledger.db.execute(finished, (one.subject, one.id, UNFINISHED))
                if not ledger.db.execute(noted, (one.subject, one.id, str(reason))).fetchone():
                    set_aside(ledger, [(one.subject, one.id, str(reason), json.dumps(vars(one), sort_keys=True))])
            else:
                ledger.db.execute(finished, (one.subject, one.id, UNFINISHED))
                entries.append(Entry(one.subject, names.get(one.worker, one.worker), label, one.id, one.time))
        receive(ledger, entries)
        return len(entries)

    def _retry(self, ledger: Ledger) -> None:
        """Takes the classifications whose version was not known when they came, if it now is."""
        rows = ledger.db.execute("SELECT rowid, content FROM aside WHERE reason = ?", (UNSEEN,))
        waiting = {row: Classification(**json.loads(content)) for row, content in rows}
        known = {row: one for row, one in waiting.items() if self._wording.answers(one.version) is not None}
        ledger.db.executemany("DELETE FROM aside WHERE rowid = ?", [(row,) for row in known])
        self._store(ledger, list(known.values()))


def located(urls: Sequence[str]) -> list[Item]:
    kinds = ((mimetypes.guess_type(urlsplit(url).path)[0] or "image").split("/")[0] for url in urls)
    return [(kind if kind in KINDS else "text", url) for kind, url in zip(kinds, urls, strict=True)]


def _unfinished(ledger: Ledger) -> list[str]:
    return [one for (one,) in ledger.db.execute("SELECT answer_id FROM aside WHERE reason = ?", [UNFINISHED])]


def _spent(ledger: Ledger, subjects: list[str], cap: int) -> list[str]:
    """The open ones among them that have had so many classifications."""
    aside = "(SELECT count(*) FROM aside WHERE aside.task = tasks.task)"
    query = f"SELECT task FROM tasks WHERE task {AMONG} AND +status = {OPEN} AND n_answers + {aside} >= ?"
    return [task for (task,) in ledger.db.execute(query, (keys(subjects), cap))]


def _last_read(ledger: Ledger) -> int:
    return int(ledger.store.setting("connection").get("read", 0))


def _note_read(ledger: Ledger, last: int) -> None:
    ledger.store.set(connection=ledger.store.setting("connection") | {"read": last})


def _referred(ledger: Ledger, event: int) -> tuple[int, list[str]]:
    query = f"SELECT task FROM events WHERE id > ? AND status = {NEEDS_EXPERT}"
    query += " AND task NOT IN (SELECT task FROM media)"
    tasks = {task for (task,) in ledger.db.execute(query, (event,))}  # DISTINCT would make SQLite read every event
    return ledger.last_event(), sorted(filter(is_number, tasks))
