"""The look that all pictures share, and their files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.figure import Figure

from crowdbayes._errors import figure_of, optional
from crowdbayes.io.atomic import PathLike, replacing
from crowdbayes.io.endings import PICTURE, check_written

COLOURS = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"  # Okabe and Ito's: colour-safe
GREY = "#777777"

_STYLE: Any = {
    "axes.prop_cycle": cycler("color", COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "font.size": 9.5,
    "legend.frameon": False,
    "text.parse_math": False,  # a label such as "$5 to $10" is text
}


@contextmanager
def figure(width: float, height: float) -> Iterator[Figure]:
    """A figure that pyplot does not know of, so that no window opens and no global setting changes."""
    with matplotlib.rc_context(_STYLE):
        yield Figure((width, height), layout="constrained")


def short(label: Any, most: int = 28) -> str:
    words = " ".join(str(label).split()).lstrip("_")  # a legend hides what starts with an underscore
    return words if len(words) <= most else words[: most - 1] + "…"


def save(picture: Figure, path: PathLike) -> None:
    check_written(path, PICTURE)
    with matplotlib.rc_context(_STYLE), replacing(path) as file:
        picture.savefig(file, format=Path(path).suffix[1:].lower(), dpi=130)


def template(name: str) -> Any:
    """One of this folder's pages, in which users' text stays text."""
    jinja2 = optional("jinja2", "plot")
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    pages.filters.update(n="{:,.0f}".format, percent="{:.0%}".format, fine="{:.3f}".format, figure=figure_of)
    return pages.get_template(name)
