"""crowdbayes aggregate"""

from typing import Annotated, Any

from crowdbayes._errors import InputError, about, one_of, quoted
from crowdbayes.cli import options
from crowdbayes.cli.console import say

Shape = Annotated[
    str,
    options.option(
        help="With several questions: long has a row per question and task, wide a row per task. "
        "auto is wide for surveys and multiple choices.",
        metavar="NAME",
    ),
]


def aggregate(
    answers: options.AnswersFile,
    reading: options.Reads,
    meaning: options.Means,
    fitting: options.Fits,
    output: options.Output = None,
    gold: options.Gold = None,
    truth: options.Truth = None,
    workers: options.Workers = None,
    machines: options.Machines = None,
    workers_out: options.WorkersOut = None,
    save_model: options.SaveModel = None,
    shape: Shape = "auto",
    wide: options.Wide = False,
    survey: options.Survey = False,
    nothing: options.Nothing = None,
    scheduler: Annotated[
        str | None,
        options.option(
            help="The Dask cluster for a folder of Parquet files; a local one by default.", metavar="ADDRESS"
        ),
    ] = None,
) -> None:
    """Give each task a label and a confidence: for any kind of answer, from classes to outlines.

    A folder of Parquet files is fitted on Dask, and -o may then name a folder too.
    """
    from crowdbayes.base.per_question import PerQuestion, by_question, of_question, stacked
    from crowdbayes.cli import results
    from crowdbayes.cli.inputs import machines_in, read_inputs
    from crowdbayes.io.endings import holds_parquet

    model: Any = fitting.model(meaning)
    one_of("--shape", shape, ("auto", "long", "wide"))
    if scheduler or any(map(holds_parquet, answers)):
        unfit = {"--truth": truth, "--wide": wide, "--shape": shape == "wide"}
        unfit |= {
            "--survey": survey,
            str(fitting.taken): fitting.taken in options.MEASURES,
        }
        if flags := [name for name, value in unfit.items() if value]:
            raise InputError(f"a fit on Dask takes no {flags[0]}" + "; score its labels with evaluate" * bool(truth))
        from crowdbayes.cli.sharded import aggregate_shards

        named = {
            "gold": gold,
            "workers": workers,
            "output": output,
            "save_model": save_model,
            "workers_out": workers_out,
        }
        aggregate_shards(model, answers, reading, scheduler, named, machines_in(machines, reading))
        return
    files = {"gold": gold, "truth": truth, "workers": workers}
    if shape == "long" and wide:
        raise InputError("pass --wide or --shape long, not both")
    details = "auto" if survey else None
    data = read_inputs(
        answers, reading, **files, by=fitting.attributes, whole=wide or survey, kind=fitting.taken, follow_ups=details
    )
    given: dict[str, Any] = machines_in(machines, reading, data, fitting.taken)
    given["workers"] = None if (wide or survey) and data.unasked else data.workers_for(model)
    if wide or survey:
        from crowdbayes.cli import subjects

        model = subjects.new_model(fitting, meaning, options.Whole(survey=survey, nothing=nothing))
        model = (
            subjects.survey_model(data.export, nothing=nothing or None, repeats=meaning.repeats, n_jobs=fitting.jobs)
            if survey
            else model
        )
        subjects.describe(model.fit(data.export, data.gold, **given), data)
        table = subjects.survey_table(model) if survey else model.table_
        results.write_fit(model, table, output, save_model, workers_out, data.export.tasks)
        return
    if fitting.taken in options.MEASURES:
        from crowdbayes.cli.measures import fit_measure

        if shape == "wide":
            raise InputError(f"{fitting.taken} have a row for each question and task; leave out --shape")
        model, table = fit_measure(model, data, given)
        kept = data.export.tasks if reading.keep else None
        results.write_fit(model, table, output, save_model, workers_out, kept if kept is None else kept[reading.keep])
        return
    if data.export.surveys:
        say("  note: this judges each choice of a survey on its own; --wide and the command survey judge them together")
    model = PerQuestion(model) if data.several else model
    model.fit(data.for_model(model), true_labels=data.gold, **given)
    models: dict[str, Any] = model.models_ if data.several else {"".join(data.export.questions): model}
    results.describe_fits(models)
    if data.truth is not None and not data.several:
        results.describe_scores(model, data.answers(), data.truth, data.gold)
    elif data.truth is not None:
        for question, rows in by_question(data.export):
            if (known := of_question(data.truth, question, "the truth")) is not None:
                say(question)
                with about(f"question {quoted(question)}"):
                    results.describe_scores(models[question], rows, known, of_question(data.gold, question, "the gold"))
    if not data.several:
        table = model.table_
    elif shape == "wide" or (shape == "auto" and any(results.is_option(*item) for item in models.items())):
        table = results.by_subject(models)
    else:
        table = stacked({question: part.table_ for question, part in models.items()})
    results.write_fit(model, table, output, save_model, workers_out, data.export.tasks)
