"""Which column holds what."""

import re
from collections.abc import Iterable, Mapping, Sequence

from crowdbayes._errors import InputError, listed, quoted

Roles = Mapping[str, str]  # a role, and the names that it usually goes by. Its own name outranks those

_TASK = "task item subject image img example instance object sample document doc hit unit file filename clip tile photo"
_WORKER = "worker annotator user rater volunteer coder labeler labeller performer respondent participant judge observer"
_LABEL = "answer response class category annotation vote rating choice judgment judgement classification"
_TRUTH = "truth gold groundtruth truelabel trueclass goldlabel correct correctanswer golden expected verdict"

ANSWERS: Roles = {
    "task": _TASK,
    "worker": _WORKER + " contributor",
    "label": _LABEL,
    "time": "timestamp createdat submittedat datetime",
    "answer_id": "classificationid assignmentid annotationid",
    "question": "question",
}
TRUTH: Roles = {"task": _TASK, "truth": _TRUTH, "label": _LABEL, "question": "question"}
WORKERS: Roles = {"worker": ANSWERS["worker"]}
TASKS: Roles = {"task": _TASK}


class NoSuchColumnError(InputError):
    pass


def key(name: object) -> str:
    """A column's name without letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


def candidates(header: Sequence[str], role: str, usual: str) -> list[int]:
    """The columns that could have a role: those with its own name, else a usual one, with or without "id"."""
    keys = [key(name) for name in header]
    own, others = [key(role)], usual.split()
    tiers = [own, [name + "id" for name in own], [name + end for name in others for end in ("", "id", "ids")]]
    if role == "label":  # response_id is an id, if there is a response too
        tiers.insert(2, others)
    if role in ("task", "worker"):
        tiers.append([name + "name" for name in others])
    for tier in tiers:
        if found := [place for place, name in enumerate(keys) if name in tier]:
            return found
    return []


def recognised(header: Sequence[str], roles: Roles, named: Mapping[str, str]) -> int:
    """How much a row looks like the header."""
    keys = set(map(key, header))
    return sum(key(named[r]) in keys if named.get(r) else bool(candidates(header, r, roles[r])) for r in roles)


def place_of(header: Sequence[str], name: str) -> int:
    for same in (str, key):
        if places := [place for place, other in enumerate(header) if same(other) == same(name)]:
            return places[0]
    raise NoSuchColumnError(f"there is no column {quoted(name)}; the columns are {listed(header, 12)}")


def places_of(header: Sequence[str], names: Iterable[str]) -> dict[str, int]:
    return {name: place_of(header, name) for name in names}


def assign(header: Sequence[str], roles: Roles, named: Mapping[str, str]) -> dict[str, int]:
    """The column of each role that has one. A role that is named "" has none."""
    if unknown := sorted(named.keys() - roles.keys()):
        raise InputError(f"columns can name {listed(roles)}, but not {listed(unknown)}")
    places = {role: place_of(header, name) for role, name in named.items() if name}
    if len(set(places.values())) < len(places):
        raise InputError(f"one column is named for two roles among {listed(places)}")
    for role in [role for role in roles if role not in named]:
        free = ["" if place in places.values() else name for place, name in enumerate(header)]
        found = candidates(free, role, roles[role])
        if len(found) > 1:
            raise InputError(
                f"the {role} could be in the columns {listed(header[place] for place in found)}; "
                f"rename one, or choose with --column {role}=NAME"
            )
        if found:
            places[role] = found[0]
    if "task" in roles and "task" not in places and "question" in places and "question" not in named:
        places["task"] = places.pop("question")  # many tables call the thing that is judged a question
    return places


def require(header: Sequence[str], places: Mapping[str, int], *roles: str) -> None:
    if absent := [role for role in roles if role not in places]:
        raise InputError(
            f"found no column for the {' or the '.join(absent)} among {listed(header, 12)}; "
            f"add a header row that names it, or choose one with --column {absent[0]}=NAME"
        )
