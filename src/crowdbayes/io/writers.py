"""Result tables, in the format that a file's name asks for."""

import gzip
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from csv import QUOTE_MINIMAL, QUOTE_NONNUMERIC
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crowdbayes._errors import InputError, listed, printable, quoted, warn
from crowdbayes.data.books import texts
from crowdbayes.io.atomic import PathLike, raw_csv, replacing
from crowdbayes.io.cells import may_hold, would_run
from crowdbayes.io.endings import PARQUET, TABLE, check_written, suffix

SHEET_ROWS, SHEET_COLUMNS, SHEET_TEXT = 1_048_575, 16_384, 32_767
JSON: dict[str, Any] = {"orient": "records", "date_format": "iso", "date_unit": "us", "double_precision": 15}


def write_table(table: pd.DataFrame | Iterable[pd.DataFrame], path: PathLike | None, quiet: bool = False) -> None:
    """Writes a table, which may come in parts, without its index. With no path, CSV goes to standard output."""
    parts = [table] if isinstance(table, pd.DataFrame) else table
    kind = "" if path is None else suffix(path)
    if path is not None:
        check_written(path, TABLE)
    formulas: dict[str, None] = {}
    with ExitStack() as stack:
        file: Any = sys.stdout.buffer if path is None else stack.enter_context(replacing(path))
        shown = file.isatty()
        if path is not None and Path(path).suffix.lower() == ".gz":
            file = stack.enter_context(gzip.GzipFile("", "wb", 3, file, mtime=0))
        if kind in (*PARQUET, ".xlsx", ".json"):
            whole = pd.concat(parts, ignore_index=True)
            whole.attrs = {}
            if kind == ".xlsx":
                file.write(_workbook(whole))
            elif kind == ".json":
                whole.to_json(file, force_ascii=False, **JSON)
            else:
                whole.to_parquet(file, index=False)
            return
        for number, part in enumerate(parts):
            if kind in (".jsonl", ".ndjson"):
                part.to_json(file, lines=True, force_ascii=False, **JSON)
            else:
                formulas |= _write_delimited(part, file, "\t" if kind in (".tsv", ".tab") else ",", not number, shown)
        file.flush()
    if formulas and not quiet:
        warn(
            f"a spreadsheet would run {listed(formulas, 3)}, so such cells are written with an apostrophe before them, "
            "which crowdbayes takes off again; write .xlsx to have none, or pass --raw-csv"
        )


def _write_delimited(table: pd.DataFrame, file: Any, separator: str, header: bool, shown: bool) -> dict[str, None]:
    """Returns the formulas that it made text. In a terminal, control characters are spelled out instead."""
    formulas: dict[str, None] = {}
    columns, breaks = [pd.Series(table.columns), *(column for _, column in table.items())], False
    for at, column in enumerate(columns):
        if (words := _words(column)) is None:
            continue
        breaks |= may_hold(words, b"\r", b"\n")
        if shown:
            new = {word: printable(word) for word in words.to_pylist() if word != printable(word)}
        else:
            new = {} if raw_csv.get() else {word: "'" + word for word in words.filter(would_run(words)).to_pylist()}
            formulas |= dict.fromkeys(new)
        if new:
            columns[at] = column.astype(object).map(lambda value, new=new: new.get(value, value))
    # Left to itself, pandas writes a carriage return bare. With all text quoted, no cell can be taken for rows either.
    safe = pd.DataFrame(dict(enumerate(column.array for column in columns[1:])), copy=False)
    safe.to_csv(
        file,
        sep=separator,
        header=header and list(columns[0]),
        index=False,
        lineterminator="\n",
        quoting=QUOTE_NONNUMERIC if breaks else QUOTE_MINIMAL,
    )
    return formulas


def _words(column: "pd.Series[Any]") -> Any:
    """The text that a column holds, as an Arrow array; None for numbers and times."""
    values = (
        column.cat.categories[column.dropna().unique().codes]
        if isinstance(column.dtype, pd.CategoricalDtype)
        else column
    )
    if isinstance(values.dtype, pd.StringDtype):
        return texts(pd.Index(values)).drop_null()
    return (
        pa.array([value for value in values if isinstance(value, str)], pa.string()) if values.dtype == object else None
    )


def _workbook(table: pd.DataFrame) -> bytes:
    """Made in memory, where no step of it can find the disk full."""
    if len(table) > SHEET_ROWS or table.shape[1] > SHEET_COLUMNS:
        raise InputError(
            f"{len(table):,} rows of {table.shape[1]:,} columns do not fit on a sheet; write CSV or Parquet"
        )
    for name, column in table.items():
        if (words := _words(column)) is not None and (pc.max(pc.utf8_length(words)).as_py() or 0) > SHEET_TEXT:
            raise InputError(f"{quoted(name)} has more than a cell's {SHEET_TEXT:,} characters; write CSV or Parquet")
    zoned = table.select_dtypes("datetimetz")
    table = table.assign(**{str(name): zoned[name].dt.tz_convert(None) for name in zoned})
    content = BytesIO()
    with pd.ExcelWriter(content, engine="xlsxwriter", engine_kwargs={"options": {"in_memory": True}}) as book:
        sheet = book.book.add_worksheet("crowdbayes")
        sheet.add_write_handler(str, lambda own, *cell: own.write_string(*cell) if cell[2] else 0)  # never a formula
        table.to_excel(book, sheet_name="crowdbayes", index=False, freeze_panes=(1, 0))
    return content.getvalue()
