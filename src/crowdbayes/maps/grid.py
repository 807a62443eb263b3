"""A grid of longitude and latitude, whose cells are square at the map's middle latitude."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from rasterio import Affine

from crowdbayes._errors import InputError, real

METRES_PER_DEGREE = 111_195.0  # of latitude, on the mean sphere
MOST_SIDE = 500_000  # cells
MOST_CELLS = 50_000_000  # that tiles cover


@dataclass(frozen=True)
class Grid:
    """Cell number row × n_columns + column, with row 0 in the north and column 0 in the west."""

    transform: Any  # from (column, row) to (longitude, latitude)
    n_rows: int
    n_columns: int
    cell_size: float

    def place(self, longitude: Any, latitude: Any) -> tuple[Any, Any]:
        """(column, row), with fractions."""
        t = self.transform
        return (np.asarray(longitude) - t.c) / t.a, (np.asarray(latitude) - t.f) / t.e

    def corner(self, column: Any, row: Any) -> tuple[Any, Any]:
        t = self.transform
        return t.c + t.a * column, t.f + t.e * row

    def bounds(self, column: Any, row: Any, size: int = 1) -> pd.DataFrame:
        """Of the squares of so many cells that have these in their north-west corners."""
        (west, north), (east, south) = self.corner(column, row), self.corner(column + size, row + size)
        return pd.DataFrame({"lon_min": west, "lon_max": east, "lat_min": south, "lat_max": north})

    @property
    def metres(self) -> tuple[float, float]:
        """To a degree, east and north."""
        return self.cell_size / self.transform.a, -self.cell_size / self.transform.e

    def frames(self, tiles: pd.DataFrame) -> Any:
        """(4, tiles): the left, top, right and bottom edges, in cells."""
        return np.array(
            [*self.place(tiles["lon_min"], tiles["lat_max"]), *self.place(tiles["lon_max"], tiles["lat_min"])]
        )

    def covered(self, frames: Any) -> Any:
        """The same for the whole cells whose centres lie in each frame, or else the one cell under its middle."""
        start, stop = np.ceil(frames[:2] - 0.5), np.ceil(frames[2:] - 0.5)
        start = np.where(stop > start, start, np.floor((frames[:2] + frames[2:]) / 2))
        start = np.clip(start, 0, [[self.n_columns - 1], [self.n_rows - 1]])
        return np.vstack([start, np.maximum(stop, start + 1)]).astype(np.int64)

    def cells_in(self, blocks: Any) -> tuple[Any, Any]:
        """The number of cells in each block of whole cells, and all of their numbers, block by block."""
        left, top, right, bottom = blocks
        sizes = (right - left) * (bottom - top)
        if sizes.sum() > MOST_CELLS:
            raise InputError(
                f"{sizes.sum():,} cells of {self.cell_size:g} m exceed the limit of {MOST_CELLS:,}; use larger cells"
            )
        row, column = np.divmod(ranges(np.zeros_like(sizes), sizes), np.repeat(right - left, sizes))
        return sizes, np.repeat(top * self.n_columns + left, sizes) + row * self.n_columns + column


def grid_over(tiles: pd.DataFrame, cell_size: float) -> Grid:
    west, east, south, north = (
        tiles["lon_min"].min(),
        tiles["lon_max"].max(),
        tiles["lat_min"].min(),
        tiles["lat_max"].max(),
    )
    down = real("cell_size", cell_size, 0, 1e6, "(]") / METRES_PER_DEGREE
    across = down / np.cos(np.radians((south + north) / 2))
    n_rows, n_columns = (max(1, int(np.ceil(span - 0.5))) for span in ((north - south) / down, (east - west) / across))
    if max(n_rows, n_columns) > MOST_SIDE:
        raise InputError(
            f"the map would be {n_columns:,} × {n_rows:,} cells, over the limit of {MOST_SIDE:,} a side; "
            "use larger cells"
        )
    return Grid(Affine(across, 0, west, 0, -down, north), n_rows, n_columns, float(cell_size))


def grid_of_tiles(tiles: pd.DataFrame) -> Grid:
    """Its cells are as large as the shorter side of a usual tile."""
    across = (tiles["lon_max"] - tiles["lon_min"]) * np.cos(np.radians(tiles["lat_min"]))
    return grid_over(
        tiles, float(min(across.median(), (tiles["lat_max"] - tiles["lat_min"]).median())) * METRES_PER_DEGREE
    )


def ranges(starts: Any, sizes: Any) -> Any:
    """start, start + 1 ... for each pair, one after another."""
    return np.arange(sizes.sum()) + np.repeat(starts - np.cumsum(sizes) + sizes, sizes)
