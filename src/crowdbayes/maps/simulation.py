"""A simulated disaster with known truth, marked by simulated volunteers who miss, exaggerate and misplace."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crowdbayes._errors import real, whole
from crowdbayes.maps.grid import METRES_PER_DEGREE, ranges

PIXELS, CELLS = 96, 8  # across a tile
TILE_METRES, NORTH, WEST = 240.0, 15.4, -61.4
SEVERITIES = np.array(["minor", "severe"])


class Disaster(NamedTuple):
    """Simulated marks and tiles; the damaged buildings' lon, lat and severity; and the tiles' images, if asked for."""

    marks: pd.DataFrame
    tiles: pd.DataFrame
    buildings: pd.DataFrame
    images: dict[str, Any] | None


def simulate_disaster(
    side: int = 8,
    n_workers: int = 40,
    *,
    views: int = 6,
    damaged: float = 0.04,
    unviewed: float = 0.0,
    images: bool = False,
    seed: int = 0,
) -> Disaster:
    """A square of side × side tiles of 240 m, which suits cells of 30 m.

    Args:
        views: Volunteers for each tile.
        damaged: Damaged buildings per cell of 30 m. They cluster along a storm's track.
        unviewed: The share of tiles that nobody views.
    """
    n_tiles, rng = whole("side", side, 1) ** 2, np.random.default_rng(whole("seed", seed, 0))
    views = min(whole("views", views, 1), whole("n_workers", n_workers, 1))
    row, column = np.divmod(np.arange(n_tiles), side)
    down = TILE_METRES / METRES_PER_DEGREE
    across = down / np.cos(np.radians(NORTH - side * down / 2))
    names = pd.Index([f"tile{number:0{len(str(n_tiles))}}" for number in range(n_tiles)], name="tile")
    bounds = {
        "lon_min": WEST + column * across,
        "lon_max": WEST + (column + 1) * across,
        "lat_min": NORTH - (row + 1) * down,
        "lat_max": NORTH - row * down,
    }
    tiles = pd.DataFrame({"width": PIXELS, "height": PIXELS, **bounds}, names)

    n_damaged = max(1, round(real("damaged", damaged, 0, 1) * n_tiles * CELLS**2))
    east = rng.random(n_damaged)
    spots = side * np.array([east, (0.25 + 0.5 * east + 0.15 * rng.standard_normal(n_damaged)) % 1])  # in tiles
    spots = spots[:, np.argsort(spots[1].astype(int) * side + spots[0].astype(int))]
    home, severe = spots[1].astype(int) * side + spots[0].astype(int), rng.random(n_damaged) < 0.4
    buildings = pd.DataFrame(
        {"lon": WEST + spots[0] * across, "lat": NORTH - spots[1] * down, "severity": SEVERITIES[severe * 1]}
    )

    sight, inflation = rng.beta(3, 2, n_workers), rng.beta(1, 3, n_workers)
    false_marks = np.where(rng.random(n_workers) < 0.2, rng.uniform(5, 15, n_workers), rng.exponential(0.4, n_workers))
    aim = rng.uniform(0.5, 2.5, n_workers)  # pixels, of 2.5 m
    seen = np.sort(rng.permutation(n_tiles)[: max(1, round(n_tiles * (1 - real("unviewed", unviewed, 0, 1, "[)"))))])
    tile = np.repeat(seen, views)
    worker = np.concatenate([rng.choice(n_workers, views, replace=False) for _ in seen])
    gave_up = rng.random(len(tile)) < 0.02
    per_tile = np.bincount(home, minlength=n_tiles)
    sizes = per_tile[tile] * ~gave_up
    view, building = np.repeat(np.arange(len(tile)), sizes), ranges((np.cumsum(per_tile) - per_tile)[tile], sizes)
    found = rng.random(len(view)) < sight[worker[view]] * np.where(severe[building], 1, 0.7)
    view, building = view[found], building[found]
    points = spots[:, building] % 1 * PIXELS + aim[worker[view]] * rng.standard_normal((2, len(view)))
    invented = np.repeat(np.arange(len(tile)), rng.poisson(false_marks[worker]) * ~gave_up)
    view, points = np.append(view, invented), np.hstack([points, PIXELS * rng.random((2, len(invented)))])
    worse = np.append(severe[building], np.zeros(len(invented), bool)) | (
        rng.random(len(view)) < inflation[worker[view]]
    )
    idle = np.setdiff1d(np.arange(len(tile)), view)
    marks = pd.concat(
        [
            pd.DataFrame(
                {"view": view, "x": points[0].round(1), "y": points[1].round(1), "label": SEVERITIES[worse * 1]}
            ),
            pd.DataFrame({"view": idle, "label": pd.Series("unclassifiable", range(len(idle))).where(gave_up[idle])}),
        ]
    ).sort_values("view", kind="stable", ignore_index=True)
    view = marks.pop("view").to_numpy()
    marks.insert(0, "worker", worker[view])
    marks.insert(0, "tile", names[tile[view]])
    pictures = (
        {name: _image(rng, spots[:, home == at] % 1 * PIXELS, severe[home == at]) for at, name in enumerate(names)}
        if images
        else None
    )
    return Disaster(marks, tiles, buildings, pictures)


def _image(rng: np.random.Generator, spots: Any, severe: Any) -> Any:
    """Green land with pale roofs. A damaged building is a patch of rubble, and a minor one keeps part of its roof."""
    land = np.kron(rng.normal(0, 10, (PIXELS // 8, PIXELS // 8, 1)), np.ones((8, 8, 1))) + np.array([80, 110, 70])
    for x, y in rng.integers(2, PIXELS - 3, (12, 2)):
        land[y - 2 : y + 3, x - 2 : x + 3] = rng.normal([185, 175, 170], 20)
    for (x, y), destroyed in zip(spots.T.astype(int), severe, strict=True):
        site = land[max(y - 2, 0) : y + 3, max(x - 2, 0) : x + 3]
        broken = rng.random((*site.shape[:2], 1)) < (0.9 if destroyed else 0.5)
        site[:] = np.where(broken, rng.normal([125, 90, 70], 30, site.shape), [185, 175, 170])
    return np.clip(land + rng.normal(0, 10, land.shape), 0, 255).astype(np.uint8)
