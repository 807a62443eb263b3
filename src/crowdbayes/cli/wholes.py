"""crowdbayes spans and leaderboard"""

from pathlib import Path
from typing import Annotated, Any

import crowdbayes as cb
from crowdbayes.cli import options
from crowdbayes.cli.console import say
from crowdbayes.cli.options import option

Repeats = Annotated[str, option(help="Of a worker's answers to one task: first, last or all.", metavar="WHICH")]


def spans(
    answers: options.AnswersFile,
    reading: options.Reads,
    output: options.Output = None,
    texts: Annotated[Path | None, option(help="A table of task and text.", metavar="FILE")] = None,
    conll_out: Annotated[Path | None, option(help="Write a tag for each token.", metavar="FILE")] = None,
    jsonl_out: Annotated[Path | None, option(help="Write JSON lines for spaCy or Prodigy.", metavar="FILE")] = None,
    repeats: Repeats = "first",
    gold: options.Gold = None,
    truth: options.Truth = None,
    machines: options.Machines = None,
    workers_out: options.WorkersOut = None,
    save_model: options.SaveModel = None,
) -> None:
    """Find the spans that workers marked in texts, each with its chance of being right."""
    from crowdbayes.cli import inputs, measures, results
    from crowdbayes.io.readers import read_texts

    data = inputs.read_inputs(answers, reading, gold=gold, truth=truth, kind="spans")
    given = inputs.machines_in(machines, reading, data, "spans")
    given["texts"] = None if texts is None else inputs.beside(read_texts, texts, reading, "task")
    model = cb.SpanConsensus(repeats=repeats).fit(data.answers(), data.gold, **given)
    measures.describe_whole(model, data.answers(), data.truth, data.gold)
    for path, write in ((conll_out, model.save_conll), (jsonl_out, model.save_jsonl)):
        if path:
            write(path)
            say(f"wrote {path}")
    results.write_fit(model, model.spans_.set_index("task"), output, save_model, workers_out, data.export.tasks)


def leaderboard(
    answers: options.AnswersFile,
    reading: options.Reads,
    output: options.Output = None,
    suggest: Annotated[int | None, option(help="Also name so many pairs to ask next.", metavar="N")] = None,
    repeats: Repeats = "first",
    machines: options.Machines = None,
    workers_out: options.WorkersOut = None,
    save_model: options.SaveModel = None,
) -> None:
    """Rank items from comparisons of two, with intervals on their scores and ranks."""
    from crowdbayes.cli import inputs, measures, results

    data = inputs.read_inputs(answers, reading, kind="pairs")
    given: dict[str, Any] = inputs.machines_in(machines, reading, data, "pairs")
    model = cb.Leaderboard(repeats=repeats).fit(data.answers(), data.gold, **given)
    measures.describe_whole(model, data.answers(), None)
    for left, right in model.suggest(suggest).to_numpy() if suggest else ():
        say(f"  ask next: {left} against {right}")
    results.write_fit(model, model.scores_, output, save_model, workers_out, None)
