"""Zooniverse's workflows export: each question's answers, what leads to it, and how its wording has changed."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import orjson
import pandas as pd

from crowdbayes._errors import InputError, about, listed
from crowdbayes.data.bins import in_order
from crowdbayes.data.books import fold, locate_label
from crowdbayes.data.replies import ANY, SURVEY, Branches
from crowdbayes.io.atomic import PathLike
from crowdbayes.io.ids import plain_ids
from crowdbayes.io.options import Options
from crowdbayes.io.source import opened
from crowdbayes.io.zooniverse.pages import as_linked

NEEDED = "workflow_id", "version", "first_task", "tasks", "strings"
Way = tuple[str, list[str]]  # a question, and those of its answers that lead on


@dataclass
class Design:
    """Of a workflow's latest version."""

    questions: dict[str, Any] = field(default_factory=dict)  # each one's answers, or SURVEY where several are ticked
    branches: Branches = field(default_factory=dict)
    shortcuts: dict[str, str] = field(default_factory=dict)  # the question that each one stands in for
    optional: list[str] = field(default_factory=list)
    renamed: dict[str, dict[str, str]] = field(default_factory=dict)  # by question and earlier wording
    insisted: list[str] = field(default_factory=list)  # the questions that the platform lets nobody pass unanswered
    tools: dict[tuple[str, str, str], tuple[str, str]] = field(default_factory=dict)  # of every version; see `Tools`
    bins: dict[tuple[str, str], str] = field(default_factory=dict)  # by a follow-up and its code: a count as worded
    linked: bool = True  # False if its answers lead to pages that are not known, and so neither are its branches

    def has_choices(self, name: str) -> bool:
        return self.questions[name] == SURVEY or isinstance(self.questions[name], list)

    def choices(self, name: str, abstain: Sequence[str] | None) -> list[str]:
        return [choice for choice in self.questions[name] if fold(choice) not in map(fold, abstain or ())]

    def chosen(self, wanted: Sequence[str]) -> list[str]:
        """By default all that have choices, if any has."""
        if not (names := list(self.questions)):
            raise InputError(
                "the project has no question with fixed choices, a number or marks, which a campaign judges"
            )
        if ((places := locate_label(wanted, names)) < 0).any():
            raise InputError(f"the project's questions are {listed(names, 20)}, and not {listed(wanted)}")
        return [name for at, name in enumerate(names) if at in places] or list(filter(self.has_choices, names)) or names

    def check_linked(self) -> None:
        """A campaign that has no answers yet cannot infer the branches."""
        if not self.linked:
            raise InputError(
                "this workflow branches between pages, which the workflows export leaves out; start the campaign with "
                "connect zooniverse --endpoint, or from a model that aggregate --wide has fitted"
            )


def read_design(path: PathLike, options: Options, workflow: str | None, majors: Collection[str] = ()) -> Design:
    """workflow is an id or a name, unless the file holds only one. Versions after all of majors are left out."""
    versions, newest = read_versions(path, options, workflow), max(map(float, majors), default=float("inf"))
    with about(path):
        return design_of([row for row in versions if float(row["version"]) <= newest] or versions[:1])


def read_versions(path: PathLike, options: Options, workflow: str | None) -> list[dict[Any, Any]]:
    """The rows of one workflow, the oldest first."""
    with export_rows(path, options, "workflows", NEEDED, ("minor_version", "display_name", "steps")) as every:
        rows = every[every["tasks"] != ""]
        held = listed(rows["workflow_id"].unique())
        if workflow is not None:
            rows = rows[(rows["workflow_id"] == workflow) | (rows.get("display_name", "") == workflow)]
        if rows["workflow_id"].nunique() != 1:
            raise InputError(
                f"it holds the workflows {held}; " + ("choose with --workflow" if len(rows) else f"none is {workflow}")
            )
        with _legible():
            return sorted(rows.to_dict("records"), key=age)


@contextmanager
def export_rows(
    path: PathLike, options: Options, kind: str, needed: Sequence[str], optional: Sequence[str] = ()
) -> Iterator[pd.DataFrame]:
    """Some columns of one of the exports that go with the classifications. An error within names the file."""
    with opened(path, dict.fromkeys(needed, ""), replace(options, columns={}, sheet=None)) as table:
        if absent := [name for name in needed if not table.has(name)]:
            raise InputError(f"this is no Zooniverse {kind} export: it lacks the column {listed(absent)}")
        rows = table.named([*needed, *filter(table.has, optional)])
        yield rows.assign(workflow_id=plain_ids(rows["workflow_id"], "workflow", table.account))


def age(row: dict[Any, Any]) -> tuple[float, float]:
    return float(row["version"]), float(row.get("minor_version") or 0)


@contextmanager
def _legible() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(f"its tasks cannot be read ({error}); use the export as it was downloaded") from None


