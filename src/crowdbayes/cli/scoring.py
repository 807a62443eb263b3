"""Scores a result of any kind against the truth, a question at a time, and says what comes of it."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any, NamedTuple, cast

import pandas as pd

from crowdbayes._errors import InputError, about, counted, listed, quoted
from crowdbayes.base.model import judge_of
from crowdbayes.base.per_question import of_question
from crowdbayes.base.scores import Scores
from crowdbayes.base.sheet_judge import SheetJudge
from crowdbayes.base.wholes.scores import score_wholes
from crowdbayes.cli.console import say
from crowdbayes.cli.options import DRAWINGS, NUMBERS, WHOLES, Fitting, Meaning
from crowdbayes.data.books import fold, locate_label
from crowdbayes.kinds.classes.scores import score_classes
from crowdbayes.kinds.marks.scores import score_objects
from crowdbayes.kinds.numbers.scores import score_numbers
from crowdbayes.kinds.ticks.scores import score_choices

MOST_SHOWN = 30  # classes


class Rules(NamedTuple):
    kind: str
    order: Any = None
    nothing: Any = None
    within: float | None = None


def kind_of(table: pd.DataFrame) -> str:
    """By the columns that this package's own results have."""
    names = set(table.columns)
    for kind, own in {"outlines": {"polygon"}, "spans": {"start", "end"}, "ranks": {"item", "rank"}}.items():
        if own <= names:
            return kind
    if {"x", "y"} <= names:
        return "boxes" if "width" in names else "points"
    return "numbers" if {"low", "high"} <= names else "choices" if {"plurality", "n_votes"} <= names else "classes"


def describe(table: pd.DataFrame, truth: Any, rules: Rules, wanted: list[str] | None = None) -> dict[str, Scores]:
    """table has a column task. Returns the scores by question, which is "" if there is no more than one."""
    found = {}
    for question, rows, known in _questions(table, truth, wanted):
        with about(f"question {quoted(question)}") if question else nullcontext():
            found[question] = scores = _scores(rows.set_index("task"), known, rules)
        say(f"{f'{question}: s' if question else 'S'}cored on {counted(scores.n_tasks, 'task')}:")
        say("\n".join(f"  {name.replace('_', ' '):<24} {value:.4f}" for name, value in scores.figures.items()))
        if scores.n_missing:
            say(f"  left out {counted(scores.n_missing, 'task')} of the truth, with no label")
        if scores.by_class is not None:
            shown = scores.by_class.head(MOST_SHOWN).rename(index=lambda name: f"  {str(name)[:40]}").rename_axis(None)
            say(shown.to_string(float_format="{:.3f}".format, na_rep="-"))
    if not found:
        raise InputError("the truth and the labels have no question in common")
    return found


def _scores(table: pd.DataFrame, truth: Any, rules: Rules) -> Scores:
    if not len(truth) or not len(table):
        raise InputError(f"there {'are no labels' if len(truth) else 'is no truth'} to score")
    if rules.kind in WHOLES:
        model = Fitting(kind=rules.kind).model(Meaning())
        return score_wholes(cast(SheetJudge, judge_of(model)), table.reset_index(), truth)
    if rules.kind in DRAWINGS:
        return score_objects(table, truth, rules.kind, rules.within)
    if rules.kind in NUMBERS:
        return score_numbers(table, truth)
    if rules.kind == "choices":
        return score_choices(
            table.rename(columns={} if "label" in table else {"choice": "label"}), truth, rules.nothing
        )
    return score_classes(table, truth, rules.order)


def _questions(table: pd.DataFrame, truth: Any, wanted: list[str] | None) -> Iterator[tuple[str, pd.DataFrame, Any]]:
    """The table has a row for each question and task, or a column for each question, or is of one alone."""
    asked = truth.index.unique(0).tolist() if truth.index.nlevels > 1 else []
    if "question" in table:
        parts = {str(name): rows.dropna(axis=1, how="all") for name, rows in table.groupby("question", sort=False)}
    else:
        names = [str(name) for name in table if (locate_label([name], [*asked, *(wanted or ())]) >= 0).any()]
        parts = {name: _column(table, name) for name in names}
    if wanted:
        asked = [name for name in asked if fold(name) in map(fold, wanted)]
        parts = {name: rows for name, rows in parts.items() if fold(name) in map(fold, wanted)}
    if not parts and "question" not in table:
        if len(asked) > 1:
            raise InputError(
                f"the truth is for the questions {listed(asked)}, and the labels name none; use --question"
            )
        if (known := of_question(truth, asked[0], "the truth") if asked else truth).index.nlevels == 1:
            yield "", table, known
    elif len(parts) == 1 and truth.index.nlevels == 1:
        yield "", *parts.values(), truth  # type: ignore[misc]
    else:
        for name, rows in parts.items():
            if (known := of_question(truth, name, "the truth")) is not None:
                yield name, rows, known


def _column(table: pd.DataFrame, name: str) -> pd.DataFrame:
    names = {"task": "task", name: "label", f"{name}_confidence": "confidence"}
    return table.filter(list(names)).rename(columns=names)
