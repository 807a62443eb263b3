"""Which row is the header."""

from collections import Counter
from collections.abc import Mapping

from crowdbayes._errors import InputError
from crowdbayes.data.columns import Roles, recognised
from crowdbayes.io.account import Account

HEAD = 50  # the header is among this many first rows


class EmptyError(InputError):
    pass


def find_header(rows: list[list[str]], roles: Roles, named: Mapping[str, str]) -> tuple[tuple[int, int], int]:
    """The first row that names the most columns we know, or else is about as full as the others; and its score."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise EmptyError("is empty")
    width = Counter(len(row) for row, n in zip(rows, filled, strict=True) if n).most_common(1)[0][0]
    least = min(2, max(filled))
    known = [recognised(row, roles, named) if n >= least else -1 for row, n in zip(rows, filled, strict=True)]
    at = max(range(len(rows)), key=lambda at: (known[at], filled[at] >= least and len(rows[at]) >= width, -at))
    return (known[at], min(filled[at], width)), at


def numbered(rows: list[list[str]]) -> list[str]:
    """The columns' names in a table that has no header."""
    return [str(at + 1) for at in range(max(map(len, rows)))]


def note_title(n_rows: int, account: Account) -> None:
    if n_rows > 0:
        account.notes.append(f"the header is row {n_rows + 1}; the rows above it were not read")
