"""Options for what is written."""

from __future__ import annotations

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from lime_cli.spec.base import DatabaseUrl, FilePath, Name, Section, Some


class Output(Section):
    """Where results go."""

    shorthand = "dir"

    dir: FilePath | None = None
    """The folder for the tables. Without one or `connection`, results go only to the console."""
    format: Some[Literal["csv", "parquet", "both"]] = Field(default=["csv"], min_length=1)
    """The format of the tables. Parquet needs the `formats` extra."""
    connection: DatabaseUrl | None = None
    """A database that gets the tables too."""
    table_prefix: Name | None = None
    """Put before the name of each table in the database."""
    junit: FilePath | None = None
    """A JUnit XML file for the gates' verdicts, relative to the spec."""
    plots: bool | Some[Literal["png", "svg"]] = False
    """Write charts to `plots/`. `true` means both formats."""
    report: bool = False
    """Write `report.html`."""
    report_values: bool = True
    """With `false` the report holds summaries only, and no query's id or values."""
    contributions: Literal["centered", "sas"] = "centered"
    """What the contribution charts show: `CenteredContribution`, or SAS's estimate x value."""
    queries: Some[Name] = Field(default_factory=list)
    """The ids to chart. By default every query of a small run, or the representative and the worst."""

    @field_validator("junit")
    @classmethod
    def _xml_file(cls, path: Path | None) -> Path | None:
        if path and path.suffix.lower() != ".xml":
            raise ValueError("must name a file that ends in .xml")
        return path

    @model_validator(mode="after")
    def _prefix_needs_database(self) -> Self:
        if self.table_prefix and not self.connection:
            raise ValueError("tablePrefix has no effect without connection; remove it")
        return self

    @property
    def formats(self) -> tuple[str, ...]:
        """The suffixes of the files that each table is written to."""
        wanted = set(self.format) if self.dir or self.connection else set()
        return tuple(name for name in ("csv", "parquet") if {name, "both"} & wanted)
