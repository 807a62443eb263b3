"""The one pass over an export. It keeps a few integers for each row, and parses each distinct annotation once."""

from collections import Counter
from collections.abc import Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crowdbayes._errors import InputError, listed
from crowdbayes.data.columns import key, place_of
from crowdbayes.data.times import as_dates, parsed_times
from crowdbayes.io.account import Account, combined
from crowdbayes.io.options import Options
from crowdbayes.io.source import Source
from crowdbayes.io.zooniverse.annotations import DRAWING, Reply, parse
from crowdbayes.io.zooniverse.drawings import Mark
from crowdbayes.kernels.progress import track

NEEDED = (
    "classification_id",
    "user_name",
    "workflow_id",
    "workflow_version",
    "created_at",
    "annotations",
    "subject_ids",
)
NESTED = ("annotations", "metadata", "subject_data")
IDS = ("classification_id", "workflow_id", "subject_ids", "user_id")
OPTIONAL = ("workflow_name", "user_id", "gold_standard", "metadata", "subject_data")
LOGGED_OUT, USER = "not-logged-in-", "user-"  # before a session, and before a user's id
REMEMBERED = 20_000  # distinct annotations; drawings and free text never repeat, and must not pile up


@dataclass
class Scan:
    """rows has the columns answer_id, time, task, worker, user, language, version, expert and pattern, by time."""

    rows: pd.DataFrame = field(default_factory=pd.DataFrame)
    patterns: dict[tuple[Reply, ...], int] = field(default_factory=dict)
    workflows: Counter[tuple[str, str, str]] = field(default_factory=Counter)  # rows by id, name and version
    subjects: dict[str, dict[str, Any]] = field(default_factory=dict)  # the fields that were asked for
    subject_fields: dict[str, None] = field(default_factory=dict)  # the names of all
    marks: list[pd.DataFrame] = field(default_factory=list)  # with the answer_id of their rows


def aliases(rows: pd.DataFrame) -> dict[str, str]:
    """Live, a volunteer has an id and no name."""
    firsts = rows[["user", "worker"]].drop_duplicates("user")
    return {USER + user: name for user, name in firsts.itertuples(index=False) if user}


def scan(sources: Sequence[Source], options: Options, fields: Sequence[str]) -> tuple[Scan, Account]:
    reader, accounts = _Reader(options, fields), []
    with track("Reading rows", None) as advance:
        for source in sources:
            with source.reading():
                table = copy(source.table)  # with an account of its own, so that the file can be scanned again
                table.nested, table.account = True, deepcopy(source.account)
                reader.account = table.account
                accounts.append(table.account)
                if absent := [name for name in NEEDED if not table.has(name)]:
                    raise InputError(
                        f"this Zooniverse export lacks the column {listed(absent)}; export the classifications again"
                    )
                names = [name for name in NEEDED + OPTIONAL if table.has(name) and (fields or name != "subject_data")]
                for numbers, columns in table.batches([place_of(table.header, name) for name in names]):
                    cells = [
                        own if name in NESTED else _tidied(own, name) for name, own in zip(names, columns, strict=True)
                    ]
                    reader.add(pa.table([numbers, *(own.cast(pa.string()) for own in cells)], ["row", *names]))
                    advance(len(numbers))
    return reader.finish(), combined(accounts)


