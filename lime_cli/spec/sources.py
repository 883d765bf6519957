"""Options that say where the data is and how to read it."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field

from lime_cli.spec.base import Location, Name, Section, Some


class Source(Section):
    """A table of data."""

    shorthand = "path"

    path: Location
    """A CSV, TSV, Parquet, Excel, sas7bdat or XPORT file."""
    encoding: Name | None = None
    """The text encoding. By default UTF-8, or what a SAS file declares."""
    delimiter: Name | None = None
    """The character between cells (`tab` for a tab). By default it is found from the file."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. By default it is found from the file, and an ambiguous file is refused."""
    missing: Some[str] = Field(default_factory=list)
    """More spellings of a missing value, for every column."""
    sheet: Name | None = None
    """The Excel sheet's name."""


class Range(Section):
    """The values from `min` to `max`, both included."""

    min: str | None = None
    """The lowest value."""
    max: str | None = None
    """The highest value."""


class QuerySource(Source):
    """The rows to explain."""

    id: Name | None = None
    """The column that names each row. By default the id is the row number."""
    rows: Some[Annotated[int, Field(ge=1)]] | None = None
    """Explain only these rows, counted from 1 below the header."""
    where: dict[str, Range | Some[str]] = Field(default_factory=dict)
    """Explain only the rows in which each named column has one of the values, or lies in the range."""
    prediction: Name | None = None
    """A column holding the production score. A row that the model does not reproduce is rejected."""
    prediction_tolerance: Annotated[float, Field(ge=0)] = 1e-4
    """How far the model may be from `prediction`; relative for scores above 1."""
