"""The building blocks that every section of a spec is made of."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    WithJsonSchema,
)
from pydantic.alias_generators import to_camel

from lime_cli.spec.connection import Connection

T = TypeVar("T")
STANDARD_INPUT = Path("-")


class Section(BaseModel):
    """A mapping in a spec. Keys are the camelCase of the fields, and a field's docstring is its help."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        defer_build=True,
    )
    # The key that a bare value stands for: `model: m.pkl` is `model: {path: m.pkl}`.
    shorthand: ClassVar[str | None] = None
    # By key, the others that it removes when it overrides a section.
    displaces: ClassVar[dict[str, tuple[str, ...]]] = {}


@dataclass(frozen=True, eq=False)
class InMemory:
    """A DataFrame, fitted model or function that a Python caller gave in place of a path."""

    value: Any

    def __str__(self) -> str:
        return f"<{type(self.value).__name__} in memory>"


def _location(value: object) -> Path | InMemory:
    if isinstance(value, ValueError):  # the reader could not resolve it
        raise value
    if isinstance(value, InMemory):
        return value
    if isinstance(value, str | Path) and str(value).strip() and "\0" not in str(value):
        return Path(value)
    raise ValueError("must be the path of a file")


def _plain_path(value: object) -> Path:
    location = _location(value)
    if isinstance(location, InMemory):
        raise ValueError("must be a path")
    return location


def _connection(value: object) -> Connection:
    if isinstance(value, Connection):
        return value
    raise value if isinstance(value, ValueError) else ValueError("must be a database's URL, as text")


def _as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


_AS_TEXT = (PlainSerializer(str, return_type=str), WithJsonSchema({"type": "string"}))
# The reader makes both kinds of path absolute.
Location = Annotated[Path | InMemory, PlainValidator(_location), *_AS_TEXT]
FilePath = Annotated[Path, PlainValidator(_plain_path), *_AS_TEXT]
DatabaseUrl = Annotated[Connection, PlainValidator(_connection), *_AS_TEXT]
# A list that may be written as its only item.
Some = Annotated[list[T], BeforeValidator(_as_list), Field(json_schema_extra={"orSingle": True})]
Name = Annotated[str, Field(min_length=1)]
Share = Annotated[float, Field(ge=0, le=1)]


def matches(name: str, known: Iterable[str]) -> list[str]:
    """The known names that `name` may mean: an exact match alone, or else all that differ only in case."""
    names = list(known)
    return [name] if name in names else [other for other in names if other.casefold() == name.casefold()]
