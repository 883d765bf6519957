"""Options for what is written, and for the gates that judge a run."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, field_validator

from lime_cli.spec.base import FilePath, Name, Section, Share, Some

Limit = Annotated[float, Field(ge=0)]


class Gates(Section):
    """Limits that decide the exit code. A missing measure fails its gate."""

    min_r_square: Annotated[float, Field(le=1)] | None = None
    """A query fails if its RSquare is lower."""
    max_rmse: Limit | None = Field(None, alias="maxRMSE")
    """A query fails if its ExplainerRMSE is higher."""
    max_probe_rmse: Limit | None = Field(None, alias="maxProbeRMSE")
    """A query fails if its ProbeRMSE is higher."""
    max_prediction_error: Limit | None = None
    """A query fails if ExplainerPrediction is further from ModelPrediction."""
    max_failing_share: Share = 0
    """The share of explained queries that may fail."""
    max_rejected_share: Share = 0
    """The share of rows that may be rejected."""
    min_rows: Annotated[int, Field(ge=0)] | None = 1
    """The fewest rows that must be read. With 0, an empty file gives empty tables."""
    like_reference: bool = True
    """Fail a batch in which most rows of a column are blank, recoded or in another unit."""
    may_differ: Some[Name] = Field(default_factory=list)
    """Columns that `likeReference` leaves out."""
    max_outside_share: Share | None = None
    """The share of explained queries that may lie outside the reference range."""
    max_unseen_share: Share | None = None
    """The share of explained queries that may have a level that the model or the reference data lacks."""


class Output(Section):
    """Where results go."""

    shorthand = "dir"

    dir: FilePath | None = None
    """The folder for the tables. Without one, results go only to the console."""
    format: Some[Literal["csv", "parquet", "both"]] = Field(default=["csv"], min_length=1)
    """The format of the tables. Parquet needs the `formats` extra."""
    junit: FilePath | None = None
    """A JUnit XML file for the verdicts of the gates. Its path starts from the spec, not from `dir`."""
    plots: bool | Some[Literal["png", "svg"]] = False
    """Write charts to `plots/`: `true` for PNG and SVG, or a list of formats."""
    report: bool = False
    """Write `report.html`."""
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

    @property
    def formats(self) -> tuple[str, ...]:
        """The suffixes of the files that each table is written to."""
        return tuple(name for name in ("csv", "parquet") if self.dir and {name, "both"} & set(self.format))
