"""Reference rows as the model's input, alone or mixed with the values of queries."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lime_cli.analyses.context import Context
from lime_cli.data.inputs import Interval
from lime_cli.rows import (
    Bools,
    Codes,
    Column,
    Floats,
    Ints,
    Numbers,
    Objects,
    Patch,
    PatchedCodes,
    PatchedNumbers,
    Rows,
)

_TYPICAL_ROWS = 1000
INPUTS_PER_CALL = 16  # whose curves share one call to the model


@dataclass(frozen=True, eq=False)
class ReferenceRows:
    """Some reference rows, in their own order, with weights that make them stand for all."""

    frame: pd.DataFrame
    frequencies: Floats
    weights: Floats

    @classmethod
    def of(cls, context: Context, places: Ints, most: int) -> ReferenceRows:
        """The given rows or, if they are more than `most`, a seeded sample in proportion to their weights."""
        if len(places) <= most:
            frequencies, weights = context.frequencies[places], context.weights[places]
        else:
            generator = context.generator("reference rows")
            shuffled = generator.permutation(places)
            drawn = shuffled[draw(context.weights[shuffled], most, generator)]
            places, counts = np.unique(drawn, return_counts=True)
            frequencies = weights = counts.astype(float)
        return cls(context.reference.iloc[places], frequencies, weights)

    def take(self, places: Ints) -> ReferenceRows:
        """Some of its rows, in rising order."""
        if len(places) == len(self):
            return self
        return ReferenceRows(self.frame.iloc[places], self.frequencies[places], self.weights[places])

    def __len__(self) -> int:
        return len(self.frame)

    @cached_property
    def rows(self) -> Rows:
        return Rows.from_frame(self.frame)


def typical_rows(context: Context, queries: Rows) -> Rows:
    """Rows like those of the real work: in half of them, each input takes a legal reference value."""
    generator, varied = context.generator("typical rows"), {}
    for item in context.inputs:
        places = np.flatnonzero(generator.random(_TYPICAL_ROWS) < 0.5)
        if isinstance(item, Interval):
            other: Column = Numbers(item.quantiles(generator.random((1, len(places)))))
        else:
            other = Codes(generator.choice(len(item.levels), (1, len(places)), p=item.shares), item.levels)
        varied[item.name] = patched(
            queries.columns[item.name], Patch(_TYPICAL_ROWS, places, other.cells), other
        )
    return queries.vary(_TYPICAL_ROWS, varied)


def along_each(queries: Rows, grids: Mapping[str, Column]) -> Iterator[tuple[Rows, dict[str, slice]]]:
    """Rows in which one input at a time runs along its grid, of shape (1, points), and where each does."""
    names = list(grids)
    for start in range(0, len(names), INPUTS_PER_CALL):
        some = names[start : start + INPUTS_PER_CALL]
        edges = list(accumulate((grids[name].cells.shape[1] for name in some), initial=0))
        spans = {name: slice(*ends) for name, ends in zip(some, pairwise(edges), strict=True)}
        varied = {}
        for name, span in spans.items():
            patch = Patch(edges[-1], np.arange(span.start, span.stop), grids[name].cells)
            varied[name] = patched(queries.columns[name], patch, grids[name])
        yield queries.vary(edges[-1], varied), spans


def patched(own: Column, patch: Patch, other: Column) -> Column:
    """The queries' `own` values with a patch of values from the column `other`."""
    if isinstance(own, Numbers):
        return PatchedNumbers(own.values, patch)
    assert isinstance(other, Codes)
    places, levels = _joined_levels(other.levels, own.levels)
    return PatchedCodes(places[len(other.levels) + own.codes], patch, levels)


def _joined_levels(first: Objects, second: Objects) -> tuple[Ints, Objects]:
    """The place of each level of both among the distinct ones, which start with those of `first`."""
    places, levels = pd.factorize(np.concatenate([first, second]), use_na_sentinel=False)
    return places, levels


def across(column: Column, rows: Ints) -> Column:
    """The values in some rows of a column of shape (rows, 1), as samples that all queries share."""
    if isinstance(column, Numbers):
        return Numbers(column.values[rows].T)
    return Codes(column.codes[rows].T, column.levels)


def mix(is_own: Bools, own: Column, other: Column) -> Column:
    """The queries' `own` values where `is_own`, and `other` elsewhere. A third axis repeats the samples."""

    def choose(ours: NDArray[Any], theirs: NDArray[Any]) -> NDArray[Any]:
        grid = np.where(np.atleast_3d(is_own), ours[..., None], theirs[..., None])
        return grid.reshape(grid.shape[0], grid.shape[1] * grid.shape[2])

    if isinstance(own, Numbers) and isinstance(other, Numbers):
        return Numbers(choose(own.values, other.values))
    assert isinstance(own, Codes) and isinstance(other, Codes)
    places, levels = _joined_levels(other.levels, own.levels)
    return Codes(choose(places[len(other.levels) + own.codes], places[other.codes]), levels)


def draw(weights: Floats, count: int, generator: np.random.Generator) -> Ints:
    """Rows in proportion to their weights, evenly along their order: none repeats more than it must."""
    edges = np.cumsum(weights)
    marks = (np.arange(count) + generator.random()) / count * edges[-1]
    return np.asarray(np.minimum(np.searchsorted(edges, marks, side="right"), len(edges) - 1))
