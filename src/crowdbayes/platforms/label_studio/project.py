"""Follows one project's tasks and annotations, and closes its tasks.

Its webhooks come once or never, and in any order. So one only says that it is time to look, and all that is stored is
what the API then says of a whole task.
"""

import json
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

from crowdbayes._errors import InputError, warn
from crowdbayes.base.tasks import ENDED
from crowdbayes.campaign.decisions import take_tasks
from crowdbayes.campaign.ledger import Ledger
from crowdbayes.campaign.live import corrections
from crowdbayes.campaign.live.deliveries import Entry, set_aside
from crowdbayes.campaign.media import store_media
from crowdbayes.campaign.store import keys
from crowdbayes.platforms import forms, outbox
from crowdbayes.platforms.base import Platform, end_open, is_number, receive, understood
from crowdbayes.platforms.label_studio.setup import Setup
from crowdbayes.platforms.remote import PlatformError, RefusedError, Remote

NAME = "Label Studio"
PAGE = 200  # tasks
MARGIN = 5.0  # seconds by which a change may be dated before it can be seen
SWEEP, REST = 600.0, 20  # all tasks are read again after so many seconds, and so many times as long as that took
ACTIONS = ["ANNOTATION_CREATED", "ANNOTATIONS_CREATED", "ANNOTATION_UPDATED", "ANNOTATIONS_DELETED"]
ACTIONS += ["TASKS_CREATED", "TASKS_DELETED"]
HOOK, SKIPPED = "label-studio", "skipped by the annotator"
MEDIA = "/data/", "/storage-data/", "/tasks/"  # where it serves uploads and cloud storage


