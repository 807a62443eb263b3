"""What the commands say of a fit to answers that are not classes, and the tables that they write of one."""

from typing import Any

import pandas as pd

from crowdbayes._errors import about, counted, figure_of, quoted
from crowdbayes.base.measure import Measure, written_of
from crowdbayes.base.model import judge_of
from crowdbayes.base.per_question import PerQuestion, by_question, of_question, stacked
from crowdbayes.base.policy import Policy
from crowdbayes.cli.console import say
from crowdbayes.cli.inputs import Inputs, kind_taken
from crowdbayes.cli.options import WHOLES
from crowdbayes.kinds.marks.estimator import MarkConsensus
from crowdbayes.kinds.marks.scores import object_scores
from crowdbayes.kinds.numbers.estimator import NumberConsensus
from crowdbayes.kinds.numbers.scores import number_scores

MEANS = {
    "spans": "the F1 of a task's spans",
    "text": "the share of a task's words that are right",
    "ranks": "the share of a task's pairs that are in order",
    "pairs": "the share of the tasks whose side is right",
    "outlines": "the overlap of an image's objects",
}


def fit_measure(model: Any, data: Inputs, given: dict[str, Any]) -> tuple[Any, pd.DataFrame]:
    """Each question is fitted by itself, since each has its own unit. Returns the model, and the table to write."""
    if kind_taken(model) in WHOLES:
        return _fit_wholes(model, data, given)
    if isinstance(model, MarkConsensus):
        describe_marks(model.fit(data.export, data.gold, **given), data, None)
        return model, model.objects_.set_index("task")
    if not data.several:
        _describe_numbers(
            model.fit(data.answers(), data.gold, **given),
            "".join(data.export.questions),
            data.answers(),
            data.gold,
            data.truth,
        )
        return model, model.table_
    model = PerQuestion(model).fit(data.export, data.gold, **given)
    for question, rows in by_question(data.export):
        known = of_question(data.gold, question, "the gold"), of_question(data.truth, question, "the truth")
        with about(f"question {quoted(question)}"):
            _describe_numbers(model.models_[question], question, rows, *known)
    return model, model.table_


def _fit_wholes(model: Any, data: Inputs, given: dict[str, Any]) -> tuple[Any, pd.DataFrame]:
    if not data.several:
        describe_whole(model.fit(data.answers(), data.gold, **given), data.answers(), data.truth, data.gold)
        return model, written_of(model)
    model = PerQuestion(model).fit(data.export, data.gold, **given)
    for question, rows in by_question(data.export):
        say(question)
        known = of_question(data.truth, question, "the truth"), of_question(data.gold, question, "the gold")
        describe_whole(model.models_[question], rows, *known)
    return model, stacked({question: written_of(own) for question, own in model.models_.items()})


def describe_whole(model: Any, answers: pd.DataFrame, truth: Any, gold: Any = None) -> None:
    table = model.table_
    sizes = counted(int(table["n_answers"].sum()), "answer"), counted(len(table), "task")
    say(f"{type(model).__name__}: {sizes[0]} to {sizes[1]} by {counted(len(model.workers_), 'worker')}")
    say(f"  the mean confidence is {table['confidence'].mean():.3f}, as {MEANS[kind_taken(model)]}")
    _notes(model)
    if truth is not None:
        score_whole(model, answers, truth if gold is None else truth[~truth["task"].isin(gold["task"])])


def score_whole(model: Any, answers: pd.DataFrame, truth: pd.DataFrame, **given: Any) -> None:
    if truth.empty:
        say("No scores: every task of the truth was given as gold.")
        return
    case = judge_of(model).case(answers, **given)
    known, loss = case.audited(truth)
    lost = loss(case.stops(Policy.endless(1)))[known >= 0]
    say(f"Scored on {counted(len(lost), 'task')}: {1 - lost.mean():.3f}, as {MEANS[kind_taken(model)]}")


def _describe_numbers(model: NumberConsensus, name: str, rows: pd.DataFrame, gold: Any, truth: Any) -> None:
    table = model.table_
    sizes = counted(int(table["n_answers"].sum()), "answer"), counted(len(table), "task")
    say(f"{name or type(model).__name__}: {sizes[0]} to {sizes[1]} by {counted(len(model.workers_), 'worker')}")
    kind = "counts" if model.counts else "numbers"
    low, middle, high, room = map(figure_of, [*table["label"].quantile([0, 0.5, 1]), model.tolerance_])
    say(f"  {kind}: from {low} to {high}, with errors on a {model.scale_} scale")
    say(f"  confidence is the chance to be within the tolerance, which is {room} at {middle}")
    _notes(model)
    if truth is None:
        return
    if (scores := number_scores(model, rows, truth, gold)) is None:
        say("No scores: every task of the truth was given as gold.")
    else:
        say(f"Scored on {counted(scores['n_tasks'], 'task')}{' that are not gold' * (gold is not None)}:")
        say(scores["errors"].rename(index="  {}".format).to_string(float_format="{:.5g}".format))
        say(f"The 90% intervals hold the truth for {scores['coverage']:.0%} of them.")


def describe_marks(model: MarkConsensus, data: Inputs, within: float | None) -> None:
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
    if data.truth is not None and (found := object_scores(model, data.truth, within, data.gold)):
        say(
            f"Scored on {counted(found['n_tasks'], 'image')}, at {found['rule']}: precision {found['precision']:.3f}, "
            f"recall {found['recall']:.3f}, F1 {found['f1']:.3f}"
        )


def _notes(model: Measure[Any]) -> None:
    for reason, n in model.dropped_.items():
        say(f"  set aside {n:,}: {reason}")
    for diagnosis in model.diagnoses_:
        say(f"  note: {diagnosis}")
