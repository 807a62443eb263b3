"""What the ending of a file's name says about its format."""

import re
from pathlib import Path

from crowdbayes._errors import InputError
from crowdbayes.io.atomic import PathLike, check_destination

# Every ending of a family is read, and its first is written.
WORKBOOKS, COMPRESSIONS = (".xlsx", ".xlsm", ".xls", ".ods"), (".gz", ".bz2")
LINES = (".jsonl", ".ndjson", ".manifest")
PARQUET = (".parquet", ".pq")

TABLE, PAGE, PICTURE, JSON, MODEL = "a table", "a page", "a picture", "JSON", "a model"
TAGS, JSON_LINES = "tags", "JSON lines"
WRITTEN = {
    TABLE: (".csv", ".tsv", ".xlsx", ".parquet", ".json", ".jsonl", ".txt", ".tab", ".pq", ".ndjson"),
    PAGE: (".html", ".htm"),
    PICTURE: (".png", ".svg", ".pdf", ".jpg"),
    JSON: (".json",),
    TAGS: (".conll", ".iob", ".bio", ".txt", ".tsv"),
    JSON_LINES: LINES[:2],
    MODEL: (".model",),  # these four take any ending that is no other format's
}


def suffix(path: PathLike) -> str:
    name = Path(Path(path).name.lower())
    return (name.with_suffix("") if name.suffix in COMPRESSIONS else name).suffix


def without_sheet(path: PathLike) -> tuple[Path, str | None]:
    """The file and the sheet, from a name such as book.xlsx#gold."""
    named = re.fullmatch(rf"(.*?(?:{'|'.join(map(re.escape, WORKBOOKS))}))#(.+)", str(path), re.IGNORECASE)
    return (Path(named[1]), named[2]) if named and not Path(path).exists() else (Path(path), None)


def check_written(path: PathLike, content: str) -> None:
    """Refuses a name that promises something else than the content, which is one of WRITTEN."""
    check_destination(path)
    last, ending, own = Path(path).suffix.lower(), suffix(path), WRITTEN[content]
    for written, *others in (WORKBOOKS, COMPRESSIONS):
        if last in others and content == TABLE:
            raise InputError(f"cannot write {path}: {last} files are only read; use {written}")
    if last != ending and (content != TABLE or ending in (*PARQUET, *WORKBOOKS)):
        raise InputError(f"cannot write {path}: only tables of text are compressed; leave out {last}")
    foreign = any(ending in endings for endings in (*WRITTEN.values(), WORKBOOKS))
    if ending not in own and (content == PICTURE or (ending and (foreign or content in (TABLE, PAGE)))):
        raise InputError(f"cannot write {content} to {path}: its name must end in {' or '.join(own[:7])}")


def holds_parquet(path: Path) -> bool:
    return path.is_dir() and any(suffix(file) in PARQUET for file in path.rglob("*"))
