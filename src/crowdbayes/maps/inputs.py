"""The tables of marks and tiles: read, and checked."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, counted, listed, quoted
from crowdbayes.data import columns
from crowdbayes.data.books import encode
from crowdbayes.data.numerals import numbers
from crowdbayes.io.atomic import PathLike
from crowdbayes.io.marks import read_drawings
from crowdbayes.io.readers import read_keyed
from crowdbayes.io.source import Paths
from crowdbayes.io.zooniverse.reader import BOUNDS

_TILE = "task " + columns.TASKS["task"]
MARKS: columns.Roles = {
    "tile": _TILE,
    "worker": columns.ANSWERS["worker"],
    "x": "",
    "y": "",
    "label": "severity damage " + columns.ANSWERS["label"],
    "width": "",
    "height": "",
    "outline": "",
    "note": "",
}
TILE_COLUMNS = ("width", "height", *BOUNDS)
POLAR = 85.0  # degrees, beyond which a grid of longitude and latitude has no square cells


def read_marks(path: Paths, **options: Any) -> pd.DataFrame:
    """Marks from a plain table or a platform's export, or several. Takes the options of `read_export`.

    The columns are tile, worker, x, y and label, width and height for boxes, and outline for other shapes. A row with
    no position and no label says that the worker viewed the tile. attrs["tiles"] has the sizes and bounds that an
    export gives, for `heatmap`.
    """
    export = read_drawings(path, MARKS, ("tile", "worker", "label"), options)
    assert export.marks is not None
    marks = export.account.attached(export.marks)
    marks.attrs["tiles"] = _Tiles(export.sizes if export.tasks is None else export.tasks)
    return marks


class _Tiles:
    """Keeps a frame in attrs, which pandas would otherwise copy and compare at every step."""

    def __init__(self, frame: pd.DataFrame | None) -> None:
        self.frame = frame

    def __deepcopy__(self, _: Any) -> "_Tiles":
        return self


def read_tiles(path: PathLike, **options: Any) -> pd.DataFrame:
    """By tile: lon_min, lon_max, lat_min and lat_max in degrees, and for marks width and height in pixels."""
    return read_keyed(path, {"tile": _TILE}, **options)


def _exported(marks: pd.DataFrame) -> pd.DataFrame | None:
    """What the marks' export says of the tiles."""
    return getattr(marks.attrs.get("tiles"), "frame", None)


def n_resized(tiles: pd.DataFrame, marks: pd.DataFrame) -> int:
    """How many of the checked tiles have another size in pixels than the marks' export gives."""
    if (given := _exported(marks)) is None:
        return 0
    shown = given.filter(["width", "height"]).dropna().astype(float)
    return int((shown != tiles.reindex_like(shown)).any(axis=1).sum())


def checked_tiles(
    tiles: pd.DataFrame | None, marks: pd.DataFrame, needed: Sequence[str] = TILE_COLUMNS
) -> pd.DataFrame:
    """The needed columns as numbers. What the table lacks is taken from the export that the marks came from."""
    sources = [table for table in (tiles, _exported(marks)) if table is not None]
    if not sources or not all(isinstance(table, pd.DataFrame) for table in sources):
        raise InputError(f"pass the tiles (--tiles), a table with the columns tile, {', '.join(needed)}")
    named = {columns.key(name): name for name in ("tile", "task", *TILE_COLUMNS)}
    tables = []
    for source in sources:
        table = source.rename(columns=lambda name: named.get(columns.key(name), name))
        table = table.set_index("tile") if "tile" in table else table.set_index("task") if "task" in table else table
        table = pd.DataFrame({name: numbers(table[name], "tile") for name in needed if name in table}, table.index)
        table = table[~table.reset_index(names="tile").duplicated().to_numpy()]
        if len(encode(table.index)[1]) < len(table):
            raise InputError(
                f"tile {quoted(table.index[table.index.duplicated() | table.index.isna()][0])} "
                "has two different rows, or no name"
            )
        tables.append(table.set_axis(table.index.astype(str)) if len(sources) > 1 else table)
    table = tables[0].combine_first(tables[1]) if len(tables) > 1 else tables[0]
    size = "its size in pixels and " * ("width" in needed)
    if absent := [name for name in needed if name not in table]:
        raise InputError(f"the tiles lack {listed(absent)}; give each tile {size}its bounds in degrees with --tiles")
    west, east, south, north = (table[name] for name in BOUNDS)
    problems = {
        "a missing size or bound; fill it in": table.isna().any(axis=1),
        "a width or height that is not positive": (table.filter(["width", "height"]) <= 0).any(axis=1),
        f"bounds beyond 180° of longitude or {POLAR:g}° of latitude; give them in degrees": (
            np.minimum(west, east) < -180
        )
        | (west > 180)
        | (east > 360)
        | (np.maximum(-south, north) > POLAR),
        "bounds that cross the antimeridian, which a map cannot; split them at 180°": (west - east > 180)
        | (east > 180),
        "inverted bounds: lon_min must be below lon_max, and lat_min below lat_max": (west >= east) | (south >= north),
    }
    for problem, bad in problems.items():
        if bad.any():
            raise InputError(f"{counted(int(bad.sum()), 'tile')} ({listed(table.index[bad], 3)}) with {problem}")
    if table.empty:
        raise InputError("there are no tiles")
    if east.max() - west.min() > 180:
        raise InputError(
            f"the tiles {listed([west.idxmin(), east.idxmax()])} lie across the antimeridian or half the globe apart; "
            "map each side by itself"
        )
    return table[list(needed)]
