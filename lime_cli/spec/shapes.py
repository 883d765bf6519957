"""The forms that an option's value may take, read from its type annotation."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from lime_cli.spec.base import Section
from lime_cli.spec.connection import Connection


@dataclass(frozen=True)
class Shape:
    members: tuple[Any, ...]  # the alternatives of a union, or the one type

    @classmethod
    def of(cls, annotation: Any) -> Shape:
        return cls(tuple(_members(annotation)))

    @property
    def section(self) -> type[Section] | None:
        classes = (member for member in self.members if get_origin(member) is None)
        return next((c for c in classes if isinstance(c, type) and issubclass(c, Section)), None)

    @property
    def keys(self) -> dict[str, Shape]:
        fields = self.section.model_fields.values() if self.section else ()
        return {str(field.alias): Shape.of(field.annotation) for field in fields}

    @property
    def item(self) -> Shape | None:
        """The shape of the items, if it may be a list."""
        return self._argument((list, tuple), 0)

    @property
    def entry(self) -> Shape | None:
        """The shape of the values, if it may be a mapping with keys of the user's choice."""
        return self._argument((dict,), 1)

    @property
    def keywords(self) -> list[str]:
        literals = (member for member in self.members if get_origin(member) is Literal)
        return [str(word) for literal in literals for word in get_args(literal)]

    @property
    def is_path(self) -> bool:
        return Path in self.members

    @property
    def is_connection(self) -> bool:
        return Connection in self.members

    @property
    def is_scalar(self) -> bool:
        scalars = (str, int, float, bool, Path, Connection)
        return bool(self.keywords) or any(member in scalars for member in self.members)

    def _argument(self, origins: tuple[type, ...], position: int) -> Shape | None:
        found = (member for member in self.members if get_origin(member) in origins)
        return next((Shape.of(get_args(member)[position]) for member in found), None)


def _members(annotation: Any) -> list[Any]:
    if get_origin(annotation) is Annotated:
        return _members(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [member for part in get_args(annotation) for member in _members(part)]
    return [] if annotation is NoneType else [annotation]
