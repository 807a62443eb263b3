"""From a live classification, which holds indices and a user's id, to what the export would say of it."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from crowdbayes._errors import InputError
from crowdbayes.data.books import text
from crowdbayes.data.boxes import PLACE
from crowdbayes.data.marks import SHAPES
from crowdbayes.data.replies import NUMBER, SURVEY, Reply, ticked
from crowdbayes.io.zooniverse.annotations import flattened
from crowdbayes.io.zooniverse.drawings import mark_of
from crowdbayes.io.zooniverse.scan import LOGGED_OUT, USER
from crowdbayes.io.zooniverse.workflows import age, answers_of, design_of, version_of
from crowdbayes.platforms.forms import UNKNOWN

UNSEEN = "a version of the workflow that is not known"
UNFINISHED = "a classification that was not finished"


@dataclass(frozen=True)
class Classification:
    id: str
    subject: str
    worker: str
    version: str  # such as 4.2. The minor number rises with the words, and so with what an index means
    time: float | None
    annotations: list[Any]
    finished: bool | None = True  # None where only its answers can tell

    @classmethod
    def of(cls, given: Any, subject: Any, user: Any, listed: bool = False) -> Self:
        """From Caesar's or Panoptes's JSON. Caesar groups the annotations by task.

        listed is for the project's listing, which also holds those that a volunteer saved to finish later.
        """
        metadata, annotations, when = given.get("metadata") or {}, given["annotations"], given.get("created_at")
        if isinstance(annotations, dict):
            annotations = [{"task": task} | one for task, own in annotations.items() for one in own]
        number = str(int(given["id"]))
        worker = f"{USER}{int(user)}" if user else LOGGED_OUT + text(metadata.get("session") or number)
        version = text(given.get("workflow_version") or metadata.get("workflow_version"))
        time = datetime.fromisoformat(when).timestamp() if when else None
        begun = metadata.get("started_at") and not metadata.get("finished_at")
        finished = given.get("completed", False if begun else None) if listed else True
        return cls(number, str(int(subject)), worker, version, time, list(flattened(annotations)), finished)


class Wording:
    def __init__(self, versions: list[dict[Any, Any]]) -> None:
        """From rows of the workflows export, or the like."""
        versions = sorted(versions, key=age)
        self.design = design_of(versions)
        self.latest, self.tasks = version_of(versions[-1]), json.loads(versions[-1]["tasks"])
        self.design.questions |= measures_of(self.tasks)
        self._answers = {version_of(row): answers_of(row) for row in versions}

    def answers(self, version: str) -> dict[str, list[str]] | None:
        """Each question's words in a version, if they are certain."""
        major, _, minor = version.partition(".")
        if (found := self._answers.get(version, self._answers.get(major))) is not None:
            return found
        # A version that is not listed has the words of those around it, if they agree.
        own = {int(name.split(".")[1]): one for name, one in self._answers.items() if name.startswith(f"{major}.")}
        around = list(own)
        if minor.isdecimal():
            before, after = [at for at in own if at < int(minor)], [at for at in own if at > int(minor)]
            around = [max(before), min(after)] if before and after else []
        return own[around[0]] if around and all(own[at] == own[around[0]] for at in around) else None

    def prefer(self, knows: Callable[[str, str], bool]) -> None:
        """An answer that was reworded keeps the words under which a campaign knows it."""
        for name, renamed in self.design.renamed.items():
            back = {new: old for old, new in renamed.items() if not knows(name, new) and knows(name, old)}
            renamed |= {old: back.get(new, new) for old, new in renamed.items()} | back
            if back and isinstance(choices := self.design.questions.get(name), list):
                self.design.questions[name] = [back.get(choice, choice) for choice in choices]

    def reply(self, given: Classification) -> Reply:
        """If it cannot be read, the error's message is the reason."""
        if given.finished is False:
            raise InputError(UNFINISHED)
        if (answers := self.answers(given.version)) is None:
            raise InputError(UNSEEN)
        said: dict[str, Any] = {}
        design = self.design
        for annotation in given.annotations:
            name, value = annotation.get("task"), annotation.get("value")
            if (form := design.questions.get(name)) == NUMBER or form in SHAPES:
                said |= (
                    {}
                    if value is None or name in said
                    else {name: value if form == NUMBER else self._marks(given, name, value)}
                )
            elif value is not None and name not in said and (name in design.questions or name in design.shortcuts):
                renamed = design.renamed.get(name, {})
                words = [renamed.get(word, word) for word in answers.get(name, ())]
                said[name] = _value(value, words, design.questions.get(name) == SURVEY or name in design.shortcuts)
        for name, main in design.shortcuts.items():
            if (ticks := said.pop(name, None)) and not said.get(main):
                said[main] = ticks if design.questions[main] == SURVEY else next(iter(ticks))
        if given.finished is None and self._stops_short(given, said):
            raise InputError(UNFINISHED)
        return said

    def _marks(self, given: Classification, task: str, drawn: Any) -> list[dict[str, Any]]:
        """Each is labelled as in the export: with its tool, and any answer to its first sub-task."""
        details = {(one["task"], one["markIndex"]): one.get("value") for one in given.annotations if "markIndex" in one}
        try:
            marks = [mark_of(task, at, one, details) for at, one in enumerate(drawn)]
        except (LookupError, TypeError, ValueError, AttributeError):
            raise InputError(UNKNOWN) from None
        found = []
        for mark in marks:
            keys = ((version, task, mark.number) for version in (given.version, given.version.split(".")[0]))
            if not (tool := next(filter(None, map(self.design.tools.get, keys)), None)):
                raise InputError(UNKNOWN)
            label = tool[0] + f":{mark.detail}" * bool(mark.detail)
            found.append({name: getattr(mark, name) for name in PLACE} | {"label": label})
        return found

    def _stops_short(self, given: Classification, said: Reply) -> bool:
        """Whether it never came to a question that it was led to, and that the platform lets nobody pass."""
        if given.version.split(".")[0] != self.latest.split(".")[0] or not self.design.linked:
            return False
        seen = {annotation.get("task") for annotation in given.annotations} | said.keys()
        for name in set(self.design.insisted) - seen:
            gates = self.design.branches.get(name, {})
            if not gates or any(
                isinstance(one := said.get(parent), str) and one in (to or [one]) for parent, to in gates.items()
            ):
                return True
        return False


def measures_of(tasks: dict[str, Any]) -> dict[str, str]:
    """The sliders and drawings, each with what it asks for."""
    forms = {name: NUMBER for name, task in tasks.items() if task["type"] == "slider"}
    for name, task in tasks.items():
        if task["type"] == "drawing" and (tools := {tool.get("type") for tool in task.get("tools", ())}):
            forms[name] = "boxes" if tools <= {"rectangle", "rotateRectangle"} else "points"
    return forms


def _value(value: Any, words: list[str], several: bool) -> Any:
    def word(index: Any) -> str:
        if not text(index).isdecimal() or int(index) >= len(words):
            raise InputError(UNKNOWN)
        return words[int(index)]

    if not several:
        return word(value)
    values = value if isinstance(value, list) else [value]
    if all(isinstance(one, dict) and "choice" in one and isinstance(one.get("answers") or {}, dict) for one in values):
        return ticked({one["choice"]: one.get("answers") for one in values})
    return {word(index): {} for index in values}
