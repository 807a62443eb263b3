"""crowdbayes heatmap"""

from pathlib import Path
from typing import Annotated

import typer

from crowdbayes._errors import InputError
from crowdbayes.cli import options
from crowdbayes.cli.console import say
from crowdbayes.cli.options import Words, option


def heatmap(
    marks: Annotated[
        list[Path], typer.Argument(help="Marks, or answers about whole tiles: tables or exports.", show_default=False)
    ],
    folder: Annotated[
        Path, option("--output", "-o", help="For heatmap.png, .html, .tif and .geojson.", metavar="FOLDER")
    ],
    reading: options.Reads,
    meaning: options.Means,
    fitting: options.Fits,
    cell_size: Annotated[float | None, option(help="For marks: the side of a cell.", metavar="METRES")] = None,
    tiles: Annotated[Path | None, option(help="Each tile's bounds, and for marks its size.", metavar="FILE")] = None,
    images: Annotated[Path | None, option(help="Images named by tile, for BCCNet.", metavar="FOLDER")] = None,
    near_miss: Annotated[float | None, option(help="Marks this near are one spot.", metavar="METRES")] = None,
    severity: Annotated[Words, option(help="The marks' labels, least severe first.", metavar="LABEL")] = None,
    threshold: Annotated[float | None, option(help="From which a whole tile counts as damaged.", metavar="P")] = None,
    alone: Annotated[bool, option("--no-spatial", help="Judge whole tiles without their neighbours.")] = False,
    workers: options.Workers = None,
    workers_out: options.WorkersOut = None,
) -> None:
    """Turn volunteers' marks on image tiles, or their answers about whole tiles, into a damage map."""
    from crowdbayes import maps
    from crowdbayes.cli.inputs import beside
    from crowdbayes.cli.results import write_result
    from crowdbayes.io.atomic import make_folder
    from crowdbayes.io.folders import check_own
    from crowdbayes.io.marks import holds_marks
    from crowdbayes.io.readers import read_answers, read_workers
    from crowdbayes.maps.mapping import patch_model
    from crowdbayes.maps.outputs import FILES

    check_own(folder, FILES)
    if images and (fitting.method != "consensus" or fitting.by or fitting.taken):
        raise InputError("with --images the model is BCCNet; leave out --method, --by, --kind and --order")
    if alone and cell_size is not None:
        raise InputError("--no-spatial does nothing for marks, since it is for answers about whole tiles; leave it out")
    model = fitting.model(meaning)
    if images:
        model = patch_model().set_params(**meaning.keywords(), n_jobs=fitting.jobs)
        model.set_params(n_iter=fitting.n_iter or model.n_iter)
    if cell_size is None and holds_marks(marks, reading.keywords()):
        raise InputError(f"{marks[0]} holds marks, which need --cell-size, the side of a cell in metres")
    table = (read_answers if cell_size is None else maps.read_marks)(marks, **reading.keywords())
    say(table.attrs["account"])
    bounds = None if tiles is None else beside(maps.read_tiles, tiles, reading, "tile")
    attributes = None if workers is None else beside(read_workers, workers, reading, "worker")
    make_folder(folder)
    result = maps.heatmap(
        table,
        bounds,
        cell_size=cell_size,
        model=model,
        images=images,
        workers=attributes,
        near_miss=near_miss,
        severity=severity or (),
        spatial=not alone,
        threshold=threshold,
    )
    say(result)
    result.save(folder)
    say(f"wrote heatmap.png, heatmap.html, heatmap.tif and heatmap.geojson in {folder}")
    if workers_out:
        write_result(result.model.workers_, workers_out)
