"""Text that stays text in a spreadsheet, and is the same when it is read again."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

# Apostrophes before it count as part of it, so that taking one off always gives the cell back.
_STARTS = r"^'*(\s*[=@+-][\s\S]|[\t\r])"
_HARMLESS = r"^'*\s*([+-][\d.,]+([eE][-+]?\d+)?%?|[-+/=]+)$"  # a number, or signs alone


def may_hold(cells: Any, *parts: bytes) -> bool:
    """False only if no cell of an Arrow array of text has any of these. It is far quicker than a look at each cell."""
    contents = (bytes(chunk.buffers()[2] or b"") for chunk in getattr(cells, "chunks", [cells]))
    return any(part in content for content in contents for part in parts)


def would_run(cells: Any) -> Any:
    """Which of an Arrow array's cells a spreadsheet could take for a formula."""
    if not may_hold(cells, b"=", b"@", b"+", b"-", b"\t", b"\r"):
        return pa.repeat(False, len(cells))
    starts = pc.match_substring_regex(cells, _STARTS)
    return pc.and_not(starts, pc.match_substring_regex(cells, _HARMLESS)) if pc.any(starts).as_py() else starts


def unguarded(cells: Any) -> Any:
    """Without the apostrophe that keeps a formula from running."""
    if not may_hold(cells, b"'"):
        return cells
    return pc.if_else(pc.and_(pc.starts_with(cells, "'"), would_run(cells)), pc.utf8_slice_codeunits(cells, 1), cells)
