"""The picture of one image's marks, with their consensus."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from crowdbayes._errors import InputError, counted, listed, quoted, warn
from crowdbayes.data.books import locate, text
from crowdbayes.data.marks import checked_marks, positions
from crowdbayes.io.atomic import PathLike
from crowdbayes.io.export import Export
from crowdbayes.io.images import IMAGE_SUFFIXES, files_by_name, image_of, open_image
from crowdbayes.kernels.arrays import first_faults
from crowdbayes.kinds.marks.estimator import MarkConsensus
from crowdbayes.pictures.style import COLOURS, figure, save, short

MARKED, DOUBTED = "#8a939c", "#E69F00"
PALETTE = [COLOURS[at] for at in (0, 1, 2, 3, 5, 6)]
FAINT, MOST_NAMED = 0.1, 30  # a candidate under the first is not drawn; and beyond so many, none has its figure
HALO = [withStroke(linewidth=3, foreground="white")]


def plot_marks(
    model: MarkConsensus,
    marks: pd.DataFrame | Export,
    task: Hashable | None = None,
    *,
    images: PathLike | None = None,
    path: PathLike | None = None,
) -> Figure:
    """Draws every worker's marks on one image, and the objects that a fit to them found.

    Args:
        task: By default the image with the least confidence.
        images: A folder of images named by task, of which this one goes behind the marks.
    """
    table, objects = model.table_, model.objects_
    task = table["confidence"].where(table.index.isin(objects["task"]), 2).idxmin() if task is None else task
    if (place := locate(pd.Index([task]), table.index)[0]) < 0:
        raise InputError(f"there is no task {quoted(task)}; the tasks are {listed(table.index, 4)}")
    behind = None
    if images is not None:
        if file := image_of(text(task), files_by_name(images, IMAGE_SUFFIXES)):
            behind = np.asarray(open_image(file))
        else:
            warn(f"{images} has no image named {quoted(task)}, so the marks are drawn on white")
    with figure(7.5, 6.5) as picture:
        axes = picture.subplots()
        if behind is not None:
            axes.imshow(behind, cmap="gray", extent=(0, behind.shape[1], behind.shape[0], 0))
        keys = draw_marks(axes, model, objects, checked_marks(marks), table.index[place])
        picture.set_figheight(1.1 + 6.9 * float(np.clip(axes.get_data_ratio(), 0.2, 1.2)))
        picture.legend(handles=keys, loc="outside lower center", ncols=min(len(keys), 4))
    if path is not None:
        save(picture, path)
    return picture


def draw_marks(axes: Any, model: MarkConsensus, objects: pd.DataFrame, marks: pd.DataFrame, task: Any) -> list[Any]:
    """Returns the keys for a legend."""
    places, drawn, faults = positions(marks[locate(pd.Index(marks["task"]), pd.Index([task])) == 0], model.shape_)
    places, boxes = places[drawn & first_faults(faults)[1]], model.shape_ == "boxes"
    names = objects.loc[objects["confidence"] > 0.5, "label"].value_counts().index
    objects = objects[(objects["task"] == task) & (objects["confidence"] > FAINT)]
    real = objects["confidence"] > 0.5
    keys = [_drawn(axes, places, "a worker's mark", MARKED, 0.7, "-")]
    groups = [("doubtful", DOUBTED, "--", objects[~real])]
    groups += [
        (name, PALETTE[at % 6], "-", objects[real & (objects["label"] == name)]) for at, name in enumerate(names)
    ]
    for name, colour, style, own in groups:
        corners = own[["x", "y"]].to_numpy()
        if len(own):
            shapes = np.hstack([corners, corners + own[["width", "height"]].to_numpy()]) if boxes else corners
            keys.append(_drawn(axes, shapes, short(name), colour, 1.8, style))
        for corner, chance in zip(corners, own["confidence"], strict=True):
            if len(objects) <= MOST_NAMED and chance < 0.995:
                look = {"color": colour, "fontsize": 8, "path_effects": HALO, "textcoords": "offset points"}
                axes.annotate(f"{chance:.0%}", corner, (0, 3) if boxes else (6, 6), **look)
    views = counted(int(model.table_["n_answers"].loc[task]), "worker")
    axes.set(title=f"{short(task, 32)}: {counted(int(real.sum()), 'object')} from {views}", aspect="equal")
    axes.autoscale_view()
    axes.yaxis.set_inverted(True)
    axes.spines[:].set_visible(True)
    return keys[:9]


def _drawn(axes: Any, places: Any, name: str, colour: str, width: float, style: Any) -> Any:
    if places.shape[1] == 4:
        rings = places[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
        axes.add_collection(
            PolyCollection(rings, facecolors="none", edgecolors=colour, linewidths=width, linestyles=style)
        )
        return Line2D([], [], color=colour, linewidth=width, linestyle=style, label=name)
    if width < 1:
        return axes.scatter(*places.T, 5, colour, linewidths=0, label=name)
    return axes.scatter(
        *places.T, 90, facecolors="none", edgecolors=colour, linewidths=1.4, linestyles=style, label=name
    )
