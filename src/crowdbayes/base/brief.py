"""What a section of the report is about."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from crowdbayes._errors import about, quoted
from crowdbayes.base.model import Model
from crowdbayes.base.per_question import by_question, machines_for, of_question
from crowdbayes.io.export import Export

MOST_ROWS = 25  # that a person will read
NEAR = 0.03  # a confidence that is this close to the accuracy comes true


class Brief(NamedTuple):
    name: str
    model: Model  # it is fitted by the time that a kind writes its section
    data: Any
    gold: Any
    truth: Any
    workers: pd.DataFrame | None
    tasks: pd.DataFrame | None
    machines: Any
    detailed: bool = True  # with totals and a saving
    rehearsed: bool = True


def each_alone(brief: Brief) -> Iterator[Brief]:
    """A section for each question of the answers."""
    data = brief.data
    if isinstance(data, Export) and len(data.questions) < 2:
        data = data.answers if data.parts else data.marks
    known = getattr(brief.gold if brief.truth is None else brief.truth, "index", None)
    n_questions = data["question"].nunique() if "question" in getattr(data, "columns", ()) else 0
    if not isinstance(data, Export) and n_questions < (1 if isinstance(known, pd.MultiIndex) else 2):
        yield brief._replace(data=data)
        return
    yield from all_questions(brief._replace(data=data))


def all_questions(brief: Brief) -> Iterator[Brief]:
    for name, rows in by_question(brief.data):
        with about(f"question {quoted(name)}"):
            gold, truth = of_question(brief.gold, name, "the gold"), of_question(brief.truth, name, "the truth")
            machines = machines_for(brief.machines, name)
        yield brief._replace(name=str(name), data=rows, gold=gold, truth=truth, machines=machines)


def trust_in_words(right: float, expected: float, n: int) -> str:
    """From the share of n labels that were right, and their mean confidence."""
    noise = 2 * (max(right * (1 - right), expected * (1 - expected), 0.01) / n) ** 0.5
    found = f"the model expects {expected:.0%} of its labels to be right, and {right:.0%} of {n:,} checked ones are."
    if abs(expected - right) > max(noise, NEAR):
        return (
            f"No, it is too sure: {found}"
            if expected > right
            else f"Yes, and it is more cautious than it need be: {found}"
        )
    return f"Yes: {found}" if noise <= 3 * NEAR else f"Too few tasks were checked to say: {found}"
