"""What is known about each input: its reference distribution and its legal values."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from lime_cli.rows import Bools, Floats, Ints, Objects
from lime_cli.tables import MISSING_LEVEL

# Times the distance from the median that holds 95% of the values. For a normal input, 12 standard deviations.
_FAR_OUT = 6


@dataclass(frozen=True, eq=False)
class Interval:
    """A numeric input. Its statistics skip missing and infinite values, and honour `freq` and `weight`.

    A special code is no amount. It stands beside the amounts, as a missing value does.
    """

    name: str
    values: Floats  # the distinct reference values, ascending
    shares: Floats  # of each value, among rows that have one
    mean: float
    sd: float
    missing_share: float
    min: float = -np.inf  # the legal range
    max: float = np.inf
    integer: bool = False
    is_stepped: bool = False  # it takes only a few set values, as the term of a loan does
    is_continuous: bool = False  # the spec says `integer: false`, so any value in its range can occur
    special: Mapping[float, str] = field(default_factory=dict)  # each code's stated label, or ""
    special_shares: Mapping[float, float] = field(default_factory=dict)  # of all rows

    def amounts(self, values: Floats) -> Floats:
        """The values, with NaN in place of special codes."""
        return np.where(np.isin(values, list(self.special)), np.nan, values) if self.special else values

    def label(self, value: Any) -> str:
        """A value as the tables spell it."""
        return self.special[value] or f"(code {label(value)})" if value in self.special else label(value)

    def share_of(self, value: float) -> float:
        """Of the reference rows, those with this code, or with no value if it is NaN."""
        return self.special_shares.get(value, 0.0) if value in self.special else self.missing_share

    @cached_property
    def spread(self) -> float:
        """The standard deviation, without any values that lie very far out."""
        distances = np.abs(self.values - self.values[np.searchsorted(np.cumsum(self.shares), 0.5)])
        # The median's own rows are left out, or an input that is mostly zero would have no typical distance.
        order = np.argsort(distances)[1:]
        if not len(order):
            return 0.0
        covered = np.cumsum(self.shares[order])
        is_kept = distances <= _FAR_OUT * distances[order[np.searchsorted(covered, 0.95 * covered[-1])]]
        if is_kept.all():
            return self.sd
        return float(np.sqrt(np.cov(self.values[is_kept], aweights=self.shares[is_kept], ddof=0)))

    @cached_property
    def is_whole(self) -> bool:
        """Whether only whole numbers are legal or were ever seen."""
        return self.integer or bool(np.all(self.values == np.round(self.values)))

    def quantiles(self, probabilities: Floats) -> Floats:
        """Values that occur in the reference data, moved into the legal range if they lie outside."""
        places = np.searchsorted(np.cumsum(self.shares), probabilities)
        return self.legal(self.values[np.minimum(places, len(self.values) - 1)])

    def legal(self, values: Floats) -> Floats:
        """The nearest legal values. A code is legal as it is."""
        legal = np.clip(np.round(values) if self.integer else values, self.min, self.max)
        return np.where(np.isnan(self.amounts(values)), values, legal) if self.special else legal

    def is_outside(self, values: Floats) -> Bools:
        """Which values lie beyond the reference range."""
        values = self.amounts(values)
        return np.asarray((values < self.values[0]) | (values > self.values[-1]))


@dataclass(frozen=True, eq=False)
class Nominal:
    """An input with levels. One stored as dummy columns looks the same here."""

    name: str
    levels: Objects  # the reference levels in sorted or stated order, without missing
    shares: Floats  # of each level, among rows that have one
    missing_share: float
    is_ordered: bool = False
    special: ClassVar[Mapping[Any, str]] = {}  # a code is a level like any other

    def label(self, value: Any) -> str:
        return label(value)

    @cached_property
    def _places(self) -> dict[Any, int]:
        return {level: place for place, level in enumerate(self.levels)}

    def places(self, values: Objects) -> Ints:
        """Each value's index in `levels`, or -1 if it is missing or unseen."""
        return np.array([self._places.get(value, -1) for value in values], dtype=np.intp)


Input = Interval | Nominal


def label(value: object) -> str:
    """A level or a number as the tables spell it."""
    if isinstance(value, float) and not math.isnan(value):
        return repr(float(value)).removesuffix(".0")
    if pd.isna(value):
        return MISSING_LEVEL
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def spoken(value: object, is_interval: bool) -> str:
    """A value within a sentence. Levels and the whole part of a number are never rounded."""
    if is_interval and isinstance(value, float) and not math.isnan(value):
        return label(round(value, 2) if abs(value) >= 100 else float(f"{value:.5g}"))
    return "missing" if pd.isna(value) else label(value)
