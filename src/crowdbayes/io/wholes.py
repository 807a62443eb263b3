"""Answers that are spans, texts, rankings, pairs or outlines: from plain tables, and from what a platform yields."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, counted, listed
from crowdbayes.data import columns
from crowdbayes.data.numerals import numbers
from crowdbayes.data.outlines import outline_of, rectangle
from crowdbayes.io.account import Account
from crowdbayes.io.export import Export, chosen_questions, constant, merged_labels
from crowdbayes.io.options import Options
from crowdbayes.io.source import Source
from crowdbayes.io.submissions import Submissions, by_position, with_ids, with_times

_ITEMS = columns.ANSWERS["task"].replace(" item", " query list")
_LABEL, _TRUE = {"label": columns.ANSWERS["label"] + " type"}, " " + columns.TRUTH["truth"]
# By kind, the roles of the columns of a part.
PARTS: dict[str, columns.Roles] = {
    "spans": {
        "start": "begin startoffset startchar",
        "end": "stop endoffset endchar",
        **_LABEL,
        "token": "",
        "tag": "",
    },
    "text": {"label": "text output transcription transcript translation answer response" + _TRUE},
    "ranks": {"item": "candidate option alternative", "rank": "position place"},
    "pairs": {"left": "modela itema", "right": "modelb itemb", "label": "winner choice preference answer" + _TRUE},
    "outlines": {"polygon": "outline wkt geometry segmentation", **_LABEL},
}
NEEDED = {
    "spans": "start end",
    "text": "label",
    "ranks": "item rank",
    "pairs": "left right label",
    "outlines": "polygon",
}
MAY_BE_EMPTY = "spans", "outlines"  # to mark nothing is an answer
TEXT = "task_text"


def roles_of(kind: str) -> columns.Roles:
    """An arena's question is its prompt, and the same one serves many pairs."""
    own = {"ranks": {"task": _ITEMS}, "pairs": {"task": "battle match comparison pair", "question": ""}}
    return {**columns.ANSWERS, **own.get(kind, {}), **PARTS[kind]}


def is_conll(source: Source) -> bool:
    return source.options.kind == "spans" and source.path.suffix.lower() in (".conll", ".iob", ".bio")


def read_table(source: Source, known: bool = False) -> Submissions:
    """A table of what is known needs no workers."""
    options, account, kind = source.options, source.account, str(source.options.kind)
    if is_conll(source):
        return _conll(source)
    table, roles = source.table, roles_of(kind)
    places = columns.assign(table.header, roles, ({"question": ""} if kind == "pairs" else {}) | options.roles)
    tagged = "start" not in places and {"token", "tag"} <= places.keys()
    needed = ["token", "tag"] if tagged else ["label"] if known and kind == "pairs" else NEEDED[kind].split()
    nameless = "worker" not in places and (known or options.worker_per_file or not source.alone or kind == "pairs")
    columns.require(table.header, places, *["task"] * (known or kind != "pairs"), *["worker"] * (not nameless), *needed)
    fields = columns.places_of(table.header, options.keep)
    cells = table.frame(sorted({*places.values(), *fields.values()}))
    rows = pd.DataFrame({role: cells[at] for role, at in places.items()})
    rows = rows.assign(worker=source.name) if nameless else rows
    rows = rows if "task" in rows else rows.assign(task=f"{source.name}#" * (not source.alone) + rows.index.astype(str))
    ids = [role for role in ("task", "worker", "question") if role in rows]
    rows = with_times(rows.loc[with_ids(rows[ids], ids, account, options).index], account, options)
    rows = rows.assign(**{name: rows[name].mask(rows[name] == "") for name in {*PARTS[kind], "answer_id"} & set(rows)})
    own = [name for name in PARTS[kind] if name in rows and (name in needed or (name == "label" and not tagged))]
    own += [name for name in ("left", "right") if name in rows and name not in own]
    parts = by_position(rows[own].assign(question=rows.get("question", "")))
    if known and kind == "outlines" and table.has("confidence"):  # a result, which lists the rejected candidates too
        real = numbers(table.named(["confidence"])["confidence"][rows.index], "row") > 0.5
        parts["polygon"] = parts["polygon"].where(np.asarray(real))
    kept = pd.DataFrame({name: by_position(cells.loc[rows.index, at]) for name, at in fields.items()})
    parts = (
        parts if kind in MAY_BE_EMPTY else parts.dropna(subset=needed[-1:] if kind != "ranks" else needed, how="all")
    )
    given = rows.filter(["task", "worker", "time", "answer_id"])
    return Submissions(given, {}, marks=parts, fields=kept, silence="no label", nameless=nameless and not known)


