"""The ways in which tables place a box: by a corner and its size, by two corners, or by its centre and its size."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed
from crowdbayes.data.columns import key
from crowdbayes.data.numerals import numbers

PLACE = "x", "y", "width", "height"
_STARTS = "x y", "x0 y0", "x1 y1", "xmin ymin", "minx miny", "left top", "xtl ytl", "bboxx bboxy"
_ENDS = "x2 y2", "x1 y1", "xmax ymax", "maxx maxy", "right bottom", "xbr ybr"
_CENTRES = "xcenter ycenter", "xcentre ycentre", "centerx centery", "centrex centrey", "cx cy", "xc yc"
_SIZES = "width height", "w h", "bboxwidth bboxheight", "bboxw bboxh", "boxwidth boxheight"


def has_position(names: Iterable[Any]) -> bool:
    held = set(map(key, names))
    return any(held >= set(pair.split()) for pair in (*_STARTS, *_CENTRES))


def place_columns(names: Iterable[Any]) -> dict[str, tuple[Any, Any]]:
    """The pairs of names for a start or a centre, and for an end or a size. Empty if there is no position.

    A far corner outranks a size, which beside it is often that of the image.
    """
    free, found = {key(name): name for name in list(names)[::-1]}, dict[str, tuple[Any, Any]]()
    for roles in ({"start": _STARTS, "centre": _CENTRES}, {"end": _ENDS, "size": _SIZES}):
        pairs = [(role, pair.split()) for role, own in roles.items() for pair in own]
        if whole := [(role, pair) for role, pair in pairs if free.keys() >= set(pair)]:
            role, (across, down) = whole[0]
            found[role] = free.pop(across), free.pop(down)
        if not found:
            return {}
    if len(found) == 1 and (halves := [free[name] for name in ("width", "height", "x2", "y2") if name in free]):
        raise InputError(f"boxes need both a width and a height, or a far corner; there is only {listed(halves)}")
    return found


def boxed(table: pd.DataFrame, noun: str = "row") -> pd.DataFrame:
    """With x and y for a point or the top-left corner of a box, and the box's width and height."""
    found = place_columns(table.columns)
    if not found or found in ({"start": PLACE[:2]}, {"start": PLACE[:2], "size": PLACE[2:]}):
        return table
    places = _placed({role: [numbers(table[name], noun) for name in pair] for role, pair in found.items()})
    spent = [*PLACE, *(name for pair in found.values() for name in pair)]
    return table.drop(columns=spent, errors="ignore").assign(**places)


def boxed_mark(mark: Mapping[str, Any]) -> Mapping[str, Any]:
    """As boxed, for one mark."""
    if mark.keys() <= {*PLACE, "label"}:
        return mark
    found = place_columns(name for name, value in mark.items() if value is not None)
    places = _placed({role: [float(mark[name]) for name in pair] for role, pair in found.items()}) if found else {}
    return {"label": mark.get("label"), **places}


def _placed(given: Mapping[str, list[Any]]) -> dict[str, Any]:
    place, size = given.get("start") or given["centre"], given.get("size")
    if "end" in given:
        reach = 2 if "centre" in given else 1
        size = [reach * (end - start) for start, end in zip(place, given["end"], strict=True)]
    if size and "centre" in given:
        place = [centre - np.nan_to_num(side) / 2 for centre, side in zip(place, size, strict=True)]
    return dict(zip(PLACE, [*place, *(size or ())], strict=False))
