"""crowdbayes report"""

from pathlib import Path
from typing import Annotated, Any

from crowdbayes.cli import options
from crowdbayes.cli.console import say


def report(
    answers: options.AnswersFile,
    reading: options.Reads,
    meaning: options.Means,
    fitting: options.Fits,
    output: Annotated[Path | None, options.option("--output", "-o", help="The HTML page.", metavar="FILE")] = None,
    gold: options.Gold = None,
    truth: options.Truth = None,
    workers: options.Workers = None,
    machines: options.Machines = None,
    totals_by: Annotated[options.Words, options.option(help=options.BY_FIELD, metavar="FIELD", panel="Totals")] = None,
    tasks: options.FieldsFile = None,
    random_gold: options.IsRandom = None,
    survey: options.Survey = False,
    wide: options.Wide = False,
    title: Annotated[str | None, options.option(help="The page's heading.", metavar="TEXT")] = None,
) -> None:
    """Write one self-contained HTML page on the labels, their totals, the workers and the possible saving."""
    import sys

    from crowdbayes.cli.counts import groups
    from crowdbayes.cli.inputs import machines_in, read_inputs
    from crowdbayes.cli.subjects import new_model
    from crowdbayes.report.page import render_report, write_report

    model = new_model(fitting, meaning, options.Whole(survey=survey)) if survey or wide else fitting.model(meaning)
    data = read_inputs(
        answers,
        options.Counting(totals_by, tasks).reading(reading),
        gold=gold,
        truth=truth,
        workers=workers,
        by=fitting.attributes,
        whole=survey or wide,
        kind=fitting.taken,
    )
    settings: dict[str, Any] = {
        "model": model,
        "true_labels": data.gold,
        "truth": data.truth,
        "workers": data.workers_for(model),
    }
    settings |= {"tasks": data.export.tasks, "title": title or f"Crowd report: {data.export.account.source}"}
    settings |= {
        "totals_by": groups(totals_by or [], tasks, reading, data.export.tasks),
        "random_gold": random_gold,
    }
    settings |= machines_in(machines, reading, data, fitting.taken)
    if output is None:
        sys.stdout.buffer.write(render_report(data.export, **settings).encode())
    else:
        write_report(data.export, output, **settings)
        say(f"wrote {output}")
