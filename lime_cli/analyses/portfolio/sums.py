"""Sums by segment and key that add up over chunks, and hold only the keys that occur."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from lime_cli.rows import Floats, Ints

# The sums of one chunk, as plain lists: the segments, the keys, and then each column of sums.
Partial = list[list[Any]]
_KEY_BITS = 40
_SMALL = 100_000


def partial_sums(segments: Ints, keys: Ints, columns: Floats) -> Partial:
    """Segment 0 stands for all, so an entry of any other counts there too. `columns` is (sums, entries)."""
    parts = [_merged(keys, columns)]
    if segments.any():
        parts.append(_merged(segments.astype(np.int64) << _KEY_BITS | keys, columns))
    joined, sums = (np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True))
    return [*(part.tolist() for part in np.divmod(joined, 1 << _KEY_BITS)), *sums.tolist()]


class Sums:
    def __init__(self, columns: int) -> None:
        self._parts = [(np.empty(0, np.int64), np.empty((columns, 0)))]
        self._waiting = 0

    def add(self, segments: Ints, keys: Ints, columns: Partial) -> None:
        self._parts.append((segments.astype(np.int64) << _KEY_BITS | keys, np.array(columns, float)))
        self._waiting += len(keys)
        if self._waiting > max(_SMALL, len(self._parts[0][0])):
            self._merge()

    def totals(self) -> tuple[Ints, Ints, Floats]:
        """The segments, the keys and their sums, in order of first appearance."""
        if len(self._parts) > 1:
            self._merge()
        joined, sums = self._parts[0]
        return joined >> _KEY_BITS, joined % (1 << _KEY_BITS), sums

    def _merge(self) -> None:
        self._parts = [
            _merged(*(np.concatenate(arrays, axis=-1) for arrays in zip(*self._parts, strict=True)))
        ]
        self._waiting = 0


def _merged(keys: Ints, columns: Floats) -> tuple[Any, Floats]:
    places, distinct = pd.factorize(keys.astype(np.int64, copy=False))
    return distinct, np.array([np.bincount(places, column, len(distinct)) for column in columns], float)
