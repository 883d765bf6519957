"""Options that say where the data is and how to read it."""

from __future__ import annotations

import io
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from lime_cli.spec.base import STANDARD_INPUT, DatabaseUrl, InMemory, Location, Name, Section, Some
from lime_cli.spec.environment import has_variable

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
_FILE_OPTIONS = ("path", "encoding", "delimiter", "header", "sheet")


class Range(Section):
    """The values from `min` to `max`, both included."""

    min: str | None = None
    """The lowest value."""
    max: str | None = None
    """The highest value."""


class Source(Section):
    """A table of data."""

    shorthand = "path"
    displaces: ClassVar = {"path": ("connection", "query"), "connection": _FILE_OPTIONS}

    path: Location | None = None
    """A file, a folder, a glob, or `-` for standard input."""
    connection: DatabaseUrl | None = None
    """In place of `path`, a database's SQLAlchemy URL. It needs the `sql` extra."""
    query: Name | None = None
    """The SQL that selects the rows from `connection`."""
    where: dict[str, Range | Some[str]] = Field(default_factory=dict)
    """Use only rows with one of these values, or in this range."""
    encoding: Name | None = None
    """The text encoding. By default UTF-8, or what a SAS file declares."""
    delimiter: Name | None = None
    """The character between cells, or `tab`. By default it is detected."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. By default it is detected."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """How to read dates like 01/02/2024. By default it is detected."""
    header: Annotated[int, Field(ge=1, le=10_000)] | None = None
    """The line or Excel row that holds the column names. By default titles above it are skipped."""
    missing: Some[str] = Field(default_factory=list)
    """More spellings of a missing value, for every column."""
    sheet: Name | None = None
    """The sheet's name, if several hold tables."""

    @property
    def title(self) -> str:
        """What messages call it."""
        if self.path == STANDARD_INPUT:
            return "standard input"
        if isinstance(self.path, InMemory) and isinstance(self.path.value, dict):
            return "the request"
        return self.path.name if isinstance(self.path, Path) else str(self.path or "the SQL query's result")

    @property
    def is_glob(self) -> bool:
        """Whether the path has a wildcard below the part of it that exists."""
        parts = (self.path, *self.path.parents) if isinstance(self.path, Path) else ()
        return any(set(part.name) & set("*?[") and not part.exists() for part in parts)

    @model_validator(mode="after")
    def _file_or_database(self) -> Self:
        if not self.connection and (self.query or not self.path):
            raise ValueError("needs either path, or both connection and query")
        if self.connection and (idle := [name for name in _FILE_OPTIONS if getattr(self, name)]):
            raise ValueError(f"{idle[0]} has no effect with connection; remove one of them")
        if self.connection and not self.query:
            raise ValueError("needs a query beside connection, as in SELECT * FROM loans")
        return self

    @field_validator("query")
    @classmethod
    def _no_variable(cls, query: str | None) -> str | None:
        if query and has_variable(query):
            raise ValueError("variables are not put into SQL; give the whole query with --set")
        return query

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            io.TextIOWrapper(io.BytesIO(), name or "utf-8")
        except (LookupError, ValueError):
            raise ValueError("is not a text encoding; use one like utf-8, cp1252 or utf-16") from None
        return name

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, given: str | None) -> str | None:
        delimiter = given and _DELIMITER_NAMES.get(given.lower(), given)
        if delimiter and (len(delimiter) != 1 or delimiter in '"\r\n\0'):
            raise ValueError('must be one character, such as ";", or tab')
        return delimiter


class QuerySource(Source):
    """The rows to explain."""

    id: Name | None = None
    """The column that names each row. By default rows are numbered."""
    rows: Some[Annotated[int, Field(ge=1)]] | None = None
    """Explain only these rows, counted from 1 below the header."""
    prediction: Name | None = None
    """A column holding the production score. A row that the model does not reproduce is rejected."""
    prediction_tolerance: Annotated[float, Field(ge=0)] = 1e-4
    """How far the model may be from `prediction`; relative for scores above 1."""
