"""Each cell's piece of its tile's image."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, counted, listed, optional
from crowdbayes.data.books import text
from crowdbayes.io.images import IMAGE_SUFFIXES, files_by_name, open_image
from crowdbayes.kernels.progress import track
from crowdbayes.maps.grid import Grid

SIDE, RIM = 16, 2  # pixels across a cell, and of its surroundings on each side
MOST_PATCHES = 5_000_000


def cell_patches(images: Any, tiles: pd.DataFrame, grid: Grid, cells: Any) -> Any:
    """(cells, 3, side, side) bytes, from a folder of images named by tile, or a mapping from tile to an array."""
    pillow, side = optional("PIL.Image", "neural"), SIDE + 2 * RIM
    if len(cells) > MOST_PATCHES:
        raise InputError(
            f"{len(cells):,} cells are more than the limit of {MOST_PATCHES:,} for a map with images; use larger cells"
        )
    if isinstance(images, str | os.PathLike):
        images = files_by_name(images, IMAGE_SUFFIXES)
        images |= {file.name: file for file in images.values()}
    if not isinstance(images, Mapping):
        raise InputError("images must be a folder, or a mapping from tile to an array of bytes")
    named = {text(tile): image for tile, image in images.items()}
    if absent := [tile for tile in tiles.index if text(tile) not in named]:
        raise InputError(
            f"no image for {counted(len(absent), 'tile')} ({listed(absent, 3)}); name each image after its tile"
        )
    patches, frames = np.empty((len(cells), 3, side, side), np.uint8), grid.frames(tiles)
    with track("Cutting tiles", len(tiles)) as advance:
        for tile, frame, block in zip(tiles.index, frames.T, grid.covered(frames).T, strict=True):
            source = named[text(tile)]
            image = open_image(source) if isinstance(source, Path) else pillow.fromarray(np.asarray(source))
            left, top, right, bottom = np.rint(frame * SIDE).astype(int)
            pixels = np.asarray(image.convert("RGB").resize((max(right - left, 1), max(bottom - top, 1))))
            pixels = np.pad(pixels, ((side, side), (side, side), (0, 0)), "symmetric")
            windows = np.lib.stride_tricks.sliding_window_view(pixels, (side, side), axis=(0, 1))
            numbered = grid.cells_in(block[:, None])[1]
            row, column = np.divmod(numbered, grid.n_columns)
            patches[np.searchsorted(cells, numbered)] = windows[
                row * SIDE - RIM - top + side, column * SIDE - RIM - left + side
            ]
            advance(1)
    return patches
