"""What the commands say of a fit to numbers or to marks, and the tables that they write of one."""

from pathlib import Path
from typing import Any

import pandas as pd

from crowdbayes._errors import InputError, about, counted, figure_of, listed, quoted
from crowdbayes.cli.console import say
from crowdbayes.cli.inputs import Inputs
from crowdbayes.cli.results import write_fit, write_result
from crowdbayes.evaluation.measures import number_scores, object_scores
from crowdbayes.models.base import clone
from crowdbayes.models.marks.estimator import MarkConsensus
from crowdbayes.models.measures import Measure
from crowdbayes.models.numbers.estimator import NumberConsensus
from crowdbayes.models.per_question import by_question, of_question, stacked


def aggregate_numbers(
    model: NumberConsensus, data: Inputs, output: Path | None, model_file: Path | None, workers_file: Path | None
) -> None:
    """Each question is fitted by itself, since each has its own unit."""
    if not data.several:
        _fit_numbers(model, "".join(data.export.questions), data.answers(), data.gold, data.truth)
        write_fit(model, model.table_, output, model_file, workers_file, data.export.tasks)
        return
    if model_file:
        raise InputError(f"a model of numbers is for one question; choose among {listed(data.export.questions)}")
    models = {}
    for question, rows in by_question(data.export):
        known = of_question(data.gold, question, "the gold"), of_question(data.truth, question, "the truth")
        with about(f"question {quoted(question)}"):
            models[question] = _fit_numbers(clone(model), question, rows, *known)
    if workers_file:
        write_result(stacked({question: own.workers_ for question, own in models.items()}), workers_file)
    write_result(stacked({question: own.table_ for question, own in models.items()}), output, data.export.tasks)


def _fit_numbers(model: NumberConsensus, name: str, rows: pd.DataFrame, gold: Any, truth: Any) -> NumberConsensus:
    table = model.fit(rows, gold).table_
    sizes = counted(int(table["n_answers"].sum()), "answer"), counted(len(table), "task")
    say(f"{name or type(model).__name__}: {sizes[0]} to {sizes[1]} by {counted(len(model.workers_), 'worker')}")
    kind = "counts" if model.counts else "numbers"
    low, middle, high, room = map(figure_of, [*table["label"].quantile([0, 0.5, 1]), model.tolerance_])
    say(f"  {kind}: from {low} to {high}, with errors on a {model.scale_} scale")
    say(f"  confidence is the chance to be within the tolerance, which is {room} at {middle}")
    _notes(model)
    if truth is None:
        return model
    if (scores := number_scores(model, rows, truth, gold)) is None:
        say("No scores: every task of the truth was given as gold.")
    else:
        say(f"Scored on {counted(scores['n_tasks'], 'task')}{' that are not gold' * (gold is not None)}:")
        say(scores["errors"].rename(index="  {}".format).to_string(float_format="{:.5g}".format))
        say(f"The 90% intervals hold the truth for {scores['coverage']:.0%} of them.")
    return model


def describe_marks(model: MarkConsensus, truth: pd.DataFrame | None, within: float | None) -> None:
    workers, objects = model.workers_, model.objects_
    sizes = counted(int(workers["n_marks"].sum()), "mark"), counted(len(model.table_), "image")
    say(f"{type(model).__name__}: {sizes[0]} on {sizes[1]} by {counted(len(workers), 'worker')}")
    scatter, real = workers["scatter"].median(), objects[objects["confidence"] > 0.5]
    usual = f"{scatter:.1%} of a box" if model.shape_ == "boxes" else f"{scatter:.3g} in x and in y"
    say(f"  {model.shape_}, which a usual worker gets wrong by {usual}")
    say(f"  {counted(len(real), 'object')} above 0.5, and {counted(len(objects) - len(real), 'other candidate')}")
    if "label_confidence" in objects:
        say(f"  labels: {', '.join(f'{quoted(name)} {n:,}' for name, n in real['label'].value_counts()[:20].items())}")
    _notes(model)
    if truth is not None:
        found = object_scores(model, truth, within)
        say(
            f"Scored on {counted(found['n_tasks'], 'image')}, at {found['rule']}: precision {found['precision']:.3f}, "
            f"recall {found['recall']:.3f}, F1 {found['f1']:.3f}"
        )


def _notes(model: Measure[Any]) -> None:
    for reason, n in model.dropped_.items():
        say(f"  set aside {n:,}: {reason}")
    for diagnosis in model.diagnoses_:
        say(f"  note: {diagnosis}")
