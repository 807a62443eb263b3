"""A file's rows as text, whatever its format."""

import codecs
import csv
import unicodedata
import zipfile
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from io import TextIOWrapper
from itertools import count, islice, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from crowdbayes._errors import InputError, about, listed, quoted
from crowdbayes.data.books import text
from crowdbayes.io.account import Account
from crowdbayes.io.atomic import PathLike
from crowdbayes.io.columns import Roles, recognised
from crowdbayes.io.endings import WORKBOOKS, suffix
from crowdbayes.io.options import Options
from crowdbayes.kernels.runner import stream

SEPARATORS = ",;\t|"
HEAD = 50  # the header is among this many first rows
BLOCK = 1 << 23  # bytes parsed at a time, which is also the longest row

Batch = tuple[Any, list[Any]]  # row numbers, as a spreadsheet shows them, and an Arrow array of text for each column


@contextmanager
def reading(path: PathLike, options: Options) -> Iterator[Account]:
    """Turns whatever goes wrong with a file into an InputError that names it."""
    with about(path):
        if not Path(path).is_file():
            raise InputError("this is a folder, not a file" if Path(path).is_dir() else "no such file")
        try:
            yield Account(Path(path).name)
        except (OSError, EOFError, UnicodeError, pa.ArrowException, csv.Error, zipfile.BadZipFile) as error:
            if isinstance(error, UnicodeError) or "UTF8" in str(error):
                raise InputError(
                    f"this is not {options.encoding} text; name its encoding, as in --encoding cp1252 (or utf-16)"
                ) from error
            raise InputError(f"cannot be read ({str(error).splitlines()[0][:200]}); save or copy it again") from error


def open_text(path: PathLike, encoding: str, newline: str | None = "") -> TextIOWrapper:
    try:
        return TextIOWrapper(
            pa.input_stream(str(path)), "utf-8-sig" if _is_utf8(encoding) else encoding, newline=newline
        )
    except LookupError:
        raise InputError(f"there is no encoding {quoted(encoding)}; try cp1252, latin-1 or utf-16") from None


def read_json(path: PathLike, options: Options) -> list[Any]:
    with open_text(path, options.encoding) as file:
        try:
            records = orjson.loads(file.read())
        except orjson.JSONDecodeError as error:
            raise InputError(f"is not valid JSON ({error}); for one record a line, name the file .jsonl") from None
    return records if isinstance(records, list) else [records]


class Table:
    """A header, and the rows below it."""

    header: list[str]
    separator = ""
    comments = False  # whether a line that starts with # and does not fit the header is one

    def __init__(self, header: Sequence[Any], rows: Batch, account: Account) -> None:
        self.header, self._rows, self.account = [_cell(name).strip() for name in header], rows, account

    def batches(self, places: Sequence[int], ragged: bool = False) -> Iterator[Batch]:
        """The chosen columns. With ragged, a row may end early."""
        numbers, columns = self._rows
        self.account.rows += len(numbers)
        yield numbers, [_as_text(columns[place], self.header[place]) for place in places]

    def frame(self, places: Sequence[int], ragged: bool = False) -> pd.DataFrame:
        """The chosen columns, trimmed, named by their place and indexed by row number. An empty cell is ""."""
        names = [str(place) for place in places]
        parts = [pa.table([numbers, *columns], ["row", *names]) for numbers, columns in self.batches(places, ragged)]
        whole = pa.concat_tables(parts).sort_by("row") if len(parts) > 1 else parts[0]
        columns = [self._tidy(whole[name], whole["row"]) for name in names]
        keep = np.ones(len(whole), bool)
        for reason, cells in (("blank", [""] * len(names)), ("repeated header", [self.header[at] for at in places])):
            same = keep.copy()
            for column, cell in zip(columns, cells, strict=True):
                if same.any():
                    same &= pc.equal(column, cell).to_numpy(zero_copy_only=False)
            self.account.drop(reason, same.sum())
            keep &= ~same
        frame: pd.DataFrame = pa.table(columns, names).to_pandas().set_axis(list(places), axis=1)
        frame.index = pd.Index(whole["row"].to_numpy())
        return frame if keep.all() else frame[keep]

    def _tidy(self, column: Any, numbers: Any) -> Any:
        if not pc.all(pc.string_is_ascii(column), min_count=0).as_py():
            column = pa.chunked_array([_composed(chunk) for chunk in column.chunks], column.type)
        if self.separator and pc.any(pc.match_substring(column, "\n")).as_py():
            separator = "\\" + self.separator.replace("\t", "t")
            swallowed = pc.match_substring_regex(column, rf"\n([^\n]*?{separator}){{{min(len(self.header) - 1, 20)}}}")
            if pc.any(swallowed).as_py():
                row = numbers.filter(swallowed)[0]
                raise InputError(
                    f"row {row} opens a quotation mark that swallows the rows below it; close or remove it"
                )
        return pc.utf8_trim_whitespace(column)


