"""Results whose names the user does not choose. One replaces only an earlier result that nobody has changed."""

import hashlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from crowdbayes._errors import InputError, listed
from crowdbayes.io.atomic import PathLike, check_destination, make_folder, replacing

RECORD = ".crowdbayes.sha256"  # a line for each file that was written, as sha256sum writes them


def check_own(folder: PathLike, names: Collection[str]) -> None:
    present, recorded = [name for name in names if Path(folder, name).exists()], _recorded(folder)
    for name in present:
        check_destination(Path(folder, name))
    if others := [name for name in present if _line(folder, name) not in recorded]:
        raise InputError(
            f"{folder} already holds {listed(others)}, which crowdbayes does not know for its own unchanged result; "
            "choose another folder, or move those files away"
        )


@contextmanager
def writing_into(folder: PathLike, names: Collection[str]) -> Iterator[None]:
    """For a block that writes these files."""
    check_own(folder, names)
    make_folder(folder)
    try:
        yield
    finally:
        lines = [line for line in _recorded(folder) if line.partition("  ")[2] not in names]
        lines += [_line(folder, name) for name in names if Path(folder, name).is_file()]
        with replacing(Path(folder, RECORD)) as file:
            file.write("".join(line + "\n" for line in lines).encode())


def _recorded(folder: PathLike) -> list[str]:
    record = Path(folder, RECORD)
    return record.read_text("utf-8", "replace").splitlines() if record.is_file() else []


def _line(folder: PathLike, name: str) -> str:
    with Path(folder, name).open("rb") as file:
        return f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {name}"
