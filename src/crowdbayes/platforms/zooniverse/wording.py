"""From a live classification, which holds indices and a user's id, to what the export would say of it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from crowdbayes._errors import InputError
from crowdbayes.data.books import text
from crowdbayes.data.replies import SURVEY, Reply, ticked
from crowdbayes.io.zooniverse.annotations import flattened
from crowdbayes.io.zooniverse.scan import LOGGED_OUT, USER
from crowdbayes.io.zooniverse.workflows import age, answers_of, design_of
from crowdbayes.platforms.forms import UNKNOWN

UNSEEN = "a version of the workflow that is not known"


@dataclass(frozen=True)
class Classification:
    id: str
    subject: str
    worker: str
    version: str  # the major one. The minor changes only words
    time: float | None
    annotations: list[Any]

    @classmethod
    def of(cls, given: Any, subject: Any, user: Any) -> Self:
        """From Caesar's or Panoptes's JSON. Caesar groups the annotations by task."""
        metadata, annotations, when = given.get("metadata") or {}, given["annotations"], given.get("created_at")
        if isinstance(annotations, dict):
            annotations = [{"task": task} | one for task, own in annotations.items() for one in own]
        number = str(int(given["id"]))
        worker = f"{USER}{int(user)}" if user else LOGGED_OUT + text(metadata.get("session") or number)
        version = text(given.get("workflow_version") or metadata.get("workflow_version")).split(".")[0]
        time = datetime.fromisoformat(when).timestamp() if when else None
        return cls(number, str(int(subject)), worker, version, time, list(flattened(annotations)))


class Wording:
    def __init__(self, versions: list[dict[Any, Any]]) -> None:
        """From rows of the workflows export, or the like."""
        versions = sorted(versions, key=age)
        self.design = design_of(versions)
        self.answers = {text(float(row["version"])): answers_of(row) for row in versions}

    def prefer(self, knows: Callable[[str, str], bool]) -> None:
        """An answer that was reworded keeps the words under which a campaign knows it."""
        for name, renamed in self.design.renamed.items():
            back = {new: old for old, new in renamed.items() if not knows(name, new) and knows(name, old)}
            renamed |= {old: back.get(new, new) for old, new in renamed.items()} | back
            if back and isinstance(choices := self.design.questions.get(name), list):
                self.design.questions[name] = [back.get(choice, choice) for choice in choices]

    def reply(self, given: Classification) -> Reply:
        """If it cannot be read, the error's message is the reason."""
        if given.version not in self.answers:
            raise InputError(UNSEEN)
        said: dict[str, Any] = {}
        design, answers = self.design, self.answers[given.version]
        for annotation in given.annotations:
            name, value = annotation.get("task"), annotation.get("value")
            if value is not None and name not in said and (name in design.questions or name in design.shortcuts):
                renamed = design.renamed.get(name, {})
                words = [renamed.get(word, word) for word in answers.get(name, ())]
                said[name] = _value(value, words, design.questions.get(name) == SURVEY or name in design.shortcuts)
        for name, main in design.shortcuts.items():
            if (ticks := said.pop(name, None)) and not said.get(main):
                said[main] = ticks if design.questions[main] == SURVEY else next(iter(ticks))
        return said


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
