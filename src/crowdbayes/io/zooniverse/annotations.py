"""One classification's annotations, from either front end."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

from crowdbayes.data.books import text
from crowdbayes.io.zooniverse.drawings import Mark, mark_of, selected

SINGLE, SEVERAL, DRAWING, FREE = "single choice", "multiple choice", "drawing", "free text"
UNKNOWN, INDEX, TYPED = "unknown answer label", "index", "typed"
FREE_TYPES = {"text", "slider", "transcription", "textFromSubject", "highlighter"}
_SUBTASK = re.compile(r"(.+)\.(\d+)\.(\d+)")


class Reply(NamedTuple):
    task: str
    kind: str | None  # None where an empty value does not tell
    wording: str
    values: tuple[str, ...] | None  # None where the volunteer gave no usable answer
    details: tuple[bytes, ...] = ()  # for each choice of a survey, its follow-up answers as JSON
    sign: str = ""  # UNKNOWN; INDEX for a bare number; TYPED where the keys come in the order of a text task


def parse(cell: str, with_marks: bool, with_text: bool) -> tuple[tuple[Reply, ...], list[Mark]]:
    """Raises ValueError, TypeError, KeyError or AttributeError where the cell is not a list of annotations."""
    entries = orjson.loads(cell)
    if not isinstance(entries, list):
        raise TypeError("not a list")
    entries = list(flattened(entries))
    details = {(entry["task"], entry["markIndex"]): entry.get("value") for entry in entries if "markIndex" in entry}
    replies: list[Reply] = []
    marks: list[Mark] = []
    for entry in entries:
        if "markIndex" in entry and _SUBTASK.fullmatch(entry["task"]):
            continue
        task, value = str(entry["task"]), entry.get("value")
        replies += _replies(task, value, entry, with_text)
        if replies[-1].kind == DRAWING and with_marks:
            marks += [mark_of(task, index, mark, details) for index, mark in enumerate(value or [])]
    return tuple(replies), marks


def flattened(entries: list[Any]) -> Iterator[Any]:
    """The old front end nests a combo task's children in its value."""
    for entry in entries:
        value = entry.get("value")
        if isinstance(value, list) and value and isinstance(value[0], dict) and "task" in value[0]:
            yield from flattened(value)
        elif entry.get("taskType") != "combo":
            yield entry


def _replies(task: str, value: Any, entry: dict[str, Any], with_text: bool) -> list[Reply]:
    wording, declared = str(entry.get("task_label") or ""), entry.get("taskType")
    if declared in FREE_TYPES:
        return [_chosen(task, FREE, wording, [value] if with_text and not isinstance(value, list | dict) else [])]
    if value is None:
        return [Reply(task, None, wording, None)]
    if isinstance(value, dict):
        return [_chosen(task, SINGLE, wording, [selected(value)])]
    if not isinstance(value, list):
        order = [name for name in entry if name in ("value", "task_label")]
        return [_chosen(task, SINGLE, wording, [value], not declared and order == ["value", "task_label"])]
    if not value:
        return [Reply(task, DRAWING if declared == "drawing" else None, wording, ())]
    if not isinstance(value[0], dict):
        return [_chosen(task, SEVERAL, wording, value)]
    if "choice" in value[0]:
        details = tuple(
            orjson.dumps(dict(species.get("answers") or {}), option=orjson.OPT_SORT_KEYS) for species in value
        )
        return [Reply(task, SEVERAL, wording, tuple(text(species["choice"]) for species in value), details)]
    if "select_label" in value[0] or "option" in value[0]:
        names = [f"{task}:{menu.get('select_label') or at}" if at else task for at, menu in enumerate(value)]
        return [_chosen(name, SINGLE, wording, [selected(menu)]) for name, menu in zip(names, value, strict=True)]
    return [Reply(task, DRAWING, wording, ())]


def _chosen(task: str, kind: str, wording: str, values: list[Any], typed: bool = False) -> Reply:
    """With one tick unknown, no option is known to be unticked."""
    words = tuple(word for value in values if value is not None and (word := text(value).strip()))
    if UNKNOWN in words:
        return Reply(task, kind, wording, None, sign=UNKNOWN)
    sign = INDEX if any(type(value) is int for value in values) else TYPED if typed else ""
    return Reply(task, kind, wording, words if words or kind == SEVERAL else None, sign=sign)
