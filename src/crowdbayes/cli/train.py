"""crowdbayes train"""

from pathlib import Path
from typing import Annotated

import typer

from crowdbayes._errors import InputError, quoted
from crowdbayes.cli import options
from crowdbayes.cli.console import say
from crowdbayes.cli.options import Words, option

METHODS = (
    "consensus, the most accurate, which is the default with an encoder or machines; vb, the paper's BCCNet, which is "
    "the default otherwise; or its baselines em, crowd_layer and majority."
)
ALPHA0 = "The prior on a worker's answers: A for the right label and B for each other. By default it is learned."


def train(
    context: typer.Context,
    answers: options.AnswersFile,
    describing: options.Describes,
    reading: options.Reads,
    meaning: options.Means,
    save_model: options.SaveModel = None,
    output: options.Output = None,
    gold: options.Gold = None,
    truth: options.Truth = None,
    machines: options.Machines = None,
    workers_out: options.WorkersOut = None,
    valid_features: Annotated[Path | None, option(help="Other tasks, for early stopping.", metavar="PATH")] = None,
    valid_truth: Annotated[Path | None, option(help="Their classes.", metavar="FILE")] = None,
    method: Annotated[str, typer.Option(help=METHODS, metavar="NAME", show_default=False)] = "vb",
    network: Annotated[str | None, option(help="mlp or lenet5; by default, by the features.", metavar="NAME")] = None,
    alpha0: Annotated[str | None, option(help=ALPHA0, metavar="A,B")] = None,
    learning_rate: Annotated[Words, option(help="One, several to compare, or grid.", metavar="X")] = None,
    n_iter: Annotated[int | None, option(help="The most epochs.", metavar="N")] = None,
    batch_size: Annotated[int | None, option(help="Tasks in a batch.", metavar="N")] = None,
    checkpoint: Annotated[
        Path | None, options.option(help="Written each epoch; a rerun resumes from it.", metavar="FILE")
    ] = None,
    device: Annotated[str, option(help="auto, cpu or cuda.", metavar="NAME")] = "auto",
    seed: options.Seed = 0,
) -> None:
    """Train a neural network on the answers (BCCNet), and label every task that has features."""
    from crowdbayes.cli import inputs, results
    from crowdbayes.kinds.classes.estimator import fit_of
    from crowdbayes.neural import BCCNet

    if describing.path is None:
        raise InputError("a network needs --features, --images or --texts")
    if (valid_features is None) != (valid_truth is None):
        raise InputError("--valid-features and --valid-truth go together")
    rates = "grid" if learning_rate == ["grid"] else [options.number(x, "--learning-rate") for x in learning_rate or ()]
    given = {"learning_rate": rates or None, "n_iter": n_iter, "batch_size": batch_size, "alpha0": _pair(alpha0)}
    source, encoder = inputs.described(describing, reading)
    if (machines or (encoder and not alpha0)) and getattr(
        context.get_parameter_source("method"), "name", ""
    ) == "DEFAULT":
        method = "consensus"
    model = BCCNet(network, method=method, encoder=encoder, device=device, seed=seed, **meaning.keywords())
    model.set_params(**{name: value for name, value in given.items() if value is not None})
    data, validation = inputs.read_inputs(answers, reading, gold=gold, truth=truth), None
    if valid_features and valid_truth:
        validation = (
            inputs.features_file(valid_features, reading, bool(encoder), describing.text_column),
            inputs.truth_file(valid_truth, reading),
        )
    model.fit(
        data.answers(),
        data.gold,
        features=source,
        validation=validation,
        checkpoint=checkpoint,
        **inputs.machines_in(machines, reading, data),
    )
    results.describe_fits({"": model})
    say(f"  kept epoch {model.best_epoch_} of {model.n_iter_}")
    if (recipe := fit_of(model).details["recipe"]).get("kind") == "image" and not encoder:
        size = " × ".join(map(str, recipe["shape"][:0:-1]))
        say(f"  note: it learned from {size} pixels; for photographs, the pretrained encoder of --images is better")
    if data.truth is not None:
        results.describe_scores(model, data.answers(), data.truth, data.gold)
    if save_model:
        model.save(save_model)
    if workers_out:
        results.write_result(model.workers_, workers_out)
    results.write_result(model.table_, output, data.export.tasks)


def _pair(words: str | None) -> tuple[float, ...] | None:
    if words is None:
        return None
    if len(parts := words.split(",")) != 2:
        raise InputError(f"--alpha0 takes two numbers, such as 4,1, not {quoted(words)}")
    return tuple(options.number(part, "--alpha0") for part in parts)
