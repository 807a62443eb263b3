"""Folders of images or sound clips, named by task."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crowdbayes._errors import InputError, counted, listed, warn
from crowdbayes.io.atomic import PathLike
from crowdbayes.io.images import IMAGE_SUFFIXES, files_by_name, open_image
from crowdbayes.neural import sound

LONGEST_SIDE = 64  # images are scaled down to this, which is about what LeNet-5 can use
CACHE = 1 << 30  # bytes of prepared features that are kept between epochs


class Folder:
    """A Dataset that reads each file when it is first needed."""

    def __init__(self, files: dict[str, Path], prepare: Callable[[Path], NDArray[Any]]) -> None:
        self.tasks, self._files, self._prepare = pd.Index(list(files)), list(files.values()), prepare
        self._kept: dict[int, NDArray[Any]] = {}

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, row: int) -> NDArray[Any]:
        if row in self._kept:
            return self._kept[row]
        values = self._prepare(self._files[row])
        if len(self._kept) * values.nbytes < CACHE:
            self._kept[row] = values
        return values

    def allow_suffixes(self, wanted: Iterable[Any]) -> None:
        self.tasks = named_like(self.tasks, self._files, wanted)


def named_like(stems: pd.Index, files: Iterable[Path], wanted: Iterable[Any]) -> pd.Index:
    """Lets tasks be named with the file's ending, as in cat1.jpg."""
    names: pd.Index = pd.Index([file.name for file in files])
    return names if names.isin([str(task) for task in wanted]).any() else stems


def open_folder(path: PathLike, recipe: dict[str, Any] | None) -> tuple[Folder, dict[str, Any]]:
    images, clips = files_by_name(path, IMAGE_SUFFIXES), files_by_name(path, sound.SUFFIXES)
    kind = recipe.get("kind") if recipe else "sound" if len(clips) > len(images) else "image"
    if kind is None and recipe is not None:
        raise InputError(
            f"{path} is a folder, and the model was not fitted on one; pass features like those of the fit"
        )
    files, others = (clips, images) if kind == "sound" else (images, clips)
    if not files:
        raise InputError(
            f"{path} holds no {kind} files ({listed(sound.SUFFIXES if kind == 'sound' else IMAGE_SUFFIXES)})"
        )
    if others:
        warn(f"ignored {counted(len(others), 'file')} in {path} of another kind than {kind}")
    sample = list(files.values())[:: 1 + len(files) // 50]
    if kind == "sound":
        seconds = recipe["seconds"] if recipe else sound.usual_seconds(sample)
        return Folder(files, partial(sound.read_clip, seconds=seconds)), {"kind": kind, "seconds": seconds}
    return Folder(files, partial(_pixels, shape=recipe["shape"] if recipe else _usual_shape(sample))), {"kind": kind}


def _usual_shape(files: list[Path]) -> list[int]:
    sizes, channels = [], 1
    for image in map(open_image, files):
        sizes.append(image.size)
        channels = max(channels, len(image.getbands()))
    width, height = np.median(sizes, axis=0)
    scale = min(1.0, LONGEST_SIDE / max(width, height))
    return [channels, max(round(height * scale), 12), max(round(width * scale), 12)]


def _pixels(file: Path, shape: list[int]) -> NDArray[np.uint8]:
    image = open_image(file).convert("RGB" if shape[0] == 3 else "L").resize((shape[2], shape[1]))
    return np.atleast_3d(np.array(image)).transpose(2, 0, 1)
