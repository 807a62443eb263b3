"""From bytes to text."""

import codecs
import json
from io import TextIOWrapper

import pyarrow as pa

from crowdbayes._errors import InputError, quoted
from crowdbayes.io.atomic import PathLike


def encoding_of(path: PathLike, named: str) -> str:
    """A byte order mark outranks the encoding that the user named, which is for all files of a command."""
    with pa.input_stream(str(path)) as file:
        marked = json.detect_encoding(file.read(4))  # plain "utf-8" where the first bytes do not tell
    try:
        return codecs.lookup(named if marked == "utf-8" else marked).name
    except LookupError:
        raise InputError(f"there is no encoding {quoted(named)}; try cp1252, latin-1 or utf-16") from None


def open_text(path: PathLike, named: str, newline: str | None = "") -> TextIOWrapper:
    return TextIOWrapper(pa.input_stream(str(path)), encoding_of(path, named), newline=newline)
