"""crowdbayes certify"""

from pathlib import Path
from typing import Annotated

import crowdbayes as cb
from crowdbayes.cli import options
from crowdbayes.cli.console import say
from crowdbayes.cli.options import option


def certify(
    answers: options.AnswersFile,
    model: options.ModelFile,
    reading: options.Reads,
    rules: options.Ruled,
    truth: options.Truth = None,
    output: Annotated[
        Path | None, options.option("--output", "-o", help="The certificate, as JSON.", metavar="FILE")
    ] = None,
    error: Annotated[float, option(help="The most error among retired tasks.", metavar="P")] = 0.05,
    confidence: Annotated[float, option(help="How sure that must be.", metavar="P")] = 0.95,
    per_class: Annotated[bool, option("--per-class", help="Bound the error for each true class.")] = False,
    min_answers: options.MinAnswers = None,
    max_answers: options.MaxAnswers = None,
    workers: options.Workers = None,
    task_prior: options.TaskPrior = None,
    machines: options.Machines = None,
) -> None:
    """Find a threshold with a guaranteed error, from the answers to a random audit sample."""
    from crowdbayes._load import load_crowd_model
    from crowdbayes.base.model import check_model
    from crowdbayes.cli.inputs import WHOLE, kind_taken, machines_in, read_inputs, task_prior_file
    from crowdbayes.cli.subjects import with_rules
    from crowdbayes.stopping.certificate import as_json

    saved = with_rules(load_crowd_model(model), rules)
    kind = kind_taken(saved)
    data = read_inputs(answers, reading, truth=truth, workers=workers, whole=kind in WHOLE, kind=kind)
    fitted = check_model(data.matching(saved))
    certificate = cb.certify(
        fitted,
        data.for_model(fitted),
        data.gold if data.truth is None else data.truth,
        error=error,
        confidence=confidence,
        per_class=per_class,
        min_answers=1 if min_answers is None else min_answers,
        max_answers=max_answers,
        task_prior=task_prior_file(task_prior, reading),
        workers=data.workers_for(fitted),
        **machines_in(machines, reading, data, kind),
    )
    say(certificate)
    if output is None:
        print(as_json(certificate), end="")
    else:
        certificate.save(output)
