"""Code books: the distinct ids or labels of a column, in an order that depends on nothing but their text.

A value is known by its text, so 7, 7.0 and "7" are one id, and "007" is another. Integers sort first, by value,
whether they are stored as numbers or as text. That is why Python and the command agree, even on ties.
"""

import re
import unicodedata
from collections.abc import Hashable, Iterable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crowdbayes import _core
from crowdbayes._errors import InputError
from crowdbayes.kernels.arrays import Codes
from crowdbayes.kernels.segments import recode

_INTEGER = r"^(0|-?[1-9][0-9]{0,17})$"
_POINT_ZERO = re.compile(r"(?!-?[1-9]\d{0,2}\.000$)(-?\d+)\.0+")  # but 1.000 may be a thousand


def text(value: Any) -> str:
    if isinstance(value, (float, np.floating)) and float(value).is_integer():
        return str(int(value))
    return str(value)


def fold(value: Any) -> str:
    """What is left of a label when letter case, surrounding spaces and a trailing .0 are ignored."""
    folded = unicodedata.normalize("NFC", text(value)).strip().casefold()
    number = _POINT_ZERO.fullmatch(folded)
    return number[1] if number else folded


def texts(book: pd.Index) -> pa.Array:
    if isinstance(book, pd.CategoricalIndex):
        book = book.categories.take(book.codes) if not book.hasnans else book.astype(object)
    if book.dtype.kind in "iu" or isinstance(book.dtype, pd.StringDtype):
        array = pa.array(book.array).cast(pa.large_string())
        return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    return pa.array([text(value) for value in book], pa.large_string())


def words(values: pd.Index) -> pd.Index:
    index: pd.Index = pd.Index(texts(values).to_pandas())
    return index


def as_words(column: "pd.Series[Any]") -> Any:
    """An array of each value's text, or of nothing where it is missing."""
    codes, distinct = pd.factorize(column)
    return pd.Series(words(pd.Index(distinct)), dtype="string").array.take(codes, allow_fill=True)


def encode(values: "pd.Series[Any] | pd.Index") -> tuple[Codes, pd.Index]:
    """Each value's code, -1 where it is missing or empty, and the book."""
    if values.dtype in (np.dtype(np.int32), np.dtype(np.int64)) and len(values):
        array = np.ascontiguousarray(values.to_numpy())
        codes = np.empty(len(array), np.int32)
        least, most = _core.extremes(array, codes)
        if most - least < 2 * len(array) + 1024:
            return _encode_dense(array, codes, least, most)
    if isinstance(values.array, pd.Categorical):
        found, used = values.array.codes.astype(np.int32), np.zeros(len(values.array.categories), np.uint8)
        _core.mark_values(found[found >= 0] if found.min(initial=0) < 0 else found, 0, used)
        lookup = np.full(len(used), -1, np.int32)
        lookup[used > 0], book = _sorted(values.array.categories[used > 0])
        return recode(found, lookup), pd.CategoricalIndex(book, dtype=values.dtype)
    try:
        places, distinct = pd.factorize(values)
    except TypeError as error:
        raise InputError(f"column {values.name!r} must hold single values such as text or numbers ({error})") from None
    lookup, book = _sorted(pd.Index(distinct, tupleize_cols=False))
    return recode(places, lookup), book


def empty_or_repeated(ids: pd.Index) -> pd.Index:
    codes, book = encode(ids)
    return ids[:0] if len(book) == len(ids) else ids[(codes < 0) | pd.Index(codes).duplicated()]


def _encode_dense(array: NDArray[Any], codes: Codes, least: int, most: int) -> tuple[Codes, pd.Index]:
    """codes holds the values' low bits."""
    source, seen = codes if least >= -(2**31) and most < 2**31 else array, np.zeros(most - least + 1, np.uint8)
    _core.mark_values(source, least, seen)
    if least or not seen.all():
        _core.recode(source, least, np.cumsum(seen, dtype=np.int32) - 1, codes)
    return codes, pd.Index((np.flatnonzero(seen) + least).astype(array.dtype))


