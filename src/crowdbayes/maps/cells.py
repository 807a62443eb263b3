"""From marks on tiles to answers about cells."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from crowdbayes._errors import InputError, counted, listed, warn
from crowdbayes.data.answers import Coded, coded
from crowdbayes.data.books import encode, fold, locate, locate_label, text
from crowdbayes.data.marks import first_of, names_something
from crowdbayes.data.numerals import numbers
from crowdbayes.data.outlines import corners_of, within
from crowdbayes.kernels.runner import spans, thread_count
from crowdbayes.maps.grid import Grid, ranges

UNMARKED, UNCLASSIFIABLE = "no_damage", "unclassifiable"
LADDER = ("minor", "light", "moderate", "major", "significant", "severe", "destroyed", "catastrophic")
NEIGHBOURS, SHIFTS = 12, 3
MOST_ANSWERS = 400_000_000


class CellAnswers(NamedTuple):
    answers: Coded  # a task is a position in cells
    cells: Any  # the numbers of all cells that a tile covers, ascending
    counts: Counter[str]  # what became of the rows of marks


def cell_answers(
    marks: pd.DataFrame,
    tiles: pd.DataFrame,
    grid: Grid,
    near_miss: float,
    severity: Sequence[Any],
    abstain: Sequence[Any],
    n_jobs: int | None,
) -> CellAnswers:
    """A volunteer's answer about a cell is their most severe mark in it; else UNMARKED, or an abstention, if they
    viewed a tile that covers its centre."""
    tile, (worker, workers) = _tile_codes(marks, tiles), encode(marks["worker"])
    if (worker < 0).any():
        raise InputError(f"row {marks.index[worker < 0][0]} of the marks has no worker; fill it in or remove the row")
    frames = grid.frames(tiles)
    blocks = grid.covered(frames)
    sizes, covered = grid.cells_in(blocks)
    cells, covered = np.unique(covered, return_inverse=True)
    label, labels = encode(marks["label"])
    abstains = _mentions(marks["label"], abstain)
    unsure = abstains | _mentions(marks.get("note", marks["label"]), abstain)
    box, outlines, begun = _shapes(marks, tiles[["width", "height"]].to_numpy()[tile].T)
    drawn = np.isfinite(box).all(axis=0) & ~abstains
    unplaced = ~drawn & ~abstains & (begun | names_something(label, labels))
    kept = drawn & (box[2:] >= 0).all(axis=0) & (box[:2] <= 1).all(axis=0)
    if (n_off := int((drawn & ~kept).sum())) > max(2, kept.sum()):
        raise InputError(
            f"{n_off:,} of {drawn.sum():,} marks lie off their images; check that x and y are pixels, and the tiles' "
            "width and height"
        )
    counts = Counter({"marks": int(kept.sum()), "marks off the image, dropped": n_off})
    counts["rows with a label and no position, read as views"] = int(
        (~drawn & ~unsure & ~unplaced & (label >= 0)).sum()
    )
    if n_unplaced := int(unplaced.sum()):
        counts["marks that cannot be placed"] = n_unplaced
        warn(
            f"{counted(n_unplaced, 'mark')} cannot be placed, first {first_of(marks, unplaced)}, so their views "
            "do not count as no damage; if such a label means that nothing is there, pass --relabel LABEL="
        )

    names = [*map(text, labels), "damage"]  # the last is for marks with no label
    order = _by_severity([names[code] for code in np.unique(label[kept])], severity)
    rank = locate_label(names, order)[label[kept]]
    own = frames[:, tile[kept]]
    box = np.tile(own[:2], (2, 1)) + np.clip(box[:, kept], 0, 1) * np.tile(own[2:] - own[:2], (2, 1))
    places = np.cumsum(kept) - 1
    outlines = {
        places[row]: frames[:2, tile[row]] + corners * (frames[2:, tile[row]] - frames[:2, tile[row]])
        for row, corners in outlines.items()
        if kept[row]
    }
    mark, cell = _marked_cells(box, blocks[:, tile[kept]], cells, grid, near_miss / grid.cell_size, n_jobs)
    inside = _inside(mark, cells[cell], outlines, grid)
    mark, cell = mark[inside], cell[inside]
    first = np.argsort(-rank[mark], kind="stable")  # since of a volunteer's answers about a cell, the first counts
    mark, cell = mark[first], cell[first]

    views = pd.DataFrame({"tile": tile, "worker": worker, "unsure": unsure, "marked": kept, "unplaced": unplaced})
    views = views.groupby(["tile", "worker"], as_index=False).any()
    views = views.assign(unsure=views["unsure"] & ~views["marked"] | views["unplaced"]).sort_values(
        "unsure", kind="stable"
    )
    counts.update({"views": len(views), "unclassifiable views": int(views["unsure"].sum())})
    viewed = views["tile"].to_numpy()
    if (total := len(mark) + int(sizes[viewed].sum())) > MOST_ANSWERS:
        raise InputError(
            f"the views make {total:,} answers about cells, and the limit is {MOST_ANSWERS:,}; use larger cells"
        )
    task, starts, at = np.empty(total, np.int32), np.cumsum(sizes) - sizes, len(mark)
    task[:at] = cell
    for span in spans(len(viewed), 1 + len(viewed) * 1_000_000 // max(total, 1)):
        part = covered[ranges(starts[viewed[span]], sizes[viewed[span]])]
        task[at : at + len(part)] = part
        at += len(part)
    repeats = np.concatenate([np.ones(len(mark), np.int64), sizes[viewed]])
    vocabulary = list(dict.fromkeys([*order, UNMARKED, UNCLASSIFIABLE]))
    silent = np.where(views["unsure"], vocabulary.index(UNCLASSIFIABLE), vocabulary.index(UNMARKED))
    who = pd.Categorical.from_codes(np.concatenate([worker[kept][mark], views["worker"]]), pd.Index(list(workers)))
    what = pd.Categorical.from_codes(np.concatenate([rank[mark], silent]), pd.Index(vocabulary))
    frame = pd.DataFrame({"task": task, "worker": who.repeat(repeats), "label": what.repeat(repeats)}, copy=False)
    return CellAnswers(replace(coded(frame, n_jobs=n_jobs), dropped={}), cells, +counts)


def _shapes(marks: pd.DataFrame, extent: Any) -> tuple[Any, dict[Any, Any], Any]:
    """As shares of the image: the box around each mark, and the corners of those with an outline, by row. And the rows
    that have any part of a position. A width with no y spans the image from top to bottom, and the other way round."""
    values = np.array(
        [
            numbers(marks[name], "row") if name in marks else np.full(len(marks), np.nan)
            for name in ("x", "y", "width", "height")
        ]
    )
    start, size = values[:2] / extent, values[2:] / extent
    across = np.isnan(start) & (np.isfinite(start) & np.isfinite(size))[::-1]
    start, end = np.where(across, 0, start), np.where(across, 1, start + np.nan_to_num(size))
    box, outlines = np.vstack([np.minimum(start, end), np.maximum(start, end)]), {}
    for row in np.flatnonzero(marks["outline"].fillna("") != "") if "outline" in marks else ():
        outlines[row] = corners = corners_of(marks["outline"].iloc[row]) / extent[:, row]
        box[:, row] = [*corners.min(axis=0), *corners.max(axis=0)]
    return box, outlines, np.isfinite(values).any(axis=0)


def _inside(mark: Any, numbered: Any, outlines: dict[Any, Any], grid: Grid) -> Any:
    """Of the cells in the box around an outline, those whose centres it covers; or else the nearest to its corners."""
    keep = np.ones(len(mark), bool)
    for at, corners in outlines.items():
        own = slice(*np.searchsorted(mark, [at, at + 1]))
        if own.stop - own.start > 1:
            centres = np.column_stack(np.divmod(numbered[own], grid.n_columns)[::-1]) + 0.5
            keep[own] = within(centres, corners)
            if not keep[own].any():
                keep[own.start + KDTree(centres).query(corners)[1]] = True
    return keep


def _tile_codes(marks: pd.DataFrame, tiles: pd.DataFrame) -> Any:
    codes, book = encode(marks["tile"])
    if (codes < 0).any():
        raise InputError(f"row {marks.index[codes < 0][0]} of the marks has no tile; fill it in or remove the row")
    places = locate(book, tiles.index)
    if (places < 0).any():
        raise InputError(
            f"no bounds for {counted(int((places < 0).sum()), 'tile')} ({listed(book[places < 0], 3)}); "
            "add them to the tiles"
        )
    return places[codes]


def _mentions(values: "pd.Series[Any]", abstain: Sequence[Any]) -> Any:
    codes, book = encode(values)
    wanted = {fold(label) for label in abstain}
    found = [UNCLASSIFIABLE in fold(entry) or bool(wanted & set(fold(entry).split("; "))) for entry in book]
    return np.array([*found, False])[codes]


def _by_severity(labels: list[str], severity: Sequence[Any]) -> list[str]:
    """From least to most severe: in the user's order, else by the usual words, else sorted."""
    if len(severity) and (unknown := [label for label in labels if locate_label([label], severity)[0] < 0]):
        raise InputError(f"severity must list every label of the marks, and lacks {listed(unknown)}")

    def key(label: str) -> int:
        usual = max((step for step, word in enumerate(LADDER) if word in fold(label)), default=-1)
        return int(locate_label([label], severity)[0]) if len(severity) else usual

    return sorted(dict.fromkeys(labels), key=key)


