"""Finding the rows that repeat, so that a model scores each of them once.

A row's key is the sum of a 64-bit hash of each of its cells. A column that is held or patched therefore adds
to the keys without being written out. Two of 160,000 rows share a key by chance once in a billion calls.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lime_cli.rows import Codes, Column, Ints, Numbers, PatchedCodes, PatchedNumbers, Rows

Keys = NDArray[np.uint64]
_Patched = PatchedNumbers | PatchedCodes
_SALT = 0x9E3779B97F4A7C15  # a multiple of it sets each column's hashes apart


def distinct_rows(rows: Rows) -> tuple[Rows, Ints]:
    """The distinct rows in their order, each as a query of one sample, and every row's place among them."""
    count = rows.shape[0] * rows.shape[1]
    if count < 2 or any(_never_repeats(column, rows.shape) for column in rows.columns.values()):
        return Rows((count, 1), _Selection(rows, slice(None))), np.arange(count)
    firsts, places = _first_of_each(_keys(rows).ravel())
    return Rows((len(firsts), 1), _Selection(rows, firsts)), places


def _first_of_each(keys: Keys) -> tuple[Ints, Ints]:
    """Where each key first stands, in rising order, and every key's place among those."""
    # With positions in the low bits, a plain sort does the work of a stable argsort, many times faster.
    low = np.uint64(2 ** len(keys).bit_length() - 1)
    order = (np.sort(keys & ~low | np.arange(len(keys), dtype=np.uint64)) & low).view(np.int64)
    ordered = keys[order]
    later = np.flatnonzero(ordered[1:] == ordered[:-1]) + 1
    leaders = np.maximum.accumulate(np.where(np.diff(later, prepend=-1) > 1, later - 1, 0))
    is_first = np.ones(len(keys), bool)
    is_first[order[later]] = False
    firsts, places = np.flatnonzero(is_first), np.empty(len(keys), np.intp)
    places[firsts] = np.arange(len(firsts))
    places[order[later]] = places[order[leaders]]
    return firsts, places


def _never_repeats(column: Column, shape: tuple[int, int]) -> bool:
    """One such column, as a stated kernel width makes, saves hashing the others."""
    if isinstance(column, _Patched) or column.cells.shape != shape:
        return False
    ordered = (np.sort(cells, axis=None) for cells in (column.cells[0], column.cells))
    return all((cells[:-1] < cells[1:]).all() for cells in ordered)


def _keys(rows: Rows) -> Keys:
    keys = np.zeros(rows.shape, np.uint64)
    of_queries, of_samples = np.zeros_like(keys[:, :1]), np.zeros_like(keys[:1])
    for position, column in enumerate(rows.columns.values(), start=1):
        salt = np.uint64(position * _SALT % 2**64)
        if not isinstance(column, _Patched):
            hashes = _hashes(column.cells, salt)
            total = of_queries if hashes.shape[1] == 1 else of_samples if len(hashes) == 1 else keys
            total += hashes
            continue
        own, patch = _hashes(column.own, salt), column.patch
        if len(patch.values) == 1:
            is_own = np.ones(patch.samples, np.uint64)
            is_own[patch.places] = 0
            keys += own * is_own
            of_samples[0, patch.places] += _hashes(patch.values, salt)[0]
        else:
            of_queries += own
            keys[:, patch.places] += _hashes(patch.values, salt) - own
    keys += of_queries
    keys += of_samples
    return keys


def _hashes(cells: NDArray[Any], salt: np.uint64) -> Keys:
    bits = np.asarray(cells, np.float64).view(np.uint64)
    return np.asarray(pd.util.hash_array((bits + salt).ravel()).reshape(cells.shape))


class _Selection(Mapping[str, Column]):
    """Some rows of each column. They are written out when read and not kept, as new memory is slow to get."""

    def __init__(self, rows: Rows, chosen: Ints | slice) -> None:
        self._rows, self._chosen = rows, chosen

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows.columns)

    def __len__(self) -> int:
        return len(self._rows.columns)

    def __getitem__(self, name: str) -> Column:
        column = self._rows.columns[name]
        cells: NDArray[Any] = column.patch.over(column.own) if isinstance(column, _Patched) else column.cells
        if cells.size > 1:
            cells = np.broadcast_to(cells, self._rows.shape).ravel()[self._chosen][:, None]
        return Numbers(cells, column.whole) if isinstance(column, Numbers) else Codes(cells, column.levels)