def _sorted(distinct: pd.Index) -> tuple[Codes, pd.Index]:
    """Sorts values, merging those with one text. Returns each one's place, and the book."""
    if isinstance(distinct.dtype, np.dtype) and distinct.dtype.kind in "iu" and len(distinct):
        order = np.argsort(distinct.to_numpy())
        if max(-int(distinct[order[0]]), int(distinct[order[-1]])) < 10**18:
            lookup = np.empty(len(order), np.int32)
            lookup[order] = np.arange(len(order), dtype=np.int32)
            return lookup, distinct[order]
    spelled = texts(distinct)
    numbers = pc.if_else(pc.match_substring_regex(spelled, _INTEGER), spelled, None).cast(pa.int64())
    keys = pa.table({"number": numbers, "word": spelled})
    order = pc.sort_indices(keys, [("number", "ascending"), ("word", "ascending")]).to_numpy()
    spelled = spelled.take(order)
    filled = pc.not_equal(spelled, "").to_numpy(zero_copy_only=False)
    new = filled.copy()
    new[1:] &= pc.not_equal(spelled[1:], spelled[:-1]).to_numpy(zero_copy_only=False)
    lookup = np.empty(len(order), np.int32)
    lookup[order] = np.where(filled, np.cumsum(new) - 1, -1)
    return lookup, distinct[order[new]]


def book_of(values: Iterable[Any], like: pd.Index | None = None) -> pd.Index:
    """The book of a few values. It takes the dtype of like where the values allow."""
    book = encode(pd.Series(list(values), dtype=object))[1]
    if like is not None and len(like):
        places = locate(book, like)
        if (places >= 0).all():
            return like[places]
        if like.dtype.kind in "iuf" and all(re.match(_INTEGER, text(value)) for value in book):
            return pd.Index([int(value) for value in book])
        if all(isinstance(value, str) for value in like):
            return pd.Index([text(value) for value in book])
    return book.infer_objects()


def locate(values: pd.Index, book: pd.Index) -> Codes:
    """The code of each value in a book, or -1. The text "7.0" stands in for "7", and the reverse, unless both occur."""
    if values is book:
        return np.arange(len(book), dtype=np.int32)
    if values.dtype.kind in "iu" and values.dtype == book.dtype:
        return book.get_indexer(values).astype(np.int32)
    wanted, held = texts(values), texts(book)
    places = pc.index_in(wanted, held)
    if places.null_count and any(pc.any(pc.ends_with(side, ".0")).as_py() for side in (wanted, held)):
        loose = pc.index_in(*(pc.replace_substring_regex(side, r"^(0|[1-9]\d*)\.0$", r"\1") for side in (wanted, held)))
        places = pc.coalesce(places, pc.if_else(pc.is_in(loose, places.drop_null()), None, loose))
    return np.array(places.fill_null(-1), np.int32)


def extended(book: pd.Index, values: pd.Index) -> tuple[Codes, pd.Index]:
    """The new code of each entry of a book, and the book with the values that it lacks."""
    new = values[locate(values, book) < 0]
    if not len(new):
        return locate(book, book), book
    codes, whole = encode(book.append(new) if len(book) else new)
    return codes[: len(book)], whole.rename(book.name)


def locate_label(values: Iterable[Any], book: Iterable[Any]) -> Codes:
    """As locate, for labels: a value with no exact match takes the only entry that it equals once folded."""
    exact: dict[str, int] = {}
    folded: dict[str, int] = {}
    for code, entry in enumerate(book):
        exact[text(entry)] = code
        folded[fold(entry)] = -1 if fold(entry) in folded else code
    return np.array([exact.get(text(value), folded.get(fold(value), -1)) for value in values], np.int32)


Names: TypeAlias = "Hashable | Iterable[Hashable] | None"  # labels or columns, as `as_list` takes them


def as_list(values: Any) -> list[Any]:
    """An argument that lists labels or columns, where one alone may stand without brackets."""
    if values is None:
        return []
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
