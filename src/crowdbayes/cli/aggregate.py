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
    wide: Annotated[
        bool,
        options.option("--wide", help="Judge each task's questions together, with their branches: a row per task."),
    ] = False,
    nothing: options.Nothing = None,
    scheduler: Annotated[
        str | None,
        options.option(
            help="The Dask cluster for a folder of Parquet files; a local one by default.", metavar="ADDRESS"
        ),
    ] = None,
) -> None:
    """Give each task a label and a confidence: a class, a grade or a number.

    A folder of Parquet files is fitted on Dask, and -o may then name a folder too.
    """
    from crowdbayes.cli import results
    from crowdbayes.cli.inputs import machines_in, read_inputs
    from crowdbayes.io.endings import holds_parquet
    from crowdbayes.models.per_question import PerQuestion, by_question, of_question, stacked

    model: Any = fitting.model(meaning)
    one_of("--shape", shape, ("auto", "long", "wide"))
    if fitting.taken in options.DRAWINGS:
        raise InputError(f"for {fitting.taken}, use the command marks")
    if scheduler or any(map(holds_parquet, answers)):
        unfit = {"--truth": truth, "--machines": machines, "--wide": wide, "--shape": shape == "wide"}
        unfit |= {"numbers": fitting.taken in options.NUMBERS, "--method demographic": fitting.method == "demographic"}
        if given := [name for name, value in unfit.items() if value]:
            raise InputError(f"a fit on Dask takes no {given[0]}" + "; score its labels with evaluate" * bool(truth))
        from crowdbayes.cli.sharded import aggregate_shards

        named = {
            "gold": gold,
            "workers": workers,
            "output": output,
            "save_model": save_model,
            "workers_out": workers_out,
        }
        aggregate_shards(model, answers, reading, scheduler, named)
        return
    files = {"gold": gold, "truth": truth, "workers": workers}
    data = read_inputs(answers, reading, **files, by=fitting.attributes, whole=wide, kind=fitting.taken)
    if machines and (wide or fitting.taken in options.NUMBERS):
        raise InputError("--machines is for classes and grades, and not for numbers or --wide")
    if fitting.taken in options.NUMBERS:
        from crowdbayes.cli.measures import aggregate_numbers

        if wide or shape == "wide":
            raise InputError("numbers have a row for each question and task; leave out --wide and --shape")
        aggregate_numbers(model, data, output, save_model, workers_out)
        return
    if wide:
        from crowdbayes.cli import subjects

        if shape == "long":
            raise InputError("pass --wide or --shape long, not both")
        model = subjects.new_model(fitting, meaning, options.Whole(nothing=nothing))
        subjects.describe(model.fit(data.export, data.gold, workers=data.workers), data)
        results.write_fit(model, model.table_, output, save_model, workers_out, data.export.tasks)
        return
    if data.export.surveys:
        say("  note: this judges each choice of a survey on its own; --wide and the command survey judge them together")
    model = PerQuestion(model) if data.several else model
    model.fit(
        data.for_model(model), true_labels=data.gold, workers=data.workers, **machines_in(machines, reading, data)
    )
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
        table = results.fitted_table(model)
    elif shape == "wide" or (shape == "auto" and any(results.is_option(*item) for item in models.items())):
        table = results.by_subject(models)
    else:
        table = stacked({question: results.fitted_table(part) for question, part in models.items()})
    results.write_fit(model, table, output, save_model, workers_out, data.export.tasks)