def _composed(cells: Any) -> Any:
    """The cells in Unicode NFC. Arrow's own `utf8_normalize` leaves accents decomposed in pyarrow 17 to 23."""
    coded = cells.dictionary_encode()
    distinct = [unicodedata.normalize("NFC", cell) for cell in coded.dictionary.to_pylist()]
    return pa.array(distinct, cells.type).take(coded.indices)


class Delimited(Table):
    """CSV and its relatives, streamed."""

    def __init__(self, path: PathLike, roles: Roles, options: Options, account: Account) -> None:
        self.path, self.options, self.account = path, options, account
        with open_text(path, options.encoding) as file:
            lines = list(islice(file, HEAD))
        csv.field_size_limit(max(csv.field_size_limit(), BLOCK))
        heads = {
            separator: list(csv.reader(lines, delimiter=separator, skipinitialspace=True)) for separator in SEPARATORS
        }
        self.separator = max(heads, key=lambda separator: _find_header(heads[separator], roles, options)[0])
        self._at = _find_header(heads[self.separator], roles, options)[1]
        self.header = [name.strip() for name in heads[self.separator][self._at]]
        _note_title(self._at, account)

    def batches(self, places: Sequence[int], ragged: bool = False) -> Iterator[Batch]:
        width, account = len(self.header), self.account
        odd_numbers: list[int] = []  # the rows that have another number of cells than the header
        odd_texts: list[str] = []

        def set_aside(row: Any) -> str:
            odd_numbers.append(row.number)
            odd_texts.append(row.text)
            return "skip"

        names = [str(place) for place in places]
        reader = pyarrow.csv.open_csv(
            str(self.path),
            pyarrow.csv.ReadOptions(
                use_threads=False,  # which is what makes row numbers known
                block_size=BLOCK,
                column_names=[str(place) for place in range(width)],
                encoding="utf8" if _is_utf8(self.options.encoding) else self.options.encoding,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(include_columns=names, column_types=dict.fromkeys(names, pa.string())),
        )
        last, handled, mended = 0, 0, []

        def handle_odd_rows() -> None:
            nonlocal handled
            for number, line in zip(odd_numbers[handled:], odd_texts[handled:], strict=False):
                handled += 1
                if number <= self._at + 1:
                    continue
                account.rows += 1
                cells = next(csv.reader([line], delimiter=self.separator, skipinitialspace=True), [])
                if not "".join(cells).strip():
                    account.drop("blank")
                elif self.comments and line.startswith("#"):
                    account.drop("comment")
                elif "".join(cells[width:]).strip() or (not ragged and any(self.header[len(cells) :])):
                    problem = f"has {len(cells)} cells and the header has {width} ({quoted(line)})"
                    account.malformed(number, problem, self.options.skip_malformed)
                else:
                    mended.append((number, *(cells[place] if place < len(cells) else "" for place in places)))

        with reader, ThreadPoolExecutor(1) as parser:  # the next block is parsed while this one is in use
            parsed: Iterator[Any] = stream(lambda _: next(reader, None), count(), parser, 2)
            for batch in takewhile(lambda batch: batch is not None, parsed):
                handle_odd_rows()
                ahead = odd_numbers[bisect_right(odd_numbers, last) :]
                numbers = np.arange(last + 1, last + 1 + len(batch) + len(ahead))
                numbers = numbers[~np.isin(numbers, ahead)][: len(batch)]
                last = int(numbers.max(initial=last))
                start = int(np.searchsorted(numbers, self._at + 2))
                account.rows += len(batch) - start
                yield numbers[start:], batch[start:].columns
        handle_odd_rows()
        if mended or not last:
            rows, *columns = zip(*mended, strict=True) if mended else [()] * (len(places) + 1)
            yield np.array(rows, np.int64), [pa.array(column, pa.string()) for column in columns]


def open_table(path: PathLike, roles: Roles, options: Options, account: Account) -> Table:
    match suffix(path):
        case ".parquet" | ".pq":
            stored = pd.read_parquet(path)
            stored = stored.reset_index(drop=not any(stored.index.names))
            columns = [stored.iloc[:, place] for place in range(stored.shape[1])]
            return Table(list(stored.columns), (np.arange(len(stored)) + 1, columns), account)
        case ending if ending in WORKBOOKS:
            return _sheet(path, roles, options, account)
        case ".json":
            return from_records(list(enumerate(read_json(path, options), 1)), options, account)
        case ".jsonl" | ".ndjson":
            return from_records(list(_json_lines(path, options, account)), options, account)
    return Delimited(path, roles, options, account)


def from_records(numbered: list[tuple[int, Any]], options: Options, account: Account) -> Table:
    records = {number: record for number, record in numbered if isinstance(record, dict)}
    if others := [number for number, _ in numbered if number not in records]:
        account.rows += len(others)
        account.malformed(others[0], "is not a JSON object", options.skip_malformed, len(others))
    header = list(dict.fromkeys(name for record in records.values() for name in record))
    columns = [[record.get(name) for record in records.values()] for name in header]
    return Table(header, (np.array(list(records), np.int64), columns), account)


def _json_lines(path: PathLike, options: Options, account: Account) -> Iterator[tuple[int, Any]]:
    with open_text(path, options.encoding, None) as file:
        for number, line in enumerate(file, 1):
            try:
                yield number, orjson.loads(line) if line.strip() else {}
            except orjson.JSONDecodeError:
                yield number, None


def _sheet(path: PathLike, roles: Roles, options: Options, account: Account) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            names = [name for name in book.sheet_names if options.sheet in (None, name)]
            if not names:
                raise InputError(
                    f"there is no sheet {quoted(options.sheet)}; the sheets are {listed(book.sheet_names)}"
                )
            sheets = {name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in names}
    except CalamineError as error:
        raise InputError(f"is not a readable workbook ({error}); save it again") from error
    heads = {name: [[_cell(cell) for cell in row] for row in rows[:HEAD]] for name, rows in sheets.items() if rows}
    found = {name: _find_header(head, roles, options) for name, head in heads.items()}
    best = [name for name in found if found[name][0][0] == max(score[0] for score, _ in found.values())]
    if len(best) != 1:
        raise InputError(
            f"the table could be on the sheets {listed(best)}; choose with --sheet" if best else "is empty"
        )
    rows, at = sheets[best[0]], found[best[0]][1]
    if len(found) > 1:
        account.notes.append(f"read the sheet {quoted(best[0])}")
    _note_title(at, account)
    columns = [list(column[at + 1 :]) for column in zip(*rows, strict=True)]
    return Table(rows[at], (np.arange(at + 2, len(rows) + 1), columns), account)


def _find_header(rows: list[list[str]], roles: Roles, options: Options) -> tuple[tuple[int, int], int]:
    """The first row that names the most columns we know, or else is about as full as the others; and its score."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise InputError("is empty")
    width = Counter(len(row) for row, n in zip(rows, filled, strict=True) if n).most_common(1)[0][0]
    least = min(2, max(filled))
    known = [recognised(row, roles, options.columns) if n >= least else -1 for row, n in zip(rows, filled, strict=True)]
    at = max(range(len(rows)), key=lambda at: (known[at], filled[at] >= least and len(rows[at]) >= width, -at))
    return (known[at], min(filled[at], width)), at


def _is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name.startswith("utf-8")


def _note_title(n_rows: int, account: Account) -> None:
    if n_rows:
        account.notes.append(f"the header is row {n_rows + 1}; the rows above it were not read")


def _cell(value: Any) -> str:
    return "" if value is None or value is pd.NA or value != value else text(value)


def _as_text(column: Any, name: str) -> Any:
    if isinstance(column, pd.Series) and (column.dtype.kind in "iuM" or isinstance(column.dtype, pd.StringDtype)):
        return pa.array(column).cast(pa.large_string()).fill_null("")
    if any(isinstance(value, list | dict | np.ndarray) for value in column):
        raise InputError(f"the column {quoted(name)} holds lists or objects; give each answer a row of its own")
    return pa.array([_cell(value) for value in column], pa.large_string())
