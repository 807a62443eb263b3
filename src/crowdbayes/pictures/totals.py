"""The picture of the totals: a dot and its interval for each class, or a panel of groups for each."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from crowdbayes.pictures.style import COLOURS, GREY, figure, short

MOST_ROWS, MOST_PANELS, MOST_NAMED = 30, 9, 24  # classes; classes with groups; groups that get a row each


def is_totals(result: Any) -> bool:
    return isinstance(result, pd.DataFrame) and {"estimate", "low", "high", "labelled"} <= set(result.columns)


def draw_totals(table: pd.DataFrame) -> Figure:
    levels = table.index.to_frame(index=False).map(str)
    named = [name for name in levels if name in ("question", "class")]
    table = table.reset_index(drop=True).assign(kind=levels[named].agg(": ".join, axis=1))
    sizes = table.groupby("kind", sort=False)["estimate"].sum()
    if len(named) == levels.shape[1]:
        rows = table.nlargest(MOST_ROWS, "estimate").sort_index()
        with figure(8, 1.4 + 0.27 * len(rows)) as picture:
            _dots(picture.subplots(), rows, rows["kind"])
            _finish(picture, table, len(rows), len(sizes))
        return picture
    table["group"] = levels.drop(columns=named).agg(", ".join, axis=1)
    kinds, groups = sizes[sizes.index.isin(sizes.nlargest(MOST_PANELS).index)].index, table["group"].unique()
    across = min(len(kinds), 2 if len(kinds) == 4 or len(groups) > MOST_NAMED else 3)
    down, few = math.ceil(len(kinds) / across), len(groups) <= MOST_NAMED
    with figure(9.5, 0.6 + down * (0.9 + 0.22 * len(groups) if few else 2.3)) as picture:
        panels = picture.subplots(down, across, squeeze=False, sharey=few).ravel()
        for axes, kind in zip(panels, kinds, strict=False):
            rows = table[table["kind"] == kind].set_index("group").reindex(groups)
            (_dots if few else _series)(axes, rows, rows.index)
            axes.set_title(short(kind, 36))
            if few and axes.get_subplotspec().is_first_col():
                axes.set_ylabel(short(", ".join(map(str, levels.columns.drop(named)))))
        for axes in panels[len(kinds) :]:
            axes.remove()
        _finish(picture, table, len(kinds), len(sizes))
    return picture


def _dots(axes: Any, rows: pd.DataFrame, names: Any) -> None:
    places = -np.arange(len(rows))
    axes.hlines(places, rows["low"], rows["high"], color=COLOURS[0], linewidth=3, alpha=0.45)
    axes.plot(rows["estimate"], places, "o", color=COLOURS[0], markersize=5, clip_on=False)
    axes.plot(rows["labelled"], places, "|", color=GREY, markersize=9, clip_on=False)
    axes.set_yticks(places, [short(name) for name in names])
    axes.set(
        xlabel=rows.attrs.get("unit", "tasks"),
        xlim=(
            min(rows[["low", "labelled"]].min().min(), 0) * 1.05,
            max(rows[["high", "labelled"]].max().max(), 0) * 1.05 or 1,
        ),
        ylim=(0.4 - len(rows), 0.6),
    )
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))


def _series(axes: Any, rows: pd.DataFrame, names: Any) -> None:
    places = np.arange(len(rows))
    axes.vlines(places, rows["low"], rows["high"], color=COLOURS[0], linewidth=min(3, 150 / len(rows)), alpha=0.45)
    axes.plot(places, rows["estimate"], "o", color=COLOURS[0], markersize=2.5)
    axes.plot(places, rows["labelled"], "_", color=GREY, markersize=min(6, 300 / len(rows)))
    ticks = places[:: math.ceil(len(rows) / 6)]
    axes.set_xticks(ticks, [short(name, 18) for name in names[ticks]], rotation=20, ha="right")
    axes.set(ylabel=rows.attrs.get("unit", "tasks"), ylim=(min(rows["low"].min(), 0), None))


def _finish(picture: Figure, table: pd.DataFrame, n_shown: int, n_classes: int) -> None:
    basis = "from the model alone" if (table["basis"] == "model").all() else "corrected by gold"
    names = f"estimate with a {table.attrs.get('confidence', 0.9):.0%} interval, {basis}", "the labels alone"
    title = f"The largest {n_shown} of {n_classes:,} classes" if n_shown < n_classes else None
    picture.legend(picture.axes[0].lines[:2], names, loc="outside upper center", ncols=2, title=title)
