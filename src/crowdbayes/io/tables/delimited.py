"""CSV and its relatives, streamed."""

import csv
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import count, islice, takewhile
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from crowdbayes._errors import InputError, quoted
from crowdbayes.data.columns import Roles
from crowdbayes.data.numerals import SEMICOLONS
from crowdbayes.io.account import Account
from crowdbayes.io.atomic import PathLike
from crowdbayes.io.cells import unguarded
from crowdbayes.io.options import Options
from crowdbayes.io.tables.footer import TOTAL, is_total
from crowdbayes.io.tables.header import HEAD, find_header, note_title, numbered
from crowdbayes.io.tables.quotes import check_batch, holds_rows, stray_quote
from crowdbayes.io.tables.table import Batch, Table
from crowdbayes.io.tables.text import encoding_of, open_text
from crowdbayes.kernels.runner import stream

SEPARATORS = ",;\t|"
BLOCK = 1 << 23  # bytes parsed at a time, which is also the longest row


class Delimited(Table):
    def __init__(self, path: PathLike, roles: Roles, options: Options, account: Account) -> None:
        self.path, self.options, self.account = path, options, account
        with open_text(path, options.encoding) as file:
            lines = list(islice(file, HEAD))
        csv.field_size_limit(max(csv.field_size_limit(), BLOCK))
        heads = {
            separator: list(csv.reader(lines, delimiter=separator, skipinitialspace=True)) for separator in SEPARATORS
        }
        found = {separator: find_header(head, roles, options.columns) for separator, head in heads.items()}
        ranks = {separator: (known, width > 1, -at, width) for separator, ((known, width), at) in found.items()}
        self.separator = max(ranks, key=ranks.__getitem__)
        self._at = found[self.separator][1]
        names = pa.array([name.strip() for name in heads[self.separator][self._at]], pa.string())
        self.header = unguarded(names).to_pylist()
        # Where all text is quoted, a stray quotation mark leaves no row that fits the header.
        self._all_quoted = lines[self._at].strip() == self.separator.join(f'"{name}"' for name in names.to_pylist())
        if not options.header:
            self._at, self._all_quoted, self.header = -1, False, numbered(heads[self.separator])
        account.line_of = partial(_line_of, path, options.encoding, self.separator)
        account.decimal = account.decimal or (SEMICOLONS if self.separator == ";" else None)
        note_title(self._at, account)

    def batches(self, places: Sequence[int], ragged: bool = False, checked: bool = False) -> Iterator[Batch]:
        odd_numbers: list[int] = []  # the rows that have another number of cells than the header
        odd_texts: list[str] = []

        def set_aside(row: Any) -> str:
            odd_numbers.append(row.number)
            odd_texts.append(row.text)
            return "skip"

        last, handled, mended = 0, 0, []
        checked = checked and not self._all_quoted

        def handle_odd_rows() -> None:
            nonlocal handled
            for number, line in zip(odd_numbers[handled:], odd_texts[handled:], strict=False):
                handled += 1
                if number > self._at + 1 and (cells := self._mended(number, line, ragged)):
                    mended.append((number, *(cells[place] if place < len(cells) else "" for place in places)))

        try:
            with self._reader(places, checked, set_aside) as reader, ThreadPoolExecutor(1) as parser:
                # The next block is parsed while this one is in use.
                parsed: Iterator[Any] = stream(lambda _: next(reader, None), count(), parser, 2)
                for batch in takewhile(lambda batch: batch is not None, parsed):
                    handle_odd_rows()
                    ahead = odd_numbers[bisect_right(odd_numbers, last) :]
                    numbers = np.arange(last + 1, last + 1 + len(batch) + len(ahead))
                    numbers = numbers[~np.isin(numbers, ahead)][: len(batch)]
                    last = int(numbers.max(initial=last))
                    start = int(np.searchsorted(numbers, self._at + 2))
                    self.account.rows += len(batch) - start
                    if checked:
                        check_batch(numbers[start:], batch[start:].columns, self.separator)
                    yield numbers[start:], [batch[str(place)][start:] for place in places]
        except pa.ArrowInvalid as error:
            if "straddl" not in str(error):
                raise
            raise InputError(
                f"a row after row {max([last, *odd_numbers])} is longer than {BLOCK >> 20} MiB; "
                "if a quotation mark there swallows the rows below it, close or remove it"
            ) from error
        handle_odd_rows()
        if mended or not last:
            rows, *columns = zip(*mended, strict=True) if mended else [()] * (len(places) + 1)
            yield np.array(rows, np.int64), [pa.array(column, pa.string()) for column in columns]

    def _reader(self, places: Sequence[int], every: bool, set_aside: Any) -> Any:
        names, encoding = list(map(str, range(len(self.header)))), encoding_of(self.path, self.options.encoding)
        types = dict.fromkeys(names if every else (), pa.binary()) | {str(place): pa.string() for place in places}
        return pyarrow.csv.open_csv(
            str(self.path),
            pyarrow.csv.ReadOptions(
                use_threads=False,  # which is what makes row numbers known
                block_size=BLOCK,
                column_names=names,
                encoding="utf8" if encoding.startswith("utf-8") else encoding,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(include_columns=list(types), column_types=types),
        )

    def _mended(self, number: int, line: str, ragged: bool) -> list[str] | None:
        """The cells of a row that does not fit the header, unless it is set aside."""
        width, account = len(self.header), self.account
        account.rows += 1
        cells = next(csv.reader([line], delimiter=self.separator, skipinitialspace=True), [])
        fits = not "".join(cells[width:]).strip() and (ragged or not any(self.header[len(cells) :]))
        if not "".join(cells).strip():
            account.drop("blank")
        elif self.comments and line.startswith("#"):
            account.drop("comment")
        elif not (fits and self._all_quoted) and holds_rows(line, self.separator, width):
            raise stray_quote(number)
        elif not fits and len(cells) < width and is_total(cells[0]):
            account.drop(TOTAL)
        elif not fits:
            problem = f"has {len(cells)} cells and the header has {width} ({quoted(line)})"
            account.malformed(number, problem, self.options.skip_malformed)
        else:
            return cells
        return None

    def _tidy(self, column: Any) -> Any:
        return super()._tidy(unguarded(column))


def _line_of(path: PathLike, encoding: str, separator: str, row: int) -> int:
    """A cell may have several lines. Only a message needs this, so it is found by reading the file again."""
    with open_text(path, encoding) as file, suppress(csv.Error, UnicodeError):
        rows = csv.reader(file, delimiter=separator)
        deque(islice(rows, max(row - 1, 0)), 0)
        return rows.line_num + 1
    return row
