"""crowdbayes convert"""

from pathlib import Path
from typing import Annotated

from crowdbayes._errors import InputError
from crowdbayes.cli import options
from crowdbayes.cli.console import say


def convert(
    answers: options.AnswersFile,
    reading: options.Reads,
    output: options.Output = None,
    marks: Annotated[bool, options.option("--marks", help="Write the drawn marks, and not the choices.")] = False,
    gold_out: Annotated[Path | None, options.option(help="Write what --gold-from finds here.", metavar="FILE")] = None,
    attributes_out: Annotated[
        Path | None, options.option(help="Write the workers' attributes here.", metavar="FILE")
    ] = None,
) -> None:
    """Turn an export into a plain table of task, worker and label."""
    from crowdbayes.cli.results import with_fields, write_result
    from crowdbayes.io.readers import read_export
    from crowdbayes.io.writers import write_table

    export = read_export(answers, **reading.keywords(), marks=marks)
    say(export.account)
    if marks and export.marks is None:
        raise InputError(f"{export.account.source} holds no drawn marks")
    if gold_out and export.gold is None:
        raise InputError("--gold-out needs --gold-from")
    if attributes_out and export.workers is None:
        raise InputError(f"{export.account.source} gives no attributes; name their columns with --attribute")
    if gold_out and export.gold is not None:
        write_result(export.gold.to_frame("truth"), gold_out)
    if attributes_out and export.workers is not None:
        write_result(export.workers, attributes_out)
    if export.marks is not None:
        say("The result has a row for each mark, and one with no position for each view without marks.")
        write_table(with_fields(export.marks, export.tasks if reading.keep else None, "tile"), output)
    else:
        write_table((with_fields(frame, export.tasks) for frame in export.frames()), output)
