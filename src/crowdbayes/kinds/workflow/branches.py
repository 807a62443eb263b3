"""Which answers lead to which questions."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, listed, quoted
from crowdbayes.data.books import as_list, text
from crowdbayes.data.replies import ANY, NOTHING, Branches, Reply, means_nothing

STRAYS = 0.02  # of a branch's answers may come from elsewhere, as after a volunteer went back and changed an answer
LEAST_ABSENT = 5.0  # answers that would have been expected off the branch, before their absence means something


def checked(branches: Any, questions: Sequence[str]) -> Branches:
    """From a user's argument. Branches to questions that are not asked are left out."""
    if not isinstance(branches, Mapping) or not all(isinstance(gates, Mapping) for gates in branches.values()):
        raise InputError('branches must map each question to what leads there, as in {"T1": {"T0": ["yes"]}}')
    result: Branches = {}
    for child, gates in branches.items():
        if text(child) in questions:
            if absent := [parent for parent in map(text, gates) if parent not in questions]:
                raise InputError(f"{quoted(child)} follows {listed(absent)}, which the answers lack; read that too")
            result[text(child)] = {
                text(parent): None if labels is None else [text(label) for label in as_list(labels)]
                for parent, labels in gates.items()
            }
    return result


def ordered(questions: Sequence[str], branches: Branches) -> list[str]:
    """Each question after those that lead to it."""
    try:
        return list(TopologicalSorter({name: list(branches.get(name, ())) for name in questions}).static_order())
    except CycleError as error:
        raise InputError(f"the branches go in a circle: {listed(error.args[1])}") from None


def with_ancestors(questions: Sequence[str], branches: Branches) -> set[str]:
    found, waiting = set[str](), list(questions)
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += branches.get(name, ())
    return found


def inferred(replies: Sequence[Reply], counts: Any, questions: Sequence[str], nothing: Sequence[str]) -> Branches:
    """A question follows another if it is answered after some of that one's answers, and never after the others.

    Of several that it could follow, the one that lets the fewest through is the nearest.
    """
    answered = {name: np.array([name in reply for reply in replies], bool) for name in questions}
    sizes = {name: counts[given].sum() for name, given in answered.items()}
    gates = {
        name: pd.factorize(np.array([_gate(reply.get(name), nothing) for reply in replies], object))
        for name in questions
    }
    branches: Branches = {}
    for child in questions:
        found = []
        for parent in (name for name in questions if sizes[name] > sizes[child]):
            code, labels = gates[parent]
            total, reached = (np.bincount(code + 1, counts * w, len(labels) + 1)[1:] for w in (1, answered[child]))
            leads = reached > STRAYS * total
            through, rate = total[leads].sum(), reached[leads].sum() / max(total[leads].sum(), 1)
            enough = (~leads).any() and (rate == 1 or rate * total[~leads].sum() >= LEAST_ABSENT)
            if enough and reached[leads].sum() >= (1 - STRAYS) * sizes[child] > 0:
                if rate < 1:  # a rare answer may just not have met the question
                    leads |= rate * total < 1
                found.append((through, parent, sorted(labels[leads])))
        if found:
            _, parent, leading = min(found)
            branches[child] = {parent: leading}
    return branches


def _gate(value: Any, nothing: Sequence[str]) -> str | None:
    """A single choice as it is. Ticks are told apart only by whether there are any."""
    if not isinstance(value, dict):
        return value if value is None else str(value)
    return ANY if any(not means_nothing(choice, nothing) for choice in value) else NOTHING
