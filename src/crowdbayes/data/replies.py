"""Whole classifications: all that one worker said about one subject, as one answer.

Its label is a JSON object by question. A single choice is text, and ticks are an object from each choice to its
follow-up answers: {"T0": {"deer": {"count": "2", "doing": ["eating"]}}, "T1": "snow"}.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import orjson
import pandas as pd

from crowdbayes._errors import InputError, listed, quoted
from crowdbayes.data.answers import check_frame
from crowdbayes.data.books import encode, fold, text
from crowdbayes.data.times import arrival_order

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
    names = map(text, label) if _is_collection(label) else re.split("[;|]", text(label))
    return {name.strip(): {} for name in names if name.strip()}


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
    owner, first = _owners(data)
    replies: list[Reply] = [{} for _ in first]
    dropped, labels = Counter[str](), data["label"].tolist()
    several = {name for name, label in zip(names, labels, strict=True) if _is_collection(label)}
    several |= set(names if surveys is None else surveys)
    more = data[list(follow_ups)].to_dict("records") if follow_ups else [{}] * len(data)
    for at, name, label, details in zip(owner.tolist(), names, labels, more, strict=True):
        reply: dict[str, Any] = replies[at]
        if is_missing(label):
            dropped["no label"] += 1
        elif name in options:
            question, option = name.split(":", 1)
            reply.setdefault(question, {}).update({option: {}} if fold(label) == YES else {})
        elif name in several:
            for choice, own in ticked(label).items():
                reply.setdefault(name, {}).setdefault(choice, own | _details(details))
            reply.setdefault(name, {})
        elif name in reply:
            dropped["repeated answer"] += 1
        else:
            reply[name] = text(label).strip()
    kept = [name for name in ("task", "worker", "time", "answer_id", "price") if name in data]
    frame: pd.DataFrame = data[kept].iloc[first].assign(label=pd.Categorical([written(reply) for reply in replies]))
    frame = frame[[bool(reply) for reply in replies]]
    frame.attrs = {"dropped": dict(dropped)}
    return frame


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


def _owners(data: pd.DataFrame) -> tuple[Any, Any]:
    """Each row's classification, and the first row of each. Ids part them only if rows share ids."""
    keys = {name: encode(data[name])[0] for name in ("task", "worker", "answer_id") if name in data}
    if "answer_id" in keys and not pd.DataFrame(keys).duplicated().any():
        del keys["answer_id"]
    owner = pd.DataFrame(keys).groupby(list(keys), sort=False).ngroup().to_numpy()
    return owner, np.unique(owner, return_index=True)[1]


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
