"""What a fit has learned, to and from the plain values of a model file. Its classes' annotations are the layout."""

from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, TypeVar, Union, cast, get_args, get_origin, get_type_hints

import pandas as pd

from crowdbayes.base.model import Model, content_of, model_from

Value = TypeVar("Value")


def encoded(value: Any) -> Any:
    if isinstance(value, Model):
        return content_of(value)
    if isinstance(value, pd.DataFrame):  # by column, so that each keeps its type
        return {name: pd.Index(column) for name, column in value.items()}
    if names := _fields(type(value)):
        return {name: encoded(getattr(value, name)) for name in names}
    return value


def decoded(form: type[Value], content: Any) -> Value:
    """The fields may be given by name or in order. A class with a method `checked` has the last word."""
    hints, names = get_type_hints(form), _fields(form)
    given = content.items() if isinstance(content, dict) else zip(names, content, strict=True)
    made = form(**{name: _field(hints[name], own) for name, own in given})
    return cast(Value, made.checked()) if hasattr(made, "checked") else made


def _field(hint: Any, content: Any) -> Any:
    form = get_args(hint)[0] if get_origin(hint) in (UnionType, Union) else hint
    if content is None or not isinstance(form, type):
        return content
    if issubclass(form, Model):
        return model_from(content)
    return pd.DataFrame(content) if form is pd.DataFrame else decoded(form, content) if _fields(form) else content


def _fields(form: type) -> list[str]:
    return [one.name for one in fields(form)] if is_dataclass(form) else list(getattr(form, "_fields", ()))
