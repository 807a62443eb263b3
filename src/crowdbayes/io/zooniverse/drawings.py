"""One drawn mark, from any of the tools of either front end."""

from typing import Any, NamedTuple

from crowdbayes.data.books import text
from crowdbayes.data.outlines import Point, box_around, ellipse, fan, outline_of, rectangle, triangle, turned


class Mark(NamedTuple):
    question: str
    tool: str | None  # its name, which the new front end leaves out
    number: str  # its place among the task's tools
    detail: str | None  # the answer to the first sub-task, such as a severity
    frame: int
    x: float | None = None  # a point, the centre of a shape, or the top-left corner of a box
    y: float | None = None
    width: float | None = None  # with x and no y, the mark spans the image from top to bottom; and the other way round
    height: float | None = None
    outline: str | None = None
    as_triangle: str | None = None  # the outline if its tool draws those, which the old front end stores as circles


def mark_of(task: str, index: int, mark: dict[str, Any], details: dict[tuple[str, int], Any]) -> Mark:
    number = mark.get("tool", mark.get("toolIndex"))
    nested = mark.get("details") or [{}]
    detail = _detail(nested[0].get("value", details.get((f"{task}.{number}.0", index))))
    place: dict[str, Any] = _placed(mark)
    name = str(mark["tool_label"]) if mark.get("tool_label") else None
    return Mark(task, name, text(number), detail or None, mark.get("frame") or 0, **place)


def selected(menu: dict[str, Any]) -> Any:
    """What a dropdown says."""
    return next((menu[name] for name in ("label", "value", "selection") if menu.get(name) is not None), None)


def _detail(value: Any) -> str:
    """Ticks are a set. Dropdowns keep their order, since each depends on the one before."""
    if isinstance(value, dict):
        return _detail(selected(value))
    if not isinstance(value, list):
        return "" if value is None else text(value).strip()
    words = [word for word in map(_detail, value) if word]
    menus = any(isinstance(one, dict) for one in value)
    return "+".join(words if menus else sorted(set(words), key=lambda word: (len(word) * word.isdigit(), word)))


def _placed(mark: dict[str, Any]) -> dict[str, Any]:
    def number(*names: str) -> Any:
        return next((float(mark[name]) for name in names if mark.get(name) is not None), None)

    x, y, width, height = number("x_center", "x"), number("y_center", "y"), number("width"), number("height")
    is_new, angle = mark.get("x_center") is not None, number("angle") or 0
    if x is None and y is None:
        return _path(mark)
    if x is None or y is None:  # a column, or a line across the whole image
        return (
            {"y": y, "height": height or 0} if x is None else {"x": x - is_new * (width or 0) / 2, "width": width or 0}
        )
    if (across := number("rx", "r")) is not None:  # the old front end turns an ellipse the other way
        corners = ellipse((x, y), across, number("ry", "r") or 0, angle if is_new else -angle)
        three = outline_of(triangle((x, y), across, angle if is_new else -angle)) if "rx" not in mark else None
        if (kind := mark.get("toolType")) == "triangle":
            return {"x": x, "y": y, "outline": three}
        return {"x": x, "y": y, "outline": outline_of(corners), "as_triangle": None if kind else three}
    if (reach := number("radius")) is not None and (spread := number("spread")) is not None:
        corners = fan((x, y), reach, spread, number("rotation") or 0)
        [(x, y)] = turned([(reach / 2, 0)], number("rotation") or 0, (x, y))
        return {"x": x, "y": y, "outline": outline_of(corners)}
    if width is None or height is None:
        return {"x": x, "y": y}
    left, top = (x - width / 2, y - height / 2) if is_new else (x, y)
    if not angle % 180:
        return {"x": left, "y": top, "width": width, "height": height}
    corners = turned(rectangle(-width / 2, -height / 2, width, height), angle, (left + width / 2, top + height / 2))
    return {**box_around(corners), "outline": outline_of(corners) if angle % 90 else None}


def _path(mark: dict[str, Any]) -> dict[str, Any]:
    """A line, a polygon or a freehand shape. One with a gap in it has no place."""
    given = mark.get("points") or [{"x": mark.get(f"x{end}"), "y": mark.get(f"y{end}")} for end in "12"]
    pairs = [(corner.get("x"), corner.get("y")) for corner in given]
    if freehand := bool(mark.get("pathX")):
        pairs = list(zip(mark["pathX"], mark["pathY"], strict=True))
    if any(None in pair for pair in pairs):
        return {}
    corners: list[Point] = [(float(x), float(y)) for x, y in pairs]
    # A hand that slows down leaves more points, so their mean is not the middle of a freehand shape.
    x, y = ((min(axis) + max(axis)) / 2 if freehand else sum(axis) / len(axis) for axis in zip(*corners, strict=True))
    return {"x": x, "y": y, "outline": outline_of(corners) if len(corners) > 2 else None}
