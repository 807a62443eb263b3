"""A damage map as one page to pan and zoom, which needs no other file and no network."""

import base64
import hashlib
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex

from crowdbayes.maps.damage import SCALES, UNKNOWN, palette_of
from crowdbayes.maps.outputs import Legend
from crowdbayes.pictures.style import template


def render_map(cells: pd.DataFrame, legend: Legend, metres: tuple[float, float]) -> str:
    """cells has name, n_answers, damage, uncertainty, label (a place in classes) and the four bounds in degrees.

    metres is to a degree, east and north.
    """
    classes, unseen = legend.classes, legend.unseen
    cells = cells.sort_values("damage", kind="stable")
    west, north = float(cells["lon_min"].min()), float(cells["lat_max"].max())
    edges = {"left": (cells["lon_min"] - west) * metres[0], "right": (cells["lon_max"] - west) * metres[0]}
    edges |= {"top": (north - cells["lat_max"]) * metres[1], "bottom": (north - cells["lat_min"]) * metres[1]}
    data: dict[str, Any] = {name: values.round(2).tolist() for name, values in edges.items()}
    data |= {name: cells[name].round(2).tolist() for name in ("damage", "uncertainty", "label")}
    data |= {
        "names": cells["name"].tolist(),
        "answers": cells["n_answers"].tolist(),
        "classes": list(map(str, classes)),
    }
    colours = {name: list(map(to_hex, colormaps[scale](np.linspace(0, 1, 51)))) for name, scale in SCALES.items()}
    data |= {"colours": colours | {"label": palette_of(len(classes), unseen)}, "unknown": UNKNOWN, "unseen": unseen}
    data |= {"west": west, "north": north, "metres": metres}
    script = files(__package__).joinpath("map.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return str(
        template("maps/map.html").render(
            caption=legend.caption, rule=legend.rule, data=data, script=script, digest=digest
        )
    )
