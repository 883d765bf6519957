"""Counting a column's values against the reference data, to find drift and broken exports.

A census cuts all possible values into a few dozen cells, so finely that each bin of the stability index and
each kind of value, such as "zero" or "unseen", is a set of whole cells. Counts of cells add up over chunks.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from lime_cli.data.inputs import label
from lime_cli.data.parsing.dates import date_readings
from lime_cli.rows import Bools, Floats, Ints, Objects
from lime_cli.tables import MISSING_LEVEL, OTHER_LEVEL

FEWEST_ROWS = 20  # below this, a share says little
# A number is off the scale if it is this many times larger or smaller than the median size and also rare,
# or else this many times beyond every size in the reference. A year or a running total that has moved on
# a little since is neither.
_FROM_MEDIAN, _RARE, _FROM_EXTREME = 8, 0.05, 1.25
_BINS = 10
_OWN_BIN = 0.2  # an amount with this share of the rows is not lumped with lower ones
# Of more levels than this, only those with such a share and so many rows are bins.
_MOST_LEVELS, _COMMON_SHARE, _COMMON_ROWS = 50, 0.01, 5


@dataclass(frozen=True, eq=False)
class Census:
    cells: Callable[[Any], Ints]  # the cell of each value
    bins: Ints  # of each cell
    names: list[str]  # of each bin
    kinds: Mapping[str, Bools]  # which cells are of each kind
    usual: Mapping[str, float]  # the share of some kinds that rows like the reference rows would have
    level_shares: Sequence[float] = ()  # of the first cells, where those are levels

    def __len__(self) -> int:
        return len(self.bins)

    def by_kind(self, counts: Floats) -> dict[str, Floats]:
        """Here and in `by_bin`, cells lie along the last axis."""
        return {"rows": counts.sum(axis=-1)} | {kind: counts @ holds for kind, holds in self.kinds.items()}

    def by_bin(self, counts: Floats) -> Floats:
        return np.asarray(counts @ np.eye(len(self.names))[self.bins])


def census_of(values: Any, frequencies: Floats, weights: Floats, special: Mapping[float, str]) -> Census:
    """What to count in a column, given its reference values and its special codes."""
    is_present = pd.notna(values)
    usual = {"missing": float(np.average(~is_present, weights=frequencies))}
    if special:
        is_code = np.isin(values, list(special))
        usual["special"] = float(np.average(is_code, weights=frequencies))
        is_present &= ~is_code
    values, frequencies, weights = values[is_present], frequencies[is_present], weights[is_present]
    if len(values) and values.dtype == np.float64:
        return _of_amounts(values, frequencies, weights, special, usual)
    if all(date_readings(label(value)) for value in values[:FEWEST_ROWS]):  # new dates are no surprise
        kinds, names = {"missing": np.array([False, True])}, ["(present)", MISSING_LEVEL]
        return Census(
            lambda new: pd.isna(new).astype(int), np.arange(2), names, kinds, {"missing": usual["missing"]}
        )
    return _of_levels(values, frequencies, usual)


def bin_edges(values: Floats, shares: Floats) -> Floats:
    """The upper ends of all bins but the last, from distinct values that rise: the deciles, as a rule."""
    if len(values) <= _BINS:
        return values[: max(len(values) - 1, 1)]
    deciles = np.searchsorted(np.cumsum(shares), np.arange(1, _BINS) / _BINS - 1e-9)
    places = np.union1d(deciles, np.flatnonzero(shares[1:] >= _OWN_BIN))
    return np.asarray(values[places[places < len(values) - 1]])


def _of_levels(values: Objects, frequencies: Floats, usual: dict[str, float]) -> Census:
    """The cells are the common levels, and then the other known ones, the unseen and the missing."""
    codes, levels = pd.factorize(values)
    rows = np.bincount(codes, frequencies)
    # Good and Turing's estimate: new levels turn up about as often as those that were seen only once.
    usual["unseen"] = np.count_nonzero(rows <= 1) / rows.sum()
    is_common = (len(levels) <= _MOST_LEVELS) | (rows >= max(_COMMON_SHARE * rows.sum(), _COMMON_ROWS))
    common = np.argsort(-rows, kind="stable")[: np.count_nonzero(is_common)]
    other, unseen, missing = len(common) + np.arange(3)
    by_level = np.append(np.full(len(levels), other), unseen)
    by_level[common] = np.arange(len(common))
    index = pd.Index(levels, dtype=object)

    def cells(new: Objects) -> Ints:
        places, distinct = pd.factorize(new)
        found = by_level[index.get_indexer(pd.Index(distinct, dtype=object))]
        return np.asarray(np.append(found, missing)[places])

    bins = np.arange(missing + 1)
    kinds = {"missing": bins == missing, "unseen": bins == unseen}
    if not is_common.all():  # one more rare level is no news
        bins[unseen] = other
    names = [*map(label, levels[common]), OTHER_LEVEL, "(unseen)", MISSING_LEVEL]
    return Census(cells, bins, names, kinds, usual, (rows[common] / rows.sum()).tolist())


def _of_amounts(
    values: Floats,
    frequencies: Floats,
    weights: Floats,
    special: Mapping[float, str],
    usual: dict[str, float],
) -> Census:
    """The cells are every number at which something changes, the stretches between them, and the missing."""
    distinct, places = np.unique(values, return_inverse=True)
    low, high = distinct[[0, -1]]
    edges = bin_edges(distinct, np.bincount(places, weights) / weights.sum())
    smallest, largest = _scale(distinct, np.bincount(places, frequencies).astype(float), usual)
    marks = np.unique([*edges, *special, low, high, 0, smallest, -smallest, largest, -largest])
    around = np.column_stack([marks, np.nextafter(marks, np.inf)]).ravel()
    examples = np.concatenate([[-np.inf], around, [np.nan]])  # a value from each cell
    sizes, is_code = np.abs(examples), np.isin(examples, list(special))
    has_new_sign = (examples < 0) & (low >= 0) | (examples > 0) & (high <= 0)
    kinds = {
        "missing": np.isnan(examples),
        "special": is_code,
        "zero": (examples == 0) & ~is_code,
        "outside": ((examples < low) | (examples > high)) & ~is_code,
        "off_scale": ((sizes > largest) | (sizes > 0) & (sizes < smallest) | has_new_sign) & ~is_code,
    }
    bins = np.searchsorted(edges, examples)
    for place, code in enumerate(special):
        bins[examples == code] = len(edges) + 1 + place
    ends = [label(float(edge)) for edge in edges]
    names = [f"up to {ends[0]}", *(f"over {a} to {b}" for a, b in pairwise(ends)), f"over {ends[-1]}"]
    names += [*special.values(), MISSING_LEVEL]
    bins[-1] = len(names) - 1
    return Census(partial(_cells_of_amounts, around), bins, names, kinds, usual)


def _cells_of_amounts(starts: Floats, values: Floats) -> Ints:
    return np.where(np.isnan(values), len(starts) + 1, np.searchsorted(starts, values, side="right"))


def _scale(values: Floats, rows: Floats, usual: dict[str, float]) -> tuple[float, float]:
    """The least and the greatest size that is on the scale of distinct values. It adds to `usual`."""
    zero_share = rows[values == 0].sum() / rows.sum()
    sizes = np.abs(values[values != 0])
    rows = rows[values != 0]
    if rows.sum() < FEWEST_ROWS:
        return 0, 0
    order = np.argsort(sizes, kind="stable")
    below = np.cumsum(rows[order])
    small, median, large = sizes[order[np.searchsorted(below, below[-1] * np.array([_RARE, 0.5, 1 - _RARE]))]]
    smallest = max(min(small, median / _FROM_MEDIAN), sizes.min() / _FROM_EXTREME)
    largest = min(max(large, median * _FROM_MEDIAN), sizes.max() * _FROM_EXTREME)
    usual["off_scale"] = float(np.average((sizes < smallest) | (sizes > largest), weights=rows))
    if len(sizes) > FEWEST_ROWS:  # a flag or a count may well be zero in a whole batch
        usual["zero"] = float(zero_share)
    return smallest, largest
