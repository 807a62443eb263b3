"""What a user can say about how a file is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from crowdbayes._errors import InputError, listed, one_of
from crowdbayes.data.books import as_list, fold, text
from crowdbayes.data.numerals import MARKS

AUTO = "auto"
LAYOUTS = (AUTO, "long", "wide")
WHOLES = ("spans", "text", "ranks", "pairs", "outlines")  # the kinds that a reader must be told of


@dataclass(frozen=True)
class Options:
    """`read_export` describes each field."""

    encoding: str = "utf-8"
    sheet: str | None = None
    skip_malformed: bool = False
    decimal: str | None = None
    header: bool = True
    worker_per_file: bool = False
    follow_ups: Sequence[str] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    layout: str = "auto"
    attributes: Sequence[str] = ()
    relabel: Mapping[Any, Any] = field(default_factory=dict)
    workflow: str | None = None
    workflow_version: Sequence[str] = ()
    question: Sequence[str] = ()
    gold_from: str | None = None
    keep: Sequence[str] = ()
    marks: bool = False
    workflows: Any = None
    kind: str | None = None

    @property
    def roles(self) -> dict[str, str]:
        """The columns that are named for the answers themselves."""
        return {role: name for role, name in self.columns.items() if role != "truth"}

    @property
    def renamed(self) -> dict[str, str]:
        """The new wordings, by the folded old ones."""
        return {fold(old): text(new) for old, new in self.relabel.items()}

    @property
    def fields(self) -> list[str]:
        """Of the tasks: all that must be read."""
        return [*self.keep, *({self.gold_from or "expert"} - {"expert", *self.keep})]


def make_options(given: Mapping[str, Any]) -> Options:
    names = [entry.name for entry in fields(Options)]
    if unknown := sorted(given.keys() - set(names)):
        raise InputError(f"there is no reading option {listed(unknown)}; the options are {listed(names, 20)}")
    values = {name: value for name, value in given.items() if value is not None}
    for name in ("attributes", "workflow_version", "question", "keep", "follow_ups"):
        values[name] = [text(value) for value in as_list(values.get(name))]
    if "workflow" in values:
        values["workflow"] = text(values["workflow"])
    if "decimal" in values:
        marks = {name: mark for mark, word in MARKS.items() for name in (word, mark)}
        values["decimal"] = marks[one_of("decimal", values["decimal"], marks)]
    one_of("layout", values.get("layout", "auto"), LAYOUTS)
    one_of("kind", values.get("kind", WHOLES[0]), WHOLES)
    return Options(**values)
