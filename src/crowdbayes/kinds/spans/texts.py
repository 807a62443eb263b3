"""Spans together with their texts: checks, tags by token, and the files that other tools take."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import orjson
import pandas as pd

from crowdbayes._errors import InputError, listed, quoted
from crowdbayes.data.books import text
from crowdbayes.io.atomic import PathLike, replacing

_TAG = re.compile(r"([BIESLU])-(.+)")


def by_task(texts: Any) -> dict[str, str]:
    if isinstance(texts, pd.DataFrame):
        texts = texts.set_index("task") if "task" in texts else texts
        if "text" not in texts and texts.shape[1] != 1:
            raise InputError(f"the texts need a column named 'text'; they have {listed(texts.columns)}")
        texts = texts["text"] if "text" in texts else texts.iloc[:, 0]
    if not isinstance(texts, pd.Series | Mapping):
        raise InputError("texts must be a Series of each task's text, or a table of task and text")
    return {text(task): own for task, own in texts.items() if isinstance(own, str)}


def check_within(rows: pd.DataFrame, texts: dict[str, str]) -> None:
    """rows has each answer as it is stored."""
    if not any(text(task) in texts for task in rows["task"].unique()):
        raise InputError(f"no task of the texts ({listed(texts, 3)}) is among the answers'; use the same ids")
    for task, worker, label in rows[["task", "worker", "label"]].dropna().to_numpy():
        last, own = max((span[1] for span in orjson.loads(label)), default=0), texts.get(text(task))
        if own is not None and last > len(own):
            raise InputError(
                f"task {quoted(task)}, by {quoted(worker)} has a span that ends at {last:,}, and its text has "
                f"{len(own):,} characters; offsets count characters as Python does, and not bytes or UTF-16 units"
            )


def from_tags(rows: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str]]:
    """From a row for each token, in order, with its tag as in CoNLL. Texts are the tokens, joined by spaces."""
    spans: list[dict[str, Any]] = []
    texts: dict[str, str] = {}
    keys = [name for name in ("task", "worker", "answer_id") if name in rows]
    for ids, own in rows.groupby(keys, sort=False, observed=True, dropna=False):
        tokens, who, at, last = [text(token) for token in own["token"]], dict(zip(keys, ids, strict=True)), 0, None
        if texts.setdefault(text(who["task"]), " ".join(tokens)) != " ".join(tokens):
            raise InputError(f"the workers of task {quoted(who['task'])} have different tokens; give each all of them")
        spans.append(who)
        for token, tag in zip(tokens, own["tag"].fillna("O").astype(str).str.strip(), strict=True):
            part, name = found.groups() if (found := _TAG.fullmatch(tag)) else ("I", tag)
            if tag in ("O", "o", ""):
                last = None
            elif last is not None and last["label"] == name and part in "IEL":
                last["end"] = at + len(token)
            else:
                spans.append(last := who | {"start": at, "end": at + len(token), "label": name})
            at, last = at + len(token) + 1, None if part in "ESLU" else last
    return pd.DataFrame(spans, columns=[*keys, "start", "end", "label"]), texts


def documents(spans: pd.DataFrame, tasks: pd.Index, texts: dict[str, str]) -> Iterator[tuple[Any, str, list[Any]]]:
    if absent := [task for task in tasks if text(task) not in texts]:
        raise InputError(f"this needs every task's text, and task {listed(absent, 3)} has none; pass texts= or --texts")
    given = {
        task: own[["start", "end", "label"]].to_numpy().tolist() for task, own in spans.groupby("task", observed=True)
    }
    for task in tasks:
        yield task, texts[text(task)], given.get(task, [])


def tags(spans: pd.DataFrame, tasks: pd.Index, texts: dict[str, str]) -> pd.DataFrame:
    """Tokens end at spaces, and at the edges of spans."""
    rows = []
    for task, whole, own in documents(spans, tasks, texts):
        at = 0
        for start, end, label in [*own, (len(whole), len(whole), "")]:
            rows += [(task, token, "O") for token in whole[at:start].split()]
            rows += [(task, token, f"{'I' if n else 'B'}-{label}") for n, token in enumerate(whole[start:end].split())]
            at = end
    return pd.DataFrame(rows, columns=["task", "token", "tag"])


def write_conll(table: pd.DataFrame, path: PathLike) -> None:
    parts = (
        "".join(f"{token}\t{tag}\n" for token, tag in own[["token", "tag"]].to_numpy())
        for _, own in table.groupby("task", sort=False, observed=True)
    )
    with replacing(path) as file:
        file.write("\n".join(parts).encode())


def write_lines(found: Iterator[tuple[Any, str, list[Any]]], path: PathLike) -> None:
    """spaCy's training examples have entities, and Prodigy's have spans."""
    with replacing(path) as file:
        for task, whole, own in found:
            spans = [dict(zip(("start", "end", "label"), span, strict=True)) for span in own]
            file.write(orjson.dumps({"task": text(task), "text": whole, "entities": own, "spans": spans}) + b"\n")
