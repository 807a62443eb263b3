"""Texts as sequences of coded words."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crowdbayes import _core
from crowdbayes._errors import InputError
from crowdbayes.kernels.arrays import Codes, Offsets, Reals

MOST_WORDS = 5_000
_CUT = "\x1f"
# In these scripts each character is a word, with its marks and any punctuation after it.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー]"


class Worded(NamedTuple):
    indptr: Offsets  # by text
    words: Codes  # the same for two that differ only in letter case or punctuation
    forms: Codes  # in book
    book: Any  # each word as it was written, with any space after it
    texts: list[str]

    def distances(self, first: Codes, second: Codes) -> Reals:
        """The share of the words to change, of the longer text's."""
        edits, sizes = np.empty(len(first)), np.diff(self.indptr)
        _core.edit_distances(self.indptr, self.words, first, second, edits)
        return np.asarray(edits / np.maximum(np.maximum(sizes[first], sizes[second]), 1))


def worded(texts: list[str]) -> Worded:
    given = pc.replace_substring(pa.array(texts, pa.large_string()), _CUT, " ")
    if not pc.all(pc.string_is_ascii(given)).as_py():
        given = pc.replace_substring_regex(given, rf"({_UNSPACED}[\p{{M}}\p{{P}}]*\s*)", rf"{_CUT}\1{_CUT}")
    for space in (" ", "\n"):
        given = pc.replace_substring(given, space, space + _CUT)
    lists = pc.split_pattern(given, _CUT)
    pieces, owner = pc.dictionary_encode(lists.flatten()), np.repeat(np.arange(len(texts)), np.diff(lists.offsets))
    keys = pc.replace_substring(pc.utf8_lower(pc.utf8_normalize(pieces.dictionary, "NFKC")), "’", "'")
    keys = pc.dictionary_encode(pc.replace_substring_regex(keys, r"[^\pL\pN\pM\p{So}']|^'+|'+\PL*$", ""))
    forms, book = np.array(pieces.indices, np.int32), pieces.dictionary.to_pylist()
    key, bare = np.asarray(keys.indices, np.int32), np.asarray(pc.equal(keys.dictionary, ""))
    words, first = key[forms], np.diff(owner, prepend=-1) > 0
    kept = ~bare[words]
    # What is no word, such as a dash, stays with the word before it. At the start of a text it stands alone.
    loose = np.flatnonzero(~kept & np.array([bool(own) for own in book], bool)[forms])
    last = np.maximum.accumulate(np.where(kept | first, np.arange(len(forms)), 0)) if len(forms) else forms
    joined: dict[str, int] = {}
    for at in loose.tolist():
        if first[at]:
            kept[at] = True
        else:
            whole, kept[last[at]] = book[forms[last[at]]] + book[forms[at]], True
            forms[last[at]] = joined.setdefault(whole, len(book))
            book += [whole] * (joined[whole] == len(book))
    sizes = np.bincount(owner[kept], minlength=len(texts))
    if sizes.max(initial=0) > MOST_WORDS:
        raise InputError(
            f"an answer has {sizes.max():,} words, and the limit is {MOST_WORDS:,}; cut the task into parts"
        )
    return Worded(np.append(0, np.cumsum(sizes)), words[kept], forms[kept], np.array(book, object), texts)


def spaced(book: Any) -> Any:
    """Each word, so that another can follow it."""
    ended = np.asarray(pc.match_substring_regex(pa.array(book, pa.large_string()), rf"\s$|{_UNSPACED}"), bool)
    return np.where(ended, book, book + " ")
