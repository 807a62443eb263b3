"""Label Studio's JSON export."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import pandas as pd

from crowdbayes._errors import InputError, counted
from crowdbayes.io.formats.label_studio_results import BROKEN, Item, read_parts, read_results
from crowdbayes.io.formats.parts import text_among
from crowdbayes.io.source import Source
from crowdbayes.io.submissions import Gathering, Submissions, chosen_id
from crowdbayes.io.tables.table import cell_text
from crowdbayes.io.wholes import TEXT

NAME = "Label Studio export"
TAKES = "task", "worker"
_UPLOAD = re.compile(r"^(.*/)?data/upload/\d+/[0-9a-f]{8}-")


class Annotation(NamedTuple):
    number: int
    row: dict[str, Any]
    fields: Mapping[str, Any]
    items: dict[int | None, Item]
    unread: Counter[str]


def recognises(source: Source) -> bool:
    tasks = [_as_task(record) for record in source.records[:50] if isinstance(record, dict)]
    lists = [task.get("annotations") for task in tasks if "subject_ids" not in task]
    return any(isinstance(own, list) and all(isinstance(one, dict) for one in own[:1]) for own in lists)


def read(source: Source) -> Submissions:
    """A row of the account is an annotation, or a task that has none."""
    return gathered(_annotations(source), source)


def _as_task(record: Any) -> Any:
    """Target storage holds each annotation by itself, with its task inside."""
    if not (isinstance(record, dict) and record.keys() >= {"result", "task", "completed_by"}):
        return record
    return (record["task"] if isinstance(record["task"], dict) else {"id": record["task"]}) | {"annotations": [record]}


def unprefixed(name: str) -> str:
    """An uploaded file's own name, which is the same in every project."""
    return _UPLOAD.sub("", name)


def gathered(annotations: Iterable[Annotation], source: Source, own: Iterable[str] = ()) -> Submissions:
    """Each item of a list is a task of its own. A control that has no result had nothing ticked.

    own are the fields that belong to an annotation, and not to its task.
    """
    annotations, found = list(annotations), Gathering(source)
    controls: dict[bool, dict[str, tuple[()]]] = {True: {}, False: {}}  # of whole tasks, and of items
    indices: dict[str, set[int]] = defaultdict(set)
    unread: Counter[str] = Counter()
    for one in annotations:
        unread.update(one.unread)
        for index, item in one.items.items():
            controls[index is None] |= dict.fromkeys(item.said, ())
            indices[one.row["task"]] |= set() if index is None else {index}
    for one in annotations:
        task = one.row["task"]
        whole = [None] * (None in one.items or bool(controls[True]) or not indices[task])
        for index in [*whole, *sorted(indices[task], key=str)]:
            item, row = one.items.get(index, Item({}, [])), one.row | {"task": task + f"#{index}" * (index is not None)}
            found.add(one.number, row, controls[index is None] | item.said, one.fields, item.marks)
    if unread:
        source.account.notes += [f"left out {counted(n, 'result')}: {kind}" for kind, n in unread.most_common()]
    data = {} if source.alone else {one.row["task"]: one.fields for one in annotations}
    contents = pd.DataFrame(list(data.values()), list(data)).drop(columns=[*own], errors="ignore")
    return found.done(silence="no choice or mark", contents=contents.map(cell_text).map(unprefixed))


def _annotations(source: Source) -> Iterator[Annotation]:
    account, skip = source.account, source.options.skip_malformed
    for number, task in enumerate(map(_as_task, source.records), 1):
        given = task.get("annotations") if isinstance(task, dict) and task.get("id") is not None else None
        if not isinstance(given, list) or not given:
            account.rows += 1
            if given == [] or task == {}:
                account.drop("no annotation" if task else "blank")
            else:
                account.malformed(number, "is not a task with an id and annotations", skip)
            continue
        for annotation in given:
            account.rows += 1
            try:
                if annotation.get("was_cancelled"):
                    account.drop("cancelled")
                    continue
                row = {"task": cell_text(task["id"]), "worker": author(annotation.get("completed_by"))}
                more = {"time": annotation.get("created_at"), "answer_id": cell_text(annotation.get("id")) or None}
                more["expert"] = bool(annotation.get("ground_truth"))
                fields, said = dict(task.get("data") or {}), annotation["result"] or []
                results = read_parts(said, fields, source.options) if source.options.kind else read_results(said)
                if source.options.kind:
                    names = [own.get("to_name") for own in said]
                    more |= {"seen": True} | (
                        {TEXT: text_among(fields, *names)} if source.options.kind == "spans" else {}
                    )
            except InputError:
                raise
            except BROKEN as error:
                account.malformed(number, f"has an annotation that cannot be read ({error!r})", skip)
            else:
                row["task"] = unprefixed(chosen_id("task", task | fields, source.options) or row["task"])
                if source.options.columns.get("worker") != "completed_by":
                    row["worker"] = chosen_id("worker", annotation | fields, source.options) or row["worker"]
                yield Annotation(account.rows, row | more, fields, *results)


def author(given: Any) -> str:
    """Empty once the account is deleted."""
    return cell_text(given["id"] if isinstance(given, dict) else given)