def _conll(source: Source) -> Submissions:
    """One worker's file: a token and its tag at either end of each line, and an empty line after each task."""
    rows, task = {}, 1
    for number, line in enumerate(source.path.read_text(source.options.encoding).lstrip("\ufeff").split("\n"), 1):
        cells = line.split()
        if len(cells) == 1:
            raise InputError(f"line {number} has no tag")
        if cells and cells[0] != "-DOCSTART-":
            rows[number] = str(task), source.name, cells[0], cells[-1]
        task += not cells and number - 1 in rows
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), dtype=int), ["task", "worker", "token", "tag"])
    source.account.rows, source.account.format = len(table), "CoNLL file"
    return Submissions(table[["task", "worker"]], {}, marks=by_position(table[["token", "tag"]].assign(question="")))


def exported_parts(found: Submissions, rows: pd.DataFrame, options: Options, account: Account) -> Export:
    """Each question's answers have a row for each part. rows are those of found, with their ids settled."""
    kind, parts, lines = str(options.kind), found.marks, rows.index.to_numpy()
    if not len(parts):
        aside = [f"; set aside {n:,}: {reason}" for reason, n in account.set_aside.items()]
        raise InputError(f"no row holds {kind}{''.join(aside)}")
    if kind in MAY_BE_EMPTY and "label" in parts:
        parts = parts.assign(label=merged_labels(parts["label"].fillna(""), replace(options, decimal=None), account))
    rows, frames, used = by_position(rows), {}, np.zeros(len(rows), bool)
    experts = (options.gold_from == "expert") & ("expert" in rows and rows["expert"].eq(True).to_numpy())
    if options.gold_from and not np.any(experts):
        raise InputError(f"no answer is marked as ground truth; give the gold of {kind} as a file")
    for name in chosen_questions(list(parts["question"].unique()), options):
        how: Any = "left" if kind in MAY_BE_EMPTY and "seen" in rows else "inner"  # seen: a form with every question
        own = parts[parts["question"] == name].drop(columns="question")
        frames[name] = rows.filter(["task", "worker", "time", "answer_id", TEXT]).join(own, how=how)
        used[frames[name].index] = True
    account.drop(found.silence, len(set(lines) - set(lines[used])))
    export, ruled = (
        Export(account, {}, tasks=constant(found.fields.filter(list(options.keep)), rows["task"])),
        np.zeros(0, np.int64),
    )
    if options.gold_from:
        account.drop("ground truth, used as gold", len(set(lines[ruled := np.flatnonzero(experts & used)])))
        gold: pd.DataFrame = pd.concat(
            {name: own[own.index.isin(ruled)] for name, own in frames.items()}, names=["question", None]
        )
        gold = gold[gold["worker"] == gold.groupby("task")["worker"].transform("first")].drop(columns="worker")
        export.gold = by_position(gold.reset_index(0, drop=len(frames) == 1))
    export.parts = {name: partial(_answers, own.drop(ruled, errors="ignore"), account) for name, own in frames.items()}
    return export


def _answers(frame: pd.DataFrame, account: Account) -> pd.DataFrame:
    return account.numbered(frame.reset_index(drop=True))


def with_outlines(export: Export) -> Export:
    """From an export that has marks. A box is an outline too, and a point is not."""
    if export.marks is None:
        raise InputError(f"{export.account.source} holds no drawn marks")
    marks = as_outlines(export.marks.rename(columns={"tile": "task"}))
    if lost := int((marks["polygon"].isna() & marks["label"].notna()).sum()):
        export.account.notes.append(f"left out {counted(lost, 'mark')} with no outline")
    if marks["polygon"].isna().all():
        raise InputError(f"{export.account.source} holds no outlines, only {listed(marks['label'].dropna().unique())}")
    names: Sequence[str] = marks["question"][marks["polygon"].notna()].unique().tolist()
    kept = marks.filter(["task", "worker", "time", "answer_id", "polygon", "label"])
    frames = {name: kept.assign(polygon=kept["polygon"].where(marks["question"] == name)) for name in names}
    parts = {name: partial(_answers, own, export.account) for name, own in frames.items()}
    return replace(export, parts=parts, marks=None, whole=None, compact=None, gold=None, surveys=[], branches=None)


def as_outlines(marks: pd.DataFrame) -> pd.DataFrame:
    boxes = marks.reindex(columns=["x", "y", "width", "height"]).astype(float).dropna()
    drawn = pd.Series([outline_of(rectangle(*own)) for own in boxes.to_numpy()], boxes.index, object)
    return marks.assign(polygon=marks.reindex(columns=["outline"])["outline"].astype(object).combine_first(drawn))
