"""A picture inside a page. Its words stay text, so the browser's fonts draw any script; and a phone gets its panels
one below the other."""

import base64
import io
import re
import textwrap
import warnings
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure

from crowdbayes.pictures.style import styled

NARROW, LINE = 3.8, 40  # inches, and the characters of a title that fit in them
_SVG: Any = {"svg.fonttype": "none", "svg.hashsalt": "crowdbayes"}


class Embedded(NamedTuple):
    wide: str
    narrow: str


def embedded(picture: Figure) -> Embedded:
    """It changes the picture."""
    ignoring = warnings.catch_warnings(action="ignore", category=UserWarning)  # of letters that the font lacks
    with styled(), matplotlib.rc_context(_SVG), ignoring:
        return Embedded(_address(picture), _address(_stacked(picture)))


def _stacked(picture: Figure) -> Figure:
    panels = [axes for axes in picture.axes if axes.get_subplotspec() and axes.get_label() != "<colorbar>"]
    each = picture.get_figheight() / max(panels[0].get_gridspec().nrows, 1) if panels else 1  # type: ignore[union-attr]
    grid, n_keys = picture.add_gridspec(max(len(panels), 1)), 0
    for at, axes in enumerate(panels):
        if len(panels) > 1:
            axes.set_subplotspec(grid[at])
            axes.tick_params(labelleft=True)
        axes.set_title(textwrap.fill(axes.get_title("left"), LINE), loc="left", fontsize=10)
    for legend in list(picture.legends):
        names, title = [textwrap.fill(own.get_text(), LINE) for own in legend.texts], legend.get_title().get_text()
        legend.remove()
        picture.legend(list(filter(None, legend.legend_handles)), names, loc="outside upper left", title=title or None)
        n_keys += len(names)
    picture.set_size_inches(NARROW, min(each, 3 if len(panels) > 1 else each) * max(len(panels), 1) + 0.25 * n_keys)
    return picture


def _address(picture: Figure) -> str:
    picture.savefig(
        file := io.StringIO(), format="svg", dpi=120, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
    )
    drawing = re.sub(r"font-family: [^;\"]*", "font-family: 'DejaVu Sans', Verdana, sans-serif", file.getvalue())
    drawing = re.sub(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]", "", drawing)  # which XML cannot hold
    return "data:image/svg+xml;base64," + base64.b64encode(drawing.encode()).decode()
