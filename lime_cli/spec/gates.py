"""Options for the gates that judge a run."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from lime_cli.spec.analyses import Direction
from lime_cli.spec.base import Name, Section, Share, Some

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
    """Columns that `likeReference` and `maxPSI` leave out."""
    max_outside_share: Share | None = None
    """The share of explained queries that may lie outside the reference range."""
    max_unseen_share: Share | None = None
    """The share of explained queries that may have an unseen level."""
    max_psi: Limit | None = Field(None, alias="maxPSI")
    """The largest stability index of any input, and of the score, over all queries."""
    monotonic: dict[Name, Direction] = Field(default_factory=dict)
    """The only way that the score may move as an interval or ordinal input rises."""
