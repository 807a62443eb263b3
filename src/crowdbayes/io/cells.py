"""Text that stays text in a spreadsheet, and is the same when it is read again."""

from typing import Any

import pyarrow.compute as pc

# Apostrophes before it count as part of it, so that taking one off always gives the cell back.
_STARTS = r"^'*(\s*[=@+-][\s\S]|[\t\r])"
_HARMLESS = r"^'*\s*([+-][\d.,]+([eE][-+]?\d+)?%?|[-+/=]+)$"  # a number, or signs alone


def would_run(cells: Any) -> Any:
    """Which of an Arrow array's cells a spreadsheet could take for a formula."""
    starts = pc.match_substring_regex(cells, _STARTS)
    return pc.and_not(starts, pc.match_substring_regex(cells, _HARMLESS)) if pc.any(starts).as_py() else starts


def unguarded(cells: Any) -> Any:
    """Without the apostrophe that keeps a formula from running."""
    guarded = pc.starts_with(cells, "'")
    if not pc.any(guarded).as_py():
        return cells
    return pc.if_else(pc.and_(guarded, would_run(cells)), pc.utf8_slice_codeunits(cells, 1), cells)
