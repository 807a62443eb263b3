"""Between a platform's questions and a campaign's model."""

from collections.abc import Mapping, Sequence
from typing import Any

from crowdbayes._errors import InputError, listed
from crowdbayes.base.judge import Judge
from crowdbayes.base.model import Model
from crowdbayes.base.registry import kinds
from crowdbayes.data.books import fold
from crowdbayes.io.zooniverse.workflows import Design

UNANSWERED, UNKNOWN = "no answer to the campaign's questions", "a label that the campaign does not have"


def model_for(design: Design, names: Sequence[str], abstain: Sequence[str]) -> Model:
    """A model that knows nothing yet."""
    choices = [choice for own in map(design.questions.get, names) if isinstance(own, list) for choice in own]
    if unknown := [label for label in abstain if fold(label) not in map(fold, choices)]:
        raise InputError(f"--abstain {listed(unknown)} is none of the choices {listed(choices, 20)}")
    idle = list(dict.fromkeys(choice for choice in choices if fold(choice) in map(fold, abstain))) or None
    for own in kinds():
        if own.for_form and (model := own.for_form(design, names, idle)):
            return model
    raise InputError(f"one campaign cannot judge all of {listed(names)}; choose one with --question")


def knows(judge: Judge, question: str, word: str) -> bool:
    try:
        return bool(label_of(judge, [question], {question: word}))
    except InputError:
        return False


def label_of(judge: Judge, names: Sequence[str], reply: Mapping[str, Any]) -> str:
    """As it is stored. If the reply is of no use, the error's message is the reason."""
    said = {name: reply[name] for name in names if name in reply}
    if not said:
        raise InputError(UNANSWERED)
    try:
        return judge.from_reply(said)
    except InputError:
        raise InputError(UNKNOWN) from None
