"""A damage map's four files."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson
import pandas as pd
from rasterio.io import MemoryFile
from rasterio.windows import Window

from crowdbayes.io.atomic import replacing
from crowdbayes.kernels.runner import spans
from crowdbayes.maps.grid import Grid

FILES = "heatmap.png", "heatmap.html", "heatmap.tif", "heatmap.geojson"
BLOCK = 256
RING = [[0, 3], [0, 2], [1, 2], [1, 3], [0, 3]]  # a cell's corners among its four bounds, anticlockwise
MOST_ON_PAGE = 200_000  # cells; beyond it, as in the picture
MOST_PIXELS = 450  # along a side of the picture; beyond it, a pixel shows the most damaged of several cells


class Legend(NamedTuple):
    caption: str
    classes: list[Any]  # the undamaged one first
    unseen: int = -1  # the place of the class for tiles that could not be seen, which is last
    cut: float | None = None  # the probability from which a tile is called damaged

    @property
    def rule(self) -> str:
        if self.cut is None:
            return "A square is given the label that is most probable." + " It is called damaged above 50%." * (
                len(self.classes) == 2
            )
        return f"A tile is called damaged from a probability of {self.cut:.0%}."


def _probabilities(cells: pd.DataFrame) -> pd.DataFrame:
    return cells.filter(regex="^p_")


def write_geotiff(cells: pd.DataFrame, grid: Grid, path: Path) -> None:
    """A band for each class, with NaN where nothing is known. Blocks with no cells take no room."""
    probas = _probabilities(cells)
    values, row, column = probas.to_numpy(np.float32), cells["row"].to_numpy(), cells["column"].to_numpy()
    layout = {
        "width": grid.n_columns,
        "height": grid.n_rows,
        "count": values.shape[1],
        "dtype": "float32",
        "nodata": np.nan,
    }
    storage = {"tiled": True, "blockxsize": BLOCK, "blockysize": BLOCK, "compress": "deflate", "sparse_ok": True}
    with MemoryFile() as memory:
        with memory.open(
            driver="GTiff", crs="EPSG:4326", transform=grid.transform, bigtiff="if_safer", **layout, **storage
        ) as raster:
            raster.descriptions = tuple(probas.columns)
            for number, members in cells.groupby(row // BLOCK * grid.n_columns + column // BLOCK).indices.items():
                top, left = (BLOCK * at for at in divmod(int(str(number)), grid.n_columns))
                block = np.full(
                    (values.shape[1], min(BLOCK, grid.n_rows - top), min(BLOCK, grid.n_columns - left)),
                    np.nan,
                    np.float32,
                )
                block[:, row[members] - top, column[members] - left] = values[members].T
                raster.write(block, window=Window(left, top, block.shape[2], block.shape[1]))
        with replacing(path) as file:
            shutil.copyfileobj(memory, file)


def write_geojson(cells: pd.DataFrame, bounds: Callable[[slice], pd.DataFrame], path: Path) -> None:
    ids = ["task"] if "task" in cells else ["row", "column"]
    names = [*ids, "n_answers", "label", "damage", *_probabilities(cells).columns]
    with replacing(path) as file:
        file.write(b'{"type":"FeatureCollection","features":[')
        for span in spans(len(cells), 20_000):
            part = cells.iloc[span]
            rings = np.ascontiguousarray(np.round(bounds(span).to_numpy()[:, RING], 8))
            records = part[names].to_json(orient="records", lines=True, double_precision=6).encode().splitlines()
            features = (
                b'\n{"type":"Feature","geometry":{"type":"Polygon","coordinates":[%b]},"properties":%b}'
                % (orjson.dumps(ring, option=orjson.OPT_SERIALIZE_NUMPY), record)
                for ring, record in zip(rings, records, strict=False)
            )
            file.write(b"," * bool(span.start) + b",".join(features))
        file.write(b"\n]}\n")


def write_picture(cells: pd.DataFrame, grid: Grid, legend: Legend, path: Path) -> None:
    from crowdbayes.maps.damage import draw_damage
    from crowdbayes.pictures.style import save

    step = -(-max(grid.n_rows, grid.n_columns) // MOST_PIXELS)
    shape, part = (-(-grid.n_rows // step), -(-grid.n_columns // step)), _worst(cells, grid, step)
    layers = {}
    for name, values in _layers(part, legend).items():
        layers[name] = np.full(shape, np.nan)
        layers[name][part["row"].to_numpy() // step, part["column"].to_numpy() // step] = values
    (west, north), (east, south) = grid.corner(0, 0), grid.corner(shape[1] * step, shape[0] * step)
    caption = legend.caption + f"; a pixel shows the most damaged of {step} × {step} cells" * (step > 1)
    save(
        draw_damage(
            layers, legend.classes, (west, east, south, north), grid.metres, f"{caption}.\n{legend.rule}", legend.unseen
        ),
        path,
    )


def write_page(cells: pd.DataFrame, grid: Grid, legend: Legend, path: Path, tiles: pd.DataFrame | None) -> None:
    """tiles holds the same cells with their own bounds and names, if they are tiles."""
    from crowdbayes.maps.map_page import render_map

    step, caption = 1, legend.caption
    if tiles is not None and len(tiles) <= MOST_ON_PAGE:
        part = tiles.assign(name="Tile " + tiles["task"].astype(str))
    else:
        while len(cells) > MOST_ON_PAGE:
            cells = _worst(cells, grid, step := 2 * step)
        row, column = (cells[name].to_numpy() // step * step for name in ("row", "column"))
        names = [f"Row {down}, column {across}" for down, across in zip(cells["row"], cells["column"], strict=True)]
        part = cells.reset_index(drop=True).assign(name=names).join(grid.bounds(column, row, step))
        caption += f"; a square shows the most damaged of {step} × {step} cells" * (step > 1)
    page = render_map(part.assign(**_layers(part, legend)), legend._replace(caption=caption), grid.metres)
    with replacing(path) as file:
        file.write(page.encode())


def _worst(cells: pd.DataFrame, grid: Grid, step: int) -> pd.DataFrame:
    """The most damaged cell of each square of so many."""
    square = cells["row"].to_numpy() // step * grid.n_columns + cells["column"].to_numpy() // step
    return cells.iloc[cells["damage"].reset_index(drop=True).groupby(square).idxmax().to_numpy()]


def _layers(cells: pd.DataFrame, legend: Legend) -> dict[str, Any]:
    """What cannot be seen is as uncertain as a guess."""
    from scipy.special import entr

    probas = _probabilities(cells).to_numpy()
    if legend.unseen >= 0:
        probas = probas[:, :-1] + probas[:, -1:] / (probas.shape[1] - 1)
    return {
        "damage": cells["damage"].to_numpy(),
        "uncertainty": np.minimum(entr(probas).sum(axis=1) / np.log(max(probas.shape[1], 2)), 1),
        "label": pd.Index(legend.classes).get_indexer(pd.Index(cells["label"])),
    }
