"""The look that all pictures share, and their files."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd
from cycler import cycler
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from crowdbayes._errors import figure_of, optional
from crowdbayes.io.atomic import PathLike, replacing
from crowdbayes.io.endings import PICTURE, check_written

COLOURS = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"  # Okabe and Ito's: colour-safe
GREY = "#777777"
RULES = {"bayes": "Bayes threshold", "margin": "lead in votes", "fixed": "fixed count"}
WIDER_FONTS = {"Noto Sans CJK JP", "Hiragino Sans", "Yu Gothic", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS"}

_STYLE: Any = {
    "axes.prop_cycle": cycler("color", COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "font.size": 9.5,
    "font.family": ["DejaVu Sans", *sorted({font.name for font in fontManager.ttflist} & WIDER_FONTS)],
    "legend.frameon": False,
    "text.parse_math": False,  # a label such as "$5 to $10" is text
}


def styled() -> AbstractContextManager[None]:
    return matplotlib.rc_context(_STYLE)


@contextmanager
def figure(width: float, height: float) -> Iterator[Figure]:
    """A figure that pyplot does not know of, so that no window opens and no global setting changes."""
    with styled():
        yield Figure((width, height), layout="constrained")


def short(label: Any, most: int = 28) -> str:
    """Long ids often differ only at their ends, so the middle goes."""
    words = " ".join(str(label).split()).lstrip("_")  # a legend hides what starts with an underscore
    return words if len(words) <= most else words[: most - 1 - most // 3] + "…" + words[-(most // 3) :]


def save(picture: Figure, path: PathLike) -> None:
    check_written(path, PICTURE)
    with styled(), replacing(path) as file:
        picture.savefig(file, format=Path(path).suffix[1:].lower(), dpi=130)


def template(name: str) -> Any:
    """A page, by its path in the package, in which users' text stays text."""
    jinja2 = optional("jinja2", "plot")
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("crowdbayes", "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    pages.filters.update(
        n="{:,.0f}".format, percent="{:.0%}".format, fine="{:.3f}".format, figure=figure_of, short=short
    )
    return pages.get_template(name)


def draw_workers(axes: Any, workers: pd.DataFrame, x: str, y: str) -> None:
    sizes = 6 + 90 * workers["n_answers"] / workers["n_answers"].max()
    axes.scatter(workers[x], workers[y], sizes, COLOURS[2], alpha=0.55, linewidths=0, rasterized=len(sizes) > 500)
    axes.set(title="Workers, with an area for their answers", xlabel=x.replace("_", " "), ylabel=y.replace("_", " "))
