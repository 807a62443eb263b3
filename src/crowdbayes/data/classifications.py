"""Gathers rows into whole classifications. Each distinct row, and each distinct run of rows, is worked on once."""

import marshal
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import orjson
import pandas as pd

from crowdbayes._errors import InputError, listed, quoted
from crowdbayes.data.answers import check_frame
from crowdbayes.data.books import encode, fold, text, words
from crowdbayes.data.replies import NO, SIGN, UNNAMED, YES, details_of, is_collection, is_missing, ticked, written
from crowdbayes.data.times import arrival_order
from crowdbayes.data.visits import share_ids, visits
from crowdbayes.kernels.arrays import Flags, Offsets


class _Item(NamedTuple):
    """What a row says."""

    question: str
    label: Any
    details: dict[str, Any]


def classifications(data: pd.DataFrame, surveys: Collection[str] | None, follow_ups: Sequence[str]) -> pd.DataFrame:
    """From a row for each answer or ticked choice. attrs["dropped"] counts the rows that say nothing.

    Args:
        surveys: The questions whose labels are ticks, beside those that show it. None means all.
        follow_ups: Columns that describe the choice in their row.
    """
    check_frame(data)
    if absent := [name for name in follow_ups if name not in data]:
        raise InputError(f"the answers have no column {listed(absent)} to take follow-ups from")
    if "question" not in data and _are_written(data["label"]):
        return data
    if "time" in data:
        data = data.iloc[arrival_order(data["time"])]
    item, items = _items(data, follow_ups)
    options = {one.question for one in items if ":" in one.question}  # such as T0:deer, which are ticked or not
    options -= {one.question for one in items if not is_missing(one.label) and fold(one.label) not in (YES, NO)}
    several = {one.question for one in items if surveys is None or is_collection(one.label)} | set(surveys or ())
    given = ~np.array([is_missing(one.label) for one in items], bool)[item]
    answer = _answers(data, item, items, several - options, given)
    rows = np.flatnonzero(answer >= 0)
    number = pd.factorize(answer[rows])[0]
    run, runs, firsts = _runs(number, item[rows])
    codes, replies = pd.factorize(
        np.array([written(_reply([items[at] for at in own], options, several)) for own in runs], object), sort=True
    )
    kept = [name for name in ("task", "worker", "time", "answer_id", "price") if name in data]
    frame: pd.DataFrame = (
        data[kept].iloc[rows[firsts]].assign(label=pd.Categorical.from_codes(codes[run], pd.Index(replies.tolist())))
    )
    dropped = {"no label": int((~given).sum()), "repeated answer": int(given.sum()) - len(rows)}
    frame.attrs = {"dropped": {reason: n for reason, n in dropped.items() if n}}
    return frame


def _items(data: pd.DataFrame, follow_ups: Sequence[str]) -> tuple[Offsets, list[_Item]]:
    question, names = (
        encode(data["question"]) if "question" in data else (np.zeros(len(data), np.int32), pd.Index([UNNAMED]))
    )
    if (question < 0).any():
        raise InputError(f"row {data.index[question < 0][0]} has no question; fill it in or remove the row")
    item = _combined(question, *(_codes(data[name]) for name in ("label", *follow_ups)))
    first = _firsts(item)
    more = data[list(follow_ups)].iloc[first].to_dict("records") if follow_ups else [{}] * len(first)
    said = zip(words(names)[question[first]].tolist(), data["label"].iloc[first].tolist(), more, strict=True)
    return item, [_Item(name, label, details_of(details)) for name, label, details in said]


def _codes(column: "pd.Series[Any]") -> Offsets:
    """Equal only for cells that are the same. They may be lists or mappings."""
    if column.dtype != object or pd.api.types.infer_dtype(column, skipna=False) == "string":
        return pd.factorize(column, use_na_sentinel=False)[0]
    try:
        keys: list[Any] = list(map(marshal.dumps, column.tolist(), repeat(2)))  # the quickest key for plain values
    except ValueError:
        keys = [(type(cell), repr(cell.tolist() if isinstance(cell, np.ndarray) else cell)) for cell in column.tolist()]
    return pd.factorize(pd.Series(keys, dtype=object))[0]


def _combined(*columns: Any) -> Offsets:
    """A code for each combination of some codes, in the order of their first rows."""
    joint = np.zeros(len(columns[0]), np.int64)
    for codes in columns:
        joint = pd.factorize(joint * (int(codes.max(initial=0)) + 2) + codes)[0]
    return joint