class LabelStudio(Platform):
    name = NAME
    remote: Remote

    def __init__(self, url: str, project: int, token: str) -> None:
        self.remote = Remote(NAME, url, lambda remote: _sign_in(remote, token))
        self.project, self._id = f"project {project}", project
        try:
            self._settings = self.remote.get(f"/api/projects/{project}/")
        except RefusedError:
            raise InputError(f"{self.remote.url} has no project {project}; its id is in its page's address") from None
        with understood(f"{NAME}'s project"):
            self.setup, self.cap = Setup.of(self._settings["label_config"]), self._settings["maximum_annotations"]
        self.design, self.stamp = self.setup.design, str(self._settings.get("created_at"))[:19]
        self._most = self.cap  # annotations that the campaign wants of a task
        self._since: float | None = None  # on its clock, the time before which every change has been read
        self._lead, self._next_sweep = -math.inf, 0.0  # its clock is at least so far ahead of time.monotonic
        self._deletion = False  # of tasks, which only a reading of all shows

    def preparations(self, most: int | None) -> dict[str, Callable[[], None]]:
        wanted = {"maximum_annotations": most or self.cap, "overlap_cohort_percentage": 100}
        if wanted["maximum_annotations"] == 1:
            raise InputError(
                "the project gives each task one annotation; start a campaign with --max-answers to raise that"
            )

        self._most = wanted["maximum_annotations"]
        differing = [name for name, value in wanted.items() if self._settings.get(name, value) != value]

        def prepare() -> None:
            for name in differing:
                self.remote.write("PATCH", f"/api/projects/{self._id}/", {name: wanted[name]})
            self.cap = wanted["maximum_annotations"]

        return {f"let every task have up to {wanted['maximum_annotations']} annotations": prepare} if differing else {}

    def pull(self) -> None:
        began = time.monotonic()
        if whole := self._deletion or self._since is None or began >= self._next_sweep:
            self._since, self._lead, self._deletion = None, -math.inf, False
        seen = set[str]()
        with understood(f"{NAME}'s list of tasks"):
            for tasks in self._pages():
                self._lead = max(self._lead, max(_seconds(task["updated_at"]) for task in tasks) - time.monotonic())
                self._note_undone(tasks, self.engine.write(self._store, tasks).result())
                seen.update(str(task["id"]) for task in tasks)
        if whole:
            missing = [task for task in self.engine.read(_unended).result() if task not in seen and is_number(task)]
            if gone := list(filter(self._is_gone, missing)):
                self.engine.write(corrections.remove_tasks, gone).result()
            self._next_sweep = began + max(SWEEP, REST * (time.monotonic() - began))
        self._since = began + self._lead - MARGIN if math.isfinite(self._lead) else None

    def tell(self, tasks: Sequence[str], closed: bool) -> None:
        """Each saved annotation sets is_labeled from the overlap, so both must change."""
        for task in tasks:
            if self.engine.read(_is_ours, task).result():
                state = {"overlap": 1 if closed else self.cap, "is_labeled": closed}
                self.remote.write("PATCH", f"/api/tasks/{task}/", state)

    def hooks(self) -> Mapping[str, Callable[[Any], Any]]:
        def hear(body: Any) -> None:
            if isinstance(body, dict) and body.get("action") == "TASKS_DELETED":
                self._deletion = True
            self.wake.set()

        return {HOOK: hear}

    @contextmanager
    def calling(self, url: str, secret: str) -> Iterator[None]:
        """For a block in which the project has a webhook to this service. It replaces any that a killed run left."""
        hook = {"project": self._id, "url": f"{url}/hooks/{HOOK}", "headers": {"Authorization": f"Bearer {secret}"}}
        hook |= {"send_payload": False, "send_for_all_actions": False, "actions": ACTIONS}
        try:
            self._remove_hooks()
            self.remote.write("POST", "/api/webhooks/", hook)
        except RefusedError:
            warn(f"{NAME} takes no webhook to {url}, so it is only polled; --public-url gives another address")
        try:
            yield
        finally:
            with suppress(PlatformError):
                self._remove_hooks()

    def fetch(self, name: str) -> tuple[bytes, str] | None:
        path = name.removeprefix(self.remote.url)
        if path.startswith(MEDIA) and "/../" not in path:
            with suppress(RefusedError):
                response = self.remote.signed("GET", path, follow_redirects=True)
                return response.content, response.headers.get("content-type", "")
        return None

    def _remove_hooks(self) -> None:
        for hook in self.remote.get("/api/webhooks/", project=self._id):
            if hook["url"].endswith(f"/hooks/{HOOK}") and hook["project"] == self._id:
                self.remote.write("DELETE", f"/api/webhooks/{hook['id']}/")

    def _pages(self) -> Iterator[list[Any]]:
        """Each begins after the last id, since a change meanwhile would move numbered pages."""
        last = 0
        while not self.remote.stop.is_set():
            limits = [_after(last)]
            if self._since is not None:
                since = datetime.fromtimestamp(self._since, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
                limits += [
                    {"filter": "filter:tasks:updated_at", "operator": "greater", "type": "Datetime", "value": since}
                ]
            page = self._listed(limits, PAGE)
            if tasks := page["tasks"]:
                yield tasks
                last = tasks[-1]["id"]
            if len(tasks) >= page["total"] or not tasks:
                return
        raise PlatformError("the service is stopping")

    def _listed(self, limits: list[Any], size: int) -> Any:
        """Unless they are asked for as for review, it has its machine-learning backend predict the tasks that it shows.
        It always does so for a task that is asked for by itself."""
        query = json.dumps({"filters": {"conjunction": "and", "items": limits}, "ordering": ["tasks:id"]})
        shown = {"fields": "all", "review": "true", "page": 1, "page_size": size}
        return self.remote.get("/api/tasks/", project=self._id, **shown, query=query)

    def _store(self, ledger: Ledger, tasks: list[Any]) -> dict[str, bool]:
        """Returns whether each task is closed, as the campaign now has it."""
        current, idle = {str(task["id"]): list[Entry]() for task in tasks}, []
        for task in tasks:
            for one in task["annotations"]:
                name, number, author = str(task["id"]), str(one["id"]), one["completed_by"]
                worker = str(author["id"] if isinstance(author, dict) else author or f"deleted-{number}")
                reply = self.setup.reply(one["result"] or [])
                try:
                    if one["was_cancelled"]:
                        raise InputError(SKIPPED)
                    label = forms.label_of(ledger.judge, self.questions, reply)
                except InputError as reason:
                    idle.append((name, number, str(reason), keys([worker, json.dumps(reply)])))
                else:
                    current[name].append(Entry(name, worker, label, number, _seconds(one["created_at"])))
        take_tasks(ledger, list(current), {})
        store_media(ledger, {str(task["id"]): self.setup.media(task["data"]) for task in tasks})
        corrections.withdraw(ledger, current, is_number)
        set_aside(ledger, idle)
        receive(ledger, sorted((entry for own in current.values() for entry in own), key=lambda one: one.time or 0))
        # Annotations that are of no use fill a task's overlap too.
        end_open(ledger, [str(task["id"]) for task in tasks if task["is_labeled"] and task["overlap"] >= self._most])
        return outbox.closed(ledger, list(current))

    def _note_undone(self, tasks: list[Any], closed: dict[str, bool]) -> None:
        """A deleted annotation, or a change of the project's settings, can undo what the platform was told."""
        for task in tasks if self.remote.may_write else ():
            if not task["is_labeled"] if closed[str(task["id"])] else task["overlap"] < self.cap:
                self.undone.add(str(task["id"]))

    def _is_gone(self, task: str) -> bool:
        with understood(f"{NAME}'s list of tasks"):
            return task not in [str(one["id"]) for one in self._listed([_after(int(task) - 1)], 1)["tasks"]]


def _after(task: int) -> dict[str, Any]:
    return {"filter": "filter:tasks:id", "operator": "greater", "type": "Number", "value": task}


def _sign_in(remote: Remote, token: str) -> str:
    """A personal token is a JWT, which buys another for a few minutes. A legacy token is used as it is."""
    if "." not in token:
        return f"Token {token}"
    response = remote.send("POST", "/api/token/refresh/", json={"refresh": token})
    if response.status_code in (400, 401):
        raise PlatformError(f"{NAME} does not take LABEL_STUDIO_API_KEY; make a token under Account & Settings")
    with understood(f"{NAME}'s token"):
        return f"Bearer {remote.json(remote.checked(response))['access']}"


def _unended(ledger: Ledger) -> list[str]:
    query = f"SELECT task FROM media JOIN tasks USING (task) WHERE NOT flags & {ENDED}"
    return [task for (task,) in ledger.db.execute(query)]


def _is_ours(ledger: Ledger, task: str) -> bool:
    """Only a task that the project has listed has media. Any other id may be that of another project's task."""
    return is_number(task) and bool(ledger.db.execute("SELECT 1 FROM media WHERE task = ?", (task,)).fetchone())


def _seconds(when: str) -> float:
    return datetime.fromisoformat(when).timestamp()
