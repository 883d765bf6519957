"""Options for the decision, partial dependence, what-if curves and reasons."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field, model_validator

from lime_cli.spec import limits
from lime_cli.spec.base import Name, Section, Share, Some

Direction = Literal["up", "down"]
Points = Annotated[int, Field(ge=2, le=limits.GRID_POINTS)]
Pair = Annotated[list[Name], Field(min_length=2, max_length=2)]
Values = Annotated[Some[Name], Field(min_length=1, max_length=limits.GRID_POINTS)]


class Decision(Section):
    """Which side of which score is adverse, in the model's own output whatever `scale` is."""

    adverse_above: float | None = None
    """A score above this is adverse."""
    adverse_below: float | None = None
    """A score below this is adverse."""

    @model_validator(mode="after")
    def _has_one_side(self) -> Decision:
        if (self.adverse_above is None) == (self.adverse_below is None):
            raise ValueError("give either adverseAbove or adverseBelow, as in {adverseAbove: 0.2}")
        return self

    @property
    def direction(self) -> Direction:
        return "down" if self.adverse_above is None else "up"

    @property
    def cutoff(self) -> float:
        return self.adverse_above or self.adverse_below or 0.0


class PartialDependence(Section):
    """The model's average curve along an input, and the ICE curves behind it."""

    variables: Some[Name | Pair] = Field(default_factory=list)
    """Inputs, and pairs of inputs: `[age, [age, income]]`. By default all, and the strongest pairs."""
    n_bins: Points | None = None
    """The most values or levels of an input. By default 50, and 20 within a pair."""
    grid: Literal["quantile", "uniform"] | dict[Name, Values] = "quantile"
    """Values at quantiles, evenly from minimum to maximum as in SAS, or as listed for each input."""
    sample_size: Annotated[int, Field(ge=1, le=limits.SAMPLE_SIZE)] = 1000
    """The most reference rows to average over."""
    clusters: Annotated[int, Field(ge=1, le=limits.CLUSTERS)] = 1
    """Into how many groups of like shape to sort each input's ICE curves."""
    interactions: bool | None = None
    """Whether to rank the pairs among these inputs by their interaction. On unless `variables` is set."""
    pairs: Annotated[int, Field(ge=0, le=100)] | None = None
    """How many of the strongest pairs get a curve. By default 2 unless `variables` is set."""

    @model_validator(mode="after")
    def _pairs_are_ranked(self) -> PartialDependence:
        if self.pairs and self.interactions is False:
            raise ValueError("pairs has no effect with interactions: false; remove one of them")
        return self


class Goal(Section):
    """The score to reach, on the spec's scale. Without one, the good side of `decision`."""

    below: float | None = None
    """The score must be lower than this."""
    above: float | None = None
    """The score must be higher than this."""

    @model_validator(mode="after")
    def _has_one_side(self) -> Goal:
        if self.below is not None and self.above is not None:
            raise ValueError("give either below or above, as in {below: 0.2}")
        return self

    @property
    def side(self) -> str | None:
        return next((side for side in ("below", "above") if getattr(self, side) is not None), None)

    @property
    def value(self) -> float | None:
        return self.above if self.below is None else self.below


class WhatIf(Section):
    """Each query's own ICE curves, and the smallest change that reaches a goal."""

    variables: Some[Name] = Field(default_factory=list)
    """The inputs to vary. Required with a goal; otherwise all by default."""
    n_bins: Points = 50
    """The most values or levels on a curve, apart from the query's own."""
    goal: Goal | Literal["decision"] | None = None
    """A score to reach, or the good side of the `decision`."""
    direction: dict[Name, Direction] = Field(default_factory=dict)
    """The only way that an interval or ordinal input may move to reach the goal."""

    @model_validator(mode="after")
    def _fits_the_goal(self) -> WhatIf:
        if self.goal and not self.variables:
            raise ValueError("with a goal, list the inputs that may change under variables")
        if self.goal and len(self.variables) > limits.GOAL_INPUTS:
            raise ValueError(f"with a goal, at most {limits.GOAL_INPUTS} inputs may change; list fewer")
        if self.direction and not self.goal:
            raise ValueError("direction has no effect without a goal; add one or remove direction")
        return self


class Cutoff(Section):
    """The reference rows whose scores lie nearest to a cut-off."""

    cutoff: float | None = None
    """The score that divides accepted from declined, on the spec's scale. By default that of `decision`."""
    share: Annotated[float, Field(gt=0, le=1)] = 0.05
    """The share of the reference rows to use."""


class Wording(Section):
    """How a reason is put to people."""

    shorthand = "text"

    text: Name | None = None
    """The wording when the query has a value."""
    missing: Name | None = None
    """The wording when the value is missing or a code; in a group, that of the member that drives it."""
    code: Name | None = None
    """The reason code for a letter. By default the name."""


class Reasons(Section):
    """The inputs that push a score adversely away from a baseline."""

    count: Annotated[int, Field(ge=1, le=limits.TERMS)] = 4
    """The most reasons for a query."""
    direction: Direction | None = None
    """Which way of moving the score is adverse. By default as `decision` says, or `up` for a probability."""
    baseline: Literal["reference", "cutoff", "best"] | Cutoff = "reference"
    """What a query is compared with: all reference rows, those near a cut-off, or each input's best value."""
    groups: dict[Name, Annotated[Some[Name], Field(min_length=1)]] = Field(default_factory=dict)
    """For each name, the inputs that count as one reason."""
    text: dict[Name, Wording] = Field(default_factory=dict)
    """The wording for each input or group. That of a group's member is used when it drives the group."""
    min_share: Share = 0.01
    """The least that a reason must weigh, as a share of the sizes of all the query's effects."""
    orderings: Annotated[int, Field(ge=64, le=limits.ORDERINGS)] | None = None
    """How many orderings to sample for each query. By default more while its ranks are in doubt."""

    @property
    def sign(self) -> int:
        """Times an effect, how adverse it is."""
        return -1 if self.direction == "down" else 1
