"""Numbers that were written as text, with either decimal mark and any separator of thousands.

Only a cell such as 1.250 or 1,250 can be read in two ways. The rest of its column settles that, or else what is known
of its file, which a reader leaves in attrs["decimal"]. Otherwise it is refused.
"""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdbayes._errors import InputError, quoted
from crowdbayes.kernels.arrays import Flags, Reals

MARKS = {".": "point", ",": "comma"}  # attrs["decimal"] is the one that the user named, or one of these two:
EXACT = "exact"  # the cells were numbers, and we wrote them with a point
SEMICOLONS = "semicolons"  # as programs save a table where the decimal mark is a comma
_GAPS = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}'’"
_SPACED = rf"[-+]?\d{{1,3}}(?:[{_GAPS}]\d{{3}})+(?:[.,]\d+)?"
NUMERAL = rf"(?:[-+]?[\d.,]*\d(?:[eE][-+]?\d+)?|{_SPACED})"  # in any way of writing one


def doubtful(mark: str) -> str:
    """The pattern of a number in which this mark could part thousands or decimals."""
    return rf"[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}"


def numerals(values: "pd.Series[Any]", noun: str, whole: bool = False) -> tuple[Reals, Flags]:
    """The numbers, with NaN for all else; and which cells are empty. whole says that they are counts."""
    try:
        given = pa.array(values.to_numpy(float, na_value=np.nan) if values.dtype.kind in "iuf" else values)
        plain: Reals = given.cast(pa.float64()).to_numpy(zero_copy_only=False)
        if pa.types.is_floating(given.type) or not _may_be_grouped(given.cast(pa.large_string()), plain):
            return plain, np.isnan(plain)
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError):
        pass  # some cell is no plain number: look closer
    cells = values.reset_index(drop=True)
    typed = cells.map(lambda cell: isinstance(cell, float)) if cells.dtype == object else False
    codes, distinct = pd.factorize(cells.astype("string").fillna(""))
    words = pd.Series(distinct).str.strip().str.replace("\N{MINUS SIGN}", "-")
    written = pd.Series(np.bincount(codes[~np.broadcast_to(typed, len(cells))], minlength=len(words)) > 0)
    spaced = words.str.fullmatch(_SPACED)
    plainer = words.mask(spaced, words.str.replace(f"[{_GAPS}]", "", regex=True))
    signs = {mark: _signs(plainer, mark) for mark in MARKS}
    for mark in MARKS:
        unsure, grouped, _ = signs[mark]
        if (unsure := unsure & written).any():
            thousands = _parts_thousands(plainer, mark, signs, values.attrs.get("decimal"), whole)
            if thousands is None:
                raise _ambiguous(values.iloc[np.flatnonzero(unsure.to_numpy(bool)[codes])], noun, mark)
            grouped = grouped | (unsure & thousands)
        plainer = plainer.mask(grouped, plainer.str.replace(mark, ""))
    parsed = pd.to_numeric(plainer.str.replace(",", "."), errors="coerce").to_numpy(float, na_value=np.nan)
    return parsed[codes], words.str.casefold().isin(["", "na", "nan"]).to_numpy(bool)[codes]


def numbers(values: "pd.Series[Any]", noun: str) -> "pd.Series[float]":
    """NaN where a cell is empty. Any other text is refused."""
    if values.dtype.kind in "iuf":
        return values.astype(float)
    parsed, blank = numerals(values, noun)
    if (bad := ~np.isfinite(parsed) & ~blank).any():
        found = quoted(str(values[bad].iloc[0]).strip())
        raise InputError(f"{noun} {values.index[bad][0]} has {found} as its {values.name}, which is not a number")
    return pd.Series(parsed, values.index, name=values.name)


def _may_be_grouped(cells: Any, values: Reals) -> bool:
    """Of cells that are all plain numbers. A quick no, unless many of the fractions have three digits."""
    if not len(fractions := np.flatnonzero(values % 1 > 0)):
        return bool(pc.any(pc.ends_with(cells, ".000")).as_py())
    sample = cells.take(fractions[:: 1 + len(fractions) // 1000])
    return bool(2 * pc.sum(pc.match_substring_regex(sample, f"^{doubtful('.')}$")).as_py() >= len(sample))


def _signs(words: "pd.Series[str]", mark: str) -> tuple[Any, Any, Any]:
    """The cells in which a mark could be either, those in which it parts thousands, and those where decimals."""
    unsure, other = words.str.fullmatch(doubtful(mark)), "," if mark == "." else "."
    grouped = words.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}(?:[{mark}]\d{{2,3}})*[{mark}]\d{{3}}(?:[{other}]\d+)?")
    return unsure, grouped & ~unsure, words.str.fullmatch(rf"[-+]?\d*[{mark}]\d+(?:[eE][-+]?\d+)?") & ~unsure


def _parts_thousands(words: "pd.Series[str]", mark: str, signs: Any, known: str | None, whole: bool) -> bool | None:
    """Whether a mark does so in the doubtful cells, or None if nothing tells."""
    (unsure, grouped, fraction), (_, other_groups, other_fraction) = signs[mark], signs["," if mark == "." else "."]
    decimal = other_groups.any() or fraction.sum() > whole * unsure.sum()
    if grouped.any() != decimal:
        return not decimal
    if known in MARKS or (known == EXACT and mark == "."):
        return known not in (mark, EXACT)
    if decimal:
        return None
    cells, bare = words[unsure], pd.to_numeric(words[words.str.fullmatch(r"[-+]?\d{3,15}")]).abs()
    if whole and (not cells.str.endswith("000").all() or len(bare) or (mark == "," and known != SEMICOLONS)):
        return True
    # A program that writes 1.250 for a fraction writes 980.000 too, and one that writes 980 leaves out the last 0.
    odd = len(bare) and (cells.str.endswith("0").any() or bare.max() > 10 * _median(cells))
    return None if mark == "," or known == SEMICOLONS or other_fraction.any() or odd else False


def _median(cells: "pd.Series[str]") -> float:
    return float(pd.to_numeric(cells.str.replace(",", ".")).abs().median())


def _ambiguous(cells: "pd.Series[Any]", noun: str, mark: str) -> InputError:
    """A file's answers are numbered afresh, so their reader has noted the rows of such cells in attrs["rows"]."""
    rows = cells.attrs.get("rows", {}) if noun == "row" else {}
    first = next((cell for cell in rows if (cells == cell).any()), cells.iloc[0])
    place = rows.get(first) or ("an answer" if noun == "row" and "rows" in cells.attrs else f"{noun} {cells.index[0]}")
    return InputError(
        f"{place} has {quoted(first)} as its {cells.name}, which is ambiguous: the {MARKS[mark]} could part thousands "
        "or decimals. Name the decimal mark with --decimal point or --decimal comma, or write thousands with no mark"
    )
