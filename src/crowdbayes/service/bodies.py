"""What requests hold. The same types check a body and describe it in the OpenAPI document."""

from datetime import UTC, datetime
from typing import Annotated, Any, Generic, NotRequired, TypeVar

import orjson
from fastapi import Response
from pydantic import AfterValidator, Field, StrictBool, StrictInt, StringConstraints, TypeAdapter, ValidationError
from starlette.types import Scope
from typing_extensions import TypedDict

from crowdbayes._errors import InputError
from crowdbayes.campaign.store import StoreError

Content = TypeVar("Content")
MOST_CHARACTERS = 2000  # of an id

Text = Annotated[str, StringConstraints(pattern=r"^[^\x00]*[^\s\x00][^\x00]*$", max_length=MOST_CHARACTERS)]
Id = Text | Annotated[StrictInt, Field(gt=-(2**63), lt=2**63)]
Word = Id | StrictBool | Annotated[float, Field(strict=True, allow_inf_nan=False)]
Long = Annotated[str, StringConstraints(pattern=r"^[^\x00]*[^\s\x00][^\x00]*$")]  # a text, or an outline
Label = (
    Word
    | Long
    | list[Word]
    | list[Word | Long | list[Word | Long]]
    | list[dict[str, Word | None]]
    | dict[str, dict[str, Word | list[Word]]]
)
Media = str | list[str] | None
# As pydantic names a problem, and in plain words.
PROBLEMS = {
    "missing": "is missing",
    "string_pattern_mismatch": "is empty",
    "string_type": "must be text or a whole number",
}
PROBLEMS |= {"list_type": "must be a JSON list", "dict_type": "must be a JSON object"}


def _seconds(when: datetime) -> float:
    return (when if when.tzinfo else when.replace(tzinfo=UTC)).timestamp()


class Answer(TypedDict):
    task: Id
    worker: Id
    label: Label
    answer_id: NotRequired[Id | None]
    question: NotRequired[Id | None]
    time: NotRequired[Annotated[datetime, AfterValidator(_seconds)] | None]
    price: NotRequired[Annotated[float, Field(ge=0, allow_inf_nan=False)] | None]


class Prediction(TypedDict):
    task: Id
    worker: Id
    label: NotRequired[Word | None]
    confidence: NotRequired[float | None]
    probabilities: NotRequired[dict[str, float] | None]


class Task(TypedDict):
    task: Id
    image: NotRequired[Media]
    audio: NotRequired[Media]
    video: NotRequired[Media]
    text: NotRequired[Media]
    prior: NotRequired[dict[str, float] | None]
    features: NotRequired[dict[str, float] | None]


class Verdict(TypedDict):
    task: Id
    label: Label
    question: NotRequired[Id | None]
    new_choices: NotRequired[list[Text] | None]
    confirmed: NotRequired[bool | None]


class MalformedError(InputError):
    """The body is not JSON."""


class Body(Generic[Content]):
    """A route's JSON, which is parsed and checked in one pass."""

    def __init__(self, kind: Any, example: Any) -> None:
        self._adapter: TypeAdapter[Content] = TypeAdapter(kind)
        schema = self._adapter.json_schema(ref_template="#/components/schemas/{model}")
        self.definitions = schema.pop("$defs", {})
        content = {"application/json": {"schema": schema, "example": example}}
        self.described = {"requestBody": {"required": True, "content": content}}

    def of(self, scope: Scope) -> Content:
        try:
            return self._adapter.validate_json(scope["body"])
        except ValidationError as error:
            problem = max(error.errors(include_url=False, include_input=False), key=_depth)
        if problem["type"] == "json_invalid":
            raise MalformedError(f"the body is not JSON: {problem['msg'].removeprefix('Invalid JSON: ')}")
        places = [f"item {at + 1}" if isinstance(at, int) else at for at in problem["loc"] if _is_place(at)]
        said = PROBLEMS.get(problem["type"], f"is not valid: {problem['msg'].lower()}")
        raise InputError(f"{' of '.join(places[::-1]) or 'the body'} {said}")


def reply(content: Any, status: int = 200) -> Response:
    return Response(orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY), status, media_type="application/json")


def refusal(error: InputError) -> Response:
    return reply({"detail": str(error)}, {StoreError: 503, MalformedError: 400}.get(type(error), 422))


def _is_place(step: int | str) -> bool:
    """Pydantic's path also names the members of a union."""
    return isinstance(step, int) or any(step in kind.__annotations__ for kind in (Answer, Prediction, Task, Verdict))


def _depth(problem: Any) -> int:
    return sum(map(_is_place, problem["loc"]))


ANSWERS = Body[list[Answer]](list[Answer], [{"task": "img7", "worker": "ana", "label": "cat", "answer_id": "a1"}])
TASKS = Body[list[Task | str | int]](list[Task | Id], ["img8", {"task": "img9", "image": "https://example.org/9.jpg"}])
PREDICTIONS = Body[list[Prediction]](
    list[Prediction], [{"task": "img9", "worker": "detector", "probabilities": {"cat": 0.9}}]
)
WORKERS = Body[list[dict[str, Any]]](
    list[dict[Text, Word | None]], [{"worker": "ana", "experience": "some", "age": 34}]
)
VERDICTS = Body[list[Verdict] | dict[str, Any]](list[Verdict] | dict[Text, Label], [{"task": "img7", "label": "dog"}])
