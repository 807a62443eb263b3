"""The damage map."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, counted, listed, real
from crowdbayes.base.model import clone, crowd_model
from crowdbayes.data.answers import Answers
from crowdbayes.data.books import as_list
from crowdbayes.data.boxes import boxed
from crowdbayes.io.atomic import PathLike
from crowdbayes.io.folders import writing_into
from crowdbayes.kinds.classes.consensus.estimator import Consensus
from crowdbayes.kinds.classes.estimator import Estimator, check_classes_model, fit_of
from crowdbayes.maps import outputs
from crowdbayes.maps.cells import UNCLASSIFIABLE, UNMARKED, cell_answers
from crowdbayes.maps.grid import Grid, grid_of_tiles, grid_over
from crowdbayes.maps.inputs import checked_tiles, n_resized
from crowdbayes.maps.patches import cell_patches
from crowdbayes.maps.tiles import TileMap, tile_map


@dataclass(frozen=True, repr=False)
class Heatmap:
    """What `heatmap` returns.

    Attributes:
        cells: By cell, without those of which nothing is known: row and column from the north-west, the lon and lat
            of the centre, n_answers, label, damage (the probability of any class but the unmarked one), and p_<class>.
            Where cells are tiles, it is by task and has no row and column.
        answers: What the marks became. A task is a cell.
        model: The fitted model.
        counts: What became of the marks or answers, and how many cells are unknown.
    """

    cells: pd.DataFrame
    answers: Answers
    model: Estimator
    counts: dict[str, int]
    _grid: Grid
    _undamaged: Any
    _tiles: TileMap | None = None

    def save(self, folder: PathLike) -> None:
        """Writes heatmap.png, heatmap.html, heatmap.tif and heatmap.geojson. They replace only an earlier map."""
        with writing_into(folder, outputs.FILES):
            self._write(folder)

    def _write(self, folder: PathLike) -> None:
        grid, method = self._grid, type(self.model).__name__
        if self._tiles is None:
            marks = counted(self.counts.get("marks", 0), "mark")
            caption = f"Cells of {grid.cell_size:g} m, labelled by {method} from {marks}"
            legend = outputs.Legend(caption, sorted(self.model.classes_, key=lambda name: name != self._undamaged))
            pixels, tiles, (row, column) = self.cells, None, (self.cells[name].to_numpy() for name in ("row", "column"))
            outputs.write_geojson(
                pixels, lambda span: grid.bounds(column[span], row[span]), Path(folder, "heatmap.geojson")
            )
        else:
            caption = (
                f"Tiles of {grid.cell_size:.0f} m, labelled by {method} from {counted(len(self.answers), 'answer')}"
            )
            classes, bounds = list(self.cells["label"].cat.categories), self._tiles.bounds.reset_index(drop=True)
            legend = outputs.Legend(caption, classes, -1 if classes[-1] not in self._tiles.unseen else len(classes) - 1)
            legend = legend._replace(cut=self._tiles.cut)
            tiles = self.cells.reset_index().join(bounds)
            sizes, numbers = grid.cells_in(grid.covered(grid.frames(bounds)))
            pixels = tiles.iloc[np.repeat(np.arange(len(tiles)), sizes)].drop(columns=bounds.columns)
            pixels = pixels.assign(row=numbers // grid.n_columns, column=numbers % grid.n_columns)
            outputs.write_geojson(tiles, lambda span: bounds.iloc[span], Path(folder, "heatmap.geojson"))
        outputs.write_geotiff(pixels, grid, Path(folder, "heatmap.tif"))
        outputs.write_picture(pixels, grid, legend, Path(folder, "heatmap.png"))
        outputs.write_page(pixels, grid, legend, Path(folder, "heatmap.html"), tiles)

    def __repr__(self) -> str:
        damaged, size = int((self.cells["damage"] > 0.5).sum()), self._grid.cell_size
        cells = (
            f"{counted(len(self.cells), 'tile')} of {size:.0f}"
            if self._tiles
            else f"{counted(len(self.cells), 'cell')} of {size:g}"
        )
        order = getattr(self.model, "order", None)
        lines = [f"{cells} m, {damaged:,} probably damaged"]
        lines += [
            f"  classes: {listed(self.model.classes_)}" if order is None else f"  grades, lowest first: {listed(order)}"
        ]
        lines += [f"  {what}: {n:,}" for what, n in self.counts.items()]
        return "\n".join(lines + [f"  {note}" for note in (self._tiles.notes if self._tiles else ())])


def patch_model() -> Any:
    """The default model for a map with images. Cells are many and small, so batches are large."""
    from crowdbayes.neural import BCCNet

    return BCCNet(batch_size=256, patience=8)


def heatmap(
    marks: pd.DataFrame,
    tiles: pd.DataFrame | None = None,
    *,
    cell_size: float | None = None,
    model: Estimator | None = None,
    images: Any = None,
    workers: pd.DataFrame | None = None,
    near_miss: float | None = None,
    severity: Sequence[Any] = (),
    spatial: bool = True,
    threshold: float | None = None,
) -> Heatmap:
    """Turns marks into answers about the cells of a grid, and aggregates those. Or maps answers about whole tiles.

    A cell that a volunteer viewed and left unmarked gets their answer "no_damage". A view that says "unclassifiable",
    or one of the model's abstain labels, is an abstention.

    Answers about whole tiles have the columns task, worker and label, and need no cell_size. "no" is no damage, "maybe"
    lies between that and "yes", and "bad_imagery" says that nothing can be seen. For other words, give the model an
    order that starts with the undamaged class.

    Args:
        marks: As `read_marks` returns. x and y are pixels from the tile's top-left corner; a box's are its top-left.
        tiles: As `read_tiles` returns. It can be left out if the marks' export holds the bounds, or the tasks' ids
            are zoom-x-y.
        cell_size: In metres.
        model: Any estimator, which is copied. The default is `Consensus()`, or `BCCNet()` with images. Its
            label_classes can merge the marks' labels into classes.
        images: A folder of images named by tile, or arrays by tile. BCCNet then also maps tiles that nobody viewed.
        near_miss: Marks within this many metres are about one spot, and go to one cell. Half a cell by default.
        severity: The marks' labels from least to most severe, to choose among one volunteer's marks in one cell.
        spatial: For whole tiles: whether their neighbours count, as far as the answers show that they should.
        threshold: For whole tiles: the probability from which one is labelled as damaged. By default it is the one
            with the best expected F1, which is under a half, since damage is rare and easily missed.
    """
    marks = boxed(marks) if isinstance(marks, pd.DataFrame) else marks
    if isinstance(marks, pd.DataFrame) and not {"x", "y"} & set(marks.columns) and cell_size is None:
        if images is not None or near_miss is not None:
            raise InputError("images and near_miss are for marks; answers about whole tiles take neither")
        usual = Consensus() if model is None else check_classes_model(model)
        found = tile_map(marks, tiles, usual, workers, as_list(severity), spatial, threshold)
        grid = grid_of_tiles(found.bounds)
        return Heatmap(found.cells, Answers(found.answers), found.model, found.counts, grid, None, found)
    if threshold is not None:
        raise InputError("threshold is for answers about whole tiles; a cell of marks gets its most probable class")
    if not isinstance(marks, pd.DataFrame) or {"tile", "worker", "x", "y", "label"} - set(marks.columns):
        raise InputError(
            "marks must be a DataFrame with the columns tile, worker, x, y and label; "
            "answers about whole tiles take no cell_size"
        )
    if cell_size is None:
        raise InputError("marks need cell_size (--cell-size), the side of a cell in metres")
    if marks.empty:
        raise InputError("there are no marks, and no views")
    if model is None and images is not None:
        model = patch_model()
    template = Consensus() if model is None else check_classes_model(model)
    if (images is None) != (crowd_model(template) is template):
        raise InputError("BCCNet needs the tiles' images, and no other model can use them")
    table = checked_tiles(tiles, marks)
    grid = grid_over(table, cell_size)
    radius = real("near_miss", cell_size / 2 if near_miss is None else near_miss, 0, 100 * cell_size)
    answers, cells, counts = cell_answers(
        marks, table, grid, radius, as_list(severity), as_list(template.abstain), template.n_jobs
    )
    if n := n_resized(table, marks):
        counts["tiles whose size in pixels is not their export's, which shifts their marks"] = n
    if UNMARKED not in answers.labels:
        raise InputError(
            "no cell was viewed and left unmarked, so there is nothing to tell damage from; use smaller cells"
        )
    fitted = clone(template, abstain=[UNCLASSIFIABLE] if UNCLASSIFIABLE in answers.labels else None)
    more = {} if images is None else {"features": cell_patches(images, table, grid, cells)}
    fit = fit_of(fitted.fit(Answers(answers), workers=workers, **more))
    scheme = fit.scorer.scheme
    votes = (scheme.label_class >= 0)[scheme.label_codes(answers.labels)][answers.label]
    n_votes = np.zeros(len(cells), np.int32)
    n_votes[answers.tasks] = np.add.reduceat(votes, answers.indptr[:-1], dtype=np.int32)
    known = (n_votes[fit.tasks] > 0) | (images is not None)
    tasks, probas = fit.tasks[known], fit.probas[known]
    row, column = np.divmod(cells[tasks], grid.n_columns)
    undamaged = int(scheme.class_codes(pd.Index([UNMARKED]), "the model")[0])
    (lon, lat), names = grid.corner(column + 0.5, row + 0.5), pd.Index(list(scheme.classes))
    columns = {"row": row, "column": column, "lon": lon, "lat": lat, "n_answers": n_votes[tasks]}
    columns |= {"label": pd.Categorical.from_codes(scheme.decide(probas)[0], names), "damage": 1 - probas[:, undamaged]}
    columns |= {f"p_{name}": probas[:, j] for j, name in enumerate(names)}
    counts["unknown cells"] = len(cells) - len(tasks)
    table = pd.DataFrame(columns, tasks.rename("cell"))
    return Heatmap(table, Answers(answers), fitted, dict(counts), grid, scheme.classes[undamaged])
