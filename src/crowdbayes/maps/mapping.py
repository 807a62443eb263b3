"""The damage map."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, counted, listed, real
from crowdbayes.data.answers import Answers
from crowdbayes.data.books import as_list
from crowdbayes.io.atomic import PathLike, make_folder
from crowdbayes.maps import outputs
from crowdbayes.maps.cells import UNCLASSIFIABLE, UNMARKED, cell_answers
from crowdbayes.maps.grid import Grid, grid_over
from crowdbayes.maps.inputs import checked_tiles
from crowdbayes.maps.patches import cell_patches
from crowdbayes.models.base import Estimator, clone, crowd_model, fit_of
from crowdbayes.models.consensus.estimator import Consensus
from crowdbayes.retirement.policy import check_model


@dataclass(frozen=True, repr=False)
class Heatmap:
    """What `heatmap` returns.

    Attributes:
        cells: By cell, without those of which nothing is known: row and column from the north-west, the lon and lat
            of the centre, n_answers, label, damage (the probability of any class but the unmarked one), and p_<class>.
        answers: What the marks became. A task is a cell.
        model: The fitted model.
        counts: What became of the marks, and how many cells are unknown.
    """

    cells: pd.DataFrame
    answers: Answers
    model: Estimator
    counts: dict[str, int]
    _grid: Grid
    _undamaged: Any

    def save(self, folder: PathLike) -> None:
        """Writes heatmap.png, heatmap.tif and heatmap.geojson."""
        make_folder(folder)
        marks = counted(self.counts.get("marks", 0), "mark")
        caption = f"Cells of {self._grid.cell_size:g} m, labelled by {type(self.model).__name__} from {marks}"
        outputs.write_geotiff(self.cells, self._grid, Path(folder, "heatmap.tif"))
        outputs.write_geojson(self.cells, self._grid, Path(folder, "heatmap.geojson"))
        classes = sorted(self.model.classes_, key=lambda name: name != self._undamaged)
        outputs.write_picture(self.cells, self._grid, classes, caption, Path(folder, "heatmap.png"))

    def __repr__(self) -> str:
        damaged = int((self.cells["damage"] > 0.5).sum())
        lines = [f"{counted(len(self.cells), 'cell')} of {self._grid.cell_size:g} m, {damaged:,} probably damaged"]
        lines += [f"  classes: {listed(self.model.classes_)}", *(f"  {what}: {n:,}" for what, n in self.counts.items())]
        return "\n".join(lines)


def patch_model() -> Any:
    """The default model for a map with images. Cells are many and small, so batches are large."""
    from crowdbayes.neural import BCCNet

    return BCCNet(batch_size=256, patience=8)


def heatmap(
    marks: pd.DataFrame,
    tiles: pd.DataFrame | None = None,
    *,
    cell_size: float,
    model: Estimator | None = None,
    images: Any = None,
    workers: pd.DataFrame | None = None,
    near_miss: float | None = None,
    severity: Sequence[Any] = (),
) -> Heatmap:
    """Turns marks into answers about the cells of a grid, and aggregates those.

    A cell that a volunteer viewed and left unmarked gets their answer "no_damage". A view that says "unclassifiable",
    or one of the model's abstain labels, is an abstention.

    Args:
        marks: As `read_marks` returns. x and y are pixels from the tile's top-left corner; a box's are its top-left.
        tiles: As `read_tiles` returns. It can be left out if the marks' export holds the bounds.
        cell_size: In metres.
        model: Any estimator, which is copied. The default is `Consensus()`, or `BCCNet()` with images. Its
            label_classes can merge the marks' labels into classes.
        images: A folder of images named by tile, or arrays by tile. BCCNet then also maps tiles that nobody viewed.
        near_miss: Marks within this many metres are about one spot, and go to one cell. Half a cell by default.
        severity: The marks' labels from least to most severe, to choose among one volunteer's marks in one cell.
    """
    if not isinstance(marks, pd.DataFrame) or {"tile", "worker", "x", "y", "label"} - set(marks.columns):
        raise InputError("marks must be a DataFrame with the columns tile, worker, x, y and label")
    if marks.empty:
        raise InputError("there are no marks, and no views")
    if model is None and images is not None:
        model = patch_model()
    template = Consensus() if model is None else check_model(model)
    if (images is None) != (crowd_model(template) is template):
        raise InputError("BCCNet needs the tiles' images, and no other model can use them")
    table = checked_tiles(tiles, marks)
    grid = grid_over(table, cell_size)
    radius = real("near_miss", cell_size / 2 if near_miss is None else near_miss, 0, 100 * cell_size)
    answers, cells, counts = cell_answers(
        marks, table, grid, radius, as_list(severity), as_list(template.abstain), template.n_jobs
    )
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
    table = pd.DataFrame(columns, tasks.rename("cell"), copy=False)
    return Heatmap(table, Answers(answers), fitted, dict(counts), grid, scheme.classes[undamaged])
