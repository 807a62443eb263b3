"""The files that a user names, each opened only as far as it is needed."""

import csv
import os
import shutil
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from crowdbayes._errors import InputError, about
from crowdbayes.data.books import as_list
from crowdbayes.data.columns import Roles
from crowdbayes.io.account import Account
from crowdbayes.io.atomic import PathLike, note_input
from crowdbayes.io.endings import LINES, PARQUET, WORKBOOKS, holds_parquet, suffix, without_sheet
from crowdbayes.io.options import Options
from crowdbayes.io.tables.delimited import Delimited
from crowdbayes.io.tables.records import from_records, json_lines, line_of_record, read_json
from crowdbayes.io.tables.sheets import read_sheet
from crowdbayes.io.tables.table import Table

Paths = PathLike | Sequence[PathLike]
RESPONSES = "worker-response"  # the folder of a SageMaker job's answers, which are read as one file


class Source:
    """One file. The roles are the columns that its header is known by."""

    def __init__(self, path: PathLike, roles: Roles, options: Options, shown: str | None = None) -> None:
        self.path, sheet = without_sheet(path)
        self.roles, self.options = roles, replace(options, sheet=sheet or options.sheet)
        self.shown, self.zipped = shown or str(path), shown is not None
        self.alone = True  # whether it is the only file, and in no zip
        self.name = sheet or Path(self.shown).name.rpartition(suffix(self.path) or "/")[0] or self.path.stem
        self.account = Account(Path(self.shown).name or self.shown, decimal=options.decimal)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turns whatever goes wrong with the file into an InputError that names it."""
        with about(self.shown):
            if not self.path.exists():
                raise InputError("no such file")
            note_input(self.path)
            try:
                yield
            except InputError as error:
                error.args = (self.account.with_line(str(error)),)
                raise
            except (OSError, EOFError, UnicodeError, pa.ArrowException, csv.Error, zipfile.BadZipFile) as error:
                if isinstance(error, UnicodeError) or "UTF8" in str(error):
                    raise InputError(
                        f"this is not {self.options.encoding} text; name its encoding, as in --encoding cp1252"
                    ) from error
                cause = str(error).splitlines()[0][:200]
                raise InputError(f"cannot be read ({cause}); save or copy it again") from error

    @cached_property
    def document(self) -> Any:
        """What a JSON file holds, or the records of JSON Lines. None for any other file."""
        if holds_parquet(self.path):
            raise InputError("only aggregate takes a folder of Parquet files; here, name the files in it")
        if not self.path.is_file():
            return self._stored()
        if suffix(self.path) in LINES:
            return list(json_lines(self.path, self.options))
        if not _is_json(self.path):
            return None
        if isinstance(document := read_json(self.path, self.options), list):
            self.account.line_of = partial(line_of_record, self.path, self.options.encoding)
        return document

    @cached_property
    def records(self) -> list[Any]:
        """Those of a list; or of an object of objects, each with its key as its id; or the one that there is."""
        if isinstance(document := self.document, dict) and document and all(map(_is_object, document.values())):
            return [{"id": name} | record for name, record in document.items()]
        return [] if document is None else document if isinstance(document, list) else [document]

    @cached_property
    def table(self) -> Table:
        if self.document is not None:
            return from_records(self.records, self.options, self.account)
        if suffix(self.path) in PARQUET:
            stored = pd.read_parquet(self.path)
            stored = stored.reset_index(drop=not any(stored.index.names))
            columns = [stored.iloc[:, place] for place in range(stored.shape[1])]
            return Table(list(stored.columns), (np.arange(len(stored)) + 1, columns), self.account)
        kind = read_sheet if suffix(self.path) in WORKBOOKS else Delimited
        return kind(self.path, self.roles, self.options, self.account)

    def _stored(self) -> list[Any]:
        """The records of a folder that has a JSON file for each, as a platform's storage does."""
        files = sorted(
            (file for file in self.path.rglob("[!.]*") if file.is_file()), key=lambda file: (len(file.name), file)
        )
        records = []
        for file in files if all(map(_is_json, files)) else ():
            with about(file.name):
                records.append(read_json(file, self.options))
        if not records or not all(map(_is_object, records)):
            raise InputError("this is a folder, not a file; name the files in it")
        return records


def _is_object(value: Any) -> bool:
    return isinstance(value, dict)


def _is_json(file: Path) -> bool:
    if suffix(file):
        return suffix(file) == ".json"
    with file.open("rb") as content:
        return content.read(1) == b"{"


def as_one(files: Sequence[Source]) -> Source:
    """Of files that each hold one record."""
    whole = Source(files[0].path, files[0].roles, files[0].options)
    whole.shown = f"{files[0].shown} and {len(files) - 1:,} more"
    whole.document, whole.account.source = [source.document for source in files], whole.shown
    return whole


@contextmanager
def opened(path: PathLike, roles: Roles, options: Options) -> Iterator[Table]:
    """The table in one file. An error within names the file."""
    source = Source(path, roles, options)
    with source.reading():
        yield source.table


@contextmanager
def sources(paths: Paths, roles: Roles, options: Options) -> Iterator[list[Source]]:
    """A zip stands for the files in it."""
    found: list[Source] = []
    seen = set()
    with ExitStack() as stack:
        for path in as_list(paths):
            source = Source(path, roles, options)
            if (same := (source.path.resolve(), source.options.sheet)) in seen:
                raise InputError(f"{path} is named twice")
            seen.add(same)
            if suffix(source.path) != ".zip":
                found.append(source)
                continue
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            with source.reading():
                found += _members(source, folder)
        if not found:
            raise InputError("name at least one file")
        names = Counter(source.name for source in found)
        for source in found:
            source.alone = len(found) == 1 and not source.zipped
        for name in (name for name, count in names.items() if count > 1):
            _tell_apart([source for source in found if source.name == name and not source.zipped])
        yield found


def _tell_apart(namesakes: Sequence[Source]) -> None:
    """ann/labels.csv and ben/labels.csv are named by as much of their paths as differs."""
    folders = [source.path.absolute().parent for source in namesakes]
    shared = os.path.commonpath(folders) if folders else ""
    for source, folder in zip(namesakes, folders, strict=True):
        source.name = (folder.relative_to(shared) / source.name).as_posix()


def _members(source: Source, folder: Path) -> list[Source]:
    with zipfile.ZipFile(source.path) as packed:
        entries = [
            entry
            for entry in packed.infolist()
            if not entry.is_dir() and not any(part.startswith((".", "__MACOSX")) for part in entry.filename.split("/"))
        ]
        if not entries or any(entry.flag_bits & 1 for entry in entries):
            raise InputError("it is locked with a password; unpack it" if entries else "is empty")
        if (size := sum(entry.file_size for entry in entries)) > shutil.disk_usage(folder).free / 2:
            raise InputError(f"it holds {size / 1e9:.1f} GB, too much to unpack in {folder.parent}; unpack it yourself")
        try:
            files = [Path(packed.extract(entry, folder)) for entry in entries]
        except NotImplementedError as error:
            raise InputError(f"cannot be unpacked ({error}); unpack it yourself") from error
    if any(RESPONSES in file.parts for file in files):
        return [Source(folder, source.roles, source.options, source.shown)]
    names = {file: f"{source.shown}/{file.relative_to(folder).as_posix()}" for file in sorted(files)}
    return [Source(file, source.roles, source.options, name) for file, name in names.items()]
