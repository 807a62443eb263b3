"""A damage map's three files."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pandas as pd
from rasterio.io import MemoryFile
from rasterio.windows import Window

from crowdbayes.io.atomic import replacing
from crowdbayes.kernels.runner import spans
from crowdbayes.maps.grid import Grid

BLOCK = 256
RING = np.array([[0, 0, 1, 1, 0], [0, 1, 1, 0, 0]])  # a cell's corners as (column, row), anticlockwise
MOST_PIXELS = 450  # along a side of the picture; beyond it, a pixel shows the most damaged of several cells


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


def write_geojson(cells: pd.DataFrame, grid: Grid, path: Path) -> None:
    names = ["row", "column", "n_answers", "label", "damage", *_probabilities(cells).columns]
    with replacing(path) as file:
        file.write(b'{"type":"FeatureCollection","features":[')
        for span in spans(len(cells), 20_000):
            part = cells.iloc[span]
            row, column = part["row"].to_numpy()[:, None], part["column"].to_numpy()[:, None]
            rings = np.round(np.stack(grid.corner(column + RING[0], row + RING[1]), axis=2), 8)
            records = part[names].to_json(orient="records", lines=True, double_precision=6).encode().splitlines()
            features = (
                b'\n{"type":"Feature","geometry":{"type":"Polygon","coordinates":[%b]},"properties":%b}'
                % (orjson.dumps(ring, option=orjson.OPT_SERIALIZE_NUMPY), record)
                for ring, record in zip(rings, records, strict=False)
            )
            file.write(b"," * bool(span.start) + b",".join(features))
        file.write(b"\n]}\n")


def write_picture(cells: pd.DataFrame, grid: Grid, classes: list[Any], caption: str, path: Path) -> None:
    from scipy.special import entr

    from crowdbayes.report.damage import draw_damage
    from crowdbayes.report.style import save

    step = -(-max(grid.n_rows, grid.n_columns) // MOST_PIXELS)
    shape = -(-grid.n_rows // step), -(-grid.n_columns // step)
    pixel = cells["row"].to_numpy() // step * shape[1] + cells["column"].to_numpy() // step
    shown = cells["damage"].reset_index(drop=True).groupby(pixel).idxmax()
    part = cells.iloc[shown.to_numpy()]
    values = {
        "damage": part["damage"],
        "uncertainty": entr(_probabilities(part).to_numpy()).sum(axis=1) / np.log(max(len(classes), 2)),
        "label": pd.Index(classes).get_indexer(pd.Index(part["label"])),
    }
    layers = {name: np.full(shape, np.nan) for name in values}
    for name, layer in layers.items():
        layer.ravel()[shown.index] = values[name]
    (west, north), (east, south) = grid.corner(0, 0), grid.corner(shape[1] * step, shape[0] * step)
    scales = grid.cell_size / grid.transform.a, -grid.cell_size / grid.transform.e
    caption += f"; a pixel shows the most damaged of {step} × {step} cells" * (step > 1)
    save(draw_damage(layers, classes, (west, east, south, north), scales, caption), path)