class _Reader:
    account: Account  # of the file that is being read

    def __init__(self, options: Options, fields: Sequence[str]) -> None:
        self.options = options
        self.fields = {key(name): name for name in fields}
        self.result = Scan()
        self.parts: list[Any] = []
        self.known: dict[str, int] = {}

    def add(self, batch: Any) -> None:
        batch = self._chosen(batch.combine_chunks())
        for name, valid in (
            ("classification_id", r"^\d{1,18}$"),
            ("subject_ids", "."),
            ("user_name", "."),
            ("created_at", "."),
        ):
            batch = self._without(
                batch, pc.invert(pc.match_substring_regex(batch[name], valid)), f"has no valid {name}"
            )
        if not len(batch):
            return
        pattern, marks = self._patterns(batch["annotations"].combine_chunks())
        batch = batch.append_column("pattern", pa.array(pattern))
        ids = batch["classification_id"].cast(pa.int64()).to_numpy()
        if marks is not None:
            self.result.marks.append(marks.assign(answer_id=ids[marks["at"]]).drop(columns="at"))
        batch = self._without(batch, pattern < 0, "has annotations that are not a JSON list of tasks")
        if self.fields:
            batch = self._subjects(batch)
        nothing = pa.repeat("", len(batch))
        metadata = batch["metadata"] if "metadata" in batch.column_names else nothing
        expert = batch["gold_standard"] if "gold_standard" in batch.column_names else nothing
        columns = {
            "answer_id": batch["classification_id"].cast(pa.int64()),
            "time": _times(batch),
            "task": batch["subject_ids"].dictionary_encode(),
            "worker": _workers(batch["user_name"].combine_chunks(), metadata).dictionary_encode(),
            "user": (batch["user_id"] if "user_id" in batch.column_names else nothing).dictionary_encode(),
            "language": _json_text(metadata, "user_language").dictionary_encode(),
            "version": batch["workflow_version"].dictionary_encode(),
            "expert": pc.equal(pc.ascii_lower(expert), "true"),
            "pattern": batch["pattern"],
        }
        self.parts.append(pa.table(columns))

    def finish(self) -> Scan:
        if self.parts:
            whole = pa.concat_tables(self.parts)
            self.parts.clear()
            rows = whole.unify_dictionaries().to_pandas()
            del whole
            pa.default_memory_pool().release_unused()
            order = np.lexsort((rows["answer_id"].to_numpy(), rows["time"].to_numpy("datetime64[us]")))
            self.result.rows = rows if (np.diff(order) == 1).all() else rows.take(order).reset_index(drop=True)
        return self.result

    def _chosen(self, batch: Any) -> Any:
        """The rows of the chosen workflow and versions. All are counted, so that a message can list them."""
        if "workflow_name" not in batch.column_names:
            batch = batch.append_column("workflow_name", pa.repeat("", len(batch)))
        blank = pc.and_(pc.equal(batch["classification_id"], ""), pc.equal(batch["annotations"], ""))
        batch = self._dropped(batch, blank, "blank")
        batch = self._dropped(batch, pc.equal(batch["classification_id"], "classification_id"), "repeated header")
        groups = batch.group_by(["workflow_id", "workflow_name", "workflow_version"], use_threads=False)
        for row in groups.aggregate([([], "count_all")]).to_pylist():
            self.result.workflows[row["workflow_id"], row["workflow_name"], row["workflow_version"]] += row["count_all"]
        if wanted := self.options.workflow:
            other = pc.and_(pc.not_equal(batch["workflow_id"], wanted), pc.not_equal(batch["workflow_name"], wanted))
            batch = self._dropped(batch, other, "another workflow")
        if (versions := set(self.options.workflow_version)) and "all" not in versions:
            held = {version for _, _, version in self.result.workflows}
            others = [version for version in held if not {version, version.split(".")[0]} & versions]
            batch = self._dropped(
                batch, pc.is_in(batch["workflow_version"], pa.array(others, pa.string())), "another version"
            )
        return batch

    def _dropped(self, batch: Any, which: Any, reason: str) -> Any:
        n = pc.sum(which, min_count=0).as_py()
        self.account.drop(reason, n)
        return batch.filter(pc.invert(which)) if n else batch

    def _without(self, batch: Any, bad: Any, problem: str) -> Any:
        if n := pc.sum(bad, min_count=0).as_py():
            self.account.malformed(batch["row"].filter(bad)[0].as_py(), problem, self.options.skip_malformed, n)
            return batch.filter(pc.invert(bad))
        return batch

    def _patterns(self, cells: Any) -> tuple[NDArray[np.int32], pd.DataFrame | None]:
        """Each row's pattern of replies, -1 where it is malformed, and the marks with the place of their row."""
        coded, patterns = cells.dictionary_encode(), self.result.patterns
        found = np.empty(len(coded.dictionary), np.int32)
        marks: list[tuple[Any, ...]] = []
        for code, cell in enumerate(coded.dictionary.to_pylist()):
            if (pattern := self.known.get(cell)) is None:
                try:
                    replies, drawn = parse(cell, self.options.marks, bool(self.options.question))
                except (ValueError, TypeError, KeyError, AttributeError):
                    pattern = -1
                else:
                    pattern = patterns.setdefault(replies, len(patterns))
                    marks += [(code, *mark) for mark in drawn]
                    if len(self.known) < REMEMBERED and all(reply.kind != DRAWING for reply in replies):
                        self.known[cell] = pattern
            found[code] = pattern
        codes = coded.indices.to_numpy()
        if not marks:
            return found[codes], None
        places = pd.DataFrame({"code": codes, "at": np.arange(len(codes))})
        return found[codes], places.merge(pd.DataFrame(marks, columns=["code", *Mark._fields])).drop(columns="code")

    def _subjects(self, batch: Any) -> Any:
        """Notes the wanted fields of each new subject, and the size of its first image."""
        if "subject_data" not in batch.column_names:
            raise InputError("this export has no subject_data column to take fields from")
        subjects, bad = self.result.subjects, np.zeros(len(batch), bool)
        for at, subject in enumerate(batch["subject_ids"].to_pylist()):
            if subject not in subjects:
                try:
                    uploaded = orjson.loads(batch["subject_data"][at].as_py()).values()
                    every = {name: value for part in uploaded for name, value in part.items() if name != "retired"}
                except (ValueError, AttributeError):
                    bad[at] = True
                    continue
                self.result.subject_fields.update(dict.fromkeys(every))
                subjects[subject] = {self.fields[key(name)]: every[name] for name in every if key(name) in self.fields}
                subjects[subject] |= {name: every[name] for name in self.fields.values() if name in every}
            if self.options.marks and "naturalWidth" not in subjects[subject] and "metadata" in batch.column_names:
                subjects[subject] |= _image_size(batch["metadata"][at].as_py())
        return self._without(batch, bad, "has subject_data that is not a JSON object")


