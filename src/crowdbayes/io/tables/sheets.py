"""Workbooks."""

import numpy as np

from crowdbayes._errors import InputError, listed, quoted
from crowdbayes.data.columns import ANSWERS, Roles, recognised
from crowdbayes.io.account import Account
from crowdbayes.io.atomic import PathLike
from crowdbayes.io.options import Options
from crowdbayes.io.tables.header import HEAD, EmptyError, find_header, note_title, numbered
from crowdbayes.io.tables.table import Table, cell_text

_WHO_SAID_WHAT = {role: ANSWERS[role] for role in ("task", "worker", "label")}


class SeveralSheetsError(InputError):
    def __init__(self, message: str, sheets: list[str]) -> None:
        super().__init__(message)
        self.sheets = sheets


def read_sheet(path: PathLike, roles: Roles, options: Options, account: Account) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            names = [name for name in book.sheet_names if name.casefold() == (options.sheet or name).casefold()]
            if not names:
                raise InputError(
                    f"there is no sheet {quoted(options.sheet)}; the sheets are {listed(book.sheet_names)}"
                )
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                for name in names
            }
    except CalamineError as error:
        raise InputError(f"is not a readable workbook ({error}); save it again") from error
    heads = {name: [[cell_text(cell) for cell in row] for row in rows[:HEAD]] for name, rows in sheets.items() if rows}
    if not heads:
        raise EmptyError("is empty")
    found = {name: find_header(head, roles, options.columns) for name, head in heads.items()}
    best = [name for name in found if found[name][0][0] == max(score[0] for score, _ in found.values())]
    if not {"worker", "label"} <= roles.keys():  # gold, say, may share a workbook with the answers
        best = [name for name in best if recognised(heads[name][found[name][1]], _WHO_SAID_WHAT, {}) < 3] or best
    if len(best) > 1:
        remedy = f"choose with --sheet, or for this file alone as in {quoted(f'{account.source}#{best[0]}')}"
        raise SeveralSheetsError(f"the table could be on the sheets {listed(best)}; {remedy}", best)
    rows, at = sheets[best[0]], found[best[0]][1] if options.header else -1
    if len(found) > 1:
        account.notes.append(f"read the sheet {quoted(best[0])}")
    note_title(at, account)
    columns = [list(column[at + 1 :]) for column in zip(*rows, strict=True)]
    return Table(
        rows[at] if options.header else numbered(heads[best[0]]), (np.arange(at + 2, len(rows) + 1), columns), account
    )
