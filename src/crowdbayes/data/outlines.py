"""Drawn shapes that are neither points nor upright boxes. An outline is kept as a polygon in well-known text."""

import math
import re
from collections.abc import Iterable, Sequence

import numpy as np

from crowdbayes._errors import InputError, quoted
from crowdbayes.kernels.arrays import Flags, Reals

Point = tuple[float, float]
SIDES = 16  # of the polygon that stands for an ellipse
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_POLYGON = re.compile(r"POLYGON ?\(\(([^()]*)\)\)", re.IGNORECASE)


def turned(points: Iterable[Point], degrees: float, about: Point) -> list[Point]:
    """Clockwise on a screen, where y grows downward. The points are relative to the pivot."""
    cos, sin = (round(f(math.radians(degrees)), 15) for f in (math.cos, math.sin))
    return [(about[0] + x * cos - y * sin, about[1] + x * sin + y * cos) for x, y in points]


def rectangle(left: float, top: float, width: float, height: float) -> list[Point]:
    return [(left, top), (left + width, top), (left + width, top + height), (left, top + height)]


def ellipse(centre: Point, across: float, down: float, degrees: float) -> list[Point]:
    steps = [2 * math.pi * step / SIDES for step in range(SIDES)]
    return turned([(across * math.cos(step), down * math.sin(step)) for step in steps], degrees, centre)


def triangle(centre: Point, radius: float, degrees: float) -> list[Point]:
    """With equal sides. Before it is turned, it points up."""
    half = radius * math.sqrt(3) / 2
    return turned([(0, -radius), (half, radius / 2), (-half, radius / 2)], degrees, centre)


def fan(apex: Point, length: float, spread: float, degrees: float) -> list[Point]:
    """A cone that opens by spread degrees and ends in half a circle. Before it is turned, it points right."""
    slope = math.tan(math.radians(spread / 2))
    radius, steps = length * slope / (1 + slope), [2 * math.pi * step / SIDES for step in range(SIDES // 2 + 1)]
    end = [(length - radius + radius * math.sin(step), -radius * math.cos(step)) for step in steps]
    return turned([(0, 0), *end], degrees, apex)


def box_around(points: Sequence[Point]) -> dict[str, float]:
    xs, ys = zip(*points, strict=True)
    return {"x": min(xs), "y": min(ys), "width": max(xs) - min(xs), "height": max(ys) - min(ys)}


def outline_of(points: Sequence[Point]) -> str:
    return "POLYGON ((" + ", ".join(f"{x:.7g} {y:.7g}" for x, y in [*points, points[0]]) + "))"


def corners_of(outline: str) -> Reals:
    """(corners, 2)."""
    ring = _POLYGON.fullmatch(str(outline).strip())
    pairs = [pair.split() for pair in ring[1].split(",")] if ring else [[]]
    if not all(len(pair) == 2 and all(re.fullmatch(_NUMBER, word) for word in pair) for pair in pairs):
        raise InputError(f"the outline {quoted(outline)} is not of the form POLYGON ((x y, x y, ...)); correct it")
    return np.array(pairs, float)


def within(points: Reals, corners: Reals) -> Flags:
    """Whether a ray from each point crosses the polygon's sides an odd number of times."""
    (x, y), inside = points.T, np.zeros(len(points), bool)
    for (x0, y0), (x1, y1) in zip(corners.tolist(), np.roll(corners, 1, axis=0).tolist(), strict=True):
        if y0 != y1:
            inside ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
    return inside
