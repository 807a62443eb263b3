"""Whole classifications: all that one worker said about one subject, as one answer.

Its label is a JSON object by question. A single choice is text, and ticks are an object from each choice to its
follow-up answers: {"T0": {"deer": {"count": "2", "doing": ["eating"]}}, "T1": "snow"}.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import orjson
import pandas as pd

from crowdbayes._errors import InputError, listed, quoted
from crowdbayes.data.books import fold, text

Ticks = dict[str, dict[str, Any]]
Reply = dict[str, str | Ticks]
Branches = dict[
    str, dict[str, list[str] | None]
]  # by question and parent: the answers that lead there, or None for all

YES, NO = "yes", "no"
SURVEY = "survey"  # the kind of a question on which several choices can be ticked
NUMBER = "number"  # that of one whose answer is a number. That of a drawing is its shape
UNNAMED = "label"  # the question of answers that name none
NOTHING, JOIN = "nothing here", "; "
ANY = "anything"  # in a branch from a survey: any choice but nothing
SIGN = re.compile("[;|]")
# Zooniverse makes a choice's code from its letters, and for older surveys from its consonants.
_NOTHING = re.compile(
    r"nothing(here|there|present|visible)?|nthng(hr|thr)?|empty(image|photo)?|blank|none(oftheabove|ofthese)?"
    r"|noanimals?(here|present|visible)?|nnmls?(hr|prsnt|vsbl)?"
)


def means_nothing(choice: str, declared: Collection[str] = ()) -> bool:
    """Whether a choice says that none of the others is present."""
    if declared:
        return fold(choice) in {fold(NOTHING), *map(fold, declared)}
    return bool(_NOTHING.fullmatch(re.sub(r"[\W_]+", "", choice.casefold())))


def written(reply: Any) -> str:
    return orjson.dumps(reply, option=orjson.OPT_SORT_KEYS).decode()


def parsed(labels: Iterable[str]) -> list[Any]:
    return [orjson.loads(label) for label in labels]


def ticked(label: Any) -> Ticks:
    """From a list, a mapping to the follow-up answers, or text with ; or | between the choices."""
    if isinstance(label, Mapping):
        return {text(choice).strip(): details_of(more or {}) for choice, more in label.items()}
    names = map(text, label) if is_collection(label) else SIGN.split(text(label))
    return {name.strip(): {} for name in names if name.strip()}


def one_set(cells: Sequence[Any], task: Any, what: str, nothing: Collection[str] = ()) -> list[str]:
    """The choices that some rows of gold give one task: each in a row, or all in a cell.

    Rows that can only be different experts' opinions must agree, since nobody said that all of them are present.
    """
    sets = [list(ticked(cell)) for cell in cells]
    if len(sets) > 1:
        folded = Counter(frozenset(map(fold, own)) for own in sets)
        whole = any(len(own) != 1 or is_collection(cell) for own, cell in zip(sets, cells, strict=True))
        blank = any(means_nothing(name, nothing) for own in sets for name in own)
        if len(folded) > 1 and (whole or blank or len(set(folded.values())) > 1):
            raise InputError(
                f"{what} gives task {quoted(task)} conflicting choices ({listed(map(JOIN.join, sets))}); keep one "
                "verdict, with ; between its choices"
            )
    return list(dict.fromkeys(name for own in sets for name in own))


def details_of(given: Mapping[Any, Any]) -> dict[str, Any]:
    return {
        text(name): sorted(map(text, value)) if is_collection(value) else text(value)
        for name, value in given.items()
        if not is_missing(value)
    }


def is_collection(value: Any) -> bool:
    return isinstance(value, list | tuple | set | frozenset | dict | np.ndarray)


def is_missing(value: Any) -> bool:
    return not value.strip() if isinstance(value, str) else not is_collection(value) and bool(pd.isna(value))
