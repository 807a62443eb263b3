"""The model file: a zip of NumPy arrays and one JSON document that refers to them. Reading it runs no code."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdbayes import __version__
from crowdbayes._errors import InputError
from crowdbayes.io.atomic import PathLike, replacing
from crowdbayes.io.endings import MODEL, check_written
from crowdbayes.io.upgrade import upgrade

FORMAT = "crowdbayes"
VERSION = 5
MANIFEST = "manifest.json"


def dump(file: BinaryIO, content: Mapping[str, Any]) -> None:
    arrays: dict[str, NDArray[Any]] = {}
    manifest = {"format": FORMAT, "version": VERSION, "written_by": __version__}
    manifest["content"] = _pack(content, arrays)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(MANIFEST), json.dumps(manifest), zipfile.ZIP_DEFLATED, 1)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def write(path: PathLike, content: Mapping[str, Any]) -> None:
    check_written(path, MODEL)
    with replacing(path) as file:
        dump(file, content)


@contextmanager
def opened(source: PathLike | BinaryIO, name: object) -> Iterator[dict[str, Any]]:
    """Yields a file's content. Content that turns out to be incomplete is reported as a damaged file."""
    if isinstance(source, str | Path) and not Path(source).is_file():
        raise InputError(f"{name}: no such file")
    try:
        with zipfile.ZipFile(source) as archive:
            manifest = json.loads(archive.read(MANIFEST))
            if manifest["format"] != FORMAT:
                raise KeyError(FORMAT)
            if manifest["version"] > VERSION:
                raise InputError(
                    f"{name} has format version {manifest['version']}, and this release reads up to {VERSION}; "
                    "upgrade to a newer crowdbayes"
                )
            content = _unpack(manifest["content"], archive)
            yield content if manifest["version"] == VERSION else upgrade(content, manifest["version"])
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{name} is not a crowdbayes model file, or is truncated or damaged ({error}); save or copy it again"
        ) from error


def fingerprint(content: Any) -> str:
    arrays: dict[str, NDArray[Any]] = {}
    digest = hashlib.sha256(json.dumps(_pack(content, arrays)).encode())
    for array in arrays.values():
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _pack(value: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    """JSON for a value. Whatever JSON lacks becomes an object with one key, which names the type."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        arrays[name := f"arrays/{len(arrays)}.npy"] = value
        return {"array": name}
    if isinstance(value, pd.DataFrame):
        return {"frame": _pack([value.to_numpy(), value.index, value.columns], arrays)}
    if isinstance(value, pd.Series):
        return {"series": _pack([value.to_numpy(), value.index], arrays)}
    if isinstance(value, pd.MultiIndex):
        return {"levels": _pack([value.get_level_values(level) for level in range(value.nlevels)], arrays)}
    if isinstance(value, pd.CategoricalIndex):
        return {
            "categorical": _pack([value.codes, value.categories, pd.Categorical(value).ordered, value.name], arrays)
        }
    if isinstance(value, pd.Index):
        nullable = str(value.dtype) if value.dtype.kind in "biuf" and not isinstance(value.dtype, np.dtype) else None
        return {"index": _pack([value.to_numpy(), value.name, nullable], arrays)}
    if isinstance(value, Mapping):
        if all(isinstance(key, str) for key in value):
            return {"fields": {key: _pack(item, arrays) for key, item in value.items()}}
        return {"pairs": [_pack(list(pair), arrays) for pair in value.items()]}
    if isinstance(value, tuple):
        return {"tuple": _pack(list(value), arrays)}
    if isinstance(value, list | np.ndarray | set | frozenset | range):
        return [item if type(item) is str else _pack(item, arrays) for item in value]
    return str(value)  # such as a timestamp used as an id, which is known by its text anyway


def _unpack(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return [_unpack(item, archive) for item in value]
    if not isinstance(value, dict):
        return value
    [(kind, body)] = value.items()
    if kind == "array":
        with archive.open(body) as member:
            return np.lib.format.read_array(member, allow_pickle=False)
    if kind == "fields":
        return {key: _unpack(item, archive) for key, item in body.items()}
    parts = _unpack(body, archive)
    makers: dict[str, Any] = {
        "frame": lambda: pd.DataFrame(*parts),
        "series": lambda: pd.Series(*parts),
        "levels": lambda: pd.MultiIndex.from_arrays(parts),
        "categorical": lambda: pd.Index(pd.Categorical.from_codes(*parts[:3]), name=parts[3]),
        "index": lambda: pd.Index(parts[0], name=parts[1], dtype=parts[2], tupleize_cols=False),
        "pairs": lambda: dict(parts),
        "tuple": lambda: tuple(parts),
    }
    return makers[kind]()
