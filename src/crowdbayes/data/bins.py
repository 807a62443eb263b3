"""Counts that are given in bins, such as 3-5 or 51+."""

import re
from collections.abc import Sequence

import numpy as np

from crowdbayes.kernels.arrays import Reals

# Zooniverse makes a code of a question and of each answer by dropping all but capitals and digits.
CODED_COUNT = re.compile(r"[A-Z0-9]*(HOWMANY|HWMN|NUMBER|NMBR)[A-Z0-9]*")
OPEN_END = 3  # a bin with no upper end is taken to reach so many times its lower one


def in_order(codes: Sequence[str]) -> list[str] | None:
    """Bins from the fewest up, or None if these are no counts. A word, such as MANY, comes last."""
    if 2 * sum(bool(re.search(r"\d", code)) for code in codes) <= len(codes):
        return None
    return sorted(codes, key=lambda code: ([*_numbers(code), np.inf][0], code))


def as_written(question: str, codes: Sequence[str]) -> dict[str, str]:
    """The bin that each of Zooniverse's codes stands for: 35 is 3-5, unless another code lies in between; and 51 after
    11-50 is 51+."""
    words = {code: code for code in codes}
    if not CODED_COUNT.fullmatch(question):
        return words
    for code in filter(str.isdecimal, codes):
        others = [number for other in codes if other != code for number in _numbers(other)[:1]]
        for cut in range(len(code) // 2, 0, -1):
            first, last = int(code[:cut]), int(code[cut:])
            between = [other for other in others if first <= other <= min(last, 2 * first)]
            if code[cut] != "0" and first < last and (f"{first}-{last}" in codes or not between):
                words[code] = f"{first}-{last}"
                break
    *_, before, top = ["", "", *(in_order(list(set(words.values()))) or [])]
    if top.isdecimal() and "-" in before and int(top) == _numbers(before)[-1] + 1:
        words[top] = f"{top}+"
    return words


def ranges(bins: Sequence[str]) -> Reals:
    """(bins, 2): the fewest and the most in each of these, which are in order. A word follows the bin before it."""
    found = np.ones((len(bins) + 1, 2)) * [1, 0]
    for place, word in enumerate(bins, 1):
        numbers = _numbers(word)
        if len(numbers) > 1 or word.strip().isdecimal():
            found[place] = numbers[0], numbers[-1]
        elif not numbers:
            found[place] = (found[place - 1, 1] + 1) * np.array([1, OPEN_END])
        elif re.search(r"<|under|less|fewer|up to", word, re.IGNORECASE):
            found[place] = min(found[place - 1, 1] + 1, numbers[0]), numbers[0]
        else:
            found[place] = numbers[0], numbers[0] * (OPEN_END if re.search(r"[+>≥]|more|over", word, re.I) else 1)
    return found[1:]


def _numbers(word: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", word)]
