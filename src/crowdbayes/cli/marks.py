"""crowdbayes marks"""

from pathlib import Path
from typing import Annotated, Any

import typer

import crowdbayes as cb
from crowdbayes._errors import InputError, one_of
from crowdbayes.cli import options
from crowdbayes.cli.console import say
from crowdbayes.cli.options import option


def marks(
    drawings: Annotated[
        list[Path], typer.Argument(help="Tables of marks, or exports with drawings.", show_default=False)
    ],
    reading: options.Reads,
    output: options.Output = None,
    coco_out: Annotated[Path | None, option(help="Write the objects above 0.5 as COCO JSON.", metavar="FILE")] = None,
    plot: Annotated[Path | None, option(help="Draw one image's marks and objects.", metavar="FILE")] = None,
    task: Annotated[str | None, option(help="The image to draw; by default the least certain.", metavar="ID")] = None,
    images: Annotated[Path | None, option(help="Images named by task, for --plot and COCO.", metavar="FOLDER")] = None,
    kind: Annotated[
        str | None, option(help="points, boxes or outlines; else points or boxes, as most are.", metavar="NAME")
    ] = None,
    repeats: Annotated[
        str, option(help="Of a worker's views of one image: first, last or all.", metavar="WHICH")
    ] = "first",
    truth: Annotated[Path | None, option(help="Known objects, which only score the result.", metavar="FILE")] = None,
    gold: options.Gold = None,
    within: options.Within = None,
    workers_out: options.WorkersOut = None,
    save_model: options.SaveModel = None,
    jobs: options.Jobs = None,
) -> None:
    """Find the objects that drawn marks are about, each with its chance of being real."""
    from crowdbayes.cli import inputs, measures, results
    from crowdbayes.io.images import described_images

    if task is not None and plot is None:
        raise InputError("--task chooses the image for --plot; pass that too")
    shape = kind and one_of("--kind", kind.casefold(), (*options.DRAWINGS, "outlines"))
    if (outlines := shape == "outlines") and (plot or within):
        raise InputError("--plot and --within are for points and boxes")
    radius = options.radius(within)
    results.drawer(plot)
    data = inputs.read_inputs(drawings, reading, gold=gold, truth=truth, kind="outlines" if outlines else "points")
    model: Any = cb.MarkConsensus(shape=shape, repeats=repeats, n_jobs=jobs).fit(data.export, data.gold)
    if outlines:
        measures.describe_whole(model, data.answers(), data.truth, data.gold)
    else:
        measures.describe_marks(model, data, radius)
    if plot:
        cb.plot_marks(model, data.export, task, images=images, path=plot)
        say(f"wrote {plot}")
    if coco_out:
        sizes = data.export.sizes if images is None else described_images(images, model.table_.index)
        model.save_coco(coco_out, images=sizes)
        say(f"wrote {coco_out}")
    kept = data.export.tasks[reading.keep] if reading.keep and data.export.tasks is not None else None
    results.write_fit(model, model.objects_.set_index("task"), output, save_model, workers_out, kept)
