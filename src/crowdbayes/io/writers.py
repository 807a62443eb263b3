"""Result tables, in the format that a file's name asks for."""

import gzip
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd

from crowdbayes._errors import InputError
from crowdbayes.io.atomic import PathLike, replacing
from crowdbayes.io.endings import suffix

SHEET_ROWS, SHEET_COLUMNS = 1_048_575, 16_384


def write_table(table: pd.DataFrame | Iterable[pd.DataFrame], path: PathLike | None) -> None:
    """Writes a table, which may come in parts, without its index. With no path, CSV goes to standard output."""
    parts = [table] if isinstance(table, pd.DataFrame) else table
    kind = "" if path is None else suffix(path)
    with ExitStack() as stack:
        file: Any = sys.stdout.buffer if path is None else stack.enter_context(replacing(path))
        if path is not None and Path(path).suffix.lower() == ".gz":
            file = stack.enter_context(gzip.GzipFile("", "wb", 3, file, mtime=0))
        if kind in (".parquet", ".pq", ".xlsx", ".json"):
            whole = pd.concat(parts, ignore_index=True)
            whole.attrs = {}
            if kind == ".xlsx":
                _write_sheet(whole, file)
            elif kind == ".json":
                whole.to_json(file, orient="records", date_format="iso", force_ascii=False)
            else:
                whole.to_parquet(file, index=False)
            return
        for number, part in enumerate(parts):
            if kind in (".jsonl", ".ndjson"):
                part.to_json(file, orient="records", lines=True, date_format="iso", force_ascii=False)
            else:
                _write_delimited(part, file, "\t" if kind in (".tsv", ".tab") else ",", header=not number)
        file.flush()


def _write_delimited(table: pd.DataFrame, file: Any, separator: str, header: bool) -> None:
    table.to_csv(file, sep=separator, header=header, index=False, lineterminator="\n")


def _write_sheet(table: pd.DataFrame, file: Any) -> None:
    if len(table) > SHEET_ROWS or table.shape[1] > SHEET_COLUMNS:
        raise InputError(
            f"{len(table):,} rows of {table.shape[1]:,} columns do not fit on a sheet; write CSV or Parquet"
        )
    zoned = table.select_dtypes("datetimetz")
    table = table.assign(**{str(name): zoned[name].dt.tz_convert(None) for name in zoned})
    with pd.ExcelWriter(file, engine="xlsxwriter") as book:
        sheet = book.book.add_worksheet("crowdbayes")
        sheet.add_write_handler(str, lambda own, *cell: own.write_string(*cell) if cell[2] else 0)  # never a formula
        table.to_excel(book, sheet_name="crowdbayes", index=False, freeze_panes=(1, 0))