def _tidied(cells: Any, name: str) -> Any:
    """A program that took ids for numbers has written 7.0 for 7."""
    cells = pc.ascii_trim_whitespace(cells)
    respelled = name in IDS and pc.any(pc.ends_with(cells, ".0")).as_py()
    return pc.replace_substring_regex(cells, r"^(\d+)\.0$", r"\1") if respelled else cells


def _image_size(metadata: str) -> dict[str, Any]:
    try:
        first = orjson.loads(metadata)["subject_dimensions"][0]
        return {name: first[name] for name in ("naturalWidth", "naturalHeight")} if first["naturalWidth"] else {}
    except (ValueError, LookupError, TypeError):
        return {}  # the browser did not report it; another classification of the subject may


def _json_text(cells: Any, name: str) -> Any:
    """One text field of a JSON column, null where it is absent, without parsing the rest."""
    found = pc.struct_field(pc.extract_regex(cells, rf'"{name}": ?"(?P<value>[^"]+)"'), 0)
    return found.combine_chunks() if isinstance(found, pa.ChunkedArray) else found


def _workers(names: Any, metadata: Any) -> Any:
    """The token of a logged-out volunteer changes with every export. Their session does not, so it is the id."""
    anonymous = pc.starts_with(names, LOGGED_OUT)
    if not pc.any(anonymous).as_py():
        return names
    sessions = _json_text(metadata.filter(anonymous), "session").cast(pa.string())
    ids = pc.coalesce(pc.binary_join_element_wise(LOGGED_OUT, sessions, ""), names.filter(anonymous).cast(pa.string()))
    return pc.replace_with_mask(names.cast(pa.string()), anonymous, ids)


def _times(batch: Any) -> Any:
    kind = pa.timestamp("us", "UTC")
    try:
        return pc.replace_substring(batch["created_at"], " UTC", "Z").cast(kind)
    except pa.ArrowInvalid:  # a spreadsheet has respelled them
        words = batch["created_at"].to_pandas().set_axis(batch["row"].to_numpy())
        times = as_dates(parsed_times(words))
        if times.dtype.kind != "M":  # day and month cannot be told apart in this part of the file
            raise InputError(
                f"created_at ({words.iloc[0]!r}) is ambiguous; use the export as it was downloaded"
            ) from None
        return pa.array(times).cast(kind)
