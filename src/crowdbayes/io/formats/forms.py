"""The fields of a web form, as MTurk, SageMaker and Toloka store them: choices, tick boxes, groups and drawings."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import orjson
import pandas as pd

from crowdbayes._errors import listed
from crowdbayes.data.books import fold
from crowdbayes.data.outlines import box_around, outline_of
from crowdbayes.data.replies import NO, YES
from crowdbayes.io.account import Account
from crowdbayes.io.options import Options
from crowdbayes.io.submissions import Said, Submissions
from crowdbayes.io.tables.table import cell_text

TICKS = ("on", "true", "yes", "checked", "1")  # what a ticked box sends, unless it has a value of its own
DRAWINGS, SIZE = ("boundingBoxes", "keypoints", "polygons"), ".inputImageProperties"
SKIPPED = 0.1  # the share of rows in which a radio group can be left empty and still be told from tick boxes


def filled_in(
    rows: pd.DataFrame, forms: Sequence[Mapping[str, Any]], options: Options, account: Account
) -> Submissions:
    """From each row's fields. A value is as JSON gives it, or is a cell's text, which may be JSON."""
    said: dict[str, dict[int, Said]] = defaultdict(dict)
    offered: dict[str, set[str]] = defaultdict(set)
    marks: list[dict[str, Any]] = []
    unread: dict[str, None] = {}
    groups = _groups(forms, options)
    for at, form in enumerate(forms):
        fields = dict(_fields(form, groups))
        for name, value in fields.items():
            question, _, part = name.rpartition(".")
            if part in DRAWINGS and isinstance(value, list):
                size = {f"image_{side}": _size(fields, question, side) for side in ("width", "height")}
                marks += [{"at": at, "question": question, **size, **_mark(mark, part)} for mark in value]
            elif isinstance(value, dict) and all(isinstance(tick, bool) for tick in value.values()):
                offered[name] |= set(value)
                said[name][at] = tuple(option for option, ticked in value.items() if ticked)
            elif isinstance(value, list) and not any(isinstance(tick, list | dict) for tick in value):
                said[name][at] = tuple(map(cell_text, value))
            elif SIZE in name:
                continue
            elif isinstance(value, list | dict):
                unread[name] = None
            else:
                said[name][at] = cell_text(value).strip() or ()
    if unread:
        account.notes.append(f"left out {listed(unread)}, which holds neither choices nor marks")
    answers = {name: pd.Series(values, dtype=object) for name, values in said.items() if name not in unread}
    drawn = pd.DataFrame(marks).set_index("at") if marks else pd.DataFrame()
    return Submissions(rows, answers, {name: offered[name] for name in answers if name in offered}, marks=drawn)


def _groups(forms: Sequence[Mapping[str, Any]], options: Options) -> dict[str, list[str]]:
    """A table has a column of true and false for each button of a group: pet.cat, pet.dog."""
    seen: dict[str, set[str]] = defaultdict(set)
    for form in forms:
        for name, value in form.items():
            if "." in name:
                seen[name].add(str(value).casefold())
    members = defaultdict(list)
    for name, values in seen.items():
        if values - {""} and values <= {"true", "false", ""}:
            members[name.split(".")[0]].append(name)
    asked = set(map(fold, options.question))
    return {group: names for group, names in members.items() if len(names) > 1 and not asked & set(map(fold, names))}


def _fields(form: Mapping[str, Any], groups: Mapping[str, list[str]]) -> Iterator[tuple[str, Any]]:
    for group, names in groups.items():
        if any(form.get(name) for name in names):
            yield group, {name.split(".", 1)[1]: str(form.get(name)).casefold() == "true" for name in names}
    for name, given in form.items():
        if name in groups.get(name.split(".")[0], ()):
            continue
        value = parsed(given) if isinstance(given, str) else given
        if not isinstance(value, dict) or (value and all(isinstance(tick, bool) for tick in value.values())):
            yield name, value
        elif not value or value.keys() & {"label", "labels"}:
            yield name, value.get("label", value.get("labels"))
        elif value.keys() & set(DRAWINGS):
            yield from ((f"{name}.{part}", inner) for part, inner in value.items())
        else:
            yield name, value


def parsed(cell: str) -> Any:
    """A cell's list or object, or else its text."""
    try:
        return orjson.loads(cell) if cell.startswith(("[", "{")) else cell
    except orjson.JSONDecodeError:
        return cell


def _size(fields: Mapping[str, Any], question: str, side: str) -> float:
    whole = fields.get(question + SIZE)
    given = whole.get(side) if isinstance(whole, dict) else fields.get(f"{question}{SIZE}.{side}")
    return float(pd.to_numeric(given or "nan", errors="coerce"))


def _mark(mark: Any, kind: str) -> dict[str, Any]:
    """In pixels. One that cannot be placed has only its label."""
    label = {"label": cell_text(mark.get("label") if isinstance(mark, dict) else None) or kind}
    try:
        if kind == "polygons":
            corners = [(float(corner["x"]), float(corner["y"])) for corner in mark["vertices"]]
            return label | box_around(corners) | {"outline": outline_of(corners)}
        names = {"x": "x", "y": "y"} if kind == "keypoints" else {"x": "left", "y": "top", "width": "", "height": ""}
        return label | {name: float(mark[own or name]) for name, own in names.items()}
    except (KeyError, TypeError, ValueError):
        return label


def settle(parts: Sequence[Submissions], account: Account) -> None:
    """Tells tick boxes and radio groups by what all of the files hold."""
    for name in dict.fromkeys(name for part in parts for name in part.said):
        holders = [part for part in parts if name in part.said]
        given = Counter(one for part in holders for one in part.said[name])
        if offered := set().union(*(part.options.get(name, ()) for part in holders)):
            is_box = len(offered) == 1
            is_radio = max(map(len, given)) == 1 and given[()] <= SKIPPED * given.total()
            for part in holders if is_box or is_radio else ():
                part.options.pop(name, None)
        else:
            is_box = _is_box(name, given)
        if is_box:  # a file has no column for a box that nobody ticked
            form = {other for part in holders for other in part.said}
            for part in [part for part in parts if form & part.said.keys()]:
                ticked = part.said.get(name, pd.Series()).map(bool).reindex(range(len(part.rows)), fill_value=False)
                part.said[name] = ticked.map({True: YES, False: NO})
            account.notes.append(f"{listed([name])} is a tick box: unticked is no")


def _is_box(name: str, given: Counter[Said]) -> bool:
    """All that a box ever sends is one value."""
    sent = {fold(one) for one in given if one}
    if len(sent) != 1 or not all(isinstance(one, str) for one in given if one):
        return False
    [value], blanks = sent, given[()]
    return value == "on" or (blanks > 0 and value in (*TICKS, fold(name))) or min(blanks, given.total() - blanks) > 1
