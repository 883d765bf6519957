"""The values along which an input is varied."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from lime_cli.analyses.context import Context
from lime_cli.data.inputs import Input, Interval, Nominal, label
from lime_cli.data.parsing.dates import ORDERS, date_readings
from lime_cli.data.profile import profile
from lime_cli.errors import did_you_mean, listing
from lime_cli.rows import Bools, Codes, Column, Floats, Ints, Numbers, Objects
from lime_cli.spec.base import matches
from lime_cli.spec.options import InputGroup
from lime_cli.tables import MISSING_LEVEL


@dataclass(frozen=True, eq=False)
class Grid:
    """Rising numbers or dates, or levels, of one input, then any special codes, and perhaps NaN."""

    name: str
    values: Floats | Objects
    is_complete: bool = True  # whether it stands for every level of the reference data
    item: Input | None = None  # needed where it has special codes

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def labels(self) -> Objects:
        return labels(self.values, self.item)

    @property
    def numbers(self) -> Floats:
        return numbers(self.values, self.item)

    @property
    def present(self) -> int:
        """How many points come before the special codes and the missing one."""
        return int(pd.notna(self.values if self.values.dtype == object else self.numbers).sum())

    def with_missing(self) -> Grid:
        return replace(self, values=np.append(self.values, np.nan))

    def locate(self, values: Floats | Objects) -> tuple[Ints, Bools]:
        """Where each value belongs, and whether it is there already. A new level goes after the others."""
        found = pd.Index(self.values, dtype=self.values.dtype).get_indexer(
            pd.Index(values, dtype=values.dtype)
        )
        if self.values.dtype != object:
            places = np.searchsorted(self.numbers, numbers(values, self.item))
            return np.where(found < 0, places, found), found >= 0
        places = np.where(found < 0, self.present, found)
        for row in np.flatnonzero((found < 0) & pd.notna(values)):
            if (times := _times(np.append(values[row : row + 1], self.values[: self.present]))) is not None:
                places[row] = np.count_nonzero(times[1:] < times[0])
        return places, found >= 0

    def column(self, points: Ints) -> Column:
        """The values at the given points, as samples that all rows share."""
        if self.values.dtype == object:
            return Codes(points[None], self.values.astype(object))
        return Numbers(self.values.astype(np.float64)[points][None])


def labels(values: Floats | Objects, item: Input | None = None) -> Objects:
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    return np.asarray(np.array(list(map(item.label if item else label, distinct)), dtype=object)[codes])


def numbers(values: Floats | Objects, item: Input | None = None) -> Floats:
    """The `Number` column: empty for levels and special codes, although they may be written as numbers."""
    if values.dtype == object:
        return np.full(len(values), np.nan)
    found = np.asarray(values, dtype=np.float64)
    return item.amounts(found) if isinstance(item, Interval) else found


def find_input(context: Context, name: str, key: str) -> Input:
    """An input, or a column of the model that `input` does not list."""
    found = matches(name, [*dict.fromkeys([*context.listed, *context.reference])])
    if len(found) != 1 or found[0] in context.listed:
        return context.input(name, key)
    column = context.reference[found[0]]
    return profile(column, InputGroup(variables=found), context.frequencies, context.weights)


def spread_grid(item: Input, count: int, is_uniform: bool = False) -> Grid:
    """At most `count` legal values, and the codes that occur, without the missing point."""
    if isinstance(item, Interval):
        amounts = item.amounts(_uniform(item, count, item.values) if is_uniform else _quantiles(item, count))
        return Grid(item.name, np.append(amounts[~np.isnan(amounts)], list(item.special_shares)), item=item)
    if not item.is_ordered and (times := _times(item.levels)) is not None:
        order = np.argsort(times, kind="stable")
        kept = _middles(item.shares[order], count)
        if is_uniform and len(order) > count:
            kept = np.searchsorted(times[order], np.linspace(times.min(), times.max(), count))
        return Grid(item.name, item.levels[order[np.unique(kept)]])
    kept = np.sort(np.argsort(-item.shares, kind="stable")[:count])
    return Grid(item.name, item.levels[kept], len(kept) == len(item.levels))


def chart_grid(item: Input, count: int) -> Grid:
    """As `spread_grid`, but with half the points evenly spaced, so that no line bridges a long gap."""
    if not isinstance(item, Interval) or len(item.values) <= count:
        return spread_grid(item, count)
    grid = spread_grid(item, count - count // 2)
    amounts, codes = grid.numbers[: grid.present], grid.values[grid.present :]
    even = item.amounts(_uniform(item, count // 2, amounts))
    values: Floats = np.append(np.union1d(amounts, even[~np.isnan(even)]), codes.astype(float))
    return replace(grid, values=values)


def _times(levels: Objects) -> Floats | None:
    """Each level in seconds, if all are dates or are text that spells one."""
    orders, readings = set(ORDERS), []
    for level in levels:
        is_date = isinstance(level, pd.Timestamp)
        readings.append(dict.fromkeys(ORDERS, level) if is_date else date_readings(label(level)))
        if not (orders := orders & readings[-1].keys()):
            return None
    return np.array([dates[min(orders)].timestamp() for dates in readings])


def _uniform(item: Interval, count: int, span: Floats) -> Floats:
    low, high = item.legal(span[[0, -1]])
    values = np.linspace(low, high, count)
    if item.is_whole and np.ceil(low) <= np.floor(high):
        values = np.round(values).clip(np.ceil(low), np.floor(high))
    return _distinct(values)


def _quantiles(item: Interval, count: int) -> Floats:
    values, places = np.unique(item.legal(item.values), return_inverse=True)
    return _distinct(values[_middles(np.bincount(places, item.shares).astype(float), count)])


def _middles(shares: Floats, count: int) -> Ints:
    """The middles of equal bins. A value that would fill many gets one, and the others share the rest."""
    if len(shares) <= count:
        return np.arange(len(shares))
    # The size of a bin if the k commonest values had one each, for every k. The smallest is the right one.
    sizes = np.cumsum(np.sort(shares))[::-1][:count] / np.arange(count, 0, -1)
    edges = np.cumsum(np.minimum(shares, sizes.min()))
    return np.asarray(np.searchsorted(edges, (np.arange(count) + 0.5) / count * edges[-1]))


def _distinct(values: Floats) -> Floats:
    return np.asarray(np.unique(values) + 0.0)  # rounding can give -0


def listed_grid(item: Input, texts: Sequence[str]) -> Grid:
    """The values that a spec lists. Raises ValueError for one that the input cannot take."""
    present = [text for text in texts if text.casefold() != MISSING_LEVEL]
    if isinstance(item, Interval):
        values = np.unique(np.array([_legal_number(item, text) for text in present], float))
        grid = Grid(item.name, values[np.isnan(item.amounts(values)).argsort(kind="stable")], item=item)
    else:
        kept = list(dict.fromkeys(_place(item, text) for text in present))
        grid = Grid(item.name, item.levels[kept], len(kept) == len(item.levels))
    return grid.with_missing() if len(present) < len(texts) else grid


def _legal_number(item: Interval, text: str) -> float:
    codes = {item.label(code).casefold(): code for code in item.special}
    try:
        value = np.array([codes.get(text.casefold()) or float(text)])
    except ValueError:
        raise ValueError(f"{text} is not a number, and {item.name} is an interval input") from None
    if not np.isfinite(value) or item.legal(value) != value:
        raise ValueError(f"{text} is not a legal value of {item.name}; see its min, max and integer")
    return float(value[0])


def _place(item: Nominal, text: str) -> int:
    known = list(labels(item.levels))
    found = matches(text, known) or matches(text.removesuffix(".0"), known)
    if len(found) != 1:
        hint = did_you_mean(text, known) or f"; its levels are {listing(known)}"
        raise ValueError(f"{text} is not a level of {item.name} in the reference data{hint}")
    return known.index(found[0])