@_legible()
def design_of(versions: list[dict[Any, Any]]) -> Design:
    latest, ways = versions[-1], defaultdict[str, list[Way]](list)
    tasks, first, linked = as_linked(orjson.loads(latest["tasks"]), latest["first_task"], latest.get("steps"))
    answers, order = answers_of(latest), _in_order(tasks, first)
    design = Design(tools=_tools(versions), bins=_bins(versions), linked=linked)
    for at, name in enumerate(order):
        task, later = tasks[name], order[at + 1 :]
        for child in task.get("tasks", ()) if task["type"] == "combo" else ():
            ways[child] += ways[name]
        shortcut = task.get("unlinkedTask") if task.get("unlinkedTask") in tasks else None
        if task["type"] in ("single", "multiple", "survey"):
            design.questions[name] = (
                answers[name] + answers.get(shortcut or "", []) if task["type"] == "single" else SURVEY
            )
            design.shortcuts |= {shortcut: name} if shortcut else {}
            design.branches |= {name: gates} if (gates := _gates(ways[name])) else {}
            design.insisted += [name] * bool(task.get("required"))
            design.optional += [name] * (task["type"] == "multiple" and not task.get("required"))
        if task["type"] == "single":
            leading = defaultdict(list)
            for label, answer in zip(answers[name], task["answers"], strict=True):
                leading[answer.get("next") or task.get("next")].append(label)
            for target in set(leading) & set(later):
                ways[target] += ways[name] if len(leading) == 1 and not shortcut else [(name, leading[target])]
        elif task.get("next") in later:
            ways[task["next"]] += [(name, [ANY])] if shortcut and name in design.questions else ways[name]
    for row in versions[:-1]:
        for name, before in answers_of(row).items():
            now = answers.get(name, [])
            if len(before) == len(now):  # an answer keeps its place when it is reworded
                pairs = zip(before, now, strict=True)
                changed = {
                    old: new
                    for old, new in pairs
                    if fold(old) not in map(fold, now) and fold(new) not in map(fold, before)
                }
                design.renamed.setdefault(name, {}).update(changed)
    return design


def answers_of(row: dict[Any, Any]) -> dict[str, list[str]]:
    strings = orjson.loads(row["strings"] or "{}")
    return {
        name: [str(strings.get(answer["label"], answer["label"])).strip() for answer in task["answers"]]
        for name, task in orjson.loads(row["tasks"]).items()
        if "answers" in task
    }


def version_of(row: dict[Any, Any]) -> str:
    """As a classification gives it; or the major one alone, if that is all that the row has."""
    major, minor = age(row)
    return f"{major:.0f}" + f".{minor:.0f}" * (row.get("minor_version") not in (None, ""))


def _tools(versions: list[dict[Any, Any]]) -> dict[tuple[str, str, str], tuple[str, str]]:
    found: dict[tuple[str, str, str], tuple[str, str]] = {}
    for row in versions:
        strings = orjson.loads(row["strings"] or "{}")
        for name, task in orjson.loads(row["tasks"]).items():
            for number, tool in enumerate(task.get("tools") or ()):
                own = str(strings.get(label := tool.get("label") or "", label)).strip(), str(tool.get("type") or "")
                found |= {(one, name, str(number)): own for one in (version_of(row), version_of(row).split(".")[0])}
    return found


def _bins(versions: list[dict[Any, Any]]) -> dict[tuple[str, str], str]:
    found: dict[tuple[str, str], str] = {}
    for row in versions:
        strings = orjson.loads(row["strings"] or "{}")
        for task in orjson.loads(row["tasks"]).values():
            for name, question in (task.get("questions") or {}).items():
                labels = {code: own.get("label") or code for code, own in (question.get("answers") or {}).items()}
                words = {code: str(strings.get(label, label)).strip() for code, label in labels.items()}
                if not question.get("multiple") and in_order(list(words)):
                    found |= {(name, code): word for code, word in words.items() if name not in word}
    return found


def _in_order(tasks: dict[str, Any], first: str) -> list[str]:
    """The tasks that can be reached, each before those that it leads to, unless they lead back."""
    order: list[str] = []
    seen: set[str] = set()

    def visit(name: str | None) -> None:
        if name in tasks and name not in seen:
            seen.add(name)
            task = tasks[name]
            for target in (
                task.get("next"),
                *(answer.get("next") for answer in task.get("answers", ())),
                *task.get("tasks", ()),
            ):
                visit(target)
            order.append(name)

    visit(first)
    return order[::-1]


def _gates(ways: list[Way]) -> dict[str, list[str] | None]:
    gates: dict[str, list[str]] = defaultdict(list)
    for parent, labels in ways:
        gates[parent] += [label for label in labels if label not in gates[parent]]
    return dict(gates)
