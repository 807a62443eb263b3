"""What the ending of a file's name says about its format."""

import re
from pathlib import Path

from crowdbayes._errors import InputError
from crowdbayes.io.atomic import PathLike

# Every ending of a family is read, and its first is written.
WORKBOOKS, COMPRESSIONS = (".xlsx", ".xlsm", ".xls", ".ods"), (".gz", ".bz2")
LINES = (".jsonl", ".ndjson", ".manifest")
PARQUET = (".parquet", ".pq")


def suffix(path: PathLike) -> str:
    name = Path(Path(path).name.lower())
    return (name.with_suffix("") if name.suffix in COMPRESSIONS else name).suffix


def without_sheet(path: PathLike) -> tuple[Path, str | None]:
    """The file and the sheet, from a name such as book.xlsx#gold."""
    named = re.fullmatch(rf"(.*?(?:{'|'.join(map(re.escape, WORKBOOKS))}))#(.+)", str(path), re.IGNORECASE)
    return (Path(named[1]), named[2]) if named and not Path(path).exists() else (Path(path), None)


def check_written(path: Path) -> None:
    for written, *others in (WORKBOOKS, COMPRESSIONS):
        if path.suffix.lower() in others:
            raise InputError(f"cannot write {path}: {path.suffix} files are only read; use {written}")


def holds_parquet(path: Path) -> bool:
    return path.is_dir() and any(suffix(file) in PARQUET for file in path.rglob("*"))
