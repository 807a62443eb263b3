"""A project's labelling setup: its questions, and the fields of a task that an annotator sees."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from crowdbayes._errors import InputError
from crowdbayes.campaign.media import Item, items_of
from crowdbayes.data.books import text
from crowdbayes.data.boxes import PLACE
from crowdbayes.data.marks import SHAPES
from crowdbayes.data.replies import NUMBER, SURVEY
from crowdbayes.io.formats.label_studio_results import BROKEN, PATH, choices_in, read_results
from crowdbayes.io.zooniverse.workflows import Design

OBJECTS = {"image": "image", "audio": "audio", "audioplus": "audio", "video": "video"}
OBJECTS |= dict.fromkeys(("text", "hypertext", "paragraphs"), "text")
QUESTIONS = "choices", "taxonomy"
MEASURES = {
    "number": NUMBER,
    "rating": NUMBER,
    "keypoint": "points",
    "ellipse": "points",
    "rectangle": "boxes",
    "polygon": "boxes",
}
_FIELD = re.compile(r"\$(\w+(?:\.\w+|\[\d+\])*)")


@dataclass
class Setup:
    design: Design = field(default_factory=Design)
    shown: list[tuple[str, str]] = field(default_factory=list)  # a kind of media, and text with $fields in it

    @classmethod
    def of(cls, config: str) -> Self:
        """A question is a Choices or Taxonomy tag about the whole task, whose choices are the same for all tasks; or
        a tag that asks for a number about it, or for marks on it."""
        try:
            root, setup = fromstring(config), cls()
        except (ParseError, DefusedXmlException) as error:
            raise InputError(f"the project's labelling setup cannot be read ({error})") from None
        design = setup.design
        for tag, given, gate, element in _elements(root, {}):
            if tag in OBJECTS and "$" in (value := given.get("valuelist", given.get("value", ""))):
                setup.shown.append((OBJECTS[tag], value))
            elif "true" in map(given.get, ("perregion", "peritem")):
                continue
            elif form := MEASURES.get(tag.removesuffix("labels")):
                design.questions[given["name"]] = form
            elif tag in QUESTIONS and not given.keys() & {"value", "apiurl"}:
                stored = dict(
                    _paths(
                        element,
                        tag == "taxonomy" or given.get("allownested") == "true",
                        given.get("leafsonly") == "true",
                    )
                )
                name = given["name"]
                several = given.get("maxusages") != "1" if tag == "taxonomy" else given.get("choice") == "multiple"
                design.questions[name] = SURVEY if several else list(stored.values())
                design.renamed[name] = stored
                design.optional += [name] * (several and given.get("required") != "true")
                if (
                    gate.get("visiblewhen") == "choice-selected"
                    and (parent := gate.get("whentagname")) in design.renamed
                ):
                    values = [value.strip() for value in gate.get("whenchoicevalue", "").split(",") if value.strip()]
                    design.branches[name] = {parent: [design.renamed[parent].get(one, one) for one in values] or None}
        return setup

    def reply(self, results: list[Any]) -> dict[str, Any]:
        """What an annotation says. It has no result for a multiple choice on which nothing was ticked, nor for a
        drawing with no marks."""
        ticks = {
            result["from_name"]: choices_in(result["value"][result["type"]])
            for result in results
            if result.get("type") in (*QUESTIONS, "number", "rating")
            and result.get("from_name") in self.design.questions
        }
        said: dict[str, Any] = {}
        for name, kind in self.design.questions.items():
            if kind == SURVEY and (name in ticks or name not in self.design.branches):
                said[name] = {choice: {} for choice in ticks.get(name, ())}
            elif kind in SHAPES:
                said[name] = _marks(results, name)
            elif ticks.get(name):
                said[name] = ticks[name][0]
        return said

    def media(self, data: Mapping[str, Any]) -> list[Item]:
        return items_of((kind, _filled(template, data)) for kind, template in self.shown)


def _marks(results: list[Any], control: str) -> list[dict[str, Any]] | None:
    """None if they cannot be read, or are on the items of a list."""
    try:
        items = read_results(results)[0]
    except BROKEN:
        return None
    own = [(index, mark) for index, item in items.items() for mark in item.marks if mark["question"] == control]
    if any(index is not None for index, _ in own):
        return None
    return [{name: mark.get(name) for name in (*PLACE, "label")} for _, mark in own]


def _elements(element: Element, gate: dict[str, str]) -> Iterator[tuple[str, dict[str, str], dict[str, str], Element]]:
    """Each one's tag and attributes in lower case, and the attributes of the nearest that can hide it."""
    given = {name.lower(): value for name, value in element.attrib.items()}
    gate = given if "visiblewhen" in given else gate
    yield element.tag.lower(), given, gate, element
    for child in element:
        yield from _elements(child, gate)


def _paths(element: Element, nested: bool, leaves: bool, above: str = "") -> Iterator[tuple[str, str]]:
    """Each choice as it is shown, and as it is stored. One within another is its whole path."""
    for child in element:
        given, inner = {name.lower(): value for name, value in child.attrib.items()}, above
        if child.tag.lower() == "choice":
            stored = above + given.get("alias", given["value"]).strip()
            inner = (stored + PATH) * nested
            if not (leaves and len(child)):
                yield (stored if above else given["value"]), stored
        yield from _paths(child, nested, leaves, inner)


def _filled(template: str, data: Mapping[str, Any]) -> Any:
    def value(found: re.Match[str]) -> Any:
        held: Any = data
        for step in [found[1]] if found[1] in data else re.findall(r"\w+", found[1]):
            held = {str(at): one for at, one in enumerate(held)} if isinstance(held, list) else held
            held = held.get(step) if isinstance(held, Mapping) else None
        return data.get("$undefined$") if held is None else held  # the one field of an uploaded file

    if not (whole := _FIELD.fullmatch(template)):
        return _FIELD.sub(lambda found: text(value(found) or ""), template)
    parts = held if isinstance(held := value(whole), list) else [held]
    return [": ".join(map(text, part.values())) if isinstance(part, Mapping) else part for part in parts]
