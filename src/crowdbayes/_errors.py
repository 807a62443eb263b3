"""The one error and the one warning that users see."""

import math
import numbers
import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib import import_module
from itertools import islice
from types import ModuleType
from typing import Any


class InputError(ValueError):
    """Bad input. The message names the file, row, column or argument, and the remedy."""


class CrowdWarning(UserWarning):
    """The work went on, but something about the input or the fit deserves a look."""


class AbsenceWarning(CrowdWarning):
    """Something that was named is not among the answers. That is to be expected of a part of them."""


class RareClassWarning(CrowdWarning):
    """A saving costs rare classes their recall."""


def warn(message: str, category: type[CrowdWarning] = CrowdWarning) -> None:
    warnings.warn(message, category, stacklevel=3)


def quoted(value: Any) -> str:
    """A user's value as it appears in a message: on one line, and not too long."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def printable(text: str) -> str:
    """With escapes in place of the characters that a terminal would obey."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", lambda one: ascii(one[0])[1:-1], text)


def listed(values: Iterable[Any], most: int = 8) -> str:
    shown = [quoted(value) for value in islice(values, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def nearest(value: Any, known: Iterable[Any]) -> str:
    """For a message about a word that is not known: the one that it is most like, if there are any."""
    spelled = {str(one).casefold(): one for one in known}
    found = get_close_matches(str(value).casefold(), list(spelled), 1, 0)
    return f" (the nearest is {quoted(spelled[found[0]])})" if found else ""


def counted(n: int, noun: str, plural: str = "") -> str:
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def figure_of(value: float) -> str:
    """A measured number as a person reads it."""
    return "" if math.isnan(value) else f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:.3g}"


def whole(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def real(name: str, value: Any, low: float, high: float, ends: str = "[]") -> float:
    """Checks that value lies in an interval, written as in mathematics: ends="[)" includes low and excludes high."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        number = float(value)
        if (low < number < high) or (number == low and ends[0] == "[") or (number == high and ends[1] == "]"):
            return number
    raise InputError(f"{name} must be a number in {ends[0]}{low:g}, {high:g}{ends[1]}, not {value!r}")


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {listed(choices)}, not {value!r}")
    return value


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Puts the name of a file or question before the message of an InputError."""
    try:
        yield
    except InputError as error:
        error.args = (f"{subject}: {error}",)
        raise


def optional(module: str, extra: str) -> ModuleType:
    """Imports a library that comes with an extra, or says how to get it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'this needs {module}: install the {extra} extra, with pip install ".[{extra}]" in a crowdbayes checkout',
            name=module,
        ) from error