def _marked_cells(
    box: Any, own_blocks: Any, cells: Any, grid: Grid, radius: float, n_jobs: int | None
) -> tuple[Any, Any]:
    """Pairs of a mark and a position in cells. A box marks the cells whose centres it covers, unless tiny."""
    small = (box[2:] - box[:2] < 1).all(axis=0)
    if radius > 0 and small.any():
        points = _gathered((box[:2, small] + box[2:, small]).T / 2, radius, n_jobs).T
        box[:, small] = np.vstack([points, points])
    sizes, numbered = grid.cells_in(grid.covered(box))
    mark = np.repeat(np.arange(len(sizes)), sizes)
    places = np.minimum(np.searchsorted(cells, numbered), len(cells) - 1)
    outside = cells[places] != numbered  # in a tile's sliver, whose cell belongs to no tile: take the nearest that does
    left, top, right, bottom = own_blocks[:, mark[outside]]
    row, column = np.divmod(numbered[outside], grid.n_columns)
    row, column = np.clip(row, top, bottom - 1), np.clip(column, left, right - 1)
    places[outside] = np.searchsorted(cells, row * grid.n_columns + column)
    return mark, places


def _gathered(points: Any, radius: float, n_jobs: int | None) -> Any:
    """Moves each point to the middle of those near it, a few times over, so that marks of one spot share one cell."""
    for _ in range(SHIFTS):
        distinct, inverse, weight = np.unique(points @ [1, 1j], return_inverse=True, return_counts=True)
        spots = np.column_stack([distinct.real, distinct.imag])
        tree, moved, weight = KDTree(spots, balanced_tree=False), np.empty_like(spots), np.append(weight, 0)
        padded = np.vstack([spots, [0, 0]])
        for span in spans(len(spots), 100_000):
            near = tree.query(spots[span], NEIGHBOURS, distance_upper_bound=radius, workers=thread_count(n_jobs))[1]
            near.sort()
            moved[span] = np.einsum("pn,pnd->pd", weight[near], padded[near]) / weight[near].sum(axis=1, keepdims=True)
        points = moved[inverse]
    return points
