"""Spans, texts, rankings, pairs and outlines, as the platforms write them. Each function gives one answer's parts."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from crowdbayes._errors import InputError, listed, quoted
from crowdbayes.data.columns import key
from crowdbayes.data.masks import outline_of_mask
from crowdbayes.data.outlines import outline_of
from crowdbayes.io.options import Options
from crowdbayes.io.submissions import chosen_id
from crowdbayes.io.tables.table import cell_text

Part = dict[str, Any]
MOST_PIXELS = 200_000_000


def span(start: Any, end: Any, label: Any, text: str | None, units: bool = False) -> Part:
    """With units, the offsets are JavaScript's, in which an emoji counts twice."""
    if units and text and not text.isascii():
        coded = text.encode("utf-16-le")
        start, end = (
            len(coded[: 2 * own].decode("utf-16-le", "ignore")) + max(own - len(coded) // 2, 0) for own in (start, end)
        )
    return {"start": start, "end": end, "label": cell_text(label)}


def ranked(items: Any) -> list[Part]:
    """Each is an item, or has a value and a rank."""
    return [
        {"item": cell_text(own["value"]), "rank": own["rank"]}
        if isinstance(own, dict)
        else {"item": cell_text(own), "rank": rank}
        for rank, own in enumerate(items, 1)
    ]


def written(lines: Any) -> list[Part]:
    whole = "\n".join(map(cell_text, lines if isinstance(lines, list) else [lines])).strip()
    return [{"label": whole}] * bool(whole)


def text_among(fields: Mapping[str, Any], *names: Any) -> str | None:
    """The task's text: a field with one of these names, or the only one that is text."""
    texts = {name: own for name, own in fields.items() if isinstance(own, str)}
    named = [texts[name] for name in (*names, "text") if name in texts]
    return named[0] if named else next(iter(texts.values())) if len(texts) == 1 else None


def sides(fields: Mapping[str, Any], options: Options) -> Part:
    """What a pair compares."""
    found = {role: chosen_id(role, fields, options) for role in ("left", "right")}
    if all(found.values()):
        return found
    keyed = {key(name): own for name, own in fields.items()}
    for names in (("left", "right"), ("modela", "modelb"), tuple(keyed)):
        if len(names) == 2 and keyed.keys() >= set(names):
            return {role: cell_text(keyed[name]) for role, name in zip(found, names, strict=True)}
    raise InputError(
        f"which of the fields {listed(fields)} name the two that are compared? Choose with --column left=NAME and "
        "--column right=NAME"
    )


def of_label_studio(result: Any, label: str, fields: Mapping[str, Any], options: Options) -> Iterator[Part]:
    """All but outlines. Its older versions count offsets as JavaScript does, which the span's own words show."""
    kind, value, control = result["type"], result.get("value", {}), {"question": result.get("from_name", "").strip()}
    if (options.kind, kind) == ("spans", "labels") and "start" in value and "original_length" not in result:
        text, words = text_among(fields, result.get("to_name")), value.get("text")
        readings = [span(value["start"], value["end"], label, text, units) for units in (False, True)]
        if text and words and not text.isascii():
            cut = [text[own["start"] : own["end"]] for own in readings]
            readings = [own for own, one in zip(readings, cut, strict=True) if words in (one, one.replace("\n", "\\n"))]
        if not readings:
            raise ValueError(f"{quoted(words)} is not at {value['start']} in the text")
        yield control | readings[0]
    elif (options.kind, kind) == ("text", "textarea") and not value.keys() - {"text"}:
        yield from (control | own for own in written(value["text"]))
    elif (options.kind, kind) == ("pairs", "pairwise") and value["selected"] in ("left", "right"):
        yield control | sides(fields, options) | {"label": value["selected"]}
    elif (options.kind, kind) == ("ranks", "ranker"):
        lists = {name: own for name, own in value["ranker"].items() if name != "_"}  # which holds what was not placed
        for name, own in lists.items():
            question = control["question"] + f":{name}" * (len(lists) > 1)
            yield from (part | {"question": question} for part in ranked(own))


def brushed(packed: list[int], width: int, height: int) -> str | None:
    """Label Studio's brush: runs of bits over the red, green, blue and opacity of each pixel."""
    bits, at = "".join(f"{byte:08b}" for byte in packed), 0

    def take(n: int) -> int:
        nonlocal at
        at += n
        return int(bits[at - n : at], 2)

    if (size := take(32)) != 4 * width * height or size > 4 * MOST_PIXELS:
        raise ValueError("the mask does not have the size of its image")
    word, lengths = take(5) + 1, [take(4) + 1 for _ in range(4)]
    values, done = np.zeros(size, bool), 0
    while done < size:
        repeated, n = take(1), take(lengths[take(2)]) + 1
        values[done : done + n] = take(word) > 127 if repeated else [take(word) > 127 for _ in range(n)]
        done += n
    return str(outline_of_mask(values[3::4].reshape(height, width)).wkt) if values[3::4].any() else None


def of_prodigy(record: Any, kind: str) -> list[Part]:
    if kind == "text":
        return written(record.get(record.get("field_id") or "user_input"))
    given = record.get("spans") or ()
    if kind == "outlines":
        return [{"polygon": outline_of(own["points"]), "label": cell_text(own.get("label"))} for own in given]
    return [span(own["start"], own["end"], own.get("label"), None) for own in given if kind == "spans"]


def of_doccano(given: Any, text: str | None, kind: str) -> list[Part]:
    if kind == "text":
        return written(given)
    lists = [own if isinstance(own, list) else [own["start_offset"], own["end_offset"], own["label"]] for own in given]
    return [span(start, end, label, text, True) for start, end, label in lists if kind == "spans"]


def of_argilla(value: Any, kind: str) -> list[Part] | None:
    """None for the answer to a question of another kind."""
    if not isinstance(value, list):
        return written(value) if kind == "text" and isinstance(value, str) else None
    if all(isinstance(own, dict) and "start" in own for own in value):
        return [span(own["start"], own["end"], own["label"], None) for own in value] if kind == "spans" else None
    return ranked(value) if kind == "ranks" else None
