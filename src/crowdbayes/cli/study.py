"""crowdbayes study"""

from pathlib import Path
from typing import Annotated

from crowdbayes._errors import real
from crowdbayes.cli import options
from crowdbayes.cli.console import say
from crowdbayes.cli.options import Words, option


def study(
    answers: options.AnswersFile,
    reading: options.Reads,
    meaning: options.Means,
    truth: options.Truth = None,
    workers: options.Workers = None,
    by: Annotated[Words, option(help="A choice to compare, such as education+age, or none.", metavar="COLUMNS")] = None,
    output: options.Output = None,
    plot: options.Plot = None,
    pool_out: Annotated[Path | None, options.option(help="Write the outcomes by group here.", metavar="FILE")] = None,
    target: Annotated[float | None, option(help="Recommend a setting for this accuracy.", metavar="P")] = None,
    threshold: Annotated[Words, option(help="A threshold to try; 0.52 to 0.98 by default.", metavar="P")] = None,
    n_train: Annotated[int | None, option(help="Training workers; half by default.", metavar="N")] = None,
    n_splits: Annotated[int, option(help="Random choices of those workers.", metavar="N")] = 10_000,
    n_orders: Annotated[int, option(help="Orders of the others, for each split.", metavar="N")] = 100,
    hold_out_tasks: Annotated[bool, option("--hold-out-tasks", help="Score only tasks that did not train.")] = False,
    positive: Annotated[str | None, option(help="The class that tpr and fpr refer to.", metavar="CLASS")] = None,
    ordered: Annotated[Words, option(help="An attribute's values, low to high.", metavar="COLUMN=A,B,C")] = None,
    pseudo_count: Annotated[float, option(help="Added to every count.", metavar="X")] = 1.0,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
) -> None:
    """Find from pilot data which attributes to use and which threshold to set."""
    from crowdbayes.cli import results
    from crowdbayes.cli.inputs import read_inputs
    from crowdbayes.io.writers import write_table
    from crowdbayes.studies import study as library

    draw = results.drawer(plot)
    if target is not None:
        real("--target", target, 0, 1, "(]")
    names = [name for choice in library.attribute_choices(by).values() for name in choice]
    data = read_inputs(answers, reading, truth=truth, workers=workers, by=names)
    result = library.study(
        data.answers(),
        data.required_truth(),
        data.workers,
        by=by,
        thresholds=[options.number(word, "--threshold") for word in threshold or ()] or library.PAPER_THRESHOLDS,
        n_train=n_train,
        n_splits=n_splits,
        n_orders=n_orders,
        hold_out_tasks=hold_out_tasks,
        positive=positive,
        ordered={name: words.split(",") for name, words in options.pairs(ordered, "--ordered", str.partition).items()},
        pseudo_count=pseudo_count,
        seed=seed,
        n_jobs=jobs,
        **meaning.keywords(),
    )
    table = result.table
    best = table.loc[table.groupby("by", sort=False)["accuracy"].idxmax()]
    say("The most accurate threshold for each choice, with a 95% interval from resampling tasks:")
    shown = ["by", "threshold", "accuracy", "accuracy_low", "accuracy_high", "mv_accuracy", "answers_used", "win_rate"]
    say(best[shown].to_string(index=False, float_format="{:.3f}".format))
    if names:
        say("Do the groups answer differently? The p-value comes from permuting the attributes among workers:")
        say(result.pool.tests.dropna(axis=1, how="all").reset_index().round(4).to_string(index=False, na_rep=""))
    if target is not None:
        say(result.recommend(target))
    if pool_out:
        results.write_result(result.pool.outcomes, pool_out)
    draw(result)
    write_table(table, output)
