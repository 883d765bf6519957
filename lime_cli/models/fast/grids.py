"""Columns over a grid of queries by samples, packed into the flat arrays that a kernel can take.

Every column is each query's own value, replaced at some places. A constant column has no such places. A
dense one has all of them, and so no own value.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lime_cli.rows import Column, Ints, Numbers, Patch, PatchedCodes, PatchedNumbers

Array = NDArray[Any]

# A row of `Grids.layout`. The own values lie from OWN to START and the others from START to END, STRIDE
# apart from one query to the next (0 if they are shared). Their COUNT places are listed from FIRST_PLACE on.
OWN, START, END, STRIDE, FIRST_PLACE, COUNT = range(6)
_NOTHING = np.empty((1, 0), np.uint32)


class Parts(NamedTuple):
    """One column."""

    own: Array  # (queries or 1, 1), or empty
    places: Ints  # empty in a dense column too
    values: Array  # (queries or 1, places)

    @classmethod
    def of(cls, column: Column) -> Parts:
        if not isinstance(column, (PatchedNumbers, PatchedCodes)):
            return cls.of_grid(column.values if isinstance(column, Numbers) else column.codes)
        if len(column.patch.places) == column.patch.samples:
            return cls.dense(column.patch.values)
        return cls(column.own, column.patch.places, column.patch.values)

    @classmethod
    def of_grid(cls, grid: Array) -> Parts:
        return cls(grid, _NOTHING, _NOTHING) if grid.shape[1] == 1 else cls.dense(grid)

    @classmethod
    def dense(cls, grid: Array) -> Parts:
        return cls(_NOTHING, _NOTHING, grid)

    def flat(self) -> Array:
        return np.concatenate([self.own, self.values], axis=None)

    def refilled(self, flat: Array) -> Parts:
        """The same places with other contents, given in the order of `flat`."""
        own, values = flat[: self.own.size], flat[self.own.size :]
        return Parts(own.reshape(self.own.shape), self.places, values.reshape(self.values.shape))

    def grid(self, shape: tuple[int, int]) -> Array:
        """The column written out, with an axis of 1 where it repeats."""
        if not self.places.size:
            return self.own if self.own.size else self.values
        return Patch(shape[1], self.places, self.values).over(self.own)


@dataclass(frozen=True, eq=False)
class Grids:
    shape: tuple[int, int]
    layout: Ints
    places: Ints  # starts with every sample, for the dense columns
    data: Array

    @classmethod
    def pack(cls, shape: tuple[int, int], columns: Sequence[Parts], dtype: type = np.float64) -> Grids:
        queries, samples = shape
        places: list[Ints] = [np.arange(samples)]
        layout, data = [], [_NOTHING]
        end, listed = 0, samples
        for own, where, values in columns:
            owned = np.broadcast_to(own, (queries, 1)) if 0 < own.size < queries else own
            start, count = end + owned.size, values.shape[1]
            stride = count if len(values) > 1 else 0
            layout.append((end, start, start + values.size, stride, listed if own.size else 0, count))
            end, listed = start + values.size, listed + where.size
            places.append(where)
            data += [owned, values]
        return cls(
            shape,
            np.array(layout, np.int64).reshape(-1, 6),
            np.concatenate(places, axis=None, dtype=np.uint32, casting="unsafe"),
            np.concatenate(data, axis=None, dtype=dtype),
        )

    def columns(self) -> list[Parts]:
        """Views of the data."""
        return [
            Parts(
                self.data[own:start, None],
                self.places[first : first + count * (own < start)],
                self.data[start:end].reshape(self.shape[0] if stride else 1, count),
            )
            for own, start, end, stride, first, count in self.layout.tolist()
        ]

    def written_out(self, order: Ints | None = None) -> Grids:
        """The same rows, perhaps in another order, as the samples of one query. Every column is dense."""
        count = self.shape[0] * self.shape[1]
        data = np.empty((len(self.layout), count), self.data.dtype)
        for values, column in zip(data, self.columns(), strict=True):
            grid = np.broadcast_to(column.grid(self.shape), self.shape)
            if order is None:
                values.reshape(self.shape)[:] = grid
            else:
                grid.ravel().take(order, out=values, mode="clip")  # other modes write to a buffer first
        layout = np.zeros_like(self.layout)
        layout[:, OWN] = layout[:, START] = np.arange(len(layout)) * count
        layout[:, END], layout[:, COUNT] = layout[:, START] + count, count
        return Grids((1, count), layout, np.arange(count, dtype=np.uint32), data.ravel())
