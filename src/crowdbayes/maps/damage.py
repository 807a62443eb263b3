"""The picture of a damage map."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from crowdbayes.pictures.style import COLOURS, figure, short

UNKNOWN, UNSEEN = "#c4c8cc", "#6f7d8c"
SCALES = {"damage": "YlOrRd", "uncertainty": "Purples"}


def palette_of(n_classes: int, unseen: int) -> list[str]:
    damaged = (
        [COLOURS[1]] if n_classes - (unseen >= 0) == 2 else [COLOURS[at % len(COLOURS)] for at in range(n_classes)]
    )
    return [UNSEEN if at == unseen else colour for at, colour in enumerate(["#ffffff", *damaged, UNSEEN][:n_classes])]


def draw_damage(
    layers: dict[str, Any],
    classes: list[Any],
    extent: tuple[float, float, float, float],
    metres_per_degree: tuple[float, float],
    caption: str,
    unseen: int = -1,
) -> Figure:
    """layers has the arrays damage, uncertainty and label, north up and NaN where unknown. label counts in classes,
    whose first is the undamaged one. extent is (west, east, south, north); metres_per_degree is (east, north).
    unseen is the place of a class for tiles that could not be seen."""
    width, height = (extent[1] - extent[0]) * metres_per_degree[0], (extent[3] - extent[2]) * metres_per_degree[1]
    panels = [
        ("damage", "Probability of damage", SCALES["damage"]),
        ("uncertainty", "Uncertainty (0 is sure, 1 is a guess)", SCALES["uncertainty"]),
    ]
    panels += [("label", "Label", "")] * (len(classes) > 2)
    shape = float(np.clip(height / width, 0.15, 2))
    rows, columns = (len(panels), 1) if shape < 0.5 else (1, len(panels))
    size = (9, (7.2 * shape + 0.9) * rows + 0.9) if shape < 0.5 else (5.2 * columns, 3.9 * shape + 1.8)
    palette = palette_of(len(classes), unseen)
    keys = [Patch(color=UNKNOWN, label="unknown, and not undamaged: nobody gave an answer")]
    with figure(*size) as picture:
        for axes, (name, title, colours) in zip(
            picture.subplots(rows, columns, sharex=True, sharey=True), panels, strict=True
        ):
            scale = (colormaps[colours] if colours else ListedColormap(palette)).with_extremes(bad=UNKNOWN)
            low, high = (0, 1) if colours else (-0.5, len(classes) - 0.5)
            aspect = metres_per_degree[1] / metres_per_degree[0]
            image = axes.imshow(
                layers[name], scale, vmin=low, vmax=high, extent=extent, aspect=aspect, interpolation="nearest"
            )
            if name == "damage" and unseen >= 0:  # where nothing can be seen, little damage is no good news
                hidden = np.where(layers["label"] == unseen, 1, np.nan)
                axes.imshow(hidden, ListedColormap([UNSEEN]), extent=extent, aspect=aspect, interpolation="nearest")
            axes.set(title=title, xlabel="longitude (°E)", ylabel="latitude (°N)")
            axes.ticklabel_format(useOffset=False, style="plain")
            axes.xaxis.set_major_locator(MaxNLocator(4))
            axes.spines[:].set_visible(True)
            axes.label_outer()
            if colours:
                picture.colorbar(image, cax=axes.inset_axes((1.02, 0, 0.03, 1)))
            else:
                keys += [
                    Patch(facecolor=colour, edgecolor="grey", label=short(c))
                    for c, colour in zip(classes[:8], palette, strict=False)
                ]
        power = 10 ** np.floor(np.log10(width / 4))
        metres = max(step * power for step in (1, 2, 5) if step * power <= width / 4)
        length = f"{metres / 1000:g} km" if metres >= 1000 else f"{metres:g} m"
        first = picture.axes[0]
        bar = AnchoredSizeBar(first.transData, metres / metres_per_degree[0], length, "lower left", 0.5, frameon=False)
        bar.set_bbox_to_anchor((0, 0, 1, 1), picture.transFigure)  # beside the legend, where it hides no cell
        picture.add_artist(bar)
        picture.legend(handles=keys, loc="outside lower center", ncols=min(len(keys), 5))
        picture.suptitle(caption, fontsize=10)
    return picture
