"""Folders of Parquet files, read and written a partition at a time with Dask."""

import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from crowdbayes._errors import InputError, about, listed, optional, quoted
from crowdbayes.data import columns
from crowdbayes.data.books import as_words, text
from crowdbayes.data.scheme import check_few
from crowdbayes.io.account import Account
from crowdbayes.io.atomic import check_destination, draft_of, inherit_permissions, make_folder, note_input
from crowdbayes.io.endings import PARQUET, suffix
from crowdbayes.io.export import chosen_questions, spellings
from crowdbayes.io.options import Options
from crowdbayes.io.tables.table import tidied

READ = ("columns", "relabel", "question", "encoding", "sheet", "skip_malformed")  # the last three are for other files
PART = "labels-{:05}.parquet"
PARTITION = "64 MiB"  # of a file's columns, above which it is read in pieces


def read_partitions(paths: Sequence[Path], options: Options) -> tuple[Any, Account]:
    """A Dask DataFrame with the roles as its columns, trimmed, and with one spelling for each label."""
    dd, plain = optional("dask.dataframe", "dask"), Options()
    if other := [
        one.name
        for one in fields(plain)
        if one.name not in READ and (getattr(options, one.name) or None) != (getattr(plain, one.name) or None)
    ]:
        raise InputError(
            f"a fit on Dask reads plain tables, and takes no --{other[0].removesuffix('s').replace('_', '-')}"
        )
    account = Account(paths[0].name + ", ..." * (len(paths) > 1), "Parquet")
    files = _files(paths)
    with about(account.source), unreadable():
        frame = dd.read_parquet(files, index=False, blocksize=PARTITION, parquet_file_extension=None)
        header = list(frame.columns)
        places = columns.assign([str(name) for name in header], columns.ANSWERS, options.roles)
        columns.require(header, places, "task", "worker", "label")
        frame = frame[[header[at] for at in places.values()]].rename(
            columns={header[at]: role for role, at in places.items()}
        )
        if renamed := [f"{quoted(header[at])} as {role}" for role, at in places.items() if header[at] != role]:
            account.notes.append(f"read the column {', '.join(renamed)}")
        account.rows = len(frame)
        if options.question:
            if "question" not in places:
                raise InputError("there is no question column to choose from; leave out --question")
            asked = frame["question"].astype(str)
            frame = frame[asked.isin(chosen_questions(list(asked.unique().compute()), options))]
            account.drop("no answer to the chosen questions", account.rows - len(frame))
        given = frame["label"].value_counts(sort=False, split_out=1).compute()
    check_few(given.index[given > 0], "the answers have")
    words = tidied(pa.chunked_array([[text(label) for label in given.index]], pa.large_string())).to_pylist()
    spelled = spellings(given.groupby(pd.Index(words)).sum().to_dict(), options, account)
    changes = {text(old): spelled[word] for old, word in zip(given.index, words, strict=True)}
    same = given.index.dtype.kind != "f" and all(old == new for old, new in changes.items())
    meta = _tidied(dd.utils.make_meta(frame), None if same else changes)
    return frame.map_partitions(_tidied, None if same else changes, meta=meta), account


def _files(paths: Sequence[Path]) -> list[str]:
    """In the order of their names, with numbers by value. What starts with _ or . is a writer's own."""
    found: list[str] = []
    for path in paths:
        inner = [file for file in path.rglob("*") if not any(part[0] in "._" for part in file.relative_to(path).parts)]
        if not (
            files := [str(file.resolve()) for file in (path, *inner) if file.is_file() and suffix(file) in PARQUET]
        ):
            raise InputError(f"{path} is neither a Parquet file nor a folder of them, which a fit on Dask needs")
        found += sorted(files, key=optional("dask.utils", "dask").natural_sort_key)
    for file in found:
        note_input(file)
    if (twice := pd.Index(found).duplicated()).any():
        raise InputError(f"{found[twice.argmax()]} is named twice")
    return found


@contextmanager
def unreadable() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, KeyError) as error:
        raise InputError(f"the Parquet files must all be whole, and have the same columns ({error})") from error


def _tidied(rows: pd.DataFrame, labels: dict[str, str] | None) -> pd.DataFrame:
    ids = [name for name in ("task", "worker") if isinstance(rows[name].dtype, pd.StringDtype)]
    trimmed: Any = {name: pd.array(tidied(pa.chunked_array(pa.array(rows[name]))), rows[name].dtype) for name in ids}
    for name in ("task", "worker"):
        if rows[name].dtype.kind == "f":  # 7.0 is 7
            trimmed[name] = as_words(rows[name])
    if labels is not None:
        codes, distinct = pd.factorize(rows["label"])
        trimmed["label"] = pd.array([labels[text(label)] for label in distinct], "string").take(codes, allow_fill=True)
    return rows.assign(**trimmed)


def is_folder(path: Path) -> bool:
    """Whether a result of this name is written as a folder of Parquet files."""
    return path.is_dir() or (suffix(path) in ("", *PARQUET) and not path.exists())


def check_folder(folder: Path) -> None:
    """It may hold nothing but an earlier result, which is replaced."""
    files = sorted(folder.iterdir()) if folder.is_dir() else []
    if others := [file.name for file in files if not _is_part(file)]:
        raise InputError(f"{folder} holds other files ({listed(others, 3)}); name a new folder for the labels")
    for file in files:
        check_destination(file)


def _is_part(file: Path) -> bool:
    import pyarrow.parquet

    if not re.fullmatch(r"labels-\d{5,}\.parquet", file.name):
        return False
    try:
        names = pyarrow.parquet.read_schema(file).names
    except (OSError, pa.ArrowException):
        return False
    return [name for name in names if not name.startswith("p_")] == ["task", "label", "confidence", "n_answers", "tie"]


@contextmanager
def replacing_folder(folder: Path) -> Iterator[Callable[[int], str]]:
    """Gives each part's path. The folder appears whole or not at all."""
    check_folder(folder)
    target = folder.resolve()
    make_folder(partial := draft_of(target))
    try:
        inherit_permissions(partial, target)
        yield lambda number: str(partial / PART.format(number))
        if target.is_dir():
            check_folder(target)
            for file in partial.iterdir():
                inherit_permissions(file, target / PART.format(0))
            shutil.rmtree(target)
        partial.replace(target)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
