"""One classification's annotations, from either front end."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

from crowdbayes.data.books import text

SINGLE, SEVERAL, DRAWING, FREE = "single choice", "multiple choice", "drawing", "free text"
UNKNOWN = "unknown answer label"
FREE_TYPES = {"text", "slider", "transcription", "textFromSubject", "highlighter"}
_SUBTASK = re.compile(r"(.+)\.(\d+)\.(\d+)")


class Reply(NamedTuple):
    task: str
    kind: str | None  # None where an empty value does not tell
    wording: str
    values: tuple[str, ...] | None  # None where the volunteer gave no usable answer
    details: tuple[bytes, ...] = ()  # for each choice of a survey, its follow-up answers as JSON


class Mark(NamedTuple):
    question: str
    tool: str
    detail: str | None  # the answer to the first sub-task, such as a severity
    frame: int
    x: float | None  # a point, the centre of a shape, or the top-left corner of a box
    y: float | None
    width: float | None
    height: float | None


def parse(cell: str) -> tuple[tuple[Reply, ...], list[Mark]]:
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
        replies += _replies(task, value, str(entry.get("task_label") or ""), entry.get("taskType"))
        if replies[-1].kind == DRAWING:
            marks += [_mark(task, index, mark, details) for index, mark in enumerate(value or [])]
    return tuple(replies), marks


def flattened(entries: list[Any]) -> Iterator[Any]:
    """The old front end nests a combo task's children in its value."""
    for entry in entries:
        value = entry.get("value")
        if isinstance(value, list) and value and isinstance(value[0], dict) and "task" in value[0]:
            yield from flattened(value)
        elif entry.get("taskType") != "combo":
            yield entry


def _replies(task: str, value: Any, wording: str, declared: str | None) -> list[Reply]:
    if declared in FREE_TYPES:
        return [Reply(task, FREE, wording, None)]
    if value is None:
        return [Reply(task, None, wording, None)]
    if isinstance(value, dict):
        return [Reply(task, SINGLE, wording, _selected(value))]
    if not isinstance(value, list):
        return [Reply(task, SINGLE, wording, _answer(value))]
    if not value:
        return [Reply(task, DRAWING if declared == "drawing" else None, wording, ())]
    if not isinstance(value[0], dict):
        ticked = [_answer(option) for option in value]
        return [Reply(task, SEVERAL, wording, tuple(option[0] for option in ticked if option))]
    if "choice" in value[0]:
        details = tuple(
            orjson.dumps(dict(species.get("answers") or {}), option=orjson.OPT_SORT_KEYS) for species in value
        )
        return [Reply(task, SEVERAL, wording, tuple(text(species["choice"]) for species in value), details)]
    if "select_label" in value[0] or "option" in value[0]:
        names = [f"{task}:{menu.get('select_label') or at}" if at else task for at, menu in enumerate(value)]
        return [Reply(name, SINGLE, wording, _selected(menu)) for name, menu in zip(names, value, strict=True)]
    return [Reply(task, DRAWING, wording, ())]


def _answer(value: Any) -> tuple[str] | None:
    word = "" if value is None else text(value).strip()
    return (word,) if word and word != UNKNOWN else None


def _selected(menu: dict[str, Any]) -> tuple[str] | None:
    return _answer(next((menu[name] for name in ("label", "value", "selection") if menu.get(name) is not None), None))


def _mark(task: str, index: int, mark: dict[str, Any], details: dict[tuple[str, int], Any]) -> Mark:
    number = mark.get("tool", mark.get("toolIndex"))
    nested = mark.get("details") or [{}]
    detail = nested[0].get("value", details.get((f"{task}.{number}.0", index)))
    x, y, width, height = (mark.get(name) for name in ("x", "y", "width", "height"))
    if mark.get("x_center") is not None and mark.get("y_center") is not None:
        x, y = mark["x_center"] - (width or 0) / 2, mark["y_center"] - (height or 0) / 2
    elif x is None:
        corners = mark.get("points") or [{"x": mark.get(f"x{end}"), "y": mark.get(f"y{end}")} for end in "12"]
        if all(corner.get("x") is not None and corner.get("y") is not None for corner in corners):
            x, y = (sum(corner[axis] for corner in corners) / len(corners) for axis in "xy")
    x, y, width, height = (None if value is None else float(value) for value in (x, y, width, height))
    tool = str(mark.get("tool_label") or f"tool {number}")
    return Mark(task, tool, None if detail in (None, "") else text(detail), mark.get("frame") or 0, x, y, width, height)
