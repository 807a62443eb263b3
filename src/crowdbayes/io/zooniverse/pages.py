"""A workflow from the Pages Editor links steps, each a page of tasks. Others link the tasks themselves."""

from itertools import pairwise
from typing import Any

import orjson

Tasks = dict[str, Any]


def as_linked(tasks: Tasks, first: str | None, steps: str | None) -> tuple[Tasks, str, bool]:
    """The tasks with links from one to the next, and the first; and whether those links are the workflow's own.

    steps is JSON. The workflows export lacks it, and then all that is known is that each task may be asked.
    """
    pages = dict(orjson.loads(steps or "[]") or ())
    if pages:
        return *_by_pages(tasks, pages), True
    ways = [{answer.get("next") or None for answer in task.get("answers", ())} for task in tasks.values()]
    targets = {task.get("next") for task in tasks.values()}.union(*ways) - {None, ""}
    if first in tasks and not (targets and targets.isdisjoint(tasks) and len(tasks) > 1):
        return tasks, first, True
    if targets & tasks.keys():
        return tasks, next(iter(tasks)), True
    asked = [name for name, task in tasks.items() if task["type"] != "shortcut"]
    plain = {name: _leading(tasks[name], after) for name, after in pairwise([*asked, None]) if name}
    return tasks | plain, next(iter(asked), ""), len(asked) < 2 or all(len(own) < 2 for own in ways)


def _by_pages(tasks: Tasks, pages: dict[str, Any]) -> tuple[Tasks, str]:
    """A page's tasks follow one another. The one whose answers choose the next page comes last."""

    def chooses(name: str) -> bool:
        return tasks[name]["type"] == "single" and any(answer.get("next") for answer in tasks[name]["answers"])

    held = {name: [one for one in page.get("taskKeys", ()) if one in tasks] for name, page in pages.items()}
    for own in held.values():
        own.sort(key=next(filter(chooses, own), "").__eq__)
    targets = {page.get("next") for page in pages.values()}
    targets |= {answer.get("next") for task in tasks.values() for answer in task.get("answers", ())}
    # A page that names no next one goes on to the following, unless another link leads there.
    after = {
        name: pages[name].get("next") or (None if later in targets else later)
        for name, later in pairwise([*pages, None])
        if name
    }

    def start(page: str | None) -> str | None:
        for _ in pages:
            page = after[page] if page and page in held and not held[page] else page
        return next(iter(held[page]), None) if page in held else page if page in tasks else None

    linked = dict(tasks)
    for page, own in held.items():
        for name, following in zip(own, [*own[1:], start(after[page])], strict=False):
            linked[name] = _leading(tasks[name], following)
        if own and chooses(last := own[-1]):
            answers = [answer | {"next": start(answer.get("next"))} for answer in tasks[last]["answers"]]
            linked[last] = tasks[last] | {"next": None, "answers": answers}
    return linked, start(next(iter(pages))) or ""


def _leading(task: Any, after: str | None) -> Any:
    answers = {"answers": [answer | {"next": None} for answer in task["answers"]]} if "answers" in task else {}
    return task | {"next": after} | answers