def _firsts(codes: Offsets) -> Offsets:
    """The first row of each, for codes that are in the order of those."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def _answers(data: pd.DataFrame, item: Offsets, items: list[_Item], surveys: set[str], given: Flags) -> Offsets:
    """A code for each row's answer, or -1 for one that says nothing or that its answer has had already.

    A worker's rows on a task are one answer, until one answers a question again. That starts their second.
    """
    whole = {
        name for name, label, _ in items if is_collection(label) or (isinstance(label, str) and SIGN.search(label))
    }
    said = [(name, fold(label) if name in surveys and name not in whole else "") for name, label, _ in items]
    content, question = (
        pd.factorize(pd.Series(own, dtype=object))[0][item] for own in (said, [one[0] for one in said])
    )
    by_id = share_ids(data, [content])
    owner = _combined(*(encode(data[name])[0] for name in ("task", "worker", *["answer_id"] * by_id)))
    visit, single = np.zeros(len(data), np.int64), np.array([bool(tick) for _, tick in said], bool)[item]
    if single.any() and not by_id and {"answer_id", "time"} & set(data.columns):
        visit[single] = visits(data[single], content[single])
    answer, rows = np.where(given, owner, -1), np.flatnonzero(given)
    rows = rows[np.bincount(owner[rows], minlength=len(data))[owner[rows]] > 1]
    asked = _combined(owner[rows], question[rows])
    again = pd.Index(_combined(asked, content[rows])).duplicated() | (visit[rows] != visit[rows][_firsts(asked)][asked])
    # In a table that is sorted by question, the rows of a first answer may come after some of the second's.
    by_question = np.count_nonzero(np.diff(question)) <= question.max(initial=0)
    held, n = defaultdict[int, list[tuple[int, dict[int, int], set[int]]]](list), len(data)
    for row in rows[np.isin(owner[rows], owner[rows][again])].tolist():
        own = held[owner[row]]
        for number, sittings, contents in own if by_question else own[-1:]:
            if content[row] not in contents and sittings.setdefault(question[row], visit[row]) == visit[row]:
                answer[row] = number
                contents.add(content[row])
                break
        else:
            answer[row] = -1 if own and by_id else (n := n + 1)
            own += [] if own and by_id else [(n, {question[row]: visit[row]}, {content[row]})]
    return answer


def _runs(answer: Offsets, item: Offsets) -> tuple[Offsets, list[list[int]], Offsets]:
    """Each answer's code among the distinct runs of items; those runs; and each answer's first row."""
    order, sizes = np.argsort(answer, kind="stable"), np.bincount(answer)
    starts, item = np.cumsum(sizes) - sizes, item[order]
    run, longer, n_runs = np.zeros(len(sizes), np.int64), np.arange(len(sizes)), 0
    for place in range(sizes.max(initial=0)):
        longer = longer[sizes[longer] > place]
        run[longer] = n_runs + _combined(run[longer], item[starts[longer] + place])
        n_runs = int(run[longer].max()) + 1
    run = pd.factorize(run)[0]
    spans = zip(starts[first := _firsts(run)].tolist(), sizes[first].tolist(), strict=True)
    return run, [item[start : start + size].tolist() for start, size in spans], order[starts]


def _reply(items: list[_Item], options: set[str], several: set[str]) -> dict[str, Any]:
    reply: dict[str, Any] = {}
    for name, label, details in items:
        if name in options:
            question, option = name.split(":", 1)
            reply.setdefault(question, {}).update({option: {}} if fold(label) == YES else {})
        elif name in several:
            reply[name] = {choice: own | details for choice, own in ticked(label).items()} | reply.get(name, {})
        else:
            reply[name] = text(label).strip()
    return reply


def _are_written(labels: "pd.Series[Any]") -> bool:
    """Whether the labels are whole classifications already, as a campaign gives them back."""
    distinct = labels.cat.categories if isinstance(labels.dtype, pd.CategoricalDtype) else labels
    if not len(distinct) or not all(isinstance(label, str) and label.startswith('{"') for label in distinct):
        return False
    for label in set(distinct):
        try:
            values = orjson.loads(label).values()
            whole = all(isinstance(one, str) or ticked(one) == one for one in values)
        except (ValueError, AttributeError):
            whole = False
        if not whole:
            raise InputError(f"the label {quoted(label)} looks like a whole classification, but is not one")
    return True
