"""Label Studio's CSV and JSON-MIN: a record for each annotation, in which nothing tells controls from a task's data."""

import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from crowdbayes._errors import InputError, listed
from crowdbayes.data import columns
from crowdbayes.data.books import fold
from crowdbayes.io.formats.forms import parsed
from crowdbayes.io.formats.label_studio import Annotation, author, gathered, unprefixed
from crowdbayes.io.formats.label_studio_results import BROKEN, CHOICES, SHAPES, read_results
from crowdbayes.io.source import Source
from crowdbayes.io.submissions import Submissions, with_ids

NAME = "Label Studio export"
TAKES = "task", "worker", "label", "time", "answer_id"
COLUMNS = {"task": "id", "worker": "annotator", "time": "created_at", "answer_id": "annotation_id"}
OTHERS = ("updated_at", "lead_time", "agreement")
_RESULT = r'\{\s*"(?:choices|text)"|\[\s*\{.*"(?:rating|taxonomy|number|\w*labels|choices|original_width)"'
_DATA = re.compile(r"text|image|audio|video|html|url|_data_.*")
_FILE = r"[a-z0-9]+://.*|/data/.*|.*\.(?:jpe?g|png|gif|tiff?|webp|wav|mp[34]|ogg|pdf)"


def recognises(source: Source) -> bool:
    return source.table.has("id", "annotator", "annotation_id") and source.options.layout == "auto"


def read(source: Source) -> Submissions:
    table, options, account = source.table, source.options, source.account
    usual = {role: name if table.has(name) else "" for role, name in COLUMNS.items()}
    as_plain = columns.candidates(table.header, "task", columns.TASKS["task"])
    if len(as_plain) == 1 and (options.columns.get("label") or table.has("label")):
        usual["task"] = table.header[as_plain[0]]  # it is a plain table too, and names its tasks as one does
    places = columns.assign(table.header, columns.ANSWERS, usual | {"label": "", "question": ""} | options.roles)
    cells = table.named(list(filter(None, table.header)))
    rows = pd.DataFrame({role: cells[table.header[places[role]]] for role in COLUMNS if role in places})
    annotated = (cells[table.header[columns.place_of(table.header, "annotation_id")]] != "") | (rows["worker"] != "")
    account.drop("no annotation", int((~annotated).sum()))
    rows = with_ids(rows[annotated], ["task"], account, options)
    own = {*map(columns.key, [*COLUMNS.values(), *OTHERS, *options.fields, table.header[places["task"]]])}
    cells = cells.loc[rows.index]
    others = cells[[name for name in cells if columns.key(name) not in own]]
    controls = [table.header[places["label"]]] if "label" in places else _controls(others, rows["task"], source)
    account.notes.append(f"read {listed(controls)} as answers, by the task's {listed([table.header[places['task']]])}")
    if data := [name for name in others if name not in controls]:
        account.notes.append(f"took {listed(data)} for the tasks' data; --question reads one as answers")
    rows = rows.assign(task=rows["task"].map(unprefixed))
    return gathered(_annotations(rows, cells, controls, source), source, set(cells.columns) - set(data))


def _controls(cells: pd.DataFrame, tasks: "pd.Series[str]", source: Source) -> list[str]:
    """A task's data is the same in all of its records. So is a control on which all agree, which the user may name."""
    asked = {fold(name.split(":")[0]) for name in source.options.question}
    found = [
        name
        for name in cells.columns
        if fold(name) in asked
        or cells[name].str.match(_RESULT).any()
        or (not _is_data(name, cells) and (cells[name].groupby(tasks).nunique() > 1).any())
    ]
    if found or cells.empty:
        return found
    likely = [
        name for name in cells.columns if not _is_data(name, cells) and not cells[name].str.fullmatch(_FILE).any()
    ]
    likely = [name for name in likely if fold(name) == "label"] or likely
    if len(likely) != 1:
        raise InputError(f"the answers could be in {listed(likely or cells)}, as no two differ; choose with --question")
    return likely


def _is_data(name: str, cells: pd.DataFrame) -> bool:
    return bool(_DATA.fullmatch(fold(name))) and f"_data_{name}" not in cells


def _annotations(rows: pd.DataFrame, cells: pd.DataFrame, controls: list[str], source: Source) -> Iterator[Annotation]:
    # Several choices from one control are about regions or items, and the export does not say which.
    fields = {name: [parsed(cell) for cell in cells[name].unique() if cell] for name in controls}
    nested = {name for name in controls if _are_paths(fields[name])}
    scattered = {name for name in controls if name not in nested and any(map(_is_scattered, fields[name]))}
    records: Any = zip(rows.index, rows.to_dict("records"), cells.to_dict("records"), strict=True)
    for number, row, record in records:
        try:
            given = {name: parsed(record[name]) for name in controls}
            given |= {name: {"choices": [given[name]]} for name in nested if isinstance(given[name], list)}
            results = [result for name in controls for result in _results(name, given[name], name in scattered)]
            read = read_results(results)
            row |= {"worker": author(parsed(row["worker"])), "answer_id": row.get("answer_id") or None}
        except BROKEN as error:
            source.account.malformed(
                number, f"has a result that cannot be read ({error!r})", source.options.skip_malformed
            )
        else:
            yield Annotation(number, row, record, *read)


def _are_paths(fields: list[Any]) -> bool:
    """One nested choice is a list of words, as several regions' choices are. But it never comes as a bare word, and no
    word is both at the top of the tree and below it."""
    lists = [field for field in fields if isinstance(field, list)]
    if any(isinstance(field, str) for field in fields) or not all(isinstance(x, str) for one in lists for x in one):
        return False
    return {word for one in lists for word in one[:1]}.isdisjoint(word for one in lists for word in one[1:])


def _is_scattered(field: Any) -> bool:
    return (
        isinstance(field, list)
        and sum(isinstance(one, str) or bool({*one} & {*CHOICES}) for one in field if isinstance(one, str | dict)) > 1
    )


def _results(name: str, field: Any, scattered: bool) -> Iterator[dict[str, Any]]:
    """As the JSON export has them. One choice is a bare string."""
    for at, one in enumerate(field if isinstance(field, list) else [field] * bool(field)):
        value = one if isinstance(one, dict) else {"choices": [one]}
        kind = next((kind for kind in (*CHOICES, *(shape + "labels" for shape in SHAPES)) if kind in value), None)
        kind = kind or _unlabelled(value)
        sizes = {side: value[side] for side in ("original_width", "original_height") if side in value}
        place = {"start": None} if scattered and kind in CHOICES else {}
        yield {"from_name": name, "type": kind, "value": value | place, "id": _region(value, (name, at)), **sizes}


def _unlabelled(value: dict[str, Any]) -> str:
    signs = {"labels": "labels", "text": "textarea", "points": "polygon", "radiusX": "ellipse", "rle": "brush"}
    signs |= {"height": "rectangle", "x": "keypoint"}
    return next((kind for sign, kind in signs.items() if sign in value), "other")


def _region(value: dict[str, Any], otherwise: Any) -> Any:
    """The results about one region repeat its place."""
    return str([value.get(name) for name in ("x", "y", "points")]) if value.keys() & {"x", "points"} else otherwise
