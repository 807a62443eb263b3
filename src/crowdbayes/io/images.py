"""Images in folders, named by task or tile."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crowdbayes._errors import InputError, optional, warn
from crowdbayes.data.books import words
from crowdbayes.io.atomic import PathLike, note_input

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".gif")


def files_by_name(folder: PathLike, suffixes: Collection[str]) -> dict[str, Path]:
    """The files with one of the endings, by the rest of their name."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder}: no such folder")
    files: dict[str, Path] = {}
    for file in sorted(Path(folder).iterdir()):
        wanted = file.suffix.lower() in suffixes and not file.name.startswith(".")
        if wanted and files.setdefault(file.stem, file) != file:
            raise InputError(f"{files[file.stem]} and {file.name} have the same name; keep one")
    for file in files.values():
        note_input(file)
    return files


def open_image(file: Path) -> Any:
    """Upright, with 8 bits a channel, and either grey or RGB."""
    pillow, operations = optional("PIL.Image", "neural"), optional("PIL.ImageOps", "neural")
    try:
        with pillow.open(file) as stored:
            image = operations.exif_transpose(stored)
            if image.mode.startswith("I"):  # 16 bits, which convert would clip
                return pillow.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            return image.convert("L" if image.mode in ("1", "L", "LA", "F") else "RGB")
    except (OSError, ValueError, SyntaxError, pillow.DecompressionBombError) as error:
        raise InputError(f"{file} cannot be read as an image ({error}); replace or remove it") from error


def image_of(task: str, files: Mapping[str, Path]) -> Path | None:
    """A task is named as its file is, with or without the ending."""
    return files.get(task) or files.get(Path(task).stem)


def described_images(folder: PathLike, tasks: pd.Index) -> pd.DataFrame:
    """By task: file_name, width and height, for those that the folder has."""
    files = files_by_name(folder, IMAGE_SUFFIXES)
    found = {task: (file.name, *open_image(file).size) for task in words(tasks) if (file := image_of(task, files))}
    if len(found) < len(tasks):
        warn(f"{folder} has images for {len(found):,} of the {len(tasks):,} tasks; name each file by its task")
    return pd.DataFrame(list(found.values()), list(found), ["file_name", "width", "height"])
