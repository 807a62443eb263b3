"""Labels that look like slips of the hand, and would each become a class."""

import re
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import quoted
from crowdbayes.data.books import as_list, fold, locate_label

RARE, TIMES = (
    0.02,
    5,
)  # a slip has at most this share of the answers, or two; what it was meant for has so many times more
ALIKE, SHORTEST, MOST_LABELS = 0.85, 4, 500
_JOINS = re.compile(r"\s*(?:[;,/|+&]|\band\b|\bor\b)\s*")
_OPPOSED = re.compile(r"^(un|in|im|ir|il|dis|non|not|no|a|fe|anti)[ _-]?")


def slips(labels: pd.Index, counts: Any, settings: Any = None) -> dict[str, str]:
    """Each with the reason. settings are an estimator's, whose abstentions and mapped labels are meant."""
    meant = [*as_list(getattr(settings, "abstain", None)), *(getattr(settings, "label_classes", None) or ())]
    rare = (counts <= max(2, RARE * np.sum(counts))) & (counts > 0)
    if len(labels) > MOST_LABELS or labels.dtype.kind in "iufb" or not rare.any():
        return {}
    names, found = [fold(label) for label in labels], {}
    for at in np.flatnonzero(rare & (locate_label(labels, meant) < 0)).tolist():
        common = {name: label for name, label, n in zip(names, labels, counts, strict=True) if n >= TIMES * counts[at]}
        own, parts = names[at], _JOINS.split(names[at])
        if common and re.fullmatch(r"[?.*_-]+", own) and all(re.search(r"\w", name) for name in common):
            found[str(labels[at])] = "is no word"
        elif len(parts) > 1 and set(parts) <= common.keys():
            found[str(labels[at])] = "joins several"
        elif len(own) >= SHORTEST:
            for near in get_close_matches(own, common, 1, ALIKE):
                same = re.sub(r"\D", "", own) == re.sub(r"\D", "", near)
                if same and _OPPOSED.sub("", own) != near and _OPPOSED.sub("", near) != own:
                    found[str(labels[at])] = f"is like {quoted(common[near])}"
    return found


def slips_words(found: dict[str, str]) -> str:
    shown = ", ".join(f"{quoted(label)} {reason}" for label, reason in list(found.items())[:8])
    return (
        f"some rare labels look like slips, and each counts as a class of its own: {shown}"
        + f", and {len(found) - 8} more" * (len(found) > 8)
        + ". Correct them, or use --relabel OLD=NEW or --abstain; if they are meant, declare the classes"
    )
