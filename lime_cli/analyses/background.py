"""Reference rows as the model's input, alone or mixed with the values of queries."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lime_cli.analyses.context import Context
from lime_cli.data.inputs import Interval
from lime_cli.errors import DataError, ModelError, listing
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

# Reference rows to try before concluding that the model accepts none.
_TRIAL_ROWS = 25
_TYPICAL_ROWS = 1000
# Rows that fail together are split this many ways, until so many calls have failed.
_WAYS, _MOST_FAILURES = 8, 100


@dataclass(frozen=True, eq=False)
class Sample:
    """Some reference rows, in their own order, with weights that make them stand for all."""

    frame: pd.DataFrame
    frequencies: Floats
    weights: Floats

    @classmethod
    def of(cls, context: Context, places: Ints, most: int) -> Sample:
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

    def take(self, places: Ints) -> Sample:
        """Some of its rows, in rising order."""
        if len(places) == len(self):
            return self
        return Sample(self.frame.iloc[places], self.frequencies[places], self.weights[places])

    def __len__(self) -> int:
        return len(self.frame)

    @cached_property
    def rows(self) -> Rows:
        return Rows.from_frame(self.frame)


def scores_where_possible(context: Context, rows: Rows) -> Floats:
    """The scores (rows, targets) of single rows, with NaN for the few that the model refuses."""
    scores = np.full((rows.shape[0], len(context.targets)), np.nan)
    pending, failures = [np.arange(rows.shape[0])], []
    while pending:
        places = pending.pop()
        try:
            scores[places] = context.predict(rows.take(places))[:, 0]
        except ModelError as error:
            failures.append(error)
            pending += np.array_split(places, min(_WAYS, len(places))) if len(places) > 1 else []
            if len(failures) > _MOST_FAILURES:
                break
    if pending or np.isnan(scores).all():
        raise failures[0]
    return scores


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


def refused_when_missing(context: Context, query: Rows | None = None) -> frozenset[str]:
    """The columns with gaps in the reference data that the model will not take as missing.

    `query` lends the columns that the reference data lacks.
    """
    is_missing = context.reference.isna()
    gapped = [str(name) for name in is_missing.columns[is_missing.any().to_numpy()]]
    if not gapped:
        return frozenset()
    row = _accepted_row(context, is_missing.to_numpy().sum(axis=1), query)
    if _takes_missing(context, row, gapped):
        return frozenset()
    return frozenset(name for name in gapped if not _takes_missing(context, row, [name]))


def usable_rows(context: Context, refused: frozenset[str]) -> Ints:
    """The reference rows without a gap in any of the `refused` columns."""
    usable = np.flatnonzero(context.reference[sorted(refused)].notna().all(axis=1).to_numpy())
    if not len(usable):
        raise DataError(f"Every reference row lacks one of {listing(sorted(refused))}, which the model needs")
    return usable


def _accepted_row(context: Context, gaps: Ints, query: Rows | None) -> Rows:
    failures = []
    for place in np.argsort(gaps, kind="stable")[:_TRIAL_ROWS]:
        row = Rows.from_frame(context.reference.iloc[[place]])
        row = query.vary(1, row.columns) if query else row
        try:
            context.predict(row)
            return row
        except ModelError as error:
            failures.append(error)
    raise ModelError(f"The model cannot score the reference rows. {failures[0]}") from failures[0]


def _takes_missing(context: Context, row: Rows, names: list[str]) -> bool:
    """Whether the model scores copies of the row that each lack one of the named values."""
    gaps = {}
    for place, name in enumerate(names):
        own, nothing = row.columns[name], np.full((1, 1), np.nan)
        missing = (
            Numbers(nothing)
            if isinstance(own, Numbers)
            else Codes(np.zeros((1, 1), int), nothing[0].astype(object))
        )
        gaps[name] = mix(np.arange(len(names))[None] != place, own, missing)
    try:
        context.predict(row.vary(len(names), gaps))
    except ModelError:
        return False
    return True
