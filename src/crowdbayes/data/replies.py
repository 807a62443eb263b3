"""Whole classifications: all that one worker said about one subject, as one answer.

Its label is a JSON object by question. A single choice is text, and ticks are an object from each choice to its
follow-up answers: {"T0": {"deer": {"count": "2", "doing": ["eating"]}}, "T1": "snow"}.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import orjson
import pandas as pd

from crowdbayes._errors import InputError, listed, quoted
from crowdbayes.data.answers import check_frame
from crowdbayes.data.books import encode, fold, text
from crowdbayes.data.times import arrival_order
from crowdbayes.data.visits import share_ids, visits

Ticks = dict[str, dict[str, Any]]
Reply = dict[str, str | Ticks]
Branches = dict[
    str, dict[str, list[str] | None]
]  # by question and parent: the answers that lead there, or None for all

YES, NO = "yes", "no"
SURVEY = "survey"  # the kind of a question on which several choices can be ticked
UNNAMED = "label"  # the question of answers that name none
NOTHING, JOIN = "nothing here", "; "
ANY = "anything"  # in a branch from a survey: any choice but nothing
_SIGN = re.compile("[;|]")
# Zooniverse makes a choice's code from its letters, and for older surveys from its consonants.
_NOTHING = re.compile(
    r"nothing(here|there|present|visible)?|nthng(hr|thr)?|empty(image|photo)?|blank|none(oftheabove|ofthese)?"
    r"|noanimals?(here|present|visible)?|nnmls?(hr|prsnt|vsbl)?"
)


def means_nothing(choice: str, declared: Collection[str] = ()) -> bool:
    """Whether a choice says that none of the others is present."""
    if declared:
        return fold(choice) in {fold(NOTHING), *map(fold, declared)}
    return bool(_NOTHING.fullmatch(re.sub(r"[\W_]+", "", choice.casefold())))


def written(reply: Any) -> str:
    return orjson.dumps(reply, option=orjson.OPT_SORT_KEYS).decode()


def parsed(labels: Iterable[str]) -> list[Any]:
    return [orjson.loads(label) for label in labels]


def ticked(label: Any) -> Ticks:
    """From a list, a mapping to the follow-up answers, or text with ; or | between the choices."""
    if isinstance(label, Mapping):
        return {text(choice).strip(): _details(more or {}) for choice, more in label.items()}
    names = map(text, label) if _is_collection(label) else _SIGN.split(text(label))
    return {name.strip(): {} for name in names if name.strip()}


def one_set(cells: Sequence[Any], task: Any, what: str, nothing: Collection[str] = ()) -> list[str]:
    """The choices that some rows of gold give one task: each in a row, or all in a cell.

    Rows that can only be different experts' opinions must agree, since nobody said that all of them are present.
    """
    sets = [list(ticked(cell)) for cell in cells]
    if len(sets) > 1:
        folded = Counter(frozenset(map(fold, own)) for own in sets)
        whole = any(len(own) != 1 or _is_collection(cell) for own, cell in zip(sets, cells, strict=True))
        blank = any(means_nothing(name, nothing) for own in sets for name in own)
        if len(folded) > 1 and (whole or blank or len(set(folded.values())) > 1):
            raise InputError(
                f"{what} gives task {quoted(task)} conflicting choices ({listed(map(JOIN.join, sets))}); keep one "
                "verdict, with ; between its choices"
            )
    return list(dict.fromkeys(name for own in sets for name in own))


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
    names = _questions(data)
    options = _options(names, data["label"])
    labels, dropped = data["label"].tolist(), Counter[str]()
    several = {name for name, label in zip(names, labels, strict=True) if _is_collection(label)}
    several |= set(names if surveys is None else surveys)
    more = data[list(follow_ups)].to_dict("records") if follow_ups else [{}] * len(data)
    gathering = _Gathering(data, names, labels, several - options)
    for at, (name, label, details) in enumerate(zip(names, labels, more, strict=True)):
        if is_missing(label):
            dropped["no label"] += 1
        elif (reply := gathering.reply_for(at)) is None:
            dropped["repeated answer"] += 1
        elif name in options:
            question, option = name.split(":", 1)
            reply.setdefault(question, {}).update({option: {}} if fold(label) == YES else {})
        elif name in several:
            ticks = {choice: own | _details(details) for choice, own in ticked(label).items()}
            reply[name] = ticks | reply.get(name, {})
        else:
            reply[name] = text(label).strip()
    kept = [name for name in ("task", "worker", "time", "answer_id", "price") if name in data]
    replies = pd.Categorical([written(one.reply) for one in gathering.answers])
    frame: pd.DataFrame = data[kept].iloc[[one.first for one in gathering.answers]].assign(label=replies)
    frame.attrs = {"dropped": dict(dropped)}
    return frame


class _Answer(NamedTuple):
    first: int  # row
    reply: dict[str, Any]
    visits: dict[str, int]  # by question
    said: set[tuple[str, str]]  # questions, each with its tick if it has a row for each


class _Gathering:
    """A worker's rows on a task are one answer, until one answers a question again. That starts their second."""

    def __init__(self, data: pd.DataFrame, names: list[str], labels: list[Any], surveys: set[str]) -> None:
        given = zip(names, labels, strict=True)
        whole = {
            name for name, label in given if _is_collection(label) or (isinstance(label, str) and _SIGN.search(label))
        }
        ticks = [
            fold(label) if name in surveys and name not in whole else ""
            for name, label in zip(names, labels, strict=True)
        ]
        self._said, self.answers = list(zip(names, ticks, strict=True)), list[_Answer]()
        contents = pd.factorize(pd.Series(self._said, dtype=object))[0]
        self._by_id = share_ids(data, [contents])
        keys = ["task", "worker", *["answer_id"] * self._by_id]
        codes = pd.DataFrame({name: encode(data[name])[0] for name in keys})
        self._owner, self._own = codes.groupby(keys).ngroup().tolist(), defaultdict[int, list[_Answer]](list)
        visit, single = np.zeros(len(data), np.int64), np.array(list(map(bool, ticks)), bool)
        if single.any() and not self._by_id:
            visit[single] = visits(data[single], contents[single])
        self._visit = visit.tolist()
        # In a table that is sorted by question, the rows of a first answer may come after some of the second's.
        self._sorted = sum(one != other for one, other in pairwise(names)) < len(set(names))

    def reply_for(self, row: int) -> dict[str, Any] | None:
        """None for a row that its answer has had already."""
        own, said, visit = self._own[self._owner[row]], self._said[row], self._visit[row]
        for answer in own if self._sorted else own[-1:]:
            if said not in answer.said and answer.visits.setdefault(said[0], visit) == visit:
                break
        else:
            if own and self._by_id:
                return None
            own.append(answer := _Answer(row, {}, {said[0]: visit}, set()))
            self.answers.append(answer)
        answer.said.add(said)
        return answer.reply


def _questions(data: pd.DataFrame) -> list[str]:
    if "question" not in data:
        return [UNNAMED] * len(data)
    codes, book = encode(data["question"])
    if (codes < 0).any():
        raise InputError(f"row {data.index[codes < 0][0]} has no question; fill it in or remove the row")
    return list(np.array([text(name) for name in book], object)[codes])


def _options(names: list[str], labels: "pd.Series[Any]") -> set[str]:
    """The questions such as T0:deer, which ask whether one option was ticked."""
    options = {name for name in set(names) if ":" in name}
    given = zip(names, labels.tolist(), strict=True)
    distinct = {(name, text(label)) for name, label in given if name in options and not is_missing(label)}
    return options - {name for name, label in distinct if fold(label) not in (YES, NO)}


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


def _details(given: Mapping[Any, Any]) -> dict[str, Any]:
    return {
        text(name): sorted(map(text, value)) if _is_collection(value) else text(value)
        for name, value in given.items()
        if not is_missing(value)
    }


def _is_collection(value: Any) -> bool:
    return isinstance(value, list | tuple | set | frozenset | dict | np.ndarray)


def is_missing(value: Any) -> bool:
    return not value.strip() if isinstance(value, str) else not _is_collection(value) and bool(pd.isna(value))
