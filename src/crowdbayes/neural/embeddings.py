"""Texts and images as tables of numbers, each of which is worked out only once."""

import hashlib
import os
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, counted, listed, optional, warn
from crowdbayes.data.books import text
from crowdbayes.data.features import texts_in
from crowdbayes.io.images import IMAGE_SUFFIXES, files_by_name
from crowdbayes.kernels.progress import track
from crowdbayes.neural.encoders import Encoder
from crowdbayes.neural.folders import named_like

BATCH = 16
CACHE_VERSION = 1  # of the pooling and of the cache's table


def embed(source: Any, encoder: Any = None, *, device: Any = "auto", progress: bool = False) -> pd.DataFrame:
    """Features by task from a pretrained encoder. They are cached by content, so that only new items take time.

    Args:
        source: A Series of texts indexed by task, or a folder of images named by task.
        encoder: A name on the Hugging Face hub, or a folder. By default all-MiniLM-L6-v2 for texts, and dinov2-small
            for images.
    """
    items, kind = items_of(source)
    return embedded(items, Encoder(encoder, kind, device), progress)


def items_of(source: Any, tasks: Iterable[Any] = ()) -> tuple["pd.Series[Any]", str]:
    """Texts or files by task, and which of the two. Files are named as these tasks are."""
    if isinstance(source, str | os.PathLike):
        if not (files := files_by_name(source, IMAGE_SUFFIXES)):
            raise InputError(f"{source} holds no image files ({listed(IMAGE_SUFFIXES)})")
        return pd.Series(
            list(files.values()), named_like(pd.Index(list(files)), files.values(), tasks), object
        ), "image"
    if (texts := source if isinstance(source, pd.Series) else texts_in(source)) is None:
        raise InputError("an encoder takes a folder of images, or one column of texts by task")
    if texts.empty:
        raise InputError("there are no texts")
    if (empty := texts.isna()).any():
        warn(f"the text of {counted(int(empty.sum()), 'task')} is empty ({listed(texts.index[empty], 3)})")
    return texts.astype(object).fillna("").map(text), "text"


def embedded(items: "pd.Series[Any]", encoder: Encoder, progress: bool) -> pd.DataFrame:
    what, keys = f"{encoder.kind}s", []
    with track(f"Reading {what}", len(items), progress) as advance:
        for item in items:
            content = item.read_bytes() if isinstance(item, Path) else item.encode(errors="replace")
            keys.append(hashlib.sha256(content).digest())
            advance(1)
    folder = optional("huggingface_hub", "neural").cached_assets_path("crowdbayes", "embeddings", f"v{CACHE_VERSION}")
    path, wanted = folder / f"{encoder.fingerprint}.sqlite", dict(zip(keys, items, strict=True))
    try:
        with closing(sqlite3.connect(path, timeout=120)) as db:
            db.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)")
            query = "SELECT key, vector FROM vectors WHERE key = ?"
            found = dict(row for key in wanted for row in db.execute(query, (key,)))
            new = sorted(wanted.keys() - found.keys(), key=lambda key: (len(str(wanted[key])), key))  # for less padding
            with track(f"Embedding {what} with {encoder.name}", len(new), progress) as advance:
                for start in range(0, len(new), BATCH):
                    part = new[start : start + BATCH]
                    vectors = encoder([wanted[key] for key in part]).astype("<f4")
                    found |= (fresh := dict(zip(part, map(np.ndarray.tobytes, vectors), strict=True)))
                    with db:  # so that an interrupted run loses nothing
                        db.executemany("REPLACE INTO vectors VALUES (?, ?)", fresh.items())
                    advance(len(part))
    except sqlite3.Error as error:
        raise InputError(
            f"cannot use the cache of embeddings, {path} ({error}); delete it, or set HF_ASSETS_CACHE to another folder"
        ) from error
    values = np.frombuffer(bytearray().join(found[key] for key in keys), "<f4").reshape(len(keys), -1)
    table = pd.DataFrame(values, items.index.rename("task"), copy=False).add_prefix("e")
    table.attrs["encoder"] = {"name": encoder.name, "fingerprint": encoder.fingerprint}
    return table
