"""Answers that are typed are no classes: few of them are ever given again."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed
from crowdbayes.data.answers import Coded
from crowdbayes.data.books import text
from crowdbayes.data.columns import key
from crowdbayes.data.numerals import NUMERAL
from crowdbayes.data.replies import Reply
from crowdbayes.data.scheme import MOST_LABELS, declared

FEW, MANY = 20, 100  # labels that were given only once
_COMMENT = re.compile(r"comment|feedback|remark|explan|(?<![a-z])notes?(?![a-z])", re.IGNORECASE)
_CONTENT = re.compile(r".*text|sentence|tweet|post|content|excerpt|quote|title|abstract|description|response|url|link")


def seldom_repeat(counts: Any) -> bool:
    """From how often each label was given: the next answer is likelier new than not, or nearly all are one-offs."""
    once = int(np.count_nonzero(np.asarray(counts) == 1))
    return bool((once > FEW and 2 * once > np.sum(counts)) or once > max(MANY, 0.8 * np.count_nonzero(counts)))


def mostly_words(counts: Mapping[Any, int]) -> dict[Any, int]:
    """The counts of the labels that are no numbers; empty unless those are most of the answers."""
    words = {label: n for label, n in counts.items() if label and not re.fullmatch(NUMERAL, label)}
    return words if 2 * sum(words.values()) > sum(n for label, n in counts.items() if label) else {}


def is_free_text(counts: Mapping[Any, int], name: str = "") -> bool:
    """For one question of a form. With a handful of answers, their wording and the question's name help."""
    if not (words := mostly_words(counts)):
        return False  # measures do not repeat either
    once = [label for label, n in words.items() if n == 1]
    if _COMMENT.search(name) and 2 * len(once) >= len(words):
        return True
    phrases = 2 * sum(" " in label for label in once) > len(once)
    return seldom_repeat(list(words.values())) or len(words) == len(once) >= (3 if phrases else 5)


def is_text(cells: "pd.Series[str]", name: str) -> bool:
    """Whether a column of a sheet holds what is judged, or remarks on it, and no labels."""
    counts = cells[cells != ""].value_counts()
    named = bool(_CONTENT.fullmatch(key(name)) or _COMMENT.search(name))
    return is_free_text(counts.to_dict(), name) or (named and len(counts) > 0.8 * counts.sum())


def check_classes(settings: Any, answers: Coded) -> None:
    if len(answers.labels) > FEW:
        check_counts(settings, answers.labels, np.bincount(answers.label), int(np.count_nonzero(answers.sizes)))


def check_counts(settings: Any, labels: pd.Index, counts: Any, n_answered: int) -> None:
    """With one answer a task, rare classes look the same, and so only nearly all labels being new tells."""
    if declared(settings) is not None or settings.label_classes or not FEW < len(labels) <= MOST_LABELS:
        return  # more labels than that are refused anyway
    n_answers = int(counts.sum())
    if seldom_repeat(counts) and (n_answers >= 2 * n_answered or len(labels) > 0.9 * n_answers):
        numbers = all(re.fullmatch(NUMERAL, text(label)) for label in labels[:FEW])
        remedy = ", or declare the classes" + ". Numbers need NumberConsensus, or --kind numbers" * numbers
        raise InputError(_refusal(labels, n_answers) + remedy)


def check_ticks(replies: Sequence[Reply], given: Any, most: int) -> None:
    """given has each classification's reply. Many species are rare, so only a great many one-offs tell. More than the
    most that a survey takes are refused anyway."""
    counts: Counter[str] = Counter()
    for reply, n in zip(replies, np.bincount(given, minlength=len(replies)).tolist(), strict=True):
        counts.update({tick: n for ticks in reply.values() if isinstance(ticks, dict) for tick in ticks})
    if max(MANY, 0.9 * counts.total()) < len(counts) <= most:
        raise InputError(_refusal(counts, counts.total()))


def _refusal(labels: Collection[Any], n_answers: int) -> str:
    return (
        f"{len(labels):,} distinct labels in {n_answers:,} answers ({listed(labels, 3)}) look like free text or ids; "
        "choose another column with --column label=NAME"
    )
