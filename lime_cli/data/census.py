"""Counting, column by column, the queries that are unlike the reference data.

The counts of a chunk are a few integers for each column. They add up over chunks, and checkpoints hold them.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lime_cli.data.inputs import label
from lime_cli.data.parsing.dates import date_readings
from lime_cli.rows import Bools, Floats

# By column, how many rows are of each kind. "rows" is all of them.
Counts = dict[str, dict[str, int]]

FEWEST_ROWS = 20  # below this, a share says little
# A number is off the scale if it is this many times larger or smaller than the median size and also rare,
# or else this many times beyond every size in the reference. A year or a running total that has moved on
# a little since is neither.
_FROM_MEDIAN, _RARE, _FROM_EXTREME = 8, 0.05, 1.25
_MOST_SORTED = 50_000


@dataclass(frozen=True, eq=False)
class Census:
    """Of a column about which the reference data tells only how often it is blank."""

    usual: Mapping[str, float]  # the share of each kind that rows like the reference rows would have

    def count(self, column: pd.Series) -> dict[str, int]:
        kinds = self._kinds(column.to_numpy())
        return {"rows": len(column)} | {kind: int(np.count_nonzero(holds)) for kind, holds in kinds.items()}

    def _kinds(self, values: Any) -> dict[str, Bools]:
        return {"missing": pd.isna(values)}


@dataclass(frozen=True, eq=False)
class _Levels(Census):
    levels: pd.Index

    def _kinds(self, values: Any) -> dict[str, Bools]:
        is_missing = pd.isna(values)
        is_new = self.levels.get_indexer(pd.Index(values, dtype=object)) < 0
        return {"missing": is_missing, "unseen": is_new & ~is_missing}


@dataclass(frozen=True, eq=False)
class _Amounts(Census):
    low: float  # the reference range
    high: float
    smallest: float  # the sizes that are on its scale
    largest: float

    def _kinds(self, values: Any) -> dict[str, Bools]:
        sizes = np.abs(values)
        has_new_sign = (values < 0) & (self.low >= 0) | (values > 0) & (self.high <= 0)
        return {
            "missing": np.isnan(values),
            "zero": values == 0,
            "outside": (values < self.low) | (values > self.high),
            "off_scale": (sizes > self.largest) | (sizes > 0) & (sizes < self.smallest) | has_new_sign,
        }


def census_of(reference: pd.Series, frequencies: Floats) -> Census:
    """What to count in a column, given its reference values and how many rows each stands for."""
    is_present = reference.notna().to_numpy()
    usual = {"missing": float(np.average(~is_present, weights=frequencies))}
    values, frequencies = reference.to_numpy()[is_present], frequencies[is_present]
    if not len(values):
        return Census(usual)
    if values.dtype == np.float64:
        return _amounts(values, frequencies, usual)
    if all(date_readings(label(value)) for value in values[:FEWEST_ROWS]):  # new dates are no surprise
        return Census(usual)
    codes, levels = pd.factorize(values)
    # Good and Turing's estimate: new levels turn up about as often as those that were seen only once.
    usual["unseen"] = np.count_nonzero(np.bincount(codes, frequencies) <= 1) / frequencies.sum()
    return _Levels(usual, pd.Index(levels, dtype=object))


def _amounts(values: Floats, frequencies: Floats, usual: dict[str, float]) -> Census:
    low, high, is_zero = float(values.min()), float(values.max()), values == 0
    if frequencies[~is_zero].sum() < FEWEST_ROWS:
        return _Amounts(usual, low, high, 0, np.inf)
    sizes = np.abs(values[~is_zero])
    step = 1 + len(sizes) // _MOST_SORTED
    order = np.argsort(sizes[::step]) * step
    below = np.cumsum(frequencies[~is_zero][order])
    small, median, large = sizes[order[np.searchsorted(below, below[-1] * np.array([_RARE, 0.5, 1 - _RARE]))]]
    smallest = max(min(small, median / _FROM_MEDIAN), sizes.min() / _FROM_EXTREME)
    largest = min(max(large, median * _FROM_MEDIAN), sizes.max() * _FROM_EXTREME)
    usual["off_scale"] = float(
        np.average((sizes < smallest) | (sizes > largest), weights=frequencies[~is_zero])
    )
    if len(np.unique(sizes[order])) > FEWEST_ROWS:  # a flag or a count may well be zero in a whole batch
        usual["zero"] = float(np.average(is_zero, weights=frequencies))
    return _Amounts(usual, low, high, smallest, largest)


def added(total: Counts, more: Counts) -> Counts:
    return total | {
        name: {kind: count + total.get(name, {}).get(kind, 0) for kind, count in kinds.items()}
        for name, kinds in more.items()
    }
