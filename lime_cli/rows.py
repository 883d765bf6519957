"""Model inputs in a compact form: a grid of queries by samples, one array for each column.

Each array has shape (queries, samples), where either axis may be 1 for values that repeat along it.
Anything that is not a plain number is held as codes into a short list of levels, so that a scorer can
treat each level once instead of once for every generated row.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Objects = NDArray[np.object_]


@dataclass(frozen=True, eq=False)
class Numbers:
    """A numeric column. NaN is missing."""

    values: Floats
    # The model knows this column as integers.
    whole: bool = False

    @property
    def is_shared(self) -> bool:
        """Whether every query has the same values."""
        return len(self.values) == 1

    @property
    def cells(self) -> Floats:
        return self.values

    def take(self, queries: Ints | slice) -> Numbers:
        return Numbers(self.values[queries], self.whole)

    def as_whole(self) -> Numbers:
        return Numbers(self.values, whole=True)


@dataclass(frozen=True, eq=False)
class Codes:
    """A column whose value is `levels[code]`: str, int, float, bool or Timestamp, or NaN for missing."""

    codes: Ints
    levels: Objects  # may hold levels that no row uses

    @property
    def is_shared(self) -> bool:
        return len(self.codes) == 1

    @property
    def cells(self) -> Ints:
        return self.codes

    def take(self, queries: Ints | slice) -> Codes:
        return Codes(self.codes[queries], self.levels)

    def with_levels(self, levels: Objects) -> Codes:
        """The same codes, standing for other values."""
        return Codes(self.codes, levels)


class Excerpts(Codes):
    """One text without some of its words, in each sample. They are written out when `levels` is read."""

    def __init__(self, pieces: Sequence[str], kept: Bools) -> None:
        self.pieces = pieces  # words at the odd positions, and what lies around them at the even ones
        self.kept = kept  # (samples, words)
        object.__setattr__(self, "codes", np.arange(len(kept))[None])

    @cached_property
    def levels(self) -> Objects:
        # Joining costs by the piece, so each stretch of a few words is first written in all its forms.
        size = int(np.clip(np.log2(len(self.kept)) - 4, 1, 8))
        spare = -self.kept.shape[1] % size
        pieces = np.array([*self.pieces[1:], *[""] * 2 * spare], object).reshape(-1, size, 2, 1)
        kept = np.pad(self.kept, ((0, 0), (0, spare))).view(np.uint8)
        forms = np.full((len(pieces), 1), "", object)
        choices = np.zeros_like(kept[:, ::size])
        for place in range(size):
            word, gap = pieces[:, place, 0], pieces[:, place, 1]
            forms = np.hstack([forms + gap, forms + (word + gap)])
            choices += kept[:, place::size] * np.uint8(2**place)
        chosen = [form.take(choice).tolist() for form, choice in zip(forms, choices.T, strict=True)]
        texts = map("".join, zip([self.pieces[0]] * len(kept), *chosen, strict=True))
        return np.fromiter(texts, object, len(kept))


@dataclass(frozen=True, eq=False)
class Patch:
    """The samples in which a column leaves each query's own value, and what it holds there.

    Where all queries get the same values, one Patch serves every batch, so a scorer can keep its work on it.
    """

    samples: int
    places: Ints  # rising
    values: NDArray[Any]  # (queries or 1, places): numbers, or codes whose levels never change

    def over(self, own: NDArray[Any]) -> NDArray[Any]:
        """The whole grid, given each query's own value as (queries, 1)."""
        grid = np.empty((len(own), self.samples), np.result_type(own, self.values))
        grid[:] = own
        grid[:, self.places] = self.values
        return grid

    def take(self, queries: Ints | slice) -> Patch:
        return self if len(self.values) == 1 else replace(self, values=self.values[queries])


class PatchedNumbers(Numbers):
    """Each query's own number, but for a patch. The grid is written out when `values` is read."""

    def __init__(self, own: Floats, patch: Patch, whole: bool = False) -> None:
        self.own, self.patch = own, patch
        object.__setattr__(self, "whole", whole)

    @cached_property
    def values(self) -> Floats:
        return self.patch.over(self.own)

    @property
    def is_shared(self) -> bool:
        return len(self.own) == 1

    def take(self, queries: Ints | slice) -> Numbers:
        return PatchedNumbers(self.own[queries], self.patch.take(queries), self.whole)

    def as_whole(self) -> Numbers:
        return PatchedNumbers(self.own, self.patch, whole=True)


class PatchedCodes(Codes):
    """Each query's own level, but for a patch. The grid is written out when `codes` is read."""

    def __init__(self, own: Ints, patch: Patch, levels: Objects) -> None:
        self.own, self.patch = own, patch
        object.__setattr__(self, "levels", levels)

    @cached_property
    def codes(self) -> Ints:
        return self.patch.over(self.own)

    @property
    def is_shared(self) -> bool:
        return len(self.own) == 1

    def take(self, queries: Ints | slice) -> Codes:
        return PatchedCodes(self.own[queries], self.patch.take(queries), self.levels)

    def with_levels(self, levels: Objects) -> Codes:
        return PatchedCodes(self.own, self.patch, levels)


Column = Numbers | Codes


@dataclass(frozen=True, eq=False)
class Rows:
    """`shape[0]` x `shape[1]` rows for a model to score."""

    shape: tuple[int, int]
    columns: Mapping[str, Column]
    # For generated rows, gives the queries that they were made from.
    origin: Callable[[], Rows] | None = None

    @classmethod
    def of(cls, columns: Mapping[str, NDArray[Any]], count: int) -> Rows:
        """One query with one sample for each row of typed columns: float64 numbers and object levels."""
        return cls((count, 1), {name: _column(values) for name, values in columns.items()})

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Rows:
        columns = {name: v.to_numpy(None if v.dtype == np.float64 else object) for name, v in frame.items()}
        return cls.of(columns, len(frame))

    def vary(self, samples: int, columns: Mapping[str, Column]) -> Rows:
        """`samples` copies of each query in which the given columns take other values."""
        return Rows((self.shape[0], samples), {**self.columns, **columns}, self.origin or (lambda: self))

    def take(self, queries: Ints | slice) -> Rows:
        """The rows of some of the queries."""
        count = len(np.arange(self.shape[0])[queries])
        columns = {name: c if c.is_shared else c.take(queries) for name, c in self.columns.items()}
        origin = self.origin
        return Rows((count, self.shape[1]), columns, origin and (lambda: origin().take(queries)))

    def first(self, count: int) -> Rows:
        """At most `count` rows: the first samples of the first queries."""
        samples = min(count, self.shape[1])
        queries = min(count // samples, self.shape[0])
        columns: dict[str, Column] = {
            name: Numbers(column.values[:queries, :samples], column.whole)
            if isinstance(column, Numbers)
            else Codes(column.codes[:queries, :samples], column.levels)
            for name, column in self.take(slice(queries)).columns.items()
        }
        return Rows((queries, samples), columns)

    def flat(self, name: str) -> NDArray[Any]:
        """A column's value in every row, query after query."""
        column = self.columns[name]
        grid = column.values if isinstance(column, Numbers) else column.levels[column.codes]
        return np.broadcast_to(grid, self.shape).ravel()


def _column(values: NDArray[Any]) -> Column:
    if values.dtype == np.float64:
        return Numbers(values[:, None])
    codes, levels = pd.factorize(values, use_na_sentinel=False)
    return Codes(codes[:, None], levels)
