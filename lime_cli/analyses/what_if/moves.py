"""The changes that an input may make on the way to a goal, and how large each is.

A value is a float here, whatever the input: a number, or a level's place among the reference levels.
"""

from __future__ import annotations

import math
from typing import Protocol

import numpy as np

from lime_cli.analyses.grids import labels, spread_grid
from lime_cli.data.inputs import Input, Interval, Nominal
from lime_cli.rows import Codes, Column, Floats, Numbers, Objects, Rows
from lime_cli.spec import limits
from lime_cli.spec.analyses import Direction

# Values to try along an input, both at quantiles and at even steps.
_POINTS = 100


class Moves(Protocol):
    name: str
    candidates: Floats  # the values to try first
    step: float  # the finest change worth telling apart; infinite for levels
    unit: float  # the change that has distance 1

    def own(self, rows: Rows) -> Floats:
        """Each query's value."""

    def distance(self, own: Floats, values: Floats) -> Floats:
        """The size of each change: 0 for none, and infinite if it is not allowed."""

    def snap(self, values: Floats) -> Floats:
        """The nearest values that are worth suggesting."""

    def column(self, values: Floats) -> Column: ...

    def labels(self, values: Floats) -> Objects: ...


def moves_of(item: Input, curve_points: int, direction: Direction | None) -> Moves:
    return (
        _NumberMoves(item, curve_points, direction)
        if isinstance(item, Interval)
        else _LevelMoves(item, direction)
    )


class _NumberMoves:
    def __init__(self, item: Interval, curve_points: int, direction: Direction | None) -> None:
        self.name, self._item, self._direction = item.name, item, direction
        self.unit = item.sd or 1.0
        digits = 2 - math.floor(math.log10(self.unit))  # steps of at most a hundredth of a standard deviation
        self._digits = min(digits, 0) if item.is_whole else digits
        self.step = 10.0**-self._digits
        self._low, self._high = item.legal(item.values[[0, -1]])
        self._median = item.quantiles(np.array([0.5]))[0]
        even = self.snap(np.linspace(self._low, self._high, _POINTS)).clip(self._low, self._high)
        seen = [spread_grid(item, points).numbers for points in (curve_points, _POINTS)]
        candidates = np.unique(np.concatenate([even, *seen, [self._low, self._median, self._high]]))
        self.candidates = candidates[~np.isnan(candidates)]

    def own(self, rows: Rows) -> Floats:
        return self._item.amounts(rows.flat(self.name))

    def distance(self, own: Floats, values: Floats) -> Floats:
        """Giving a value that was missing counts 1, and more the further it lies from the median."""
        sizes = np.where(np.isnan(own), self.unit + np.abs(values - self._median), np.abs(values - own))
        # Between a query and the reference range is fair ground; beyond both, nothing is known.
        is_allowed = (values >= np.fmin(own, self._low)) & (values <= np.fmax(own, self._high))
        is_allowed &= self._item.amounts(self._item.legal(values)) == values
        if self._item.is_stepped:
            is_allowed &= np.isin(values, self._item.values)
        if self._direction:
            is_allowed &= values > own if self._direction == "up" else values < own
        return np.where(values == own, 0, np.where(is_allowed, sizes / self.unit, np.inf))

    def snap(self, values: Floats) -> Floats:
        return np.round(values, self._digits) + 0.0

    def column(self, values: Floats) -> Column:
        return Numbers(values[:, None])

    def labels(self, values: Floats) -> Objects:
        return labels(values)


class _LevelMoves:
    step, unit = np.inf, 0.0

    def __init__(self, item: Nominal, direction: Direction | None) -> None:
        self.name, self._item, self._direction = item.name, item, direction
        # The commonest first, so that it wins among levels that all reach the goal.
        self.candidates = np.argsort(-item.shares, kind="stable")[: limits.GRID_POINTS].astype(float)

    def own(self, rows: Rows) -> Floats:
        return self._item.places(rows.flat(self.name)).astype(float)

    def distance(self, own: Floats, values: Floats) -> Floats:
        """Another level counts 1 or, among ordered levels, 1 for each step."""
        steps = np.where(self._item.is_ordered & (own >= 0), values - own, values != own)
        is_allowed = (
            (own >= 0) & (steps > 0 if self._direction == "up" else steps < 0) if self._direction else True
        )
        return np.where(is_allowed | (steps == 0), np.abs(steps), np.inf)

    def snap(self, values: Floats) -> Floats:
        return values

    def column(self, values: Floats) -> Column:
        return Codes(values.astype(np.intp)[:, None], self._item.levels)

    def labels(self, values: Floats) -> Objects:
        return labels(self._item.levels[values.astype(np.intp)])
